"""Fairness reports over the log."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from sqlalchemy import Connection

from fagtb.errors import InputError, show
from fagtb.metrics.audit_figures import AnyReport, add_audit_figures, add_estimated_audit_figures
from fagtb.metrics.report import ReportOptions, report_from_cells, report_from_probability_cells
from fagtb.metrics.wording import describe_set_aside
from service.log.query.median import MedianSplit, SplitScope, split_at_median
from service.log.query.probabilities import read_timed_probability_cells
from service.log.query.scope import ROLE_CODES, Scope
from service.log.schemas import Role
from service.platform.clock import DAY
from service.platform.context import Platform
from service.registry.deployments import current_deployment
from service.reports.counting import (
    part_reports,
    version_cells,
    whole_report,
    withheld,
    withheld_by_period,
)
from service.reports.queries import ReportQuery, ThresholdQuery, scope_of, with_shadow_failures
from service.reports.schemas import (
    Deployed,
    FairnessReport,
    Heading,
    PeriodReport,
    VersionComparison,
)
from service.reports.series import Period, cells_by_period
from service.reports.strata import Strata

# A period that holds every date.
_ALL_TIME = 10_000 * 366 * DAY


def fairness(platform: Platform, query: ReportQuery) -> FairnessReport:
    with platform.database.read() as connection:
        scope, options = scope_of(connection, query), query.options
        whole = whole_report(connection, scope, options)
        report = cast("FairnessReport", {**heading(scope), **whole})
        if "set_aside" in whole:
            report["warnings"].append(describe_set_aside(whole["set_aside"]))
        if query.given:
            strata = Strata(connection, scope, query.given)
            report = strata.add_to(report, options)
            report["warnings"] += strata.warnings
        if query.interval:
            periods = cells_by_period(connection, scope, query.interval, platform.settings)
            report["interval"] = query.interval
            report["series"] = _series(connection, scope, periods, options)
        if query.audit:
            split = split_at_median(connection, scope)
            report = with_audit_figures(connection, report, scope, options, split)
    return report


def _series(
    connection: Connection, scope: Scope, periods: Sequence[Period], options: ReportOptions
) -> list[PeriodReport]:
    refused = withheld_by_period(connection, scope, [(each.start, each.end) for each in periods])
    reports = part_reports(connection, scope, [each.cells for each in periods], options, refused)
    return [
        cast("PeriodReport", {**period.bounds(), **report})
        for period, report in zip(periods, reports, strict=True)
    ]


def compare_versions(platform: Platform, query: ThresholdQuery) -> VersionComparison:
    with platform.database.read() as connection:
        scope = scope_of(connection, query)
        if scope.model.kind == "external":
            raise InputError(f"{show(scope.model.name)} is served elsewhere, so it has no versions")
        deployment = current_deployment(connection, scope.model)
        cells = defaultdict(list)
        for role in ROLE_CODES:
            for version, cell in version_cells(connection, replace(scope, role=role)):
                cells[version, role].append(cell)
        parts: list[tuple[int | None, Role, Deployed]] = [
            (deployment.live, "served", "live"),
            (deployment.canary.version if deployment.canary else None, "served", "canary"),
            (deployment.shadow, "shadow", "shadow"),
        ]
        deployed = {(version, role): part for version, role, part in parts if version}
        listed = sorted({*cells, *deployed})
        refused = [
            withheld(connection, replace(scope, version=version, role=role))
            for version, role in listed
        ]
        by_version = [cells[key] for key in listed]
        reports = part_reports(connection, scope, by_version, query.options, refused)
        scope = with_shadow_failures(connection, scope)
    if not scope.by_probabilities:
        # Only for its check that `reference` names a group of some version.
        report_from_cells([c for some in by_version for c in some], scope.columns, query.options)
    return {
        **heading(scope),
        "versions": [
            {"version": version, "role": role, "deployed": deployed.get((version, role)), **report}
            for (version, role), report in zip(listed, reports, strict=True)
        ],
    }


def heading(scope: Scope) -> Heading:
    return {"model": scope.model.name, "by": list(scope.columns), "warnings": list(scope.warnings)}


def with_audit_figures(
    connection: Connection,
    report: AnyReport,
    scope: Scope,
    options: ReportOptions,
    split: MedianSplit,
) -> AnyReport:
    options = scope.report_options(options)
    if (entry := scope.model.probabilities) and scope.by_probabilities:
        sides = SplitScope(
            **vars(scope), median=split.median or 0.0, lower_is_better=options.lower_is_better
        )
        cells = (cell for _, cell in read_timed_probability_cells(connection, sides, _ALL_TIME))
        plain = replace(options, regression=False, blank_as_negative=False)
        second = report_from_probability_cells(cells, entry.name, entry.groups, plain)
        return add_estimated_audit_figures(report, split.median, second)
    better = split.below if options.lower_is_better else split.above
    by_group = ((scope.groups[cohort_id], rows) for cohort_id, rows in better.items())
    return add_audit_figures(report, split.median, by_group)
