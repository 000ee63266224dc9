"""The bins of every score histogram: a card's, a report's and the log's.

The log's stored counts fix the rule: a score from 0 to 1 is in bin `int(score * 20)`.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fagtb.metrics.intervals import Floats

SCORE_BINS = 20
BELOW_ZERO, ABOVE_ONE = -1, SCORE_BINS
PROBABILITY_EDGES = tuple(step / SCORE_BINS for step in range(SCORE_BINS + 1))


def score_bin(score: float) -> int:
    """One of the equal bins on 0..1, or a bin for the scores on either side."""
    if 0 <= score <= 1:
        return int(score * SCORE_BINS) if score < 1 else SCORE_BINS - 1
    return BELOW_ZERO if score < 0 else ABOVE_ONE


def _least_score(number: int) -> float:
    """The first float in a bin, which rounding can put beside the bin's edge."""
    score = number / SCORE_BINS
    while score_bin(score) >= number:
        score = math.nextafter(score, -math.inf)
    while score_bin(score) < number:
        score = math.nextafter(score, math.inf)
    return score


# By bin, from 0 to `ABOVE_ONE`. Arrays and SQL bin by these, and so agree with `score_bin`.
BIN_STARTS = tuple(map(_least_score, range(ABOVE_ONE + 1)))


def bin_scores(scores: Floats, edges: Sequence[float] = PROBABILITY_EDGES) -> NDArray[np.intp]:
    """Each score's bin. `edges` are those of `score_edges`."""
    if edges == PROBABILITY_EDGES:
        return np.searchsorted(BIN_STARTS, scores, "right") + BELOW_ZERO
    return np.searchsorted(edges[1:-1], scores, "right")


def score_edges(lowest: float, highest: float, are_amounts: bool = False) -> tuple[float, ...]:
    """Equal bins on 0..1 when the scores fit there, and otherwise over their own range.

    Amounts, such as interest rates, may fit there and fill a single bin.
    """
    if lowest >= 0 and highest <= 1 and not (are_amounts and lowest < highest):
        return PROBABILITY_EDGES
    if lowest == highest:
        lowest, highest = min(lowest, 0.0), max(highest, 0.0)
    # A weighted sum of the ends, since their difference can overflow.
    return tuple(sorted(lowest * (1 - step) + highest * step for step in PROBABILITY_EDGES))
