"""Lagrange multipliers that hold a figure of each group, such as a rate, inside a band.

The band's centre is free and its width comes from the goal. A group outside it gets a push: a
term in the residual of its rows. A proportional-integral controller sets the pushes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from fagtb.model.card import Goal

# The last axis is the group. With an axis before it, each row is a band of its own.
Vector = NDArray[np.float64]

# A push acts on its own group's rows, so a small group needs a larger one to sway the trees.
_LARGE_SHARE, _SMALL_SHARE = 0.25, 0.05
_GAIN = 0.5
_INTEGRAL_SHARE = 0.7
_SCALE_UP, _SCALE_RECOVERY, _SCALE_DOWN = 1.06, 1.35, 0.5
_MIN_GAIN_SCALE, _MAX_GAIN_SCALE = 0.2, 10.0
# Margins, in standard errors of a group's figure; and the share of the goal that is cheap to spend.
_LEAST_MARGIN, _MOST_MARGIN, _CHEAP_SHARE = 0.5, 1.5, 0.15
_SATURATION_THAT_ENDS_MARGIN = 0.75
# Steering is not exact, so it aims to spend only this much of the allowed chance of a miss.
RISK_SPENT = 0.36


class Band:
    """One figure across the groups that have rows for it."""

    def __init__(
        self,
        goal: Goal,
        risk: float | None,
        weights: Vector,
        square_weights: Vector,
        largest_push: float,
    ) -> None:
        """`risk` is the allowed chance that the goal fails on new rows.

        The weights are sums by group. `largest_push` is that of a large group.
        """
        self.groups = np.flatnonzero(weights > 0)
        self.settled = True
        self.goal = goal
        weights = weights[self.groups]
        self.total, self.shares = weights.sum(), weights / weights.sum()
        self.effective_rows = weights**2 / square_weights[self.groups]
        self._multipliers = self._last_move = np.zeros(len(self.groups))
        self._centre: Vector | None = None
        self._last_rates: tuple[Vector, Vector] | None = None
        self._gain_scale = np.ones(1)
        # The more groups, the further the unluckiest of them strays.
        self._extra_margin = 0.7 * np.sqrt(2 * np.log(len(self.groups) / 2))
        # A small group's error rates rest on so few rows that a harder push only fits their luck.
        least_share = _LARGE_SHARE if goal["metric"] in ("fpr_fnr", "fnr") else _SMALL_SHARE
        self._caps = largest_push * _LARGE_SHARE / self.shares.clip(least_share, _LARGE_SHARE)
        # Most pairs are at risk when half of the groups lie on each edge of the band.
        pairs = len(self.groups) ** 2 // 4
        self._pair_margin = 0.0 if risk is None else -ndtri(RISK_SPENT * risk / pairs)

    def pooled(self, by_group: Vector) -> Vector:
        return np.asarray(by_group @ self.shares)[..., None]

    def rate_errors(self, rates: Vector) -> Vector:
        """The standard errors of figures that are shares of rows."""
        pooled = self.pooled(rates).clip(0, 1)
        variance = pooled * (1 - pooled) + 1 / self.effective_rows.sum()
        return np.asarray(np.sqrt(variance / self.effective_rows))

    def update(self, rates: Vector, errors: Vector, response: Any, step: float) -> Vector:
        """Each group's push: its multiplier, plus a term in today's excess that damps it.

        `response` is how far a unit push would move a figure in one round if trees could tell the
        groups apart perfectly. They cannot, so a gain below its inverse seldom overshoots.
        """
        centre = self.pooled(rates) if self._centre is None else self._centre
        widths = self._half_widths(centre, errors)
        gain = self._gain_scale * _GAIN / response

        before = self._multipliers
        integral_gain = gain * min(_INTEGRAL_SHARE * step, 0.5)
        self._multipliers, self._centre = self._project(rates, widths, integral_gain)
        self._adapt_gain(self._multipliers - before, rates, errors)
        pushes, _ = self._project(rates, widths, gain)

        self.settled = bool((np.abs(rates - self._centre) - widths <= 0.2 * errors).all())
        return pushes

    def _adapt_gain(self, move: Vector, rates: Vector, errors: Vector) -> None:
        """Scale the gain to how the figures answer, given the multipliers' latest move."""
        oldest, previous = self._last_rates or (rates, rates)
        noise = 0.1 * errors**2 + (2 / self.effective_rows) ** 2
        scale = self._gain_scale
        # A figure jumped and came straight back: its rows crowd the cut-off, so slow down.
        swings = ((rates - previous) * (oldest - previous) > noise).any(axis=-1, keepdims=True)
        slower = np.maximum(
            scale * _SCALE_DOWN, np.where(swings, _MIN_GAIN_SCALE, np.minimum(scale, 1))
        )
        # Inputs that barely reveal the group answer weakly: hurry while the direction holds.
        holds = self.pooled(move * self._last_move) > 1e-12
        growth = np.where(scale < 1, _SCALE_RECOVERY, _SCALE_UP)
        faster = np.minimum(scale * growth, _MAX_GAIN_SCALE)
        self._gain_scale = np.where(holds & ~swings, faster, slower)
        self._last_move, self._last_rates = move, (previous, rates)

    def _half_widths(self, centre: Vector, errors: Vector) -> Vector:
        allowed: Any
        if "min_ratio" in self.goal:
            allowed = centre * (1 - self.goal["min_ratio"]) / (1 + self.goal["min_ratio"])
        else:
            allowed = self.goal["max_gap"] / 2
        # Aim inside the goal, since each figure is measured with noise.
        cheap = np.minimum(_CHEAP_SHARE * allowed, _MOST_MARGIN * errors)
        margins = np.maximum(cheap, _LEAST_MARGIN * errors) + self._extra_margin * errors
        if self._pair_margin:
            # Any two groups' margins together cover the error of their difference.
            ranked = np.sort(errors)
            pair_errors = np.hypot(np.minimum(errors, ranked[..., -2:-1]), ranked[..., -1:])
            margins = np.maximum(margins, self._pair_margin * pair_errors / 2)
        # A margin is not worth a push so hard that it drowns the labels.
        hardest = np.abs(self._multipliers / self._caps).max(axis=-1, keepdims=True)
        margins *= np.minimum(np.maximum(2 - 2 * (hardest / _SATURATION_THAT_ENDS_MARGIN), 0), 1)
        # Where noise exceeds the whole goal, widen again: forcing a small group's sample to the
        # centre would only fit its luck.
        return np.asarray(np.maximum(np.maximum(allowed - margins, errors / 2 - allowed), 0))

    def _project(self, rates: Vector, widths: Vector, gain: Vector) -> tuple[Vector, Vector]:
        """One proximal step on the multipliers, about the centre at which they balance."""
        leaning = rates + self._multipliers / gain
        low, high, most = leaning - widths, leaning + widths, self._caps / gain

        # The mean excess falls in straight lines between these points, so its root is exact.
        kinks = np.sort(np.concatenate([low - most, low, high, high + most], axis=-1))
        excesses = _excess(
            kinks[..., None], low[..., None, :], high[..., None, :], most[..., None, :]
        )
        # A ratio's lower edge moves only `min_ratio` times as far as its upper edge, so at the
        # best centre the upward pushes outweigh the downward ones.
        excesses[excesses < 0] *= self.goal.get("min_ratio", 1)
        curves = zip(*np.atleast_2d(-excesses @ self.shares, kinks), strict=True)
        centre = np.array([np.interp(0, *curve) for curve in curves]).reshape(*rates.shape[:-1], 1)
        lowest, highest = rates.min(axis=-1, keepdims=True), rates.max(axis=-1, keepdims=True)
        pushes = gain * _excess(centre, low, high, most)
        return pushes, np.minimum(np.maximum(centre, lowest), highest)


def _excess(centre: Vector, low: Vector, high: Vector, most: Vector) -> Vector:
    unbounded = np.maximum(low - centre, 0) + np.minimum(high - centre, 0)
    return np.asarray(np.minimum(np.maximum(unbounded, -most), most))
