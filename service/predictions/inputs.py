"""From records to the rows that a version scores."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import InputError, show, show_all
from fagtb.tables.cells import parse_number
from fagtb.tables.encoding import Feature
from fagtb.tables.matching import CategoryMatcher
from service.log.fields import Place, read_column
from service.platform.bodies import Record

# One value a feature: a float or None for a number, a string ("" if missing) for a category.
Row = tuple[Any, ...]

_NUMBER_TYPES = frozenset((int, float))


class InputReader:
    """Checks a column at a time, in C, and looks at single values only when that fails."""

    def __init__(self, features: Sequence[Feature], read_as: Mapping[str, Any] | None) -> None:
        self.features = features
        self.names = [feature.name for feature in features]
        self._read_as = read_as
        # With one name `itemgetter` would give a value, not a tuple, so the first comes twice.
        self._pick = itemgetter(*self.names, self.names[0])
        self._matchers = [CategoryMatcher(f) if f.type == "category" else None for f in features]
        self._only_words = {
            feature.name
            for feature in features
            if not any(_could_be_number(category) for category in feature.categories)
        }

    def read(self, records: Sequence[Record], place: Place, warnings: list[str]) -> list[Row]:
        try:
            rows = list(map(self._pick, records))
        except KeyError:
            raise self._absent_features(records, place) from None
        if len(rows) == 1 and (plain := self._plain_row(rows[0])):
            return [plain]
        columns: list[Sequence[Any]] = []
        for name, matcher, values in zip(
            self.names, self._matchers, zip(*rows, strict=True), strict=False
        ):
            if matcher is None:
                columns.append(self._numbers(values, name, place))
            else:
                columns.append(self._categories(values, name, matcher, place, warnings))
        return list(zip(*columns, strict=True))

    def columns(self, rows: Sequence[Row]) -> list[NDArray[Any]]:
        """The rows as the graph takes them. NumPy turns None into NaN."""
        return [
            np.array(values, dtype=np.float64 if matcher is None else object)
            for values, matcher in zip(zip(*rows, strict=True), self._matchers, strict=True)
        ]

    def _plain_row(self, values: Row) -> Row | None:
        """The row, if it holds only finite numbers and known categories."""
        row: list[Any] = []
        for matcher, value in zip(self._matchers, values, strict=False):
            if matcher is None and type(value) in _NUMBER_TYPES and math.isfinite(value):
                row.append(float(value))
            elif matcher is not None and type(value) is str and value in matcher.known:
                row.append(value)
            else:
                return None
        return tuple(row)

    def _numbers(self, values: Sequence[Any], name: str, place: Place) -> Sequence[Any]:
        if _NUMBER_TYPES.issuperset(map(type, values)) and math.isfinite(sum(values)):
            return list(map(float, values))
        return read_column(values, partial(self._number, name), name, place)

    def _number(self, name: str, value: object) -> float | None:
        if isinstance(value, str):
            return parse_number(value, name, self._read_as)
        if value is None:
            return None
        if isinstance(value, bool) or not isinstance(value, int | float) or math.isinf(value):
            raise InputError(f"expected a finite number or null, got {show(value)}")
        return None if math.isnan(value) else float(value)

    def _categories(
        self,
        values: Sequence[Any],
        name: str,
        matcher: CategoryMatcher,
        place: Place,
        warnings: list[str],
    ) -> Sequence[Any]:
        try:
            if matcher.known.issuperset(values):
                return values
        except TypeError:
            pass
        texts = read_column(values, partial(self._category, name, matcher), name, place)
        if unseen := set(texts) - matcher.known:
            warnings.append(
                f"{show(name)} has values that training never saw, which count as missing: "
                f"{show_all(sorted(unseen))}"
            )
        return texts

    def _category(self, name: str, matcher: CategoryMatcher, value: object) -> str:
        if not isinstance(value, list | dict):
            text = matcher.match(value)
            if isinstance(value, str) or text in matcher.known or name not in self._only_words:
                return text
        raise InputError(f"expected a category such as {self._example(name)}, got {show(value)}")

    def _example(self, name: str) -> str:
        return show_all(self.features[self.names.index(name)].categories[:2])

    def _absent_features(self, records: Sequence[Record], place: Place) -> InputError:
        needed = set(self.names)
        position = next(i for i, record in enumerate(records) if not record.keys() >= needed)
        absent = [name for name in self.names if name not in records[position]]
        return InputError(
            f"{place(position)} lacks the feature{'s' * (len(absent) > 1)} {show_all(absent, 30)}; "
            "send null for a value that is missing"
        )


def _could_be_number(category: str) -> bool:
    return category.lstrip("-")[:1].isdigit()
