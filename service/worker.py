"""`fagtb worker`: runs jobs one unit at a time, and the service's periodic tasks."""

import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from service.jobs.heartbeat import beat
from service.jobs.lease import TRANSIENT_ERRORS, requeue_abandoned, retire_worker
from service.jobs.queue import UnitQueue
from service.jobs.runner import run_unit
from service.log.retention import apply_retention, clean_up_logs
from service.monitors.causes import explain_alerts
from service.monitors.channels import check_channels
from service.monitors.forgetting import forget_groups
from service.monitors.runner import evaluate_monitors
from service.monitors.webhooks import send_due_webhooks
from service.platform.cleanup import clean_up_files
from service.platform.context import Platform, open_platform
from service.platform.database import outage_reason
from service.platform.ids import new_id
from service.platform.json_logging import configure_logging, describe_crash
from service.platform.processes import end_with_parent, lower_priority
from service.platform.scratch import remove_abandoned_scratch, remove_own_scratch
from service.platform.settings import Settings

logger = logging.getLogger(__name__)

_DISPATCH_SECONDS = 0.25
_SWEEP_SECONDS = 60.0
_BEATS_PER_TIMEOUT = 5
_SHUTDOWN_SECONDS = 3.0
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def run_worker(settings: Settings) -> NoReturn:
    check_channels(settings)
    lower_priority()
    log = configure_logging(settings.log_level)
    end_with_parent()
    worker_id = f"{socket.gethostname()}-{os.getpid()}-{new_id()[-8:]}"
    with open_platform(settings) as platform:
        heartbeat = _Heartbeat(platform, worker_id)
        for task in (heartbeat.beat, heartbeat.requeue_abandoned_work):
            _repeat(task, settings.worker_timeout_seconds / _BEATS_PER_TIMEOUT)
        queue = UnitQueue(platform, worker_id, partial(run_unit, platform, worker_id))
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.default_int_handler)
        try:
            _start_periodic_tasks(platform, queue)
            logger.info("worker %s is ready", worker_id)
            while True:
                time.sleep(_SWEEP_SECONDS)
        except KeyboardInterrupt:
            for number in _STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN)
        shutdown = threading.Thread(target=_attempt, args=[heartbeat.stop], daemon=True)
        shutdown.start()
        shutdown.join(_SHUTDOWN_SECONDS)
        remove_own_scratch()
        logger.info("worker %s has stopped", worker_id)
        log.flush()
        # An ordinary exit would wait for the fit, whose unit has already been given back.
        os._exit(0)


class _Heartbeat:
    """Says that this worker is alive, and frees the work of those that no longer do."""

    def __init__(self, platform: Platform, worker_id: str) -> None:
        self._database, self._settings = platform.database, platform.settings
        self._worker_id = worker_id
        self._beating = threading.Lock()
        self._timeout = platform.settings.worker_timeout_seconds
        self._last_beat = self._requeue_from = time.monotonic()

    def beat(self) -> None:
        with self._beating, self._database.write() as connection:
            beat(connection, self._worker_id, self._timeout)
        if self._was_silent():
            self._requeue_from = time.monotonic() + self._timeout / 2
        self._last_beat = time.monotonic()

    def requeue_abandoned_work(self) -> None:
        # Whatever silenced this worker, such as a database outage, may have silenced all.
        if not self._was_silent() and time.monotonic() >= self._requeue_from:
            requeue_abandoned(self._database, self._settings.max_job_attempts)

    def stop(self) -> None:
        # Never released, so that no later beat brings the worker back.
        self._beating.acquire()
        retire_worker(self._database, self._worker_id)

    def _was_silent(self) -> bool:
        return time.monotonic() - self._last_beat > self._timeout / 2


def _start_periodic_tasks(platform: Platform, queue: UnitQueue) -> None:
    _repeat(queue.dispatch, _DISPATCH_SECONDS)
    _repeat(queue.forget_finished, _SWEEP_SECONDS)
    interval = platform.settings.monitor_interval_seconds
    _repeat(partial(evaluate_monitors, platform), interval)
    _repeat(partial(explain_alerts, platform), interval)
    _repeat(partial(send_due_webhooks, platform), min(1.0, interval))
    _repeat(remove_abandoned_scratch, _SWEEP_SECONDS)
    forget = partial(forget_groups, platform.database)
    _repeat(partial(apply_retention, platform, forget), _SWEEP_SECONDS)
    for sweep in (clean_up_logs, clean_up_files):
        _repeat(partial(sweep, platform), _SWEEP_SECONDS)


def _repeat(task: Callable[[], object], seconds: float) -> None:
    """Run a task now and after each pause, in a thread of its own so that none holds up another."""

    def loop() -> None:
        while True:
            time.sleep(seconds if _attempt(task) else max(seconds, 1.0))

    threading.Thread(target=loop, daemon=True).start()


def _attempt(task: Callable[[], object]) -> bool:
    try:
        task()
    except TRANSIENT_ERRORS as error:
        logger.warning("a periodic task will be retried: %s", outage_reason(error))
    except Exception as error:
        logger.error("a periodic task failed: %s", describe_crash(error))
    else:
        return True
    return False
