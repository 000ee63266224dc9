"""A numeric label: its checks, and the scale on which it is boosted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.boosting.loss import NumericLoss, SquaredError, TweedieLoss
from fagtb.boosting.params import RegressorParams
from fagtb.errors import InputError

Floats = NDArray[np.float64]
# From a position to the words for it.
Where = Callable[[int], str]

_ROW = "row {}".format
_LARGEST_LABEL = 1e150
# Outside this range of the mean, a log link's hessians are too small or too large to grow trees.
_UNSCALED_MEANS = 1e-3, 1e9


@dataclass(frozen=True)
class NumericTarget:
    """Training sees (label - `origin`) / `scale`, so that its settings suit labels in any unit.

    `deviation` is the label's standard deviation, and `raw_deviation` the same on the scale of
    raw scores. `raw_spread` is a like figure that a few wild labels do not inflate.
    """

    loss: NumericLoss
    mean: float
    origin: float
    scale: float
    deviation: float
    raw_deviation: float
    raw_spread: float

    @classmethod
    def of(cls, labels: Floats, weights: Any, params: RegressorParams) -> "NumericTarget":
        mean = float(np.average(labels, weights=weights))
        spread = float(np.average(np.abs(labels - mean), weights=weights)) or abs(mean) or 1.0
        squares = ((labels - mean) / spread) ** 2
        deviation = spread * (float(np.sqrt(np.average(squares, weights=weights))) or 1.0)
        if params.loss == "squared_error":
            return cls(SquaredError(), mean, mean, deviation, deviation, 1.0, spread / deviation)
        # LightGBM regularises categories in the hessians' units, so plain boosting keeps them.
        as_given = params.constraint is None and _UNSCALED_MEANS[0] < mean < _UNSCALED_MEANS[1]
        powers = {"poisson": 1.0, "gamma": 2.0, "tweedie": params.tweedie_variance_power}
        loss, scale = TweedieLoss(powers[params.loss]), 1.0 if as_given else mean
        return cls(loss, mean, 0.0, scale, deviation, deviation / mean, min(spread / mean, 1.0))

    def scaled(self, labels: Floats) -> Floats:
        return (labels - self.origin) / self.scale

    def unscaled(self, labels: Floats) -> Floats:
        return self.origin + self.scale * labels

    def predictions(self, raw_scores: NDArray[Any]) -> Floats:
        """In the label's own units."""
        return self.unscaled(self.loss.predictions(np.asarray(raw_scores, dtype=np.float64)))

    def imbalance(self, predictions: Floats, weights: Any) -> float:
        """The factor by which predictions fall short of the labels' total.

        With a log link, trees that fit noise lower the total, by a fifth on heavy-tailed claims.
        """
        if isinstance(self.loss, SquaredError):
            return 1.0
        return self.mean / float(np.average(predictions, weights=weights))

    def restoring(self) -> tuple[float, float]:
        """The offset and the factor that take raw scores back to the label's own units."""
        if isinstance(self.loss, SquaredError):
            return self.origin, self.scale
        return float(np.log(self.scale)), 1.0


def check_labels(
    labels: Floats,
    params: RegressorParams,
    weights: Floats | None = None,
    name: str = "y",
    where: Where = _ROW,
) -> None:
    """Refuse numbers that the loss or the goal cannot take."""
    loss = f'loss="{params.loss}"'
    rules = [(~(np.abs(labels) < _LARGEST_LABEL), "training needs finite labels under 1e150")]
    if params.loss == "gamma":
        rules.append((labels <= 0, f'{loss} needs labels above zero; "tweedie" takes zeros too'))
    elif params.loss != "squared_error":
        rules.append((labels < 0, f'{loss} takes no negative label; "squared_error" does'))
    elif params.min_ratio is not None:
        rules.append((labels < 0, "min_ratio takes no negative label; max_mean_gap does"))
    for wrong, rule in rules:
        _refuse(wrong, labels, name, where, rule)
    counted = labels if weights is None else labels[weights > 0]
    if not counted.any() and (params.loss != "squared_error" or params.min_ratio):
        needs = "min_ratio" if params.loss == "squared_error" else loss
        raise InputError(f"{name} is 0 in every row, and {needs} needs some labels above zero")


def check_exposure(
    exposure: Floats, labels: Floats, name: str = "exposure", where: Where = _ROW
) -> None:
    wrong = ~(np.isfinite(exposure) & (exposure > 0))
    _refuse(wrong, exposure, name, where, "an exposure must be a finite number above zero")
    wrong = np.abs(labels) / _LARGEST_LABEL >= exposure
    _refuse(wrong, exposure, name, where, "the label per unit of exposure must be under 1e150")


def _refuse(wrong: NDArray[np.bool_], values: Floats, name: str, where: Where, rule: str) -> None:
    if wrong.any():
        row, others = int(wrong.argmax()), int(wrong.sum()) - 1
        found = "missing" if np.isnan(values[row]) else f"{values[row]:g}"
        more = f" (and {others:,} more)" if others else ""
        raise InputError(f"{name} is {found} at {where(row)}{more}, but {rule}")
