from typing import Annotated

from fastapi import Query, Response

from service.access.guard import requires
from service.reports import audit, causes, distributions, drift, fairness, schemas, segments
from service.reports.queries import (
    AuditQuery,
    BaselineQuery,
    ReportQuery,
    RowsQuery,
    SegmentQuery,
    ThresholdQuery,
)
from service.reports.turns import CurrentTurns
from service.web.responses import json_response
from service.web.routing import CurrentPlatform, new_router

router = new_router("monitoring")
_AUDIT = [requires("audit")]


@router.get("/fairness", dependencies=_AUDIT, response_model=schemas.FairnessReport)
async def get_fairness(
    query: Annotated[ReportQuery, Query()], platform: CurrentPlatform, turns: CurrentTurns
) -> Response:
    """Rates by group and the disparities between them, counting each decision once."""
    reads_rows = query.audit or query.interval == "hour" or bool(query.given)
    return await turns.take(
        lambda: json_response(fairness.fairness(platform, query)), reads_rows=reads_rows
    )


@router.get("/fairness/versions", dependencies=_AUDIT, response_model=schemas.VersionComparison)
async def compare_versions(
    query: Annotated[ThresholdQuery, Query()], platform: CurrentPlatform, turns: CurrentTurns
) -> Response:
    """A report for each version that served or shadowed in the window, or is deployed now."""
    return await turns.take(lambda: json_response(fairness.compare_versions(platform, query)))


@router.get("/fairness/scores", dependencies=_AUDIT, response_model=schemas.ScoreReport)
async def get_scores(
    query: Annotated[RowsQuery, Query()], platform: CurrentPlatform, turns: CurrentTurns
) -> Response:
    """Each group's histogram of scores, and how often the outcome was positive in each bin."""
    return await turns.take(
        lambda: json_response(distributions.score_report(platform, query)), reads_rows=True
    )


@router.get("/fairness/drift", dependencies=_AUDIT, response_model=schemas.DriftReport)
async def get_drift(
    query: Annotated[BaselineQuery, Query()], platform: CurrentPlatform, turns: CurrentTurns
) -> Response:
    """How the mix of groups, the scores and the inputs have moved since a baseline window, or else
    since one version, by default the live one, was trained."""
    return await turns.take(
        lambda: json_response(drift.drift_report(platform, query)), reads_rows=True
    )


@router.get("/fairness/causes", dependencies=_AUDIT, response_model=schemas.CauseReport)
async def get_causes(
    query: Annotated[BaselineQuery, Query()], platform: CurrentPlatform, turns: CurrentTurns
) -> Response:
    """The gap in mean log-odds between the worst pair of groups, and its change since a baseline
    window, shared among the inputs."""
    return await turns.take(
        lambda: json_response(causes.cause_report(platform, query)), reads_rows=True
    )


@router.get("/fairness/segments", dependencies=_AUDIT, response_model=schemas.SegmentReport)
async def find_segments(
    query: Annotated[SegmentQuery, Query()], platform: CurrentPlatform, turns: CurrentTurns
) -> Response:
    """Segments in which groups are treated unequally, confirmed on rows not used to find them."""
    return await turns.take(
        lambda: json_response(segments.search_segments(platform, query)), reads_rows=True
    )


@router.get(
    "/fairness/audit",
    dependencies=_AUDIT,
    response_class=Response,
    responses={200: {"content": {"text/html": {}, "text/csv": {}}}},
)
async def download_audit(
    query: Annotated[AuditQuery, Query()], platform: CurrentPlatform, turns: CurrentTurns
) -> Response:
    """The tables of a bias audit, for each attribute and their intersections, as one file."""
    return await turns.take(lambda: audit.download_audit(platform, query), reads_rows=True)
