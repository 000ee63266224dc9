"""Each group's mean score, outcome or error, with an interval or the reason why there is none."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from fagtb.metrics.counts import GroupCounts, ScoreRange, Sums
from fagtb.metrics.intervals import Floats
from fagtb.metrics.rates import Averages, effective_rows, rates
from fagtb.metrics.reasons import Reason, ReasonCode
from fagtb.metrics.small_groups import FEW_ROWS, without_tiny

_LARGEST_SCORE = 1e150
_NO_SPREAD = Reason(ReasonCode.NO_SCALE, "the scores do not vary")
_NOT_POSITIVE = Reason(ReasonCode.NO_SCALE, "the mean score is not above 0, as a ratio needs")


@dataclass(frozen=True)
class MeanScores(Averages):
    """`errors` are the means' standard errors, and `spreads` the scores' standard deviations.

    No mean can lie outside `least` and `most`.
    """

    errors: Floats
    spreads: Floats
    least: Floats
    most: Floats

    def limits(self, quantile: float, places: Any = slice(None)) -> tuple[Floats, Floats]:
        margins = stdtrit(np.maximum(self.sizes[places] - 1, 1), quantile) * self.errors[places]
        return self.values[places] - margins, self.values[places] + margins

    def bounds(self) -> tuple[Any, Any]:
        return self.least, self.most

    def positive(self) -> "MeanScores":
        """These means where a ratio of them has a meaning."""
        pairs = zip(self.reasons, (self.values > 0).tolist(), strict=True)
        return replace(self, reasons=[why or (None if ok else _NOT_POSITIVE) for why, ok in pairs])

    def standardized(self, counted: GroupCounts) -> "MeanScores":
        """In standard deviations of all the part's scores, from their mean."""
        is_whole = counted.members < 0
        centres, units = (counted.over_part(x * is_whole) for x in (self.values, self.spreads))
        # Equal scores have the spread of their rounding error.
        varies = units > 2e-7 * np.abs(centres)
        units = np.where(varies, units, 1.0)
        pairs = zip(self.reasons, varies.tolist(), strict=True)
        return replace(
            self,
            totals=(self.values - centres) / units,
            weights=np.ones_like(units),
            reasons=[why or (None if ok else _NO_SPREAD) for why, ok in pairs],
            errors=self.errors / units,
            spreads=self.spreads / units,
            least=(self.least - centres) / units,
            most=(self.most - centres) / units,
        )


class _Moments(NamedTuple):
    rows: Averages
    usable: NDArray[np.bool_]
    totals: Floats
    mean_squares: Floats
    variances: Floats
    # Sums of squares cannot resolve a variance below their own rounding error.
    noise: Floats


def means(
    counted: GroupCounts, sums: Sums, noun: str, score_range: ScoreRange | None = None
) -> MeanScores:
    """The mean of every group and, in each part's last place, of all its rows together."""
    rows, usable, totals, mean_squares, variances, noise = _moments(counted, sums, noun, True)
    too_large = Reason(ReasonCode.SCORES_TOO_LARGE, f"the {noun}s are too large to average")
    only_one = Reason(ReasonCode.TOO_FEW_SCORES, f"one {noun} is too few for an interval")
    is_whole = counted.members < 0
    # One score, or a few equal ones, would claim a perfect mean: they borrow everyone's spread.
    borrowed = np.maximum(counted.over_part(variances * is_whole), noise)
    variances = np.where(variances > noise, variances, borrowed)
    too_few = counted.over_part(rows.sizes * is_whole) <= 1
    reasons = [
        reason or (too_large if not fits else only_one if alone else None)
        for reason, fits, alone in zip(rows.reasons, usable.tolist(), too_few.tolist(), strict=True)
    ]

    # Stray rows with wild scores must not loosen the limit between real groups.
    sizes = effective_rows(sums.weights, sums.weight_squares).tolist()
    kept = is_whole.copy()
    kept[[at for part in counted.parts for at in without_tiny(part, sizes, FEW_ROWS)]] = True
    usual = _moments(counted, sums, noun, kept)

    least, most = score_range or (-np.inf, np.inf)
    with np.errstate(over="ignore", invalid="ignore"):
        # The range may come from some of the rows. The moments show if others lie far outside it.
        largest = (least + most) * totals / rows.weights - least * most + 1e-9 * mean_squares
        fits = (mean_squares <= largest) | (counted.with_totals(sums.weights) <= 0)
    bounded = counted.over_part(fits, np.minimum)
    return MeanScores(
        totals,
        rows.weights,
        rows.sizes,
        reasons,
        errors=np.sqrt(variances / rows.sizes),
        spreads=np.sqrt(np.maximum(usual.variances, usual.noise)),
        least=np.where(bounded, least, -np.inf),
        most=np.where(bounded, most, np.inf),
    )


def _moments(
    counted: GroupCounts, sums: Sums, noun: str, kept: NDArray[np.bool_] | bool
) -> _Moments:
    with np.errstate(over="ignore", invalid="ignore"):
        scored, weight_squares, totals, squares = (
            counted.with_totals(np.where(kept, each, 0)) for each in sums
        )
        rows = rates(scored, scored, weight_squares, f"there are no {noun}s")
        mean_squares = squares / rows.weights
        usable = (mean_squares < _LARGEST_SCORE**2) & np.isfinite(totals)
    totals, mean_squares = (np.where(usable & (scored > 0), x, 0) for x in (totals, mean_squares))
    variances = np.maximum(mean_squares - (totals / rows.weights) ** 2, 0)
    variances *= rows.sizes / np.maximum(rows.sizes - 1, 1)
    return _Moments(rows, usable, totals, mean_squares, variances, 1e-14 * mean_squares)
