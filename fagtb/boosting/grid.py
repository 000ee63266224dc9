"""Bins of log-odds. Everything about fairness is computed by cell and bin, never by row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.boosting.loss import Loss

BINS = 768
BINS_PER_UNIT = 32

# Indexed by group (the last is "unknown"), label and bin.
Table = NDArray[np.float64]


class ScoreGrid:
    """Equal bins with an edge at `middle`, so that decisions at that cut-off count exactly."""

    def __init__(self, middle: float) -> None:
        self.edges = middle + (np.arange(BINS + 1) - BINS // 2) / BINS_PER_UNIT
        self.centres = (self.edges[:-1] + self.edges[1:]) / 2

    def losses(self, loss: Loss) -> NDArray[np.float64]:
        """By label and bin."""
        return loss.values(self.centres, np.array([[False], [True]]))

    def positions(self, scores: NDArray[Any]) -> NDArray[Any]:
        """Each score's bin, with how far into it the score lies as the fraction."""
        positions: NDArray[Any] = scores - float(self.edges[0])
        positions *= BINS_PER_UNIT
        positions.clip(0, BINS - 1, out=positions)
        return positions

    def share_above(self, cut_off: float) -> NDArray[np.float64]:
        """How much of each bin is at or above a cut-off."""
        return ((self.edges[1:] - cut_off) * BINS_PER_UNIT).clip(0, 1)

    def cut_off_selecting(self, histogram: Table, share: float) -> float:
        below = np.concatenate([[0], histogram.sum(axis=(0, 1)).cumsum()])
        return float(np.interp((1 - share) * below[-1], below, self.edges))
