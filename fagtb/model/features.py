"""A model's inputs, and how they are inferred from a raw table."""

import sys
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from fagtb.containers import as_table
from fagtb.errors import InputError, show, unknown_column
from fagtb.model.frames import factorize
from fagtb.values import exact_text

MAX_CATEGORIES = 10_000
_FLAG_CATEGORIES = ("false", "true")
_NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal")


class FeatureJson(TypedDict):
    name: str
    type: Literal["number", "category"]
    categories: NotRequired[list[str]]
    range: NotRequired[list[float]]


@dataclass(frozen=True)
class Feature:
    """One input of a model. A category is encoded as its position in `categories`.

    `range` is a number's lowest and highest value in training; older models have none.
    """

    name: str
    type: Literal["number", "category"]
    categories: tuple[str, ...] = ()
    range: tuple[float, ...] = field(default=(), compare=False)

    @property
    def plausible(self) -> tuple[float, float]:
        """The range widened by half its width each way, but not below 0 unless it was."""
        most = sys.float_info.max
        if not self.range:
            return -most, most
        low, high = self.range
        margin = high / 2 - low / 2
        return max(low - margin, -most if low < 0 else 0.0), min(high + margin, most)

    @property
    def is_ordered(self) -> bool:
        """Whether a larger code means more: true of numbers and of false/true flags."""
        return self.type == "number" or self.categories == _FLAG_CATEGORIES

    def to_json(self) -> FeatureJson:
        entry: FeatureJson = {"name": self.name, "type": self.type}
        if self.type == "category":
            entry["categories"] = list(self.categories)
        if self.range:
            entry["range"] = list(self.range)
        return entry

    @classmethod
    def from_json(cls, entry: FeatureJson) -> "Feature":
        categories, limits = entry.get("categories") or (), entry.get("range") or ()
        return cls(entry["name"], entry["type"], tuple(categories), tuple(limits))


def infer_features(X: Any, categorical: Collection[str] = ()) -> tuple[Feature, ...]:
    """Text, flags, pandas categories and the `categorical` columns are categories.

    The rest are numbers; a time counts as its seconds since 1970.
    """
    table = as_table(X)
    for name in categorical:
        if name not in table.columns:
            raise unknown_column(name, table.columns, "categorical column")
    return tuple(_infer(name, column, name in categorical) for name, column in table.items())


def infer_read_as(table: Any, features: Sequence[Feature]) -> dict[str, Any]:
    """What `Table.read_as` would say of a DataFrame, so that files are later read to match it."""
    kinds = {"M": "date", "b": "boolean", "i": "integer", "u": "integer", "f": "number"}

    def kind_of(feature: Feature) -> str:
        if feature.type == "number":
            return kinds.get(_with_time_type(table[feature.name]).dtype.kind, "number")
        return kinds.get(table[feature.name].dtype.kind, "text")

    return {"columns": {feature.name: {"type": kind_of(feature)} for feature in features}}


def numbers_of(column: Any, kinds: str = "fiub") -> NDArray[np.float64] | None:
    """The column, if its type makes it numbers already. A time is its seconds since 1970."""
    import pandas as pd

    column = _with_time_type(column)
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp("1970-01-01", tz="UTC")
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind not in kinds:
        return None
    return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))


def _with_time_type(column: Any) -> Any:
    """Python's dates, times and durations, which pandas leaves as objects, in pandas' own types."""
    import pandas as pd

    kind = pd.api.types.infer_dtype(column) if column.dtype == object else None
    if kind in ("date", "datetime"):
        return pd.to_datetime(column, utc=True)
    return pd.to_timedelta(column) if kind == "timedelta" else column


def _range(numbers: NDArray[np.float64]) -> tuple[float, ...]:
    """Empty for a constant, which has no bearing on the scores."""
    finite = numbers[np.isfinite(numbers)]
    low, high = float(finite.min(initial=np.inf)), float(finite.max(initial=-np.inf))
    return (low, high) if low < high else ()


def _infer(name: str, column: Any, forced: bool) -> Feature:
    from pandas.api.types import infer_dtype

    if column.dtype.kind == "c":
        raise InputError(f"Complex data not supported: column {show(name)}")
    kind = infer_dtype(column, skipna=True)
    if kind == "boolean":
        return Feature(name, "category", _FLAG_CATEGORIES)
    if not forced and column.dtype == object and kind in _NUMBER_KINDS:
        column = column.map(float, na_action="ignore").astype("Float64")
    if not forced and (numbers := numbers_of(column)) is not None:
        return Feature(name, "number", range=_range(numbers))
    codes, values = factorize(column, name)
    rows: Counter[str] = Counter()
    for value, count in zip(values, np.bincount(codes[codes >= 0]), strict=True):
        if (text := exact_text(value)) is not None:
            rows[text] += int(count)
    if not rows:
        return Feature(name, "number")
    commonest = sorted(rows, key=lambda text: (-rows[text], text))[:MAX_CATEGORIES]
    return Feature(name, "category", tuple(sorted(commonest)))
