"""The search for hidden segments, on a bounded sample of the log."""

from collections import Counter
from dataclasses import replace

import numpy as np

from fagtb.errors import InputError, show
from fagtb.metrics.counts import Group
from fagtb.metrics.rates import selective_groups
from fagtb.metrics.report import report_from_cells
from fagtb.metrics.rule import Rule
from fagtb.metrics.segments import find_segments
from service.log.query.cells import read_cells
from service.log.query.sample import read_sample
from service.log.query.shadows import withheld_outcomes
from service.platform.context import Platform
from service.reports.fairness import heading
from service.reports.queries import SegmentQuery, scope_of
from service.reports.schemas import SegmentReport

_MOST_ROWS = 50_000


def search_segments(platform: Platform, query: SegmentQuery) -> SegmentReport:
    rule = Rule(query.metric, query.threshold)
    if rule.rate == "mean_score":
        raise InputError("metric: segments are searched by decisions, not by scores")
    with platform.database.read() as connection:
        scope = scope_of(connection, query)
        if scope.model.is_regression:
            raise InputError(
                f"{show(scope.model.name)} is a regression, and segments are found by decisions; "
                "compare within its inputs with /fairness?given="
            )
        if scope.by_probabilities:
            raise InputError(
                f"by: {show(scope.columns[0])} is known only as probabilities, which hold for all "
                "rows and not within a segment"
            )
        cells = read_cells(connection, scope)
        withheld = withheld_outcomes(connection, scope) if rule.needs_outcomes else {}
        report = report_from_cells(cells, scope.columns, withheld=withheld)
        sizes: Counter[Group | None] = Counter()
        for cell in cells:
            sizes[cell.group] += int(cell.rows) * (cell.outcome >= 0 or not rule.needs_outcomes)
        sample = read_sample(
            connection, scope, sizes, [list(sizes)], _MOST_ROWS, labeled=rule.needs_outcomes
        )
    logged = [part for part in sample.parts if part.inputs]
    rows = replace(sample, parts=logged or sample.parts).rows
    cohort_ids, decisions, outcomes = rows["cohort_id"].tolist(), rows["decision"], rows["outcome"]
    features = {
        key[0]: sample.column(*key)[1]
        for key in (logged[0].inputs if logged else ())
        if all(key in part.inputs for part in logged)
    }

    warnings = list(scope.warnings)
    if sample.unlogged and features:
        warnings.append("rows that were logged without their features are left out")
    elif sample.unlogged and scope.model.kind == "trained":
        warnings.append("these rows were logged without their features (FAGTB_LOG_FEATURES)")
    for name in scope.model.definition.segments:
        values = [scope.cohorts[number].segments.get(name) for number in cohort_ids]
        features.setdefault(name, np.array(values, dtype=object))
    refused = selective_groups(cells, scope.columns, rule.rate) | withheld
    warnings += dict.fromkeys(f"some groups are left out: {why}" for why in refused.values())
    groups = [None if (group := scope.groups[n]) in refused else group for n in cohort_ids]

    found = find_segments(features, groups, scope.columns, decisions, outcomes=outcomes, rule=rule)
    if reason := report["metrics"][query.metric].get("reason"):
        found["summary"] = f"Nothing could be searched: {reason}."
    elif not features:
        found["summary"] = (
            "Nothing could be searched: the log holds no features for these rows, and the model "
            "declares no segments."
        )
    scope = replace(scope, warnings=warnings)
    return {**heading(scope), "searched": list(features), "rows": report["rows"], **found}
