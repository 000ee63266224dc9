"""From a raw table to the matrix of numbers that trees split on."""

import warnings
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import FagtbWarning, InputError, show, show_all, unknown_column
from fagtb.values import value_text

MAX_CATEGORIES = 10_000
_FLAG_CATEGORIES = ("false", "true")
_NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")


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

    def to_json(self) -> dict[str, Any]:
        entry: dict[str, Any] = {"name": self.name, "type": self.type}
        return entry | {"categories": list(self.categories)} if self.type == "category" else entry

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> "Feature":
        if entry["type"] not in ("number", "category"):
            raise InputError(f"{show(entry['type'])} is not a type of feature")
        return cls(entry["name"], entry["type"], tuple(entry.get("categories") or ()))


def category_text(value: object) -> str | None:
    """The category that a value stands for, or None for a missing one."""
    return (str(value) or None) if isinstance(value, str) else value_text(value)


def as_table(X: Any) -> Any:
    """X as a DataFrame with unique string names, sharing X's memory where it can.

    Unnamed columns are called x0, x1, ..., and `attrs["named"]` says whether any had a name.
    """
    import pandas as pd

    if hasattr(X, "toarray"):
        raise InputError("sparse input is not supported; pass X.toarray()")
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    elif isinstance(X, Mapping) or (isinstance(X, list) and X and isinstance(X[0], Mapping)):
        X = pd.DataFrame(X)
    elif not isinstance(X, pd.DataFrame):
        # A list goes through `object`, since NumPy would turn numbers beside strings into text.
        array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        if array.ndim != 2:
            raise InputError(
                f"X must be a table of rows and columns, got {array.ndim} dimension(s). Reshape "
                "your data with X.reshape(-1, 1) for one column or X.reshape(1, -1) for one row"
            )
        X = pd.DataFrame(array, copy=False)
    names = [name if isinstance(name, str) else f"x{i}" for i, name in enumerate(X.columns)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"more than one column is called {show_all(repeated)}")
    table = X.set_axis(names, axis=1)
    table.attrs = {"named": any(isinstance(name, str) for name in X.columns)}
    return table


def infer_features(X: Any, categorical: Collection[str] = ()) -> tuple[Feature, ...]:
    """Text, flags, pandas categories and the `categorical` columns are categories.

    The rest are numbers; a time counts as its seconds since 1970.
    """
    table = as_table(X)
    for name in categorical:
        if name not in table.columns:
            raise unknown_column(name, table.columns, "categorical column")
    return tuple(_infer(name, column, name in categorical) for name, column in table.items())


def encode(X: Any, features: Sequence[Feature]) -> NDArray[np.float64]:
    """One column a feature. Missing values are NaN, as are unseen categories, with a warning.

    Columns are found by name, or by position when X or the features are unnamed. The result
    may share X's memory.
    """
    table = _select(as_table(X), [feature.name for feature in features])
    if is_plain_numbers(table, features):
        return np.asarray(table.to_numpy(dtype=np.float64))
    matrix = np.empty(table.shape, order="F")
    for position, feature in enumerate(features):
        convert = _numbers if feature.type == "number" else _category_codes
        matrix[:, position] = convert(table[feature.name], feature)
    return matrix


def is_plain_numbers(table: Any, features: Sequence[Feature]) -> bool:
    """Whether the table's own values already are the encoded ones."""
    return all(feature.type == "number" for feature in features) and all(
        isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in table.dtypes
    )


def _select(table: Any, names: list[str]) -> Any:
    present = list(table.columns)
    if present == names:
        return table
    if set(names) <= set(present):
        return table[names]
    unnamed = [f"x{position}" for position in range(len(present))]
    if len(present) == len(names) and unnamed in (present, names):
        return table.set_axis(names, axis=1)
    raise unknown_column(next(name for name in names if name not in present), present, "feature")


def _infer(name: str, column: Any, forced: bool) -> Feature:
    from pandas.api.types import infer_dtype

    if column.dtype.kind == "c":
        raise InputError(f"Complex data not supported: column {show(name)}")
    kind = infer_dtype(column, skipna=True)
    if kind == "boolean":
        return Feature(name, "category", _FLAG_CATEGORIES)
    if not forced and (column.dtype.kind in "fiuMm" or kind in _NUMBER_KINDS):
        return Feature(name, "number")
    codes, values = _factorize(column, name)
    rows: Counter[str] = Counter()
    for value, count in zip(values, np.bincount(codes[codes >= 0]), strict=True):
        if (text := category_text(value)) is not None:
            rows[text] += int(count)
    if not rows:
        return Feature(name, "number")
    commonest = sorted(rows, key=lambda text: (-rows[text], text))[:MAX_CATEGORIES]
    return Feature(name, "category", tuple(sorted(commonest)))


def _factorize(column: Any, name: str) -> tuple[NDArray[np.intp], list[Any]]:
    try:
        codes, values = column.factorize()
    except TypeError as error:
        raise NestedValueError(
            f"column {show(name)}: each argument must be a string or a number ({error})"
        ) from error
    return codes, list(values)


class NestedValueError(InputError, TypeError):
    """A cell holds a list or a mapping; scikit-learn expects a TypeError for it."""


def _numbers(column: Any, feature: Feature) -> NDArray[np.float64]:
    import pandas as pd

    kind = column.dtype.kind
    if kind == "M":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if kind in "Mm":
        column = column.dt.total_seconds()
    if column.dtype.kind in "fiub":
        return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))
    codes, values = _factorize(column, feature.name)
    # The spare last entry serves pandas' code for a missing value, -1.
    return np.array([*(_number(value, feature) for value in values), np.nan])[codes]


def _number(value: Any, feature: Feature) -> float:
    try:
        return np.nan if isinstance(value, str) and not value.strip() else float(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{show(feature.name)} needs a number, got {show(value)}") from None


def _category_codes(column: Any, feature: Feature) -> NDArray[np.float64]:
    codes, values = _factorize(column, feature.name)
    if feature.is_ordered:
        values = [_as_flag(value) for value in values]
    positions: dict[str | None, int] = {text: code for code, text in enumerate(feature.categories)}
    texts = [category_text(value) for value in values]
    if unseen := [text for text in texts if text is not None and text not in positions]:
        warnings.warn(
            f"{show(feature.name)} has values that are not among the model's categories, "
            f"which count as missing: {show_all(unseen)}",
            FagtbWarning,
            stacklevel=3,
        )
    return np.array([*(positions.get(text, np.nan) for text in texts), np.nan])[codes]


def _as_flag(value: Any) -> Any:
    """Flags turn into 0 and 1 when a table goes through NumPy."""
    return bool(value) if value in (0, 1) else value
