"""The fairness report: one engine behind training, the service and the command line."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction
from typing import Any, cast

from fagtb.containers import warn_of_indexes
from fagtb.errors import FagtbWarning, InputError, show, show_all
from fagtb.figures import GroupFigures, Metrics, Report
from fagtb.groups import Groups, encode_groups
from fagtb.metrics.audit_figures import add_audit_figures, median
from fagtb.metrics.counts import Cell, GroupCounts, plain_count, sum_by_group
from fagtb.metrics.disparities import DISPARITIES, highest_group, impact_ratios, judge
from fagtb.metrics.options import Reference, ReportOptions, find_reference
from fagtb.metrics.rates import decision_rates, mean_scores, outcome_coverage, with_total
from fagtb.metrics.rows import Rows, read_rows
from fagtb.values import Label

__all__ = ["ReportOptions", "fairness_report", "report_from_cells", "report_from_rows"]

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
    max_score_gap : the threshold for the mean score difference, in the score's own units.
    reference : the group that impact ratios divide by; by default, the highest rate.
    min_share : groups with less than this share of the rows are left out of comparisons.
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
    options = ReportOptions(min_ratio, max_gap, reference, min_share, max_score_gap)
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
    report = _report(counted, options, rows.positive_label, require_reference=True)
    if not audit:
        return report
    middle = median(rows.scores, rows.weights)
    is_above = rows.scores > (middle or 0.0)
    above = sum_by_group(len(counted.groups), rows.numbered(groups)[1], is_above * rows.weights)
    by_group = zip(counted.groups, above[:-1], strict=True)
    return add_audit_figures(report, middle, by_group, scored_squares=counted.scored_squares[:-1])


def report_from_cells(
    cells: Iterable[Cell],
    columns: Sequence[str],
    options: ReportOptions = _DEFAULTS,
    *,
    positive_label: Label | None = None,
    require_reference: bool = True,
) -> Report:
    """The report from counts; repeated cells are summed.

    A `reference` that names none of the groups is an error. For one period of a series, pass
    `require_reference=False`, and its impact ratios are undefined instead.
    """
    return _report(
        GroupCounts.from_cells(cells, columns), options, positive_label, require_reference
    )


def _report(
    counted: GroupCounts,
    options: ReportOptions,
    positive_label: Label | None,
    require_reference: bool,
) -> Report:
    labels = [counted.label(place) for place in range(len(counted.groups))]
    counts = with_total(counted.counts)
    rows = counts.sum(axis=(1, 2)).tolist()
    least_rows = Fraction(str(options.min_share)) * Fraction(sum(rows[:-1]))
    excluded = [size < least_rows for size in rows[:-1]]
    compared = [place for place, is_excluded in enumerate(excluded) if not is_excluded]

    averages = decision_rates(counted) | {"mean_score": mean_scores(counted)}
    selection = averages["selection_rate"]
    if options.reference is None:
        base = highest_group(selection, compared)
    else:
        base = find_reference(options.reference, counted.columns, counted.groups)
        if base is None and labels and require_reference:
            raise InputError(
                f"reference {show(options.reference)} is not a group of "
                f"{show_all(counted.columns)}; the groups are "
                + show_all(",".join(group) for group in counted.groups)
            )

    decided, selected = counts[:, :2].sum(axis=(1, 2)), counts[:, 1].sum(axis=1)
    labeled, scored = counts[:, :, :2].sum(axis=(1, 2)), with_total(counted.scored)
    figures = {name: average.estimates() for name, average in averages.items()}
    ratios, coverage = impact_ratios(selection, compared, base), outcome_coverage(counted)

    def group_figures(place: int) -> GroupFigures:
        return {
            "group": labels[place],
            "rows": plain_count(rows[place]),
            "decided": plain_count(decided[place]),
            "selected": plain_count(selected[place]),
            "labeled": plain_count(labeled[place]),
            "scored": plain_count(scored[place]),
            "excluded": excluded[place],
            "selection_rate": figures["selection_rate"][place],
            "tpr": figures["tpr"][place],
            "fpr": figures["fpr"][place],
            "fnr": figures["fnr"][place],
            "precision": figures["precision"][place],
            "accuracy": figures["accuracy"][place],
            "mean_score": figures["mean_score"][place],
            "impact_ratio": ratios[place],
            "outcome_coverage": coverage[place],
        }

    disparities = {
        name: judge(metric, averages[metric.rate], compared, labels, options)
        for name, metric in DISPARITIES.items()
    }
    return {
        "positive_label": positive_label,
        "by": list(counted.columns),
        "rows": plain_count(rows[-1]),
        "decided": plain_count(decided[-1]),
        "selected": plain_count(selected[-1]),
        "labeled": plain_count(labeled[-1]),
        "scored": plain_count(scored[-1]),
        "unknown_group": plain_count(counted.counts[-1].sum()),
        "outcome_coverage": coverage[-1],
        "reference": None if base is None else labels[base],
        "reference_chosen": options.reference is not None,
        "groups": [group_figures(place) for place in range(len(labels))],
        "metrics": cast("Metrics", disparities | {"accuracy": figures["accuracy"][-1]}),
    }
