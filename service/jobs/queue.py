"""The queue that hands units to workers. This is the only module that knows DBOS.

DBOS holds nothing that our own tables lack: workers enqueue whatever those tables say is waiting.
So the API never talks to it, and a database restored without its tables loses no job.
"""

import logging
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dbos import DBOS, DBOSPortableJSONSerializer, SetEnqueueOptions, error
from sqlalchemy import exc

from service.jobs.heartbeat import live_workers
from service.jobs.lease import queued_units
from service.jobs.queue_storage import is_damage, prepare_queue
from service.platform.context import Platform

logger = logging.getLogger(__name__)

_QUEUE = "units"
# A workflow is only a unit's id, so any release can run it. DBOS's default, a hash of the code,
# would strand waiting workflows at each upgrade.
_APPLICATION_VERSION = "1"
# `dispatch` wakes the queue when there is work, so its own polling can be slow.
_POLL_SECONDS = 5.0
# Enough for any number of workers to find a unit, while a long backlog stays cheap to look at.
_MOST_ENQUEUED = 200
# A stalled worker that wakes looks up how its workflow ended.
_KEPT_FOR = timedelta(days=1)


class UnitQueue:
    """Runs `work(unit_id)` for one unit at a time. A process can have only one queue."""

    def __init__(self, platform: Platform, worker_id: str, work: Callable[[str], None]) -> None:
        self._database = platform.database
        # A logger that has a handler is left alone by DBOS, and so reaches the JSON log.
        logging.getLogger("dbos").addHandler(logging.NullHandler())
        settings = platform.settings
        # Behind a pooler a session is shared, so it must hold no setting and no statement.
        pooled = not (platform.database.is_sqlite or settings.database_prepared_statements)
        unprepared = {"connect_args": {"prepare_threshold": None}}
        DBOS(
            config={
                "name": "fagtb",
                "system_database_url": prepare_queue(platform.database),
                "application_version": _APPLICATION_VERSION,
                "executor_id": worker_id,
                "serializer": DBOSPortableJSONSerializer(),
                "use_listen_notify": False,
                "sys_db_pool_size": 4,
                "db_engine_kwargs": unprepared if pooled else None,
                "sys_db_idle_transaction_timeout_sec": (
                    0 if pooled else settings.worker_timeout_seconds
                ),
                "log_level": "WARNING",
            }
        )

        # Attempts are counted with the unit: DBOS would count an orderly stop as one.
        @DBOS.workflow(name="run_unit", max_recovery_attempts=None)
        def run_unit(unit_id: str) -> None:
            work(unit_id)

        self._workflow = run_unit
        DBOS.launch()
        DBOS.register_queue(_QUEUE, worker_concurrency=1, polling_interval_sec=_POLL_SECONDS)

    def dispatch(self) -> None:
        """See to it that each waiting unit has a workflow that a live worker will run."""
        try:
            self._dispatch()
        except exc.DatabaseError as failure:
            if not is_damage(failure.orig):
                raise
            logger.error("a SQLite file is damaged; stopping, as the next start rebuilds the queue")
            os.kill(os.getpid(), signal.SIGTERM)

    def _dispatch(self) -> None:
        with self._database.read() as connection:
            waiting = queued_units(connection, _MOST_ENQUEUED)
            if not waiting:
                return
            alive = live_workers(connection)
        workflows = DBOS.list_workflows(
            status=["ENQUEUED", "PENDING"], load_input=False, load_output=False
        )
        holders = {each.executor_id for each in workflows if each.status == "PENDING"}
        if gone := [holder for holder in holders if holder and holder not in alive]:
            DBOS.recover_workflows(gone)
        enqueued = {each.deduplication_id for each in workflows}
        for unit_id in waiting:
            if unit_id not in enqueued:
                with (
                    suppress(error.DBOSQueueDeduplicatedError),
                    SetEnqueueOptions(deduplication_id=unit_id),
                ):
                    DBOS.enqueue_workflow(_QUEUE, self._workflow, unit_id)
        DBOS.wake_queue(_QUEUE)

    def forget_finished(self) -> None:
        finished = DBOS.list_workflows(
            status=["SUCCESS", "ERROR"],
            completed_before=(datetime.now(UTC) - _KEPT_FOR).isoformat(),
            limit=1000,
            load_input=False,
            load_output=False,
        )
        if finished:
            DBOS.delete_workflows([each.workflow_id for each in finished])
