"""Writing tables as CSV, Parquet or JSON Lines, a batch at a time."""

import io
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Literal

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from fagtb.files import replacing
from fagtb.tables.arrays import iso_text
from fagtb.tables.formats.source import block_scale
from fagtb.tables.formulas import FORMULA, SIGNED_NUMBER

TableFormat = Literal["csv", "parquet", "jsonl"]

_ROW_GROUP_BYTES = 8 * 2**20
_SAMPLE_ROWS = 5000


def table_chunks(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, format: TableFormat
) -> Iterator[bytes]:
    """The file's bytes, as its batches arrive. No text in a CSV file can run as a formula."""
    if format == "parquet":
        yield from _parquet_chunks(batches, schema)
    elif format == "jsonl":
        yield from map(_json_lines, batches)
    else:
        yield _csv_rows([pa.array([name], pa.string()) for name in schema.names])
        yield from (_csv_rows(batch.select(schema.names).columns) for batch in batches)


def write_table(
    batches: Iterable[pa.RecordBatch],
    schema: pa.Schema,
    path: str | os.PathLike[str],
    format: TableFormat,
) -> None:
    """Write the batches to a file. If that fails, what was at `path` is left as it was."""
    with replacing(path) as file:
        file.writelines(table_chunks(batches, schema, format))


def _csv_rows(columns: list[pa.Array]) -> bytes:
    cells = [_csv_cells(column) for column in columns]
    batch = pa.record_batch(cells, names=[str(position) for position in range(len(cells))])
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(batch, sink, pyarrow.csv.WriteOptions(include_header=False))
    return bytes(sink.getvalue())


def _csv_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_timestamp(column.type):
        return iso_text(column)
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_nested(column.type):
        texts = [None if cell is None else _json(cell).decode() for cell in column.to_pylist()]
        return pa.array(texts, pa.string())
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        return column
    text = column.cast(pa.string())
    risky = pc.and_not(
        pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, SIGNED_NUMBER)
    )
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)


def _json(value: object, option: int = 0) -> bytes:
    return orjson.dumps(value, default=str, option=option | orjson.OPT_UTC_Z)


def _json_lines(batch: pa.RecordBatch) -> bytes:
    columns = [iso_text(c) if pa.types.is_timestamp(c.type) else c for c in batch.columns]
    rows = pa.record_batch(columns, names=batch.schema.names).to_pylist()
    return b"".join(_json(row, orjson.OPT_APPEND_NEWLINE) for row in rows)


class _Outbox(io.RawIOBase):
    """A file that can be emptied as it is written."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._chunks.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)


def _parquet_chunks(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[bytes]:
    groups = _row_groups(batches, schema)
    first, outbox = next(groups, schema.empty_table()), _Outbox()
    # Trying a dictionary on a column that hardly repeats costs more than the rest of the writing.
    sample = first[:_SAMPLE_ROWS]
    repetitive = [name for name in schema.names if _repeats(sample[name])]
    with pq.ParquetWriter(outbox, schema, use_dictionary=repetitive) as writer:
        for group in chain([first], groups):
            writer.write_table(group)
            yield outbox.take()
    yield outbox.take()


def _repeats(column: pa.ChunkedArray) -> bool:
    return pa.types.is_nested(column.type) or len(column.unique()) <= 0.9 * _SAMPLE_ROWS


def _row_groups(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.Table]:
    """Batches are gathered, since the writer holds every row group's metadata until the end."""
    pending, size = [], 0
    for batch in batches:
        pending.append(batch)
        size += batch.get_total_buffer_size()
        if size >= _ROW_GROUP_BYTES * block_scale(len(schema)):
            yield pa.Table.from_batches(pending, schema)
            pending, size = [], 0
    if pending:
        yield pa.Table.from_batches(pending, schema)
