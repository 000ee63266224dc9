"""Times are stored as whole microseconds since 1970 UTC, the same on both databases."""

import time
from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
DAY = 86_400 * SECOND
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def now() -> int:
    return time.time_ns() // 1000


def to_micros(moment: datetime) -> int:
    """A time without a zone is UTC."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND


def rfc3339(micros: int) -> str:
    return (_EPOCH + micros * _MICROSECOND).isoformat().replace("+00:00", "Z")
