"""How well scores and decisions predict outcomes.

A measure comes with each row's influence on it. The squares of those sum to its variance, and two
models' influences on the same rows subtract, which gives a paired interval.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fagtb.metrics.intervals import Floats


class Measure(NamedTuple):
    value: float
    influence: Floats

    @property
    def error(self) -> float:
        return float(np.sqrt(self.influence @ self.influence))


def auc(scores: Floats, positive: NDArray[np.bool_], weights: Floats) -> Measure | None:
    """The area under the ROC curve, with DeLong's variance; None without both outcomes."""
    if not (weights[positive].any() and weights[~positive].any()):
        return None
    ranks = np.unique(scores, return_inverse=True)[1]
    good, bad = (side / side.sum() for side in (weights * positive, weights * ~positive))
    good_below, bad_below = (
        (np.cumsum(at) - at / 2)[ranks] for at in (np.bincount(ranks, side) for side in (good, bad))
    )
    value = float(good @ bad_below)
    return Measure(value, good * (bad_below - value) + bad * (1 - good_below - value))
