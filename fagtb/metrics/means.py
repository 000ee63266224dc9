"""Each group's mean score, with an interval or the reason why there is none."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from fagtb.figures import Estimate
from fagtb.metrics.counts import GroupCounts, ScoreRange
from fagtb.metrics.intervals import Floats
from fagtb.metrics.rates import QUANTILE_95, Averages, effective_rows, rates
from fagtb.metrics.reasons import Reason, ReasonCode
from fagtb.metrics.small_groups import FEW_ROWS, without_tiny

_LARGEST_SCORE = 1e150
_TOO_LARGE = Reason(ReasonCode.SCORES_TOO_LARGE, "the scores are too large to average")
_ONE_SCORE = Reason(ReasonCode.TOO_FEW_SCORES, "one score is too few for an interval")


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

    def estimates(self) -> list[Estimate]:
        lows, highs = self.limits(QUANTILE_95)
        return self._estimates(np.maximum(lows, self.least), np.minimum(highs, self.most))


class _Moments(NamedTuple):
    rows: Averages
    usable: NDArray[np.bool_]
    totals: Floats
    mean_squares: Floats
    variances: Floats
    # Sums of squares cannot resolve a variance below their own rounding error.
    noise: Floats


def mean_scores(counted: GroupCounts, score_range: ScoreRange | None) -> MeanScores:
    """The mean score of every group and, in each part's last place, of all its rows together."""
    rows, usable, totals, mean_squares, variances, noise = _moments(counted, True)
    is_whole = counted.members < 0
    # One score, or a few equal ones, would claim a perfect mean: they borrow everyone's spread.
    borrowed = np.maximum(counted.over_part(variances * is_whole), noise)
    variances = np.where(variances > noise, variances, borrowed)
    too_few = counted.over_part(rows.sizes * is_whole) <= 1
    reasons = [
        reason or (_TOO_LARGE if not fits else _ONE_SCORE if alone else None)
        for reason, fits, alone in zip(rows.reasons, usable.tolist(), too_few.tolist(), strict=True)
    ]

    # Stray rows with wild scores must not loosen the limit between real groups.
    sizes = effective_rows(counted.scored, counted.scored_squares).tolist()
    kept = is_whole.copy()
    kept[[at for part in counted.parts for at in without_tiny(part, sizes, FEW_ROWS)]] = True
    usual = _moments(counted, kept)

    least, most = score_range or (-np.inf, np.inf)
    with np.errstate(over="ignore", invalid="ignore"):
        # The range may come from some of the rows. The moments show if others lie far outside it.
        largest = (least + most) * totals / rows.weights - least * most + 1e-9 * mean_squares
        fits = (mean_squares <= largest) | (counted.with_totals(counted.scored) <= 0)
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


def _moments(counted: GroupCounts, kept: NDArray[np.bool_] | bool) -> _Moments:
    sums = counted.scored, counted.scored_squares, counted.score_sum, counted.score_square_sum
    with np.errstate(over="ignore", invalid="ignore"):
        scored, weight_squares, totals, squares = (
            counted.with_totals(np.where(kept, each, 0)) for each in sums
        )
        rows = rates(scored, scored, weight_squares, "there are no scores")
        mean_squares = squares / rows.weights
        usable = (mean_squares < _LARGEST_SCORE**2) & np.isfinite(totals)
    totals, mean_squares = (np.where(usable & (scored > 0), x, 0) for x in (totals, mean_squares))
    variances = np.maximum(mean_squares - (totals / rows.weights) ** 2, 0)
    variances *= rows.sizes / np.maximum(rows.sizes - 1, 1)
    return _Moments(rows, usable, totals, mean_squares, variances, 1e-14 * mean_squares)
