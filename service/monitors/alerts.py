"""Raising, resolving and listing alerts. Each change queues its webhook in the same transaction."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import orjson
from sqlalchemy import Connection, func, insert, select, update

from fagtb.errors import show
from fagtb.figures import Breach
from service.access.events import record_event
from service.monitors.schemas import (
    CAUSES_PENDING,
    Alert,
    AlertChange,
    AlertEvent,
    AlertFilter,
    AlertKind,
    AlertState,
    Delivery,
    Ending,
    Finding,
)
from service.monitors.tables import alerts, deliveries
from service.platform import clock
from service.platform.database import Database
from service.platform.exceptions import NotFound
from service.platform.ids import new_id
from service.platform.settings import Settings
from service.registry.store import get_model
from service.web.paging import Page, fetch_page

GONE = "the receiver answered 410, so it is sent nothing until `webhook` is set again"
_IN_STATE = {
    "firing": alerts.c.resolved_at.is_(None),
    "resolved": alerts.c.resolved_at.is_not(None) & alerts.c.ending.is_distinct_from("deleted"),
    "closed": alerts.c.ending == "deleted",
}


def raise_alert(connection: Connection, monitor: Any, finding: Finding, settings: Settings) -> None:
    """`monitor` is its row, which the transaction has locked."""
    alert_id, dashboard = new_id(), settings.public_url.rstrip("/") or settings.root_path
    link = f"{dashboard}/#/alerts/{alert_id}"
    raised = insert(alerts).values(
        id=alert_id,
        model_id=monitor.model_id,
        monitor_id=monitor.id,
        kind=finding.kind,
        finding=finding.model_dump(exclude={"kind"}) | {"link": link},
        fired_at=clock.now(),
        causes_due_at=clock.now() if finding.causes_reason == CAUSES_PENDING else None,
    )
    _queue(connection, monitor, connection.execute(raised.returning(alerts)).one())


def announce_open_alert(connection: Connection, monitor: Any) -> None:
    """Call when the rows from before the monitor are read: a breach that outlasts them is news."""
    query = select(alerts).filter_by(monitor_id=monitor.id, kind="breach", resolved_at=None)
    for alert in connection.execute(query).all():
        if alert.finding.get("past"):
            current = update(alerts).filter_by(id=alert.id)
            current = current.values(finding=alert.finding | {"past": False})
            _queue(connection, monitor, connection.execute(current.returning(alerts)).one())


def end_alerts(
    connection: Connection, monitor: Any, ending: Ending, why: str, kind: AlertKind | None = None
) -> None:
    """End the monitor's open alerts: it can have one of each kind."""
    resolved = update(alerts).filter_by(monitor_id=monitor.id, resolved_at=None)
    if kind:
        resolved = resolved.filter_by(kind=kind)
    resolved = resolved.values(resolved_at=clock.now(), ending=ending, resolution=why)
    for alert in connection.execute(resolved.returning(alerts)).all():
        _queue(connection, monitor, alert)


def announced_breaches(connection: Connection, monitor_id: str) -> list[Breach]:
    """The pairs that the monitor's open alert names."""
    query = select(alerts.c.finding).filter_by(
        monitor_id=monitor_id, kind="breach", resolved_at=None
    )
    return [pair for finding in connection.scalars(query) for pair in finding["breaches"]]


def cancel_deliveries(
    connection: Connection, monitor_id: str, reason: str, channels: Iterable[str | None] = (None,)
) -> None:
    """Among `channels`, None is the webhook."""
    for channel in channels:
        own = update(deliveries).filter_by(monitor_id=monitor_id, channel=channel, status="pending")
        connection.execute(own.values(status="failed", next_attempt_at=None, last_error=reason))


def end_throttling(connection: Connection, monitor_id: str) -> None:
    held = update(deliveries).filter_by(monitor_id=monitor_id, status="pending")
    held = held.where(deliveries.c.throttled_until.is_not(None))
    connection.execute(held.values(next_attempt_at=clock.now(), throttled_until=None))


def get_alert(database: Database, alert_id: str) -> Alert:
    with database.read() as connection:
        return _present(connection, [_row(connection, select(alerts), alert_id)])[0]


