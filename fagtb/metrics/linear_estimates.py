"""Groups' rates and means by the linear estimate, with the covariance of their errors."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from fagtb.metrics.intervals import Floats
from fagtb.metrics.linear_weights import MIN_INFORMATION, corrections
from fagtb.metrics.means import MeanScores
from fagtb.metrics.probability_cells import (
    ERROR,
    OUTCOME,
    ROWS,
    SCORE,
    SCORED,
    ProbabilityCounts,
)
from fagtb.metrics.rates import RATE_CELLS, Averages
from fagtb.metrics.reasons import Reason, ReasonCode

# A figure this many standard errors outside its range shows that the assumptions do not hold, and
# a denominator within this many of 0 gives no ratio.
_CLEAR = 3.0
_SAYS_TOO_LITTLE = Reason(
    ReasonCode.WEAK_PROBABILITIES, "the probabilities say too little about who is in the group"
)
_TOO_FEW = Reason(ReasonCode.NO_ROWS, "too few of these rows can be placed in the group")
_IMPOSSIBLE = Reason(
    ReasonCode.WEAK_PROBABILITIES,
    "the estimate is clearly out of range, so the probabilities are not calibrated or "
    "the area that they were made from is not given",
)


@dataclass(frozen=True)
class LinearRates(Averages):
    variances: Floats

    def limits(self, quantile: float, places: Any = slice(None)) -> tuple[Floats, Floats]:
        """Wilson's interval, with the variance at the estimate itself set to the one measured."""
        values, square = self.values[places], float(ndtri(quantile)) ** 2
        pull = square / self.sizes[places]
        tilt = pull * (0.5 - values)
        reach = np.sqrt(tilt**2 + (1 + pull) * square * self.variances[places])
        return values + (tilt - reach) / (1 + pull), values + (tilt + reach) / (1 + pull)

    def bounds(self) -> tuple[Any, Any]:
        return 0.0, 1.0


class _Ratio(NamedTuple):
    """Each group's estimate; `sizes` are Kish's effective rows."""

    values: Floats
    errors: Floats
    correlations: Floats
    sizes: Floats
    reasons: list[Reason | None]

    def kept_within(
        self, least: float, most: float, weighted: Averages
    ) -> tuple[Floats, list[Reason | None]]:
        """The values and reasons, followed by those of all rows together."""
        values = self.values.clip(least, most)
        beyond = np.abs(self.values - values) > _CLEAR * self.errors + 1e-6 * (most - least)
        reasons = [
            before or reason or (_IMPOSSIBLE if wrong else None)
            for before, reason, wrong in zip(weighted.reasons, self.reasons, beyond, strict=False)
        ]
        return np.append(values, weighted.values[-1]), [*reasons, weighted.reasons[-1]]


