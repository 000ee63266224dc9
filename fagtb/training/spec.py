"""What a training job asks for."""

from collections.abc import Mapping
from operator import not_
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    StrictBool,
    field_validator,
)

from fagtb.errors import InputError
from fagtb.groups import SensitiveColumn
from fagtb.probabilities import MAX_GROUPS, ProbabilityColumns, sensitive_entry
from fagtb.training.algorithms import ALGORITHMS, Algorithm
from fagtb.values import Label, column_key, value_text

DEFAULT_SEED = 0

# Estimators' parameters that say what a job's own fields say.
REPEATED_PARAMS = (
    "sample_weight",
    "sensitive_cols",
    "categorical_features",
    "pos_label",
    "positive_target",
    "lower_is_better",
)
# The fields that a classifier has no use for, and those that a regressor has none for.
_OF_REGRESSION, _OF_CLASSIFICATION = ("exposure", "lower_is_better"), ("positive_label", "payoffs")


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | dict) else value


def _as_text(value: object) -> object:
    return value_text(value) if isinstance(value, int | float) else value


ColumnName = Annotated[str, Field(min_length=1, max_length=256)]
ColumnNames = Annotated[list[ColumnName], BeforeValidator(_listed)]
_Kind = Literal["true_positive", "false_positive", "true_negative", "false_negative"]
Payoffs = dict[_Kind, Annotated[float, Field(ge=-1e15, le=1e15)]]
_Members = Annotated[
    list[Annotated[ColumnName, BeforeValidator(_as_text)]], Field(min_length=1, max_length=1000)
]
Merge = Annotated[
    dict[ColumnName, _Members],
    Field(
        max_length=100,
        exclude_if=not_,
        description="Groups to join: each new group's name, and the values that it takes in.",
        examples=[{"other": ["Asian", "Native American"]}],
    ),
]


class BinnedColumn(BaseModel):
    """A column whose numbers are grouped by bins, closed on the left, or whose values merge."""

    model_config = ConfigDict(extra="forbid")

    column: ColumnName
    bins: list[FiniteFloat] = Field(default=[], max_length=50, exclude_if=not_, examples=[[25, 60]])
    merge: Merge = {}

    @field_validator("bins", mode="before")
    @classmethod
    def _true_is_no_edge(cls, edges: object) -> object:
        if isinstance(edges, list) and any(isinstance(edge, bool) for edge in edges):
            raise ValueError("expected numbers, got true or false")
        return edges


class ProbabilityEntry(BaseModel):
    """Groups that are known only as probabilities."""

    model_config = ConfigDict(extra="forbid")

    name: ColumnName = Field(description="What reports call these groups, as in `by=race`.")
    probabilities: dict[ColumnName, ColumnName] = Field(
        min_length=2,
        max_length=MAX_GROUPS,
        description="Each group, and the column of its probability.",
    )
    area: ColumnName | None = Field(None, description="The area that the probabilities rest on.")


class ReasonCode(BaseModel):
    """What a person is told when an input counts against them."""

    model_config = ConfigDict(extra="forbid")

    code: Annotated[str, Field(min_length=1, max_length=64), BeforeValidator(_as_text)]
    text: str | None = Field(default=None, max_length=1000)


Sensitive = Annotated[
    list[ColumnName | BinnedColumn | ProbabilityEntry],
    Field(min_length=1, max_length=16),
    BeforeValidator(_listed),
]


class Valuation(NamedTuple):
    """What errors cost: the payoffs of decisions, or the `power` of a regression's deviance."""

    payoffs: Mapping[Any, float] | None = None
    power: float = 0.0


