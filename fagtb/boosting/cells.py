"""How rows count in the tables by group and label, and what those tables mean for a row.

The last group is "unknown". A numeric label always counts as label 0.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fagtb.boosting.grid import BINS, Table
from fagtb.metrics.goal_status import Grouping
from fagtb.probabilities import GroupProbabilities

Array = NDArray[Any]


class Penalty(NamedTuple):
    """Something of each fairness term, such as its slope, by group, label and bin."""

    steering: Table | None
    adversary: Table | None

    def total(self) -> Table | None:
        if self.steering is None or self.adversary is None:
            return self.adversary if self.steering is None else self.steering
        return self.steering + self.adversary


@dataclass(frozen=True)
class Cells:
    """Each row is in one cell, whose code is 2 · group + label."""

    codes: NDArray[np.int16]
    n_groups: int

    def take(self, rows: Any) -> Self:
        return replace(self, codes=self.codes[rows])

    def grouping(self, rows: Any) -> Grouping:
        """These rows' groups, as a goal's status takes them."""
        groups = self.codes[rows] // 2
        return np.where(groups < self.n_groups, groups, -1)

    def sums(self, values: Array | None) -> Array:
        """Of per-row values (counts for None), by group and label."""
        return np.bincount(self.codes, values, 2 * self.n_groups + 2).reshape(-1, 2)

    def square_sums(self, weights: Array | None) -> Array:
        """What sets the variance of a figure that is weighted like this."""
        return self.sums(None if weights is None else weights**2)

    def histogram(self, bins: NDArray[np.int32], weights: Array | None) -> Table:
        """Weights by group, label and bin."""
        counts = np.bincount(self._indices(bins), weights, (self.n_groups + 1) * 2 * BINS)
        return counts.astype(np.float64).reshape(-1, 2, BINS)

    def adversary_histogram(
        self, histogram: Table, bins: NDArray[np.int32], weights: Array | None
    ) -> Table:
        """What the adversary learns from, given these rows' `histogram`."""
        return histogram

    def tables(self, penalty: Penalty, dtype: Any) -> list[Array]:
        """The penalty as `look_up` takes it; empty if there is none."""
        total = penalty.total()
        return [] if total is None else [total.astype(dtype)]

    def look_up(self, tables: list[Array], bins: NDArray[np.int32]) -> Array:
        """Each row's entry."""
        return tables[0].take(self._indices(bins), mode="clip")

    def _indices(self, bins: NDArray[np.int32]) -> NDArray[np.intp]:
        return (bins + self.codes * np.int32(BINS)).astype(np.intp)


@dataclass(frozen=True)
class ProbableCells(Cells):
    """Each row counts in every group, and its code holds its label alone.

    `shares` (groups, rows) make every sum the linear estimate of the group's own, and some are
    negative. An adversary cannot learn from negative rows, so it takes the probabilities.
    """

    shares: NDArray[np.float32]
    groups: GroupProbabilities

    def take(self, rows: Any) -> Self:
        codes, shares = self.codes[rows], self.shares[:, rows]
        return replace(self, codes=codes, shares=shares, groups=self.groups.take(rows))

    def grouping(self, rows: Any) -> Grouping:
        return self.groups.take(rows)

    def sums(self, values: Array | None) -> Array:
        return self._spread(self.shares, self.codes, values, 2)

    def square_sums(self, weights: Array | None) -> Array:
        return self._spread(self.shares**2, self.codes, None if weights is None else weights**2, 2)

    def histogram(self, bins: NDArray[np.int32], weights: Array | None) -> Table:
        counts = self._spread(self.shares, self._indices(bins), weights, 2 * BINS)
        return counts.reshape(-1, 2, BINS)

    def adversary_histogram(
        self, histogram: Table, bins: NDArray[np.int32], weights: Array | None
    ) -> Table:
        counts = self._spread(self.groups.matrix.T, self._indices(bins), weights, 2 * BINS)
        return counts.reshape(-1, 2, BINS)

    def tables(self, penalty: Penalty, dtype: Any) -> list[Array]:
        if penalty.total() is None:
            return []
        nothing = np.zeros((self.n_groups, 2, BINS), dtype)
        return [nothing if table is None else table[:-1].astype(dtype) for table in penalty]

    def look_up(self, tables: list[Array], bins: NDArray[np.int32]) -> Array:
        indices = self._indices(bins)
        steering, adversary = (each.reshape(len(each), -1).take(indices, axis=1) for each in tables)
        return np.asarray((steering * self.shares + adversary * self.groups.matrix.T).sum(axis=0))

    @staticmethod
    def _spread(shares: Array, indices: Array, values: Array | None, size: int) -> Table:
        """By group and index. The unknown group gets whatever the others leave of the whole."""
        by_group = np.array(
            [np.bincount(indices, own if values is None else own * values, size) for own in shares]
        )
        return np.vstack([by_group, np.bincount(indices, values, size) - by_group.sum(axis=0)])
