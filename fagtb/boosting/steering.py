"""Lagrange multipliers that hold each group's rate of positive decisions inside a band.

The band's centre is free and its width comes from the goal. A group outside it gets a push: a
term in the residual, in units of probability, that moves its rows near the cut-off.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, ndtri

from fagtb.boosting.grid import BINS, ScoreGrid, Table
from fagtb.model.card import Goal

Vector = NDArray[np.float64]

LABELS_COMPARED = {"p_rule": [[0, 1]], "fpr_fnr": [[0], [1]], "fnr": [[1]]}
# A push acts on its own group's rows, so a small group needs a larger one to sway the trees.
_LARGEST_PUSH, _LARGE_SHARE, _SMALL_SHARE = 2.0, 0.25, 0.05
_GAIN = 0.5
_INTEGRAL_SHARE = 0.7
_SCALE_UP, _SCALE_RECOVERY, _SCALE_DOWN = 1.06, 1.35, 0.5
_MIN_GAIN_SCALE, _MAX_GAIN_SCALE = 0.2, 10.0
# Margins, in standard errors of a group's rate; and the share of the goal that is cheap to spend.
_LEAST_MARGIN, _MOST_MARGIN, _CHEAP_SHARE = 0.5, 1.5, 0.15
_SATURATION_THAT_ENDS_MARGIN = 0.75
# Steering is not exact, so it aims to spend only this much of the allowed chance of a miss.
RISK_SPENT = 0.36


class Steering:
    """Turns held-out histograms into the slope of the penalty, by cell and bin."""

    def __init__(
        self,
        goal: Goal,
        confidence: float | None,
        grid: ScoreGrid,
        weights: NDArray[np.float64],
        square_weights: NDArray[np.float64],
        class_weights: NDArray[np.float64],
    ) -> None:
        """`weights` and `square_weights` are sums over the held-out rows, by group and label."""
        self._grid = grid
        self._class_weights = class_weights
        self._shape = (len(weights), 2, BINS)
        compared = LABELS_COMPARED[goal["metric"]]
        risk = None if confidence is None else (1 - confidence) / len(compared)
        self._bands = [
            _Band(goal, risk, labels, weights[:-1], square_weights[:-1])
            for labels in compared
            if np.count_nonzero(weights[:-1, labels].sum(axis=1)) > 1
        ]

    @property
    def settled(self) -> bool:
        """Whether every rate is where it should be."""
        return all(band.settled for band in self._bands)

    def penalty_slopes(self, histogram: Table, cut_off: float, step: float) -> Table:
        """Update the multipliers; `step` is the weight that the next tree will get."""
        distances = self._grid.centres - cut_off
        overall = histogram.sum(axis=(0, 1))
        overall /= overall.sum()
        spread = max(np.sqrt(overall @ (distances - overall @ distances) ** 2), 0.25)
        # Decisions are softened a little, so that one row's flip does not jolt a small group.
        selected = histogram[:-1] @ expit(distances / (0.02 * spread))
        bandwidth = 0.15 * spread
        densities = histogram[:-1] @ _bump(distances / bandwidth) / (4 * bandwidth)
        mean_class_weight = 1 / (expit([-cut_off, cut_off]) / self._class_weights).sum()
        curvature = mean_class_weight * _bump(cut_off) / 4

        slopes, reach = np.zeros(self._shape), _bump(distances)
        for band in self._bands:
            pushes = band.update(selected, densities, step, curvature)
            slopes[band.groups[:, None], band.labels] = pushes[:, None, None] * reach
        return slopes


def _bump(distances: Any) -> Any:
    """The slope of a sigmoid, scaled to 1 at its middle."""
    sigmoid = expit(distances)
    return 4 * sigmoid * (1 - sigmoid)


class _Band:
    """One rate (selection rate, FPR or TPR) across the groups that have rows for it."""

    def __init__(
        self,
        goal: Goal,
        risk: float | None,
        labels: list[int],
        weights: NDArray[np.float64],
        square_weights: NDArray[np.float64],
    ) -> None:
        """`risk` is the allowed chance that the goal fails on new rows."""
        self.labels = labels
        self.groups = np.flatnonzero(weights[:, labels].sum(axis=1))
        self.settled = True
        self._goal = goal
        self._label_mask = np.isin([0, 1], labels).astype(np.float64)
        weights = self._pick(weights)
        self._total, self._shares = weights.sum(), weights / weights.sum()
        self._effective_rows = weights**2 / self._pick(square_weights)
        self._multipliers = self._last_move = np.zeros(len(self.groups))
        self._centre: float | None = None
        self._last_rates: tuple[Vector, Vector] | None = None
        self._gain_scale = 1.0
        # The more groups, the further the unluckiest of them strays.
        self._extra_margin = 0.7 * np.sqrt(2 * np.log(len(self.groups) / 2))
        # A small group's error rates rest on so few rows that a harder push only fits their luck.
        least_share = _SMALL_SHARE if "min_ratio" in goal else _LARGE_SHARE
        self._caps = _LARGEST_PUSH * _LARGE_SHARE / self._shares.clip(least_share, _LARGE_SHARE)
        # Most pairs are at risk when half of the groups lie on each edge of the band.
        pairs = len(self.groups) ** 2 // 4
        self._pair_margin = 0.0 if risk is None else -ndtri(RISK_SPENT * risk / pairs)

    def _pick(self, by_cell: NDArray[np.float64]) -> Vector:
        return (by_cell @ self._label_mask)[self.groups]

    def update(self, selected: Vector, densities: Vector, step: float, curvature: float) -> Vector:
        """Each group's push: its multiplier, plus a term in today's excess that damps it."""
        rates = self._pick(selected) / (self._total * self._shares)
        pooled = rates @ self._shares
        variance = pooled * (1 - pooled) + 1 / self._effective_rows.sum()
        errors = np.sqrt(variance / self._effective_rows)
        widths = self._half_widths(pooled if self._centre is None else self._centre, errors)

        # How far a unit push would move a rate in one round if trees could tell the groups apart
        # perfectly. They cannot, so a gain below its inverse seldom overshoots.
        own_density = self._pick(densities).sum() + 1e-9
        share_at_cut_off = max(own_density / (densities.sum() + 1e-9), 0.1)
        response = step / curvature * max(own_density / self._total, 0.01) * share_at_cut_off
        gain = self._gain_scale * _GAIN / response

        before = self._multipliers
        integral_gain = gain * min(_INTEGRAL_SHARE * step, 0.5)
        self._multipliers, self._centre = self._project(rates, widths, integral_gain)
        self._adapt_gain(self._multipliers - before, rates, errors)
        pushes, _ = self._project(rates, widths, gain)

        self.settled = bool((np.abs(rates - self._centre) - widths <= 0.2 * errors).all())
        return pushes

    def _adapt_gain(self, move: Vector, rates: Vector, errors: Vector) -> None:
        """Scale the gain to how the rates answer, given the multipliers' latest move."""
        oldest, previous = self._last_rates or (rates, rates)
        noise = 0.1 * errors**2 + (2 / self._effective_rows) ** 2
        if ((rates - previous) * (oldest - previous) > noise).any():
            # A rate jumped and came straight back: its rows crowd the cut-off, so slow down.
            self._gain_scale = max(self._gain_scale * _SCALE_DOWN, _MIN_GAIN_SCALE)
        elif (move * self._last_move) @ self._shares > 1e-12:
            # Inputs that barely reveal the group answer weakly: hurry while the direction holds.
            growth = _SCALE_RECOVERY if self._gain_scale < 1 else _SCALE_UP
            self._gain_scale = min(self._gain_scale * growth, _MAX_GAIN_SCALE)
        else:
            self._gain_scale = max(self._gain_scale * _SCALE_DOWN, min(self._gain_scale, 1))
        self._last_move, self._last_rates = move, (previous, rates)

    def _half_widths(self, centre: float, errors: Vector) -> Vector:
        if "min_ratio" in self._goal:
            allowed = centre * (1 - self._goal["min_ratio"]) / (1 + self._goal["min_ratio"])
        else:
            allowed = self._goal["max_gap"] / 2
        # Aim inside the goal, since each rate is measured with noise.
        cheap = np.minimum(_CHEAP_SHARE * allowed, _MOST_MARGIN * errors)
        margins = np.maximum(cheap, _LEAST_MARGIN * errors) + self._extra_margin * errors
        # Any two groups' margins together cover the error of their difference.
        second, first = np.sort(errors)[-2:]
        pair_errors = np.hypot(np.minimum(errors, second), first)
        margins = np.maximum(margins, self._pair_margin * pair_errors / 2)
        # A margin is not worth a push so hard that it drowns the labels.
        saturation = np.abs(self._multipliers / self._caps).max() / _SATURATION_THAT_ENDS_MARGIN
        margins *= min(max(2 - 2 * saturation, 0), 1)
        # Where noise exceeds the whole goal, widen again: forcing a small group's sample to the
        # centre would only fit its luck.
        return np.asarray(np.maximum(np.maximum(allowed - margins, errors / 2 - allowed), 0))

    def _project(self, rates: Vector, widths: Vector, gain: float) -> tuple[Vector, float]:
        """One proximal step on the multipliers, about the centre at which they balance."""
        leaning = rates + self._multipliers / gain
        low, high, most = leaning - widths, leaning + widths, self._caps / gain

        def excess(centre: Any) -> Vector:
            unbounded = np.maximum(low - centre, 0) + np.minimum(high - centre, 0)
            return np.asarray(np.minimum(np.maximum(unbounded, -most), most))

        # The mean excess falls in straight lines between these points, so its root is exact.
        kinks = np.sort(np.concatenate([low - most, low, high, high + most]))
        excesses = excess(kinks[:, None])
        # A ratio's lower edge moves only `min_ratio` times as far as its upper edge, so at the
        # best centre the upward pushes outweigh the downward ones.
        excesses[excesses < 0] *= self._goal.get("min_ratio", 1)
        centre = float(np.interp(0, -excesses @ self._shares, kinks))
        return gain * excess(centre), min(max(centre, rates.min()), rates.max())
