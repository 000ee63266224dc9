"""Putting right the sums that taking out a large score or outcome has spoilt."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Table, select, update

from service.log.counts import ROLE_COLUMNS, CountChanges
from service.log.tables import counts, predictions, score_bins
from service.platform.clock import DAY

# Taking out a smaller number than this leaves an error too small to see in any figure.
_LARGE = 1e3
# Each power of ten between what left a sum and what remains costs the remainder a digit.
_DWARFING = 1e6
# Every daily table's key starts with a model, role, day, version, cohort and outcome.
_SHARED_KEY = 6
_ROWS_PER_FETCH = 10_000


def mend_sums(connection: Connection, removed: Sequence[Any]) -> None:
    """Call once the `CountChanges` that took out these rows have been saved."""
    large = [
        row
        for row in removed
        if any(abs(n or 0) > _LARGE for n in (row.score, row.shadow_score, row.outcome_value))
    ]
    touched = CountChanges().add(large).by_table()
    spoilt = {
        key[:_SHARED_KEY]
        for table in (counts, score_bins)
        for key, sums in touched[table].items()
        if _dwarfs(connection, table, key, sums)
    }
    for shared in sorted(spoilt):
        for table, cells in _recount(connection, *shared).by_table().items():
            # These cells are locked, so a row that cannot be seen yet has not been added to them.
            for key in cells.keys() & touched[table].keys():
                if key[:_SHARED_KEY] == shared:
                    sums = dict.fromkeys(_sum_names(table), 0.0)
                    sums.update(zip(sums.copy(), cells[key], strict=False))
                    connection.execute(update(table).filter_by(**_named(table, key)).values(sums))


def _dwarfs(connection: Connection, table: Table, key: tuple[int, ...], removed: list[Any]) -> bool:
    query = select(*table.c[_sum_names(table)]).filter_by(**_named(table, key))
    left = connection.execute(query).first()
    pairs = zip(removed, left or (), strict=False)
    return any(abs(gone) >= _DWARFING * max(abs(kept), 1) for gone, kept in pairs)


def _recount(
    connection: Connection, model_id: int, role: int, day: int, version: int, *others: int
) -> CountChanges:
    cohort_id, outcome = others
    query = (
        select(predictions)
        .filter_by(model_id=model_id, cohort_id=cohort_id, outcome=outcome)
        .where(predictions.c[ROLE_COLUMNS[role][0]] == version)
        .where(predictions.c.decided_at.between(day * DAY, (day + 1) * DAY - 1))
    )
    counted = CountChanges()
    for rows in connection.execute(query.execution_options(yield_per=_ROWS_PER_FETCH)).partitions():
        counted.add(rows)
    return counted


def _named(table: Table, key: tuple[int, ...]) -> dict[str, int]:
    return dict(zip(table.primary_key.columns.keys(), key, strict=True))


def _sum_names(table: Table) -> tuple[str, ...]:
    return tuple(column.name for column in table.c if not column.primary_key)
