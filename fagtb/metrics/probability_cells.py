"""The counts behind a report on groups that are known only as probabilities."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fagtb.metrics.counts import GroupCounts, Sums, count_cells, number_groups
from fagtb.metrics.intervals import Floats
from fagtb.metrics.rows import Rows, check_length
from fagtb.probabilities import NO_AREA, GroupProbabilities
from fagtb.values import label_key

# What multiplies ppᵀ in each line of a cell's sums. The last four are for regression only. The log
# stores these sums, so their order never changes.
ROWS, SCORED, SCORE, SCORE_SQUARE, OUTCOME, OUTCOME_SQUARE, ERROR, ERROR_SQUARE = range(8)

# A name or a number that stands for one.
Area = str | int | None

_ROWS_AT_ONCE = 4096


class ProbabilityCell(NamedTuple):
    """Rows that share an area (None: they have no probabilities), a decision and an outcome.

    `sums` holds Σppᵀ, and the same weighted by scores and outcomes, flat. Its length depends on
    the number of groups and on the task alone. Cells add and subtract by `rows` and `sums`.
    """

    area: Area
    decision: int
    outcome: int
    rows: float
    sums: Floats


def row_sums(matrix: Floats, scores: Floats, numbers: Floats | None = None) -> Floats:
    """What each row adds to its cell's `sums`. The arguments are those of `probability_cells`."""
    rows = Rows.of_numbers(scores, numbers)
    lines = _lines(rows, np.ones(len(scores)))[:, : OUTCOME if numbers is None else None]
    terms = _terms(matrix, lines)
    return terms.reshape(len(terms), terms.shape[1] * terms.shape[2])


def probability_cells(
    matrix: Floats,
    areas: Sequence[Area] | None,
    decisions: Any,
    outcomes: Any,
    scores: Any,
    numbers: Any = None,
) -> list[ProbabilityCell]:
    """Rows as cells. `matrix` holds checked probabilities, with zeros or NaN for a row without.

    Decisions and outcomes are 1, 0 or -1 (none), and scores NaN for none. `numbers` are a
    regression model's outcomes, NaN for none; they take the place of `outcomes`.
    """
    places: dict[Area, int] = {}
    listed = [None] * len(matrix) if areas is None else areas
    codes = np.array(
        [places.setdefault(NO_AREA if area is None else area, len(places)) for area in listed],
        np.intp,
    )
    if numbers is not None:
        numbers = np.asarray(numbers, np.float64)
        outcomes = np.where(np.isnan(numbers), -1, 1)
    rows = Rows(
        np.asarray(decisions, np.int8),
        np.asarray(outcomes, np.int8),
        np.asarray(scores, np.float64),
        np.ones(len(matrix)),
        None,
        numbers=numbers,
    )
    keys, sums = _sum_rows(matrix, codes, rows, 1)
    names = [*places, None]
    counts = np.rint(sums[:, ROWS] @ _triangle(matrix.shape[1]).repeats).astype(int).tolist()
    return [
        ProbabilityCell(names[area], decision, outcome, count, each.ravel())
        for (area, decision, outcome), count, each in zip(keys.tolist(), counts, sums, strict=True)
    ]


