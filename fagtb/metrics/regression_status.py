"""How a regression model stands against its goal, in the words that a classifier's status has."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import kolmogi

from fagtb.figures import Disparity, Verdict
from fagtb.metrics.disparities import REGRESSION_DISPARITIES, with_verdict
from fagtb.metrics.goal_status import (
    MIN_ROWS,
    Grouping,
    Standing,
    averages_by_code,
    judge_large_groups,
    status_of,
)
from fagtb.metrics.intervals import ALPHA, Z_95, Floats
from fagtb.metrics.linear_weights import linear_weights
from fagtb.metrics.means import MeanScores
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.rates import estimate
from fagtb.metrics.rows import Rows
from fagtb.probabilities import GroupProbabilities

_CHANCE_CORRELATION = 0.02
# Outcomes that follow predictions this many times over show that those were shrunk. A model
# without a goal gains nothing by that, and may only have stopped early.
_SHRUNK, _SHRUNK_WITHOUT_GOAL = 1.5, 4.0
# Distributions are compared at every score, unless pairs of groups times scores would pass this.
_MOST_COMPARISONS = 50_000_000


def regression_status(
    scores: Floats,
    outcomes: Floats,
    groups: Grouping,
    *,
    goal: Mapping[str, Any] | None,
    weights: Floats | None = None,
    group_count: int | None = None,
) -> Standing:
    """As `goal_status`. Scores and outcomes are per unit of exposure, which is among the weights.

    The one figure is named after the goal's metric. A `mean_gap` is in standard deviations of
    these outcomes.
    """
    weights = np.ones(len(scores)) if weights is None else weights / (weights.max() or 1.0)
    unit = _deviation(outcomes, weights) or 1.0
    scores, outcomes = scores / unit, outcomes / unit
    trivial = _why_trivial(scores, outcomes, weights, _SHRUNK if goal else _SHRUNK_WITHOUT_GOAL)
    if goal is None:
        return Standing("trivial" if trivial else None, [], {}, trivial)

    # Sums of squares lose a small spread about a large mean, which a gap does not depend on.
    is_ratio = "min_ratio" in goal
    rows = Rows.of_numbers(scores if is_ratio else scores - scores[:1].sum())
    rows = replace(rows, weights=weights, weights_are_counts=False)
    averages, codes, count = averages_by_code(rows, groups, group_count)
    means = averages["mean_score"]
    assert isinstance(means, MeanScores)
    if goal["metric"] == "ks_distance":
        sizes = zip(codes, means.sizes.tolist(), means.reasons, strict=False)
        checked = [code for code, size, reason in sizes if size >= MIN_ROWS - 1e-9 and not reason]
        figure = _ks_distance(scores, weights, groups, checked, goal["max_gap"])
    else:
        if is_ratio:
            metric, means = REGRESSION_DISPARITIES["mean_score_ratio"], means.positive()
            options = ReportOptions(min_ratio=goal["min_ratio"])
        else:
            metric = REGRESSION_DISPARITIES["standardized_mean_difference"]
            options = ReportOptions(max_standardized_gap=goal["max_gap"])
            means = replace(means, least=means.least - np.inf, most=means.most + np.inf)
        figure, places = judge_large_groups(metric, means, codes, options)
        checked = [codes[place] for place in places]
    unchecked = sorted(set(range(count)) - set(checked))
    status = status_of([figure], figure["verdict"] == "within" and not unchecked, len(checked))
    return Standing("trivial" if trivial else status, unchecked, {goal["metric"]: figure}, trivial)


def _ks_distance(
    scores: Floats, weights: Floats, groups: Grouping, checked: list[int], limit: float
) -> Disparity:
    """The largest over pairs of groups, with Kolmogorov's band for all pairs together."""
    if len(checked) < 2:
        reason = "fewer than two groups have enough rows"
        return with_verdict({"value": None, "reason": reason}, "undefined", limit)
    distinct, ranks = np.unique(scores, return_inverse=True)
    points = min(len(distinct), _MOST_COMPARISONS // len(checked) ** 2)
    ranks = ranks * points // len(distinct)
    if isinstance(groups, GroupProbabilities):
        shares = linear_weights(groups, weights).weights[:, checked].T * weights
        shares /= shares.sum(axis=1, keepdims=True)
        below = np.array([np.bincount(ranks, own, points) for own in shares])
        products = shares @ shares.T
    else:
        members = [np.flatnonzero(groups == code) for code in checked]
        parts = [weights[rows] / weights[rows].sum() for rows in members]
        pairs = zip(members, parts, strict=True)
        below = np.array([np.bincount(ranks[rows], own, points) for rows, own in pairs])
        products = np.diag([own @ own for own in parts])
    below = below.cumsum(axis=1)
    distances = np.array([np.abs(below - own).max(axis=1) for own in below]).clip(0, 1)
    variances = np.add.outer(np.diag(products), np.diag(products)) - 2 * products
    margins = kolmogi(2 * ALPHA / (len(checked) * (len(checked) - 1))) * np.sqrt(variances.clip(0))
    value, low, high = (float((distances + side * margins).max()) for side in (0, -1, 1))
    verdict: Verdict = "breach" if low > limit else "within" if high <= limit else "inconclusive"
    figure = with_verdict(estimate(value, max(low, 0.0), min(high, 1.0)), verdict, limit)
    figure["met"] = value <= limit
    return figure


def _why_trivial(scores: Floats, outcomes: Floats, weights: Floats, shrunk: float) -> str | None:
    if np.count_nonzero(weights) < 2:
        return None
    if np.ptp(scores[weights > 0]) == 0:
        return "it predicts one value for every row"
    if np.ptp(outcomes[weights > 0]) == 0:
        return "its predictions are no better than the mean, as the outcomes do not vary"
    shares = weights / weights.sum()
    slope, error = _slope(scores, outcomes, shares)
    if slope - Z_95 * error > shrunk:
        return (
            "its predictions are shrunk toward the mean (the outcomes move "
            f"{slope:.3g} times as far as they do)"
        )
    # Ranks, since a few large claims would drown any other sign of skill.
    correlation, error = _slope(_ranks(scores, shares), _ranks(outcomes, shares), shares)
    gains = (outcomes - shares @ outcomes) ** 2 - (outcomes - scores) ** 2
    is_worse = shares @ gains < -Z_95 * np.linalg.norm(shares * (gains - shares @ gains))
    if is_worse or correlation < max(_CHANCE_CORRELATION, Z_95 * error):
        return (
            f"its predictions are no better than the mean (R² {shares @ gains:.3f}, "
            f"rank correlation {correlation:.2f})"
        )
    return None


def _slope(x: Floats, y: Floats, shares: Floats) -> tuple[float, float]:
    """By least squares, with its robust standard error."""
    x, y = x - shares @ x, y - shares @ y
    leverages = shares * x / (shares @ x**2 or 1.0)
    slope = float(leverages @ y)
    return slope, float(np.linalg.norm(leverages * (y - slope * x)))


def _ranks(values: Floats, shares: Floats) -> Floats:
    """Mid-ranks, scaled to a standard deviation of 1."""
    places = np.unique(values, return_inverse=True)[1]
    masses = np.bincount(places, shares)
    ranks = (masses.cumsum() - masses / 2)[places]
    return np.asarray(ranks / (_deviation(ranks, shares) or 1.0))


def _deviation(values: Floats, weights: Floats) -> float:
    shares = weights / (weights.sum() or 1.0)
    return float(np.sqrt(shares @ (values - shares @ values) ** 2))
