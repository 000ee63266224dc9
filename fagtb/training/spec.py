"""What a training job asks for."""

from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    field_validator,
)

from fagtb.boosting.params import BoostingParams
from fagtb.errors import InputError, show_all
from fagtb.groups import SensitiveColumn
from fagtb.linear.params import EqualOpportunityParams, LinearParams
from fagtb.values import Label, value_text

DEFAULT_SEED = 0

_PARAMS: dict[str, type[BoostingParams | LinearParams]] = {
    "fagtb": BoostingParams,
    "demographic_parity_linear": LinearParams,
    "equal_opportunity_linear": EqualOpportunityParams,
}
_DEFAULT_GOALS = {
    "min_ratio": [0.95, 0.9, 0.8, 0.7],
    "max_gap": [0.02, 0.05, 0.1],
    "covariance_threshold": [0.01, 0.05, 0.1, 0.2],
}
# Estimators' parameters that say what a job's own fields say.
REPEATED_PARAMS = (
    "sample_weight",
    "sensitive_cols",
    "categorical_features",
    "pos_label",
    "positive_target",
)


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | dict) else value


def _as_text(value: object) -> object:
    return value_text(value) if isinstance(value, int | float) else value


ColumnName = Annotated[str, Field(min_length=1, max_length=256)]
ColumnNames = Annotated[list[ColumnName], BeforeValidator(_listed)]


class BinnedColumn(BaseModel):
    """A column of numbers, grouped by bins that are closed on the left."""

    model_config = ConfigDict(extra="forbid")

    column: ColumnName
    bins: list[FiniteFloat] = Field(default=[], max_length=50, examples=[[25, 60]])


class TrainingSpec(BaseModel):
    """Which columns play which part, and how to fit."""

    model_config = ConfigDict(extra="forbid")

    label: ColumnName = Field(description="The column to predict; it must have two values.")
    positive_label: Label = Field(
        description="The decision whose rate is compared between groups: the favourable one."
    )
    sensitive: Annotated[list[ColumnName | BinnedColumn], BeforeValidator(_listed)] = Field(
        min_length=1,
        max_length=16,
        description="The columns that define groups. They are never inputs; with several, the "
        "goal holds across their intersections.",
    )
    exclude: ColumnNames = Field(default=[], description="Columns that are not inputs.")
    features: ColumnNames | None = Field(
        default=None, description="The only columns that are inputs, in place of `exclude`."
    )
    categorical: ColumnNames = Field(default=[], description="Columns of numbers that are codes.")
    algorithm: Literal["fagtb", "demographic_parity_linear", "equal_opportunity_linear"] = "fagtb"
    params: dict[str, Any] = Field(default={}, description="The estimator's parameters.")
    sample_weight: ColumnName | None = Field(
        default=None, description="A column of row weights; it is never an input."
    )
    segments: ColumnNames = Field(
        default=[],
        max_length=16,
        description="Columns logged with each prediction, to filter reports by.",
    )
    unknown_values: list[Annotated[str, BeforeValidator(_as_text)]] = Field(
        default=[], description="Sensitive values that mean that the group is not known."
    )

    @field_validator("positive_label", mode="before")
    @classmethod
    def _is_a_value(cls, label: object) -> object:
        if not isinstance(label, Label) or value_text(label) is None:
            raise ValueError("must be one of the label column's values: text, a number or a bool")
        return label

    @property
    def sensitive_columns(self) -> list[SensitiveColumn]:
        return [
            SensitiveColumn(entry)
            if isinstance(entry, str)
            else SensitiveColumn(entry.column, tuple(entry.bins))
            for entry in self.sensitive
        ]

    @property
    def constrained(self) -> bool:
        """Whether the fit is held to any fairness constraint."""
        key = "constraint" if self.algorithm == "fagtb" else "covariance_threshold"
        return self.params.get(key, "default") is not None

    def with_params(self, params: dict[str, Any]) -> "TrainingSpec":
        return self.model_copy(update={"params": params})


def validated_params(algorithm: str, params: dict[str, Any]) -> BoostingParams | LinearParams:
    """An algorithm's parameters with their defaults, or an error that names each bad one."""
    model = _PARAMS[algorithm]
    if unknown := [name for name in params if name not in model.model_fields]:
        raise InputError(
            f"params: {algorithm} has no parameter {show_all(unknown)}; "
            f"it takes {show_all(model.model_fields, 40)}"
        )
    try:
        return model.parse(params)
    except InputError as error:
        raise InputError(f"params: {error}") from None


def unconstrained(spec: TrainingSpec) -> TrainingSpec:
    """The same job with no fairness constraint."""
    if spec.algorithm != "fagtb":
        return spec.with_params({**spec.params, "covariance_threshold": None})
    fairness = ("min_ratio", "max_gap", "adversary")
    kept = {name: value for name, value in spec.params.items() if not name.startswith(fairness)}
    return spec.with_params({**kept, "constraint": None})


def frontier_specs(spec: TrainingSpec, goals: list[float] | None = None) -> list[TrainingSpec]:
    """One job for each goal, then the unconstrained model.

    A goal is a `min_ratio`, a `max_gap` or a `covariance_threshold`, as the job's algorithm and
    constraint require.
    """
    constraint = spec.params.get("constraint", "demographic_parity")
    if spec.algorithm != "fagtb":
        name = "covariance_threshold"
    elif constraint is None:
        raise InputError("a frontier needs a constraint to vary, but params.constraint is null")
    else:
        name = "min_ratio" if constraint == "demographic_parity" else "max_gap"
    if not goals:
        goals = _DEFAULT_GOALS[name]
        asked = spec.params.get(name)
        if isinstance(asked, int | float) and asked not in goals:
            goals = sorted([*goals, asked], reverse=name == "min_ratio")
    for goal in goals:
        validated_params(spec.algorithm, {**estimator_params(spec), name: goal})
    steered = [spec.with_params({**spec.params, name: goal}) for goal in dict.fromkeys(goals)]
    return [*steered, unconstrained(spec)]


def estimator_params(spec: TrainingSpec) -> dict[str, Any]:
    """The job's params, less those that only repeat what its other fields say."""
    return {name: value for name, value in spec.params.items() if name not in REPEATED_PARAMS}
