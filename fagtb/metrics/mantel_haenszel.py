"""Every pair of groups compared within strata, and pooled.

Arrays come in as `[stratum, group]` and go out as `[one, other]`. A stratum's weight for a pair
is n₁n₂ / (n₁ + n₂), so one that lacks either group has none.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtrit

from fagtb.metrics.intervals import Floats, difference_floor, ratio_floor, wilson

# With less than this of any expected count, the large-sample variances are too small.
_FEW_EVENTS = 5


@dataclass(frozen=True)
class Pooled:
    """`totals / rows` is a group's rate or mean in a stratum, and `sizes` its effective rows."""

    totals: Floats
    rows: Floats
    sizes: Floats

    def _sum(self, term: Callable[[Floats, Floats, Floats, Floats, Floats], Floats]) -> Floats:
        """Over the strata, `term(x₁, n₁, x₂, n₂, n₁ + n₂)` where both groups have rows."""
        sums = np.zeros((self.rows.shape[1],) * 2)
        for one in range(len(sums)):
            has = self.rows[:, one] > 0
            totals, rows = self.totals[has], self.rows[has]
            own_totals, own_rows = totals[:, one, None], rows[:, one, None]
            terms = term(own_totals, own_rows, totals, rows, own_rows + rows)
            sums[one] = np.sum(terms * (rows > 0), axis=0)
        return sums

    @cached_property
    def weights(self) -> Floats:
        return self._sum(lambda _, n, __, m, both: n * m / both)

    @cached_property
    def _divisors(self) -> Floats:
        return np.where(self.weights > 0, self.weights, 1.0)

    @cached_property
    def values(self) -> Floats:
        """One group's figure, over the mix of strata in which it is compared with the other."""
        return self._sum(lambda x, _, __, m, both: x * m / both) / self._divisors

    @cached_property
    def shares(self) -> Floats:
        """The share of one group's rows that are in a stratum with the other."""
        rows: Floats = self.rows.sum(axis=0).clip(1e-300)
        return self._sum(lambda _, n, *__: n) / rows[:, None]

    @cached_property
    def overlaps(self) -> Floats:
        """A pair's weight, over what it would be were both groups spread alike over the strata."""
        rows = self.rows.sum(axis=0).clip(1e-150)
        return np.asarray(self.weights * np.add.outer(1 / rows, 1 / rows))

    @cached_property
    def _worth(self) -> Floats:
        """What a unit of weight is worth in rows, by the worse group of the pair."""
        worth = self.sizes.sum(axis=0) / self.rows.sum(axis=0).clip(1e-300)
        return np.asarray(np.minimum.outer(worth, worth).clip(1e-300))

    @cached_property
    def _effective(self) -> Floats:
        squares = self._sum(lambda _, n, __, m, both: n * (m / both) ** 2)
        return np.asarray(self._worth * self.weights**2 / squares.clip(1e-300)).clip(1)

    @cached_property
    def _is_sparse(self) -> Floats:
        spread = self._sum(lambda x, n, y, m, both: n * m * (x + y) * (both - x - y) / both**3)
        events = np.minimum(self.values, 1 - self.values) * self._effective
        return np.asarray(np.min([spread * self._worth, events, events.T], axis=0) < _FEW_EVENTS)

    def ratio_floors(self, quantile: float) -> Floats:
        """By Greenland and Robins; with few events, the score limit where that is lower."""
        z, rates, sizes = float(ndtri(quantile)), self.values.clip(0, 1), self._effective
        spread = self._sum(lambda x, n, y, m, both: (n * m * (x + y) - x * y * both) / both**2)
        with np.errstate(all="ignore"):
            variances = spread.clip(0) / (rates * rates.T * self.weights**2 * self._worth)
            floors = rates / rates.T * np.exp(-z * np.sqrt(variances))
        score = ratio_floor(rates * sizes, sizes, (rates * sizes).T, sizes.T, z)
        return np.asarray(np.where(self._is_sparse, np.fmin(floors, score), floors))

    def difference_floors(self, quantile: float) -> Floats:
        """By Sato; with few events, Newcombe's limit where that is lower."""
        z, rates, sizes = float(ndtri(quantile)), self.values.clip(0, 1), self._effective
        gaps = rates - rates.T
        tilt = self._sum(lambda x, n, y, m, t: (n * n * y - m * m * x + n * m * (m - n) / 2) / t**2)
        unlike = self._sum(lambda x, n, y, m, both: (x * (m - y) + y * (n - x)) / (2 * both))
        floors = gaps - z * np.sqrt((gaps * tilt + unlike).clip(0) / self._worth) / self._divisors
        low, high = wilson(rates * sizes, sizes, z)
        score = difference_floor(rates, low, rates.T, high.T)
        return np.asarray(np.where(self._is_sparse, np.minimum(floors, score), floors))

    def mean_floors(self, errors: Floats, quantile: float) -> Floats:
        """For the difference of means, from the standard error of each in each stratum."""
        variances = Pooled(errors**2, self.rows, self.sizes)._sum(
            lambda v, n, w, m, both: (v + w) * (n * m / both) ** 2
        )
        freedom = np.maximum(np.minimum(self._effective, self._effective.T) - 1, 1)
        margins = stdtrit(freedom, quantile) * np.sqrt(variances) / self._divisors
        return np.asarray(self.values - self.values.T - margins)