@dataclass(frozen=True)
class ProbabilityCounts:
    """Cells as arrays. `areas` is -1 for rows without probabilities, and `blank_area` for rows
    that have them but no area.

    `sums[cell, line]` is the upper triangle of a sum of ppᵀ. `squares` is the same with each row's
    weight squared, and equals `sums` when a weight stands for repeated rows. Exposure weights the
    means alone, so where there is one, rows are counted from `unexposed`.
    """

    column: str
    names: tuple[str, ...]
    areas: NDArray[np.intp]
    decisions: NDArray[np.intp]
    outcomes: NDArray[np.intp]
    sums: Floats
    squares: Floats
    blank_area: int | None
    unexposed: "ProbabilityCounts | None" = None

    @classmethod
    def from_cells(
        cls, cells: Iterable[ProbabilityCell], column: str, names: Sequence[str], regression: bool
    ) -> "ProbabilityCounts":
        # Cells are summed before any is dropped, since some may be there to take rows away.
        merged: dict[tuple[str | None, int, int], tuple[float, Floats]] = {}
        keyed: dict[Area, str | None] = {None: None}
        for area, decision, outcome, rows, sums in cells:
            if area not in keyed:
                keyed[area] = label_key(area) or ""
            key = keyed[area], decision, outcome
            before = merged.get(key)
            merged[key] = (before[0] + rows, before[1] + sums) if before else (rows, sums)
        filled = {key: sums for key, (rows, sums) in merged.items() if rows > 0}
        places: dict[str | None, int] = {None: -1}
        keys = [(places.setdefault(area, len(places) - 1), *rest) for area, *rest in filled]
        shape = len(filled), -1 if filled else 8, len(_triangle(len(names)).repeats)
        table = np.array(list(filled.values()), dtype=np.float64).reshape(shape)
        if regression and table.shape[1] <= OUTCOME:
            table = np.concatenate([table, np.zeros_like(table)], axis=1)
        areas, decisions, outcomes = np.array(keys, dtype=np.intp).reshape(-1, 3).T
        return cls(column, tuple(names), areas, decisions, outcomes, table, table, places.get(""))

    @classmethod
    def from_rows(cls, rows: Rows, groups: GroupProbabilities) -> "ProbabilityCounts":
        check_length("sensitive_features", len(groups), len(rows.weights))
        keys, sums = _sum_rows(groups.matrix, groups.areas, rows, 1)
        squares = sums
        if not rows.weights_are_counts or rows.exposure is not None:
            squares = _sum_rows(groups.matrix, groups.areas, rows, 2)[1]
        areas, decisions, outcomes = keys.T
        known, blank = areas >= 0, 0 if np.any(areas == 0) else None
        areas[known] = np.unique(areas[known], return_inverse=True)[1]
        unexposed = None
        if rows.exposure is not None:
            unexposed = cls.from_rows(replace(rows, exposure=None), groups)
        cells = areas, decisions, outcomes, sums, squares
        return cls(groups.name, groups.names, *cells, blank, unexposed)

    @property
    def area_count(self) -> int:
        return int(self.areas.max(initial=-1)) + 1

    @property
    def share_without_area(self) -> float:
        if self.blank_area is None:
            return 0.0
        rows = self.by_area((self.unexposed or self).sums[:, ROWS]).sum(axis=(1, 2))
        return float(rows[self.blank_area] / max(rows.sum(), 1e-300))

    def by_area(self, lines: Floats, chosen: NDArray[np.bool_] | bool = True) -> Floats:
        """One line of the chosen cells, summed into a full matrix for each area."""
        kept = chosen & (self.areas >= 0)
        sums = np.zeros((self.area_count, lines.shape[1]))
        np.add.at(sums, self.areas[kept], lines[kept])
        return sums[:, _triangle(len(self.names)).places]

    def weighted_counts(self, regression: bool) -> tuple[GroupCounts, NDArray[np.intp]]:
        """Each row shared among the groups by its probabilities, and each group's column."""
        width, triangle = len(self.names), _triangle(len(self.names))
        groups, codes = number_groups([(name,) for name in self.names], [self.column])
        order, known = codes.argsort(), (self.areas >= 0)[:, None]

        def shared(table: Floats, line: int) -> Floats:
            """For each cell, every group's sum and then that of the rows of unknown group."""
            full = table[:, line][:, triangle.places]
            own, whole = full.sum(axis=2), full.sum(axis=(1, 2))[:, None]
            return np.hstack([np.where(known, own[:, order], 0), np.where(known, 0, whole)])

        def counted(values: Floats) -> Floats:
            places = np.tile(np.arange(width + 1), len(values))
            keys = (each.repeat(width + 1) for each in (self.decisions, self.outcomes))
            return count_cells(width, places, next(keys), next(keys), values.ravel())

        def sums(weight: int, value: int, chosen: Any = slice(None)) -> Sums:
            tables = self.sums, self.squares, self.sums, self.sums
            lines = zip(tables, (weight, weight, value, value + 1), strict=True)
            return Sums(*(shared(table, line)[chosen].sum(axis=0) for table, line in lines))

        with np.errstate(over="ignore", invalid="ignore"):
            plain, labeled = self.unexposed or self, self.outcomes > 0
            counts = GroupCounts(
                (self.column,),
                groups,
                np.append(np.arange(width), -1),
                counted(shared(plain.sums, ROWS)),
                counted(shared(plain.squares, ROWS)),
                shared(plain.sums, SCORED).sum(axis=0),
                sums(SCORED, SCORE),
                sums(ROWS, OUTCOME, labeled) if regression else None,
                sums(SCORED, ERROR, labeled) if regression else None,
            )
        return counts, order


class _Triangle(NamedTuple):
    """A symmetric matrix's upper triangle: each entry's row and column, how often it occurs in the
    matrix, and for each place of the matrix its entry."""

    first: NDArray[np.intp]
    second: NDArray[np.intp]
    repeats: Floats
    places: NDArray[np.intp]


@cache
def _triangle(width: int) -> _Triangle:
    first, second = np.triu_indices(width)
    places = np.empty((width, width), dtype=np.intp)
    places[first, second] = places[second, first] = np.arange(len(first))
    return _Triangle(first, second, np.where(first == second, 1.0, 2.0), places)


def _sum_rows(
    matrix: Floats, areas: NDArray[np.intp], rows: Rows, power: int
) -> tuple[NDArray[np.intp], Floats]:
    """Each cell's area, decision and outcome, and its sums with the weights to this power."""
    known = np.asarray((matrix > 0).any(axis=1))
    keys = (np.where(known, areas + 1, 0) * 3 + rows.decisions + 1) * 3 + rows.outcomes + 1
    distinct, cells = np.unique(keys, return_inverse=True)
    weights = rows.weights if power == 1 else rows.squared_weights
    lines = _lines(rows, weights if rows.exposure is None else weights * rows.exposure**power)
    sums = np.zeros((len(distinct), lines.shape[1], len(_triangle(matrix.shape[1]).first)))
    order = cells.argsort(kind="stable")
    for start in range(0, len(order), _ROWS_AT_ONCE):
        some = order[start : start + _ROWS_AT_ONCE]
        touched, starts = np.unique(cells[some], return_index=True)
        with np.errstate(over="ignore", invalid="ignore"):
            sums[touched] += np.add.reduceat(_terms(matrix[some], lines[some]), starts)
    return np.column_stack([distinct // 9, distinct // 3 % 3, distinct % 3]) - 1, sums


def _lines(rows: Rows, weights: Floats) -> Floats:
    lines = [weights, weights * ~np.isnan(rows.scores)]
    with np.errstate(over="ignore", invalid="ignore"):
        for values in rows.averaged():
            filled = np.where(np.isnan(values) | (weights == 0), 0.0, values)
            lines += [weights * filled, weights * filled**2]
    return np.column_stack(lines)


def _terms(matrix: Floats, lines: Floats) -> Floats:
    shares, triangle = np.where(matrix > 0, matrix, 0.0), _triangle(matrix.shape[1])
    # Rows of unknown group are put in the first group's place, so that they add up too.
    shares[:, 0] += ~shares.any(axis=1)
    products = shares[:, triangle.first] * shares[:, triangle.second]
    with np.errstate(invalid="ignore"):
        return np.asarray(lines[:, :, None] * products[:, None, :])
