"""Query strings. An unknown parameter is refused, since ignoring it would change the answer."""

import math
from dataclasses import replace
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy import Connection

from fagtb.errors import InputError
from fagtb.figures import DisparityName
from fagtb.metrics.report import ReportOptions
from service.log.query.scope import Scope, resolve_scope
from service.log.schemas import By, Role, Where
from service.platform.clock import to_micros
from service.registry.store import get_model
from service.web.queries import Moment, Text
from service.web.routing import VersionNumber

Interval = Literal["hour", "day", "week", "month"]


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


class BaselineQuery(RowsQuery):
    baseline_since: Moment | None = Field(
        None, description="The start of a window to compare with."
    )
    baseline_until: Moment | None = Field(None, description="Its end; by default, `since`.")


class ThresholdQuery(WindowQuery):
    reference: Text | None = Field(
        None, description="The group that impact ratios divide by, such as `Male` or `Male,White`."
    )
    min_share: float = Field(0.0, ge=0, le=1, description="Smaller groups are not compared.")
    min_ratio: float = Field(ReportOptions.min_ratio, ge=0, le=1)
    max_gap: float = Field(ReportOptions.max_gap, ge=0)
    max_score_gap: float | None = Field(None, ge=0, description="In the score's own units.")
    blank_as_negative: bool = Field(False, description="A row with no decision is not selected.")

    @property
    def options(self) -> ReportOptions:
        return ReportOptions(
            self.min_ratio,
            self.max_gap,
            self.reference,
            self.min_share,
            self.max_score_gap,
            self.blank_as_negative,
        )


class ReportQuery(RowsQuery, ThresholdQuery):
    interval: Interval | None = Field(None, description="Add a report for each period, in UTC.")
    audit: bool = Field(False, description="Add the figures that need a pass over the rows.")


class AuditQuery(RowsQuery, ThresholdQuery):
    format: Literal["html", "csv"] = "html"


class SegmentQuery(RowsQuery):
    metric: DisparityName = "p_rule"
    threshold: float | None = Field(None, description="By default 0.8 for a ratio, 0.1 for a gap.")


def scope_of(connection: Connection, query: WindowQuery) -> Scope:
    version, role = (query.version, query.role) if isinstance(query, RowsQuery) else (None, None)
    since, until = (to_micros(time) if time else None for time in (query.since, query.until))
    model = get_model(connection, query.model)
    return resolve_scope(
        connection, model, query.by, query.where, version, role or "served", since, until
    )


def scopes_of(connection: Connection, query: BaselineQuery) -> tuple[Scope, Scope | None]:
    """The window, and the baseline window if either of its ends is given."""
    scope, ends = scope_of(connection, query), (query.baseline_since, query.baseline_until)
    if not any(ends):
        return scope, None
    since, until = (to_micros(time) if time else None for time in ends)
    until = scope.since if until is None else until
    if since is not None and until is not None and since > until:
        end = "baseline_until" if query.baseline_until else "since"
        raise InputError(f"baseline_since ({query.baseline_since}) is later than {end}")
    starts, stops = (
        [t for t in pair if t is not None] for pair in ((since, scope.since), (until, scope.until))
    )
    if max(starts, default=-math.inf) < min(stops, default=math.inf):
        caution = "the window and the baseline window overlap, which hides part of any change"
        scope = replace(scope, warnings=[*scope.warnings, caution])
    return scope, replace(scope, since=since, until=until)
