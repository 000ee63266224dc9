"""Score distributions and calibration by group."""

from collections.abc import Sequence

from sqlalchemy import Connection

from fagtb.metrics.bins import PROBABILITY_EDGES, score_edges
from fagtb.metrics.distributions import ScoreCell, distributions_from_cells
from service.log.codes import NONE
from service.log.query.histograms import bin_rows, is_beyond_unit, read_score_cells, score_range
from service.log.query.scope import Scope
from service.platform.context import Platform
from service.reports.counting import no_groups, withheld
from service.reports.fairness import heading
from service.reports.queries import RowsQuery, scope_of, warned
from service.reports.schemas import ScoreReport


def score_report(platform: Platform, query: RowsQuery) -> ScoreReport:
    with platform.database.read() as connection:
        scope = scope_of(connection, query)
        cells, edges = histogram_cells(connection, scope)
        reason = why_no_calibration(connection, scope)
    if reason:
        cells, scope = without_outcomes(cells), warned(scope, f"calibration is withheld: {reason}")
    if scope.by_probabilities:
        scope = warned(scope, no_groups(scope, "histograms"))
    return {**heading(scope), **distributions_from_cells(cells, scope.columns, edges)}


def histogram_cells(
    connection: Connection, scope: Scope
) -> tuple[list[ScoreCell], Sequence[float]]:
    """The cells and their edges. Only amounts and scores beyond 0..1 need a pass over the rows."""
    cells, are_amounts = read_score_cells(connection, scope), scope.model.is_regression
    if not (is_beyond_unit(cells) or (cells and are_amounts)):
        return cells, PROBABILITY_EDGES
    edges = score_edges(*score_range(connection, scope), are_amounts)
    return bin_rows(connection, scope, edges[1:-1]), edges


def why_no_calibration(connection: Connection, scope: Scope) -> str | None:
    if scope.model.is_regression:
        return "the outcomes are numbers, so see each group's mean_error in /fairness"
    return next(iter(withheld(connection, scope).values()), None)


def without_outcomes(cells: Sequence[ScoreCell]) -> list[ScoreCell]:
    return [cell._replace(outcome=NONE) for cell in cells]
