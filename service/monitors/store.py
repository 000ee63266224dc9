"""Creating, changing, listing and deleting monitors."""

from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import Connection, delete, func, insert, select, update

from fagtb.errors import show
from service.access.events import record_event
from service.log.query.feed import Position, Sweep, read_marks
from service.monitors.addresses import check_webhook
from service.monitors.alerts import GONE, cancel_deliveries, end_alerts, end_throttling
from service.monitors.channels import check_channel_names
from service.monitors.rules import RULE_FIELDS, checked_rule
from service.monitors.schemas import (
    Monitor,
    MonitorChange,
    MonitorFilter,
    MonitorRule,
    MonitorSettings,
    NewMonitor,
    Standing,
    micros,
)
from service.monitors.signatures import new_secret
from service.monitors.tables import monitors, waiting_rows
from service.platform import clock
from service.platform.context import Platform
from service.platform.database import Database
from service.platform.exceptions import NotFound
from service.platform.ids import new_id
from service.platform.settings import Settings
from service.registry.store import get_model, model_name
from service.web.paging import Page, fetch_page

_OTHER_SETTINGS = set(MonitorSettings.model_fields) - RULE_FIELDS
_STARTS = {
    "log": "It will read the rows already logged, then new ones. No worker has run it yet.",
    "now": "It will read only the rows logged from now on. No worker has run it yet.",
}

# Everything but the test's state, which can be large.
SHOWN = select(
    *(column for column in monitors.c if column is not monitors.c.test),
    model_name(monitors.c.model_id).label("model"),
)


def create_monitor(platform: Platform, wanted: NewMonitor, actor: str) -> Monitor:
    settings, monitor_id = platform.settings, new_id()
    _check_receivers(wanted, settings)
    secret = new_secret() if wanted.webhook else None
    with platform.database.read() as connection:
        rule, warnings = checked_rule(connection, get_model(connection, wanted.model), wanted)

    def create(connection: Connection) -> Monitor:
        model = get_model(connection, wanted.model)
        existing = connection.scalar(select(func.count()).select_from(monitors)) or 0
        if existing >= settings.max_monitors:
            raise settings.exceeded("max_monitors", "there is no room for another monitor")
        values = wanted.model_dump(include=_OTHER_SETTINGS) | _afresh(connection, model.id, rule)
        values |= {"id": monitor_id, "model_id": model.id, "created_at": clock.now(), "revision": 0}
        connection.execute(insert(monitors).values(**values, webhook_secret=secret))
        return _record(connection, monitor_id, actor, "monitor.created")

    created = platform.database.transact(create)
    return created.model_copy(update={"webhook_secret": secret, "warnings": warnings})


def change_monitor(
    platform: Platform, monitor_id: str, change: MonitorChange, actor: str
) -> Monitor:
    given = change.model_dump(exclude_unset=True, exclude={"restart"})
    _check_receivers(change, platform.settings)

    def apply(connection: Connection) -> Monitor:
        old = _locked(connection, monitor_id)
        model, old_rule = get_model(connection, old.model), MonitorRule(**old.rule)
        kept = old_rule.model_dump()
        if given.get("metric", old_rule.metric) != old_rule.metric:
            # One metric's threshold means something else for another.
            kept["threshold"] = None
        rule, warnings = old_rule, list[str]()
        if given.keys() & RULE_FIELDS:
            rule, warnings = checked_rule(connection, model, MonitorSettings(**kept | given))
        values = {name: given[name] for name in given.keys() & _OTHER_SETTINGS}
        if given.get("webhook", old.webhook) != old.webhook:
            values["webhook_secret"] = new_secret() if change.webhook else None
            end_throttling(connection, monitor_id)
        if "webhook" in given:
            values["webhook_gone_at"] = None
        if change.restart or rule != old_rule:
            values |= restart(connection, old, rule, "The monitor was changed or restarted.")
        if given.get("webhook", old.webhook) is None:
            cancel_deliveries(connection, monitor_id, "the monitor's webhook was removed")
        removed = set(old.channels) - set(given.get("channels", old.channels))
        cancel_deliveries(connection, monitor_id, "the channel was taken off the monitor", removed)
        changed = update(monitors).filter_by(id=monitor_id)
        connection.execute(changed.values(**values, revision=old.revision + 1))
        monitor = _record(connection, monitor_id, actor, "monitor.changed")
        monitor.webhook_secret = values.get("webhook_secret")
        monitor.warnings += warnings
        return monitor

    return platform.database.transact(apply)


