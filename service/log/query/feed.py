"""Reading the log for a monitor: every row once, in the order of the decisions, a piece at a time.

New rows are found by their number and amended ones by the time of the amendment. A sweep takes all
that lie between two such marks, ordered by decision time. Rows of one time are scrambled, so each
piece of a file that is sorted by group or by decision is a fair sample of it.
"""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    ColumnElement,
    Connection,
    func,
    literal,
    literal_column,
    select,
    text,
    tuple_,
)

from service.log.bulk_writes import has_bulk_write
from service.log.codes import NONE
from service.log.probabilities import area_key, probability_matrix
from service.log.query.scope import Scope, scrambled
from service.log.tables import cohorts, predictions
from service.platform.database import Database, in_chunks

T = TypeVar("T")
FeedRows = NDArray[np.void]

_ROW = np.dtype(
    [
        ("time", np.int64),
        ("tiebreak", np.int64),
        ("seq", np.int64),
        ("cohort_id", np.int64),
        ("decision", np.int8),
        ("outcome", np.int8),
        ("score", np.float64),
        # The live model's decision, whatever the role.
        ("served", np.int8),
        # A regression's outcome per unit of exposure, or else NaN.
        ("outcome_value", np.float64),
    ]
)
_ROWS_PER_FETCH = 10_000
_PATIENCE_SECONDS = 2.0
_WRITERS = text(
    "SELECT virtualtransaction FROM pg_locks WHERE relation = 'predictions'::regclass"
    " AND mode = 'RowExclusiveLock'"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)


class Sweep(NamedTuple):
    """All up to the mark `done` is read. One under way ends at `goal`, and has reached `after`."""

    done: int
    goal: int | None = None
    after: tuple[int, int] | None = None


class Position(NamedTuple):
    logged: Sweep
    amended: Sweep

    @classmethod
    def from_json(cls, sweeps: Any) -> "Position":
        return cls(*(Sweep(done, goal, after and tuple(after)) for done, goal, after in sweeps))

    @property
    def is_under_way(self) -> bool:
        return any(sweep.goal is not None for sweep in self)


class Marks(NamedTuple):
    """The last row number of all models, and the time of one model's last amendment."""

    logged: int
    amended: int
    has_bulk_write: bool


def last_amendment(model_id: int | ColumnElement[int]) -> ColumnElement[int]:
    updated_at = predictions.c.updated_at
    amendments = (predictions.c.model_id == model_id) & updated_at.is_not(None)
    return select(func.max(updated_at)).where(amendments).scalar_subquery()


def read_marks(connection: Connection, model_id: int) -> Marks:
    return Marks(
        _last_row(connection),
        connection.scalar(select(last_amendment(model_id))) or 0,
        has_bulk_write(connection, model_id),
    )


def settled_marks(database: Database, model_ids: Collection[int]) -> dict[int, Marks] | None:
    """Marks at or below which no more rows will appear; None if that is not known yet."""
    return _settled(database, lambda connection: {n: read_marks(connection, n) for n in model_ids})


def settled_last_row(database: Database) -> int | None:
    return _settled(database, _last_row)


def last_rows(connection: Connection, after: int, until: int) -> dict[int, int]:
    """Each model's last row among these row numbers."""
    # "+ 0" keeps the database from walking an index of the whole log.
    seq, model_id = predictions.c.seq, predictions.c.model_id + literal_column("0")
    query = select(model_id, func.max(seq)).where(seq > after, seq <= until).group_by(model_id)
    return {row[0]: row[1] for row in connection.execute(query)}


def cohorts_remain(connection: Connection, ids: Collection[int]) -> bool:
    count = select(func.count()).select_from(cohorts)
    return all(
        connection.scalar(count.where(cohorts.c.id.in_(some))) == len(some)
        for some in in_chunks(list(ids))
    )


def _last_row(connection: Connection) -> int:
    return connection.scalar(select(func.max(predictions.c.seq))) or 0


def _settled(database: Database, read: Callable[[Connection], T]) -> T | None:
    """A model's amendments commit in order. But PostgreSQL numbers a new row before its
    transaction commits, so a low number can appear late. Such a transaction already holds its lock
    on the table, so it is enough to outwait those that hold it now.
    """
    with database.read() as connection:
        found = read(connection)
        writers = set() if database.is_sqlite else set(connection.scalars(_WRITERS))
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while writers and time.monotonic() < deadline:
            time.sleep(0.02)
            writers &= set(connection.scalars(_WRITERS))
    return None if writers else found


