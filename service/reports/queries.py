"""Query strings. An unknown parameter is refused, since ignoring it would change the answer."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy import Connection

from fagtb.errors import InputError, show
from fagtb.figures import DisparityName
from fagtb.metrics.counts import group_name
from fagtb.metrics.report import ReportOptions
from service.log.query.scope import Scope, resolve_scope
from service.log.query.shadows import shadow_failures
from service.log.schemas import By, Role, Where
from service.platform.clock import to_micros
from service.registry.store import get_model
from service.web.queries import Moment, Text
from service.web.routing import VersionNumber

Interval = Literal["hour", "day", "week", "month"]
_UNWEIGHTED = (
    "means are per unit of {}, but count each row once; a version's card and "
    "`fagtb audit --exposure` weight rows by it"
)
_FAILURES = {
    "inputs": "it could not read their inputs",
    "graph": "its graph failed",
    "unavailable": "it could not be loaded",
}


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
    max_standardized_gap: float | None = Field(
        None, ge=0, description="For a regression, in standard deviations of its scores."
    )
    lower_is_better: bool = Field(False, description="As for prices; a model can declare it.")

    @property
    def options(self) -> ReportOptions:
        return ReportOptions(
            self.min_ratio,
            self.max_gap,
            self.reference,
            self.min_share,
            self.max_score_gap,
            self.blank_as_negative,
            lower_is_better=self.lower_is_better,
            max_standardized_gap=self.max_standardized_gap,
        )


class StrataQuery(RowsQuery, ThresholdQuery):
    given: list[Text] = Field(
        [],
        max_length=8,
        description="Also compare within the values of these segments or logged inputs; "
        "`ltv:0.8,0.95` makes bands.",
    )


class ReportQuery(StrataQuery):
    interval: Interval | None = Field(None, description="Add a report for each period, in UTC.")
    audit: bool = Field(False, description="Add the figures that need a pass over the rows.")


class AuditQuery(StrataQuery):
    format: Literal["html", "csv"] = "html"


class SegmentQuery(RowsQuery):
    metric: DisparityName = "p_rule"
    threshold: float | None = Field(None, description="By default 0.8 for a ratio, 0.1 for a gap.")


def scope_of(connection: Connection, query: WindowQuery) -> Scope:
    version, role = (query.version, query.role) if isinstance(query, RowsQuery) else (None, None)
    since, until = (to_micros(time) if time else None for time in (query.since, query.until))
    model, audited = get_model(connection, query.model), isinstance(query, AuditQuery)
    scope = resolve_scope(
        connection, model, query.by, query.where, version, role or "served", since, until
    )
    if model.probabilities and not (query.by or scope.by_probabilities or audited):
        name = model.probabilities.name
        scope = warned(scope, f"{show(name)} is known only as probabilities; see by={name}")
    if (exposure := model.definition.exposure) and isinstance(query, StrataQuery):
        scope = warned(scope, _UNWEIGHTED.format(show(exposure)))
    return with_shadow_failures(connection, scope) if role == "shadow" else scope


def warned(scope: Scope, *warnings: str) -> Scope:
    return replace(scope, warnings=[*scope.warnings, *warnings])


def with_shadow_failures(connection: Connection, scope: Scope) -> Scope:
    """Rows that a shadow could not score are in none of its figures, and may be one group's."""
    failed: defaultdict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    for version, group, cause, rows in shadow_failures(connection, scope):
        label = dict(zip(scope.columns, group or (), strict=False))
        failed[version, cause][group_name(label) or "unknown group"] += rows
    return warned(
        scope,
        *(
            f"as a shadow, version {version} could not score {rows.total():,} rows "
            f"({_FAILURES[cause]}), which its figures leave out: "
            + ", ".join(f"{count:,} of {name}" for name, count in rows.most_common(5))
            for (version, cause), rows in sorted(failed.items())
        ),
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
        scope = warned(scope, caution)
    return scope, replace(scope, since=since, until=until)
