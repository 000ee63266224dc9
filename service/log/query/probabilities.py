"""A scope's counts by area, for a model whose groups are known as probabilities.

The functions are those of `cells`. Rows without probabilities are in cells whose area is None.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sqlalchemy import Connection, func, literal_column, select

from fagtb.metrics.counts import Cell
from fagtb.metrics.probability_cells import ProbabilityCell
from service.log.codes import NO_AREA
from service.log.query import cells
from service.log.query.cells import Column, Days, period_start, split_window
from service.log.query.scope import Scope
from service.log.rows import among
from service.log.sums import probability_sums
from service.log.tables import PART_SUMS, predictions, probability_counts
from service.platform.clock import DAY

Keyed = Iterator[tuple[int, ProbabilityCell]]

_ROWS_PER_FETCH = 20_000
_NO_KEY: Column = literal_column("0")


def read_probability_cells(connection: Connection, scope: Scope) -> list[ProbabilityCell]:
    totals = ((0, cell) for cell in cells.read_cells(connection, scope))
    return [cell for _, cell in _read(connection, scope, totals, None, _NO_KEY)]


def read_daily_probability_cells(connection: Connection, scope: Scope) -> Keyed:
    totals = cells.read_daily_cells(connection, scope)
    day = probability_counts.c.day * literal_column(str(DAY))
    return _read(connection, scope, totals, day, period_start(DAY))


def read_version_probability_cells(connection: Connection, scope: Scope) -> Keyed:
    totals = cells.read_version_cells(connection, scope)
    return _read(connection, scope, totals, probability_counts.c.version, scope.logged("version"))


def read_timed_probability_cells(connection: Connection, scope: Scope, width: int) -> Keyed:
    sums = _Sums(scope, cells.read_timed_cells(connection, scope, width))
    sums.add_rows(connection, scope, period_start(width))
    return sums.cells()


def _read(
    connection: Connection,
    scope: Scope,
    totals: Iterable[tuple[int, Cell]],
    daily_key: Column | None,
    row_key: Column,
) -> Keyed:
    sums = _Sums(scope, totals)
    days, edges = split_window(scope)
    if days:
        sums.add_days(connection, days, daily_key)
    for edge in edges:
        sums.add_rows(connection, edge, row_key)
    return sums.cells()


class _Sums:
    """By key, outcome, decision and area: a cell's rows, followed by its sums."""

    def __init__(self, scope: Scope, totals: Iterable[tuple[int, Cell]]) -> None:
        assert scope.model.probabilities
        self._scope, self._totals = scope, list(totals)
        first, second = np.triu_indices(len(scope.model.probabilities.groups))
        # How often each entry of the triangle is in ppᵀ, all of whose entries sum to 1.
        self._repeats = np.where(first == second, 1.0, 2.0)
        self._lines = 8 if scope.model.is_regression else 4
        self._size = self._lines * len(first)
        self._sums: defaultdict[tuple[int, ...], Any] = defaultdict(
            lambda: np.zeros(1 + self._size + len(PART_SUMS))
        )

    def add_days(self, connection: Connection, days: Days, key: Column | None) -> None:
        stored, scope = probability_counts.c, self._scope
        cell = stored.outcome, stored.decision, stored.area, stored.part
        amounts = stored["rows", *PART_SUMS[: self._size]]
        query = select(_NO_KEY if key is None else key, *cell, *map(func.sum, amounts))
        query = query.where(*scope.daily_conditions(probability_counts, *days))
        if scope.where:
            query = query.where(among(connection, stored.cohort_id, scope.groups))
        for row in connection.execute(query.group_by(*(cell if key is None else (key, *cell)))):
            sums, start = self._sums[row[:4]], 1 + row.part * len(PART_SUMS)
            sums[0] += 0 if row.part else int(row[5])
            sums[start : start + len(amounts) - 1] += row[6:]

    def add_rows(self, connection: Connection, window: Scope, key: Column) -> None:
        columns = predictions.c
        keys = key, columns.outcome, window.logged("decision")
        amounts = window.logged("score"), columns.outcome_value
        query = select(*keys, *amounts, columns.probabilities, columns.area)
        query = query.where(*window.row_conditions(), columns.probabilities.is_not(None))
        found = connection.execute(query.execution_options(yield_per=_ROWS_PER_FETCH))
        for rows in found.partitions():
            *by, scores, outcomes, stored, areas = np.array(list(map(tuple, rows)), object).T
            for cell, count, flat in probability_sums(
                by, scores.astype(np.float64), outcomes.astype(np.float64), stored, areas
            ):
                sums = self._sums[tuple(cell)]
                sums[0] += count
                sums[1 : 1 + len(flat)] += flat

    def cells(self) -> Keyed:
        """The rows of unknown group are not stored: they are what is left of the totals."""
        left: defaultdict[tuple[int, ...], Any] = defaultdict(lambda: np.zeros(self._lines))
        for key, cell in self._totals:
            left[key, cell.outcome, cell.decision] += cell[3 : 3 + self._lines]
        found = []
        with np.errstate(invalid="ignore"):
            for (key, outcome, decision, area), sums in self._sums.items():
                rows, flat = int(sums[0]), sums[1 : 1 + self._size]
                left[key, outcome, decision] -= flat.reshape(self._lines, -1) @ self._repeats
                name = "" if area == NO_AREA else str(area)
                found.append((key, ProbabilityCell(name, decision, outcome, rows, flat)))
        for (key, outcome, decision), amounts in left.items():
            if (rows := round(amounts[0])) > 0:
                table = np.zeros((self._lines, len(self._repeats)))
                table[:, 0] = rows, *amounts[1:]
                found.append((key, ProbabilityCell(None, decision, outcome, rows, table.ravel())))
        return iter(found)
