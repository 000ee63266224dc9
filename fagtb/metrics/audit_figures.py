"""What a bias audit adds to a report: scoring rates, shortfalls and Fisher's test."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fagtb.figures import Disparity, Estimate, GroupFigures, Report
from fagtb.groups import Groups
from fagtb.metrics.counts import Group, group_key, sum_by_group
from fagtb.metrics.disparities import SCORING_RATIO, highest_group, impact_ratios, judge_each
from fagtb.metrics.intervals import Floats
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.probability_cells import ProbabilityCounts
from fagtb.metrics.probability_report import probability_report
from fagtb.metrics.rates import rates
from fagtb.metrics.rows import Rows
from fagtb.metrics.small_groups import Comparison
from fagtb.metrics.wording import TITLES, summarise_undefined
from fagtb.probabilities import GroupProbabilities

AnyReport = TypeVar("AnyReport", bound=Report)
ByGroup = Iterable[tuple[Group | None, float]]

_NO_SCORES = "there are no scores"


def audit_rows(report: Report, rows: Rows, groups: Groups) -> Report:
    """A copy of the report on these rows, with the audit's figures."""
    middle, (ordered, codes) = median(rows.scores, rows.weights), rows.numbered(groups)
    is_above = _is_favoured(report, rows, middle)

    def by_group(values: Floats) -> ByGroup:
        return zip([*ordered, None], sum_by_group(len(ordered), codes, values), strict=True)

    squares = None
    if not rows.weights_are_counts:
        squared = rows.squared_weights
        squares = by_group(is_above * squared), by_group(~np.isnan(rows.scores) * squared)
    return add_audit_figures(report, middle, by_group(is_above * rows.weights), squares=squares)


def audit_estimated_rows(
    report: Report, rows: Rows, groups: GroupProbabilities, options: ReportOptions
) -> Report:
    """As `audit_rows`, for groups that are known only as probabilities."""
    middle, unscored = median(rows.scores, rows.weights), np.isnan(rows.scores)
    sides = np.where(unscored, -1, _is_favoured(report, rows, middle)).astype(np.int8)
    split = replace(rows, decisions=sides, numbers=None, exposure=None)
    plain = replace(options, regression=False, blank_as_negative=False)
    second = probability_report(ProbabilityCounts.from_rows(split, groups), plain)
    return add_estimated_audit_figures(report, middle, second)


def add_estimated_audit_figures(
    report: AnyReport, median_score: float | None, second: Report
) -> AnyReport:
    """As `add_audit_figures`, for groups that are known only as probabilities.

    `second` reports on the same rows as if those beyond the median were selected, and those without
    a score undecided. Expected counts allow no exact test.
    """
    ratio = second["metrics"]["p_rule"].copy()
    summary = ratio["summary"] or ""
    ratio["summary"] = summary.replace(TITLES["selection_rate"], TITLES["scoring_rate"], 1)
    scoring = [(group["selection_rate"], group["impact_ratio"]) for group in second["groups"]]
    if not report["scored"]:
        none: Estimate = {"value": None, "reason": _NO_SCORES}
        summary = summarise_undefined("scoring_rate", True, _NO_SCORES)
        ratio |= {"reason": _NO_SCORES, "summary": summary}
        scoring = [(none.copy(), none.copy()) for _ in scoring]
    return _audited(report, median_score, ratio, scoring, exact=False)


def add_audit_figures(
    report: AnyReport,
    median_score: float | None,
    above_median: ByGroup,
    *,
    squares: tuple[ByGroup, ByGroup] | None = None,
) -> AnyReport:
    """A copy of `report` with the audit's figures.

    `median_score` is over all rows, those of unknown group included, and `above_median` counts
    each group's rows that score strictly above it (below, where lower is better); repeated groups
    are summed. Where weights are not counts, `squares` sums the squared weights of those rows and
    of all that have a score.
    """
    groups = report["groups"]
    places = {group_key(entry["group"].values()): place for place, entry in enumerate(groups)}

    def summed(counts: ByGroup) -> Floats:
        sums = np.zeros(len(groups) + 1)
        for group, count in counts:
            sums[places.get(group_key(group or ()), -1)] += count
        sums[-1] = sums.sum()
        return sums

    above = summed(above_median)
    scored = np.array([*(entry["scored"] for entry in groups), report["scored"]], np.float64)
    above_squares, scored_squares = map(summed, squares) if squares else (above, scored)
    scoring = rates(above, scored, scored_squares, _NO_SCORES, None, above_squares)

    compared = [place for place, entry in enumerate(groups) if not entry["excluded"]]
    aside = report["set_aside"]["groups"] if "set_aside" in report else []
    # A group that is not even listed has no place, and is only counted.
    aside_places = [places.get(group_key(label.values()), -1) for label in aside]
    comparisons = [Comparison(range(len(groups)), compared, aside_places)]
    base = places.get(group_key(report["reference"].values())) if report["reference"] else None
    scoring_base = base if report["reference_chosen"] else highest_group(scoring, compared)
    estimates, ratios = scoring.estimates(), impact_ratios(scoring, comparisons, [scoring_base])
    limits = ReportOptions(min_ratio=report["metrics"]["p_rule"]["threshold"])
    labels = [entry["group"] for entry in groups]
    (ratio,) = judge_each(SCORING_RATIO, scoring, comparisons, labels, limits)
    by_group = [(estimates[place], ratios[place]) for place in range(len(groups))]
    return _audited(report, median_score, ratio, by_group, exact=not squares)


