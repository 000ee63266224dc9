"""One word for how a model stands against its goal, on rows that it was not fitted to."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from fagtb.figures import Disparity, DisparityName, GoalStatus
from fagtb.groups import Groups
from fagtb.metrics.counts import sum_by_group
from fagtb.metrics.disparities import DISPARITIES, Metric, judge
from fagtb.metrics.engine import group_averages
from fagtb.metrics.intervals import Z_95, Floats
from fagtb.metrics.linear_estimates import LinearEstimator
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.performance import Flags, Measure, auc
from fagtb.metrics.probability_cells import ProbabilityCounts
from fagtb.metrics.rates import Averages, Places, rates
from fagtb.metrics.rows import Rows
from fagtb.probabilities import GroupProbabilities

# Each row's code, with -1 for unknown, or its probabilities, whose columns are then the codes.
Grouping = NDArray[np.integer] | GroupProbabilities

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
    figures: dict[str, Disparity]
    why_trivial: str | None


def goal_status(
    decisions: NDArray[Any],
    scores: Floats,
    outcomes: NDArray[Any],
    groups: Grouping,
    *,
    goal: Mapping[str, Any] | None,
    weights: Floats | None = None,
    confidence: float | None = None,
    group_count: int | None = None,
) -> Standing:
    """Judge rows with decisions and outcomes of 0 or 1.

    Only the order of `scores` counts. `group_count` covers groups that have no row here. Weights
    never count for more than their rows. Without a `confidence`, a goal is confirmed when the
    report's own 95% interval is inside it. An unchecked group keeps it from being confirmed.
    """
    selected, positive = decisions.astype(bool), outcomes.astype(bool)
    weights = np.ones(len(scores)) if weights is None else weights / (weights.max() or 1.0)
    trivial = _why_trivial(selected, scores, positive, weights)
    if goal is None:
        return Standing("trivial" if trivial else None, [], {}, trivial)

    options = ReportOptions(**{key: goal[key] for key in ("min_ratio", "max_gap") if key in goal})
    names = GOAL_DISPARITIES[goal["metric"]]
    if isinstance(groups, GroupProbabilities):
        unscored = np.full(len(scores), np.nan)
        rows = Rows(selected.view(np.int8), positive.view(np.int8), unscored, weights, None, False)
        by_rate, codes, count = averages_by_code(rows, groups, None)
    else:
        count = int(groups.max(initial=-1)) + 1 if group_count is None else group_count
        codes = list(range(count))
        by_rate = {
            rate: _rates(rate, selected, positive, weights, groups.astype(np.intp), count)
            for rate in (DISPARITIES[name].rate for name in names)
        }
    figures: dict[str, Disparity] = {}
    unchecked, chance, fewest = set(), 0.0, count
    for name in names:
        averages = by_rate[DISPARITIES[name].rate]
        figures[name], places = judge_large_groups(DISPARITIES[name], averages, codes, options)
        unchecked |= set(range(count)) - {codes[place] for place in places}
        fewest = min(fewest, len(places))
        linked = averages.correlations
        among = None if linked is None else linked[np.ix_(places, places)]
        chance += miss_chance(averages.values[places], averages.sizes[places], goal, among)

    if confidence is None:
        sure = all(figure["verdict"] == "within" for figure in figures.values())
    else:
        sure = chance <= 1 - confidence
    status = status_of(list(figures.values()), sure and not unchecked, fewest)
    return Standing("trivial" if trivial else status, sorted(unchecked), figures, trivial)


def averages_by_code(
    rows: Rows, groups: Grouping, group_count: int | None
) -> tuple[dict[str, Averages], list[int], int]:
    """The report's rates and means, the code of each group in them, and the number of codes."""
    options = ReportOptions(regression=rows.numbers is not None)
    if isinstance(groups, GroupProbabilities):
        counts = ProbabilityCounts.from_rows(rows, groups)
        counted, order = counts.weighted_counts(options.regression)
        estimator = LinearEstimator(counts, order)
        weighted = group_averages(counted, options, None, ())
        averages = {name: estimator.estimate(name, each) for name, each in weighted.items()}
        return averages, order.tolist(), len(groups.names)
    count = int(groups.max(initial=-1)) + 1 if group_count is None else group_count
    values = tuple((str(code),) for code in range(count))
    counted = rows.count(Groups(("group",), values, groups.astype(np.int32)))
    codes = [int(code) for (code,) in counted.groups]
    return group_averages(counted, options, None, ()), codes, count


def _rates(
    rate: str, selected: Flags, positive: Flags, weights: Floats, codes: Places, count: int
) -> Averages:
    hit, among = {
        "selection_rate": (selected, np.ones_like(selected)),
        "fpr": (selected, ~positive),
        "fnr": (~selected, positive),
    }[rate]
    sums = (weights * among * hit, weights * among, weights**2 * among)
    hits, trials, squares = (sum_by_group(count, codes, each) for each in sums)
    hit_squares = sum_by_group(count, codes, sums[2] * hit)
    return rates(hits, trials, squares, "there are no such rows", hit_squares=hit_squares)


def miss_chance(
    rates: Floats, sizes: Floats, goal: Mapping[str, Any], correlations: Floats | None = None
) -> float:
    """The chance that true rates miss the goal, at most: the sum over ordered pairs of groups."""
    # Agresti and Coull's variance, which is not 0 at a rate of 0 or 1.
    padded = (rates * sizes + 2) / (sizes + 4)
    variances = padded * (1 - padded) / sizes
    ratio, gap = goal.get("min_ratio", 1.0), goal.get("max_gap", 0.0)
    slack = rates[:, None] - ratio * rates + gap
    of_slack = variances[:, None] + ratio**2 * variances
    if correlations is not None:
        linked = correlations - np.diag(np.diag(correlations))
        of_slack -= 2 * ratio * linked * np.sqrt(np.outer(variances, variances))
    chances = ndtr(-slack / np.sqrt(of_slack))
    return float(chances.sum() - np.trace(chances))


def judge_large_groups(
    metric: Metric, averages: Averages, codes: Sequence[int], options: ReportOptions
) -> tuple[Disparity, list[int]]:
    """One disparity, and the places of the groups that are large enough to judge."""
    labels = [{"group": str(code)} for code in codes]
    present = [code for code in range(len(labels)) if not averages.reasons[code]]
    checked = {code for code in present if averages.sizes[code] >= MIN_ROWS - 1e-9}
    if len(checked) < len(present):
        # A small group is large enough when its rows alone establish a miss.
        everyone = judge(metric, averages, present, labels, options)
        checked |= {labels.index(label) for label in everyone.get("clearest_pair") or []}
        if len(checked) < 2:
            return everyone, sorted(checked)
    return judge(metric, averages, sorted(checked), labels, options), sorted(checked)


def status_of(figures: list[Disparity], sure: bool, groups_checked: int) -> GoalStatus | None:
    misses = [
        (abs(figure["value"] - figure["threshold"]), figure["verdict"])
        for figure in figures
        if figure["value"] is not None and not figure["met"]
    ]
    if any(by > NEAR + 1e-12 or verdict == "breach" for by, verdict in misses):
        return "missed"
    if misses:
        return "near"
    if groups_checked < 2 or any(figure["value"] is None for figure in figures):
        return None
    return "confirmed" if sure else "met"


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
