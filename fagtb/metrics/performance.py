"""How well scores and decisions predict outcomes.

A measure comes with each row's influence on it. The squares of those sum to its variance, and two
models' influences on the same rows subtract, which gives a paired interval. Weights never count
for more than their rows.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fagtb.figures import Estimate
from fagtb.metrics.intervals import Z_95, Floats, wilson
from fagtb.metrics.rates import estimate

Flags = NDArray[np.bool_]

_CALIBRATION_BINS = 10
# By decision, then by outcome.
_KINDS = (("true_negative", "false_negative"), ("false_positive", "true_positive"))
_EPSILON = float(np.finfo(np.float64).eps)


class Measure(NamedTuple):
    """`trials` is set for a measure from 0 to 1: the rows of a rate that would be as precise.

    `bias` is how much noise alone may have added to the value.
    """

    value: float
    influence: Floats
    trials: float | None = None
    least: float = -np.inf
    bias: float = 0.0
    most: float = np.inf

    @property
    def error(self) -> float:
        return float(np.sqrt(self.influence @ self.influence))


# A measure, or the reason why it is undefined.
Measured = Measure | str


def measures(
    scores: Floats,
    selected: Flags,
    positive: Flags,
    weights: Floats,
    payoffs: Mapping[Any, float] | None = None,
) -> dict[str, Measured]:
    """Every measure of probabilities and their decisions. A payoff is the mean over rows."""
    rows = row_losses(scores, selected, positive, payoffs)
    area, separation = _ranking(scores, positive, weights)
    return {
        "auc": area,
        "ks": separation,
        "log_loss": mean(rows["log_loss"], weights, least=0.0),
        "brier": mean(rows["brier"], weights, least=0.0),
        "calibration_error": _calibration_error(scores, positive, weights),
        "selection_rate": rate(selected, weights),
        "precision": rate(positive, weights * selected, "no row is selected"),
        "payoff": mean(rows["payoff"], weights) if payoffs else "no payoffs were given",
    }


def row_losses(
    scores: Floats, selected: Flags, positive: Flags, payoffs: Mapping[Any, float] | None
) -> dict[str, Floats]:
    """Each row's part in the measures that are plain means."""
    chances = np.clip(np.where(positive, scores, 1 - scores), _EPSILON, 1)
    rows = {"log_loss": -np.log(chances), "brier": (scores - positive) ** 2}
    if payoffs:
        values = np.array([[payoffs.get(kind, 0.0) for kind in row] for row in _KINDS])
        rows["payoff"] = values[selected.astype(np.intp), positive.astype(np.intp)]
    return rows


def mean(values: Floats, weights: Floats, least: float = -np.inf) -> Measured:
    if np.count_nonzero(weights) < 2:
        return "there are too few rows"
    return average(values, weights)._replace(least=least)


def average(values: Floats, weights: Floats) -> Measure:
    """Of one row or more."""
    shares = weights / weights.sum()
    value = float(shares @ values)
    return Measure(value, shares * (values - value))


def rate(hits: Flags, weights: Floats, when_empty: str = "there are no rows") -> Measured:
    if not weights.any():
        return when_empty
    shares = weights / weights.sum()
    value = min(float(weights @ hits / weights.sum()), 1.0)
    return Measure(value, shares * (hits - value), trials=1 / float(shares @ shares))


def auc(scores: Floats, positive: Flags, weights: Floats) -> Measured:
    return _ranking(scores, positive, weights)[0]


def interval(measured: Measured) -> Estimate:
    """With its 95% interval: Wilson's where it has `trials`, else the normal one."""
    if isinstance(measured, str):
        return {"value": None, "reason": measured}
    value, margin = measured.value, Z_95 * measured.error
    low, high = value - margin, value + margin
    if measured.trials is not None:
        trials = np.array(measured.trials)
        low, high = map(float, wilson(value * trials, trials))
    return estimate(value, max(low - measured.bias, measured.least), min(high, measured.most))


def difference(after: Measured, before: Measured) -> Estimate:
    """One model's measure less another's on the same rows, with its paired 95% interval."""
    if isinstance(after, str) or isinstance(before, str):
        return interval(after if isinstance(after, str) else before)
    influence = after.influence - before.influence
    value, margin = after.value - before.value, Z_95 * float(np.sqrt(influence @ influence))
    return estimate(value, value - margin - after.bias, value + margin + before.bias)


def _ranking(scores: Floats, positive: Flags, weights: Floats) -> tuple[Measured, Measured]:
    """The area under the ROC curve, with DeLong's variance, and the two-sample KS statistic."""
    if not (weights[positive].any() and weights[~positive].any()):
        return ("the rows do not have both outcomes",) * 2
    ranks = np.unique(scores, return_inverse=True)[1]
    good, bad = (side / side.sum() for side in (weights * positive, weights * ~positive))
    good_at, bad_at = np.bincount(ranks, good), np.bincount(ranks, bad)
    good_up_to, bad_up_to = np.cumsum(good_at), np.cumsum(bad_at)
    fewest = 1 / max(float(good @ good), float(bad @ bad))

    def bounded(value: float, influence: Floats) -> Measure:
        value, variance = min(max(value, 0.0), 1.0), float(influence @ influence)
        # A few rows that happen to be ranked perfectly have no variance, and prove little.
        trials = value * (1 - value) / variance if variance > 1e-20 else fewest
        return Measure(value, influence, trials=max(trials, 1.0))

    beaten, beaten_by = (bad_up_to - bad_at / 2)[ranks], (1 - good_up_to + good_at / 2)[ranks]
    area = float(good @ beaten)
    widest = int(np.abs(bad_up_to - good_up_to).argmax())
    gap, below = float(bad_up_to[widest] - good_up_to[widest]), ranks <= widest
    on_gap = bad * (below - bad_up_to[widest]) - good * (below - good_up_to[widest])
    return (
        bounded(area, good * (beaten - area) + bad * (beaten_by - area)),
        bounded(abs(gap), np.sign(gap) * on_gap),
    )


def _calibration_error(scores: Floats, positive: Flags, weights: Floats) -> Measured:
    """The mean gap between scores and outcome rates, over bins of equal width."""
    bins = np.searchsorted(np.linspace(0, 1, _CALIBRATION_BINS + 1)[1:-1], scores)
    residuals = positive - scores
    signs = np.sign(np.bincount(bins, weights * residuals))
    measured = mean(signs[bins] * residuals, weights, least=0.0)
    if isinstance(measured, str):
        return measured
    errors = np.sqrt(np.bincount(bins, (weights / weights.sum() * residuals) ** 2))
    # Even perfect scores leave each bin a gap, whose mean is this multiple of its standard error.
    return measured._replace(bias=float(np.sqrt(2 / np.pi) * errors.sum()))
