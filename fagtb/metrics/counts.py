"""The counts that every figure is computed from."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import LimitError, show_all
from fagtb.metrics.intervals import Floats
from fagtb.values import label_key

Group = tuple[str, ...]

# Every pair of groups is compared, so the work grows with the square of this.
MAX_GROUPS = 2000

_NUMBER_OR_BIN = re.compile(r"(<|\[|>=)?(-?\d+(?:\.\d+)?)")


class Cell(NamedTuple):
    """Rows that share a group (None: unknown), a decision and an outcome (1, 0, or -1: none)."""

    group: Group | None
    decision: int
    outcome: int
    rows: float
    scored: float = 0.0
    score_sum: float = 0.0
    score_square_sum: float = 0.0


@dataclass(frozen=True)
class GroupCounts:
    """Cells as arrays.

    `counts[group, decision, outcome]` is indexed by a cell's own codes, so the last place on each
    axis holds the unknown group, no decision and no outcome. The `*_squares` arrays sum squared
    weights; they equal the counts when a weight stands for repeated rows.
    """

    columns: tuple[str, ...]
    groups: tuple[Group, ...]
    counts: Floats
    count_squares: Floats
    scored: Floats
    scored_squares: Floats
    score_sum: Floats
    score_square_sum: Floats

    @classmethod
    def from_cells(cls, cells: Iterable[Cell], columns: Sequence[str]) -> "GroupCounts":
        filled = [cell for cell in cells if cell[3] > 0]
        groups, codes = number_groups([cell[0] for cell in filled], columns)
        numbers = np.array([cell[1:] for cell in filled], dtype=np.float64).reshape(-1, 6).T
        decisions, outcomes = numbers[:2].astype(np.intp)
        counts = count_cells(len(groups), codes, decisions, outcomes, numbers[2])
        scored, total, squares = (sum_by_group(len(groups), codes, row) for row in numbers[3:])
        return cls(tuple(columns), groups, counts, counts, scored, scored, total, squares)

    def cells(self) -> Iterator[Cell]:
        """The reverse of `from_cells`. A group's first cell carries all of its scores."""
        for place, group in enumerate([*self.groups, None]):
            scores = [self.scored[place], self.score_sum[place], self.score_square_sum[place]]
            for decision, outcome in product((1, 0, -1), repeat=2):
                if rows := self.counts[place, decision, outcome]:
                    yield Cell(group, decision, outcome, rows, *scores)
                    scores = []

    def label(self, position: int) -> dict[str, str]:
        return dict(zip(self.columns, self.groups[position], strict=True))


def group_key(group: Iterable[object]) -> tuple[str | None, ...]:
    return tuple(label_key(value) for value in group)


def group_name(label: dict[str, str]) -> str:
    """A group as people read it: "Female", "Female / Asian", or "age 1" for a bare code."""
    return " / ".join(
        f"{column} {value}" if _is_bare_code(value) else value for column, value in label.items()
    )


def number_groups(
    listed: Sequence[Group | None], columns: Sequence[str]
) -> tuple[tuple[Group, ...], NDArray[np.intp]]:
    """The distinct groups in reading order, and each entry's place among them (-1: unknown).

    Spellings that differ only in letter case, or as true and 1 do, are one group, spelt as it
    first appears.
    """
    spellings: list[dict[str | None, str]] = [{} for _ in columns]
    merged: dict[Group | None, Group] = {}
    for group in dict.fromkeys(listed):
        if group is not None and None not in (key := group_key(group)):
            parts = zip(spellings, key, group, strict=True)
            merged[group] = tuple(seen.setdefault(part, text) for seen, part, text in parts)
    distinct = set(merged.values())
    if len(distinct) > MAX_GROUPS:
        raise LimitError(
            f"{show_all(columns)} form {len(distinct):,} groups, and a report holds at most "
            f"{MAX_GROUPS:,}; group by fewer columns, or put numbers in bins"
        )
    groups = sorted(distinct, key=lambda group: [_reading_order(value) for value in group])
    places = {group: place for place, group in enumerate(groups)}
    codes = {spelt: places[group] for spelt, group in merged.items()}
    return tuple(groups), np.array([codes.get(group, -1) for group in listed], dtype=np.intp)


def count_cells(
    groups: int,
    codes: NDArray[np.intp],
    decisions: NDArray[np.integer],
    outcomes: NDArray[np.integer],
    weights: Floats,
) -> Floats:
    places = (codes % (groups + 1) * 3 + decisions % 3) * 3 + outcomes % 3
    sums = np.bincount(places, weights, minlength=(groups + 1) * 9)
    return sums.astype(np.float64).reshape(-1, 3, 3)


def sum_by_group(groups: int, codes: NDArray[np.intp], values: Floats) -> Floats:
    """One sum for each group, then one for the unknown group."""
    return np.bincount(codes % (groups + 1), values, minlength=groups + 1).astype(np.float64)


def plain_count(count: float) -> int | float:
    """A count for JSON: a whole number, unless weights make it a fraction."""
    return round(count) if math.isclose(count, round(count), rel_tol=1e-12) else float(count)


def _is_bare_code(value: str) -> bool:
    return value.casefold() in ("true", "false", "yes", "no") or not any(map(str.isalpha, value))


def _reading_order(value: str) -> tuple[bool, float, bool, str]:
    """Numbers and bins by size, then text by the alphabet."""
    number = _NUMBER_OR_BIN.match(value)
    if number is None:
        return True, 0.0, False, value.casefold()
    return False, float(number[2]), number[1] != "<", value.casefold()
