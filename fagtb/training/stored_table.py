"""Reading a stored table's columns, one at a time."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from fagtb.training.roles import resolve
from fagtb.values import value_text

Path = str | os.PathLike[str]
Kind = Literal["number", "boolean", "text", "date"]

_BLOCK_ROWS = 65_536


class StoredTable:
    """A Parquet file with the types that the table reader writes.

    Given `names`, it has only those columns, which the file may spell in another letter case.
    """

    def __init__(self, path: Path, names: Sequence[str] | None = None) -> None:
        schema = pq.read_schema(path)
        stored: list[str] = schema.names
        self.names = stored if names is None else list(names)
        self._stored = {name: resolve(name, stored, "column") for name in self.names}
        self.kinds = {name: _kind(schema.field(own).type) for name, own in self._stored.items()}
        # As dictionaries, text columns take a few bytes a row.
        texts = [own for name, own in self._stored.items() if self.kinds[name] == "text"]
        self._file = pq.ParquetFile(path, read_dictionary=texts)
        self.rows: int = self._file.metadata.num_rows
        self._kept: NDArray[np.bool_] | None = None

    def __enter__(self) -> "StoredTable":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def drop_blank(self, name: str) -> int:
        """From here on, leave out the rows that have no value in this column. Returns how many."""
        kept = [np.zeros(0, dtype=bool)]
        for block in self.blocks([name]):
            codes, values = block[name].factorize()
            # The spare last entry serves pandas' code for a missing value, -1.
            kept.append(np.array([*(value_text(v) is not None for v in values), False])[codes])
        self._kept = np.concatenate(kept)
        self.rows = int(self._kept.sum())
        return len(self._kept) - self.rows

    def column(self, name: str) -> Any:
        """The whole column, as a pandas Series."""
        stored = self._stored[name]
        whole = self._file.read([stored], use_threads=False).column(stored)
        return _series(whole if self._kept is None else whole.filter(self._kept), name)

    def frame(self, names: Iterable[str]) -> Any:
        import pandas as pd

        return pd.DataFrame({name: self.column(name) for name in names}, copy=False)

    def blocks(self, names: Sequence[str]) -> Iterator[Any]:
        """The columns as DataFrames of a bounded size, indexed by their rows' positions."""
        import pandas as pd

        for batch, positions in self._batches(names):
            columns = {name: _series(batch.column(self._stored[name]), name) for name in names}
            yield pd.DataFrame(columns, copy=False).set_axis(positions)

    def sample(self, name: str, rows: int) -> Any:
        """At most about `rows` of the column, in file order; the same rows for every column."""
        if self.rows <= rows:
            return self.column(name)
        chosen = np.unique(np.random.default_rng(0).integers(self.rows, size=rows))
        parts, start = [], 0
        for chunk in self._chunks(name):
            first, last = np.searchsorted(chosen, [start, start + len(chunk)])
            parts.append(_decoded(chunk.take(chosen[first:last] - start)))
            start += len(chunk)
        return _series(pa.chunked_array(parts), name)

    def varies(self, name: str) -> bool:
        """Whether the column has two different cells, of which one may be missing."""
        seen: set[object] = set()
        for chunk in self._chunks(name):
            values = _decoded(pc.unique(chunk)[:2]).to_pylist()
            seen.update(None if value != value else value for value in values)
            if len(seen) > 1:
                return True
        return False

    def _chunks(self, name: str) -> Iterator[Any]:
        return (batch.column(self._stored[name]) for batch, _ in self._batches([name]))

    def _batches(self, names: Sequence[str]) -> Iterator[tuple[Any, NDArray[np.intp]]]:
        start, stored = 0, [self._stored[name] for name in names]
        for batch in self._file.iter_batches(_BLOCK_ROWS, columns=stored, use_threads=False):
            positions = np.arange(start, start := start + len(batch))
            if self._kept is None:
                yield batch, positions
            elif (kept := self._kept[positions]).any():
                yield batch.filter(kept), positions[kept]


def _kind(arrow_type: Any) -> Kind:
    if pa.types.is_boolean(arrow_type):
        return "boolean"
    if pa.types.is_temporal(arrow_type):
        return "date"
    is_number = pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type)
    return "number" if is_number else "text"


def _decoded(array: Any) -> Any:
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _series(array: Any, name: str) -> Any:
    import pandas as pd

    # Without these, a missing cell would turn whole numbers into floats, and flags into objects.
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return array.to_pandas(types_mapper=nullable.get if array.null_count else None).rename(name)
