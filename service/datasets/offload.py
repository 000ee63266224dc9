"""Work on a table's rows, in low-priority child processes.

In a thread of the API it would compete with predictions for the interpreter, and pandas and the
work's memory would stay with the process. A child is kept for a while, as it is slow to start.
"""

import logging
import os
import signal
from collections.abc import Callable
from queue import LifoQueue
from typing import Any, ParamSpec, TypeVar

from loky import BrokenProcessPool, ProcessPoolExecutor

from fagtb.errors import InputError
from service.platform.exceptions import Unavailable
from service.platform.json_logging import configure_logging, describe_crash
from service.platform.processes import PARENT_VARIABLE, end_with_parent, lower_priority

logger = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_MOST_CHILDREN = 4
_IDLE_SECONDS = 60.0

# A pool for each child, since a child that dies fails all the work in its pool.
_pools: LifoQueue[Any] = LifoQueue()
for _ in range(_MOST_CHILDREN):
    _pools.put(None)


def offload(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    pool = _pools.get()
    try:
        # An idle child may have died meanwhile, so a new one gets the work after it.
        for _ in range(2 if pool else 1):
            pool = pool or _new_pool()
            try:
                result: T = pool.submit(_run, work, *args, **kwargs).result()
                return result
            except BrokenProcessPool:
                pool = None
        raise Unavailable("the process that read the table ended; memory may have run out")
    finally:
        _pools.put(pool)


def _new_pool() -> Any:
    environment = {PARENT_VARIABLE: str(os.getpid()), "OMP_NUM_THREADS": "1"}
    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, initializer=_start_child, env=environment)


def _start_child() -> None:
    lower_priority()
    configure_logging("warning")
    end_with_parent()
    # Ctrl-C reaches the whole process group, and the parent finishes its requests before it ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _run(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    try:
        return work(*args, **kwargs)
    except MemoryError:
        raise Unavailable("the server has too little memory for this table just now") from None
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise Unavailable(
                f"the server's disk cannot be used just now ({error.strerror})"
            ) from None
        if not isinstance(error, InputError):
            logger.error(describe_crash(error))
        raise