def change_alert(database: Database, alert_id: str, change: AlertChange, actor: str) -> Alert:
    """The first to acknowledge it stays its `acknowledged_by`; the events have every change."""
    given = change.model_dump(exclude_unset=True)

    def apply(connection: Connection) -> Alert:
        row = _row(connection, select(alerts).with_for_update(), alert_id)
        values: dict[str, Any] = {"note": given.get("note", row.note)}
        if given.get("acknowledged") is False:
            values |= {"acknowledged_at": None, "acknowledged_by": None}
        elif change.acknowledged and not row.acknowledged_at:
            values |= {"acknowledged_at": clock.now(), "acknowledged_by": actor}
        if given:
            changed = update(alerts).filter_by(id=alert_id).values(values)
            row = connection.execute(changed.returning(alerts)).one()
            model = row.finding["model"]
            record_event(connection, actor, "alert.changed", model, alert=alert_id, **given)
        return _present(connection, [row])[0]

    return database.transact(apply)


def list_alerts(database: Database, wanted: AlertFilter) -> Page[Alert]:
    query = select(alerts)
    if wanted.monitor:
        query = query.filter_by(monitor_id=wanted.monitor)
    if wanted.kind:
        query = query.filter_by(kind=wanted.kind)
    if wanted.state:
        query = query.where(_IN_STATE[wanted.state])
    with database.read() as connection:
        if wanted.model:
            query = query.filter_by(model_id=get_model(connection, wanted.model).id)
        page = fetch_page(
            connection, query, [alerts.c.id], wanted.paging, lambda row: row, descending=True
        )
        return Page(items=_present(connection, page.items), next_cursor=page.next_cursor)


def _queue(connection: Connection, monitor: Any, alert: Any) -> None:
    channels = [None] * bool(monitor.webhook) + list(dict.fromkeys(monitor.channels))
    data = _event(alert)
    if not channels or data.past:
        return
    event = "alert.resolved" if data.resolved_at else "alert.firing"
    body = {
        "type": event,
        "timestamp": data.resolved_at or data.fired_at,
        "data": data.model_dump(),
    }
    # Numbered under the monitor's lock, so that their order does not rest on any worker's clock.
    earlier = select(func.count()).select_from(deliveries).filter_by(monitor_id=monitor.id)
    for number, channel in enumerate(channels, connection.scalar(earlier) or 0):
        connection.execute(
            insert(deliveries).values(
                id=f"{monitor.id}{number:08x}",
                alert_id=alert.id,
                monitor_id=monitor.id,
                channel=channel,
                event=event,
                body=orjson.dumps(body).decode(),
                status="pending",
                attempts=0,
                next_attempt_at=clock.now(),
            )
        )
    if monitor.webhook_gone_at:
        cancel_deliveries(connection, monitor.id, GONE)


def _event(row: Any) -> AlertEvent:
    ended: AlertState = "closed" if row.ending == "deleted" else "resolved"
    return AlertEvent(
        id=row.id,
        kind=row.kind,
        monitor=row.monitor_id,
        state=ended if row.resolved_at else "firing",
        ending=row.ending,
        fired_at=clock.rfc3339(row.fired_at),
        resolved_at=row.resolved_at and clock.rfc3339(row.resolved_at),
        resolution=row.resolution,
        **row.finding,
    )


def _row(connection: Connection, query: Any, alert_id: str) -> Any:
    row = connection.execute(query.filter_by(id=alert_id)).first()
    if row is None:
        raise NotFound(f"there is no alert {show(alert_id)}")
    return row


def _present(connection: Connection, rows: Sequence[Any]) -> list[Alert]:
    query = select(deliveries).where(deliveries.c.alert_id.in_([row.id for row in rows]))
    by_alert = defaultdict(list)
    for row in connection.execute(query.order_by(deliveries.c.id)):
        retry_at = row.next_attempt_at and clock.rfc3339(row.next_attempt_at)
        by_alert[row.alert_id].append(Delivery(**row._asdict() | {"next_attempt_at": retry_at}))
    return [
        Alert(
            **dict(_event(row)),
            deliveries=by_alert[row.id],
            acknowledged=row.acknowledged_at is not None,
            acknowledged_by=row.acknowledged_by,
            acknowledged_at=row.acknowledged_at and clock.rfc3339(row.acknowledged_at),
            note=row.note,
        )
        for row in rows
    ]
