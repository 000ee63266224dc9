"""The one procedure that sets every method's fairness strength, from training rows alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks.paper.rows import Floats, Integers, Rows, Scorer, count

BISECTIONS = 5
MOST_PROBE_ROWS = 12_000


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


def tune(fit: Callable[[Rows, float], Scorer], dial: Dial, goal: Goal, training: Rows) -> float:
    """The weakest strength that meets the goal on held-out training rows, or else the closest."""
    cut = min(MOST_PROBE_ROWS, 2 * len(training) // 3)
    fitting, held_out = map(training.take, np.split(np.arange(len(training)), [cut]))
    probes: dict[float, Floats] = {}

    def too_weak(position: float) -> bool:
        counts = count(held_out, fit(fitting, dial.at(position))(held_out))
        if not _beats_one_decision(counts):
            return False
        disparities = probes[position] = goal.disparities(counts)
        worst = np.abs(disparities).argmax()
        overshot = disparities[worst] * probes[0.0][worst] < 0
        return bool(abs(disparities[worst]) > goal.tolerance and not overshot)

    if not too_weak(0.0):
        return dial.weakest
    low, high = 0.0, 1.0
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if too_weak(middle) else (low, middle)
    return dial.at(_best_position(probes, goal.tolerance))


def _beats_one_decision(counts: Integers) -> bool:
    """Giving everyone the same decision is perfectly fair, and must never be chosen."""
    by_label_and_decision = counts.sum(axis=0)
    return bool(by_label_and_decision.trace() > by_label_and_decision.sum(axis=1).max())


def _best_position(probes: dict[float, Floats], tolerance: float) -> float:
    positions = sorted(probes)
    grid = np.linspace(0, positions[-1], 257)
    curves = np.transpose([probes[position] for position in positions])
    worst = np.abs([np.interp(grid, positions, curve) for curve in curves]).max(axis=0)
    # Every position that meets the goal ties, and argmin takes the first.
    return float(grid[np.maximum(worst, tolerance).argmin()])
