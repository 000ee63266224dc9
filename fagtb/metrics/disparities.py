"""Comparisons between groups, and their verdicts."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from fagtb.errors import InputError, show, show_all
from fagtb.figures import Disparity, DisparityName, Estimate, GroupLabel, Verdict
from fagtb.metrics.counts import group_name
from fagtb.metrics.intervals import Floats, confidence_for, difference_floor, ratio_floor
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.rates import Averages, MeanScores, estimate, undefined
from fagtb.metrics.reasons import Reason, ReasonCode
from fagtb.metrics.wording import TITLES, summarise, summarise_undefined

_PAIRS_AT_ONCE = 16_384
_EXCLUDED = Reason(ReasonCode.EXCLUDED, "the group is excluded, being under min_share")


class Metric(NamedTuple):
    """A metric: the rate that it compares, as lowest over highest or as highest less lowest."""

    rate: str
    is_ratio: bool


class _Span(NamedTuple):
    """An interval, and the pair of groups (lower, higher) whose difference is best established."""

    low: float
    high: float
    clearest: tuple[int, int]


DISPARITIES: dict[DisparityName, Metric] = {
    "p_rule": Metric("selection_rate", is_ratio=True),
    "demographic_parity_difference": Metric("selection_rate", is_ratio=False),
    "fpr_difference": Metric("fpr", is_ratio=False),
    "fnr_difference": Metric("fnr", is_ratio=False),
    "equal_opportunity": Metric("tpr", is_ratio=True),
    "mean_score_difference": Metric("mean_score", is_ratio=False),
}


def disparity_name(name: str) -> DisparityName:
    for known in DISPARITIES:
        if known == name:
            return known
    raise InputError(f"metric {show(name)} is not one of {show_all(DISPARITIES)}")


def judge(
    disparity: Metric,
    averages: Averages,
    compared: Sequence[int],
    labels: Sequence[GroupLabel],
    options: ReportOptions,
) -> Disparity:
    """One metric over the `compared` groups, with its interval, verdict and summary.

    The interval is folded from every pair's, so it is outside the threshold exactly when some
    pair's is, and inside exactly when all are.
    """
    threshold = _threshold(disparity, averages, options)
    places = np.array([place for place in compared if not averages.reasons[place]], dtype=np.intp)
    lacking = [place for place in compared if averages.reasons[place]]
    reason = _why_undefined(disparity, averages, places, lacking, labels)
    if reason:
        summary = summarise_undefined(disparity.rate, disparity.is_ratio, reason.text)
        return with_verdict(undefined(reason), "undefined", threshold) | {"summary": summary}

    ranked = places[np.argsort(averages.values[places], kind="stable")]
    lowest, highest = averages.exact(ranked[0]), averages.exact(ranked[-1])
    if disparity.is_ratio:
        low, high, clearest = _ratio_interval(averages, places)
        value = lowest / highest
        met, breach, within = value >= Fraction(str(threshold)), high < threshold, low >= threshold
    else:
        low, high, clearest = _difference_interval(averages, places)
        value = highest - lowest
        met, breach, within = value <= Fraction(str(threshold)), low > threshold, high <= threshold
    verdict: Verdict = (
        "breach" if breach else "within" if within and not lacking else "inconclusive"
    )
    metric: Disparity = with_verdict(estimate(float(value), low, high), verdict, threshold) | {
        "met": met,
        "lowest": labels[ranked[0]],
        "highest": labels[ranked[-1]],
        "left_out": [labels[place] for place in lacking],
    }
    if breach:
        metric["clearest_pair"] = [labels[places[member]] for member in clearest]
    ends = float(lowest), float(highest)
    metric["summary"] = summarise(disparity.rate, disparity.is_ratio, metric, ends)
    return metric


def with_verdict(figure: Estimate, verdict: Verdict, threshold: float) -> Disparity:
    return cast("Disparity", {**figure, "verdict": verdict, "threshold": threshold})


def highest_group(averages: Averages, compared: Sequence[int]) -> int | None:
    """The group with the highest rate; the largest, where several share it."""
    values, weights = averages.values.tolist(), averages.weights.tolist()
    defined = (place for place in compared if not averages.reasons[place])
    return max(defined, key=lambda place: (values[place], weights[place]), default=None)


def impact_ratios(averages: Averages, compared: Sequence[int], base: int | None) -> list[Estimate]:
    """Each group's rate over that of the `base` group, with its own 95% interval."""
    included = set(compared)
    refusal = None
    if base is None or base not in included or averages.reasons[base]:
        refusal = Reason(ReasonCode.NO_REFERENCE, "the reference group is absent or excluded")
    elif sum(not averages.reasons[place] for place in compared) < 2:
        refusal = Reason(ReasonCode.TOO_FEW_GROUPS, "there is no other group to compare with")
    elif averages.totals[base] == 0:
        refusal = Reason(ReasonCode.ZERO_RATE, "the reference group's rate is 0")
    else:
        sizes = np.array(np.broadcast_arrays(averages.sizes, averages.sizes[base]))
        hits = np.array(np.broadcast_arrays(averages.values, averages.values[base])) * sizes
        lows, inverse_highs = ratio_floor(hits, sizes, hits[::-1], sizes[::-1]).tolist()
        base_rate = averages.exact(base)

    ratios = []
    for place, reason in enumerate(averages.reasons):
        if place not in included:
            ratios.append(undefined(_EXCLUDED))
        elif why := reason or refusal:
            ratios.append(undefined(why))
        elif place == base:
            ratios.append(estimate(1.0, 1.0, 1.0))
        else:
            value = float(averages.exact(place) / base_rate)
            ratios.append(estimate(value, lows[place], 1 / max(inverse_highs[place], 1e-300)))
    return ratios


