"""Figures and verdicts in plain words, the same wherever they are shown."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

from fagtb.errors import show_all
from fagtb.figures import GroupLabel, SetAside, StratumLabel
from fagtb.metrics.counts import group_name

TITLES = {
    "selection_rate": "selection rate",
    "impact_ratio": "impact ratio",
    "tpr": "true positive rate",
    "fpr": "false positive rate",
    "fnr": "false negative rate",
    "precision": "precision",
    "accuracy": "accuracy",
    "mean_score": "mean score",
    "mean_outcome": "mean outcome",
    "mean_error": "mean error",
    "standardized_mean": "standardized mean score",
    "weighted_selection_rate": "weighted rate",
    "scoring_rate": "scoring rate",
    "scoring_impact_ratio": "scoring impact ratio",
    "p_rule": "p-rule",
    "demographic_parity_difference": "selection rate gap",
    "fpr_difference": "false positive rate gap",
    "fnr_difference": "false negative rate gap",
    "equal_opportunity": "equal opportunity",
    "mean_score_difference": "mean score gap",
    "standardized_mean_difference": "standardized mean gap",
    "mean_score_ratio": "mean score ratio",
    "mean_error_difference": "mean error gap",
}

_RATIOS = {
    "p_rule",
    "equal_opportunity",
    "impact_ratio",
    "scoring_impact_ratio",
    "mean_score_ratio",
}


@cache
def formatter(figure: str) -> Callable[[float], str]:
    """How a figure's numbers are written: a ratio, a score in its own units, or a percentage."""
    if figure in _RATIOS or figure.startswith("standardized"):
        return "{:.3f}".format
    if figure.startswith("mean_"):
        return lambda score: f"{score:,.0f}" if 1e4 <= abs(score) < 1e12 else f"{score:.4g}"
    return "{:.1%}".format


def amounts(*values: float) -> list[str]:
    """With as many decimals as tell them apart, and three figures at least."""
    largest, apart = max(map(abs, values)), max(values) - min(values)
    if not 1e-6 < largest < 1e15:
        return [f"{value:.3g}" for value in values]
    step = max(min(largest / 100, apart / 10 or largest), largest / 1e6)
    return [f"{value:,.{max(-math.floor(math.log10(step)), 0)}f}" for value in values]


@lru_cache(maxsize=16)
def describe_limit(rate: str, is_ratio: bool, threshold: float) -> str:
    if is_ratio:
        return f"the minimum of {threshold:g}"
    if rate == "standardized_mean":
        return f"the limit of {threshold:g} standard deviations"
    if rate.startswith("mean_"):
        return f"the limit of {formatter(rate)(threshold)}"
    return f"the limit of {100 * threshold:g} points"


def summarise(
    rate: str,
    is_ratio: bool,
    metric: Mapping[str, Any],
    ends: tuple[float, float],
    set_aside: int = 0,
    given: Sequence[str] = (),
    doubt: str | None = None,
) -> str:
    """What was measured, then what the evidence says about the threshold.

    `given` names the strata that it was measured within, and `doubt` what keeps it from `within`.
    """
    write, limit = formatter(rate), describe_limit(rate, is_ratio, metric["threshold"])
    lowest, highest = group_name(metric["lowest"]), group_name(metric["highest"])
    good, bad = ("above", "below") if is_ratio else ("within", "beyond")
    if is_ratio:
        size = f"a ratio of {metric['value']:.3f}"
    elif "mean" in rate:
        size = f"a gap of {write(metric['value'])}"
    else:
        size = f"a gap of {100 * metric['value']:.1f} points"

    if metric["verdict"] == "breach":
        finding = f"That is clearly {bad} {limit}."
        # The extremes may be tiny groups, while the proof comes from two larger ones.
        pair = [group_name(group) for group in metric.get("clearest_pair", ())]
        if pair and pair != [lowest, highest]:
            finding = f"That is clearly {bad} {limit}, best shown by {pair[0]} against {pair[1]}."
    elif metric["verdict"] == "within":
        finding = f"Every pair of groups is clearly {good} {limit}."
    elif doubt:
        finding = doubt
    elif metric["left_out"]:
        others = len(metric["left_out"]) - 1
        who = group_name(metric["left_out"][0]) + (f" and {others} more" if others else "")
        finding = f"The rate is undefined for {who}, so not every pair can be checked."
    elif set_aside:
        finding = (
            f"Not every pair can be checked, since {set_aside:,} small groups are set aside; "
            "min_share leaves them out of the verdict."
        )
    else:
        finding = f"There are too few rows to tell whether the true figure is {good} {limit}."
    lead = f"Given {' and '.join(given)}, the" if given else "The"
    return (
        f"{lead} {TITLES[rate]} is {write(ends[0])} for {lowest} and {write(ends[1])} for "
        f"{highest}, {size}. {finding}"
    )


def stratum_name(label: StratumLabel) -> str:
    return " / ".join(f"{column} {value or 'missing'}" for column, value in label.items())


def describe_few_shared(group: GroupLabel, other: GroupLabel, share: float | None) -> str:
    """`share` is that of the group's rows which are in a stratum with the other."""
    one, two = group_name(group), group_name(other)
    if share is None:
        return f"That rests on few of the rows: {one} and {two} are mostly in different strata."
    return (
        f"That leaves out too many rows: only {int(100 * share)}% of those of {one} are in a "
        f"stratum with {two}."
    )


def describe_stratum_breaches(strata: Sequence[StratumLabel]) -> str:
    return f"Pooling hides a clear breach in {show_all(map(stratum_name, strata), 3)}."


def describe_set_aside(aside: SetAside) -> str:
    return (
        f"{aside['count']:,} small groups, of {aside['rows']:,.0f} rows in all, are set aside: "
        + show_all(map(group_name, aside["groups"]))
    )


def summarise_undefined(rate: str, is_ratio: bool, reason: str) -> str:
    return f"There is no {'ratio of' if is_ratio else 'gap between'} {TITLES[rate]}s: {reason}."
