"""The shapes of the reports, for the OpenAPI document. The metrics engine builds the JSON."""

from typing import Literal

from pydantic import BaseModel, Field

from service.monitoring.queries import DisparityName, Interval, Role
from service.registry.schemas import LabelValue

GroupLabel = dict[str, str]


class Estimate(BaseModel):
    """A figure with its 95% interval, or null with the reason why it is undefined."""

    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None


class Disparity(Estimate):
    verdict: Literal["within", "breach", "inconclusive", "undefined"]
    threshold: float
    summary: str | None = Field(None, description="The figure and its verdict, in a sentence.")
    met: bool | None = Field(None, description="Whether the value itself meets the threshold.")
    lowest: GroupLabel | None = None
    highest: GroupLabel | None = None
    clearest_pair: list[GroupLabel] | None = Field(None, description="In a breach: lower, higher.")
    left_out: list[GroupLabel] = Field([], description="Groups whose rate is undefined.")


class Metrics(BaseModel):
    p_rule: Disparity
    demographic_parity_difference: Disparity
    fpr_difference: Disparity
    fnr_difference: Disparity
    equal_opportunity: Disparity
    mean_score_difference: Disparity
    accuracy: Estimate


class OutcomeCoverage(BaseModel):
    """The share of rows that have an outcome."""

    all: float | None
    positive_decisions: float | None
    negative_decisions: float | None


class RowCounts(BaseModel):
    rows: int
    decided: int
    selected: int
    labeled: int
    scored: int
    outcome_coverage: OutcomeCoverage


class GroupFigures(RowCounts):
    group: GroupLabel
    excluded: bool = Field(description="Under `min_share`, so left out of comparisons.")
    selection_rate: Estimate
    impact_ratio: Estimate
    tpr: Estimate
    fpr: Estimate
    fnr: Estimate
    precision: Estimate
    accuracy: Estimate
    mean_score: Estimate
    scoring_rate: Estimate | None = Field(None, description="With `audit=true`.")
    scoring_impact_ratio: Estimate | None = Field(None, description="With `audit=true`.")
    shortfall: float | None = Field(None, description="With `audit=true`.")
    p_value: float | None = Field(None, description="Fisher's, with `audit=true`.")


class Report(RowCounts):
    positive_label: LabelValue | None
    by: list[str]
    unknown_group: int
    reference: GroupLabel | None = Field(description="The group that impact ratios divide by.")
    reference_chosen: bool
    groups: list[GroupFigures]
    metrics: Metrics


class Heading(BaseModel):
    model: str
    by: list[str]
    warnings: list[str]


class PeriodReport(Report):
    start: str
    end: str


class FairnessReport(Report, Heading):
    median_score: float | None = Field(None, description="With `audit=true`.")
    interval: Interval | None = None
    series: list[PeriodReport] = Field([], description="The periods that have rows, oldest first.")


class VersionReport(Report):
    version: int
    role: Role
    deployed: Literal["live", "canary", "shadow"] | None = Field(description="Its part today.")


class VersionComparison(Heading):
    versions: list[VersionReport]


class CalibrationBin(BaseModel):
    bin: int = Field(description="Its place in `score_histogram`.")
    labeled: int
    mean_score: float
    outcome_rate: Estimate


class Distribution(BaseModel):
    rows: int = Field(description="Rows with a score.")
    score_histogram: list[int]
    outside_edges: int
    calibration: list[CalibrationBin] = Field(description="The bins that have outcomes.")


class GroupDistribution(Distribution):
    group: GroupLabel


class ScoreReport(Distribution, Heading):
    edges: list[float] = Field(description="Of 20 equal bins: on 0..1, or over the scores' range.")
    groups: list[GroupDistribution]


class Shift(Estimate):
    verdict: Literal["stable", "shifted", "inconclusive", "undefined"]
    threshold: float
    summary: str
    population_stability_index: float | None = None


class GroupShift(BaseModel):
    group: GroupLabel
    training_share: float
    share: float
    scores: Shift


class DriftReport(Heading):
    version: int
    training_rows: int
    rows: int
    group_mix: Shift = Field(description="The largest change in a group's share of the rows.")
    scores: Shift = Field(description="The Kolmogorov-Smirnov distance between the scores.")
    groups: list[GroupShift]


class SegmentCondition(BaseModel):
    feature: str
    equals: str | None = None
    at_least: float | None = None
    below: float | None = None
    missing: bool | None = None


class SegmentGroup(BaseModel):
    group: GroupLabel
    rows: int
    rate: Estimate


class Segment(BaseModel):
    description: str
    conditions: list[SegmentCondition]
    rows: int
    share: float
    groups: list[SegmentGroup] = Field(description="The lower rate, then the higher.")
    disparity: Disparity
    summary: str


class SegmentReport(Heading):
    metric: DisparityName
    threshold: float
    searched: list[str] = Field(description="The features and declared segments searched.")
    rows: int = Field(description="Rows in the window, of which a sample is searched.")
    search_rows: int
    confirmation_rows: int
    candidates: int
    segments: list[Segment]
    summary: str
