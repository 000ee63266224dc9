"""From counts to reports: the one engine behind training, the service and the command line."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from fagtb.errors import InputError, show, show_all
from fagtb.figures import Disparity, GroupFigures, Metrics, Report
from fagtb.metrics.counts import (
    Group,
    GroupCounts,
    ScoreRange,
    group_key,
    group_name,
    plain_counts,
    sum_cells,
)
from fagtb.metrics.disparities import (
    DISPARITIES,
    REGRESSION_DISPARITIES,
    highest_group,
    impact_ratios,
    judge_each,
)
from fagtb.metrics.means import MeanScores, means
from fagtb.metrics.options import ReportOptions, find_reference
from fagtb.metrics.rates import Averages, decision_rates, effective_rows, outcome_coverage
from fagtb.metrics.reasons import Reason, ReasonCode
from fagtb.metrics.small_groups import Comparison, choose_groups, largest
from fagtb.values import Label

# Groups whose outcomes must not be used, each with the reason.
Withheld = Mapping[Group, str]

DEFAULTS = ReportOptions()

_NO_DECISIONS = Reason(ReasonCode.NO_DECISIONS, "a regression model makes no decisions")


def reports_from_counts(
    counted: GroupCounts,
    options: ReportOptions,
    positive_label: Label | None,
    require_reference: bool,
    score_range: ScoreRange | None,
    withheld: Sequence[Withheld],
) -> list[Report]:
    if options.blank_as_negative:
        counted = counted.with_blanks_negative()
    averages = group_averages(counted, options, score_range, withheld)
    return reports_from_averages(counted, averages, options, positive_label, require_reference)


def group_averages(
    counted: GroupCounts,
    options: ReportOptions,
    score_range: ScoreRange | None,
    withheld: Sequence[Withheld],
) -> dict[str, Averages]:
    """Every rate and mean, by the name that a group's figure has."""
    averages = decision_rates(counted, _reasons(counted, withheld))
    if options.regression and counted.numbers and counted.errors:
        none = [_NO_DECISIONS] * len(counted.members)
        averages = {name: replace(each, reasons=none) for name, each in averages.items()}
        averages["mean_outcome"] = means(counted, counted.numbers, "outcome")
        averages["mean_error"] = means(counted, counted.errors, "outcome")
    averages["mean_score"] = means(counted, counted.scores, "score", score_range)
    return averages


