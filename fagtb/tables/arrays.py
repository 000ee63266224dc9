"""Reading whole arrays of strings as `fagtb.parsing` reads one."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fagtb.parsing.dates import (
    DAY_AND_CLOCK,
    FIRST_MICROSECOND,
    LAST_MICROSECOND,
    MICROSECONDS_PER_DAY,
    DateOrder,
    days_since_epoch,
    microseconds_since_midnight,
)
from fagtb.parsing.numerals import DRESSING, NEGATIVE, DecimalMark, other_mark
from fagtb.tables.formats.source import NATIVE

TIME = pa.timestamp("us", "UTC")


def string_bytes(values: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Where each string starts, with the last one's end, and the bytes of them all."""
    _, offsets, data = values.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(values) + 1, 4 * values.offset)
    start = int(bounds[0])
    content = np.frombuffer(data or b"", np.uint8)[start : bounds[-1]]
    return bounds - start if start else bounds, content


def map_distinct(
    values: pa.Array, function: Callable[[str], object], kind: pa.DataType
) -> pa.Array:
    """Apply a Python function once to each distinct value that is not null."""
    encoded = values.dictionary_encode()
    return pa.array(map(function, encoded.dictionary.to_pylist()), kind).take(encoded.indices)


@lru_cache(maxsize=64)
def _lookup(words: frozenset[str]) -> pc.SetLookupOptions:
    return pc.SetLookupOptions(pa.array(words, pa.string()))


def is_among(values: pa.Array, words: frozenset[str]) -> pa.Array:
    """Which values are one of these lower-case words, in any letter case."""
    return pc.is_in(pc.utf8_lower(without_native_mark(values)), options=_lookup(words))


def shapes(values: pa.Array) -> pa.Array:
    """The strings with their digits turned into 1s, which leaves few distinct ones to look at.

    A zero stays where it shows something: at the start of a run of digits and at a string's end.
    """
    bounds, data = string_bytes(values)
    # Unsigned bytes wrap around, so one comparison finds the digits.
    digits = (data - np.uint8(ord("0"))) < 10
    telling = np.ones(len(data) + 1, dtype=bool)
    telling[1:] = ~digits
    telling[bounds] = telling[bounds - 1] = True
    hidden = digits & ~(telling[:-1] & (data == ord("0")))
    shaped = data + hidden * (np.uint8(ord("1")) - data)
    return pa.StringArray.from_buffers(len(values), pa.py_buffer(bounds), pa.py_buffer(shaped))


def has_native_mark(values: pa.Array) -> bool:
    return NATIVE.encode() in string_bytes(values)[1].tobytes()


def without_native_mark(values: pa.Array) -> pa.Array:
    return pc.utf8_ltrim(values, NATIVE) if has_native_mark(values) else values


def plain_numbers(values: pa.Array, decimal: DecimalMark) -> pa.Array:
    """Numerals as a program would write them, ready for a cast."""
    unmarked = without_native_mark(values)
    digits = pc.replace_substring_regex(unmarked, DRESSING, "")
    digits = pc.replace_substring(digits, other_mark(decimal), "")
    plain = pc.binary_join_element_wise(
        pc.if_else(pc.match_substring_regex(values, NEGATIVE), "-", ""),
        pc.replace_substring(digits, ",", "."),
        pc.if_else(pc.ends_with(values, "%"), "e-2", ""),
        "",
    )
    return pc.if_else(pc.starts_with(values, NATIVE), unmarked, plain)


def iso_times(values: pa.Array) -> pa.Array | None:
    """The times, if Arrow can read them all: in ISO 8601, all with a zone or all without."""
    for kind in (pa.timestamp("us"), TIME):
        with suppress(pa.ArrowInvalid):
            # A cast is slow to fail on a long array, so the first value is tried alone.
            values.drop_null()[:1].cast(kind)
            return _within_range(values.cast(kind).cast(pa.int64()))
    return None


def spelt_times(values: pa.Array, order: DateOrder, latest_year: int | None) -> pa.Array:
    """The times in any spelling; null where a value is no real time under this order."""
    day, clock = pc.extract_regex(values, DAY_AND_CLOCK).flatten()
    read_day = partial(days_since_epoch, order=order, latest_year=latest_year)
    days = map_distinct(day, read_day, pa.int64())
    since_midnight = map_distinct(clock, microseconds_since_midnight, pa.int64())
    return _within_range(pc.add(pc.multiply(days, MICROSECONDS_PER_DAY), since_midnight))


def iso_text(times: pa.Array) -> pa.Array:
    """Times in RFC 3339, in UTC."""
    text = times.cast(pa.timestamp("us"), safe=False).cast(pa.string())
    return pc.replace_substring_regex(text, r" (.{8})(?:\.0+$|(\.\d+))", r"T\1\2Z")


def _within_range(microseconds: pa.Array) -> pa.Array:
    return pc.if_else(outside_calendar(microseconds), None, microseconds).cast(TIME)


def outside_calendar(microseconds: pa.Array) -> pa.Array:
    return pc.or_(
        pc.less(microseconds, FIRST_MICROSECOND), pc.greater(microseconds, LAST_MICROSECOND)
    )
