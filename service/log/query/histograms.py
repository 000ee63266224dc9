"""A scope's scores: their histogram and their range."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, case, func, literal_column, select

from fagtb.metrics.bins import ABOVE_ONE, BELOW_ZERO, BIN_STARTS
from fagtb.metrics.counts import UNIT_RANGE, ScoreRange, possible_range
from fagtb.metrics.distributions import ScoreCell
from service.log.query.cells import split_window, summed
from service.log.query.scope import Scope
from service.log.tables import predictions, score_bins

_ROWS_FOR_A_RANGE = 2_000


def read_score_cells(connection: Connection, scope: Scope) -> list[ScoreCell]:
    """In the log's own bins: whole days from the daily table, and partial days from the rows."""
    days, edges = split_window(scope)
    cells: list[ScoreCell] = []
    if days:
        stored = score_bins.c
        keys = stored.cohort_id, stored.bin, stored.outcome
        query = select(*keys, func.sum(stored.rows), func.sum(stored.score_sum))
        query = query.where(*scope.daily_conditions(score_bins, *days))
        cells += _as_cells(connection.execute(query.group_by(*keys)), scope)
    for edge in edges:
        cells += bin_rows(connection, edge, BIN_STARTS, BELOW_ZERO)
    return cells


def bin_rows(
    connection: Connection, scope: Scope, cuts: Sequence[float], first_bin: int = 0
) -> list[ScoreCell]:
    """Count the rows in bins that are closed on the left; `first_bin` is below every cut."""
    score = scope.logged("score")
    numbers: list[Any] = [literal_column(str(first_bin + n)) for n in range(len(cuts) + 1)]
    steps = [(score < cut, number) for cut, number in zip(cuts, numbers, strict=False)]
    keys = predictions.c.cohort_id, case(*steps, else_=numbers[-1]), predictions.c.outcome
    query = select(*keys, func.count(), summed(score)).group_by(*keys)
    found = connection.execute(query.where(*scope.row_conditions(), score.is_not(None)))
    return list(_as_cells(found, scope))


def is_beyond_unit(cells: Iterable[ScoreCell]) -> bool:
    """Whether any score in the log's own bins is below 0 or above 1."""
    return any(cell.bin in (BELOW_ZERO, ABOVE_ONE) for cell in cells)


def score_range(connection: Connection, scope: Scope) -> tuple[float, float]:
    """For a scope that has scores."""
    score = scope.logged("score")
    query = select(func.min(score), func.max(score)).where(*scope.row_conditions())
    lowest, highest = connection.execute(query).one()
    return lowest, highest


def recent_score_range(connection: Connection, scope: Scope) -> ScoreRange | None:
    """The scale of the model's scores, going by the window's latest rows of any group."""
    if scope.model.kind == "trained" and not scope.model.is_regression:
        return UNIT_RANGE
    columns = predictions.c
    latest = select(columns.score).where(*replace(scope, where=()).row_conditions())
    score = latest.order_by(columns.decided_at.desc()).limit(_ROWS_FOR_A_RANGE).subquery().c.score
    found = connection.execute(select(func.min(score), func.max(score), func.count(score))).one()
    return possible_range(*found) if found[-1] else UNIT_RANGE


def _as_cells(found: Any, scope: Scope) -> Iterator[ScoreCell]:
    for cohort_id, number, outcome, rows, total in found:
        if cohort_id in scope.groups:
            yield ScoreCell(scope.groups[cohort_id], number, outcome, int(rows), total or 0.0)
