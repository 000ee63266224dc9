"""Score distributions and calibration by group, and their change since training."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from fagtb.errors import InputError, show
from fagtb.groups import SensitiveColumn
from fagtb.metrics.bins import PROBABILITY_EDGES, score_edges
from fagtb.metrics.distributions import ScoreCell, distributions_from_cells
from fagtb.metrics.drift import drift_since_training
from service.log.codes import NONE
from service.log.query.histograms import bin_rows, is_beyond_unit, read_score_cells, score_range
from service.log.query.scope import Scope
from service.log.query.shadows import withheld_outcomes
from service.platform.context import Platform
from service.registry.deployments import current_deployment
from service.registry.store import get_model
from service.registry.versions import get_stored_model
from service.reports.fairness import heading
from service.reports.queries import RowsQuery, scope_of
from service.reports.schemas import DriftReport, ScoreReport


def score_report(platform: Platform, query: RowsQuery) -> ScoreReport:
    with platform.database.read() as connection:
        scope = scope_of(connection, query)
        cells, edges = histogram_cells(connection, scope)
        withheld = withheld_outcomes(connection, scope)
    if withheld:
        caution = f"calibration is withheld: {next(iter(withheld.values()))}"
        cells, scope = without_outcomes(cells), replace(scope, warnings=[*scope.warnings, caution])
    return {**heading(scope), **distributions_from_cells(cells, scope.columns, edges)}


def histogram_cells(
    connection: Connection, scope: Scope
) -> tuple[list[ScoreCell], Sequence[float]]:
    """The cells and their edges. Only scores beyond 0..1 need a pass over the rows."""
    cells = read_score_cells(connection, scope)
    if not is_beyond_unit(cells):
        return cells, PROBABILITY_EDGES
    edges = score_edges(*score_range(connection, scope))
    return bin_rows(connection, scope, edges[1:-1]), edges


def without_outcomes(cells: Sequence[ScoreCell]) -> list[ScoreCell]:
    return [cell._replace(outcome=NONE) for cell in cells]


def drift_report(platform: Platform, query: RowsQuery) -> DriftReport:
    with platform.database.read() as connection:
        model = get_model(connection, query.model)
        if model.kind == "external":
            raise InputError(
                f"{show(model.name)} is served elsewhere, so its training rows are unknown; "
                "compare two windows of /fairness/scores instead"
            )
        deployment = current_deployment(connection, model)
        version = query.version or (
            deployment.live if query.role == "served" else deployment.shadow
        )
        if version is None:
            part = "live" if query.role == "served" else "shadow"
            raise InputError(f"version: {show(model.name)} has no {part} version, so name one")
        card = get_stored_model(connection, model, version).card
        by = query.by or [SensitiveColumn.from_json(entry).column for entry in card["sensitive"]]
        scope = scope_of(connection, query.model_copy(update={"version": version, "by": by}))
        current = distributions_from_cells(read_score_cells(connection, scope), scope.columns)
    if scope.where:
        caution = "where: the training side is not filtered, so some of the shift is the filter's"
        scope = replace(scope, warnings=[*scope.warnings, caution])
    drift = drift_since_training(card["reference"], current, scope.columns)
    return {**heading(scope), "version": version, **drift}
