"""A scope's scores: their histogram and their exact median. The database does all the sorting."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, case, func, literal_column, select

from fagtb.metrics.audit_figures import midpoint
from fagtb.metrics.bins import ABOVE_ONE, BELOW_ZERO, BIN_STARTS
from fagtb.metrics.distributions import ScoreCell
from service.log.query.cells import split_window, summed
from service.log.query.scope import Scope
from service.log.tables import predictions, score_bins

_ROWS_PER_FETCH = 10_000


class MedianSplit(NamedTuple):
    """`above` counts each cohort's rows that score strictly higher than the median."""

    median: float | None
    above: dict[int, int]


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


def split_at_median(connection: Connection, scope: Scope) -> MedianSplit:
    median = _median_score(connection, scope)
    if median is None:
        return MedianSplit(None, {})
    cohort_id = predictions.c.cohort_id
    query = select(cohort_id, func.count()).group_by(cohort_id)
    query = query.where(*scope.row_conditions(), scope.logged("score") > median)
    return MedianSplit(median, dict(connection.execute(query).all()))


def _median_score(connection: Connection, scope: Scope) -> float | None:
    """The histogram says which bins hold the middle, so only their scores are sorted."""
    histogram: Counter[int] = Counter()
    for cell in read_score_cells(connection, scope):
        histogram[cell.bin] += int(cell.rows)
    total = histogram.total()
    if not total:
        return None
    ranks = [(total - 1) // 2, total // 2]

    def rows_below(number: int) -> int:
        return sum(rows for other, rows in histogram.items() if other < number)

    first, last = (max(n for n in histogram if rows_below(n) <= rank) for rank in ranks)
    score, conditions = scope.logged("score"), scope.row_conditions()
    starts = dict(enumerate(BIN_STARTS))
    conditions += [score >= starts.get(first, -math.inf), score < starts.get(last + 1, math.inf)]
    query = select(score, func.count()).where(*conditions).group_by(score).order_by(score)
    passed, below = rows_below(first), None
    with connection.execute(query.execution_options(yield_per=_ROWS_PER_FETCH)) as ranked:
        for value, rows in ranked:
            passed += rows
            if passed > ranks[0]:
                below = value if below is None else below
                if passed > ranks[1]:
                    return midpoint(below, value)
    raise RuntimeError("the log's score bins hold more rows than the log")


def _as_cells(found: Any, scope: Scope) -> Iterator[ScoreCell]:
    for cohort_id, number, outcome, rows, total in found:
        if cohort_id in scope.groups:
            yield ScoreCell(scope.groups[cohort_id], number, outcome, int(rows), total or 0.0)
