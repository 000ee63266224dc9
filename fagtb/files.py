"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from uuid import uuid4


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once the block has ended without an error."""
    target = Path(path)
    if target.exists() and not target.is_file():
        # A pipe or a device cannot be replaced, only written to.
        with target.open("wb") as file:
            yield file
        return
    partial = target.resolve().with_name(f".{uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(target.resolve())
    except OSError as error:
        if error.filename == str(partial):
            error.filename = str(target)
        raise
    finally:
        partial.unlink(missing_ok=True)
