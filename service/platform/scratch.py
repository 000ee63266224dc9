"""Temporary folders. They hold users' rows, so those that a killed process leaves are removed."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from service.platform.locks import HAS_FILE_LOCKS, try_lock

SCRATCH_PREFIX = ".fagtb-scratch-"
# A folder that was made a moment ago may not have its lock yet.
_SETTLED_SECONDS = 1.0

_in_use: set[str] = set()


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A folder for the length of the block, by default in the system's temporary folder."""
    parent = parent or Path(tempfile.gettempdir())
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=parent) as folder, try_lock(folder):
        _in_use.add(folder)
        try:
            yield Path(folder)
        finally:
            _in_use.discard(folder)


def remove_abandoned_scratch(parent: Path | None = None) -> None:
    for folder in (parent or Path(tempfile.gettempdir())).glob(f"{SCRATCH_PREFIX}*"):
        # It may be another user's, or be gone by now.
        with suppress(OSError):
            if HAS_FILE_LOCKS and time.time() - folder.stat().st_mtime > _SETTLED_SECONDS:
                with try_lock(folder) as abandoned:
                    if abandoned:
                        shutil.rmtree(folder)


def remove_own_scratch() -> None:
    """For a process that is about to exit without waiting for its threads."""
    for folder in _in_use.copy():
        shutil.rmtree(folder, ignore_errors=True)