def restart(connection: Connection, monitor: Any, rule: MonitorRule, why: str) -> dict[str, Any]:
    """Close a locked monitor's alerts, and give the values with which its test starts afresh."""
    end_alerts(connection, monitor, "changed", why)
    connection.execute(delete(waiting_rows).filter_by(monitor_id=monitor.id))
    return _afresh(connection, monitor.model_id, rule)


def delete_monitor(database: Database, monitor_id: str, actor: str) -> None:
    def remove(connection: Connection) -> None:
        old = _locked(connection, monitor_id)
        end_alerts(connection, old, "deleted", "The monitor was deleted.")
        cancel_deliveries(connection, monitor_id, "the monitor was deleted", [None, *old.channels])
        _record(connection, monitor_id, actor, "monitor.deleted")
        connection.execute(delete(monitors).filter_by(id=monitor_id))

    database.transact(remove)


def get_monitor(database: Database, monitor_id: str) -> Monitor:
    with database.read() as connection:
        return present(_row(connection, SHOWN, monitor_id))


def list_monitors(database: Database, wanted: MonitorFilter) -> Page[Monitor]:
    with database.read() as connection:
        query = SHOWN
        if wanted.model:
            query = query.where(monitors.c.model_id == get_model(connection, wanted.model).id)
        return fetch_page(connection, query, [monitors.c.id], wanted.paging, present)


def present(row: Any) -> Monitor:
    monitor = Monitor(
        id=row.id,
        model=row.model,
        created_at=clock.rfc3339(row.created_at),
        checked_at=row.checked_at and clock.rfc3339(row.checked_at),
        warnings=[f"webhook: {GONE}"] if row.webhook_gone_at else [],
        **{name: getattr(row, name) for name in _OTHER_SETTINGS},
        **row.rule,
        **row.standing,
    )
    if (monitor.fault or monitor.partial) and monitor.state != "firing":
        # What it does test may be fine, but a program that reads only the state must not see green.
        monitor.state = "no_data"
    hours, last_row_at = monitor.stale_after_hours, monitor.last_row_at
    if hours and last_row_at and monitor.state in ("ok", "resolved"):
        silence = clock.now() - micros(last_row_at)
        if silence > hours * 3600 * clock.SECOND:
            monitor.state = "no_data"
            monitor.summary = f"The test has had no row for over {hours:g} hours."
    return monitor


def _check_receivers(wanted: MonitorSettings, settings: Settings) -> None:
    if wanted.webhook is not None:
        check_webhook(wanted.webhook, settings)
    if wanted.channels:
        check_channel_names(wanted.channels, settings)


def _afresh(connection: Connection, model_id: int, rule: MonitorRule) -> dict[str, Any]:
    marks = read_marks(connection, model_id)
    return {
        "rule": rule.model_dump(),
        "started_at": clock.now(),
        "position": Position(
            Sweep(marks.logged if rule.start == "now" else 0), Sweep(marks.amended)
        ),
        "test": {},
        "standing": Standing(summary=_STARTS[rule.start]).model_dump(),
        "checked_at": None,
        "due_at": 0,
    }


def _record(connection: Connection, monitor_id: str, actor: str, action: str) -> Monitor:
    row = _row(connection, SHOWN, monitor_id)
    # The rest of a webhook's URL is often a credential.
    host = row.webhook and urlsplit(row.webhook).netloc
    detail = {"monitor": row.id, "webhook": host, "channels": row.channels, **row.rule}
    record_event(connection, actor, action, row.model, **detail)
    return present(row)


def _locked(connection: Connection, monitor_id: str) -> Any:
    return _row(connection, SHOWN.with_for_update(of=monitors), monitor_id)


def _row(connection: Connection, query: Any, monitor_id: str) -> Any:
    row = connection.execute(query.where(monitors.c.id == monitor_id)).first()
    if row is None:
        raise NotFound(f"there is no monitor {show(monitor_id)}")
    return row
