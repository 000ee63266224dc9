"""Child processes that are restarted when they die, and that end with their parent."""

import logging
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

logger = logging.getLogger(__name__)

PARENT_VARIABLE = "FAGTB_PARENT_PID"
_CHECK_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 60.0
_GRACE_SECONDS = 10
_NICENESS = 10


@contextmanager
def supervised(command: Sequence[str], count: int, env: Mapping[str, str]) -> Iterator[None]:
    """Keep `count` copies of a command running for the length of the block."""
    children = [subprocess.Popen(command, env=env) for _ in range(count)]
    stopping = threading.Event()

    def restart_the_dead() -> None:
        pause, restarted = _CHECK_SECONDS, time.monotonic()
        while not stopping.wait(pause):
            if time.monotonic() - restarted > 2 * _LONGEST_PAUSE_SECONDS:
                pause = _CHECK_SECONDS
            for slot, child in enumerate(children):
                if child.poll() is not None:
                    logger.warning(
                        "worker %d ended with %d; restarting", child.pid, child.returncode
                    )
                    children[slot] = subprocess.Popen(command, env=env)
                    # One that exits by itself could not start, and would fail the same way at once.
                    if child.returncode > 0:
                        pause, restarted = min(4 * pause, _LONGEST_PAUSE_SECONDS), time.monotonic()

    watcher = threading.Thread(target=restart_the_dead, name="supervisor", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stopping.set()
        watcher.join()
        for child in children:
            child.terminate()
        for child in children:
            try:
                child.wait(_GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()


def lower_priority() -> None:
    """Favour predictions. On Linux this holds for the calling thread and those it starts."""
    if hasattr(os, "nice"):
        os.nice(_NICENESS)


def end_with_parent() -> None:
    """In a child of `fagtb serve`, send ourselves SIGTERM once the parent has been killed."""
    parent = int(os.environ.get(PARENT_VARIABLE, os.getpid()))
    if parent == os.getpid():
        return

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_CHECK_SECONDS)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()
