"""Lagrange multipliers that hold each group's rate of positive decisions inside a band.

The band's centre is free and its width comes from the goal. A group outside it gets a push: a
term in the residual, in units of probability, that moves its rows near the cut-off.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fagtb.boosting.grid import BINS, ScoreGrid, Table

Vector = NDArray[np.float64]

_LABELS_COMPARED = {"p_rule": [[0, 1]], "fpr_fnr": [[0], [1]], "fnr": [[1]]}
T = dict(cap=2.0, kp=0.5, ki=0.7, z=0.55, bw=0.02, small=0.5, up=1.06, down=0.5, most=10, fade=1.5)


class Steering:
    """Turns held-out histograms into the slope of the penalty, by cell and bin."""

    def __init__(
        self,
        goal: Mapping[str, Any],
        grid: ScoreGrid,
        weights: NDArray[np.float64],
        square_weights: NDArray[np.float64],
        class_weights: NDArray[np.float64],
    ) -> None:
        """`weights` and `square_weights` are sums over the held-out rows, by group and label."""
        self._grid = grid
        self._class_weights = class_weights
        self._shape = (len(weights), 2, BINS)
        self._bands = [
            _Band(goal, labels, weights[:-1], square_weights[:-1])
            for labels in _LABELS_COMPARED[goal["metric"]]
            if np.count_nonzero(weights[:-1, labels].sum(axis=1)) > 1
        ]

    @property
    def settled(self) -> bool:
        """Whether every rate is where it should be, or is pushed as hard as is allowed."""
        return all(band.settled for band in self._bands)

    def penalty_slopes(self, histogram: Table, cut_off: float, step: float) -> Table:
        """Update the multipliers; `step` is the weight that the next tree will get."""
        distances = self._grid.centres - cut_off
        overall = histogram.sum(axis=(0, 1)) / histogram.sum()
        spread = max(np.sqrt(overall @ (distances - overall @ distances) ** 2), 0.25)
        selected = histogram[:-1] @ expit(distances / (T["bw"] * spread))
        near = histogram[:-1] @ _bump(distances / (0.15 * spread)) / (0.6 * spread)
        curvature = _bump(cut_off) / 4 / ((1 / self._class_weights) @ expit([-cut_off, cut_off]))

        slopes = np.zeros(self._shape)
        for band in self._bands:
            pushes = band.update(selected, near, step / curvature, step)
            slopes[band.groups[:, None], band.labels] = np.outer(pushes, _bump(distances))[:, None]
        return slopes


def _bump(distances: Any) -> Any:
    """The slope of a sigmoid, scaled to 1 at its middle."""
    sigmoid = expit(distances)
    return 4 * sigmoid * (1 - sigmoid)


class _Band:
    """One rate (selection rate, FPR or TPR) across the groups that have rows for it."""

    def __init__(
        self,
        goal: Mapping[str, Any],
        labels: list[int],
        weights: NDArray[np.float64],
        square_weights: NDArray[np.float64],
    ) -> None:
        self.labels = labels
        self.groups = np.flatnonzero(weights[:, labels].sum(axis=1))
        self.settled = True
        self._goal = goal
        self._weights = self._pick(weights)
        self._effective_rows = self._weights**2 / self._pick(square_weights)
        self._multipliers = np.zeros(len(self.groups))
        self._centre: float | None = None
        self._haste = 1.0
        self._last_move = np.zeros(len(self.groups))
        # The more groups, the further the unluckiest of them strays.
        self._caution = T["z"] + 0.7 * np.sqrt(2 * np.log(len(self.groups) / 2))

    def _pick(self, by_cell: NDArray[np.float64]) -> Vector:
        return np.asarray(by_cell[:, self.labels].sum(axis=1)[self.groups])

    def update(self, selected: Vector, near: Vector, shift_per_push: float, step: float) -> Vector:
        """Each group's push, from a proportional and an integral term."""
        rates = self._pick(selected) / self._weights
        total = self._weights.sum()
        pooled = rates @ self._weights / total
        errors = np.sqrt(
            (pooled * (1 - pooled) + 1 / self._effective_rows.sum()) / self._effective_rows
        )
        widths = self._half_widths(pooled if self._centre is None else self._centre, errors)

        # How far one round would move a rate if trees could tell the groups apart perfectly.
        # They cannot, so a gain below its inverse never overshoots.
        at_cut_off = self._pick(near).sum() + 1e-9
        density = max(at_cut_off / total, 0.01)
        response = shift_per_push * density * max(at_cut_off / (near.sum() + 1e-9), 0.1)
        gain = self._haste * T["kp"] / response
        before = self._multipliers
        self._multipliers, self._centre = self._project(rates, widths, gain * min(T["ki"] * step, 0.5))
        move = self._multipliers - before
        agreement = (move * self._last_move) @ self._weights
        self._haste = min(max(self._haste * (T["up"] if agreement > 1e-12 else T["down"]), 1), T["most"])
        self._last_move = move
        pushes, _ = self._project(rates, widths, gain)

        outside = np.abs(rates - self._centre) - widths > 0.2 * errors
        self.settled = not (outside & (np.abs(pushes) < T["cap"])).any()
        return pushes

    def _half_widths(self, centre: float, errors: Vector) -> Vector:
        if "min_ratio" in self._goal:
            allowed = centre * (1 - self._goal["min_ratio"]) / (1 + self._goal["min_ratio"])
        else:
            allowed = self._goal["max_gap"] / 2
        # Aim inside the goal by the noise in each rate. Where noise exceeds the whole goal,
        # widen again: forcing a small group's sample to the centre would only fit its luck.
        narrowed = allowed - self._caution * errors * np.clip(2 - 2 * np.abs(self._multipliers).max() / T["fade"], 0, 1)
        return np.asarray(np.maximum(narrowed, T["small"] * (errors - 2 * allowed)).clip(min=0))

    def _project(self, rates: Vector, widths: Vector, gain: float) -> tuple[Vector, float]:
        """One proximal step on the multipliers, about the centre at which they cancel out."""
        leaning = rates + self._multipliers / gain
        reach = T["cap"] / gain

        def pushes(centre: Any) -> Vector:
            offsets = leaning - centre
            return np.asarray(gain * (offsets - offsets.clip(-widths, widths)).clip(-reach, reach))

        kinks = np.sort(
            (leaning + np.array([widths, -widths, widths + reach, -widths - reach])).ravel()
        )
        centre = float(np.interp(0, -pushes(kinks[:, None]) @ self._weights, kinks))
        return pushes(centre), float(np.clip(centre, rates.min(), rates.max()))
