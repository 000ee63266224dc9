"""The estimators' parameters: validated here alone, for Python and for HTTP."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from fagtb.errors import show
from fagtb.model.card import Goal, GoalMetric
from fagtb.model.task import Link
from fagtb.params import Params
from fagtb.values import Label, value_text

DEFAULT_MIN_RATIO = 0.9
DEFAULT_MAX_GAP = 0.02
DEFAULT_MAX_MEAN_GAP = 0.05

Constraint = Literal["demographic_parity", "equalized_odds", "equal_opportunity"]
LossName = Literal["squared_error", "poisson", "gamma", "tweedie"]
Direction = Literal[-1, 0, 1]
Weight = Annotated[float, Field(gt=0, le=1e6)]

GOAL_METRICS: dict[str, GoalMetric] = {
    "demographic_parity": "p_rule",
    "equalized_odds": "fpr_fnr",
    "equal_opportunity": "fnr",
}
# Each goal of the regressor, and its metric.
REGRESSION_GOALS: dict[str, GoalMetric] = {
    "max_mean_gap": "mean_gap",
    "min_ratio": "mean_score_ratio",
    "max_ks": "ks_distance",
}
_FLAGS = ("line_search", "early_stopping", "pos_label", "lower_is_better")


class TreeParams(Params):
    """What classification and regression share. Sizes left unset are chosen from the data."""

    constraint: Constraint | None = "demographic_parity"
    adversary_weight: float | None = Field(
        default=None,
        ge=0,
        le=1e6,
        description="The paper's λ. Without a goal, training is Algorithm 2: nothing is steered. "
        "Beside a goal, it keeps the groups close at other cut-offs too.",
    )
    adversary: Literal["mlp", "logistic"] = Field(
        default="mlp", description="A small network (FAGTB-NN) or one unit (FAGTB-1-Unit)."
    )
    adversary_steps: int | None = Field(
        default=None, ge=1, le=1000, description="Steps that the adversary takes each round."
    )
    adversary_learning_rate: float | None = Field(
        default=None, gt=0, le=100, description="The adversary's step size, the paper's α."
    )
    adversary_warm_start: int | None = Field(
        default=None,
        ge=0,
        le=10_000,
        description="Plain rounds, on whose biased scores the adversary is first fitted.",
    )
    weak_learner: Literal["cart"] | None = Field(
        default=None, description="null for LightGBM's trees, `cart` for scikit-learn's exact ones."
    )
    line_search: bool = Field(
        default=False, description="Solve for γ each round instead of using the learning rate."
    )
    sensitive_cols: list[str | int] | None = Field(
        default=None, min_length=1, description="Columns to use as groups and never as inputs."
    )
    categorical_features: list[str | int] | None = Field(
        default=None, description="Columns of numbers that are codes."
    )
    n_estimators: int | None = Field(
        default=None, ge=1, le=10_000, description="Trees to grow; the most, with early stopping."
    )
    learning_rate: float | None = Field(
        default=None, gt=0, le=100, description="The weight of each tree."
    )
    num_leaves: int | None = Field(
        default=None, ge=2, le=4096, description="The most leaves in a tree."
    )
    max_depth: int | None = Field(
        default=None, ge=-1, le=4096, description="The deepest a tree may be; -1 or 0 for no limit."
    )
    min_samples_leaf: int | None = Field(
        default=None, ge=1, le=10**9, description="The fewest rows in a leaf."
    )
    early_stopping: bool | Literal["auto"] = Field(
        default="auto",
        description="Choose the number of trees on held-out rows; `auto` does unless "
        "n_estimators is given.",
    )
    monotone_constraints: dict[str, Direction] | list[Direction] | None = Field(
        default=None, description="1 (rising), -1 (falling) or 0, by column name or in order."
    )
    n_jobs: int | None = Field(
        default=None, ge=-256, le=256, description="Threads for the trees; -1 for all cores."
    )
    random_state: int | None = Field(
        default=None, ge=0, lt=2**32, description="The seed: one seed gives one model."
    )

    @field_validator("*", mode="before")
    @classmethod
    def _from_python(cls, value: Any, info: ValidationInfo) -> Any:
        if hasattr(value, "tolist"):
            value = value.tolist()
        if isinstance(value, bool) and info.field_name not in _FLAGS:
            raise ValueError("true and false are not allowed here")
        if info.field_name == "class_weight" and isinstance(value, Mapping):
            return {value_text(label): weight for label, weight in value.items()}
        if info.field_name in ("sensitive_cols", "categorical_features"):
            return [value] if isinstance(value, str | int) else value
        return value

    @model_validator(mode="after")
    def _check_threads(self) -> Self:
        if self.n_jobs == 0:
            raise ValueError("n_jobs cannot be 0")
        return self

    @property
    def goal(self) -> Goal | None:
        """What training steers to; None for plain boosting and for Algorithm 2."""
        raise NotImplementedError


class BoostingParams(TreeParams):
    """Parameters of the `fagtb` algorithm. Sizes left unset are chosen from the data."""

    constraint: Constraint | None = Field(
        default="demographic_parity", description="What to equalise; null for plain boosting."
    )
    min_ratio: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="The p-rule to reach on unseen rows; 0.9 when no goal and no weight is given.",
    )
    max_gap: float | None = Field(
        default=None,
        ge=0,
        lt=1,
        description="The largest FPR and FNR gap on unseen rows (FNR alone for equal "
        "opportunity); 0.02 when no goal and no weight is given.",
    )
    confidence: float | None = Field(
        default=None,
        ge=0.5,
        lt=1,
        description="Aim so far inside the goal that it holds on new rows with this probability.",
    )
    threshold: float | None = Field(
        default=None, gt=0, lt=1, description="The cut-off on the score; 0.5 by default."
    )
    selection_rate: Annotated[float, Field(gt=0, lt=1)] | Literal["plain"] | None = Field(
        default=None,
        description="The share of rows to select, which sets the cut-off; `plain` for the share "
        "that the unconstrained model selects.",
    )
    class_weight: Literal["balanced"] | dict[str, Weight] | None = Field(
        default=None, description="`balanced`, or a weight for each label."
    )
    pos_label: Label | None = Field(
        default=None, description="The label whose rate is compared; the greater one by default."
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        allowed = {
            "min_ratio": self.constraint == "demographic_parity",
            "max_gap": self.constraint in ("equalized_odds", "equal_opportunity"),
            "adversary_weight": self.constraint is not None or self.adversary_weight == 0,
        }
        for name, applies in allowed.items():
            if getattr(self, name) is not None and not applies:
                raise ValueError(
                    f"{name} does not apply to constraint={show(self.constraint)}: demographic "
                    "parity takes min_ratio, and equalized odds and equal opportunity take max_gap"
                )
        if self.confidence is not None and self.constraint is None:
            raise ValueError("confidence is about a goal, and constraint=None has none")
        if self.threshold is not None and self.selection_rate not in (None, "plain"):
            raise ValueError("give threshold or selection_rate, not both")
        return self

    @property
    def goal(self) -> Goal | None:
        stated = self.min_ratio if self.max_gap is None else self.max_gap
        weight_alone = self.adversary_weight is not None and stated is self.confidence is None
        if self.constraint is None or weight_alone:
            return None
        if self.constraint == "demographic_parity":
            return {"metric": "p_rule", "min_ratio": stated or DEFAULT_MIN_RATIO}
        max_gap = DEFAULT_MAX_GAP if stated is None else stated
        return {"metric": GOAL_METRICS[self.constraint], "max_gap": max_gap}


class RegressorParams(TreeParams):
    """Parameters of the `fagtb_regressor` algorithm. It takes one goal."""

    constraint: Literal["demographic_parity"] | None = Field(
        default="demographic_parity", description="null for plain boosting."
    )
    max_mean_gap: float | None = Field(
        default=None,
        ge=0,
        le=10,
        description="The largest gap between groups' mean predictions on unseen rows, in standard "
        "deviations of the label; 0.05 when no goal and no weight is given.",
    )
    min_ratio: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="The lowest mean prediction over the highest, per unit of exposure.",
    )
    max_ks: float | None = Field(
        default=None,
        ge=0,
        lt=1,
        description="The largest Kolmogorov-Smirnov distance between two groups' predictions.",
    )
    loss: LossName = Field(
        default="squared_error", description="All but squared_error have a log link."
    )
    tweedie_variance_power: float = Field(
        default=1.5, gt=1, lt=2, description="Near 1 it is like poisson, and near 2 like gamma."
    )
    lower_is_better: bool = Field(
        default=False, description="As for a price. Reasons then explain the high predictions."
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if len(stated := list(self._stated)) > 1:
            raise ValueError(f"give one goal, not {' and '.join(stated)}")
        if self.adversary_weight:
            stated.append("adversary_weight")
        if stated and self.constraint is None:
            raise ValueError(f"{stated[0]} does not apply to constraint=None")
        return self

    @property
    def _stated(self) -> dict[str, float]:
        limits = {name: getattr(self, name) for name in REGRESSION_GOALS}
        return {name: limit for name, limit in limits.items() if limit is not None}

    @property
    def link(self) -> Link:
        return "identity" if self.loss == "squared_error" else "log"

    @property
    def goal(self) -> Goal | None:
        if self.constraint is None or (self.adversary_weight is not None and not self._stated):
            return None
        name, limit = (self._stated or {"max_mean_gap": DEFAULT_MAX_MEAN_GAP}).popitem()
        if name == "min_ratio":
            return {"metric": REGRESSION_GOALS[name], "min_ratio": limit}
        return {"metric": REGRESSION_GOALS[name], "max_gap": limit}