def reports_from_averages(
    counted: GroupCounts,
    averages: Mapping[str, Averages],
    options: ReportOptions,
    positive_label: Label | None,
    require_reference: bool,
) -> list[Report]:
    labels, counts = counted.labels(), counted.with_totals(counted.counts)
    rows, own_rows = plain_counts(counts.sum(axis=(1, 2))), counted.counts.sum(axis=(1, 2))
    sizes = effective_rows(own_rows, counted.count_squares.sum(axis=(1, 2))).tolist()
    bases = _references(counted, options, require_reference)
    comparisons = [
        choose_groups(part, rows, sizes, options.min_share, base)
        for part, base in zip(counted.parts, bases, strict=True)
    ]

    disparities: dict[str, list[Disparity]] = {
        name: judge_each(metric, averages[metric.rate], comparisons, labels, options)
        for name, metric in DISPARITIES.items()
    }
    favoured, inverse = averages["selection_rate"], options.regression and options.lower_is_better
    numeric = {}
    if options.regression:
        favoured = scores = cast("MeanScores", averages["mean_score"])
        judged_on = scores.standardized(counted), scores.positive(), averages["mean_error"]
        for (name, metric), each in zip(REGRESSION_DISPARITIES.items(), judged_on, strict=True):
            disparities[name] = judge_each(metric, each, comparisons, labels, options, scale=scores)
        numeric = {name: averages[name].estimates() for name in ("mean_outcome", "mean_error")}
    if options.reference is None:
        bases = [
            highest_group(favoured, each.compared, -1 if inverse else 1) for each in comparisons
        ]
    if isinstance(favoured, MeanScores):
        favoured = favoured.positive()
    ratios, coverage = (
        impact_ratios(favoured, comparisons, bases, inverse),
        outcome_coverage(counted),
    )
    decided, selected, labeled, positives, negatives, checked, judged = (
        plain_counts(sum_cells(counts, cells))
        for cells in (
            np.s_[:2],
            1,
            np.s_[:, :2],
            np.s_[:2, 1],
            np.s_[:2, 0],
            np.s_[1, :2],
            np.s_[:2, :2],
        )
    )
    scored, unknown = plain_counts(counted.with_totals(counted.scored)), plain_counts(own_rows)
    selection_rate, tpr, fpr, fnr, precision, accuracy, mean_score = (
        averages[name].estimates()
        for name in ("selection_rate", "tpr", "fpr", "fnr", "precision", "accuracy", "mean_score")
    )

    def group_figures(place: int, excluded: bool) -> GroupFigures:
        figures: GroupFigures = {
            "group": labels[place],
            "rows": rows[place],
            "decided": decided[place],
            "selected": selected[place],
            "labeled": labeled[place],
            "scored": scored[place],
            "excluded": excluded,
            "selection_rate": selection_rate[place],
            "tpr": tpr[place],
            "fpr": fpr[place],
            "fnr": fnr[place],
            "precision": precision[place],
            "accuracy": accuracy[place],
            "mean_score": mean_score[place],
            "impact_ratio": ratios[place],
            "outcome_coverage": coverage[place],
            "denominators": {
                "selection_rate": decided[place],
                "tpr": positives[place],
                "fpr": negatives[place],
                "fnr": positives[place],
                "precision": checked[place],
                "accuracy": judged[place],
            },
        }
        if numeric:
            figures["mean_outcome"] = numeric["mean_outcome"][place]
            figures["mean_error"] = numeric["mean_error"][place]
        return figures

    def report(number: int, comparison: Comparison) -> Report:
        whole, base, compared = comparison.whole, bases[number], set(comparison.compared)
        listed = largest(comparison.places, rows, compared if base is None else compared | {base})
        metrics = {name: each[number] for name, each in disparities.items()}
        result: Report = {
            "positive_label": positive_label,
            "by": list(counted.columns),
            "rows": rows[whole],
            "decided": decided[whole],
            "selected": selected[whole],
            "labeled": labeled[whole],
            "scored": scored[whole],
            "unknown_group": unknown[whole],
            "outcome_coverage": coverage[whole],
            "reference": None if base is None else labels[base],
            "reference_chosen": options.reference is not None,
            "groups": [group_figures(place, place not in compared) for place in listed],
            "metrics": cast("Metrics", metrics | {"accuracy": accuracy[whole]}),
        }
        if aside := sorted(comparison.set_aside, key=lambda place: -rows[place]):
            result["set_aside"] = {
                "count": len(aside),
                "rows": sum(rows[place] for place in aside),
                "groups": [labels[place] for place in aside],
            }
        if options.regression:
            result["task"] = "regression"
        if options.regression or options.lower_is_better:
            result["lower_is_better"] = options.lower_is_better
        if options.lower_is_better:
            _name_the_worse_off(metrics)
        return result

    return [report(number, comparison) for number, comparison in enumerate(comparisons)]


def _name_the_worse_off(metrics: Mapping[str, Disparity]) -> None:
    for name in ("mean_score_difference", "standardized_mean_difference", "mean_score_ratio"):
        metric = metrics.get(name)
        if metric and metric["verdict"] == "breach" and (pair := metric["clearest_pair"]):
            worse = f"Lower is better, so {group_name(pair[1])} is worse off."
            metric["summary"] = f"{metric['summary']} {worse}"


def _references(counted: GroupCounts, options: ReportOptions, required: bool) -> list[int | None]:
    """The chosen reference group's place in each part."""
    if options.reference is None:
        return [None] * len(counted.parts)
    group = find_reference(options.reference, counted.columns, counted.groups)
    if group is None and counted.groups and required:
        raise InputError(
            f"reference {show(options.reference)} is not a group of "
            f"{show_all(counted.columns)}; the groups are "
            + show_all(",".join(group) for group in counted.groups)
        )
    members = counted.members.tolist()
    return [next((at for at in part if members[at] == group), None) for part in counted.parts]


def _reasons(counted: GroupCounts, withheld: Sequence[Withheld]) -> list[Reason | None]:
    """For each place. What is withheld for one group is withheld for all rows together."""
    reasons: list[Reason | None] = [None] * len(counted.members)
    for part, texts in zip(counted.parts, withheld, strict=False):
        by_key = {group_key(group): text for group, text in texts.items()}
        for place in part if by_key else ():
            if text := by_key.get(group_key(counted.groups[counted.members[place]])):
                reasons[place] = reasons[part.stop] = Reason(ReasonCode.SELECTIVE_OUTCOMES, text)
    return reasons
