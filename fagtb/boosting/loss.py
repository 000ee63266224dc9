"""What boosting minimises, apart from fairness."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_LARGEST_LOG_ODDS = 30
_LARGEST_LOG = 50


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


class NumericLoss(Loss, Protocol):
    """Half a deviance, less a term of the label alone. Hessians are `caution` times too large."""

    caution: float

    def predictions(self, scores: Array) -> Array:
        """The expected labels."""

    def least_values(self, labels: Array) -> Array:
        """Each row's loss if it were predicted exactly."""

    def curvatures(self, scores: Array) -> Array:
        """The loss's second derivative where labels are as predicted."""


class SquaredError:
    caution = 1.0

    def base_score(self, labels: Array, weights: Array | None) -> float:
        return float(np.average(labels, weights=weights))

    def predictions(self, scores: Array) -> Array:
        return scores

    def values(self, scores: Array, labels: Array) -> Array:
        return np.asarray((scores - labels) ** 2 / 2)

    def least_values(self, labels: Array) -> Array:
        return np.zeros_like(labels)

    def derivatives(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        return np.subtract(scores, labels, dtype=scores.dtype), np.ones_like(scores)

    def curvatures(self, scores: Array) -> Array:
        return np.ones_like(scores)


class TweedieLoss:
    """Scores are logarithms. A `power` of 1 is Poisson's loss, and 2 is the gamma's."""

    def __init__(self, power: float) -> None:
        self._power = power
        # As in LightGBM, which shortens Poisson's steps since they can overshoot.
        self.caution = float(np.exp(0.7)) if power == 1 else 1.0

    def base_score(self, labels: Array, weights: Array | None) -> float:
        return float(np.log(np.average(labels, weights=weights)))

    def predictions(self, scores: Array) -> Array:
        return self._raised(scores, 1.0)

    def values(self, scores: Array, labels: Array) -> Array:
        # The integral of each of the gradient's two terms.
        of_mean, of_label = (
            self._raised(scores, exponent) / exponent if exponent else scores
            for exponent in (2 - self._power, 1 - self._power)
        )
        return np.asarray(of_mean - labels * of_label)

    def least_values(self, labels: Array) -> Array:
        return np.where(labels > 0, self.values(np.log(labels + (labels == 0)), labels), 0)

    def derivatives(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        of_mean, of_label = self.curvatures(scores), self._raised(scores, 1 - self._power)
        of_label *= labels
        hessians = (2 - self._power) * self.caution * of_mean + (self._power - 1) * of_label
        return of_mean - of_label, hessians

    def curvatures(self, scores: Array) -> Array:
        return self._raised(scores, 2 - self._power)

    @staticmethod
    def _raised(scores: Array, exponent: float) -> Array:
        """The predictions to this power."""
        if exponent == 0:
            return np.ones_like(scores)
        return np.asarray(np.exp(exponent * scores.clip(-_LARGEST_LOG, _LARGEST_LOG)))