def read_logged(
    connection: Connection, scope: Scope, sweep: Sweep, mark: int, most: int
) -> tuple[FeedRows, Sweep]:
    """The next piece of new rows, and the sweep after it. A fresh sweep ends at `mark`."""
    columns = predictions.c
    keys: tuple[ColumnElement[int], ColumnElement[int], ColumnElement[int]]
    # "+ 0" keeps the database from an index: few rows are best found by number, many by time.
    if (sweep.goal or mark) - sweep.done <= most:
        keys = columns.model_id + 0, columns.seq, columns.decided_at + 0
    else:
        keys = columns.model_id, columns.seq + 0, columns.decided_at
    return _read_piece(connection, scope, sweep, mark, most, *keys)


def read_amended(
    connection: Connection, scope: Scope, sweep: Sweep, mark: int, most: int
) -> tuple[FeedRows, Sweep]:
    columns = predictions.c
    keys = columns.model_id, columns.updated_at, columns.decided_at + 0
    return _read_piece(connection, scope, sweep, mark, most, *keys)


def read_latest(
    connection: Connection, scope: Scope, cohort_ids: Collection[int], labeled: bool, most: int
) -> FeedRows:
    """The last rows of these cohorts in the scope's window, oldest first."""
    columns = predictions.c
    order = columns.decided_at, scrambled(columns.seq)
    query = _select(scope, order).where(
        *replace(scope, where=()).row_conditions(), columns.cohort_id.in_(cohort_ids)
    )
    if labeled:
        query = query.where(columns.outcome != NONE)
    query = query.order_by(*(key.desc() for key in order)).limit(most)
    return _fetch(connection, scope, query)[::-1]


def _select(scope: Scope, order: Sequence[ColumnElement[int]]) -> Any:
    columns = predictions.c
    figures = scope.logged("decision"), columns.outcome, scope.logged("score"), columns.decision + 0
    groups = (columns.probabilities, columns.area) if scope.by_probabilities else ()
    return select(*order, columns.seq, columns.cohort_id, *figures, columns.outcome_value, *groups)


def _fetch(connection: Connection, scope: Scope, query: Any) -> FeedRows:
    parts = connection.execute(query.execution_options(yield_per=_ROWS_PER_FETCH)).partitions()
    return np.concatenate([_as_rows(some, scope) for some in chain([[]], parts)])


def _as_rows(found: Sequence[Any], scope: Scope) -> FeedRows:
    """By probabilities, a row also has `probabilities`, NaN if unknown, and its `area`'s key."""
    if not (scope.by_probabilities and scope.model.probabilities):
        return np.array(list(map(tuple, found)), _ROW)
    width = len(scope.model.probabilities.groups)
    matrix = probability_matrix([row.probabilities for row in found], width)
    return np.array(
        [(*row[:-2], own, area_key(row.area)) for row, own in zip(found, matrix, strict=True)],
        [*_ROW.descr, ("probabilities", np.float64, (width,)), ("area", np.int64)],
    )


def _read_piece(
    connection: Connection,
    scope: Scope,
    sweep: Sweep,
    mark: int,
    most: int,
    model_id: ColumnElement[int],
    marked: ColumnElement[int],
    decided_at: ColumnElement[int],
) -> tuple[FeedRows, Sweep]:
    goal = sweep.goal or mark
    if goal <= sweep.done:
        return _as_rows([], scope), sweep
    columns = predictions.c
    order = decided_at, scrambled(columns.seq)
    query = _select(scope, order).where(
        model_id == scope.model.id, marked > sweep.done, marked <= goal, *scope.version_conditions()
    )
    if sweep.after:
        reached = tuple_(*(literal(value, columns.decided_at.type) for value in sweep.after))
        query = query.where(decided_at >= sweep.after[0], tuple_(*order) > reached)
    rows = _fetch(connection, scope, query.order_by(*order).limit(most))
    if len(rows) < most:
        return rows, Sweep(goal)
    return rows, Sweep(sweep.done, goal, (int(rows["time"][-1]), int(rows["tiebreak"][-1])))
