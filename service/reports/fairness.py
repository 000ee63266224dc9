"""Fairness reports over the log."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import cast

from sqlalchemy import Connection

from fagtb.errors import InputError, show
from fagtb.figures import Report
from fagtb.metrics.audit_figures import AnyReport, add_audit_figures
from fagtb.metrics.counts import Cell
from fagtb.metrics.report import ReportOptions, report_from_cells
from service.log.query.cells import read_cells, read_version_cells
from service.log.query.histograms import MedianSplit, split_at_median
from service.log.query.scope import ROLE_CODES, Scope
from service.log.schemas import Role
from service.platform.context import Platform
from service.registry.deployments import current_deployment
from service.reports.queries import ReportQuery, ThresholdQuery, scope_of
from service.reports.schemas import Deployed, FairnessReport, Heading, VersionComparison
from service.reports.series import cells_by_period


def fairness(platform: Platform, query: ReportQuery) -> FairnessReport:
    with platform.database.read() as connection:
        scope = scope_of(connection, query)
        whole = whole_report(connection, scope, query.options)
        report = cast("FairnessReport", {**heading(scope), **whole})
        if query.interval:
            periods = cells_by_period(
                connection, scope, query.interval, len(report["groups"]), platform.settings
            )
            report["interval"] = query.interval
            report["series"] = [
                {"start": start, "end": end, **part_report(cells, scope, query.options)}
                for start, end, cells in periods
            ]
        if query.audit:
            report = with_audit_figures(report, scope, split_at_median(connection, scope))
    return report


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
    # Only for its check that `reference` names a group of some version.
    report_from_cells(
        [cell for some in cells.values() for cell in some], scope.columns, query.options
    )
    parts: list[tuple[int | None, Role, Deployed]] = [
        (deployment.live, "served", "live"),
        (deployment.canary.version if deployment.canary else None, "served", "canary"),
        (deployment.shadow, "shadow", "shadow"),
    ]
    deployed = {(version, role): part for version, role, part in parts if version}
    return {
        **heading(scope),
        "versions": [
            {
                "version": version,
                "role": role,
                "deployed": deployed.get((version, role)),
                **part_report(cells.get((version, role), ()), scope, query.options),
            }
            for version, role in sorted({*cells, *deployed})
        ],
    }


def heading(scope: Scope) -> Heading:
    return {"model": scope.model.name, "by": list(scope.columns), "warnings": list(scope.warnings)}


def whole_report(connection: Connection, scope: Scope, options: ReportOptions) -> Report:
    label = scope.model.definition.positive_label
    cells = read_cells(connection, scope)
    return report_from_cells(cells, scope.columns, options, positive_label=label)


def part_report(cells: Iterable[Cell], scope: Scope, options: ReportOptions) -> Report:
    """For some of a scope's rows, among which the reference group may be absent."""
    label = scope.model.definition.positive_label
    return report_from_cells(
        cells, scope.columns, options, positive_label=label, require_reference=False
    )


def with_audit_figures(report: AnyReport, scope: Scope, split: MedianSplit) -> AnyReport:
    above = ((scope.groups[cohort_id], rows) for cohort_id, rows in split.above.items())
    return add_audit_figures(report, split.median, above)
