"""Feldman et al. (2015): move each group's columns to one distribution, then fit as usual."""

import numpy as np
from scipy.special import expit

from benchmarks.paper.methods.logistic import solve, with_intercept
from benchmarks.paper.rows import Floats, Rows, Scorer


class Repair:
    """Geometric repair: a value moves `level` of the way to the groups' median at its quantile."""

    def __init__(self, rows: Rows, level: float, seed: int) -> None:
        self.level, self.seed = level, seed
        self.sorted_columns = [np.sort(rows.matrix[rows.groups == g].T.copy()) for g in (0, 1)]

    def __call__(self, rows: Rows) -> Floats:
        random = np.random.default_rng(self.seed)
        repaired = np.empty_like(rows.matrix)
        for group, own in enumerate(self.sorted_columns):
            members = rows.groups == group
            columns = rows.matrix[members].T.copy()
            for index, values in enumerate(columns):
                first = np.searchsorted(own[index], values, "left")
                last = np.searchsorted(own[index], values, "right")
                # Tied values, as in one-hot columns, share out their ranks at random:
                # no fixed map could give both groups the same distribution.
                quantiles = (first + random.random(len(values)) * (last - first)) / own.shape[1]
                values += self.level * (self._median(index, quantiles) - values)
            repaired[members] = columns.T
        return repaired

    def _median(self, index: int, quantiles: Floats) -> Floats:
        first, second = (
            columns[index].take((quantiles * columns.shape[1]).astype(int), mode="clip")
            for columns in self.sorted_columns
        )
        return np.asarray((first + second) / 2)


def fit(rows: Rows, constraint: str | None, strength: float, seed: int) -> Scorer:
    repair = Repair(rows, strength, seed)
    weights = solve(with_intercept(repair(rows)), rows.labels)
    return lambda new: expit(with_intercept(repair(new)) @ weights)
