"""The one procedure that sets every method's fairness strength, from training rows alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchmarks.paper.rows import Floats, Integers, Rows, Scorer, count

BISECTIONS = 4
# Models of half the rows looked fairer out of fold than models of nearly all of them.
FOLDS = 3
# In standard errors. Aiming at a p-rule itself would miss it half the time.
MARGIN = 0.5
CUT_OFFS = np.linspace(0.5, 0.25, 51)


@dataclass(frozen=True)
class Goal:
    constraint: str
    tolerance: float

    def disparities(self, counts: Integers) -> Floats:
        """1 - p-rule, or the FPR and FNR gaps; signed, so that overshooting shows."""
        if self.constraint == "demographic_parity":
            rates = counts[:, :, 1].sum(axis=1) / counts.sum(axis=(1, 2))
            return np.array([(rates[1] - rates[0]) / rates.max()])
        rates = counts[:, :, 1] / counts.sum(axis=2)
        return np.asarray(rates[1] - rates[0])

    def aim(self, counts: Integers) -> float:
        """The tolerance, less a margin for the noise in these counts."""
        if self.constraint != "demographic_parity":
            return self.tolerance
        selected, sizes = np.maximum(counts[:, :, 1].sum(axis=1), 1), counts.sum(axis=(1, 2))
        error = np.sqrt((1 / selected - 1 / sizes).sum())
        return float(max(self.tolerance - MARGIN * error, self.tolerance / 2))


PARITY = Goal("demographic_parity", tolerance=0.1)
# The paper wants gaps below 0.03. Aiming at 0.03 itself would miss half the time.
ODDS = Goal("equalized_odds", tolerance=0.02)


@dataclass(frozen=True)
class Dial:
    """The range of a method's fairness parameter."""

    name: str
    weakest: float
    strongest: float

    def at(self, position: float) -> float:
        """The parameter at a position from 0 to 1: on a log scale, unless the range starts at 0."""
        if self.weakest == 0:
            return position * self.strongest
        return float(self.weakest * (self.strongest / self.weakest) ** position)


class Setting(NamedTuple):
    strength: float
    cut_off: float = 0.5


def tune(fit: Callable[[Rows, float], Scorer], dial: Dial, goal: Goal, training: Rows) -> Setting:
    """The weakest strength that meets the goal on out-of-fold rows, or else the closest.

    A p-rule that no strength reaches is sought by lowering the cut-off too.
    """
    folds = np.arange(len(training)) % FOLDS
    scores: dict[float, Floats] = {}
    counts: dict[float, Integers] = {}

    def too_weak(position: float, start: float) -> bool:
        out_of_fold = np.empty(len(training))
        for fold in range(FOLDS):
            fitted, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            model = fit(training.take(fitted), dial.at(position))
            out_of_fold[held_out] = model(training.take(held_out))
        if not _beats_one_decision(found := count(training, out_of_fold)):
            return False
        scores[position], counts[position] = out_of_fold, found
        # A gap that has changed sides was pushed too far.
        gaps = goal.disparities(found) * np.sign(goal.disparities(counts[start]))
        return bool(gaps.max() > goal.aim(found))

    def bisect(start: float, times: int) -> tuple[float, float]:
        low, high = start, 1.0
        for _ in range(times):
            middle = (low + high) / 2
            low, high = (middle, high) if too_weak(middle, start) else (low, middle)
        return _best_position(counts, goal)

    if not too_weak(0.0, 0.0):
        return Setting(dial.weakest)
    position, excess = bisect(0.0, BISECTIONS)
    if excess > 0 and max(counts) == 0.5:
        # Closing one error gap can overshoot the other, which more strength then brings back.
        position, excess = bisect(0.5, BISECTIONS - 1)
    if excess > 0 and goal.constraint == "demographic_parity":
        for cut_off in CUT_OFFS.tolist():
            found = count(training, scores[position], cut_off)
            if _beats_one_decision(found) and abs(goal.disparities(found)[0]) <= goal.aim(found):
                return Setting(dial.at(position), cut_off)
    return Setting(dial.at(position))


def _beats_one_decision(counts: Integers) -> bool:
    """Giving everyone the same decision is perfectly fair, and must never be chosen."""
    by_label_and_decision = counts.sum(axis=0)
    return bool(by_label_and_decision.trace() > by_label_and_decision.sum(axis=1).max())


def _best_position(counts: dict[float, Integers], goal: Goal) -> tuple[float, float]:
    """Where to set the dial, and how far the worst disparity there is beyond the aim."""
    positions = sorted(counts)
    grid = np.linspace(0, 1, 257)
    grid = grid[grid <= positions[-1]]
    aims = np.interp(grid, positions, [goal.aim(counts[position]) for position in positions])
    curves = np.transpose([goal.disparities(counts[position]) for position in positions])
    excess = np.abs([np.interp(grid, positions, curve) for curve in curves]).max(axis=0) - aims
    if goal.constraint == "demographic_parity" and excess.min() > 0:
        # Only a probe has scores at which to try other cut-offs.
        excess[~np.isin(grid, positions)] = np.inf
    # Every position that meets the goal ties, and argmin takes the first.
    best = np.maximum(excess, 0).argmin()
    return float(grid[best]), float(excess[best])
