"""How dates and times of day are spelt."""

import re
from datetime import date
from functools import lru_cache
from typing import Literal

from fagtb.parsing.numerals import LONGEST_VALUE

DateOrder = Literal["dmy", "mdy", "ymd"]

# Shared with the vectorised conversion, so it keeps to what both `re` and RE2 accept.
DAY_AND_CLOCK = r"(?s)^(?P<day>.*?)(?:(?:[Tt]|,? +(?:at )?)(?P<clock>[0-9]{1,2}:[0-9][0-9].*))?$"
MICROSECONDS_PER_DAY = 86_400_000_000
# The years 1 to 9999, which is what Python's datetime holds.
FIRST_MICROSECOND = -719_162 * MICROSECONDS_PER_DAY
LAST_MICROSECOND = 2_932_897 * MICROSECONDS_PER_DAY - 1

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTHS = {"sept": 9} | {
    spelling: number for number, name in enumerate(_MONTH_NAMES, 1) for spelling in (name, name[:3])
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_FLAGS = re.ASCII | re.IGNORECASE
_SELF_EVIDENT = [
    re.compile(pattern, _FLAGS)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        rf"{_WEEKDAY}{_DAY}[-/ ]?{_MONTH},?[-/ ]?(?P<year>\d{{4}}|\d\d)",
        rf"{_WEEKDAY}{_MONTH}[- ]{_DAY},?[- ](?P<year>\d{{4}})",
        rf"(?P<year>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
    )
]
# 1.2.10 is left out: it is more often a version than a date.
_ORDERED = re.compile(
    r"(?!\d\.\d\d?\.\d\d$|\d\d\.\d\.\d\d$)(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)", _FLAGS
)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r"(?:[ \u202f]?(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?)?",
    _FLAGS,
)
_POSIX_LATEST_YEAR = 2068
_EPOCH = date(1970, 1, 1).toordinal()


def split_time(text: str) -> tuple[str, str]:
    """The part of a text that would be the day, and the part that would be the time of day."""
    parts = re.match(DAY_AND_CLOCK, text) if len(text) <= LONGEST_VALUE else None
    return (parts["day"], parts["clock"] or "") if parts else ("", "")


def looks_like_time(text: str) -> bool:
    """Whether the text has the form of a date, whatever its digits are."""
    day, clock = split_time(text)
    known_day = any(form.fullmatch(day) for form in (*_SELF_EVIDENT, _ORDERED))
    return known_day and (not clock or _CLOCK.fullmatch(clock) is not None)


@lru_cache(maxsize=2**15)
def days_since_epoch(text: str, order: DateOrder, latest_year: int | None = None) -> int | None:
    """None if the text is no day. `order` matters only where the spelling does not show it.

    A year of two digits is the last such year up to `latest_year`.
    """
    if ordered := _ORDERED.fullmatch(text):
        fields = dict(zip(order, ordered.group(1, 3, 4), strict=True))
        year, month, day = fields["y"], fields["m"], fields["d"]
    elif found := next(filter(None, (form.fullmatch(text) for form in _SELF_EVIDENT)), None):
        year, month, day = found.group("year", "month", "day")
    else:
        return None
    latest = latest_year or _POSIX_LATEST_YEAR
    full_year = int(year) if len(year) == 4 else latest - (latest - int(year)) % 100
    try:
        read = date(full_year, _MONTHS.get(month.lower()) or int(month), int(day))
    except ValueError:
        return None
    return read.toordinal() - _EPOCH


def microseconds_since_midnight(text: str) -> int | None:
    """In UTC, so a zone can carry it into another day. None if the text is no time of day."""
    if not text:
        return 0
    clock = _CLOCK.fullmatch(text)
    if not clock:
        return None
    hour, minute, second, hours, minutes = (
        int(part or 0) for part in clock.group("hour", "minute", "second", "hours", "minutes")
    )
    if hour > (12 if clock["half"] else 23) or max(minute, second, minutes) > 59 or hours > 23:
        return None
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] in "pP" else 0)
    offset = (hours * 60 + minutes) * (-1 if clock["sign"] == "-" else 1)
    fraction = int((clock["fraction"] or "").ljust(6, "0")[:6])
    return ((hour * 60 + minute - offset) * 60 + second) * 1_000_000 + fraction