class TrainingSpec(BaseModel):
    """Which columns play which part, and how to fit."""

    model_config = ConfigDict(extra="forbid")

    label: ColumnName = Field(description="The column to predict: two values, or numbers.")
    positive_label: Label | None = Field(
        default=None,
        description="The decision whose rate is compared between groups: the favourable one. "
        "A regression has none.",
    )
    sensitive: Sensitive = Field(
        description="The columns that define groups. They are never inputs; with several, the "
        "goal holds across their intersections.",
    )
    exclude: ColumnNames = Field(default=[], description="Columns that are not inputs.")
    features: ColumnNames | None = Field(
        default=None, description="The only columns that are inputs, in place of `exclude`."
    )
    categorical: ColumnNames = Field(default=[], description="Columns of numbers that are codes.")
    algorithm: Literal[
        "fagtb", "demographic_parity_linear", "equal_opportunity_linear", "fagtb_regressor"
    ] = "fagtb"
    params: dict[str, Any] = Field(default={}, description="The estimator's parameters.")
    sample_weight: ColumnName | None = Field(
        default=None, description="A column of row weights; it is never an input."
    )
    exposure: ColumnName | None = Field(
        default=None,
        description="For a regression: a column such as years insured, and never an input. The "
        "label is a row's total, and a score is for one unit.",
    )
    lower_is_better: StrictBool = Field(
        default=False, description="For a regression: a low score is favourable, as a price is."
    )
    segments: ColumnNames = Field(
        default=[],
        max_length=16,
        description="Columns logged with each prediction, to filter reports by.",
    )
    unknown_values: list[Annotated[str, BeforeValidator(_as_text)]] = Field(
        default=[], description="Sensitive values that mean that the group is not known."
    )
    skip_unlabeled: StrictBool = Field(
        default=False, description="Leave out the rows that have no label, and count them."
    )
    reason_codes: dict[ColumnName, ReasonCode] = Field(
        default={},
        description="Your own code and text for inputs; those that share a code are one reason.",
    )
    payoffs: Payoffs = Field(
        default={},
        description="The value of each kind of decision; those left out are 0.",
        examples=[{"true_positive": 1, "false_positive": -5}],
    )

    @field_validator("positive_label", mode="before")
    @classmethod
    def _is_a_value(cls, label: object) -> object:
        if label is not None and (not isinstance(label, Label) or value_text(label) is None):
            raise ValueError("must be one of the label column's values: text, a number or a bool")
        return label

    def check_task(self) -> None:
        """Refuse fields that make no sense for the algorithm."""
        stated = self.model_dump(exclude_defaults=True)
        if stray := [name for name in _strays(self.is_regression) if name in stated]:
            raise InputError(
                f"{stray[0]}: {self.algorithm} predicts numbers, not decisions; leave it out"
                if self.is_regression
                else f'{stray[0]}: it is for a regression, with algorithm "fagtb_regressor"'
            )
        if self.positive_label is None and not self.is_regression:
            raise InputError('positive_label: required, unless algorithm is "fagtb_regressor"')

    @property
    def sensitive_entries(self) -> list[SensitiveColumn | ProbabilityColumns]:
        return list(map(sensitive_entry, self.model_dump(include={"sensitive"})["sensitive"]))

    @property
    def sensitive_columns(self) -> list[SensitiveColumn]:
        """Those that name each row's group."""
        return [entry for entry in self.sensitive_entries if isinstance(entry, SensitiveColumn)]

    @property
    def probabilities(self) -> ProbabilityColumns | None:
        return next((e for e in self.sensitive_entries if isinstance(e, ProbabilityColumns)), None)

    @property
    def group_columns(self) -> list[str]:
        """The columns that hold groups or their probabilities."""
        estimated = self.probabilities.columns if self.probabilities else ()
        return [*(rule.column for rule in self.sensitive_columns), *estimated]

    @property
    def never_inputs(self) -> list[str]:
        return [self.label, *self.group_columns, *filter(None, (self.sample_weight, self.exposure))]

    @property
    def is_regression(self) -> bool:
        return self.trainer.is_regression

    @property
    def valuation(self) -> Valuation:
        return Valuation(self.payoffs, self.trainer.deviance_power(self.estimator_params))

    @property
    def trainer(self) -> Algorithm[Any]:
        return ALGORITHMS[self.algorithm]

    @property
    def estimator_params(self) -> dict[str, Any]:
        """The job's params, less those that only repeat what its other fields say."""
        return {name: value for name, value in self.params.items() if name not in REPEATED_PARAMS}

    @property
    def split_by(self) -> tuple[object, ...]:
        """All that decides, beside the table, which rows a checked job holds out."""
        labels = self.label, self.is_regression, self.exposure
        return *labels, self.sensitive_columns, self.unknown_values, self.params["random_state"]

    @property
    def constrained(self) -> bool:
        """Whether the fit is held to any fairness constraint."""
        return self.trainer.is_constrained(self.params)

    def checked_params(self) -> dict[str, Any]:
        """Every parameter, with its default, or an error that names each bad one."""
        params: dict[str, Any] = self.trainer.parse(self.estimator_params).model_dump(mode="json")
        return params

    def with_params(self, params: dict[str, Any]) -> "TrainingSpec":
        return self.model_copy(update={"params": params})

    def unconstrained(self) -> "TrainingSpec":
        return self.with_params(self.trainer.unconstrained(self.params))


def _strays(is_regression: bool) -> tuple[str, ...]:
    return _OF_CLASSIFICATION if is_regression else _OF_REGRESSION


def settings_like(settings: Mapping[str, Any], stated: Mapping[str, Any]) -> dict[str, Any]:
    """The `stated` fields, and the rest from a card's `settings`; `params` join name by name.

    Whatever the stated fields contradict is not carried over.
    """
    earlier = TrainingSpec(**settings)
    fields = earlier.model_dump(mode="json")
    for given, other in (("features", "exclude"), ("exclude", "features")):
        if stated.get(given) and fields[other]:
            named = set(map(column_key, stated[given]))
            fields[other] = [name for name in fields[other] if column_key(name) not in named]
    params, trainer = dict(stated.get("params", {})), earlier.trainer
    asked = ALGORITHMS.get(stated.get("algorithm", trainer.name), trainer)
    if asked is trainer:
        params = trainer.carried_over(earlier.estimator_params, params) | params
    for name in _strays(asked.is_regression):
        del fields[name]
    return {**fields, **stated, "params": params}


def frontier_specs(spec: TrainingSpec, goals: list[float] | None = None) -> list[TrainingSpec]:
    """One job for each goal, then the unconstrained model.

    A goal is a value of the parameter that states the job's own, such as `min_ratio`.
    """
    name, usual = spec.trainer.frontier(spec.params)
    if not goals:
        goals, asked = list(usual), spec.params.get(name)
        if isinstance(asked, int | float) and asked not in goals:
            goals = sorted([*goals, asked], reverse=usual[0] > usual[-1])
    steered = [spec.with_params({**spec.params, name: goal}) for goal in dict.fromkeys(goals)]
    for each in steered:
        each.checked_params()
    return [*steered, spec.unconstrained()]
