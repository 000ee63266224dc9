"""Query strings. An unknown parameter is refused, since ignoring it would change the answer."""

import re
from collections import Counter
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from fastapi import Depends, Request
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from fagtb.errors import InputError, show
from fagtb.metrics.report import ReportOptions
from service.platform.clock import to_micros
from service.platform.routing import VersionNumber

Role = Literal["served", "shadow"]
Interval = Literal["hour", "day", "week", "month"]
DisparityName = Literal[
    "p_rule",
    "demographic_parity_difference",
    "fpr_difference",
    "fnr_difference",
    "equal_opportunity",
    "mean_score_difference",
]
Text = Annotated[str, Field(min_length=1, max_length=1024)]
By = Annotated[
    list[Text], Field(max_length=16, description="Sensitive columns to group by; by default, all.")
]
Where = Annotated[
    list[Text],
    Field(
        max_length=100,
        description="`column:value`, for a segment or a sensitive column. Several values of one "
        "column are alternatives; different columns must all match.",
    ),
]

# An offset's "+" arrives as a space unless the caller escapes it.
_UNESCAPED_OFFSET = re.compile(r"(?<=:\d\d)(\.\d+)? (?=\d\d(:?\d\d)?$)")
_REPEATABLE = ("by", "where")


def _read_time(text: str) -> datetime:
    """Stricter than pydantic, which would take "2024" for seconds since 1970."""
    try:
        moment = datetime.fromisoformat(_UNESCAPED_OFFSET.sub(r"\1+", text.upper()))
        return moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise ValueError(
            f"expected a date or a time such as 2024-03-01T09:30:00Z, got {show(text)}"
        ) from None


Moment = Annotated[datetime, BeforeValidator(_read_time)]


class WindowQuery(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    model: Text = Field(examples=["income"])
    by: By = []
    where: Where = []
    since: Moment | None = Field(None, description="The first decision time that counts.")
    until: Moment | None = Field(None, description="The first decision time that does not.")

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.since and self.until and to_micros(self.since) > to_micros(self.until):
            raise ValueError(f"since ({self.since}) is later than until ({self.until})")
        return self


class RowsQuery(WindowQuery):
    version: VersionNumber | None = Field(None, description="By default, all versions.")
    role: Role = Field("served", description="`shadow` counts what the shadow would have decided.")


class ThresholdQuery(WindowQuery):
    reference: Text | None = Field(
        None, description="The group that impact ratios divide by, such as `Male` or `Male,White`."
    )
    min_share: float = Field(0.0, ge=0, le=1, description="Smaller groups are not compared.")
    min_ratio: float = Field(ReportOptions.min_ratio, ge=0, le=1)
    max_gap: float = Field(ReportOptions.max_gap, ge=0)
    max_score_gap: float | None = Field(None, ge=0, description="In the score's own units.")

    @property
    def options(self) -> ReportOptions:
        return ReportOptions(
            self.min_ratio, self.max_gap, self.reference, self.min_share, self.max_score_gap
        )


class ReportQuery(RowsQuery, ThresholdQuery):
    interval: Interval | None = Field(None, description="Add a report for each period, in UTC.")
    audit: bool = Field(False, description="Add the figures that need a pass over the rows.")


class AuditQuery(RowsQuery, ThresholdQuery):
    format: Literal["html", "csv"] = "html"


class SegmentQuery(RowsQuery):
    metric: DisparityName = "p_rule"
    threshold: float | None = Field(None, description="By default 0.8 for a ratio, 0.1 for a gap.")


async def _refuse_repeats(request: Request) -> None:
    for name, times in Counter(name for name, _ in request.query_params.multi_items()).items():
        if times > 1 and name not in _REPEATABLE:
            raise InputError(f"{show(name)} is given {times} times; expected one value")


NO_REPEATS: Any = Depends(_refuse_repeats)
