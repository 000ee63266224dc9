"""From records to the rows that a version scores."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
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
        self._matchers = [CategoryMatcher(f) if f.type == "category" else None for f in features]
        self._only_words = {
            feature.name
            for feature in features
            if not any(_could_be_number(category) for category in feature.categories)
        }

    def read(self, records: Sequence[Record], place: Place, warnings: list[str]) -> list[Row]:
        columns = []
        for name, matcher in zip(self.names, self._matchers, strict=True):
            try:
                values = [record[name] for record in records]
            except KeyError:
                raise self._absent_features(records, place) from None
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

    def _numbers(self, values: list[Any], name: str, place: Place) -> list[Any]:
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
        values: list[Any],
        name: str,
        matcher: CategoryMatcher,
        place: Place,
        warnings: list[str],
    ) -> list[Any]:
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
