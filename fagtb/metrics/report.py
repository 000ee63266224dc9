"""The fairness report, from a caller's arrays, from checked rows or from counts."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from fagtb.containers import warn_of_indexes
from fagtb.errors import FagtbWarning, InputError
from fagtb.figures import Report
from fagtb.groups import Groups, encode_groups, encode_strata
from fagtb.metrics.audit_figures import audit_estimated_rows, audit_rows
from fagtb.metrics.conditional import check_strata, conditional, conditional_from_cells
from fagtb.metrics.counts import Cell, GroupCounts, ScoreRange
from fagtb.metrics.engine import DEFAULTS, Withheld, reports_from_counts
from fagtb.metrics.options import Reference, ReportOptions
from fagtb.metrics.probability_cells import ProbabilityCounts
from fagtb.metrics.probability_report import probability_report, report_from_probability_cells
from fagtb.metrics.rows import Rows, holds_amounts, read_regression_rows, read_rows
from fagtb.probabilities import GroupProbabilities
from fagtb.values import Label

__all__ = [
    "ReportOptions",
    "Withheld",
    "conditional_from_cells",
    "fairness_report",
    "report_from_cells",
    "report_from_probability_cells",
    "report_from_rows",
]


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
    min_ratio: float = DEFAULTS.min_ratio,
    max_gap: float = DEFAULTS.max_gap,
    max_score_gap: float | None = None,
    reference: Reference | None = None,
    min_share: float = DEFAULTS.min_share,
    blank_as_negative: bool = False,
    audit: bool = False,
    given: Any = None,
    regression: bool | None = None,
    exposure: Any = None,
    lower_is_better: bool = False,
) -> Report:
    """Rates by group and the disparities between them, with intervals and verdicts.

    Parameters
    ----------
    y_pred : one column of decisions, or None for a model that only scores.
    sensitive_features : one column or several, whose intersections are the groups. A row with
        a missing value is counted in `unknown_group`. Or `GroupProbabilities`.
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
    given : one column or several, such as the product applied for. Groups are also compared
        within their strata, and the pooled figures are added as `conditional`.
    regression : whether scores are predicted amounts, and `y_true` the true ones. By default they
        are when there are no decisions or labels, and either `y_true` holds more than two numbers,
        `exposure` is given, or `lower_is_better` is set without `y_true`.
    exposure : each row's exposure, such as years insured. Scores are per unit of it, `y_true` is
        the row's total, and means are weighted by it.
    lower_is_better : a low score is the favourable one, as a price is.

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
        given=given,
        exposure=exposure,
    )
    options = ReportOptions(
        min_ratio,
        max_gap,
        reference,
        min_share,
        max_score_gap,
        blank_as_negative,
        lower_is_better=bool(lower_is_better),
    )
    if regression is None:
        has_labels = any(each is not None for each in (y_pred, pos_label, neg_labels))
        regression = exposure is not None or (
            not has_labels and (lower_is_better if y_true is None else holds_amounts(y_true))
        )
    if regression:
        if (y_pred is None) == (scores is None) or pos_label is not None or neg_labels is not None:
            raise InputError(
                "a regression report takes its predictions as scores=, and has no decisions, "
                "pos_label or neg_labels"
            )
        rows = read_regression_rows(y_pred if scores is None else scores, y_true, exposure)
    elif exposure is not None:
        raise InputError("exposure is for regression; weight decisions with sample_weight")
    else:
        rows = read_rows(y_pred, y_true, scores, pos_label, neg_labels)
    if sample_weight is not None:
        rows = rows.weighted(sample_weight, weights_are_counts, "sample_weight")
    if weights_are_counts is None and (doubt := rows.doubt_about_counts("sample_weight")):
        advice = "Pass weights_are_counts=False for amounts, or True for counts"
        warnings.warn(f"{doubt}. {advice}", FagtbWarning, stacklevel=2)
    groups = sensitive_features
    if not isinstance(groups, GroupProbabilities):
        groups = encode_groups(groups)
    strata = None if given is None else encode_strata(given)
    return report_from_rows(rows, groups, options, audit=audit, strata=strata)


def report_from_rows(
    rows: Rows,
    groups: Groups | GroupProbabilities,
    options: ReportOptions = DEFAULTS,
    *,
    audit: bool = False,
    strata: Groups | None = None,
) -> Report:
    """The rows themselves say whether it is a regression report."""
    options = replace(options, regression=rows.numbers is not None)
    label, score_range = rows.positive_label, rows.score_range()
    if isinstance(groups, GroupProbabilities):
        if strata is not None:
            raise InputError("given needs known groups; it cannot be used with probabilities")
        counts = ProbabilityCounts.from_rows(rows, groups)
        report = probability_report(counts, options, label, True, score_range)
        return audit_estimated_rows(report, rows, groups, options) if audit else report
    (report,) = reports_from_counts(rows.count(groups), options, label, True, score_range, ())
    if strata is not None:
        keys = [tuple(value or None for value in each) for each in strata.values]
        check_strata(len(keys), report, strata.columns)
        counted = rows.count(groups, strata)
        report["conditional"] = conditional(report, counted, keys, strata.columns, options)
    return audit_rows(report, rows, groups) if audit else report


def report_from_cells(
    cells: Iterable[Cell],
    columns: Sequence[str],
    options: ReportOptions = DEFAULTS,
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
    counted = GroupCounts.from_cells(cells, columns, options.regression)
    return reports_from_counts(
        counted, options, positive_label, require_reference, score_range, [withheld or {}]
    )[0]


def reports_from_parts(
    parts: Sequence[Iterable[Cell]],
    columns: Sequence[str],
    options: ReportOptions = DEFAULTS,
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
    counted = GroupCounts.from_parts(parts, columns, options.regression)
    return reports_from_counts(counted, options, positive_label, False, score_range, withheld)
