"""Comparisons between groups, and their verdicts."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np

from fagtb.errors import InputError, show, show_all
from fagtb.figures import (
    Disparity,
    DisparityName,
    Estimate,
    GroupLabel,
    RegressionDisparityName,
    Verdict,
)
from fagtb.metrics.counts import group_name
from fagtb.metrics.intervals import Floats, confidence_for
from fagtb.metrics.means import MeanScores
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.rates import QUANTILE_95, Averages, Places, estimate, undefined
from fagtb.metrics.reasons import Reason, ReasonCode
from fagtb.metrics.small_groups import FEW_ROWS, Comparison, without_tiny
from fagtb.metrics.wording import TITLES, summarise, summarise_undefined

_PAIRS_AT_ONCE = 16_384
_EXCLUDED = Reason(ReasonCode.EXCLUDED, "the group is excluded, being under min_share")
_SET_ASIDE = Reason(ReasonCode.EXCLUDED, "the group is set aside, being one of many small ones")
_UNBOUNDED = Reason(ReasonCode.ZERO_RATE, "the ratio's divisor cannot be told from 0")


class Metric(NamedTuple):
    """A metric: the rate that it compares, as lowest over highest or as highest less lowest."""

    rate: str
    is_ratio: bool


class _Floors(NamedTuple):
    """The least and greatest lower limit over ordered pairs of groups.

    `clearest` (lower, higher) is the pair with the greatest, whose difference is best established.
    `extremes` are the groups with the lowest and the highest value.
    """

    least: float
    most: float
    clearest: tuple[int, int]
    extremes: tuple[int, int]


DISPARITIES: dict[DisparityName, Metric] = {
    "p_rule": Metric("selection_rate", is_ratio=True),
    "demographic_parity_difference": Metric("selection_rate", is_ratio=False),
    "fpr_difference": Metric("fpr", is_ratio=False),
    "fnr_difference": Metric("fnr", is_ratio=False),
    "equal_opportunity": Metric("tpr", is_ratio=True),
    "mean_score_difference": Metric("mean_score", is_ratio=False),
}
# What the report of a regression model has beside those.
REGRESSION_DISPARITIES: dict[RegressionDisparityName, Metric] = {
    "standardized_mean_difference": Metric("standardized_mean", is_ratio=False),
    "mean_score_ratio": Metric("mean_score", is_ratio=True),
    "mean_error_difference": Metric("mean_error", is_ratio=False),
}
# It needs the median, so only an audit has it, and no monitor can follow it.
SCORING_RATIO = Metric("scoring_rate", is_ratio=True)
AUDITED: dict[str, Metric] = dict(
    [*DISPARITIES.items(), *REGRESSION_DISPARITIES.items(), ("scoring_impact_ratio", SCORING_RATIO)]
)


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
    """As `judge_each`, for one set of groups."""
    comparison = Comparison(range(len(labels)), compared)
    return judge_each(disparity, averages, [comparison], labels, options)[0]


def judge_each(
    disparity: Metric,
    averages: Averages,
    comparisons: Sequence[Comparison],
    labels: Sequence[GroupLabel],
    options: ReportOptions,
    *,
    scale: Averages | None = None,
    sets: int = 1,
) -> list[Disparity]:
    """One metric for each comparison, with its interval, verdict and summary.

    The interval is folded from every pair's, so it is outside the threshold exactly when some
    pair's is, and inside exactly when all are. It holds for so many `sets` of groups together. A
    gap between means takes its default limit from the spread of `scale`, or else from their own.
    """
    reasons, sizes = averages.reasons, averages.sizes.tolist()
    defined = [[at for at in each.compared if not reasons[at]] for each in comparisons]
    # Each group adds pairs, and so widens all their intervals. The larger groups are therefore
    # also compared by themselves, where small ones cannot hide a breach between them.
    larger = []
    for places in defined:
        kept = without_tiny(places, sizes, FEW_ROWS)
        larger.append(kept if len(kept) < len(places) else [])
    of_all, of_larger = (_floors(disparity, averages, each, sets) for each in (defined, larger))
    for number, floors in of_larger.items():
        if floors.most > of_all[number].most:
            of_all[number] = of_all[number]._replace(most=floors.most, clearest=floors.clearest)

    judged = []
    for number, (comparison, places) in enumerate(zip(comparisons, defined, strict=True)):
        threshold = _threshold(disparity, scale or averages, comparison.whole, options)
        if reason := _why_undefined(disparity, averages, comparison, places, labels):
            metric = with_verdict(undefined(reason), "undefined", threshold)
            metric["summary"] = summarise_undefined(disparity.rate, disparity.is_ratio, reason.text)
        else:
            metric = _verdict(disparity, averages, comparison, of_all[number], labels, threshold)
        judged.append(metric)
    return judged


def with_verdict(figure: Estimate, verdict: Verdict, threshold: float) -> Disparity:
    return cast("Disparity", {**figure, "verdict": verdict, "threshold": threshold})


def highest_group(averages: Averages, compared: Sequence[int], sign: int = 1) -> int | None:
    """The group with the highest rate times `sign`; the largest, where several share it."""
    value, weight = averages.values.item, averages.weights.item
    defined = (place for place in compared if not averages.reasons[place])
    return max(defined, key=lambda place: (sign * value(place), weight(place)), default=None)


def impact_ratios(
    averages: Averages,
    comparisons: Sequence[Comparison],
    bases: Sequence[int | None],
    inverse: bool = False,
) -> dict[int, Estimate]:
    """Each group's rate over that of its comparison's base, with its own 95% interval.

    With `inverse` it is the base's over the group's, so that under 1 is still the worse off.
    """
    own = np.arange(len(averages.sizes))
    against = own.copy()
    for comparison, base in zip(comparisons, bases, strict=True):
        against[comparison.places.start : comparison.whole] = base or 0
    pairs = np.array([against, own] if inverse else [own, against])
    floors, inverse_highs = averages.pair_floor(True, QUANTILE_95, own)(pairs, pairs[::-1])
    lows, highs = floors.tolist(), (1 / np.maximum(inverse_highs, 1e-300)).tolist()

    ratios = {}
    for comparison, base in zip(comparisons, bases, strict=True):
        refusal = _why_no_ratios(averages, comparison.compared, base)
        base_hits, base_trials = averages.exact(base or 0)
        for place in comparison.compared:
            if why := averages.reasons[place] or refusal:
                ratios[place] = undefined(why)
            elif place == base:
                ratios[place] = estimate(1.0, 1.0, 1.0)
            elif averages.bounds() and not inverse_highs[place]:
                ratios[place] = undefined(_UNBOUNDED)
            else:
                own_hits, own_trials = averages.exact(place)
                over, under = own_hits * base_trials, own_trials * base_hits
                value = under / over if inverse else over / under
                ratios[place] = estimate(value, lows[place], highs[place])
        ratios |= {place: undefined(_SET_ASIDE) for place in comparison.set_aside}
        ratios |= {at: undefined(_EXCLUDED) for at in comparison.places if at not in ratios}
    return ratios


def _verdict(
    disparity: Metric,
    averages: Averages,
    comparison: Comparison,
    floors: _Floors,
    labels: Sequence[GroupLabel],
    threshold: float,
) -> Disparity:
    lacking = [place for place in comparison.compared if averages.reasons[place]]
    first, last = floors.extremes
    # Whole numbers, so that a value exactly at the threshold meets it.
    (lowest, low_unit), (highest, high_unit) = averages.exact(first), averages.exact(last)
    lowest, highest, unit = lowest * high_unit, highest * low_unit, low_unit * high_unit
    limit, limit_unit = _as_written(threshold)
    if disparity.is_ratio:
        value, met = lowest / highest, lowest * limit_unit >= limit * highest
        low, high = floors.least, 1 / max(floors.most, 1.0)
        breach, within = high < threshold, low >= threshold
    else:
        value, met = (highest - lowest) / unit, (highest - lowest) * limit_unit <= limit * unit
        low, high = max(floors.most, 0.0), 0.0 - floors.least
        breach, within = low > threshold, high <= threshold
    if not disparity.is_ratio and (bounds := averages.bounds()):
        # Only after the verdict: this bound is tighter in some units than in others.
        span = np.subtract(bounds[1], bounds[0])
        high = min(high, span.item(first if span.ndim else 0))

    within = within and not lacking and not comparison.set_aside
    verdict: Verdict = "breach" if breach else "within" if within else "inconclusive"
    metric = with_verdict(estimate(value, low, high), verdict, threshold)
    metric["met"], metric["lowest"], metric["highest"] = met, labels[first], labels[last]
    metric["left_out"] = [labels[place] for place in lacking]
    if breach:
        metric["clearest_pair"] = [labels[place] for place in floors.clearest]
    ends = lowest / unit, highest / unit
    metric["summary"] = summarise(
        disparity.rate, disparity.is_ratio, metric, ends, len(comparison.set_aside)
    )
    return metric


@lru_cache(maxsize=16)
def _as_written(threshold: float) -> tuple[int, int]:
    return Fraction(str(threshold)).as_integer_ratio()


def _threshold(disparity: Metric, averages: Averages, whole: int, options: ReportOptions) -> float:
    if disparity.is_ratio:
        return float(options.min_ratio)
    if disparity.rate == "standardized_mean":
        if options.max_standardized_gap is not None:
            return float(options.max_standardized_gap)
        return 2.0 * (options.max_gap if options.max_gap < 1 else ReportOptions.max_gap)
    if isinstance(averages, MeanScores):
        if options.max_score_gap is not None:
            return float(options.max_score_gap)
        if options.max_gap < 1 and (spread := averages.spreads.item(whole)):
            # Scores come in any unit. An even yes-or-no decision spans two standard deviations,
            # so that span stands in for the 0 to 1 of a rate.
            return float(f"{options.max_gap * 2 * spread:.6g}")
    return float(options.max_gap)


def _why_undefined(
    disparity: Metric,
    averages: Averages,
    comparison: Comparison,
    places: Sequence[int],
    labels: Sequence[GroupLabel],
) -> Reason | None:
    if len(places) >= 2:
        if disparity.is_ratio and not any(map(averages.totals.item, places)):
            return Reason(ReasonCode.ZERO_RATE, f"the {TITLES[disparity.rate]} is 0 in every group")
        return None
    if not comparison.places:
        return Reason(ReasonCode.NO_ROWS, "there are no rows with a known group")
    if len(comparison.places) == 1:
        return Reason(ReasonCode.TOO_FEW_GROUPS, "there is only one group")
    if len(comparison.compared) < 2:
        return Reason(ReasonCode.TOO_FEW_GROUPS, "fewer than two groups reach min_share")
    if not places and averages.reasons[comparison.whole]:
        return averages.reasons[comparison.whole]
    return next(
        Reason(reason.code, f"for {group_name(labels[place])}, {reason.text}")
        for place in comparison.compared
        if (reason := averages.reasons[place])
    )


def _why_no_ratios(averages: Averages, compared: Sequence[int], base: int | None) -> Reason | None:
    if base is None or base not in compared or averages.reasons[base]:
        return Reason(ReasonCode.NO_REFERENCE, "the reference group is absent or excluded")
    if sum(not averages.reasons[place] for place in compared) < 2:
        return Reason(ReasonCode.TOO_FEW_GROUPS, "there is no other group to compare with")
    if averages.totals[base] == 0:
        return Reason(ReasonCode.ZERO_RATE, "the reference group's rate is 0")
    return None


def _floors(
    disparity: Metric, averages: Averages, sets: Sequence[Sequence[int]], together: int
) -> dict[int, _Floors]:
    """For each set of two groups or more, by its number. Sets of one size are done together."""
    by_size = defaultdict(list)
    for number, places in enumerate(sets):
        if len(places) >= 2:
            by_size[len(places)].append(number)
    found: dict[int, _Floors] = {}
    for size, numbers in by_size.items():
        members = np.array([sets[number] for number in numbers], dtype=np.intp).ravel()
        floor = averages.pair_floor(disparity.is_ratio, confidence_for(size, together), members)
        found.update(zip(numbers, _range_over_pairs(members, size, floor, averages), strict=True))
    return found


def _range_over_pairs(
    members: Places, size: int, floor: Callable[[Places, Places], Floats], averages: Averages
) -> list[_Floors]:
    """Within each run of `size` members, in blocks that fit the cache."""
    least, most = np.empty((2, len(members)))
    partners = np.empty_like(members)
    step = max(_PAIRS_AT_ONCE // size, 1)
    for start in range(0, len(members), step):
        own = np.arange(start, min(start + step, len(members)))
        firsts = own - own % size
        others = firsts[:, None] + np.arange(size)
        block, itself = floor(own[:, None], others), others == own[:, None]
        least[own] = np.where(itself, np.inf, block).min(axis=1)
        block[itself] = -np.inf
        most[own], partners[own] = block.max(axis=1), members[firsts + block.argmax(axis=1)]
    starts = np.arange(0, len(members), size)
    higher = starts + most.reshape(-1, size).argmax(axis=1)
    ranked = starts + averages.values[members].reshape(-1, size).argsort(kind="stable").T
    clearest = zip(partners[higher].tolist(), members[higher].tolist(), strict=True)
    extremes = zip(*members[ranked[[0, -1]]].tolist(), strict=True)
    ends = least.reshape(-1, size).min(axis=1).tolist(), most[higher].tolist()
    return list(map(_Floors, *ends, clearest, extremes))
