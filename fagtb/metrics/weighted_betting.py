"""The bets of `betting`, for means that weigh each row, and for values of unknown range.

A group's mean is estimated by the sum of w x over a block's rows, with weights w that do not depend
on the values x. A pair's excess over the rule is then a sum of c x, less the slack. For a centre m
and a stake k, multiply the wealth by exp(k (m sum(c) - slack)), and by 1 + k c (x - m) for each
row. The expected product is at most exp(k * excess), which is at most 1 while the rule holds.

That needs every factor to be positive. No test of a mean is exact without a range, so where there
is none, stakes are kept small enough to survive the most extreme recent value, and a row that would
cost more than the whole bet ends it.

For a limit of l standard deviations, the slack is l ((x - m)^2 + s^2) / 2s, averaged over the rows.
Whatever m and s are, that is on average no less than l times the true deviation.
"""

from typing import NamedTuple

import numpy as np

from fagtb.metrics.betting import EFFECTS, LARGEST_LOSS, LEAST_VARIANCE, NO_WEALTH
from fagtb.metrics.intervals import Floats
from fagtb.metrics.rule import LARGEST_VALUE, Rule

# A wild value lowers the stakes for this many rows, and is then forgotten.
_MEMORY_ROWS = 5_000
# Fewer rows may not have shown the tail yet, so their range is widened in proportion.
_TRUSTED_ROWS = 2_000
# Where most outcomes are 0, as claims are, only the others show how large an error can be.
_LEAST_EVENTS, _MEMORY_EVENTS, _MOST_BLOCKS = 10, 50, 1_000
# A sample's deviation is too low under heavy tails, so a breach must outlast so many more extremes.
_UNSEEN_EXTREMES = 4


class Scale(NamedTuple):
    """Of so many recent values: the mean, the standard deviation, and how far out one may lie."""

    rows: float
    centre: float
    deviation: float
    reach: float


def remember(history: Floats, values: Floats, events: float) -> Floats:
    """Put a block first in `history[block, (rows, events, mean, variance, lowest, highest)]`."""
    block = len(values), events, values.mean(), values.var(), values.min(), values.max()
    history = np.vstack([block, history])
    is_short = (history[:, :2].cumsum(axis=0) < (_MEMORY_ROWS, _MEMORY_EVENTS)).any(axis=1)
    return history[: min(is_short.sum() + 1, _MOST_BLOCKS)]


def why_no_bets(rule: Rule, history: Floats) -> str | None:
    if rule.is_bounded:
        return None
    if history[:, 1].sum() < _LEAST_EVENTS:
        return f"fewer than {_LEAST_EVENTS} recent outcomes are other than 0"
    if rule.is_ratio and history[:, 0] @ history[:, 2] <= 0:
        return "a ratio needs positive means, and the recent scores' mean is not"
    return None


def recent_scale(rule: Rule, history: Floats) -> Scale:
    if not len(history):
        return Scale(1, 0.5, 0.5, 0.5)
    sizes, _, means, variances, lowest, highest = history.T
    rows = sizes.sum()
    centre = sizes @ means / rows
    variance = sizes @ (variances + (means - centre) ** 2) / rows
    if rule.is_bounded:
        return Scale(rows, centre, max(variance, LEAST_VARIANCE) ** 0.5, max(centre, 1 - centre))
    deviation = max(variance**0.5, 1e-9 * abs(centre), 1 / LARGEST_VALUE)
    reach = max(highest.max() - centre, centre - lowest.min(), deviation)
    return Scale(rows, centre, deviation, reach * max(_TRUSTED_ROWS / rows, 1))


def log_returns(
    rule: Rule, weights: Floats, values: Floats, scale: Scale, direction: Floats
) -> Floats:
    """The log of what each bet on one block returns, as `[a, b, effect]`.

    `weights[row, group]` must not be all 0 for any group. `direction` is as in `betting`.
    """
    rows, centre, deviation, reach = scale
    contrasts = rule.slope * weights[:, None, :] - weights[:, :, None]
    residuals = (values - centre)[:, None, None]
    unit, curvature = np.ones_like(direction), 0.0
    if rule.is_standardized:
        unit = np.sqrt(deviation**2 + (direction > 0) * _UNSEEN_EXTREMES * reach**2 / rows)
        curvature = rule.slack / (2 * deviation * len(values))
    surprises = contrasts * residuals - curvature * (residuals**2 - deviation**2)
    expected = centre * contrasts.sum(axis=0) - rule.slack * unit

    # No group bets against itself.
    unused = np.eye(len(direction))
    kelly = np.sqrt(2) / (deviation * ((contrasts**2).sum(axis=0) + unused))
    worst = (np.abs(contrasts).max(axis=0) + unused) * reach + curvature * reach**2
    stakes = np.minimum(kelly[..., None] * EFFECTS, LARGEST_LOSS / worst[..., None])
    stakes *= (direction * (1 - unused))[..., None]
    # A cap on gains keeps one wild value from raising an alarm by itself.
    factors = np.clip(1 + stakes * surprises[..., None], np.exp(NO_WEALTH), 1 + LARGEST_LOSS)
    returns: Floats = stakes * expected[..., None] + np.log(factors).sum(axis=0)
    return np.clip(returns, NO_WEALTH, -NO_WEALTH)
