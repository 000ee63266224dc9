"""The bias audit of a log, as a file to download."""

from collections.abc import Sequence
from dataclasses import replace

from fastapi import Response
from sqlalchemy import Connection

from fagtb.audit.sections import Audit, Section, audit_sections
from fagtb.figures import Distributions, Report
from fagtb.metrics.distributions import distributions_from_cells
from fagtb.metrics.report import ReportOptions
from service.log.query.cells import logged_days
from service.log.query.median import split_at_median
from service.log.query.scope import Scope
from service.platform.clock import DAY, rfc3339
from service.platform.context import Platform
from service.reports.counting import whole_report
from service.reports.distributions import histogram_cells, why_no_calibration, without_outcomes
from service.reports.fairness import with_audit_figures
from service.reports.queries import AuditQuery, scope_of
from service.reports.strata import Strata

# The page holds users' text, so it may run, load, submit and be framed by nothing.
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; sandbox"
)


def download_audit(platform: Platform, query: AuditQuery) -> Response:
    from fagtb.audit.render import audit_csv, audit_html

    with platform.database.read() as connection:
        scope = scope_of(connection, query)
        audit = _audit(connection, scope, query)
    headers = {
        "Content-Disposition": f'attachment; filename="{scope.model.name}-audit.{query.format}"',
        "Content-Security-Policy": _POLICY,
    }
    text = audit_html(audit) if query.format == "html" else audit_csv(audit)
    return Response(text, headers=headers, media_type=f"text/{query.format}")


def _audit(connection: Connection, scope: Scope, query: AuditQuery) -> Audit:
    """Whatever needs a pass over the rows is read once, by cohort, for all the sections."""
    options, entry = query.options, scope.model.probabilities
    strata = Strata(connection, scope, query.given) if query.given else None
    split = split_at_median(connection, scope)
    with_charts = query.format == "html" and not scope.by_probabilities
    cells, edges = histogram_cells(connection, scope.by_cohort()) if with_charts else ([], ())
    cells = without_outcomes(cells) if why_no_calibration(connection, scope) else cells

    def report_for(by: Sequence[str], chosen: ReportOptions) -> Report:
        part = scope.grouped_by(by)
        report = whole_report(connection, part, chosen)
        if strata and not part.by_probabilities:
            report = strata.add_to(report, chosen)
        return with_audit_figures(connection, report, part, chosen, split)

    def distributions_for(by: Sequence[str]) -> Distributions:
        return distributions_from_cells(scope.regroup(cells, by), by, edges)

    sections = audit_sections(
        scope.columns, options, report_for, distributions_for if with_charts else None
    )
    if entry and not (query.by or scope.by_probabilities):
        sections.append(Section(report_for([entry.name], replace(options, reference=None))))
    warnings = [*scope.warnings, *(strata.warnings if strata else ())]
    if strata and sections[-1].report.get("probabilities"):
        warnings.append("given: groups known only as probabilities are compared over all rows")
    if scope.model.is_regression:
        options = scope.report_options(options)
    return Audit(scope.model.name, options, sections, _facts(connection, scope), warnings)


def _facts(connection: Connection, scope: Scope) -> dict[str, str]:
    days = [rfc3339(day * DAY)[:10] for day in logged_days(connection, scope)]
    facts = {
        "Days logged": f"{days[0]} to {days[-1]}" if days else None,
        "Since": None if scope.since is None else rfc3339(scope.since),
        "Until": None if scope.until is None else rfc3339(scope.until),
        "Version": str(scope.version or "all") if scope.model.kind == "trained" else None,
        "Decisions": "the shadow's, which were never served" if scope.role == "shadow" else None,
        "Only rows where": ", ".join(scope.where),
    }
    return {name: fact for name, fact in facts.items() if fact}
