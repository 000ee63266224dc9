"""The shape of every report. The library returns this JSON, cards hold it, and routes serve it."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NotRequired, TypeVar

from pydantic import Field, WithJsonSchema
from typing_extensions import TypedDict

from fagtb.values import Label

GroupLabel = dict[str, str]
Verdict = Literal["within", "breach", "inconclusive", "undefined"]
GoalStatus = Literal["confirmed", "met", "near", "missed", "trivial"]
DisparityName = Literal[
    "p_rule",
    "demographic_parity_difference",
    "fpr_difference",
    "fnr_difference",
    "equal_opportunity",
    "mean_score_difference",
]
RegressionDisparityName = Literal[
    "standardized_mean_difference", "mean_score_ratio", "mean_error_difference"
]
# Whole, unless rows are weighted, as the log's never are.
Count = Annotated[float, WithJsonSchema({"type": "integer"})]
# Any of these, to a reader that chooses its fields by name.
Fields = Mapping[str, Any]

T = TypeVar("T")
# A report leaves these out. A monitor or an alert that quotes it spells them as null.
_OrNull = Annotated[T | None, Field(None)]
_InAudit = Annotated[T | None, Field(description="In an audit.")]
_InRegression = Annotated[T, Field(description="For a regression model.")]
_FromProbabilities = Annotated[T, Field(description="For groups known only as probabilities.")]


class Estimate(TypedDict):
    """A figure with its 95% interval, or null with the reason why it is undefined."""

    value: float | None
    low: NotRequired[_OrNull[float]]
    high: NotRequired[_OrNull[float]]
    reason: NotRequired[_OrNull[str]]


class Disparity(Estimate):
    verdict: Verdict
    threshold: float
    summary: NotRequired[
        Annotated[str | None, Field(None, description="The figure and its verdict, in a sentence.")]
    ]
    met: NotRequired[
        Annotated[
            bool | None, Field(None, description="Whether the value itself meets the threshold.")
        ]
    ]
    lowest: NotRequired[_OrNull[GroupLabel]]
    highest: NotRequired[_OrNull[GroupLabel]]
    clearest_pair: NotRequired[
        Annotated[list[GroupLabel] | None, Field(None, description="In a breach: lower, higher.")]
    ]
    left_out: NotRequired[
        Annotated[list[GroupLabel], Field([], description="Groups whose rate is undefined.")]
    ]


class Metrics(TypedDict):
    p_rule: Disparity
    demographic_parity_difference: Disparity
    fpr_difference: Disparity
    fnr_difference: Disparity
    equal_opportunity: Disparity
    mean_score_difference: Disparity
    accuracy: Estimate
    standardized_mean_difference: NotRequired[_InRegression[Disparity]]
    mean_score_ratio: NotRequired[_InRegression[Disparity]]
    mean_error_difference: NotRequired[_InRegression[Disparity]]
    scoring_impact_ratio: NotRequired[
        Annotated[Disparity, Field(description="In an audit: lowest scoring rate over highest.")]
    ]


class OutcomeCoverage(TypedDict):
    """The share of rows that have an outcome."""

    all: float | None
    positive_decisions: float | None
    negative_decisions: float | None


class RowCounts(TypedDict):
    rows: Count
    decided: Count
    selected: Count
    labeled: Count
    scored: Count
    outcome_coverage: OutcomeCoverage


class Denominators(TypedDict):
    """The rows that each rate is a share of."""

    selection_rate: Count
    tpr: Count
    fpr: Count
    fnr: Count
    precision: Count
    accuracy: Count


class SetAside(TypedDict):
    """Groups too small and too many to compare. While there are any, no verdict is `within`."""

    count: int
    rows: Count
    groups: Annotated[list[GroupLabel], Field(description="The largest first.")]


class GroupFigures(RowCounts):
    group: GroupLabel
    excluded: Annotated[
        bool, Field(description="Under `min_share` or set aside, so left out of comparisons.")
    ]
    denominators: NotRequired[Denominators]
    selection_rate: Estimate
    impact_ratio: Estimate
    tpr: Estimate
    fpr: Estimate
    fnr: Estimate
    precision: Estimate
    accuracy: Estimate
    mean_score: Estimate
    mean_outcome: NotRequired[_InRegression[Estimate]]
    mean_error: NotRequired[_InRegression[Estimate]]
    weighted_selection_rate: NotRequired[_FromProbabilities[Estimate]]
    information: NotRequired[
        Annotated[float, Field(description="What a row with probabilities is worth, from 0 to 1.")]
    ]
    scoring_rate: NotRequired[_InAudit[Estimate]]
    scoring_impact_ratio: NotRequired[_InAudit[Estimate]]
    shortfall: NotRequired[_InAudit[float]]
    p_value: NotRequired[Annotated[float | None, Field(description="Fisher's, in an audit.")]]


class Estimation(TypedDict):
    """How figures were estimated from probabilities. The groups' counts are expected ones."""

    estimator: Literal["linear"]
    areas: Annotated[int, Field(description="The areas compared within; 0 without any.")]
    assumes: list[str]


