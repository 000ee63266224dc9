"""The replies of /fairness: the library's reports, under a heading."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from fagtb.figures import Count, Distributions, Drift, Report, SegmentSearch
from service.log.schemas import Role
from service.reports.queries import Interval

Deployed = Literal["live", "canary", "shadow"]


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


class DriftReport(Drift, Heading):
    version: int


class SegmentReport(SegmentSearch, Heading):
    searched: Annotated[list[str], Field(description="The features and segments searched.")]
    rows: Annotated[Count, Field(description="Rows in the window, of which a sample is searched.")]
