"""A model's inputs, and how they are inferred from a raw table."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NotRequired

import numpy as np
from typing_extensions import TypedDict

from fagtb.containers import as_table
from fagtb.errors import InputError, show, unknown_column
from fagtb.model.frames import factorize
from fagtb.values import exact_text

MAX_CATEGORIES = 10_000
_FLAG_CATEGORIES = ("false", "true")
_NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")


class FeatureJson(TypedDict):
    name: str
    type: Literal["number", "category"]
    categories: NotRequired[list[str]]


@dataclass(frozen=True)
class Feature:
    """One input of a model. A category is encoded as its position in `categories`."""

    name: str
    type: Literal["number", "category"]
    categories: tuple[str, ...] = ()

    @property
    def is_ordered(self) -> bool:
        """Whether a larger code means more: true of numbers and of false/true flags."""
        return self.type == "number" or self.categories == _FLAG_CATEGORIES

    def to_json(self) -> FeatureJson:
        entry: FeatureJson = {"name": self.name, "type": self.type}
        if self.type == "category":
            entry["categories"] = list(self.categories)
        return entry

    @classmethod
    def from_json(cls, entry: FeatureJson) -> "Feature":
        return cls(entry["name"], entry["type"], tuple(entry.get("categories") or ()))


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
    dtypes = dict(table.dtypes)
    types = {
        feature.name: kinds.get(dtypes[feature.name].kind)
        or ("number" if feature.type == "number" else "text")
        for feature in features
    }
    return {"columns": {name: {"type": kind} for name, kind in types.items()}}


def _infer(name: str, column: Any, forced: bool) -> Feature:
    from pandas.api.types import infer_dtype

    if column.dtype.kind == "c":
        raise InputError(f"Complex data not supported: column {show(name)}")
    kind = infer_dtype(column, skipna=True)
    if kind == "boolean":
        return Feature(name, "category", _FLAG_CATEGORIES)
    if not forced and (column.dtype.kind in "fiuMm" or kind in _NUMBER_KINDS):
        return Feature(name, "number")
    codes, values = factorize(column, name)
    rows: Counter[str] = Counter()
    for value, count in zip(values, np.bincount(codes[codes >= 0]), strict=True):
        if (text := exact_text(value)) is not None:
            rows[text] += int(count)
    if not rows:
        return Feature(name, "number")
    commonest = sorted(rows, key=lambda text: (-rows[text], text))[:MAX_CATEGORIES]
    return Feature(name, "category", tuple(sorted(commonest)))
