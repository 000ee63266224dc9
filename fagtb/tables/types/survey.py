"""The first pass: what kinds of value each column holds, counted over the whole file."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fagtb.parsing.dates import DateOrder, looks_like_time
from fagtb.parsing.numerals import (
    BOOLEANS,
    BOTH_MARKS,
    LONGEST_VALUE,
    MISSING_WORDS,
    Numeral,
    is_infinity,
    numeral,
)
from fagtb.tables.arrays import (
    is_among,
    iso_times,
    plain_numbers,
    shapes,
    spelt_times,
    without_native_mark,
)
from fagtb.tables.formats.source import EXACT_IN_FLOAT, NATIVE

Family = Literal["number", "boolean", "date", "word", "missing word", "infinity"]

# With this many distinct shapes of word in one block, a column is text and needs no more study.
_ENOUGH_WORDS = 200


class Kind(NamedTuple):
    family: Family
    numeral: Numeral | None = None
    native: bool = False  # the file's own number or boolean, not text that spells one
    word: str = ""  # which missing word, in lower case


@dataclass
class Sighting:
    """The first value of some kind, and how many there are."""

    row: int
    value: object
    count: int = 0


_WORD, _INFINITY = Kind("word"), Kind("infinity")


@lru_cache(maxsize=8192)
def _kind_of(shape: str) -> Kind:
    text = shape.removeprefix(NATIVE)
    native = text != shape
    if text.lower() in MISSING_WORDS:
        return Kind("missing word", word=text.lower())
    if text.lower() in BOOLEANS:
        return Kind("boolean", native=native)
    if is_infinity(text):
        return _INFINITY
    if found := numeral(text):
        if native:
            whole_under = BOTH_MARKS if "." in found.whole_under else frozenset()
            found = replace(found, marks=BOTH_MARKS, whole_under=whole_under, separator="")
        return Kind("number", found, native)
    return Kind("date") if looks_like_time(text) else _WORD


_NATIVE_KINDS = {
    pa.int64(): _kind_of(NATIVE + "1"),
    pa.float64(): _kind_of(NATIVE + "1.1"),
    pa.bool_(): _kind_of(NATIVE + "true"),
}

_Sight = Callable[[int], Sighting]


class Survey:
    """One column's findings. A finding that is a `Sighting` is the first of its kind."""

    def __init__(
        self, date_order: DateOrder | None, latest_year: int | None, text_only: bool
    ) -> None:
        self.kinds: dict[Kind, Sighting] = {}
        self._counts: Counter[Family] = Counter()
        self.is_text = text_only
        self.past_float: Sighting | None = None  # an integer that float64 would round
        self.past_integer: Sighting | None = None  # an integer that int64 cannot hold
        self.overflow: Sighting | None = None  # text such as 1e999
        self.infinite: Sighting | None = None
        self.date_orders: tuple[DateOrder, ...] = (date_order,) if date_order else ("dmy", "mdy")
        self.impossible_under: dict[DateOrder, Sighting] = {}
        self.two_way_date: Sighting | None = None  # a different day under each order
        self.latest_year = latest_year
        self.future_year: dict[DateOrder, Sighting] = {}  # two digits, read as a year yet to come

    @property
    def numerals(self) -> list[Numeral]:
        return [kind.numeral for kind in self.kinds if kind.numeral]

    def of(self, family: Family) -> dict[Kind, Sighting]:
        return {kind: seen for kind, seen in self.kinds.items() if kind.family == family}

    def count(self, *families: Family) -> int:
        return sum(self._counts[family] for family in families)

    def add(self, column: pa.Array, rows: NDArray[np.int64]) -> None:
        """Take in a cleaned column of one block."""
        if column.null_count == len(column):
            return
        if pa.types.is_dictionary(column.type):
            self._add_strings(column, rows)
        else:
            self._add_native(column, rows)

    def _note(self, kind: Kind, count: int, sight: _Sight, first: Callable[[], Any]) -> None:
        if kind not in self.kinds:
            self.kinds[kind] = sight(int(first()))
        self.kinds[kind].count += count
        self._counts[kind.family] += count

    def _add_native(self, column: pa.Array, rows: NDArray[np.int64]) -> None:
        def sight(offset: int) -> Sighting:
            return Sighting(int(rows[offset]), column[offset].as_py())

        kind = _NATIVE_KINDS.get(column.type, Kind("date"))
        count = len(column) - column.null_count
        self._note(kind, count, sight, lambda: column.is_valid().index(True).as_py())
        if column.type == pa.int64():
            self.past_float = self.past_float or _first(_past_float(column), sight)
        elif column.type == pa.float64():
            self.infinite = self.infinite or _first(pc.is_inf(column), sight)

    def _add_strings(self, column: pa.DictionaryArray, rows: NDArray[np.int64]) -> None:
        values, indices = column.dictionary, column.indices
        if indices.null_count:
            rows = rows[indices.is_valid().to_numpy(zero_copy_only=False)]
            indices = indices.drop_null()
        codes = indices.to_numpy()
        counts = np.bincount(codes, minlength=len(values))

        def sight(index: int) -> Sighting:
            row = int(rows[_position_of(index, codes)])
            return Sighting(row, values[index].as_py().removeprefix(NATIVE))

        if not self.is_text:
            self._classify(values, counts, sight)
            return
        # Of text, all that matters is which values may be missing.
        missing = is_among(values, MISSING_WORDS).to_numpy(zero_copy_only=False)
        if not missing.all():
            self._note(_WORD, int(counts[~missing].sum()), sight, lambda: np.argmin(missing))
        if len(found := np.flatnonzero(missing)):
            self._classify(values.take(found), counts[found], lambda index: sight(found[index]))

    def _classify(self, values: pa.Array, counts: NDArray[np.int64], sight: _Sight) -> None:
        shaped = shapes(values).dictionary_encode()
        codes = shaped.indices.to_numpy()
        kinds = [
            _kind_of(shape) if len(shape) <= LONGEST_VALUE else _WORD
            for shape in shaped.dictionary.to_pylist()
        ]
        self.is_text |= kinds.count(_WORD) >= _ENOUGH_WORDS
        totals = np.bincount(codes, weights=counts).astype(np.int64).tolist()
        for code, kind in enumerate(kinds):
            self._note(kind, totals[code], sight, partial(_position_of, code, codes))
        self.infinite = self.infinite or self.kinds.get(_INFINITY)

        def subset(wanted: list[bool]) -> tuple[pa.Array, _Sight]:
            positions = np.flatnonzero(np.array(wanted)[codes])
            return values.take(positions), lambda index: sight(positions[index])

        for found in {kind.numeral: None for kind in kinds if kind.numeral and kind.numeral.long}:
            self._check_size(found, *subset([kind.numeral == found for kind in kinds]))
        if any(dates := [kind.family == "date" for kind in kinds]):
            self._check_dates(*subset(dates))

    def _check_size(self, found: Numeral, values: pa.Array, sight: _Sight) -> None:
        plain = values if found.plain else plain_numbers(values, max(found.marks))
        plain = without_native_mark(plain)
        if not found.whole_under:
            self.overflow = self.overflow or _first(pc.is_inf(plain.cast(pa.float64())), sight)
            return
        try:
            integers = plain.cast(pa.int64())
        except pa.ArrowInvalid:
            fits = [-(2**63) <= int(text) < 2**63 for text in plain.to_pylist()]
            self.past_integer = self.past_integer or sight(fits.index(False))
        else:
            self.past_float = self.past_float or _first(_past_float(integers), sight)

    def _check_dates(self, values: pa.Array, sight: _Sight) -> None:
        iso = iso_times(values)
        readings = []
        for order in self.date_orders:
            if order not in self.impossible_under:
                readings.append(
                    spelt_times(values, order, self.latest_year) if iso is None else iso
                )
                if iso is None and not self.latest_year and order not in self.future_year:
                    self._check_years(values, readings[-1], order, sight)
                if impossible := _first(readings[-1].is_null(), sight):
                    self.impossible_under[order] = impossible
        if len(readings) == 2:
            self.two_way_date = self.two_way_date or _first(pc.not_equal(*readings), sight)

    def _check_years(
        self, values: pa.Array, times: pa.Array, order: DateOrder, sight: _Sight
    ) -> None:
        this_year = datetime.now(UTC).year
        if pc.greater(times, datetime(this_year, 12, 31, tzinfo=UTC)).true_count:
            past = spelt_times(values, order, this_year)
            if seen := _first(pc.not_equal(times, past), sight):
                self.future_year[order] = seen


def _position_of(code: int, codes: NDArray[np.int32]) -> int:
    return int((codes == code).argmax())


def _past_float(integers: pa.Array) -> pa.Array:
    return pc.or_(pc.greater(integers, EXACT_IN_FLOAT), pc.less(integers, -EXACT_IN_FLOAT))


def _first(mask: pa.Array, sight: _Sight) -> Sighting | None:
    return sight(mask.index(True).as_py()) if mask.true_count else None
