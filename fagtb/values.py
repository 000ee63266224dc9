"""When two values are the same group, label or category."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import InputError, show, show_all

Label = bool | int | float | str
T = TypeVar("T")

_FLAG_DIGITS: dict[str | None, str] = {"true": "1", "false": "0"}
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


def exact_text(value: object) -> str | None:
    """As `value_text`, but text stays exactly as it is written."""
    return (str(value) or None) if isinstance(value, str) else value_text(value)


def value_key(value: object) -> str | None:
    """A value's text, whatever the letter case."""
    text = value_text(value)
    return None if text is None else text.casefold()


def label_key(value: object) -> str | None:
    """What a group or label is compared by: as `value_key`, with true as 1 and false as 0."""
    key = value_key(value)
    return _FLAG_DIGITS.get(key, key)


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


class Matcher(Generic[T]):
    """Finds what a value means among known ones, however it is spelt.

    The closest spelling wins, and one that could mean two things matches neither.
    """

    def __init__(self, known: Iterable[tuple[object, T]]) -> None:
        self._tables: dict[Callable[[object], str | None], dict[str | None, T | None]] = {
            key: {} for key in (exact_text, value_key, label_key)
        }
        for value, meaning in known:
            for key, table in self._tables.items():
                if (text := key(value)) is not None:
                    table[text] = meaning if table.get(text, meaning) == meaning else None

    def find(self, value: object) -> T | None:
        for key, table in self._tables.items():
            if (meaning := table.get(key(value))) is not None:
                return meaning
        return None


def label_index(label: object, labels: Sequence[object], role: str) -> int:
    """The position of the label that `label` means."""
    index = Matcher((known, at) for at, known in enumerate(labels)).find(label)
    if index is None:
        raise InputError(f"{role} {show(label)} is not one of the labels, {show_all(labels)}")
    return index


@dataclass(frozen=True)
class Labels:
    """A model's positive label and the labels that count as negative."""

    positive: Label
    negatives: Sequence[Label]

    @cached_property
    def _matcher(self) -> Matcher[int]:
        return Matcher([(self.positive, 1), *((label, 0) for label in self.negatives)])

    def encode(self, value: object, where: str) -> int:
        """1 for the positive label, 0 for a negative one, -1 for a missing value."""
        code = self._matcher.find(value)
        if code is None and value_key(value) is not None:
            expected = show_all([self.positive, *self.negatives])
            raise InputError(f"{where}: {show(value)} is not a label; expected one of {expected}")
        return -1 if code is None else code

    def encode_column(self, column: Any, where: str) -> NDArray[np.int8]:
        """The code of each value in a pandas Series."""
        codes, values = column.factorize()
        # The spare last entry serves pandas' code for a missing value, -1.
        by_value = np.array([*(self.encode(value, where) for value in values), -1], np.int8)
        return np.asarray(by_value[codes])
