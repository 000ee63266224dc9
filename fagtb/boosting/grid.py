"""Bins of raw scores. Everything about fairness is computed by cell and bin, never by row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.boosting.loss import Loss

BINS = 768
_BINS_PER_UNIT = 32

# Indexed by group (the last is "unknown"), label and bin.
Table = NDArray[np.float64]


class ScoreGrid:
    """Equal bins with an edge at `middle`, so that decisions at that cut-off count exactly.

    `unit` is the span of raw scores that is as fine as one unit of log-odds.
    """

    def __init__(self, middle: float, unit: float = 1.0) -> None:
        self.unit, self.bins_per_unit = unit, _BINS_PER_UNIT / unit
        self.edges = middle + (np.arange(BINS + 1) - BINS // 2) / self.bins_per_unit
        self.centres = (self.edges[:-1] + self.edges[1:]) / 2

    def losses(self, loss: Loss) -> NDArray[np.float64]:
        """By label and bin."""
        return loss.values(self.centres, np.array([[False], [True]]))

    def positions(self, scores: NDArray[Any]) -> NDArray[Any]:
        """Each score's bin, with how far into it the score lies as the fraction."""
        positions: NDArray[Any] = scores - float(self.edges[0])
        positions *= self.bins_per_unit
        positions.clip(0, BINS - 1, out=positions)
        return positions

    def bins(self, scores: NDArray[Any]) -> NDArray[np.int32]:
        # Only conversion to 32 bits is vectorised.
        return self.positions(scores).astype(np.int32)

    def share_above(self, cut_off: Any) -> NDArray[np.float64]:
        """How much of each bin is at or above a cut-off."""
        return np.asarray((self.edges[1:] - cut_off) * self.bins_per_unit).clip(0, 1)

    def cut_off_selecting(self, histogram: Table, share: float) -> float:
        below = np.concatenate([[0], histogram.sum(axis=(0, 1)).cumsum()])
        return float(np.interp((1 - share) * below[-1], below, self.edges))