class LinearEstimator:
    """Turns averages that are weighted by the probabilities into linear estimates.

    Those averages list the groups in `order`, and then all rows together, which stay as they are.
    """

    def __init__(self, counts: ProbabilityCounts, order: NDArray[np.intp]) -> None:
        self._counts, self._order = counts, order
        products = counts.by_area(counts.sums[:, ROWS])
        self._squares = counts.by_area(counts.squares[:, ROWS])
        # In effective rows, so that the weights' unit changes nothing.
        effective = products * (products.sum() / (self._squares.sum() or 1.0))
        maps, information = corrections(effective)
        self._maps, self._own = maps[:, order], np.eye(len(order))[order]
        self.information: Floats = information[order]
        self.is_certain = not np.any(effective * (1 - np.eye(len(order))) > 1e-12)

        self._rows = np.maximum(products.sum(axis=(1, 2)), 1e-300)
        # Residuals about an area's own mean are too small by this factor.
        alone = self._squares.sum(axis=(1, 2)) / self._rows / self._rows.clip(1e-150)
        self._inflated = self._maps / np.sqrt(1 - np.minimum(alone, 0.5))[:, None, None]

    def estimate(self, name: str, weighted: Averages) -> Averages:
        if self.is_certain or all(weighted.reasons[:-1]):
            return weighted
        if isinstance(weighted, MeanScores):
            return self._means(name, weighted)
        return self._rates(name, weighted)

    def _rates(self, name: str, weighted: Averages) -> Averages:
        counts = self._counts
        hit, among = (_chosen(counts, cells) for cells in RATE_CELLS[name])
        found = self._ratio([(ROWS, among), (ROWS, hit), (ROWS, hit)])
        values, reasons = found.kept_within(0.0, 1.0, weighted)
        whole, size = weighted.values[-1], weighted.sizes[-1]
        return LinearRates(
            values,
            np.ones_like(values),
            np.append(found.sizes, size),
            reasons,
            np.append(found.errors**2, whole * (1 - whole) / size),
            correlations=found.correlations,
        )

    def _means(self, name: str, weighted: MeanScores) -> MeanScores:
        labeled = self._counts.outcomes > 0
        weight, value, among = {
            "mean_score": (SCORED, SCORE, np.ones_like(labeled)),
            "mean_outcome": (ROWS, OUTCOME, labeled),
            "mean_error": (SCORED, ERROR, labeled),
        }[name]
        found = self._ratio([(weight, among), (value, among), (value + 1, among)])
        values, reasons = found.kept_within(weighted.least[0], weighted.most[0], weighted)
        return replace(
            weighted,
            totals=values,
            weights=np.ones_like(values),
            sizes=np.append(found.sizes, weighted.sizes[-1]),
            reasons=reasons,
            errors=np.append(found.errors, weighted.errors[-1]),
            correlations=found.correlations,
        )

    def _ratio(self, lines: list[tuple[int, NDArray[np.bool_]]]) -> _Ratio:
        """The mean of v among the rows z, from the lines and cells that hold z, zv and zv²."""
        counts, weights = self._counts, self._own + self._maps
        with np.errstate(all="ignore"):
            among, total = (counts.by_area(counts.sums[:, at], cells) for at, cells in lines[:2])
            squares = [counts.by_area(counts.squares[:, at], cells) for at, cells in lines]
            rows, sums = (np.einsum("akj,ajl->k", weights, each) for each in (among, total))
            values = sums / rows
            levels = total.sum(axis=(1, 2))[:, None] - among.sum(axis=(1, 2))[:, None] * values
            covariance = self._covariance(values, levels / self._rows[:, None], squares)
            errors = np.sqrt(np.diag(covariance).clip(0))
            correlations = np.nan_to_num(covariance / np.outer(errors, errors)).clip(-1, 1)
            sizes = rows**2 / np.diag(_sandwich(weights, squares[0], weights))
            # The share of the group that is among these rows is itself an estimate.
            noise = np.diag(_sandwich(self._maps, squares[0], self._maps)).clip(0)
            is_all = np.allclose(among.sum(), self._rows.sum())
            firm = (rows > (0 if is_all else _CLEAR * np.sqrt(noise))) & np.isfinite(errors / rows)
            reasons = [
                _SAYS_TOO_LITTLE if share < MIN_INFORMATION else None if is_firm else _TOO_FEW
                for share, is_firm in zip(self.information.tolist(), firm.tolist(), strict=True)
            ]
            return _Ratio(
                np.where(firm, values, 0.0),
                np.where(firm, errors / rows, 0.0),
                np.pad(correlations, (0, 1)),
                np.where(firm, sizes, 1.0).clip(1),
                reasons,
            )

    def _covariance(self, values: Floats, levels: Floats, squares: list[Floats]) -> Floats:
        """The sandwich estimate for the totals of e = z (v - value).

        A row adds p e + u (e - level), where u is its correction and the level is its area's mean
        of e: corrections sum to zero in each area, so what an area shares adds no error.
        """
        weights, centred = self._own + self._inflated, self._inflated * levels[:, :, None]
        among, first, second = (_sandwich(weights, each, weights) for each in squares)
        plain = second - first * np.add.outer(values, values) + among * np.outer(values, values)
        crossed = _sandwich(weights, squares[1], centred)
        crossed -= values[:, None] * _sandwich(weights, squares[0], centred)
        covariance: Floats = plain - crossed - crossed.T
        return covariance + _sandwich(centred, self._squares, centred)


def _sandwich(left: Floats, products: Floats, right: Floats) -> Floats:
    return np.tensordot(left @ products, right, axes=([0, 2], [0, 2]))


def _chosen(counts: ProbabilityCounts, cells: Any) -> NDArray[np.bool_]:
    table = np.zeros((3, 3), dtype=bool)
    table[cells] = True
    return table[counts.decisions, counts.outcomes]
