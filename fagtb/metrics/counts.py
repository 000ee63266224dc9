"""The counts that every figure is computed from."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, product
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import LimitError, show_all
from fagtb.metrics.intervals import Floats
from fagtb.values import label_key

Group = tuple[str, ...]
ScoreRange = tuple[float, float]

MAX_GROUPS = 50_000
UNIT_RANGE = (0.0, 1.0)
# The range of fewer scores too often misses their true mean.
_SCORES_FOR_A_RANGE = 6

_NUMBER_OR_BIN = re.compile(r"(<|\[|>=)?(-?\d+(?:\.\d+)?)")


class Cell(NamedTuple):
    """Rows that share a group (None: unknown), a decision and an outcome (1, 0, or -1: none).

    A regression model's decision is -1, and its outcome is 1 where a number is known. The last
    four sums are of those numbers, and of score less outcome in the rows that have both.
    """

    group: Group | None
    decision: int
    outcome: int
    rows: float
    scored: float = 0.0
    score_sum: float = 0.0
    score_square_sum: float = 0.0
    outcome_sum: float = 0.0
    outcome_square_sum: float = 0.0
    error_sum: float = 0.0
    error_square_sum: float = 0.0


class Sums(NamedTuple):
    """What the mean of some numbers needs, for each entry. `squares` sums the squared numbers."""

    weights: Floats
    weight_squares: Floats
    totals: Floats
    squares: Floats


@dataclass(frozen=True)
class GroupCounts:
    """Cells as arrays, for one report or for several parts, such as the periods of a series.

    A part has an entry for each of its groups and then one for its rows of unknown group. `members`
    has each entry's place in `groups`, and -1 for that last one.

    `counts[entry, decision, outcome]` is indexed by a cell's own codes, so the last place on those
    axes holds no decision and no outcome. `count_squares` sums squared weights; it equals the
    counts when a weight stands for repeated rows. `numbers` and `errors` are a regression model's.
    """

    columns: tuple[str, ...]
    groups: tuple[Group, ...]
    members: NDArray[np.intp]
    counts: Floats
    count_squares: Floats
    scored: Floats
    scores: Sums
    numbers: Sums | None = None
    errors: Sums | None = None

    @classmethod
    def from_cells(
        cls, cells: Iterable[Cell], columns: Sequence[str], regression: bool = False
    ) -> "GroupCounts":
        return cls.from_parts([cells], columns, regression)

    @classmethod
    def from_parts(
        cls, parts: Iterable[Iterable[Cell]], columns: Sequence[str], regression: bool = False
    ) -> "GroupCounts":
        by_part = [[cell for cell in cells if cell[3] > 0] for cells in parts]
        filled = list(chain.from_iterable(by_part))
        used = len(Cell._fields) if regression else Cell._fields.index("outcome_sum")
        listed, *fields = (list(map(itemgetter(at), filled)) for at in range(used))
        groups, codes = number_groups(listed, columns)
        width = len(groups) + 1
        firsts = np.arange(len(by_part)) * width
        keys = firsts.repeat(list(map(len, by_part))) + codes % width
        entries = np.union1d(keys, firsts + width - 1)
        places, last = np.searchsorted(entries, keys), len(entries) - 1

        numbers = np.array(fields, dtype=np.float64)
        decisions, outcomes = numbers[:2].astype(np.intp)
        counts = count_cells(last, places, decisions, outcomes, numbers[2])
        scored, *totals = (sum_by_group(last, places, row) for row in numbers[3:])
        sums = [Sums(scored, scored, *totals[:2])]
        if regression:
            labeled, both = (sum_by_group(last, places, n * (outcomes > 0)) for n in numbers[2:4])
            sums += [Sums(labeled, labeled, *totals[2:4]), Sums(both, both, *totals[4:])]
        members = (entries + 1) % width - 1
        return cls(tuple(columns), groups, members, counts, counts, scored, *sums)

    @cached_property
    def parts(self) -> list[range]:
        """The entries of each part's groups."""
        ends = np.flatnonzero(self.members < 0).tolist()
        return [range(last + 1, end) for last, end in zip([-1, *ends], ends, strict=False)]

    def over_part(self, values: NDArray[Any], combine: np.ufunc = np.add) -> NDArray[Any]:
        """For each entry, all the values of its part combined."""
        combined = combine.reduceat(values, [part.start for part in self.parts])
        return combined.repeat([len(part) + 1 for part in self.parts], axis=0)

    def with_totals(self, values: Floats) -> Floats:
        """Put the sum over all of a part's rows in its unknown group's place."""
        totals = values.copy()
        totals[self.members < 0] = self.over_part(values)[self.members < 0]
        return totals

    def with_blanks_negative(self) -> "GroupCounts":
        """Count rows without a decision as not selected, unless no row has one."""
        if not self.counts[:, :2].any():
            return self
        counts, squares = self.counts.copy(), self.count_squares.copy()
        for table in (counts, squares):
            table[:, 0] += table[:, -1]
            table[:, -1] = 0
        return replace(self, counts=counts, count_squares=squares)

    def cells(self) -> Iterator[Cell]:
        """The reverse of `from_cells`. A group's first cell carries all of its sums."""
        for place, group in enumerate([*self.groups, None]):
            kinds = (each for each in (self.scores, self.numbers, self.errors) if each)
            sums = [column[place] for each in kinds for column in each[2:]]
            scored = self.scored[place]
            for decision, outcome in product((1, 0, -1), repeat=2):
                if rows := self.counts[place, decision, outcome]:
                    # Errors are averaged over the scored rows of the cell that has outcomes.
                    own = self.errors.weights[place] if self.errors and outcome > 0 else scored
                    yield Cell(group, decision, outcome, rows, own, *sums)
                    scored, sums = scored - own, []

    def labels(self) -> list[dict[str, str]]:
        """Each entry's group, by column."""
        named = [*(dict(zip(self.columns, group, strict=True)) for group in self.groups), {}]
        return [named[member] for member in self.members.tolist()]


