"""Whatever a caller holds, as pandas columns: inputs, labels, scores, groups and weights alike.

Arrow's PyCapsule interface brings in Arrow, polars and their kind; NumPy brings in the rest.
"""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import FagtbWarning, InputError, show, show_all, unknown_column

# By pandas' name for what a column of objects holds: its type without missing values, and with.
_OBJECT_TYPES = {
    "boolean": ("bool", "boolean"),
    "integer": ("int64", "Int64"),
    "floating": ("float64", "Float64"),
    "mixed-integer-float": ("float64", "Float64"),
}


def as_pandas(values: Any, role: str) -> Any:
    """A Series or a DataFrame, sharing memory where it can. A column without a name has None."""
    import pandas as pd

    if hasattr(values, "toarray"):
        raise InputError(f"sparse input is not supported; pass {role}.toarray()")
    if isinstance(values, pd.MultiIndex):
        values = values.to_frame(index=False)
    elif isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        values = pd.Series(values)
    elif isinstance(values, Mapping):
        values = _from_mapping(values, role)
    elif not isinstance(values, pd.Series | pd.DataFrame):
        values = _from_other_library(values, role)
    if values.ndim == 1:
        return _typed(values)
    values = values.copy(deep=False)
    for position, dtype in enumerate(values.dtypes):
        if dtype == np.dtype(object) or isinstance(dtype, pd.ArrowDtype):
            values.isetitem(position, _typed(values.iloc[:, position]))
    return values


def as_column(values: Any, role: str) -> Any:
    """One column, or a table of one column, as a Series."""
    column = as_pandas(values, role)
    if column.shape[1:] not in ((), (1,)):
        raise InputError(f"{role} must be one column, got an array of shape {column.shape}")
    return column if column.ndim == 1 else column.iloc[:, 0]


def as_labels(y: Any) -> NDArray[Any]:
    """The labels to fit on, none of them missing. A plain array's type becomes `classes_`'s."""
    import pandas as pd
    from sklearn.utils.validation import column_or_1d

    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None")
    held = y if type(y) is np.ndarray and y.dtype != object else as_pandas(y, "y")
    labels: NDArray[Any] = np.asarray(held)
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    if (missing := pd.isna(labels)).any():
        raise InputError(f"y is missing (NaN) at row {missing.argmax()}; drop such rows")
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise InputError("y contains infinity")
    return labels


def as_numbers(values: Any, role: str) -> NDArray[np.float64]:
    """One column of numbers, with NaN for a missing one."""
    column = as_column(values, role)
    try:
        if column.dtype.kind in "Mmc":
            raise TypeError(f"got {column.dtype}")
        return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{role} must hold numbers: {error}") from None


def as_table(X: Any) -> Any:
    """X as a DataFrame with unique string names.

    Other columns are called x0, x1, ... `attrs["named"]` says whether any had a name, and
    `attrs["labels"]` holds pandas' labels where not all are names.
    """
    import pandas as pd

    table = as_pandas(X, "X")
    if table.ndim == 1:
        raise InputError(
            "X must be a table of rows and columns, got 1 dimension(s). Reshape "
            "your data with X.reshape(-1, 1) for one column or X.reshape(1, -1) for one row"
        )
    given = list(table.columns)
    names = [name if isinstance(name, str) else f"x{i}" for i, name in enumerate(given)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"more than one column is called {show_all(repeated)}")
    labels: Sequence[object] = () if names == given or None in given else tuple(given)
    if isinstance(table.columns, pd.RangeIndex):
        # pandas copies `attrs` at every step, which costs nothing for a range.
        labels = range(table.columns.start, table.columns.stop, table.columns.step)
    table = table.set_axis(names, axis=1)
    table.attrs = {"named": any(isinstance(name, str) for name in given), "labels": labels}
    return table


def column_positions(
    chosen: Any, labels: Sequence[object], role: str, *, prefer_label: bool = False
) -> list[int]:
    """Where columns are, given by label or by position. Warns of a number that could be either."""
    width, positions = len(labels), []
    for column in [] if chosen is None else np.atleast_1d(np.array(chosen, dtype=object)):
        labelled = labels.index(column) if column in labels else None
        is_number = isinstance(column, Integral)
        counted = int(column) % width if is_number and -width <= column < width else None
        found = [at for at in (counted, labelled) if at is not None]
        if not found and is_number:
            raise InputError(f"{role} {column} is out of range: X has {width} feature(s)")
        if not found and all(label is None for label in labels):
            raise InputError(f"{role} {show(column)} is a name, but X's columns have no names")
        if not found:
            raise unknown_column(column, labels, role)
        positions.append(taken := found[-1 if prefer_label else 0])
        if found[0] != found[-1]:
            warnings.warn(
                f"{role} {column} is both a position and another column's label; the column "
                f"taken is the one labelled {show(labels[taken])}, at position {taken}. "
                "To choose by name, make the labels text: X.rename(columns=str)",
                FagtbWarning,
                stacklevel=4,
            )
    return list(dict.fromkeys(positions))


def labels_of(table: Any) -> Sequence[object]:
    """The column labels of what `as_table` gave, as the caller knows them."""
    return table.attrs["labels"] or list(table.columns)


