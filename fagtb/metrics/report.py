"""The fairness report: one engine behind training, the service and the command line."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from fagtb.containers import warn_of_indexes
from fagtb.errors import FagtbWarning, InputError, show, show_all
from fagtb.figures import GroupFigures, Metrics, Report
from fagtb.groups import Groups, encode_groups
from fagtb.metrics.audit_figures import audit_rows
from fagtb.metrics.counts import (
    Cell,
    Group,
    GroupCounts,
    ScoreRange,
    group_key,
    plain_counts,
    sum_cells,
)
from fagtb.metrics.disparities import DISPARITIES, highest_group, impact_ratios, judge_each
from fagtb.metrics.means import mean_scores
from fagtb.metrics.options import Reference, ReportOptions, find_reference
from fagtb.metrics.rates import decision_rates, effective_rows, outcome_coverage
from fagtb.metrics.reasons import Reason, ReasonCode
from fagtb.metrics.rows import Rows, read_rows
from fagtb.metrics.small_groups import Comparison, choose_groups, largest
from fagtb.values import Label

__all__ = ["ReportOptions", "fairness_report", "report_from_cells", "report_from_rows"]

# Groups whose outcomes must not be used, each with the reason.
Withheld = Mapping[Group, str]

_DEFAULTS = ReportOptions()


def fairness_report(
    y_pred: Any,
    *,
    sensitive_features: Any,
    y_true: Any = None,
    scores: Any = None,
    sample_weight: Any = None,
    weights_are_counts: bool | None = None,
    pos_label: Label | None = None,
    neg_labels: Collection[Label] | None = None,
    min_ratio: float = _DEFAULTS.min_ratio,
    max_gap: float = _DEFAULTS.max_gap,
    max_score_gap: float | None = None,
    reference: Reference | None = None,
    min_share: float = _DEFAULTS.min_share,
    blank_as_negative: bool = False,
    audit: bool = False,
) -> Report:
    """Rates by group and the disparities between them, with intervals and verdicts.

    Parameters
    ----------
    y_pred : one column of decisions, or None for a model that only scores.
    sensitive_features : one column or several, whose intersections are the groups. A row with
        a missing value is counted in `unknown_group`.
    y_true : true outcomes, missing where they are not known.
    scores : any finite numbers, missing where there is none.
    sample_weight : how much each row counts.
    weights_are_counts : True if a weight stands for that many rows. False for amounts or survey
        weights: their scale then changes nothing, and no interval is narrower than the rows
        allow. By default whole numbers are counts, with a warning if they look like amounts.
    pos_label : the decision whose rate is compared. Needed unless the labels are 1 and 0,
        1 and -1, True and False, or yes and no.
    neg_labels : the negative labels, where there is more than one.
    min_ratio, max_gap : the thresholds for ratios and for gaps.
    max_score_gap : the threshold for the mean score difference, in the score's own units. By
        default it is `max_gap` times two standard deviations, the same in any unit.
    reference : the group that impact ratios divide by; by default, the highest rate.
    min_share : groups with less than this share of the rows are left out of comparisons.
    blank_as_negative : count rows without a decision as not selected, instead of leaving them out.
    audit : add the median score, scoring rates, shortfalls and Fisher's p-values.

    Returns
    -------
    The JSON of the service's `/fairness`, as a dict. Each figure is `{"value", "low", "high"}`
    with its 95% interval, or `{"value": None, "reason"}`.
    """
    warn_of_indexes(
        y_pred=y_pred,
        sensitive_features=sensitive_features,
        y_true=y_true,
        scores=scores,
        sample_weight=sample_weight,
    )
    options = ReportOptions(
        min_ratio, max_gap, reference, min_share, max_score_gap, blank_as_negative
    )
    rows = read_rows(
        y_pred, y_true, scores, sample_weight, pos_label, neg_labels, weights_are_counts
    )
    if weights_are_counts is None and (doubt := rows.doubt_about_counts("sample_weight")):
        advice = "Pass weights_are_counts=False for amounts, or True for counts"
        warnings.warn(f"{doubt}. {advice}", FagtbWarning, stacklevel=2)
    return report_from_rows(rows, encode_groups(sensitive_features), options, audit=audit)


def report_from_rows(
    rows: Rows, groups: Groups, options: ReportOptions = _DEFAULTS, *, audit: bool = False
) -> Report:
    counted = rows.count(groups)
    (report,) = _reports(counted, options, rows.positive_label, True, rows.score_range(), ())
    return audit_rows(report, rows, groups) if audit else report


def report_from_cells(
    cells: Iterable[Cell],
    columns: Sequence[str],
    options: ReportOptions = _DEFAULTS,
    *,
    positive_label: Label | None = None,
    require_reference: bool = True,
    score_range: ScoreRange | None = None,
    withheld: Withheld | None = None,
) -> Report:
    """The report from counts; repeated cells are summed.

    A `reference` that names none of the groups is an error, unless `require_reference` is false.
    `score_range` bounds the intervals of mean scores, if the counts do not contradict it.
    """
    counted = GroupCounts.from_cells(cells, columns)
    return _reports(
        counted, options, positive_label, require_reference, score_range, [withheld or {}]
    )[0]


def reports_from_parts(
    parts: Sequence[Iterable[Cell]],
    columns: Sequence[str],
    options: ReportOptions = _DEFAULTS,
    *,
    positive_label: Label | None = None,
    score_range: ScoreRange | None = None,
    withheld: Sequence[Withheld] = (),
) -> list[Report]:
    """A report for each part, such as a period, much faster than one at a time.

    In a part that lacks the reference group, impact ratios are undefined.
    """
    if not parts:
        return []
    counted = GroupCounts.from_parts(parts, columns)
    return _reports(counted, options, positive_label, False, score_range, withheld)


def _reports(
    counted: GroupCounts,
    options: ReportOptions,
    positive_label: Label | None,
    require_reference: bool,
    score_range: ScoreRange | None,
    withheld: Sequence[Withheld],
) -> list[Report]:
    if options.blank_as_negative:
        counted = counted.with_blanks_negative()
    labels, counts = counted.labels(), counted.with_totals(counted.counts)
    rows, own_rows = plain_counts(counts.sum(axis=(1, 2))), counted.counts.sum(axis=(1, 2))
    sizes = effective_rows(own_rows, counted.count_squares.sum(axis=(1, 2))).tolist()
    bases = _references(counted, options, require_reference)
    comparisons = [
        choose_groups(part, rows, sizes, options.min_share, base)
        for part, base in zip(counted.parts, bases, strict=True)
    ]

    averages = decision_rates(counted, _reasons(counted, withheld))
    averages["mean_score"] = mean_scores(counted, score_range)
    selection = averages["selection_rate"]
    if options.reference is None:
        bases = [highest_group(selection, each.compared) for each in comparisons]
    ratios, coverage = impact_ratios(selection, comparisons, bases), outcome_coverage(counted)
    disparities = {
        name: judge_each(metric, averages[metric.rate], comparisons, labels, options)
        for name, metric in DISPARITIES.items()
    }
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
        return {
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
        return result

    return [report(number, comparison) for number, comparison in enumerate(comparisons)]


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
