"""The search for hidden segments, on a bounded sample of the log."""

import numpy as np

from fagtb.errors import InputError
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


def search_segments(platform: Platform, query: SegmentQuery) -> SegmentReport:
    rule = Rule(query.metric, query.threshold)
    if rule.rate == "mean_score":
        raise InputError("metric: segments are searched by decisions, not by scores")
    with platform.database.read() as connection:
        scope = scope_of(connection, query)
        cells = read_cells(connection, scope)
        withheld = withheld_outcomes(connection, scope) if rule.needs_outcomes else {}
        report = report_from_cells(cells, scope.columns, withheld=withheld)
        usable = int(report["labeled"] if rule.needs_outcomes else report["rows"])
        sample = read_sample(connection, scope, usable, labeled=rule.needs_outcomes)
    cohort_ids, decisions, outcomes, features = sample.columns()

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
    if reason := report["metrics"][rule.metric].get("reason"):
        found["summary"] = f"Nothing could be searched: {reason}."
    elif not features:
        found["summary"] = (
            "Nothing could be searched: the log holds no features for these rows, and the model "
            "declares no segments."
        )
    searched, rows = list(features), report["rows"]
    return {**heading(scope), "warnings": warnings, "searched": searched, "rows": rows, **found}
