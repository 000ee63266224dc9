"""From each goal's figures on held-out rows to the slope of its penalty, by cell and bin."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.special import expit

from fagtb.boosting.band import Band, Vector
from fagtb.boosting.grid import Table
from fagtb.boosting.validation import DecisionValidation, NumberValidation, Validation
from fagtb.model.card import Goal

LABELS_COMPARED = {"p_rule": [[0, 1]], "fpr_fnr": [[0], [1]], "fnr": [[1]]}
# For a large group: in units of probability, and in standard deviations of a numeric label.
_LARGEST_PUSH, _LARGEST_NUMERIC_PUSH = 2.0, 4.0
_RANKS = np.arange(1, 20) / 20
_RANK_BANDWIDTH = 0.05
# Shares of a KS goal. Bins hide a little of the distance, so it is aimed at less than the whole.
_ENOUGH, _AIM, _NARROWEST_BAND = 0.98, 0.94, 0.7


class Steering(ABC):
    bands: list[Band]

    @property
    def settled(self) -> bool:
        """Whether every figure is where it should be."""
        return all(band.settled for band in self.bands)

    @abstractmethod
    def penalty_slopes(self, step: float) -> Table:
        """Update the multipliers; `step` is the weight that the next tree will get."""


def make_steering(goal: Goal, validation: Validation) -> Steering:
    if isinstance(validation, DecisionValidation):
        return _RateSteering(goal, validation)
    assert isinstance(validation, NumberValidation)
    kind = _DistributionSteering if goal["metric"] == "ks_distance" else _MeanSteering
    return kind(goal, validation)


class _RateSteering(Steering):
    """Holds rates of positive decisions together, by moving the rows near the cut-off."""

    def __init__(self, goal: Goal, validation: DecisionValidation) -> None:
        self._validation = validation
        compared, confidence = LABELS_COMPARED[goal["metric"]], validation.plan.confidence
        risk = None if confidence is None else (1 - confidence) / len(compared)
        self.bands: list[Band] = []
        self._masks: list[Vector] = []
        for labels in compared:
            mask = np.isin([0, 1], labels).astype(np.float64)
            weights, squares = (sums[:-1] @ mask for sums in validation.weight_sums)
            if np.count_nonzero(weights > 0) > 1:
                self.bands.append(Band(goal, risk, weights, squares, _LARGEST_PUSH))
                self._masks.append(mask)

    def penalty_slopes(self, step: float) -> Table:
        histogram, cut_off = self._validation.histogram, self._validation.cut_off
        distances = self._validation.plan.grid.centres - cut_off
        overall = histogram.sum(axis=(0, 1))
        overall /= overall.sum()
        spread = max(np.sqrt(overall @ (distances - overall @ distances) ** 2), 0.25)
        # Decisions are softened a little, so that one row's flip does not jolt a small group.
        selected = histogram[:-1] @ expit(distances / (0.02 * spread))
        bandwidth = 0.15 * spread
        densities = histogram[:-1] @ _bump(distances / bandwidth) / (4 * bandwidth)
        class_weights = self._validation.data.class_weights
        mean_class_weight = 1 / (expit([-cut_off, cut_off]) / class_weights).sum()
        curvature = mean_class_weight * _bump(cut_off) / 4

        slopes, reach = np.zeros(histogram.shape), _bump(distances)
        for band, mask in zip(self.bands, self._masks, strict=True):
            rates = (selected @ mask)[band.groups] / (band.total * band.shares)
            own_density = (densities @ mask)[band.groups].sum() + 1e-9
            share_at_cut_off = max(own_density / (densities.sum() + 1e-9), 0.1)
            response = step / curvature * max(own_density / band.total, 0.01) * share_at_cut_off
            pushes = band.update(rates, band.rate_errors(rates), response, step)
            slopes[band.groups[:, None], np.flatnonzero(mask)] = pushes[:, None, None] * reach
        return slopes


class _NumberSteering(Steering):
    """A push is the move that it asks of a row's score, in standard deviations of the label."""

    def __init__(self, goal: Goal, validation: NumberValidation) -> None:
        self._validation, self._target = validation, validation.target
        weights, squares = (sums[:-1, 0] for sums in validation.weight_sums)
        self.bands = []
        if np.count_nonzero(weights > 0) > 1:
            self.bands.append(Band(goal, None, weights, squares, _LARGEST_NUMERIC_PUSH))
        self._curvatures = self._target.loss.curvatures(validation.plan.grid.centres)

    def penalty_slopes(self, step: float) -> Table:
        slopes = np.zeros(self._validation.histogram.shape)
        for band in self.bands:
            counts = self._validation.histogram[band.groups, 0]
            moves = self._pushes(band, counts, step) * self._target.raw_deviation
            # The pushes cancel, so that the total predicted stays that of the labels.
            mass = counts * self._curvatures
            slopes[band.groups, 0] = (moves - (moves * mass).sum() / mass.sum()) * self._curvatures
        return slopes

    @abstractmethod
    def _pushes(self, band: Band, counts: Table, step: float) -> Table:
        """By group and bin, as `counts` is."""


class _MeanSteering(_NumberSteering):
    """Holds the groups' mean predictions together."""

    def _pushes(self, band: Band, counts: Table, step: float) -> Table:
        means, spread = self._validation.means[band.groups], self._validation.spread
        errors = spread / np.sqrt(band.effective_rows)
        return band.update(means, errors, step / self._target.loss.caution, step)[:, None]


class _DistributionSteering(_NumberSteering):
    """Holds the groups' shares above each of several quantiles of everyone's scores together."""

    def __init__(self, goal: Goal, validation: NumberValidation) -> None:
        super().__init__(goal, validation)
        self._limit = goal["max_gap"]

    @property
    def settled(self) -> bool:
        # So many bands are seldom all still at once.
        return super().settled or self._validation.distances[-1] <= _ENOUGH * self._limit

    def _pushes(self, band: Band, counts: Table, step: float) -> Table:
        grid, overall = self._validation.plan.grid, self._validation.histogram.sum(axis=(0, 1))
        overall = overall.clip(0) / overall.sum()
        below = np.concatenate([[0], overall.cumsum()])
        cut_offs = np.interp(_RANKS, below, grid.edges)
        rates = grid.share_above(cut_offs[:, None]) @ counts.T / (band.total * band.shares)
        reach = _bump((below[1:] - overall / 2 - _RANKS[:, None]) / _RANK_BANDWIDTH)
        reach /= 4 * _RANK_BANDWIDTH * (len(_RANKS) + 1)
        half = 0.5 / (len(_RANKS) + 1)
        spans = np.interp(_RANKS + half, below, grid.edges)
        spans -= np.interp(_RANKS - half, below, grid.edges)
        densities = 2 * half / spans * self._target.raw_deviation
        response = step / self._target.loss.caution * densities[:, None]
        self._narrow(band, rates, step)
        return np.asarray(band.update(rates, band.rate_errors(rates), response, step).T @ reach)

    def _narrow(self, band: Band, rates: Table, step: float) -> None:
        """Tied scores make the distance peak between the quantiles, which must leave it room."""
        excess = self._validation.distances[-1] - _AIM * self._limit
        if np.ptp(rates, axis=1).max() < self._limit:
            width = band.goal["max_gap"] - step * excess
            width = min(max(width, _NARROWEST_BAND * self._limit), self._limit)
            band.goal = {"metric": "ks_distance", "max_gap": width}


def _bump(distances: Any) -> Any:
    """The slope of a sigmoid, scaled to 1 at its middle."""
    sigmoid = expit(distances)
    return 4 * sigmoid * (1 - sigmoid)
