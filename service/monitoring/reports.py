"""Fairness reports over the log."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from sqlalchemy import Connection

from fagtb.errors import InputError, show
from fagtb.metrics.audit_figures import add_audit_figures
from fagtb.metrics.counts import Cell
from fagtb.metrics.rates import Json
from fagtb.metrics.report import ReportOptions, report_from_cells
from service.monitoring.cells import read_cells, read_version_cells
from service.monitoring.queries import ReportQuery, ThresholdQuery
from service.monitoring.scope import ROLE_CODES, Scope, scope_of
from service.monitoring.scores import MedianSplit, split_at_median
from service.monitoring.series import cells_by_period
from service.platform.context import Platform
from service.registry.deployments import current_deployment


def fairness(platform: Platform, query: ReportQuery) -> Json:
    with platform.database.read() as connection:
        scope = scope_of(connection, query)
        report = whole_report(connection, scope, query.options)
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


def compare_versions(platform: Platform, query: ThresholdQuery) -> Json:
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
    canary = deployment.canary and deployment.canary.version
    deployed = {
        (deployment.live, "served"): "live",
        (canary, "served"): "canary",
        (deployment.shadow, "shadow"): "shadow",
    }
    listed = sorted({*cells, *((version, role) for version, role in deployed if version)})
    return heading(scope) | {
        "versions": [
            {"version": version, "role": role, "deployed": deployed.get((version, role))}
            | part_report(cells.get((version, role), ()), scope, query.options)  # type: ignore[arg-type]
            for version, role in listed
        ]
    }


def heading(scope: Scope) -> Json:
    return {"model": scope.model.name, "by": scope.columns, "warnings": scope.warnings}


def whole_report(connection: Connection, scope: Scope, options: ReportOptions) -> Json:
    label = scope.model.definition.positive_label
    cells = read_cells(connection, scope)
    return heading(scope) | report_from_cells(cells, scope.columns, options, positive_label=label)


def part_report(cells: Iterable[Cell], scope: Scope, options: ReportOptions) -> Json:
    """For some of a scope's rows, among which the reference group may be absent."""
    label = scope.model.definition.positive_label
    return report_from_cells(
        cells, scope.columns, options, positive_label=label, require_reference=False
    )


def with_audit_figures(report: Json, scope: Scope, split: MedianSplit) -> Json:
    above = ((scope.groups[cohort_id], rows) for cohort_id, rows in split.above.items())
    return add_audit_figures(report, split.median, above)
