"""What every worker does for the monitors, again and again."""

import logging
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, select, update

from service.log.query.feed import (
    Marks,
    last_amendment,
    last_rows,
    settled_last_row,
    settled_marks,
)
from service.monitors.causes import CauseSearch, explain_alerts
from service.monitors.evaluation import take_step
from service.monitors.tables import monitors
from service.monitors.webhooks import send_due_webhooks
from service.platform import clock
from service.platform.context import Platform
from service.platform.database import OUTAGES, in_chunks
from service.platform.exceptions import Unavailable
from service.platform.json_logging import describe_crash

logger = logging.getLogger(__name__)

_LONGEST_RUN_SECONDS = 10
# Half of a sorted file is no fair sample, but files that overlap must not blind a monitor.
_LONGEST_WAIT_FOR_BULK_WRITE = 900 * clock.SECOND

_LISTED = select(
    *monitors.c["id", "model_id", "started_at", "checked_at", "due_at"],
    *monitors.c["seen_logged", "seen_amended"],
    monitors.c.position.is_(None).label("has_stopped"),
    last_amendment(monitors.c.model_id).label("amended"),
)


def run_monitoring(platform: Platform) -> None:
    """Each of a worker's tasks in turn. A worker runs them side by side."""
    evaluate_monitors(platform)
    send_due_webhooks(platform)
    explain_alerts(platform)


def evaluate_monitors(platform: Platform) -> None:
    """Test what has been logged. Several workers may run it at once.

    A round gives each monitor one piece of its backlog, so none waits long for another.
    """
    deadline, causes = time.monotonic() + _LONGEST_RUN_SECONDS, CauseSearch(platform)
    while _step_due_monitors(platform, causes) and time.monotonic() < deadline:
        pass


def _step_due_monitors(platform: Platform, causes: CauseSearch) -> bool:
    """Those with nothing to read share a few statements, however many they are."""
    database = platform.database
    last_row = settled_last_row(database)
    if last_row is None:
        return False
    with database.read() as connection:
        due, idle = _due_and_idle(connection, last_row)
    if idle:
        database.transact(lambda connection: _note_checked(connection, idle, last_row))
    marks = due and settled_marks(database, {monitor.model_id for monitor in due})
    if not marks:
        return False
    # Workers then seldom take the same step at the same time.
    random.shuffle(due)
    has_more = False
    for monitor in due:
        own_marks = marks[monitor.model_id]
        waited = clock.now() - (monitor.checked_at or monitor.started_at)
        if not own_marks.has_bulk_write or waited > _LONGEST_WAIT_FOR_BULK_WRITE:
            has_more |= _try_step(platform, monitor.id, own_marks, causes)
        elif monitor.due_at != 0:
            # Or each round would look through the growing file to find it due again.
            with database.write() as connection:
                connection.execute(update(monitors).filter_by(id=monitor.id).values(due_at=0))
    return has_more


def _due_and_idle(connection: Connection, last_row: int) -> tuple[list[Any], list[Any]]:
    due, others, now = list[Any](), list[Any](), clock.now()
    for monitor in connection.execute(_LISTED):
        is_amended = not monitor.has_stopped and (monitor.amended or 0) > monitor.seen_amended
        is_due = is_amended or (monitor.due_at is not None and monitor.due_at <= now)
        (due if is_due else others).append(monitor)
    running = [monitor for monitor in others if not monitor.has_stopped]
    oldest = min((monitor.seen_logged for monitor in running), default=last_row)
    latest = last_rows(connection, oldest, last_row)
    behind = {each.id: each for each in running if latest.get(each.model_id, 0) > each.seen_logged}
    return due + list(behind.values()), [each for each in others if each.id not in behind]


def _try_step(platform: Platform, monitor_id: str, marks: Marks, causes: CauseSearch) -> bool:
    try:
        return take_step(platform, monitor_id, marks, causes)
    except (*OUTAGES, Unavailable):
        raise
    except Exception as error:
        logger.error("monitor %s could not be evaluated: %s", monitor_id, describe_crash(error))
        return False


def _note_checked(connection: Connection, idle: Sequence[Any], last_row: int) -> None:
    by_seen = defaultdict(list)
    for monitor in idle:
        by_seen[monitor.seen_logged].append(monitor.id)
    for seen, ids in by_seen.items():
        # Another worker may have moved one since, and a restart clears `checked_at`.
        unmoved = update(monitors).where(monitors.c.seen_logged == seen, monitors.c.checked_at > 0)
        checked = unmoved.values(checked_at=clock.now(), seen_logged=max(seen, last_row))
        for some in in_chunks(ids):
            connection.execute(checked.where(monitors.c.id.in_(some)))
