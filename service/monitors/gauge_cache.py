"""Gauges that cost too much to make at every scrape, kept while their rows change little."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from service.log.query.scope import Scope
from service.platform.database import OUTAGES
from service.platform.json_logging import describe_crash

logger = logging.getLogger(__name__)

# They are made anew once their rows change by this share, or they are this old.
_CHANGED_SHARE, _OLD_SECONDS = 0.05, 300
_SECONDS_PER_SCRAPE = 0.5


class Sample(NamedTuple):
    gauge: str
    labels: tuple[str, ...]
    value: float


class Window(NamedTuple):
    """A model's latest days. `size` grows with their rows and their outcomes."""

    scope: Scope
    live_version: int | None
    size: float


class _Kept(NamedTuple):
    size: float
    made_at: float
    samples: list[Sample]


class GaugeCache:
    def __init__(self, measure: Callable[[Connection, Scope], Iterable[Sample]]) -> None:
        self._measure, self._lock = measure, threading.Lock()
        self._kept: dict[tuple[str, int, int | None], _Kept] = {}

    def samples(self, connection: Connection, windows: Sequence[Window]) -> list[Sample]:
        """One scrape refreshes as many models as it has time for, the oldest first."""
        by_key = {
            (w.scope.model.name, w.scope.model.created_at, w.live_version): w for w in windows
        }
        with self._lock:
            kept = {key: self._kept.get(key, _Kept(0, -math.inf, [])) for key in by_key}
            self._kept, start = kept, time.monotonic()
            for key in sorted(kept, key=lambda key: kept[key].made_at):
                (scope, _, size), old = by_key[key], kept[key]
                if (
                    abs(size - old.size) > _CHANGED_SHARE * size
                    or start > old.made_at + _OLD_SECONDS
                ):
                    kept[key] = _Kept(size, time.monotonic(), self._try(connection, scope))
                if time.monotonic() > start + _SECONDS_PER_SCRAPE:
                    break
            return [sample for each in kept.values() for sample in each.samples]

    def _try(self, connection: Connection, scope: Scope) -> list[Sample]:
        try:
            return list(self._measure(connection, scope))
        except OUTAGES:
            raise
        except Exception as error:
            logger.error("some gauges could not be made: %s", describe_crash(error))
            return []
