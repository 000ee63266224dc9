"""The report on groups that are known only as probabilities."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from fagtb.figures import GroupFigures, Report
from fagtb.metrics.counts import ScoreRange
from fagtb.metrics.engine import DEFAULTS, group_averages, reports_from_averages
from fagtb.metrics.linear_estimates import LinearEstimator
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.probability_cells import ProbabilityCell, ProbabilityCounts
from fagtb.values import Label

_CALIBRATED = (
    "The probabilities are calibrated{}: of the people given 70% for a group, 70% are in it."
)
_UNRELATED = (
    "Among people of one group{}, what the probabilities were made from, such as the surname, "
    "has no bearing on {}scores or outcomes."
)
_NO_AREAS = (
    "The probabilities were not made from where people live. If they were, give the area: "
    "without it the estimate can be far off."
)
_BLANK_AREAS = (
    "The rows that have no area, {:.2g}% of them, all come from one. If they do not, the estimate "
    "is biased."
)


def report_from_probability_cells(
    cells: Iterable[ProbabilityCell],
    column: str,
    names: Sequence[str],
    options: ReportOptions = DEFAULTS,
    *,
    positive_label: Label | None = None,
    require_reference: bool = True,
    score_range: ScoreRange | None = None,
    withheld: str | None = None,
) -> Report:
    """As `report_from_cells`, by the attribute `column`. `names` follows the cells' probabilities.

    `withheld` says why no outcome may be used.
    """
    counts = ProbabilityCounts.from_cells(cells, column, names, options.regression)
    return probability_report(
        counts, options, positive_label, require_reference, score_range, withheld
    )


def probability_report(
    counts: ProbabilityCounts,
    options: ReportOptions,
    positive_label: Label | None = None,
    require_reference: bool = True,
    score_range: ScoreRange | None = None,
    withheld: str | None = None,
) -> Report:
    if options.blank_as_negative and np.any(counts.decisions >= 0):
        counts = replace(counts, decisions=counts.decisions.clip(0))
    counted, order = counts.weighted_counts(options.regression)
    estimator = LinearEstimator(counts, order)
    refused = [dict.fromkeys(counted.groups, withheld)] if withheld else []
    weighted = group_averages(counted, options, score_range, refused)
    averages = {name: estimator.estimate(name, each) for name, each in weighted.items()}
    (report,) = reports_from_averages(counted, averages, options, positive_label, require_reference)

    rates = weighted["selection_rate"].estimates()
    for group, rate, share in zip(report["groups"], rates, estimator.information, strict=False):
        group["weighted_selection_rate"], group["information"] = rate, float(share)
    if not estimator.is_certain:
        _round_counts(report["groups"])
    within_areas = counts.area_count > 1
    where = " in each area" if within_areas else ""
    decisions = "" if options.regression else "decisions, "
    assumes = [_CALIBRATED.format(where), _UNRELATED.format(where, decisions)]
    if not within_areas:
        assumes.append(_NO_AREAS)
    elif blank := counts.share_without_area:
        assumes.append(_BLANK_AREAS.format(min(100 * blank, 99)))
    report["probabilities"] = {
        "estimator": "linear",
        "areas": counts.area_count if within_areas else 0,
        "assumes": assumes,
    }
    return report


def _round_counts(groups: Sequence[GroupFigures]) -> None:
    """Expected counts as whole rows, which keep their total and agree with the estimated rate."""
    expected = np.array([group["rows"] for group in groups], dtype=np.float64)
    whole = np.diff(np.rint(expected.cumsum()), prepend=0)
    for group, rows, scale in zip(groups, whole, whole / expected.clip(1e-300), strict=True):
        if (rate := group["selection_rate"]["value"]) is not None:
            group["selected"] = rate * group["decided"]
        fields = cast("dict[str, Any]", group)
        for name in ("decided", "selected", "labeled", "scored"):
            fields[name] = round(fields[name] * scale)
        fields["rows"] = int(rows)
        for name, count in fields["denominators"].items():
            fields["denominators"][name] = round(count * scale)
