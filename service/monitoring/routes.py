from typing import Annotated

from fastapi import Query, Response

from service.access.guard import Actor, requires
from service.monitoring import alerts, audits, distributions, figures, reports, segments, store
from service.monitoring.queries import (
    NO_REPEATS,
    AuditQuery,
    ReportQuery,
    RowsQuery,
    SegmentQuery,
    ThresholdQuery,
)
from service.monitoring.schemas import (
    Alert,
    AlertFilter,
    Monitor,
    MonitorChange,
    MonitorFilter,
    NewMonitor,
)
from service.platform.paging import Page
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


@router.get("/fairness/scores", dependencies=_AUDIT, response_model=figures.ScoreReport)
def get_scores(query: Annotated[RowsQuery, Query()], platform: CurrentPlatform) -> Response:
    """Each group's histogram of scores, and how often the outcome was positive in each bin."""
    return json_response(distributions.score_report(platform, query))


@router.get("/fairness/drift", dependencies=_AUDIT, response_model=figures.DriftReport)
def get_drift(query: Annotated[RowsQuery, Query()], platform: CurrentPlatform) -> Response:
    """How the mix of groups and the scores have moved since one version, by default the live one,
    was trained."""
    return json_response(distributions.drift_report(platform, query))


@router.get("/fairness/segments", dependencies=_AUDIT, response_model=figures.SegmentReport)
def find_segments(query: Annotated[SegmentQuery, Query()], platform: CurrentPlatform) -> Response:
    """Segments in which groups are treated unequally, confirmed on rows not used to find them."""
    return json_response(segments.search_segments(platform, query))


@router.get(
    "/fairness/audit",
    dependencies=_AUDIT,
    response_class=Response,
    responses={200: {"content": {"text/html": {}, "text/csv": {}}}},
)
def download_audit(query: Annotated[AuditQuery, Query()], platform: CurrentPlatform) -> Response:
    """The tables of a bias audit, for each attribute and their intersections, as one file."""
    return audits.download_audit(platform, query)


@router.post("/monitors", dependencies=_AUDIT, status_code=201)
def create_monitor(
    body: NewMonitor, platform: CurrentPlatform, actor: Actor, response: Response
) -> Monitor:
    """A standing rule, which workers test against the log: by default, from its first row."""
    monitor = store.create_monitor(platform, body, actor)
    response.headers["Location"] = f"/monitors/{monitor.id}"
    return monitor


@router.get("/monitors", dependencies=_AUDIT)
def list_monitors(
    query: Annotated[MonitorFilter, Query()], platform: CurrentPlatform
) -> Page[Monitor]:
    return store.list_monitors(platform.database, query)


@router.get("/monitors/{monitor_id}", dependencies=_AUDIT)
def get_monitor(monitor_id: str, platform: CurrentPlatform) -> Monitor:
    return store.get_monitor(platform.database, monitor_id)


@router.patch("/monitors/{monitor_id}", dependencies=_AUDIT)
def change_monitor(
    monitor_id: str, body: MonitorChange, platform: CurrentPlatform, actor: Actor
) -> Monitor:
    """A change to the rule closes its open alert and starts the test afresh."""
    return store.change_monitor(platform, monitor_id, body, actor)


@router.delete("/monitors/{monitor_id}", dependencies=_AUDIT, status_code=204)
def delete_monitor(monitor_id: str, platform: CurrentPlatform, actor: Actor) -> None:
    """Its alerts are kept."""
    store.delete_monitor(platform.database, monitor_id, actor)


@router.get("/alerts", dependencies=_AUDIT)
def list_alerts(query: Annotated[AlertFilter, Query()], platform: CurrentPlatform) -> Page[Alert]:
    """One alert for each time that a monitor fired, newest first."""
    return alerts.list_alerts(platform.database, query)


@router.get("/alerts/{alert_id}", dependencies=_AUDIT)
def get_alert(alert_id: str, platform: CurrentPlatform) -> Alert:
    return alerts.get_alert(platform.database, alert_id)
