"""From a scope to its reports, whether its groups are known or only their probabilities."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from fagtb.errors import show
from fagtb.figures import Report
from fagtb.metrics.engine import DEFAULTS, Withheld
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.report import (
    report_from_cells,
    report_from_probability_cells,
    reports_from_parts,
)
from service.log.query import cells, probabilities
from service.log.query.histograms import recent_score_range
from service.log.query.scope import Scope
from service.log.query.shadows import selected_by_live_model, served_cells, withheld_outcomes
from service.platform.clock import DAY

# A `Cell` or, by probabilities, a `ProbabilityCell`. Both start with what sets their rows apart.
AnyCell = Any
EVERYONE = ("all",)
Keyed = Iterator[tuple[int, AnyCell]]


def whole_report(connection: Connection, scope: Scope, options: ReportOptions = DEFAULTS) -> Report:
    read = probabilities.read_probability_cells if scope.by_probabilities else cells.read_cells
    parts, refused = [read(connection, scope)], [withheld(connection, scope)]
    return part_reports(connection, scope, parts, options, refused, is_whole=True)[0]


def part_reports(
    connection: Connection,
    scope: Scope,
    parts: Sequence[Sequence[AnyCell]],
    options: ReportOptions,
    refused: Sequence[Withheld],
    *,
    is_whole: bool = False,
) -> list[Report]:
    """Only a whole report must have the `reference` group."""
    options, entry = scope.report_options(options), scope.model.probabilities
    shared: dict[str, Any] = {
        "positive_label": scope.model.definition.positive_label,
        "score_range": recent_score_range(connection, scope),
    }
    if entry and scope.by_probabilities:
        reasons = [next(iter(each.values()), None) for each in refused]
        return [
            report_from_probability_cells(
                part, entry.name, entry.groups, options, withheld=reason, **shared
            )
            for part, reason in zip(parts, reasons, strict=True)
        ]
    if is_whole:
        return [report_from_cells(parts[0], scope.columns, options, withheld=refused[0], **shared)]
    return reports_from_parts(parts, scope.columns, options, withheld=refused, **shared)


def dated_cells(connection: Connection, scope: Scope, width: int) -> Keyed:
    """By day, or by periods of under a day."""
    if not scope.by_probabilities:
        daily, timed = cells.read_daily_cells, cells.read_timed_cells
        return daily(connection, scope) if width == DAY else timed(connection, scope, width)
    if width == DAY:
        return probabilities.read_daily_probability_cells(connection, scope)
    return probabilities.read_timed_probability_cells(connection, scope, width)


def version_cells(connection: Connection, scope: Scope) -> Keyed:
    if scope.by_probabilities:
        return probabilities.read_version_probability_cells(connection, scope)
    return cells.read_version_cells(connection, scope)


def withheld(connection: Connection, scope: Scope) -> Withheld:
    """The groups in which a shadow cannot be judged by outcomes, each with the reason."""
    return withheld_outcomes(connection, as_known_groups(scope))


def withheld_by_period(
    connection: Connection, scope: Scope, periods: Sequence[tuple[int, int]]
) -> list[Withheld]:
    """An hour goes by its day."""
    scope, served = as_known_groups(scope), defaultdict(list)
    for day, cell in served_cells(connection, scope):
        served[day].append(cell)
    if not served:
        return [{} for _ in periods]
    days = (range(start // DAY * DAY, end, DAY) for start, end in periods)
    return [selected_by_live_model((c for d in some for c in served[d]), scope) for some in days]


def as_known_groups(scope: Scope) -> Scope:
    """By probabilities, no row has a group, so all of them are taken as one."""
    if not scope.by_probabilities:
        return scope
    return replace(scope, groups=dict.fromkeys(scope.groups, EVERYONE))


def no_groups(scope: Scope, what: str) -> str:
    return f"{show(scope.columns[0])} is known only as probabilities, so {what} are for all rows"
