"""Locks between the processes of one machine, which end with the process that holds them."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from service.platform.exceptions import Unavailable

HAS_FILE_LOCKS = sys.platform != "win32"
if sys.platform != "win32":
    import fcntl

_POLL_SECONDS = 0.002


@contextmanager
def try_lock(path: str | os.PathLike[str], seconds: float = 0, flags: int = 0) -> Iterator[bool]:
    """Lock a file or a folder for the block, and say whether that succeeded within `seconds`."""
    if not HAS_FILE_LOCKS:
        yield True
        return
    descriptor = os.open(path, os.O_RDONLY | flags, 0o666)
    try:
        deadline = time.monotonic() + seconds
        while not (held := _lock(descriptor)) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        yield held
    finally:
        os.close(descriptor)


def _lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class WriterLock:
    """Lets one connection at a time commit to a SQLite file, or checkpoint it.

    SQLite's own lock does not cover checkpoints, and up to 3.51.2 one that starts beside another
    connection's commit can lose that commit (sqlite.org/wal.html, "The WAL-Reset Bug").
    """

    def __init__(self, database_path: str, timeout: float) -> None:
        self._path, self._timeout = f"{database_path}-lock", timeout
        # Processes poll for their turn; the threads of one queue here instead.
        self._threads = threading.Lock()

    @contextmanager
    def held(self) -> Iterator[None]:
        deadline = time.monotonic() + self._timeout
        if self._threads.acquire(timeout=self._timeout):
            try:
                with try_lock(self._path, deadline - time.monotonic(), os.O_CREAT) as held:
                    if held:
                        yield
                        return
            finally:
                self._threads.release()
        raise Unavailable("the database is busy; retry shortly")
