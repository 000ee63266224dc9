"""How numbers and missing values are spelt."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

DecimalMark = Literal[".", ","]

# In lower case. No category is spelt like these, so they are missing in any column.
ALWAYS_MISSING = frozenset({"", "#n/a", "\\n", "<na>"})
# These are missing among numbers, dates and booleans, but may be categories among text.
MISSING_WORDS = ALWAYS_MISSING | {
    *("na", "n/a", "n.a.", "n.a", "#na", "nan", "-nan", "nat", "none", "null", "(null)", "nil"),
    *("missing", "unknown", "(blank)", "?", ".", "..", "-", "--", "---", "–", "—"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}
BOOLEANS = ("true", "false")

# Anything longer is text. It is neither parsed nor kept in a cache.
LONGEST_VALUE = 200
BOTH_MARKS: frozenset[DecimalMark] = frozenset((".", ","))

_CURRENCY = r"(?:[$€£¥₹₩₽₺₪]|R\$|US\$|USD|EUR|GBP|CHF)"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−])?(?:(?P<before>{_CURRENCY}) *(?P<inner>[-−])?)?"
    rf"(?P<digits>[0-9.,](?:[0-9.,'’ ]*[0-9.,])?)(?P<exponent>[eE][-+]?[0-9]{{1,3}})?"
    rf"(?P<minus>-)?(?: *(?P<after>%|{_CURRENCY}))?(?(open)\))"
)


def _digits_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    # The second form of grouping is India's: 12,34,567.
    grouped = (
        rf"[1-9]\d{{0,2}}(?P<mark>[{thousands}'’ ])\d{{3}}(?:(?P=mark)\d{{3}})*"
        r"|[1-9]\d?(?:,\d\d)+,\d{3}" + ("" if thousands == "," else "(?!)")
    )
    return re.compile(rf"(?P<whole>\d*|{grouped})(?P<fraction>[{decimal}]\d*)?")


_DIGITS: dict[DecimalMark, re.Pattern[str]] = {
    ".": _digits_pattern(".", ","),
    ",": _digits_pattern(",", "."),
}

# Shared with the vectorised conversion, so they keep to what both `re` and RE2 accept.
NEGATIVE = r"^\(|(?:^|[^eE])[-−]"
DRESSING = r"USD|EUR|GBP|CHF|[^0-9.,eE]*[-−]$|^[^0-9.,]+|[^0-9.,eE+-]"
INFINITY = r"^[-+−]?(?:[Ii][Nn][Ff]|[Ii]nfinity|INFINITY|∞)$"
_INFINITY = re.compile(INFINITY)


@dataclass(frozen=True)
class Numeral:
    """A text that is a number under at least one decimal mark."""

    marks: frozenset[DecimalMark]  # the decimal marks under which it is one
    whole_under: frozenset[DecimalMark]  # those under which it is written as an integer
    separator: str  # in 1,234 or 1.234, the one mark that the two readings disagree on
    unit: str  # a currency sign, "%" or ""
    long: bool  # it may be too large for a float64 to hold, or to hold exactly
    ends_in_zero: bool
    zero_padded: bool
    plain: bool  # a program would write it so


def numeral(text: str) -> Numeral | None:
    return _numeral(text) if len(text) <= LONGEST_VALUE else None


@lru_cache(maxsize=4096)
def _numeral(text: str) -> Numeral | None:
    dressed = _DRESSED.fullmatch(text)
    if not dressed or (dressed["before"] and dressed["after"]):
        return None
    if sum(bool(dressed[sign]) for sign in ("open", "sign", "inner", "minus")) > 1:
        return None
    digits = dressed["digits"]
    count = sum(character.isdigit() for character in digits)
    readings = {mark: found for mark, form in _DIGITS.items() if (found := form.fullmatch(digits))}
    if not readings or not count:
        return None
    unit = dressed["before"] or dressed["after"] or ""
    scaled = unit == "%" or dressed["exponent"]
    if unit and dressed["exponent"]:
        return None
    fraction = all(found["fraction"] for found in readings.values())
    signed = not (dressed["exponent"] or "e0")[1].isdigit()
    return Numeral(
        marks=frozenset(readings),
        whole_under=frozenset(
            mark for mark, found in readings.items() if not found["fraction"] and not scaled
        ),
        separator=next((mark for mark in ".," if mark in digits and len(readings) == 2), ""),
        unit=unit,
        long=(count > 15 and not fraction) or len(dressed["exponent"] or "") > 3 + signed,
        ends_in_zero=digits.endswith("0"),
        zero_padded=digits[0] == "0" and digits[1:2].isdigit(),
        plain=digits.replace(".", "", 1).isdigit()
        and text.removeprefix("-") == digits + (dressed["exponent"] or ""),
    )


def is_infinity(text: str) -> bool:
    return _INFINITY.fullmatch(text) is not None


def other_mark(mark: str) -> DecimalMark:
    return "," if mark == "." else "."


def plain_number(text: str, decimal: DecimalMark) -> str:
    """A numeral as a program would write it."""
    digits = re.sub(DRESSING, "", text).replace(other_mark(decimal), "")
    sign = "-" if re.search(NEGATIVE, text) else ""
    return sign + digits.replace(",", ".") + ("e-2" if "%" in text else "")
