"""Doing one unit of work. Whatever goes wrong fails the job, and never the worker."""

import logging
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection

from fagtb.errors import FagtbError
from service.jobs.comparison import compare_unit
from service.jobs.importing import import_unit
from service.jobs.lease import TRANSIENT_ERRORS, Lease, LeaseLost, take_unit
from service.jobs.scoring import score_unit
from service.jobs.store import Json
from service.jobs.training import fit_unit, register_fits
from service.platform.cleanup import clean_up_files
from service.platform.context import Platform
from service.platform.json_logging import describe_crash

logger = logging.getLogger(__name__)


def _only_result(connection: Connection, job: Any, results: list[Json]) -> Json:
    return results[0]


_STAGES = {
    "training": (fit_unit, register_fits),
    "import": (import_unit, register_fits),
    "scoring": (score_unit, _only_result),
    "comparison": (compare_unit, _only_result),
}


def run_unit(platform: Platform, worker_id: str, unit_id: str) -> None:
    lease = take_unit(platform.database, worker_id, unit_id)
    if lease is None:
        return
    logger.info("started %s unit %s", lease.job.kind, unit_id)
    work, conclude = _STAGES[lease.job.kind]
    try:
        lease.finish(work(platform, lease), conclude)
    except LeaseLost:
        logger.info("gave up unit %s: its job has ended, or another worker has it", unit_id)
    except Exception as error:
        with suppress(LeaseLost):
            lease.fail(_candidate(lease) + _reason(error, lease))
        logger.warning("unit %s failed with %s", unit_id, type(error).__name__)
    else:
        logger.info("finished unit %s", unit_id)
    # An uploaded model, or what a failed job left, need not wait for the next sweep.
    with suppress(*TRANSIENT_ERRORS):
        clean_up_files(platform)


def _candidate(lease: Lease) -> str:
    candidates = lease.job.outcome.get("candidates")
    return f"candidate {lease.position + 1} of {len(candidates)}: " if candidates else ""


def _reason(error: Exception, lease: Lease) -> str:
    if isinstance(error, FagtbError):
        return str(error)
    if isinstance(error, MemoryError):
        return "the worker ran out of memory; use fewer rows or columns, or give it more"
    if isinstance(error, OSError) and error.strerror:
        return f"the worker could not use its disk: {error.strerror}"
    logger.error("job %s: %s", lease.job.id, describe_crash(error))
    return f"an unexpected {type(error).__name__}; the worker's log has it under this job's id"