def _threshold(disparity: Metric, averages: Averages, options: ReportOptions) -> float:
    if disparity.is_ratio:
        return float(options.min_ratio)
    if isinstance(averages, MeanScores):
        if options.max_score_gap is not None:
            return float(options.max_score_gap)
        if not averages.look_like_probabilities and options.max_gap < 1:
            # A gap of 0.1 means nothing on a scale of 300 to 850. An even yes-or-no decision
            # spans two standard deviations, so that span stands in for "0 to 1".
            return float(f"{options.max_gap * 2 * averages.spread:.3g}")
    return float(options.max_gap)


def _why_undefined(
    disparity: Metric,
    averages: Averages,
    places: NDArray[np.intp],
    lacking: Sequence[int],
    labels: Sequence[GroupLabel],
) -> Reason | None:
    if len(places) >= 2:
        nobody = disparity.is_ratio and not averages.totals[places].any()
        text = f"the {TITLES[disparity.rate]} is 0 in every group"
        return Reason(ReasonCode.ZERO_RATE, text) if nobody else None
    if not labels:
        return Reason(ReasonCode.NO_ROWS, "there are no rows with a known group")
    if len(labels) == 1:
        return Reason(ReasonCode.TOO_FEW_GROUPS, "there is only one group")
    if len(places) + len(lacking) < 2:
        return Reason(ReasonCode.TOO_FEW_GROUPS, "fewer than two groups reach min_share")
    reason = averages.reasons[lacking[0]]
    if len(places) == 0 and averages.reasons[-1]:
        return averages.reasons[-1]
    return reason and Reason(reason.code, f"for {group_name(labels[lacking[0]])}, {reason.text}")


def _ratio_interval(averages: Averages, places: NDArray[np.intp]) -> _Span:
    z = float(ndtri(confidence_for(len(places))))
    sizes = averages.sizes[places]
    hits = averages.values[places] * sizes
    least, most, pair = _range_over_pairs(
        len(places), lambda rows: ratio_floor(hits[rows, None], sizes[rows, None], hits, sizes, z)
    )
    return _Span(least, 1 / max(most, 1.0), pair)


def _difference_interval(averages: Averages, places: NDArray[np.intp]) -> _Span:
    values = averages.values[places]
    low, high = (limit[places] for limit in averages.limits(confidence_for(len(places))))
    least, most, pair = _range_over_pairs(
        len(places),
        lambda rows: difference_floor(values[rows, None], low[rows, None], values, high),
    )
    return _Span(max(most, 0.0), 0.0 - least, pair)


def _range_over_pairs(groups: int, floors: Callable[[slice], Floats]) -> _Span:
    """The least and greatest lower limit over ordered pairs, in blocks that fit the cache."""
    least, most, pair = np.inf, -np.inf, (0, 1)
    step = max(_PAIRS_AT_ONCE // groups, 1)
    for start in range(0, groups, step):
        block = floors(slice(start, start + step))
        with_itself = np.eye(len(block), groups, start, dtype=bool)
        least = min(least, float(block[~with_itself].min()))
        block[with_itself] = -np.inf
        higher, lower = divmod(int(block.argmax()), groups)
        if block[higher, lower] > most:
            most, pair = float(block[higher, lower]), (lower, start + higher)
    return _Span(least, most, pair)
