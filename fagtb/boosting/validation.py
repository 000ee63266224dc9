"""Follows the scores of held-out rows, or of the training rows when none are held out."""

from abc import ABC, abstractmethod
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from fagtb.boosting.grid import ScoreGrid, Table
from fagtb.boosting.growth import GrowingModel, Workspace
from fagtb.boosting.history import summarise, summarise_numbers
from fagtb.boosting.loss import LogLoss
from fagtb.boosting.target import NumericTarget
from fagtb.model.card import History

_SMALLEST_GAIN = 1e-4
_LEAST_UNIT = 1e-9


class Validation(ABC):
    """`weight_sums` are the rows' weights and their squares, by group and label."""

    cut_off: float

    def __init__(self, space: Workspace, models: list[GrowingModel]) -> None:
        self._space, self.data, self.plan = space, space.data, space.plan
        self._parts: list[tuple[GrowingModel, Any]] = [
            (model, model.held_out) for model in models if len(model.held_out)
        ] or [(models[0], np.arange(len(space.outputs)))]
        self.rows = np.concatenate([rows for _, rows in self._parts])
        self._cells = space.data.cells.take(self.rows)
        self._weights = None if space.weights is None else space.weights[self.rows]
        self.weight_sums = self._cells.sums(self._weights), self._cells.square_sums(self._weights)
        self._recent: deque[Table] = deque(maxlen=(space.plan.patience or 0) + 1)
        self._look()

    def _look(self) -> None:
        self.scores = np.concatenate([model.scores.take(rows) for model, rows in self._parts])
        self._bins = self.plan.grid.bins(self.scores)
        self.histogram = self._cells.histogram(self._bins, self._weights)
        self._recent.append(self.histogram)

    def adversary_histogram(self) -> Table:
        return self._cells.adversary_histogram(self.histogram, self._bins, self._weights)

    def has_stalled(self, penalty_slopes: Table | None) -> bool:
        """Whether the last `patience` rounds did nothing for the loss plus today's penalty.

        The loss alone would favour the unfair rounds.
        """
        if self.plan.patience is None or len(self._recent) <= self.plan.patience:
            return False
        change = self._recent[0] - self.histogram
        gain, loss = self._loss_gain(change)
        if penalty_slopes is not None:
            penalties = penalty_slopes.cumsum(axis=2) - penalty_slopes / 2
            gain += np.vdot(change, penalties / self.plan.grid.bins_per_unit)
        return bool(gain < _SMALLEST_GAIN * loss)

    def scores_after(self, rounds: int) -> NDArray[np.float64]:
        matrix = self.data.matrix
        return np.concatenate(
            [model.finish(rounds).raw_scores(matrix[rows]) for model, rows in self._parts]
        )

    @abstractmethod
    def record(self) -> None:
        """Take in the latest round."""

    @abstractmethod
    def separates(self, lowest: float, highest: float) -> bool:
        """Whether a model whose scores have this range treats rows differently at all."""

    @abstractmethod
    def history(self) -> History: ...

    @abstractmethod
    def _loss_gain(self, change: Table) -> tuple[Any, Any]:
        """How far the summed loss fell while the histogram changed by this, and what is left."""


class DecisionValidation(Validation):
    def __init__(self, space: Workspace, models: list[GrowingModel]) -> None:
        super().__init__(space, models)
        self._selected: list[NDArray[np.float64]] = []
        self._losses: list[float] = []
        self._objective = self.plan.grid.losses(self.plan.loss)
        # The history's loss leaves out the class weights.
        self._log_losses = self.plan.grid.losses(LogLoss(np.ones(2)))

    def _look(self) -> None:
        super()._look()
        plan = self.plan
        self.cut_off = float(logit(plan.threshold))
        if plan.selection_rate is not None:
            self.cut_off = plan.grid.cut_off_selecting(self.histogram, plan.selection_rate)

    def record(self) -> None:
        self._look()
        by_label = self.histogram.sum(axis=0)
        self._selected.append(self.histogram @ self.plan.grid.share_above(self.cut_off))
        self._losses.append(np.vdot(by_label, self._log_losses) / by_label.sum())

    def separates(self, lowest: float, highest: float) -> bool:
        return bool(lowest < self.cut_off <= highest)

    def history(self) -> History:
        return summarise(self._selected, self.histogram.sum(axis=2), self._losses)

    def _loss_gain(self, change: Table) -> tuple[Any, Any]:
        return (change * self._objective).sum(), (self.histogram * self._objective).sum()


class NumberValidation(Validation):
    """`means` are the groups' mean predictions, and `spread` is everyone's standard deviation.

    Both are in standard deviations of the label, and from rows, since bins cut off the tails.
    `distances` are the largest Kolmogorov-Smirnov distances between groups, by round.
    """

    def __init__(self, space: Workspace, models: list[GrowingModel], target: NumericTarget) -> None:
        super().__init__(space, models)
        self.target = target
        self._labels = self.data.labels[self.rows]
        self._row_weights = np.ones(len(self.rows)) if self._weights is None else self._weights
        self._least_loss = self._row_weights @ target.loss.least_values(self._labels)
        self._totals = self.weight_sums[0][:-1, 0]
        self._losses: list[float] = []
        self._means: list[NDArray[np.float64]] = []
        self.distances: list[float] = []
        self._measure()

    def _measure(self) -> None:
        scores, weights = self.scores.astype(np.float64), self._row_weights
        losses = self.target.loss.values(scores, self._labels)
        self._losses.append(float(weights @ losses - self._least_loss))
        predicted = self.target.predictions(scores)
        level = 1.0 if self.plan.repeats_lightgbm else self.target.imbalance(predicted, weights)
        predicted *= level / self.target.deviation
        weighted, total = weights * predicted, weights.sum()
        sums = self._cells.sums(weighted)[:-1, 0]
        self.means = sums / np.where(self._totals > 0, self._totals, np.nan)
        predicted -= weighted.sum() / total
        self.spread = float(np.sqrt(weights @ predicted**2 / total))

    def record(self) -> None:
        self._look()
        self._measure()
        self._means.append(self.means)
        present = self._totals > 0
        # A weak model's scores fill few of the plan's bins, which would hide part of the distance.
        grid = ScoreGrid(float(self.scores.mean()), max(float(self.scores.std()) / 3, _LEAST_UNIT))
        counts = self._cells.histogram(grid.bins(self.scores), self._weights)
        below = counts[:-1, 0][present].cumsum(axis=1) / self._totals[present, None]
        self.distances.append(np.ptp(below, axis=0).max() if len(below) > 1 else np.nan)

    @property
    def cut_off(self) -> float:  # type: ignore[override]
        """The median score, at which an adversary's answer is checked."""
        return self.plan.grid.cut_off_selecting(self.histogram, 0.5)

    def separates(self, lowest: float, highest: float) -> bool:
        return bool(lowest < highest)

    def history(self) -> History:
        means = np.array(self._means)[:, self._totals > 0]
        return summarise_numbers(self._losses, means, self.distances)

    def _loss_gain(self, change: Table) -> tuple[Any, Any]:
        return self._losses[-len(self._recent)] - self._losses[-1], self._losses[-1]