def index_of(values: Any) -> Any:
    """The pandas index, for a result that lines up with it; None for any other container."""
    has_index = hasattr(values, "iloc") or hasattr(values, "area_names")  # as GroupProbabilities
    return values.index if has_index else None


def warn_of_indexes(**arguments: Any) -> None:
    """Rows pair by position, as in scikit-learn; warn where pandas would pair them otherwise."""
    indexes = {}
    for role, values in arguments.items():
        parts = values if isinstance(values, Mapping) else {None: values}
        for key, part in parts.items():
            if (index := index_of(part)) is not None:
                indexes[role if key is None else f"{role}[{show(key)}]"] = index
    first = next(iter(indexes), "")
    if others := [
        role
        for role, index in indexes.items()
        if len(index) == len(indexes[first]) and not index.equals(indexes[first])
    ]:
        warnings.warn(
            f"the pandas indexes of {first} and {', '.join(others)} differ, and rows are paired "
            "by position. To pair them by index, reindex first; if the order is right, use "
            "reset_index(drop=True)",
            FagtbWarning,
            stacklevel=3,
        )


def _from_other_library(values: Any, role: str) -> Any:
    is_arrow = hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__")
    # polars would hand over a column of Python objects as their addresses.
    kinds = getattr(values, "dtypes", [getattr(values, "dtype", None)]) if is_arrow else ()
    if is_arrow and "Object" not in map(str, kinds):
        return _from_arrow(values)
    return values.to_pandas() if hasattr(values, "to_pandas") else _from_array(values, role)


def _from_mapping(columns: Mapping[Any, Any], role: str) -> Any:
    import pandas as pd

    def read(name: object, values: Any) -> Any:
        # pandas repeats a single value, and pairs the rows of `DataFrame.to_dict()` by their keys.
        if np.isscalar(values) or values is None or isinstance(values, Mapping):
            return values
        return as_column(values, f"{role}[{show(name)}]").reset_index(drop=True)

    read_columns = {name: read(name, values) for name, values in columns.items()}
    lengths = {len(column) for column in read_columns.values() if isinstance(column, pd.Series)}
    if len(lengths) > 1:
        raise InputError(f"the columns of {role} differ in length: {show_all(sorted(lengths))}")
    try:
        return pd.DataFrame(read_columns)
    except ValueError:
        raise InputError(f"{role} must map names to columns; put one record in a list") from None


def _from_array(values: Any, role: str) -> Any:
    import pandas as pd

    is_list = isinstance(values, list | tuple)
    if is_list and values and isinstance(values[0], Mapping):
        return pd.DataFrame(list(values), dtype=object)
    # A list goes through `object`, since NumPy would turn NaN or numbers beside strings into text.
    array = np.asanyarray(values, dtype=object if is_list else None)
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim not in (1, 2):
        raise InputError(
            f"{role} must be one column or a table of columns, got {type(values).__name__} "
            f"with {array.ndim} dimension(s)"
        )
    dtype = object if array.dtype.kind == "O" else None
    if array.ndim == 1:
        return pd.Series(array, dtype=dtype, copy=False)
    names = getattr(values[0], "_fields", None) if is_list else None
    unnamed = pd.Index([None] * array.shape[1], dtype=object)
    return pd.DataFrame(array, columns=names or unnamed, dtype=dtype, copy=False)


def _from_arrow(values: Any) -> Any:
    import pandas as pd
    import pyarrow as pa

    data = pa.chunked_array(values if hasattr(values, "__arrow_c_stream__") else [pa.array(values)])
    if not pa.types.is_struct(data.type):
        return _arrow_column(data).rename(getattr(values, "name", None) or None)
    # A table that was made from a DataFrame may carry its index, which is no column.
    origin = getattr(getattr(values, "schema", None), "pandas_metadata", None) or {}
    fields = zip(data.type.names, data.flatten(), strict=True)
    kept = [(name, part) for name, part in fields if name not in origin.get("index_columns", ())]
    columns = {at: _arrow_column(part) for at, (_, part) in enumerate(kept)}
    table = pd.DataFrame(columns, index=pd.RangeIndex(len(data)), copy=False)
    return table.set_axis([name for name, _ in kept], axis=1)


def _arrow_column(column: Any) -> Any:
    import pandas as pd
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        # Decoded first, since a dictionary may hold nulls and repeats, and differ by chunk.
        kind = column.type.value_type
        kind = pa.large_string() if pa.types.is_string_view(kind) else kind
        decoded = column.cast(pa.dictionary(pa.int64(), kind)).cast(kind)
        return _arrow_column(decoded).astype("category")
    if column.null_count and pa.types.is_integer(column.type):
        # Without the nullable type, a missing cell would round long codes to floats.
        nullable = pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
        return column.to_pandas(types_mapper=lambda _: nullable)
    return column.to_pandas()


def _typed(column: Any) -> Any:
    """Numbers and flags get their own type, however they were held."""
    import pandas as pd

    if isinstance(column.dtype, pd.ArrowDtype):
        plain = _arrow_column(column.array.__arrow_array__())
        column = plain.set_axis(column.index).rename(column.name)
    if column.dtype == object and (types := _OBJECT_TYPES.get(pd.api.types.infer_dtype(column))):
        with suppress(OverflowError, TypeError):
            return column.astype(types[column.hasnans])
    return column
