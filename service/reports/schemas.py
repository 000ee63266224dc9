"""The replies of /fairness: the library's reports, under a heading."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from fagtb.figures import (
    Count,
    Distributions,
    Drift,
    Estimation,
    GroupLabel,
    GroupShift,
    Report,
    SegmentSearch,
)
from fagtb.metrics.causes import Cause
from fagtb.metrics.input_drift import InputShift
from service.log.schemas import Role
from service.reports.queries import Interval

Deployed = Literal["live", "canary", "shadow"]
Baseline = Literal["training", "window"]
Unit = Literal["log-odds", "log score", "score"]


class Heading(TypedDict):
    model: str
    by: list[str]
    warnings: list[str]


class PeriodReport(Report):
    start: str
    end: str


class FairnessReport(Report):
    model: str
    warnings: list[str]
    interval: NotRequired[Interval | None]
    series: NotRequired[
        Annotated[list[PeriodReport], Field(description="Periods that have rows, oldest first.")]
    ]


class VersionReport(Report):
    version: int
    role: Role
    deployed: Annotated[Deployed | None, Field(description="Its part today.")]


class VersionComparison(Heading):
    versions: list[VersionReport]


class ScoreReport(Distributions, Heading):
    pass


class GroupDrift(GroupShift):
    inputs: Annotated[list[InputShift], Field(description="For the 20 largest groups.")]


class DriftReport(Drift, Heading):
    version: Annotated[int | None, Field(description="null where two windows hold all versions.")]
    baseline: Annotated[Baseline, Field(description="What the `training_` fields are of.")]
    inputs: Annotated[
        list[InputShift], Field(description="The clearest shift first, overall or in any group.")
    ]
    groups: list[GroupDrift]  # type: ignore[misc]


class ExplainedRows(TypedDict):
    rows: Annotated[int, Field(description="The pair's rows or, by probabilities, all rows.")]
    explained: Annotated[list[int], Field(description="Of each group of the pair.")]
    sampled: bool
    versions: list[int]


class CauseReport(Heading):
    """Without enough rows, `gap` is null and `summary` says why."""

    pair: Annotated[list[GroupLabel] | None, Field(description="The lower group, then the higher.")]
    gap: Annotated[float | None, Field(description="The higher group's mean less the lower's.")]
    interval: NotRequired[list[float]]
    change: NotRequired[float]
    change_interval: NotRequired[list[float]]
    unit: NotRequired[Unit]
    inputs: Annotated[list[Cause], Field(description="The largest first, whatever the sign.")]
    probabilities: NotRequired[Estimation]
    window: NotRequired[ExplainedRows]
    baseline_window: NotRequired[ExplainedRows]
    summary: str


class AlertCause(TypedDict):
    """An input that has only shifted, in a model without reasons, has no `contribution`."""

    input: str
    summary: str
    contribution: NotRequired[float]
    change: NotRequired[float]


class SegmentReport(SegmentSearch, Heading):
    searched: Annotated[list[str], Field(description="The features and segments searched.")]
    rows: Annotated[Count, Field(description="Rows in the window, of which a sample is searched.")]
