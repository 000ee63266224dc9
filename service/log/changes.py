"""Changing and removing logged rows, with their counts. Read them under `lock_model`.

A rare value must not outlast the last row that had it, so the cohorts that are left without rows
are removed too, and returned.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, select, update

from service.log.cohorts import Cohort, drop_unused
from service.log.counts import CountChanges
from service.log.labels import binary, stored_code
from service.log.recount import mend_sums
from service.log.rows import among
from service.log.tables import predictions
from service.platform import clock

_UPDATE_ROW = update(predictions).where(predictions.c.seq == bindparam("which"))


class Change(NamedTuple):
    """A row of `predictions`, with its new outcome's label code, cohort and other values."""

    row: Any
    outcome: int
    cohort_id: int
    details: Mapping[str, Any] = {}


def change_rows(connection: Connection, changes: Sequence[Change], **also: int) -> list[Cohort]:
    """`also` holds values for other columns of every changed row."""
    # Few values are shared by many rows, so one statement for each value is far fewer than
    # one for each row.
    seqs: defaultdict[tuple[tuple[str, int], ...], list[int]] = defaultdict(list)
    own: defaultdict[frozenset[str], list[dict[str, Any]]] = defaultdict(list)
    for row, outcome, cohort_id, details in changes:
        if details:
            own[frozenset(details)].append({"which": row.seq, **details, **also})
        if outcome != stored_code(row, "outcome"):
            seqs[("outcome", binary(outcome)), ("outcome_label", outcome)].append(row.seq)
        if cohort_id != row.cohort_id:
            seqs[(("cohort_id", cohort_id),)].append(row.seq)
    for values, some in seqs.items():
        change = update(predictions).where(among(connection, predictions.c.seq, some))
        connection.execute(change.values(dict(values, **also)))
    for alike in own.values():
        connection.execute(_UPDATE_ROW, alike)
    before = [change.row for change in changes]
    after = (
        row._replace(outcome=binary(code), cohort_id=to, **details)
        for row, code, to, details in changes
    )
    CountChanges().add(before, -1).add(after).save(connection)
    mend_sums(connection, before)
    return _drop_vacated(connection, [c.row for c in changes if c.cohort_id != c.row.cohort_id])


def remove_rows(connection: Connection, rows: Sequence[Any]) -> list[Cohort]:
    seqs = (row.seq for row in rows)
    connection.execute(delete(predictions).where(among(connection, predictions.c.seq, seqs)))
    CountChanges().add(rows, -1).save(connection)
    mend_sums(connection, rows)
    return _drop_vacated(connection, rows)


def next_update_time(connection: Connection, model_id: int) -> int:
    """Monitors follow `updated_at`, so it rises in the order of commits whatever the clocks."""
    column = predictions.c.updated_at
    last = select(func.max(column)).filter_by(model_id=model_id).where(column.is_not(None))
    return max(clock.now(), (connection.scalar(last) or 0) + 1)


def _drop_vacated(connection: Connection, rows: Sequence[Any]) -> list[Cohort]:
    if not rows:
        return []
    return drop_unused(connection, rows[0].model_id, {row.cohort_id for row in rows})
