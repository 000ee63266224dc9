"""JSON logs on standard error, one object a line."""

import atexit
import logging
import sys
import threading
import time
import traceback
from collections import deque
from contextlib import suppress
from contextvars import ContextVar

import orjson

from service.platform import clock

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_MOST_WAITING = 50_000
_FLUSH_SECONDS = 0.1


class JsonLog(logging.Handler):
    """Writes from a thread of its own, so that a slow reader of the log never stalls a request."""

    def __init__(self) -> None:
        super().__init__()
        self._waiting: deque[tuple[int, dict[str, object]]] = deque(maxlen=_MOST_WAITING)
        self._writing = threading.Lock()
        threading.Thread(target=self._write_forever, name="log", daemon=True).start()
        atexit.register(self.flush)

    def add(self, entry: dict[str, object]) -> None:
        self._waiting.append((clock.now(), entry))

    def emit(self, record: logging.LogRecord) -> None:
        entry: dict[str, object] = {
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self.format(record).encode(errors="backslashreplace").decode(),
        }
        if request_id.get():
            entry["request_id"] = request_id.get()
        self.add(entry)

    def flush(self) -> None:
        if not self._writing.acquire(timeout=1):
            return
        try:
            entries = [self._waiting.popleft() for _ in range(len(self._waiting))]
            lines = (orjson.dumps({"time": clock.rfc3339(at), **entry}) for at, entry in entries)
            # Not through sys.stderr, whose lock a write to a full pipe would keep from exit.
            with (
                suppress(OSError, ValueError),
                open(sys.stderr.fileno(), "wb", closefd=False) as out,
            ):
                out.write(b"".join(line + b"\n" for line in lines))
        finally:
            self._writing.release()

    def _write_forever(self) -> None:
        while True:
            time.sleep(_FLUSH_SECONDS)
            if self._waiting:
                self.flush()


def describe_crash(error: BaseException) -> str:
    """An unexpected error for the log. Its message is left out: it may quote a feature value."""
    return f"unexpected {type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"


def configure_logging(level: str) -> JsonLog:
    """Send this process's log records and warnings to one JSON log."""
    root = logging.getLogger()
    log = next((h for h in root.handlers if isinstance(h, JsonLog)), None) or JsonLog()
    logging.basicConfig(handlers=[log], level=level.upper(), format="%(message)s")
    logging.captureWarnings(True)
    for chatty in ("alembic", "httpx", "botocore", "aiobotocore"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    return log
