"""The one way from raw values to a model's inputs, for records, frames and files alike."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import FagtbWarning, InputError, show, show_all
from fagtb.model.features import Feature, numbers_of
from fagtb.model.frames import Layout, factorize
from fagtb.parsing.cells import parse_number, trained_column, trained_spelling
from fagtb.parsing.columns import Place, read_column
from fagtb.values import Matcher, clean_text, exact_text

# One value a feature: a float or None for a number, a string ("" if missing) for a category.
Row = tuple[Any, ...]
# One array a feature, as a graph takes them: float64 with NaN, or `str` objects with "".
Columns = Sequence[NDArray[Any]]
# One column a feature: the number, or the category's position. Missing and unseen are NaN.
Matrix = NDArray[np.float64]

_NUMBER_TYPES = frozenset((int, float))
_UNSEEN_EXAMPLES = 10
_LAST_SECOND = 253_402_300_800  # of the year 9999


class UnseenValues:
    """Collects, over batches, categories that a model does not know, and implausible numbers."""

    def __init__(self) -> None:
        self._examples: dict[str, list[str]] = {}
        self._far: dict[str, str] = {}

    def add_extremes(self, each: "_NumberInput", lowest: float, highest: float) -> None:
        low, high = each.plausible
        if each.range and (lowest < low or highest > high) and each.name not in self._far:
            example, first, last = map(
                each.spell, (lowest if lowest < low else highest, *each.range)
            )
            self._far[each.name] = (
                f"{show(each.name)} has values far outside its range in training, {first} to "
                f"{last}, such as {example}; they are scored, but check their unit"
            )

    def add(self, name: str, texts: set[str]) -> None:
        if texts:
            examples = sorted(texts.union(self._examples.get(name, ())))
            self._examples[name] = examples[: _UNSEEN_EXAMPLES + 1]

    def warnings(self) -> list[str]:
        return [
            f"{show(name)} has values that training never saw, which count as missing: "
            + show_all(examples[:_UNSEEN_EXAMPLES])
            + " and more" * (len(examples) > _UNSEEN_EXAMPLES)
            for name, examples in self._examples.items()
        ] + list(self._far.values())


@contextmanager
def warning_of_unseen() -> Iterator[UnseenValues]:
    """A collection whose findings become Python warnings."""
    yield (unseen := UnseenValues())
    for message in unseen.warnings():
        warnings.warn(message, FagtbWarning, stacklevel=4)


class _NumberInput:
    known = None
    dtype: type = np.float64

    def __init__(self, feature: Feature, read_as: Mapping[str, Any] | None, strict: bool) -> None:
        self.name, self._read_as, self._strict = feature.name, read_as, strict
        self.range, self.plausible = feature.range, feature.plausible

    def spell(self, number: float) -> str:
        is_time = trained_column(self.name, self._read_as).get("type") == "date"
        if is_time and abs(number) < _LAST_SECOND:
            return str(np.datetime64(int(number), "s").astype("datetime64[D]"))
        return f"{number:.8g}"

    def note(self, values: Iterable[Any], unseen: UnseenValues) -> None:
        if present := [value for value in values if value is not None]:
            unseen.add_extremes(self, min(present), max(present))

    def read(self, value: Any) -> float | None:
        if isinstance(value, str | date):
            return parse_number(str(value), self.name, self._read_as)
        if value is None:
            return None
        try:
            number = float(value)
            if not (self._strict and (isinstance(value, bool) or math.isinf(number))):
                return None if math.isnan(number) else number
        except (TypeError, ValueError, OverflowError):
            pass
        raise InputError(f"expected a finite number or null, got {show(value)}")

    def read_whole(self, column: Any) -> NDArray[np.float64] | None:
        numbers = numbers_of(column, "fiu" if self._strict else "fiub")
        return None if numbers is None or (self._strict and np.isinf(numbers).any()) else numbers

    def codes(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return values


class _CategoryInput:
    dtype: type = object

    def __init__(self, feature: Feature, read_as: Mapping[str, Any] | None, strict: bool) -> None:
        self.name, self._categories = feature.name, feature.categories
        self.known = frozenset(feature.categories) | {""}
        self._codes = {category: code for code, category in enumerate(feature.categories)}
        self._matcher = Matcher(zip(feature.categories, feature.categories, strict=True))
        self._trained = trained_column(feature.name, read_as)
        has_numbers = any(text.lstrip("-")[:1].isdigit() for text in feature.categories)
        self._needs_text = strict and not has_numbers

    def read(self, value: object) -> str:
        """The category that the value means; "" if it is missing, and its own text if unseen."""
        if not isinstance(value, list | dict):
            text = exact_text(value) or ""
            if text in self.known:
                return text
            found = self._matcher.find(text)
            if found is None and self._trained.get("type") in ("integer", "number"):
                found = self._matcher.find(trained_spelling(clean_text(text), self._trained))
            if found is not None or isinstance(value, str) or not self._needs_text:
                return found or text.strip()
        examples = show_all(self._categories[:2])
        raise InputError(f"expected a category such as {examples}, got {show(value)}")

    def note(self, texts: Iterable[Any], unseen: UnseenValues) -> None:
        unseen.add(self.name, set(texts) - self.known)

    def codes(self, texts: NDArray[Any]) -> NDArray[np.float64]:
        return np.array([self._codes.get(text, np.nan) for text in texts], dtype=np.float64)


class Encoder:
    """`read_as` says how the training table was read, which settles how text spells a number.

    A `strict` encoder, as the service uses, refuses what is surely a caller's mistake: true or
    infinity for a number, and a number for a category of words. Whatever both accept, they read
    alike. Safe to share between threads.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        read_as: Mapping[str, Any] | None = None,
        layout: Layout | None = None,
        *,
        strict: bool = False,
    ) -> None:
        self.features, self.read_as = features, read_as
        self.names = [feature.name for feature in features]
        self._layout = layout or Layout(tuple(self.names))
        self._inputs: list[_NumberInput | _CategoryInput] = [
            (_NumberInput if feature.type == "number" else _CategoryInput)(feature, read_as, strict)
            for feature in features
        ]
        self._known = [each.known for each in self._inputs]
        self._plain = [
            (each.known, *f.plausible) for each, f in zip(self._inputs, features, strict=True)
        ]
        # With one name `itemgetter` would give a value, not a tuple, so the first comes twice.
        self._pick = itemgetter(*self.names, self.names[0])

    def rows(
        self, records: Sequence[Mapping[str, Any]], place: Place, warnings: list[str]
    ) -> list[Row]:
        """Checks a column at a time, in C, and looks at single values only when that fails."""
        try:
            rows = list(map(self._pick, records))
        except KeyError:
            raise self._absent_features(records, place) from None
        if len(rows) == 1 and (plain := self._plain_row(rows[0])):
            return [plain]
        unseen, columns = UnseenValues(), list[Iterable[Any]]()
        for each, values in zip(self._inputs, zip(*rows, strict=True), strict=False):
            if isinstance(each, _NumberInput) and _are_finite(values):
                unseen.add_extremes(each, min(values), max(values))
                columns.append(map(float, values))
            elif each.known is not None and _are_among(values, each.known):
                columns.append(values)
            else:
                columns.append(_read_values(each, values, place, unseen))
        warnings += unseen.warnings()
        return list(zip(*columns, strict=True))

    def columns_of_rows(self, rows: Sequence[Row]) -> Columns:
        """NumPy turns None into NaN."""
        return [
            np.array(values, dtype=each.dtype)
            for values, each in zip(zip(*rows, strict=True), self._inputs, strict=True)
        ]

    def columns(self, X: Any, unseen: UnseenValues | None = None, first_row: int = 1) -> Columns:
        """A table's inputs. Errors count its rows from `first_row`."""
        table = self._layout.select(X, self.names)
        return [values[at] for values, at in self._read_table(table, unseen, first_row)]

    def matrix(self, X: Any, unseen: UnseenValues | None = None) -> Matrix:
        """As `matrix_of_columns(columns(X))`, but quicker. The result may share X's memory."""
        table = self._layout.select(X, self.names)
        if self.is_encoded(table):
            matrix = np.asarray(table.to_numpy(dtype=np.float64))
            if unseen is not None:
                for each, *extremes in zip(self._inputs, *_extremes(matrix), strict=True):
                    assert isinstance(each, _NumberInput)
                    unseen.add_extremes(each, *extremes)
            return matrix
        matrix = np.empty(table.shape, order="F")
        for position, (values, at) in enumerate(self._read_table(table, unseen, 1)):
            matrix[:, position] = self._inputs[position].codes(values)[at]
        return matrix

    def is_encoded(self, table: Any) -> bool:
        """Whether a DataFrame's own values already are the encoded ones."""
        return not any(self._known) and all(
            isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in table.dtypes
        )

    def matrix_of_columns(self, columns: Columns) -> Matrix:
        pairs = zip(self._inputs, columns, strict=True)
        return np.column_stack([each.codes(column) for each, column in pairs])

    def columns_of_matrix(self, matrix: Matrix) -> list[NDArray[Any]]:
        return [
            np.ascontiguousarray(values)
            if feature.type == "number"
            else np.array([*feature.categories, ""], object)[
                np.nan_to_num(values, nan=-1).astype(int)
            ]
            for values, feature in zip(matrix.T, self.features, strict=True)
        ]

    def _read_table(
        self, table: Any, unseen: UnseenValues | None, first_row: int
    ) -> Iterator[tuple[NDArray[Any], Any]]:
        """For each feature, its distinct values as inputs, and each row's index among them."""
        for each, (_, column) in zip(self._inputs, table.items(), strict=True):
            if isinstance(each, _NumberInput) and (numbers := each.read_whole(column)) is not None:
                if unseen is not None:
                    unseen.add_extremes(each, *_extremes(numbers))
                yield numbers, slice(None)
                continue
            codes, values = factorize(column, each.name)

            def place(code: int, codes: NDArray[np.intp] = codes) -> str:
                return f"row {first_row + (codes == code).argmax()}"

            # The spare last entry serves pandas' code for a missing value, -1.
            read = _read_values(each, [*values, None], place, unseen)
            yield np.array(read, dtype=each.dtype), codes

    def _plain_row(self, values: Row) -> Row | None:
        """The row, if it holds only plausible numbers and known categories."""
        row: list[Any] = []
        for (known, low, high), value in zip(self._plain, values, strict=False):
            if known is None and type(value) in _NUMBER_TYPES and low <= value <= high:
                row.append(float(value))
            elif known is not None and type(value) is str and value in known:
                row.append(value)
            else:
                return None
        return tuple(row)

    def _absent_features(self, records: Sequence[Mapping[str, Any]], place: Place) -> InputError:
        needed = set(self.names)
        position = next(i for i, record in enumerate(records) if not record.keys() >= needed)
        absent = [name for name in self.names if name not in records[position]]
        return InputError(
            f"{place(position)} lacks the feature{'s' * (len(absent) > 1)} {show_all(absent, 30)}; "
            "send null for a value that is missing"
        )


def _read_values(
    each: _NumberInput | _CategoryInput,
    values: Sequence[object],
    place: Place,
    unseen: UnseenValues | None,
) -> list[Any]:
    read: Callable[[object], Any] = each.read
    results = read_column(values, read, each.name, place)
    if unseen is not None:
        each.note(results, unseen)
    return results


def _extremes(numbers: NDArray[np.float64]) -> tuple[Any, Any]:
    """Each column's lowest and highest number, passing over NaN."""
    return np.fmin.reduce(numbers, initial=np.inf), np.fmax.reduce(numbers, initial=-np.inf)


def _are_finite(values: Sequence[Any]) -> bool:
    return _NUMBER_TYPES.issuperset(map(type, values)) and math.isfinite(sum(values))


def _are_among(values: Sequence[Any], known: frozenset[str]) -> bool:
    try:
        return known.issuperset(values)
    except TypeError:
        return False
