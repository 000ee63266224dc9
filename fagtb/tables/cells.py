"""One string, read as a file's cell would be."""

import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from fagtb.errors import InputError, show
from fagtb.tables.calendar import days_since_epoch, microseconds_since_midnight, split_time
from fagtb.tables.numerals import BOOLEANS, MISSING_WORDS, numeral, plain_number
from fagtb.tables.options import DateOrder, DecimalMark
from fagtb.values import find_column


def trained_column(column: str, trained_with: Mapping[str, Any] | None) -> Mapping[str, Any]:
    """How an earlier `Table.read_as` says that this column was read; empty if it does not."""
    columns = (trained_with or {}).get("columns", {})
    return dict(columns.get(column) or columns.get(find_column(column, columns), {}))


def parse_number(
    text: str, column: str, trained_with: Mapping[str, Any] | None = None
) -> float | None:
    """The number in a text, or None if it spells a missing value."""
    text = text.strip()
    word = text.lower()
    if word in MISSING_WORDS or word in (trained_with or {}).get("missing", ()):
        return None
    if word in BOOLEANS:
        return float(BOOLEANS[word])
    found = numeral(text)
    if found is None:
        raise InputError(f"{show(column)} needs a number, got {show(text)}")
    decimal: DecimalMark = "." if "." in found.marks else ","
    if found.separator:
        trained = trained_column(column, trained_with).get("decimal")
        if trained is None and found.separator == ",":
            raise InputError(
                f"{show(column)} has {show(text)}, where the comma may mark thousands or "
                "decimals; send it as a JSON number"
            )
        decimal = trained or "."
    number = float(plain_number(text, decimal))
    if math.isinf(number):
        raise InputError(f"{show(column)} needs a finite number, got {show(text)}")
    return number


def parse_time(text: str) -> datetime:
    """The moment in a text, in UTC. One without a zone is taken to be in UTC."""
    day, clock = split_time(text.strip())
    orders: tuple[DateOrder, ...] = ("dmy", "mdy")
    readings = [days for order in orders if (days := days_since_epoch(day, order)) is not None]
    if len(set(readings)) > 1 and "." not in day:
        raise InputError(
            f"{show(text)} may have the day or the month first; write it like 2024-01-31"
        )
    microseconds = microseconds_since_midnight(clock)
    if readings and microseconds is not None:
        with suppress(OverflowError):
            elapsed = timedelta(days=readings[0], microseconds=microseconds)
            return datetime(1970, 1, 1, tzinfo=UTC) + elapsed
    raise InputError(f"{show(text)} is not a time; expected one like 2024-01-31T09:30:00Z")
