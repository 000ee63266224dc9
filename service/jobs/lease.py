"""A worker's hold on a unit of work.

Every write that a worker makes for a unit is conditional on still holding it. That one rule stops
a canceled job, and keeps a stalled worker that wakes from changing anything.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, and_, or_, select, update

from service.jobs.heartbeat import forget_dead_workers, forget_worker, live_workers
from service.jobs.store import Json, end_job, job_row
from service.jobs.tables import jobs, units
from service.platform import clock
from service.platform.database import OUTAGES, Database, outage_reason
from service.platform.exceptions import DamagedFile, NotFound, Unavailable

logger = logging.getLogger(__name__)

T = TypeVar("T")
Conclude = Callable[[Connection, Any, list[Json]], Json]

TRANSIENT_ERRORS = (*OUTAGES, Unavailable)
_REPORT_SECONDS = 0.5
_RETRY_SECONDS = 1.0
_STORAGE_RETRY_SECONDS = 300
# Only a unit whose result is in is complete.
_NEARLY_DONE = 0.99


class LeaseLost(BaseException):
    """The job has ended, or another worker has the unit. No library's `except` should catch it."""


class Lease:
    def __init__(self, database: Database, worker_id: str, unit: Any, job: Any) -> None:
        self._database = database
        self._held = and_(units.c.id == unit.id, _held_by(worker_id))
        self._next_report = 0.0
        self.unit_id: str = unit.id
        self.position: int = unit.position
        self.job = job

    def report(self, fraction: float) -> None:
        """Record progress now and then. Work goes on during a database outage."""
        if time.monotonic() >= self._next_report:
            with suppress(*TRANSIENT_ERRORS), self._database.write() as connection:
                self._update(connection, progress=min(float(fraction), _NEARLY_DONE))
            self._next_report = time.monotonic() + _REPORT_SECONDS

    def with_retries(self, action: Callable[[], T]) -> T:
        """Use the file store, if the unit is still held, and wait out a short outage."""
        deadline = time.monotonic() + _STORAGE_RETRY_SECONDS
        while True:
            _transact_with_retries(self._database, self._update)
            try:
                return action()
            except TRANSIENT_ERRORS as error:
                if isinstance(error, DamagedFile) or time.monotonic() > deadline:
                    raise
                _wait_after(error)

    @contextmanager
    def opened(self, opener: Callable[[], AbstractContextManager[T]]) -> Iterator[T]:
        with ExitStack() as stack:
            yield self.with_retries(lambda: stack.enter_context(opener()))

    def finish(self, result: Json, conclude: Conclude) -> None:
        """Hand in the result. The last one in concludes the job, so no worker waits for another."""

        def hand_in(connection: Connection) -> None:
            job = self._lock_job(connection)
            self._update(connection, status="done", progress=1.0, result=result)
            own = select(units.c.status, units.c.result).where(units.c.job_id == job.id)
            rows = connection.execute(own.order_by(units.c.position)).all()
            if all(row.status == "done" for row in rows):
                changes = conclude(connection, job, [row.result for row in rows])
                end_job(connection, job, "succeeded", **changes)

        _transact_with_retries(self._database, hand_in)

    def fail(self, reason: str) -> None:
        def record(connection: Connection) -> None:
            job = self._lock_job(connection)
            self._update(connection)
            storable = reason.replace("\0", "").encode(errors="backslashreplace").decode()
            end_job(connection, job, "failed", error=storable)

        _transact_with_retries(self._database, record)

    def _lock_job(self, connection: Connection) -> Any:
        try:
            return job_row(connection, self.job.id, lock=True)
        except NotFound:
            raise LeaseLost from None

    def _update(self, connection: Connection, **changes: Any) -> None:
        change = update(units).where(self._held).values({"status": "running"} | changes)
        if not connection.execute(change).rowcount:
            raise LeaseLost


def take_unit(database: Database, worker_id: str, unit_id: str) -> Lease | None:
    """None if the unit no longer needs doing, or if this worker has been given up for dead."""

    def take(connection: Connection) -> Lease | None:
        owner = select(units.c.job_id).where(units.c.id == unit_id).scalar_subquery()
        job = connection.execute(select(jobs).where(jobs.c.id == owner).with_for_update()).first()
        if job is None or worker_id not in live_workers(connection):
            return None
        # It is already ours if an earlier commit went through but its answer was lost.
        free = and_(units.c.id == unit_id, or_(units.c.status == "queued", _held_by(worker_id)))
        taking = update(units).where(free).values(status="running", worker_id=worker_id)
        unit = connection.execute(taking.returning(units.c.id, units.c.position)).first()
        if unit is None:
            return None
        starting = update(jobs).where(jobs.c.id == job.id, jobs.c.status == "queued")
        connection.execute(starting.values(status="running", started_at=clock.now()))
        return Lease(database, worker_id, unit, job)

    return _transact_with_retries(database, take)


def queued_units(connection: Connection, most: int) -> list[str]:
    query = select(units.c.id).where(units.c.status == "queued").order_by(units.c.id)
    return list(connection.scalars(query.limit(most)))


def retire_worker(database: Database, worker_id: str) -> None:
    """Give back a stopping worker's unit. It does not count as an attempt."""
    with database.write() as connection:
        forget_worker(connection, worker_id)
        connection.execute(_requeue(_held_by(worker_id)))


def requeue_abandoned(database: Database, max_attempts: int) -> None:
    """Free the units of workers that have gone silent, and fail a job that has lost too many."""
    with database.read() as connection:
        silent = and_(
            units.c.status == "running", units.c.worker_id.not_in(live_workers(connection))
        )
        abandoned = connection.execute(select(units).where(silent)).all()
    for unit in abandoned:
        with database.write() as connection:
            job = job_row(connection, unit.job_id, lock=True)
            if unit.worker_id in live_workers(connection):
                continue
            forget_dead_workers(connection)
            freeing = _requeue(and_(units.c.id == unit.id, _held_by(unit.worker_id)))
            counting = freeing.values(workers_lost=units.c.workers_lost + 1)
            lost = connection.scalar(counting.returning(units.c.workers_lost))
            if lost is None:
                continue
            logger.warning("job %s lost worker %s", job.id, unit.worker_id)
            if lost >= max_attempts:
                reason = (
                    f"its worker died or stalled on each of {lost} attempts "
                    "(FAGTB_MAX_JOB_ATTEMPTS); the usual cause is too little memory for the table"
                )
                end_job(connection, job, "failed", error=reason)


def _held_by(worker_id: str) -> ColumnElement[bool]:
    return and_(units.c.status == "running", units.c.worker_id == worker_id)


def _requeue(which: ColumnElement[bool]) -> Any:
    return update(units).where(which).values(status="queued", worker_id=None, progress=0.0)


def _transact_with_retries(database: Database, work: Callable[[Connection], T]) -> T:
    while True:
        try:
            return database.transact(work)
        except TRANSIENT_ERRORS as error:
            _wait_after(error)


def _wait_after(error: Exception) -> None:
    logger.warning("a job is waiting: %s", outage_reason(error))
    time.sleep(_RETRY_SECONDS)
