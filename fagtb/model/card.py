"""A model's card: what it was trained on and for, and how it did on held-out rows.

It is stored and served as this JSON. A field that is added later must be `NotRequired`, since
stored cards never change.
"""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from fagtb.figures import Estimate, Fields, GoalStatus, GroupFigures, GroupLabel, Report, Verdict
from fagtb.model.features import Feature, FeatureJson
from fagtb.model.task import Classification, Link, Regression, Task
from fagtb.values import Label

GoalMetric = Literal["p_rule", "fpr_fnr", "fnr", "mean_gap", "mean_score_ratio", "ks_distance"]
HELD_BACK: tuple[GoalStatus, ...] = ("missed", "trivial")
# Each figure by boosting round.
History = dict[str, list[Any]]


class Goal(TypedDict):
    metric: GoalMetric
    min_ratio: NotRequired[float]
    max_gap: NotRequired[float]


class GroupEvaluation(GroupFigures):
    performance: NotRequired[dict[str, Estimate]]


class CutOff(TypedDict):
    threshold: float
    selection_rate: float
    p_rule: Estimate
    precision: Estimate
    goal_status: GoalStatus | None
    goal_figures: Annotated[
        dict[str, Estimate], Field(description="The goal's metrics, on which its status rests.")
    ]


class Evaluation(Report):
    groups: list[GroupEvaluation]  # type: ignore[misc]
    goal_met: bool | None
    goal_verdict: Verdict | None
    goal_summary: str
    single_decision: bool
    goal_status: NotRequired[GoalStatus | None]
    unchecked_groups: NotRequired[list[GroupLabel]]
    performance: NotRequired[dict[str, Estimate]]
    by_cut_off: NotRequired[list[CutOff]]
    goal_figures: NotRequired[
        Annotated[
            dict[str, Estimate],
            Field(description="What each kind of goal measures, among groups large enough."),
        ]
    ]
    label_deviation: NotRequired[Annotated[float, Field(description="The unit of `mean_gap`.")]]


class Parity(TypedDict):
    rows: int
    largest_difference: float


class Proxy(TypedDict):
    column: str
    strength: Annotated[float, Field(description="From 0 (unrelated) to 1 (fully determined).")]
    level: Annotated[str, Field(examples=["moderate"])]
    sensitive: Annotated[str, Field(description="The sensitive column that it reveals most.")]


class Importance(TypedDict):
    column: str
    importance: float
    changed_decisions: float


class GroupScores(TypedDict):
    group: GroupLabel
    rows: int
    score_histogram: list[int]


class ScoreReference(TypedDict):
    """The held-out scores, against which drift is measured."""

    rows: int
    groups: list[GroupScores]
    cuts: NotRequired[Annotated[list[float], Field(description="Between a regression's bins.")]]


class ExplanationReference(TypedDict):
    population: str
    rows: int
    score_range: list[float]
    mean_contributions: dict[str, float]


class FairnessCost(TypedDict):
    """`plain` is the baseline's figures, and `paired` the differences that have an interval."""

    plain: dict[str, float | None]
    fair: dict[str, float | None]
    difference: dict[str, float | None]
    paired: NotRequired[dict[str, Estimate]]


class GroupChange(TypedDict):
    group: GroupLabel
    rows: int
    before: float
    after: float
    difference: Estimate
    gained: int
    lost: int


class Driver(TypedDict):
    input: str
    share: float


class SegmentChange(TypedDict):
    where: str
    rows: int
    before: float
    after: float


class Changes(TypedDict):
    """How selection differs from a baseline's: `plain`, a version's number or a file's name.

    For a regression, rates are mean scores, and a row changes when its score moves by more than
    `least_change`.
    """

    baseline: int | str
    changed_decisions: float
    groups: list[GroupChange]
    drivers: list[Driver]
    segments: list[SegmentChange]
    group_reliance: float
    least_change: NotRequired[float]
    lower_is_better: NotRequired[bool]


class Origin(TypedDict):
    """Where a model came from, if no job trained it as this version."""

    format: Literal["fagtb", "lightgbm", "onnx", "version"]
    sha256: NotRequired[str]
    version: NotRequired[int]


class Card(TypedDict):
    algorithm: str
    label: str
    positive_label: Label | None
    sensitive: list[str | dict[str, Any]]
    segments: list[str]
    unknown_values: list[str]
    negative_label: Label | None
    settings: dict[str, Any]
    input_schema: list[FeatureJson]
    threshold: float | None
    goal: Goal | None
    training_rows: int
    parity: Parity
    evaluation: Evaluation
    proxies: list[Proxy]
    importance: list[Importance]
    history: History
    reference: ScoreReference
    explanation_reference: ExplanationReference
    fairness_cost: FairnessCost | None
    changes: NotRequired[Changes | None]
    warnings: list[str]
    read_as: NotRequired[dict[str, Any]]
    unlabeled_rows: NotRequired[Annotated[int, Field(description="Left out, as the job asked.")]]
    input_reference: NotRequired[dict[str, Any]]
    origin: NotRequired[Origin]
    has_reasons: NotRequired[Annotated[bool, Field(description="True where it is absent.")]]
    task: NotRequired[Literal["classification", "regression"]]
    link: NotRequired[Link]
    typical_score: NotRequired[float]
    lower_is_better: NotRequired[bool]
    exposure: NotRequired[str | None]


def features_of(card: Card) -> tuple[Feature, ...]:
    return tuple(map(Feature.from_json, card["input_schema"]))


def task_of(card: Card) -> Task:
    if card.get("task") == "regression":
        return Regression(
            card["link"], card["typical_score"], card["lower_is_better"], card["exposure"]
        )
    fields: Fields = card
    return Classification(fields["negative_label"], fields["positive_label"], fields["threshold"])


def task_fields(task: Task) -> dict[str, Any]:
    """What `task_of` reads."""
    if isinstance(task, Classification):
        return {"threshold": task.threshold}
    return {
        "threshold": None,
        "task": "regression",
        "link": task.link,
        "typical_score": task.typical,
        "lower_is_better": task.lower_is_better,
        "exposure": task.exposure,
    }


def goal_limits(goal: Goal | None) -> dict[str, Any]:
    """A goal's `min_ratio` or `max_gap`."""
    return {name: limit for name, limit in (goal or {}).items() if name != "metric"}
