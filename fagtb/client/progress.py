"""One line of progress, which a terminal and a notebook both redraw."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[float, str], None]

_BAR_WIDTH = 20
_QUIET_SECONDS = 1.0


@contextmanager
def progress_line(title: str, shown: bool | None) -> Iterator[Report]:
    """Yields a function of the share done and a note.

    With `shown=None`, it is drawn where someone is watching, once the work has proved slow.
    """
    is_watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    start, drawn = time.monotonic(), ""

    def report(done: float, note: str) -> None:
        nonlocal drawn
        is_slow = time.monotonic() - start > _QUIET_SECONDS
        line = f"{title} [{'#' * int(done * _BAR_WIDTH):<{_BAR_WIDTH}}] {done:4.0%} {note}"
        if (is_watched and is_slow if shown is None else shown) and line != drawn:
            print(f"\r{line:<{len(drawn)}}", end="", file=sys.stderr, flush=True)
            drawn = line

    try:
        yield report
    finally:
        if drawn:
            print(file=sys.stderr)
