from typing import Annotated

from fastapi import Query, Response

from service.access.guard import requires
from service.monitoring import figures, reports
from service.monitoring.queries import NO_REPEATS, ReportQuery, ThresholdQuery
from service.platform.responses import json_response
from service.platform.routing import CurrentPlatform, new_router

router = new_router("monitoring")
_AUDIT = [requires("audit"), NO_REPEATS]


@router.get("/fairness", dependencies=_AUDIT, response_model=figures.FairnessReport)
def get_fairness(query: Annotated[ReportQuery, Query()], platform: CurrentPlatform) -> Response:
    """Rates by group and the disparities between them, counting each decision once."""
    return json_response(reports.fairness(platform, query))


@router.get("/fairness/versions", dependencies=_AUDIT, response_model=figures.VersionComparison)
def compare_versions(
    query: Annotated[ThresholdQuery, Query()], platform: CurrentPlatform
) -> Response:
    """A report for each version that served or shadowed in the window, or is deployed now."""
    return json_response(reports.compare_versions(platform, query))
