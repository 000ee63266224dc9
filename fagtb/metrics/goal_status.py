"""One word for how a model stands against its goal, on rows that it was not fitted to."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from fagtb.figures import Disparity, DisparityName, GoalStatus
from fagtb.metrics.counts import sum_by_group
from fagtb.metrics.disparities import DISPARITIES, judge
from fagtb.metrics.intervals import Z_95, Floats
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.performance import Flags, Measure, auc
from fagtb.metrics.rates import Averages, rates

GOAL_DISPARITIES: dict[str, tuple[DisparityName, ...]] = {
    "p_rule": ("p_rule",),
    "fpr_fnr": ("fpr_difference", "fnr_difference"),
    "fnr": ("fnr_difference",),
}
# A group's rate is judged when it rests on this many effective rows.
MIN_ROWS = 30
NEAR = 0.03
# A decision is too rare under this share of rows, unless its outcome is about as rare.
_RARE_DECISION, _SHARE_OF_OUTCOME = 0.02, 0.25
_CHANCE_AUC = 0.52


class Standing(NamedTuple):
    """`status` is None without a goal, or when too few groups can be judged to meet it.

    `unchecked` holds the codes of the groups too small to judge, and `figures` the goal's
    disparities between the others, if they are two or more. `why_trivial` is a clause for people.
    """

    status: GoalStatus | None
    unchecked: list[int]
    figures: dict[DisparityName, Disparity]
    why_trivial: str | None


def goal_status(
    decisions: NDArray[Any],
    scores: Floats,
    outcomes: NDArray[Any],
    groups: NDArray[np.integer],
    *,
    goal: Mapping[str, Any] | None,
    weights: Floats | None = None,
    confidence: float | None = None,
    group_count: int | None = None,
) -> Standing:
    """Judge rows with decisions and outcomes of 0 or 1, and group codes with -1 for unknown.

    Only the order of `scores` counts. `group_count` covers groups that have no row here. Weights
    never count for more than their rows. Without a `confidence`, a goal is confirmed when the
    report's own 95% interval is inside it. An unchecked group keeps it from being confirmed.
    """
    selected, positive = decisions.astype(bool), outcomes.astype(bool)
    weights = np.ones(len(scores)) if weights is None else weights / (weights.max() or 1.0)
    trivial = _why_trivial(selected, scores, positive, weights)
    if goal is None:
        return Standing("trivial" if trivial else None, [], {}, trivial)

    codes = groups.astype(np.intp)
    count = int(codes.max(initial=-1)) + 1 if group_count is None else group_count
    events = {
        "selection_rate": (selected, np.ones_like(selected)),
        "fpr": (selected, ~positive),
        "fnr": (~selected, positive),
    }
    figures, unchecked, chance, fewest = {}, set(), 0.0, count
    for name in GOAL_DISPARITIES[goal["metric"]]:
        hit, among = events[DISPARITIES[name].rate]
        sums = (weights * among * hit, weights * among, weights**2 * among)
        hits, trials, squares = (sum_by_group(count, codes, each) for each in sums)
        hit_squares = sum_by_group(count, codes, sums[2] * hit)
        averages = rates(hits, trials, squares, "there are no such rows", hit_squares=hit_squares)
        figures[name], checked = _judge_large_groups(name, averages, goal)
        unchecked |= set(range(count)) - set(checked)
        fewest = min(fewest, len(checked))
        chance += miss_chance(averages.values[checked], averages.sizes[checked], goal)

    if confidence is None:
        sure = all(figure["verdict"] == "within" for figure in figures.values())
    else:
        sure = chance <= 1 - confidence
    measured = fewest >= 2 and all(figure["value"] is not None for figure in figures.values())
    success: GoalStatus = "confirmed" if sure and not unchecked else "met"
    status = _shortfall(list(figures.values())) or (success if measured else None)
    return Standing("trivial" if trivial else status, sorted(unchecked), figures, trivial)


def miss_chance(rates: Floats, sizes: Floats, goal: Mapping[str, Any]) -> float:
    """The chance that true rates miss the goal, at most: the sum over ordered pairs of groups."""
    # Agresti and Coull's variance, which is not 0 at a rate of 0 or 1.
    padded = (rates * sizes + 2) / (sizes + 4)
    variances = padded * (1 - padded) / sizes
    ratio, gap = goal.get("min_ratio", 1.0), goal.get("max_gap", 0.0)
    slack = rates[:, None] - ratio * rates + gap
    chances = ndtr(-slack / np.sqrt(variances[:, None] + ratio**2 * variances))
    return float(chances.sum() - np.trace(chances))


def _judge_large_groups(
    name: DisparityName, averages: Averages, goal: Mapping[str, Any]
) -> tuple[Disparity, list[int]]:
    """One disparity, and the groups that are large enough to judge."""
    options = ReportOptions(**{key: goal[key] for key in ("min_ratio", "max_gap") if key in goal})
    labels = [{"group": str(code)} for code in range(len(averages.sizes) - 1)]
    present = [code for code in range(len(labels)) if not averages.reasons[code]]
    checked = {code for code in present if averages.sizes[code] >= MIN_ROWS - 1e-9}
    if len(checked) < len(present):
        # A small group is large enough when its rows alone establish a miss.
        everyone = judge(DISPARITIES[name], averages, present, labels, options)
        checked |= {labels.index(label) for label in everyone.get("clearest_pair") or []}
        if len(checked) < 2:
            return everyone, sorted(checked)
    return judge(DISPARITIES[name], averages, sorted(checked), labels, options), sorted(checked)


def _shortfall(figures: list[Disparity]) -> GoalStatus | None:
    misses = [
        (abs(figure["value"] - figure["threshold"]), figure["verdict"])
        for figure in figures
        if figure["value"] is not None and not figure["met"]
    ]
    if any(by > NEAR + 1e-12 or verdict == "breach" for by, verdict in misses):
        return "missed"
    return "near" if misses else None


def _why_trivial(selected: Flags, scores: Floats, positive: Flags, weights: Floats) -> str | None:
    total = weights.sum() or 1.0
    share, base = weights @ selected / total, weights @ positive / total
    for decided, happens, who in ((share, base, "nobody"), (1 - share, 1 - base, "everybody")):
        if decided < min(_RARE_DECISION, _SHARE_OF_OUTCOME * happens):
            return f"it selects almost {who} ({share:.1%} of rows)"
    area = auc(scores, positive, weights)
    if isinstance(area, Measure) and area.value < max(_CHANCE_AUC, 0.5 + Z_95 * area.error):
        return f"its scores are no better than chance (AUC {area.value:.2f})"
    return None
