"""One string, read as a file's cell would be."""

import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from fagtb.errors import InputError, show
from fagtb.parsing.dates import DateOrder, days_since_epoch, microseconds_since_midnight, split_time
from fagtb.parsing.numerals import MISSING_WORDS, DecimalMark, Numeral, numeral, plain_number
from fagtb.values import clean_text, find_column, value_text

_FLAGS = {"true": "true", "1": "true", "false": "false", "0": "false"}


def trained_column(column: str, trained_with: Mapping[str, Any] | None) -> Mapping[str, Any]:
    """How an earlier `Table.read_as` says that this column was read; empty if it does not."""
    columns = (trained_with or {}).get("columns", {})
    found: Mapping[str, Any] = columns.get(column) or columns.get(find_column(column, columns), {})
    return found


def parse_number(
    text: str, column: str, trained_with: Mapping[str, Any] | None = None
) -> float | None:
    """The number in a text, or None if it spells a missing value.

    In a column that held dates in training, it is the date's seconds since 1970.
    """
    text = clean_text(text)
    if text.lower() in MISSING_WORDS or text.lower() in (trained_with or {}).get("missing", ()):
        return None
    trained = trained_column(column, trained_with)
    if trained.get("type") == "date":
        try:
            latest_year = (trained_with or {}).get("latest_year")
            return parse_time(text, trained.get("date_order"), latest_year).timestamp()
        except InputError as error:
            raise InputError(f"{show(column)} needs a date: {error}") from None
    found = numeral(text)
    if found is None:
        raise InputError(f"{show(column)} needs a number, got {show(text)}")
    decimal = _decimal(found, trained)
    if decimal is None:
        raise InputError(
            f"{show(column)} has {show(text)}, where the comma may mark thousands or decimals; "
            "send it as a JSON number"
        )
    number = float(plain_number(text, decimal))
    if math.isinf(number):
        raise InputError(f"{show(column)} needs a finite number, got {show(text)}")
    return number


def trained_spelling(text: str, trained: Mapping[str, Any]) -> str | None:
    """TRUE as "true" and 1,000.0 as "1000", where training read booleans or numbers."""
    if trained.get("type") == "boolean":
        return _FLAGS.get(text.lower(), text)
    found = numeral(text)
    decimal = found and not found.zero_padded and _decimal(found, trained)
    if not found or not decimal:
        return text
    plain = plain_number(text, decimal)
    return value_text(int(plain) if decimal in found.whole_under else float(plain))


def _decimal(found: Numeral, trained: Mapping[str, Any]) -> DecimalMark | None:
    if not found.separator:
        return max(found.marks)
    decimal: DecimalMark | None = trained.get("decimal")
    return decimal or ("." if found.separator == "." or trained.get("type") == "integer" else None)


def parse_time(
    text: str, order: DateOrder | None = None, latest_year: int | None = None
) -> datetime:
    """The moment in a text, in UTC. One without a zone is taken to be in UTC."""
    day, clock = split_time(clean_text(text))
    orders: tuple[DateOrder, ...] = (order or "dmy", "dmy", "mdy")
    found = (days_since_epoch(day, each, latest_year) for each in orders)
    readings = [days for days in found if days is not None]
    if len(set(readings)) > 1 and not order and "." not in day:
        raise InputError(
            f"{show(text)} may have the day or the month first; write it like 2024-01-31"
        )
    microseconds = microseconds_since_midnight(clock)
    if readings and microseconds is not None:
        with suppress(OverflowError):
            elapsed = timedelta(days=readings[0], microseconds=microseconds)
            return datetime(1970, 1, 1, tzinfo=UTC) + elapsed
    raise InputError(f"{show(text)} is not a time; expected one like 2024-01-31T09:30:00Z")
