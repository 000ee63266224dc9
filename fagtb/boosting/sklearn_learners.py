"""Any scikit-learn regressor as a weak learner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.validation import has_fit_parameter

from fagtb.boosting.inputs import TrainingData
from fagtb.boosting.plan import TreePlan
from fagtb.errors import InputError
from fagtb.model.ensemble import LEAF, Ensemble


@dataclass(frozen=True)
class RegressorSum:
    """A fitted model whose weak learners are not trees: it predicts, but has no saved form."""

    base_score: float
    gammas: Sequence[float]
    regressors: Sequence[Any]

    def raw_scores(self, matrix: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
        scores = np.full(len(matrix), self.base_score)
        for gamma, regressor in zip(self.gammas, self.regressors, strict=True):
            scores += gamma * regressor.predict(matrix).ravel()
        return scores


def make_regressor(weak_learner: Any, data: TrainingData, plan: TreePlan) -> Any:
    """The unfitted regressor that each round clones."""
    if isinstance(weak_learner, str):
        regressor = DecisionTreeRegressor(
            max_leaf_nodes=plan.num_leaves,
            max_depth=plan.max_depth,
            min_samples_leaf=plan.min_samples_leaf,
        )
    else:
        regressor = clone(weak_learner)
    name = type(regressor).__name__
    if any(data.monotone):
        if "monotonic_cst" not in regressor.get_params():
            raise InputError(f"weak_learner {name} cannot keep monotone_constraints")
        regressor.set_params(monotonic_cst=list(data.monotone))
    weighted = data.weights is not None or (data.class_weights != 1).any()
    if weighted and not has_fit_parameter(regressor, "sample_weight"):
        raise InputError(f"weak_learner {name} takes no sample_weight, so rows cannot be weighted")
    return regressor


class RegressorLearner:
    """If the regressor takes no weights, each hessian is `curvature`, or else their mean."""

    def __init__(
        self, regressor: Any, matrix: NDArray[Any], curvature: float | None, seed: int
    ) -> None:
        self._regressor = regressor
        self._matrix = matrix
        self._curvature = curvature
        self._rng = np.random.default_rng(seed)
        self._fitted: list[Any] = []

    def grow(
        self, gradients: NDArray[np.float32], hessians: NDArray[np.float32], out: NDArray[Any]
    ) -> None:
        regressor = clone(self._regressor)
        for name, value in regressor.get_params().items():
            if name.endswith("random_state") and value is None:
                regressor.set_params(**{name: int(self._rng.integers(2**31))})
        rows = slice(None) if hessians.all() else hessians > 0
        weights = hessians[rows].astype(np.float64)
        weighting = {"sample_weight": weights / weights.mean()}
        if not has_fit_parameter(regressor, "sample_weight"):
            weights[:], weighting = self._curvature or weights.mean(), {}
        try:
            regressor.fit(self._matrix[rows], -gradients[rows] / weights, **weighting)
        except ValueError as error:
            raise InputError(f"weak_learner {type(regressor).__name__} failed: {error}") from error
        out[:] = regressor.predict(self._matrix).ravel()
        self._fitted.append(regressor)

    def finish(self, base_score: float, gammas: Sequence[float]) -> Ensemble | RegressorSum:
        if not isinstance(self._regressor, DecisionTreeRegressor):
            return RegressorSum(base_score, gammas, self._fitted)
        trees = [read_tree(regressor.tree_) for regressor in self._fitted]
        return Ensemble.join(base_score, gammas, trees, float32_inputs=True)


def read_tree(tree: Any) -> dict[str, Any]:
    is_leaf = tree.children_left < 0
    return {
        "feature": np.where(is_leaf, LEAF, tree.feature),
        "threshold": np.where(is_leaf, 0, tree.threshold),
        "left": tree.children_left,
        "right": tree.children_right,
        "missing_left": np.where(is_leaf, 0, tree.missing_go_to_left),
        "value": np.where(is_leaf, tree.value[:, 0, 0], 0),
        "count": tree.n_node_samples,
        "is_categorical": np.zeros(tree.node_count),
        "category_counts": np.zeros(tree.node_count),
        "category_codes": [],
    }
