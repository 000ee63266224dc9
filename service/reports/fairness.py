"""Fairness reports over the log."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import cast

from sqlalchemy import Connection

from fagtb.errors import InputError, show
from fagtb.figures import Report
from fagtb.metrics.audit_figures import AnyReport, add_audit_figures
from fagtb.metrics.counts import Cell
from fagtb.metrics.report import ReportOptions, Withheld, report_from_cells, reports_from_parts
from fagtb.metrics.wording import describe_set_aside
from service.log.query.cells import read_cells, read_version_cells
from service.log.query.histograms import recent_score_range
from service.log.query.median import MedianSplit, split_at_median
from service.log.query.scope import ROLE_CODES, Scope
from service.log.query.shadows import selected_by_live_model, served_cells, withheld_outcomes
from service.log.schemas import Role
from service.platform.clock import DAY
from service.platform.context import Platform
from service.registry.deployments import current_deployment
from service.reports.queries import ReportQuery, ThresholdQuery, scope_of
from service.reports.schemas import (
    Deployed,
    FairnessReport,
    Heading,
    PeriodReport,
    VersionComparison,
)
from service.reports.series import Period, cells_by_period

_DEFAULTS = ReportOptions()


def fairness(platform: Platform, query: ReportQuery) -> FairnessReport:
    with platform.database.read() as connection:
        scope = scope_of(connection, query)
        whole = whole_report(connection, scope, query.options)
        report = cast("FairnessReport", {**heading(scope), **whole})
        if "set_aside" in whole:
            report["warnings"].append(describe_set_aside(whole["set_aside"]))
        if query.interval:
            periods = cells_by_period(connection, scope, query.interval, platform.settings)
            report["interval"] = query.interval
            report["series"] = _series(connection, scope, periods, query.options)
        if query.audit:
            report = with_audit_figures(report, scope, split_at_median(connection, scope))
    return report


def _series(
    connection: Connection, scope: Scope, periods: Sequence[Period], options: ReportOptions
) -> list[PeriodReport]:
    served = defaultdict(list)
    for day, cell in served_cells(connection, scope):
        served[day].append(cell)
    # An hour goes by its day.
    days = (range(period.start // DAY * DAY, period.end, DAY) for period in periods if served)
    withheld = [
        selected_by_live_model((cell for day in some for cell in served[day]), scope)
        for some in days
    ]
    reports = _part_reports(connection, scope, [each.cells for each in periods], options, withheld)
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
            for version, cell in read_version_cells(connection, replace(scope, role=role)):
                cells[version, role].append(cell)
        parts: list[tuple[int | None, Role, Deployed]] = [
            (deployment.live, "served", "live"),
            (deployment.canary.version if deployment.canary else None, "served", "canary"),
            (deployment.shadow, "shadow", "shadow"),
        ]
        deployed = {(version, role): part for version, role, part in parts if version}
        listed = sorted({*cells, *deployed})
        withheld = [
            withheld_outcomes(connection, replace(scope, version=version, role=role))
            for version, role in listed
        ]
        by_version = [cells[key] for key in listed]
        reports = _part_reports(connection, scope, by_version, query.options, withheld)
    # Only for its check that `reference` names a group of some version.
    report_from_cells([cell for some in by_version for cell in some], scope.columns, query.options)
    return {
        **heading(scope),
        "versions": [
            {"version": version, "role": role, "deployed": deployed.get((version, role)), **report}
            for (version, role), report in zip(listed, reports, strict=True)
        ],
    }


def heading(scope: Scope) -> Heading:
    return {"model": scope.model.name, "by": list(scope.columns), "warnings": list(scope.warnings)}


def whole_report(
    connection: Connection, scope: Scope, options: ReportOptions = _DEFAULTS
) -> Report:
    return report_from_cells(
        read_cells(connection, scope),
        scope.columns,
        scope.report_options(options),
        positive_label=scope.model.definition.positive_label,
        score_range=recent_score_range(connection, scope),
        withheld=withheld_outcomes(connection, scope),
    )


def _part_reports(
    connection: Connection,
    scope: Scope,
    parts: Sequence[Iterable[Cell]],
    options: ReportOptions,
    withheld: Sequence[Withheld],
) -> list[Report]:
    return reports_from_parts(
        parts,
        scope.columns,
        scope.report_options(options),
        positive_label=scope.model.definition.positive_label,
        score_range=recent_score_range(connection, scope),
        withheld=withheld,
    )


def with_audit_figures(report: AnyReport, scope: Scope, split: MedianSplit) -> AnyReport:
    above = ((scope.groups[cohort_id], rows) for cohort_id, rows in split.above.items())
    return add_audit_figures(report, split.median, above)
