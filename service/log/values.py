"""Listing a log's group and segment values, and merging or dropping those that are junk."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice

from sqlalchemy import Connection, func, select

from fagtb.errors import InputError, show, show_all
from fagtb.values import find_column, value_text
from service.access.events import record_event
from service.log.bulk_writes import yield_write_lock
from service.log.changes import Change, change_rows, next_update_time
from service.log.codes import SERVED
from service.log.cohorts import cohorts_by_id, fold, intern_cohorts, read_cohorts
from service.log.fields import CohortReader
from service.log.labels import stored_code
from service.log.room import read_usage, reset_overflow
from service.log.rows import among, stored_rows
from service.log.schemas import (
    ColumnValues,
    LogValues,
    ValueChoice,
    ValueMerge,
    ValueRows,
    ValuesChanged,
)
from service.log.tables import cohort_values, counts, predictions
from service.platform.clock import DAY
from service.platform.context import Platform
from service.platform.database import Database
from service.registry.model import Model
from service.registry.store import get_model, lock_model

_ROWS_PER_TRANSACTION = 1_000


def list_values(database: Database, name: str) -> LogValues:
    with database.read() as connection:
        model = get_model(connection, name)
        usage, cohorts = read_usage(connection, model), read_cohorts(connection, model.id)
        rows: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for column, value in connection.execute(
            select(cohort_values.c.name, cohort_values.c.value).filter_by(model_id=model.id)
        ):
            rows[column][value] = 0
        totals = select(counts.c.cohort_id, func.sum(counts.c.rows))
        totals = totals.filter_by(model_id=model.id, role=SERVED).group_by(counts.c.cohort_id)
        for cohort_id, total in connection.execute(totals):
            for column, value in cohorts[cohort_id].values.items():
                rows[column][value] += int(total)
    columns = [
        ColumnValues(
            column=column,
            kind="segment" if column in model.definition.segments else "sensitive",
            overflow_rows=overflow,
            values=[
                ValueRows(value=value, rows=count)
                for value, count in sorted(rows[column].items(), key=lambda p: (-p[1], p[0]))
            ],
        )
        for column, overflow in usage.overflow.items()
    ]
    return LogValues(cohorts=usage.cohorts, columns=columns)


def change_values(
    platform: Platform, model: Model, choice: ValueChoice, actor: str
) -> ValuesChanged:
    """Give the rows of the chosen values the one that they merge into, or else none."""
    database, reader = platform.database, CohortReader(platform, model)
    column = find_column(choice.column, reader.columns)
    if column is None:
        raise InputError(
            f"column: expected one of {show_all(reader.columns, 32)}, got {show(choice.column)}"
        )
    into = None
    if isinstance(choice, ValueMerge):
        into = reader.readers[reader.columns.index(column)](choice.into)
        if into is None:
            raise InputError(f"into: {show(choice.into)} means unknown; drop the values instead")
    with database.read() as connection:
        chosen, absent = _choose(connection, model, column, choice)
        chosen.discard(fold(into or ""))
        cohort_ids = {
            number
            for number, cohort in read_cohorts(connection, model.id).items()
            if fold(cohort.values.get(column, "")) in chosen
        }
        rows_by_day = _rows_by_day(connection, model, cohort_ids)
    with database.write() as connection:
        action = "log.values_merged" if into else "log.values_dropped"
        # Without the values, which an erasure could not take out of the record again.
        detail = {"column": column, "values": len(chosen), "rows": sum(rows_by_day.values())}
        record_event(connection, actor, action, model.name, **detail)

    def move(seqs: list[int], connection: Connection) -> int:
        lock_model(connection, model.id)
        found = select(predictions).where(among(connection, predictions.c.seq, seqs))
        rows = [r for r in stored_rows(connection.execute(found)) if r.cohort_id in cohort_ids]
        old = cohorts_by_id(connection, {row.cohort_id for row in rows})
        wanted = [c.mapped(lambda name, v: into if name == column else v) for c in old.values()]
        new = dict(zip(old, intern_cohorts(connection, model.id, wanted), strict=True))
        changes = [Change(row, stored_code(row, "outcome"), new[row.cohort_id]) for row in rows]
        change_rows(connection, changes, updated_at=next_update_time(connection, model.id))
        return len(changes)

    changed, seqs = 0, _row_numbers(database, model, cohort_ids, rows_by_day)
    while piece := list(islice(seqs, _ROWS_PER_TRANSACTION)):
        changed += database.transact(partial(move, piece))
        yield_write_lock(database)
    database.transact(partial(reset_overflow, model_id=model.id, name=column))
    return ValuesChanged(values=len(chosen), rows=changed, unknown_values=absent)


def clear_overflow(database: Database, model: Model, actor: str) -> None:
    with database.write() as connection:
        reset_overflow(connection, model.id)
        record_event(connection, actor, "log.overflow_cleared", model.name)


def _choose(
    connection: Connection, model: Model, column: str, choice: ValueChoice
) -> tuple[set[str], list[str]]:
    """The keys of the chosen values, and the named values that the log does not have."""
    query = select(cohort_values.c.key).filter_by(model_id=model.id, name=column)
    stored = set(connection.scalars(query))
    texts = (value_text(value) or "" for value in choice.values or choice.all_except or ())
    named = {fold(text): text for text in texts}
    absent = [text for key, text in named.items() if key not in stored]
    if choice.values:
        return stored.intersection(named), absent
    if absent:
        # A slip in one of these would take a real value's rows along with the junk.
        raise InputError(f"all_except: {show(column)} has no value {show_all(absent)} in the log")
    return stored.difference(named), []


def _rows_by_day(
    connection: Connection, model: Model, cohort_ids: Collection[int]
) -> dict[int, int]:
    query = select(counts.c.day, func.sum(counts.c.rows)).filter_by(model_id=model.id, role=SERVED)
    query = query.where(among(connection, counts.c.cohort_id, cohort_ids)).group_by(counts.c.day)
    return {day: int(rows) for day, rows in connection.execute(query)}


def _row_numbers(
    database: Database, model: Model, cohort_ids: Collection[int], days: Collection[int]
) -> Iterator[int]:
    """Rows have no index by cohort, so only the days on which the counts show some are read."""
    columns = predictions.c
    for day in sorted(days):
        with database.read() as connection:
            query = select(columns.seq).where(
                columns.model_id == model.id,
                columns.decided_at.between(day * DAY, (day + 1) * DAY - 1),
                among(connection, columns.cohort_id, cohort_ids),
            )
            seqs = connection.scalars(query).all()
        yield from seqs
