"""A caller's table as the body of a request. Parquet keeps each column's type."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fagtb.containers import as_table
from fagtb.errors import InputError, show
from fagtb.values import exact_text

FilePath = str | os.PathLike[str]

_ID = "prediction_id"


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def is_id(data: object) -> bool:
    """A dataset's id, as against a file's name."""
    return isinstance(data, str) and data.isalnum() and not os.path.isfile(data)


def to_arrow(data: Any) -> pa.Table:
    """The index is left out, unless it holds the prediction ids."""
    frame = as_table(data)
    if _ID in frame.index.names and _ID not in frame.columns:
        frame = frame.reset_index(_ID)
    return pa.table({name: _column(column, name) for name, column in frame.items()})


def to_parquet(table: pa.Table) -> bytes:
    pq.write_table(table, buffer := BytesIO())
    return buffer.getvalue()


@contextmanager
def opened(data: Any) -> Iterator[IO[bytes]]:
    """A file as it is, or any table as Parquet."""
    path = os.path.expanduser(data) if is_path(data) else None
    with open(path, "rb") if path else BytesIO(to_parquet(to_arrow(data))) as file:
        yield file


def _column(column: pd.Series, name: str) -> pa.Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        values = _column(pd.Series(column.cat.categories), name)
        return values.take(pa.array(column.cat.codes, mask=column.isna().to_numpy()))
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, ValueError, TypeError):
        array = None
    if array is None or isinstance(array.type, pa.BaseExtensionType):
        # Mixed types, intervals and periods: the service reads text as it reads a CSV's cells.
        try:
            return pa.array(map(exact_text, column.astype(object)), pa.string())
        except UnicodeError as error:
            raise InputError(f"column {show(name)} holds broken text: {error}") from None
    # Widened here as a local model would, since the service would round to the shortest digits.
    return array.cast(pa.float64()) if pa.types.is_floating(array.type) else array
