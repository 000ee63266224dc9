"""One growing model and its running scores: all the work that is done row by row."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from fagtb.boosting.cells import Penalty
from fagtb.boosting.inputs import TrainingData
from fagtb.boosting.plan import FitPlan
from fagtb.boosting.sklearn_learners import RegressorSum
from fagtb.model.ensemble import Ensemble

# Rows are taken in blocks whose temporaries stay in the processor's cache.
_BLOCK_ROWS = 49_152
_LARGEST_SEARCHED_MOVE = 4.0
_SMALLEST_SEARCHED_OUTPUT = 1e-4  # Smaller outputs are mostly rounding.
# Multipliers cannot follow trees that each move the scores further than this.
_LARGEST_STEERED_GAMMA = 0.3


class Learner(Protocol):
    def grow(
        self, gradients: NDArray[np.float32], hessians: NDArray[np.float32], out: NDArray[Any]
    ) -> None:
        """Fit -gradients / hessians, weighted by the hessians; write every row's output."""

    def finish(self, base_score: float, gammas: Sequence[float]) -> Ensemble | RegressorSum:
        """The fitted model."""


class Workspace:
    """Arrays that the models of one fit share."""

    def __init__(self, data: TrainingData, plan: FitPlan) -> None:
        rows = len(data.labels)
        self.data, self.plan = data, plan
        # Unsteered, weights keep their scale as in LightGBM, unless no leaf could be heavy enough.
        self.weights = data.weights
        if data.weights is not None and (plan.goal is not None or data.weights.mean() < 0.1):
            self.weights = data.weights / data.weights.mean()
        self.base_score = plan.loss.base_score(data.labels, data.weights)
        # Plain boosting repeats LightGBM's own arithmetic; a binned penalty needs only float32.
        self.dtype: Any = np.float64 if plan.goal is None and plan.adversary is None else np.float32
        self.gradients = np.empty(rows, dtype=np.float32)
        self.hessians = np.empty(rows, dtype=np.float32)
        # A tree's outputs can overwrite the gradients that it has finished with.
        self.outputs = self.gradients if self.dtype is np.float32 else np.empty(rows)
        self.blocks = [slice(start, start + _BLOCK_ROWS) for start in range(0, rows, _BLOCK_ROWS)]


class GrowingModel:
    """Rows that it holds out keep their place in the data, with no gradient and no weight."""

    def __init__(self, space: Workspace, learner: Learner, held_out: NDArray[np.intp]) -> None:
        self._space = space
        self._learner = learner
        self.held_out = held_out
        self.scores = np.full(len(space.outputs), space.base_score, dtype=space.dtype)
        self._gammas: list[float] = []

    def add_tree(self, penalty_slopes: Penalty, gamma: float | None) -> float:
        """Add a tree with this weight, or with one that is searched for, and return the weight."""
        space = self._space
        slopes = space.data.cells.tables(penalty_slopes, np.float32)
        for block in space.blocks:
            self._write_derivatives(block, slopes)
        space.gradients[self.held_out] = space.hessians[self.held_out] = 0
        self._learner.grow(space.gradients, space.hessians, out=space.outputs)
        if gamma is None:
            gamma = self._search_gamma(penalty_slopes)
        space.outputs *= gamma
        self.scores += space.outputs
        self._gammas.append(gamma)
        return gamma

    def finish(self, rounds_kept: int) -> Ensemble | RegressorSum:
        """The fitted model. Trees past `rounds_kept` stay in it with no weight."""
        gammas = self._gammas[:rounds_kept] + [0.0] * (len(self._gammas) - rounds_kept)
        return self._learner.finish(self._space.base_score, gammas)

    def _write_derivatives(self, block: slice, slopes: list[NDArray[np.float32]]) -> None:
        space, scores = self._space, self.scores[block]
        gradients, hessians = space.plan.loss.derivatives(scores, space.data.labels[block])
        if not space.plan.newton:
            hessians = np.ones_like(scores)
        elif space.plan.adversary and space.plan.adversary.damping:
            hessians += space.plan.adversary.damping
        if slopes:
            gradients += space.data.cells.take(block).look_up(slopes, space.plan.grid.bins(scores))
        if space.weights is not None:
            gradients *= space.weights[block]
            hessians *= space.weights[block]
        space.gradients[block], space.hessians[block] = gradients, hessians

    def _search_gamma(self, penalty_slopes: Penalty) -> float:
        """The γ ≥ 0 that minimises the prediction loss plus the penalty on the fitted rows."""
        space, labels = self._space, self._space.data.labels
        weights = np.ones(len(labels)) if space.weights is None else space.weights.copy()
        weights[self.held_out] = 0
        outputs = space.outputs.astype(np.float64)
        largest = np.abs(outputs).max()
        if largest < _SMALLEST_SEARCHED_OUTPUT:
            return 0.0
        grid, cells = space.plan.grid, space.data.cells
        slopes = [table / grid.bins_per_unit for table in cells.tables(penalty_slopes, np.float64)]
        at_lower_edges = [table.cumsum(axis=-1) - table for table in slopes]

        def objective(gamma: float) -> float:
            scores = self.scores + gamma * outputs
            loss = weights @ space.plan.loss.values(scores, labels)
            if slopes:
                bins, into_bin = grid.bins(scores), grid.positions(scores) % 1
                inside = into_bin * cells.look_up(slopes, bins)
                loss += weights @ (cells.look_up(at_lower_edges, bins) + inside)
            return float(loss)

        # The penalty is not convex and a pure leaf has no minimum, so the search is bounded.
        limit = _LARGEST_SEARCHED_MOVE / largest
        if space.plan.goal is not None:
            limit = min(limit, _LARGEST_STEERED_GAMMA)
        options = {"xatol": 1e-4 * limit}
        best = minimize_scalar(objective, bounds=(0, limit), method="bounded", options=options)
        return float(best.x) if best.fun < objective(0) else 0.0
