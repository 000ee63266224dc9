"""What boosting minimises, apart from fairness."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_LARGEST_LOG_ODDS = 30


class Loss(Protocol):
    """Scores are raw: the sum of the trees, before any link."""

    def base_score(self, labels: Array, weights: Array | None) -> float:
        """The best constant score."""

    def values(self, scores: Array, labels: Array) -> Array:
        """Each row's loss."""

    def derivatives(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        """Each row's gradient and hessian, in the precision of `scores`."""


class LogLoss:
    """For two labels, each with its class weight. Scores are log-odds."""

    def __init__(self, class_weights: NDArray[np.float64]) -> None:
        self._class_weights = class_weights
        self._is_weighted = bool((class_weights != 1).any())

    def base_score(self, labels: Array, weights: Array | None) -> float:
        totals = np.bincount(labels, weights) * self._class_weights
        return float(np.log(totals[1] / totals[0]))

    def values(self, scores: Array, labels: Array) -> Array:
        losses = np.logaddexp(0, np.where(labels, -scores, scores))
        return np.asarray(self._class_weights.take(labels) * losses)

    def derivatives(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        odds_against = np.exp(-scores.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
        probabilities = 1 / (1 + odds_against)
        gradients, hessians = probabilities - labels, odds_against * probabilities**2
        if self._is_weighted:
            class_weights = self._class_weights.take(labels)
            gradients *= class_weights
            hessians *= class_weights
        return gradients, hessians
