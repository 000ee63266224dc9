"""How well scores predict numbers. Both are per unit of exposure, which is among the weights."""

import numpy as np
from scipy.special import xlogy

from fagtb.metrics.intervals import Floats
from fagtb.metrics.performance import Measure, Measured, mean

_NO_DEVIANCE = "an outcome or a score is outside the range of the loss"


def regression_measures(
    scores: Floats, outcomes: Floats, weights: Floats, power: float = 0.0
) -> dict[str, Measured]:
    """`power` is the loss's in Tweedie's family: 0 for squared error, 1 Poisson and 2 gamma."""
    means = {
        name: _NO_DEVIANCE if values is None else mean(values, weights)
        for name, values in row_errors(scores, outcomes, power).items()
    }
    for name in ("mae", "deviance"):
        if isinstance(measured := means[name], Measure):
            means[name] = measured._replace(least=0.0)
    return {
        "r2": explained(scores, outcomes, weights, 0.0),
        "rmse": _root(mean((scores - outcomes) ** 2, weights)),
        "deviance_explained": explained(scores, outcomes, weights, power),
        **means,
    }


def row_errors(scores: Floats, outcomes: Floats, power: float) -> dict[str, Floats | None]:
    """Each row's part in the measures that are plain means."""
    return {
        "mae": np.abs(scores - outcomes),
        "deviance": deviances(scores, outcomes, power),
        "mean_score": scores,
        "mean_error": scores - outcomes,
    }


def explained(scores: Floats, outcomes: Floats, weights: Floats, power: float) -> Measured:
    """The share of the deviance about the outcomes' mean that the scores take away."""
    if isinstance(centre := mean(outcomes, weights), str):
        return centre
    if np.ptp(outcomes[weights > 0]) == 0:
        return "the outcomes do not vary"
    # The mean is the best constant, so to first order its own error adds nothing.
    left, whole = (
        _NO_DEVIANCE if (rows := deviances(each, outcomes, power)) is None else mean(rows, weights)
        for each in (scores, np.full(len(scores), centre.value))
    )
    if isinstance(left, str) or isinstance(whole, str):
        return _NO_DEVIANCE
    if not whole.value > 0:
        return "the outcomes do not vary"
    share = left.value / whole.value
    return Measure(1 - share, (share * whole.influence - left.influence) / whole.value, most=1.0)


def deviances(scores: Floats, outcomes: Floats, power: float) -> Floats | None:
    """Each row's, or None if any has none."""
    if power == 0:
        return (scores - outcomes) ** 2
    if np.any(scores <= 0) or np.any(outcomes < 0 if power < 2 else outcomes <= 0):
        return None
    ratios = outcomes / scores
    if power == 1:
        halves = xlogy(ratios, ratios) - ratios + 1
    elif power == 2:
        halves = ratios - 1 - np.log(ratios)
    else:
        halves = (ratios ** (2 - power) / (2 - power) - ratios) / (1 - power) + 1 / (2 - power)
    return np.asarray(2 * scores ** (2 - power) * np.maximum(halves, 0))


def deviation(values: Floats, weights: Floats) -> float:
    shares = weights / (weights.sum() or 1.0)
    return float(np.sqrt(shares @ (values - shares @ values) ** 2))


def _root(squared: Measured) -> Measured:
    if isinstance(squared, str):
        return squared
    value = float(np.sqrt(squared.value))
    return Measure(value, squared.influence / (2 * value or 1.0), least=0.0)
