"""Changing and removing logged rows, with their counts. Read them under `lock_model`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, update

from service.log.counts import CountChanges
from service.log.recount import settle_counts
from service.log.rows import among
from service.log.tables import predictions


class Change(NamedTuple):
    """A row of `predictions`, with its new outcome and cohort."""

    row: Any
    outcome: int
    cohort_id: int


def change_rows(connection: Connection, changes: Sequence[Change], **also: int) -> None:
    """`also` holds values for other columns of every changed row."""
    # Few values are shared by many rows, so one statement for each value is far fewer than
    # one for each row.
    seqs = defaultdict(list)
    for row, outcome, cohort_id in changes:
        if outcome != row.outcome:
            seqs["outcome", outcome].append(row.seq)
        if cohort_id != row.cohort_id:
            seqs["cohort_id", cohort_id].append(row.seq)
    for (column, value), some in seqs.items():
        change = update(predictions).where(among(connection, predictions.c.seq, some))
        connection.execute(change.values({column: value, **also}))
    before = [change.row for change in changes]
    after = (row._replace(outcome=outcome, cohort_id=cohort) for row, outcome, cohort in changes)
    CountChanges().add(before, -1).add(after).save(connection)
    settle_counts(connection, before)


def remove_rows(connection: Connection, rows: Sequence[Any]) -> None:
    seqs = (row.seq for row in rows)
    connection.execute(delete(predictions).where(among(connection, predictions.c.seq, seqs)))
    CountChanges().add(rows, -1).save(connection)
    settle_counts(connection, rows)
