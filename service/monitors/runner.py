"""What every worker does for the monitors, again and again."""

import logging
import random
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import select, update

from service.log.query.feed import Marks, Position, settled_marks
from service.monitors.evaluation import take_step
from service.monitors.tables import monitors
from service.monitors.webhooks import send_due_webhooks
from service.platform import clock
from service.platform.context import Platform
from service.platform.database import OUTAGES

logger = logging.getLogger(__name__)

_LONGEST_RUN_SECONDS = 10
# Half of a sorted file is no fair sample, but files that overlap must not blind a monitor.
_LONGEST_WAIT_FOR_BULK_WRITE = 900 * clock.SECOND


def run_monitoring(platform: Platform) -> None:
    """Test what has been logged and send what is due. Several workers may run it at once.

    A round gives each monitor one piece of its backlog, so none waits long for another.
    """
    deadline = time.monotonic() + _LONGEST_RUN_SECONDS
    while True:
        has_more = _step_every_monitor(platform)
        has_sent = send_due_webhooks(platform)
        if not (has_more or has_sent) or time.monotonic() > deadline:
            return


def _step_every_monitor(platform: Platform) -> bool:
    columns = monitors.c
    query = select(
        columns.id, columns.model_id, columns.position, columns.started_at, columns.checked_at
    )
    with platform.database.read() as connection:
        listed = list(connection.execute(query))
    marks = listed and settled_marks(platform.database, {each.model_id for each in listed})
    if not marks:
        return False
    # Workers then seldom take the same step at the same time.
    random.shuffle(listed)
    idle, has_more = [], False
    for monitor in listed:
        own_marks = marks[monitor.model_id]
        if clock.now() - (monitor.checked_at or monitor.started_at) > _LONGEST_WAIT_FOR_BULK_WRITE:
            own_marks = own_marks._replace(has_bulk_write=False)
        if _is_idle(monitor, own_marks):
            idle.append(monitor.id)
        elif not own_marks.has_bulk_write:
            has_more |= _try_step(platform, monitor.id, own_marks)
    if idle:
        _note_checked(platform, idle)
    return has_more


def _is_idle(monitor: Any, marks: Marks) -> bool:
    if monitor.position is None:
        return True
    logged, amended = Position.from_json(monitor.position)
    has_read_all = logged.done >= marks.logged and amended.done >= marks.amended
    return has_read_all and monitor.checked_at is not None


def _try_step(platform: Platform, monitor_id: str, marks: Marks) -> bool:
    try:
        return take_step(platform, monitor_id, marks)
    except OUTAGES:
        raise
    except Exception:
        logger.exception("monitor %s could not be evaluated", monitor_id)
        return False


def _note_checked(platform: Platform, monitor_ids: Sequence[str]) -> None:
    # A restart clears `checked_at`, to ask for a first step.
    seen = update(monitors).where(monitors.c.id.in_(monitor_ids), monitors.c.checked_at > 0)
    checked = seen.values(checked_at=clock.now())
    platform.database.transact(lambda connection: connection.execute(checked))
