"""Confidence intervals from counts. Arguments are arrays that broadcast against each other."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

Floats = NDArray[np.float64]

ALPHA = 0.05
Z_95 = float(ndtri(1 - ALPHA / 2))

_NEWTON_STEPS = 8
_SOLVED = 1e-13
_TINY = 1e-100


def confidence_for(groups: int, sets: int = 1) -> float:
    """The quantile at which all pairs' two-sided intervals hold together (Bonferroni)."""
    return 1 - ALPHA / (groups * (groups - 1) * sets)


def wilson(hits: Floats, trials: Floats, z: float = Z_95) -> tuple[Floats, Floats]:
    """Wilson's interval for a rate."""

    def lower(count: Floats) -> Floats:
        # Written as a quotient, so that no hits gives exactly 0.
        spread = z * np.sqrt(z * z + 4 * count * (trials - count) / trials)
        return 2 * count * count / (trials * (2 * count + z * z + spread))

    return lower(hits), 1 - lower(trials - hits)


def difference_floor(
    value: Floats, low: Floats, other: Floats, other_high: Floats, correlation: Floats | None = None
) -> Floats:
    """The lower limit of `value - other`, from each side's own interval.

    With Wilson's intervals this is Newcombe's; with Student's it is Banerjee's. Zou and Donner
    give the term for a correlation between the two sides' errors.
    """
    below, above = value - low, other_high - other
    if correlation is None:
        return value - other - np.hypot(below, above)
    return (
        value - other - np.hypot(below - correlation * above, above * np.sqrt(1 - correlation**2))
    )


def quotient_floor(
    value: Floats, low: Floats, other: Floats, other_high: Floats, correlation: Floats | None = None
) -> Floats:
    """The lower limit of `value / other` for positive figures: Fieller's, from each side's own.

    It is the ratio r at which the lower limit of `value - r * other` is zero.
    """
    # In units of the larger figure, since fourth powers of scores could overflow.
    unit = np.maximum(np.maximum(np.abs(value), np.abs(other_high)), _TINY)
    below, above = (value - low) / unit, (other_high - other) / unit
    value, other = value / unit, other / unit
    constant = value**2 - below**2
    linear = value * other - (0.0 if correlation is None else correlation) * below * above
    root = np.sqrt(np.maximum(linear**2 - (other**2 - above**2) * constant, 0))
    return np.where(low > 0, constant / np.maximum(linear + root, _TINY), 0.0)


def ratio_floor(
    hits: Floats, trials: Floats, other_hits: Floats, other_trials: Floats, z: float = Z_95
) -> Floats:
    """Miettinen and Nurminen's lower limit for the first rate over the second.

    The upper limit is one over the lower limit with the two sides swapped.

    Under a fixed ratio the likeliest rates are (hits - m) / (trials - m) and
    (other_hits + m) / (other_trials + m) for some m, and the score statistic is
    m² (misses / (hits - m) + other_misses / (other_hits + m)) with misses as shares.
    That is convex in m, so Newton's method from above cannot overshoot.
    """
    total = trials + other_trials
    target = z * z * total / (total - 1)
    misses, other_misses = 1 - hits / trials, 1 - other_hits / other_trials

    # Either term alone reaches the target later than their sum does.
    first_root = 2 * hits / (1 + np.sqrt(1 + 4 * misses * hits / target))
    second_root = (target + np.sqrt(target * (target + 4 * other_misses * other_hits))) / (
        2 * other_misses + _TINY
    )
    moved = np.maximum(np.minimum(first_root, second_root), _TINY)
    for _ in range(_NEWTON_STEPS):
        left = moved / np.maximum(hits - moved, _TINY)
        right = moved / (other_hits + moved)
        first, second = misses * left, other_misses * right
        excess = np.maximum(moved * (first + second) - target, 0)
        if np.all(excess <= _SOLVED * target):
            break
        moved = moved - excess / (first * (2 + left) + second * (2 - right) + _TINY)

    # The first rate is read from its share of the statistic, which also holds with no misses.
    squared = moved * moved
    share = np.maximum(target - squared * other_misses / (other_hits + moved), 0)
    rate = squared / (squared + trials * share)
    return np.where(hits > 0, rate * (other_trials + moved) / (other_hits + moved), 0.0)
