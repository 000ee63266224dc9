"""Putting right the sums that taking out a large score has spoilt."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Table, select, update

from fagtb.metrics.bins import score_bin
from service.log.codes import SERVED
from service.log.counts import summand
from service.log.tables import counts, predictions, score_bins
from service.platform.clock import DAY

# Taking out a smaller score than this leaves an error too small to see in any figure.
_LARGE = 1e3
# Each power of ten between what left a sum and what remains costs the remainder a digit.
_DWARFING = 1e3


def mend_sums(connection: Connection, removed: Sequence[Any]) -> None:
    """Call once the `CountChanges` that took out these rows have been saved."""
    large = sorted((row for row in removed if abs(row.score or 0) > _LARGE), key=_size)
    for table, column in ((counts, "decision"), (score_bins, "bin")):
        largest = {tuple(_cell(row, column).items()): row for row in large}
        for cell, row in largest.items():
            _mend(connection, table, dict(cell), _size(row))


def _size(row: Any) -> float:
    return abs(summand(row.score))


def _cell(row: Any, column: str) -> dict[str, int]:
    return {
        "model_id": row.model_id,
        "role": SERVED,
        "day": row.decided_at // DAY,
        "version": row.version,
        "cohort_id": row.cohort_id,
        "outcome": row.outcome,
        column: row.decision if column == "decision" else score_bin(row.score),
    }


def _mend(connection: Connection, table: Table, cell: dict[str, int], removed: float) -> None:
    """Sum the cell's scores afresh if the one that left it dwarfs them."""
    left = connection.scalar(select(table.c.score_sum).filter_by(**cell))
    if left is None or removed < _DWARFING * abs(left):
        return
    # The cell is locked, so a row that this query cannot see yet has not been added to it either.
    start = cell["day"] * DAY
    scores: Iterable[float] = connection.scalars(
        select(predictions.c.score)
        .filter_by(**{name: value for name, value in cell.items() if name in predictions.c})
        .where(predictions.c.decided_at.between(start, start + DAY - 1))
        .where(predictions.c.score.is_not(None))
    )
    total = squares = 0.0
    for score in scores:
        if table is counts or score_bin(score) == cell["bin"]:
            total += summand(score)
            squares += summand(score) ** 2
    sums = {"score_sum": total} | ({"score_square_sum": squares} if table is counts else {})
    connection.execute(update(table).filter_by(**cell).values(sums))