def _audited(
    report: AnyReport,
    median_score: float | None,
    ratio: Disparity,
    scoring: Iterable[tuple[Estimate, Estimate]],
    exact: bool,
) -> AnyReport:
    base = next((each for each in report["groups"] if each["group"] == report["reference"]), None)
    audited = report.copy()
    audited["metrics"] = {**report["metrics"], "scoring_impact_ratio": ratio}
    audited["median_score"], audited["groups"] = median_score, []
    for entry, (rate, impact) in zip(report["groups"], scoring, strict=True):
        shortfall, p_value = _against_reference(entry, base)
        audited["groups"].append(
            {
                **entry,
                "scoring_rate": rate,
                "scoring_impact_ratio": impact,
                "shortfall": shortfall,
                "p_value": p_value if exact else None,
            }
        )
    return audited


def _is_favoured(report: Report, rows: Rows, middle: float | None) -> NDArray[np.bool_]:
    beyond = np.less if report.get("lower_is_better") else np.greater
    return np.asarray(beyond(rows.scores, middle or 0.0))


def median(scores: Floats, weights: Floats) -> float | None:
    """The middle score, or halfway between the middle two; NaN is no score."""
    kept = ~np.isnan(scores) & (weights > 0)
    if not kept.any():
        return None
    order = np.argsort(scores[kept])
    ranked, reached = scores[kept][order], np.cumsum(weights[kept][order])
    # The slack keeps fractional weights from missing an exact half by rounding.
    halves = reached[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12])
    below, above = ranked[np.searchsorted(reached, halves)]
    return midpoint(float(below), float(above))


def midpoint(below: float, above: float) -> float:
    """The median from the two middle scores: no overflow, and never rounded up to `above`."""
    middle = below / 2 + above / 2
    return middle if below <= middle < above else below


def _against_reference(
    entry: GroupFigures, base: GroupFigures | None
) -> tuple[float | None, float | None]:
    """The shortfall in selections, and Fisher's p-value."""
    if base is None or any(
        side["excluded"] or side["selection_rate"]["value"] is None or not side["decided"]
        for side in (entry, base)
    ):
        return None, None
    if entry is base:
        return 0.0, None
    table = [[side["selected"], side["decided"] - side["selected"]] for side in (entry, base)]
    (selected, rejected), (base_selected, base_rejected) = table
    # Selections expected at the two groups' pooled rate, less those made.
    shortfall = (base_selected * rejected - selected * base_rejected) / sum(map(sum, table))
    whole = [count for row in table for count in row if isinstance(count, int) and count < 2**31]
    return max(shortfall, 0.0), fisher_p_value(*whole) if len(whole) == 4 else None


def fisher_p_value(hits: int, misses: int, other_hits: int, other_misses: int) -> float:
    """Fisher's two-sided exact test, written out because the API does not load scipy.stats."""
    rows, other_rows, all_hits = hits + misses, other_hits + other_misses, hits + other_hits
    expected = rows * all_hits / (rows + other_rows)
    # Further than this from the expected count, a table's probability underflows.
    reach = 40 * math.sqrt(min(rows, other_rows, all_hits, misses + other_misses)) + 1
    first = max(0, all_hits - other_rows, int(expected - reach))
    last = min(rows, all_hits, int(expected + reach))
    if not first <= hits <= last:
        return 0.0
    # Each table's probability follows from its neighbour's, which avoids huge factorials.
    k = np.arange(first, last, dtype=np.float64)
    steps = (rows - k) * (all_hits - k) / ((k + 1) * (other_rows - all_hits + k + 1))
    logs = np.concatenate([[0.0], np.log(steps).cumsum()])
    chances = np.exp(logs - logs.max())
    return min(float(chances[logs <= logs[hits - first] + 1e-7].sum() / chances.sum()), 1.0)
