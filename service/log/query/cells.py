"""A scope's counts: whole days from the daily tables, and only partial days from the rows."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, case, func, literal_column, null, select

from fagtb.metrics.counts import Cell
from service.log.query.scope import Scope
from service.log.sums import SUMMABLE
from service.log.tables import OUTCOME_SUMS, counts, predictions
from service.platform.clock import DAY, to_micros

Column = ColumnElement[Any]

# SQL's division rounds towards zero, so times are counted from before any of them.
_YEAR_ONE = to_micros(datetime.min)
_ROWS_PER_FETCH = 500


class Days(NamedTuple):
    """From `first` up to `end`, exclusive; None is without limit."""

    first: int | None
    end: int | None


def split_window(scope: Scope) -> tuple[Days | None, list[Scope]]:
    """The window's whole days, if it has any, and the scopes of what is left at its ends."""
    since, until = scope.since, scope.until
    first = None if since is None else -(-since // DAY)
    end = None if until is None else until // DAY
    if first is not None and end is not None and first >= end:
        return None, [scope]
    edges = []
    if first is not None and first * DAY != since:
        edges.append(replace(scope, until=first * DAY))
    if end is not None and end * DAY != until:
        edges.append(replace(scope, since=end * DAY))
    return Days(first, end), edges


def read_cells(connection: Connection, scope: Scope) -> list[Cell]:
    return [cell for _, cell in _window_cells(connection, scope, None, None)]


def read_daily_cells(connection: Connection, scope: Scope) -> Iterator[tuple[int, Cell]]:
    """Each cell with the time at which its day starts."""
    day = counts.c.day * literal_column(str(DAY))
    # The stored cells are by day already, so summing them would only cost a sort.
    return _window_cells(connection, scope, day, period_start(DAY), stored_as_is=True)


def read_timed_cells(
    connection: Connection, scope: Scope, width: int, decision: Column | None = None
) -> Iterator[tuple[int, Cell]]:
    """From the rows, as periods under a day need. `decision` stands in for the role's own."""
    return read_row_cells(connection, scope, period_start(width), decision)


def read_version_cells(connection: Connection, scope: Scope) -> Iterator[tuple[int, Cell]]:
    return _window_cells(connection, scope, counts.c.version, scope.logged("version"))


def logged_days(connection: Connection, scope: Scope) -> Sequence[int]:
    """The days that touch the window and have rows, in order."""
    first = None if scope.since is None else scope.since // DAY
    end = None if scope.until is None else -(-scope.until // DAY)
    conditions = scope.daily_conditions(counts, first, end)
    query = select(counts.c.day).where(*conditions)
    return connection.scalars(query.distinct().order_by(counts.c.day)).all()


def last_logged_day(connection: Connection, scope: Scope, today: int) -> int | None:
    so_far = scope.daily_conditions(counts, None, today + 1)
    day: int | None = connection.scalar(select(func.max(counts.c.day)).where(*so_far))
    return day


def summed(score: Column) -> Column:
    """As the daily counts sum scores. PostgreSQL would treat an overflow as an error."""
    size = func.abs(score)
    return func.sum(case((size <= SUMMABLE, score), (size > 0, math.inf)))


def _window_cells(
    connection: Connection,
    scope: Scope,
    daily_key: Column | None,
    row_key: Column | None,
    *,
    stored_as_is: bool = False,
) -> Iterator[tuple[int, Cell]]:
    days, edges = split_window(scope)
    if days:
        stored = counts.c
        keys = stored.cohort_id, stored.decision, stored.outcome
        amounts = [stored.rows, stored.scored, stored.score_sum, stored.score_square_sum]
        amounts += stored[OUTCOME_SUMS] if scope.model.is_regression else ()
        if stored_as_is:
            query = select(_or_null(daily_key), *keys, *amounts)
        else:
            query = _summing(daily_key, keys, map(func.sum, amounts))
        found = connection.execute(query.where(*scope.daily_conditions(counts, *days)))
        yield from _as_cells(found, scope)
    for edge in edges:
        yield from read_row_cells(connection, edge, row_key)


def read_row_cells(
    connection: Connection, scope: Scope, key: Column | None, decision: Column | None = None
) -> Iterator[tuple[int, Cell]]:
    score = scope.logged("score")
    decision = scope.logged("decision") if decision is None else decision
    keys = predictions.c.cohort_id, decision, predictions.c.outcome
    outcome = predictions.c.outcome_value
    amounts = [score, outcome, score - outcome] if scope.model.is_regression else [score]
    sums = (total(amount) for amount in amounts for total in (summed, _summed_squares))
    query = _summing(key, keys, (func.count(), func.count(score), *sums))
    return _as_cells(connection.execute(query.where(*scope.row_conditions())), scope)


def _summed_squares(amount: Column) -> Column:
    # PostgreSQL also refuses a product that underflows.
    size = func.abs(amount)
    return func.sum(
        case((size < 1e-150, 0.0), (size <= SUMMABLE, amount * amount), (size > 0, math.inf))
    )


def _summing(key: Column | None, cell: Sequence[Column], sums: Iterable[Column]) -> Any:
    return select(_or_null(key), *cell, *sums).group_by(*(cell if key is None else (key, *cell)))


def _or_null(key: Column | None) -> Column:
    return null() if key is None else key


def _as_cells(found: Any, scope: Scope) -> Iterator[tuple[int, Cell]]:
    groups = scope.groups
    for some in found.partitions(_ROWS_PER_FETCH):
        for key, cohort_id, decision, outcome, rows, scored, *sums in some:
            if cohort_id in groups:
                amounts = int(rows), int(scored), *[total or 0.0 for total in sums]
                yield key, Cell(groups[cohort_id], decision, outcome, *amounts)


def period_start(width: int) -> Column:
    decided_at = predictions.c.decided_at
    return decided_at - (decided_at + literal_column(str(-_YEAR_ONE))) % literal_column(str(width))
