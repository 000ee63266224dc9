from typing import Annotated

from fastapi import Query, Response

from service.access.guard import Actor, requires
from service.monitors import alerts, store
from service.monitors.addresses import allowlist
from service.monitors.channels import channel_names
from service.monitors.schemas import (
    Alert,
    AlertChange,
    AlertFilter,
    Channels,
    Monitor,
    MonitorChange,
    MonitorFilter,
    NewMonitor,
)
from service.web.paging import Page
from service.web.routing import CurrentPlatform, new_router

router = new_router("monitoring")
_AUDIT = [requires("audit")]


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


@router.get("/channels", dependencies=_AUDIT)
def list_channels(platform: CurrentPlatform) -> Channels:
    """Where a monitor can send its alerts. No address is shown."""
    settings = platform.settings
    return Channels(channels=channel_names(settings), webhooks=bool(allowlist(settings)))


@router.get("/alerts", dependencies=_AUDIT)
def list_alerts(query: Annotated[AlertFilter, Query()], platform: CurrentPlatform) -> Page[Alert]:
    """One alert for each time that a monitor fired, newest first."""
    return alerts.list_alerts(platform.database, query)


@router.get("/alerts/{alert_id}", dependencies=_AUDIT)
def get_alert(alert_id: str, platform: CurrentPlatform) -> Alert:
    return alerts.get_alert(platform.database, alert_id)


@router.patch("/alerts/{alert_id}", dependencies=_AUDIT)
def change_alert(
    alert_id: str, body: AlertChange, platform: CurrentPlatform, actor: Actor
) -> Alert:
    """Acknowledge it, or leave a note. It stays firing until its cause ends."""
    return alerts.change_alert(platform.database, alert_id, body, actor)
