"""Writing served predictions to the log, with their cohorts and their counts."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from service.log.counts import CountChanges
from service.log.fields import Placement
from service.log.rows import LogRow, append_rows


class Batch(NamedTuple):
    """One request's rows, made with `placement.ids`, and their counts if those are ready."""

    rows: Sequence[LogRow]
    placement: Placement
    counted: CountChanges | None = None


def append_batches(connection: Connection, batches: Sequence[Batch]) -> None:
    """Call last in a `Database.transact`, which tries again if a remembered cohort has gone."""
    rows: list[LogRow] = []
    counted = batches[0].counted if len(batches) == 1 else None
    # By model, so that every process takes their locks in one order.
    for own, placement, _ in sorted(batches, key=lambda batch: batch.rows[0].model_id):
        if placement.confirm(connection):
            pairs = zip(own, placement.ids, strict=True)
            rows += [
                row if row.cohort_id == to else row._replace(cohort_id=to) for row, to in pairs
            ]
            counted = None
        else:
            rows += own
    append_rows(connection, rows, counted or CountChanges().add(rows))