def possible_range(lowest: float, highest: float, scores: float) -> ScoreRange | None:
    """Where a mean can lie, going by the least and greatest of so many scores."""
    if lowest >= 0 and highest <= 1:
        return UNIT_RANGE
    return (lowest, highest) if lowest < highest and scores >= _SCORES_FOR_A_RANGE else None


def group_key(group: Iterable[object]) -> tuple[str | None, ...]:
    return tuple(label_key(value) for value in group)


def group_name(label: dict[str, str]) -> str:
    """A group as people read it: "Female", "Female / Asian", or "age 1" for a bare code."""
    return _name(tuple(label.items()))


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
    groups = sorted(distinct, key=lambda group: [reading_order(value) for value in group])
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


def sum_cells(counts: Floats, cells: Any) -> Floats:
    """For each entry, the sum of the cells at this index of decisions and outcomes."""
    chosen = np.zeros((3, 3))
    chosen[cells] = 1
    sums: Floats = np.einsum("ijk,jk->i", counts, chosen)
    return sums


def sum_by_group(groups: int, codes: NDArray[np.intp], values: Floats) -> Floats:
    """One sum for each group, then one for the unknown group."""
    return np.bincount(codes % (groups + 1), values, minlength=groups + 1).astype(np.float64)


def plain_count(count: float) -> int | float:
    """A count for JSON: a whole number, unless weights make it a fraction."""
    return round(count) if math.isclose(count, round(count), rel_tol=1e-12) else float(count)


def plain_counts(counts: Floats) -> list[float]:
    whole = counts.max() < 2**53 and np.all(counts == np.floor(counts))
    return list(counts.astype(np.int64).tolist() if whole else map(plain_count, counts.tolist()))


@lru_cache(maxsize=256)
def _name(parts: tuple[tuple[str, str], ...]) -> str:
    return " / ".join(
        f"{column} {value}" if _is_bare_code(value) else value for column, value in parts
    )


def _is_bare_code(value: str) -> bool:
    return value.casefold() in ("true", "false", "yes", "no") or not any(map(str.isalpha, value))


def reading_order(value: str) -> tuple[bool, float, bool, str]:
    """Numbers and bins by size, then text by the alphabet."""
    number = _NUMBER_OR_BIN.match(value)
    if number is None:
        return True, 0.0, False, value.casefold()
    return False, float(number[2]), number[1] != "<", value.casefold()
