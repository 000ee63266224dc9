"""The rows that a shadow could not score, and whether its outcomes can be used."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, NamedTuple, get_args

from sqlalchemy import Connection, func, select

from fagtb.metrics.counts import Cell, Group
from fagtb.metrics.rates import selective_groups
from service.log.codes import FAILED
from service.log.query.cells import read_daily_cells, read_timed_cells, split_window
from service.log.query.scope import Scope
from service.log.tables import counts, predictions
from service.platform.clock import DAY

# In the order of their codes.
Cause = Literal["inputs", "graph", "unavailable"]


class Failures(NamedTuple):
    version: int
    group: Group | None
    cause: Cause
    rows: int


def shadow_failures(connection: Connection, scope: Scope) -> list[Failures]:
    """The scope's rows that a shadow, or the shadow `scope.version`, could not score."""
    days, edges = split_window(scope)
    queries = []
    if days:
        keys = counts.c.version, counts.c.cohort_id, counts.c.decision
        conditions = scope.daily_conditions(counts, *days, role=FAILED)
        queries.append(select(*keys, func.sum(counts.c.rows)).where(*conditions).group_by(*keys))
    version = predictions.c.failed_version
    failed = version.is_not(None) if scope.version is None else version == scope.version
    for edge in edges:
        keys = version, predictions.c.cohort_id, predictions.c.failed_cause
        conditions = replace(edge, role="served", version=None).row_conditions()
        queries.append(select(*keys, func.count()).where(failed, *conditions).group_by(*keys))
    found: Counter[tuple[int, Group | None, Cause]] = Counter()
    for query in queries:
        for number, cohort_id, cause, rows in connection.execute(query):
            if cohort_id in scope.groups:
                found[number, scope.groups[cohort_id], get_args(Cause)[cause]] += int(rows)
    return [Failures(*key, rows) for key, rows in found.items()]


def withheld_outcomes(connection: Connection, scope: Scope) -> dict[Group, str]:
    """The groups in which no figure of the shadow's may rest on outcomes, each with the reason."""
    return selected_by_live_model((cell for _, cell in served_cells(connection, scope)), scope)


def selected_by_live_model(served: Iterable[Cell], scope: Scope) -> dict[Group, str]:
    """As `withheld_outcomes`, for some of the `served_cells`."""
    return {
        group: f"the live model chose who has an outcome, so the shadow cannot be judged ({why})"
        for group, why in selective_groups(served, scope.columns, "accuracy").items()
    }


def served_cells(connection: Connection, scope: Scope) -> list[tuple[int, Cell]]:
    """A shadow's rows by the decision that was served, each with the time its day starts.

    Empty for any other role. Only days that the shadow scored in part need a pass over the rows.
    """
    if scope.role != "shadow":
        return []
    days, windows = split_window(scope)
    cells = []
    if days:
        served = replace(scope, role="served", version=None)

        def totals(of: Scope) -> dict[int, int]:
            query = select(counts.c.day, func.sum(counts.c.rows)).group_by(counts.c.day)
            found = connection.execute(query.where(*of.daily_conditions(counts, *days)))
            return {day * DAY: rows for day, rows in found}

        shadowed = totals(scope)
        whole = {start for start, _ in shadowed.items() & totals(served).items()}
        if whole:
            span = replace(served, since=min(whole), until=max(whole) + DAY)
            cells += [dated for dated in read_daily_cells(connection, span) if dated[0] in whole]
        windows += [
            replace(scope, since=start, until=start + DAY)
            for start in shadowed
            if start not in whole
        ]
    for window in windows:
        cells += read_timed_cells(connection, window, DAY, predictions.c.decision)
    return cells
