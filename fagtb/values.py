"""When two values are the same group or label."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real

from fagtb.errors import InputError, show, show_all

Label = bool | int | float | str

_WHOLE_DECIMAL = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
# No-break spaces become spaces; a zero-width space or a stray byte-order mark is dropped.
_LOOKALIKES = str.maketrans("\u00a0\u202f\u2009", "   ", "\u200b\ufeff")


def clean_text(text: str) -> str:
    """Trimmed, with accents and spaces that look the same spelt the same."""
    return unicodedata.normalize("NFC", text).translate(_LOOKALIKES).strip()


def value_text(value: object) -> str | None:
    """The trimmed text of a value, or None for a missing or blank one.

    `1`, `1.0` and `"1"` share a text; `"01"` has its own.
    """
    if isinstance(value, str):
        text = value.strip() if value.isascii() else clean_text(value)
        whole = _WHOLE_DECIMAL.fullmatch(text) if text.endswith("0") else None
        return whole[1] if whole else text or None
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if type(value).__name__ in ("bool", "bool_"):
        return "true" if value else "false"
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real):
        number = float(value)
        if math.isnan(number):
            return None
        return str(int(number)) if number.is_integer() else str(value)
    return value_text(str(value))


def value_key(value: object) -> str | None:
    """What a group or label is compared by: its text, whatever the letter case."""
    text = value_text(value)
    return None if text is None else text.casefold()


def column_key(name: str) -> str:
    """What a header is compared by when no column has the exact name."""
    return " ".join(name.split()).casefold()


def find_column(name: str, available: Iterable[str]) -> str | None:
    """The column with this name, or the only one that differs from it by case or spaces."""
    names = list(available)
    if name in names:
        return name
    alike = [column for column in names if column_key(column) == column_key(name)]
    return alike[0] if len(alike) == 1 else None


@dataclass(frozen=True)
class Labels:
    """A model's positive label and the labels that count as negative."""

    positive: Label
    negatives: Sequence[Label]

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        return {value_key(label): 0 for label in self.negatives} | {value_key(self.positive): 1}

    def encode(self, value: object, where: str) -> int | None:
        """1 for the positive label, 0 for a negative one, None for a missing value."""
        key = value_key(value)
        if key is None:
            return None
        if key not in self._codes:
            expected = show_all([self.positive, *self.negatives])
            raise InputError(f"{where}: {show(value)} is not a label; expected one of {expected}")
        return self._codes[key]