StratumLabel = Annotated[dict[str, str | None], Field(description="Null for a missing value.")]


class StratumGroup(TypedDict):
    group: GroupLabel
    rows: Count
    selected: Count
    selection_rate: Estimate
    mean_score: Estimate


class Comparisons(TypedDict):
    p_rule: Disparity
    demographic_parity_difference: Disparity
    mean_score_difference: Disparity


class Stratum(Comparisons):
    """Its intervals hold for all the strata together."""

    stratum: StratumLabel
    rows: Annotated[Count, Field(description="Rows of the groups that are compared.")]
    groups: list[StratumGroup]


class SingleGroupStrata(TypedDict):
    """Strata that hold one group, and so compare nothing."""

    count: int
    rows: Count
    strata: Annotated[list[StratumLabel], Field(description="The largest first.")]


class ConditionalGroup(TypedDict):
    group: GroupLabel
    impact_ratio: Annotated[Estimate, Field(description="Against the report's `reference`.")]


class Conditional(Comparisons):
    """Groups compared within strata, and pooled by Mantel and Haenszel's weights."""

    given: list[str]
    groups: list[ConditionalGroup]
    strata: Annotated[list[Stratum], Field(description="The 500 largest.")]
    strata_count: int
    single_group: SingleGroupStrata
    compared_share: Annotated[
        float, Field(description="The share of the rows in strata that hold two groups or more.")
    ]


class Report(RowCounts):
    positive_label: Label | None
    by: list[str]
    unknown_group: Count
    reference: Annotated[
        GroupLabel | None, Field(description="The group that impact ratios divide by.")
    ]
    reference_chosen: bool
    groups: list[GroupFigures]
    metrics: Metrics
    set_aside: NotRequired[SetAside]
    median_score: NotRequired[_InAudit[float]]
    task: NotRequired[_InRegression[Literal["regression"]]]
    lower_is_better: NotRequired[bool]
    probabilities: NotRequired[_FromProbabilities[Estimation]]
    conditional: NotRequired[Annotated[Conditional, Field(description="With `given`.")]]


class CalibrationBin(TypedDict):
    bin: Annotated[int, Field(description="Its place in `score_histogram`.")]
    labeled: Count
    mean_score: float
    outcome_rate: Estimate


class Distribution(TypedDict):
    rows: Annotated[Count, Field(description="Rows with a score.")]
    score_histogram: list[Count]
    outside_edges: Count
    calibration: Annotated[list[CalibrationBin], Field(description="The bins that have outcomes.")]


class GroupDistribution(Distribution):
    group: GroupLabel


class Distributions(Distribution):
    edges: Annotated[
        list[float], Field(description="Of 20 equal bins: on 0..1, or over the scores' range.")
    ]
    groups: list[GroupDistribution]


class Shift(Estimate):
    verdict: Literal["stable", "shifted", "inconclusive", "undefined"]
    threshold: float
    summary: str
    population_stability_index: NotRequired[float | None]


class GroupShift(TypedDict):
    group: GroupLabel
    training_share: float
    share: float
    scores: Shift


class Drift(TypedDict):
    training_rows: Count
    rows: Count
    group_mix: Annotated[
        Shift, Field(description="The largest change in a group's share of the rows.")
    ]
    scores: Annotated[
        Shift, Field(description="The Kolmogorov-Smirnov distance between the scores.")
    ]
    groups: list[GroupShift]


class SegmentCondition(TypedDict):
    feature: str
    equals: NotRequired[str | None]
    at_least: NotRequired[float | None]
    below: NotRequired[float | None]
    missing: NotRequired[bool | None]


class SegmentGroup(TypedDict):
    group: GroupLabel
    rows: Count
    rate: Estimate


class Segment(TypedDict):
    description: str
    conditions: list[SegmentCondition]
    rows: Count
    share: float
    groups: Annotated[list[SegmentGroup], Field(description="The lower rate, then the higher.")]
    disparity: Disparity
    summary: str


class SegmentSearch(TypedDict):
    metric: DisparityName
    threshold: float
    search_rows: int
    confirmation_rows: int
    candidates: int
    segments: list[Segment]
    summary: str


class Breach(TypedDict):
    """A pair of groups that breaks a monitor's rule."""

    lower: GroupLabel
    higher: GroupLabel
