"""Writing tables as CSV, Parquet or JSON Lines, a batch at a time."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from fagtb.tables.arrays import iso_text
from fagtb.tables.formulas import FORMULA, SIGNED_NUMBER, safe_cell

__all__ = ["csv_chunks", "safe_cell", "write_table"]

_ROW_GROUP_BYTES = 16 * 2**20


def csv_chunks(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[bytes]:
    """UTF-8 CSV: the header, then a chunk for each batch. No text in it can run as a formula."""
    yield _csv_rows([pa.array([name], pa.string()) for name in schema.names])
    for batch in batches:
        yield _csv_rows(batch.select(schema.names).columns)


def write_table(
    batches: Iterable[pa.RecordBatch],
    schema: pa.Schema,
    path: str | os.PathLike[str],
    format: Literal["csv", "parquet", "jsonl"],
) -> None:
    """Write the batches to a file. If that fails, what was at `path` is left as it was."""
    target = Path(path)
    # A pipe or a device cannot be replaced, only written to.
    in_place = target.exists() and not target.is_file()
    partial = target if in_place else target.resolve().with_name(f".{uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            if format == "parquet":
                _write_parquet(batches, schema, file)
            elif format == "csv":
                file.writelines(csv_chunks(batches, schema))
            else:
                file.writelines(_json_lines(batches))
        if not in_place:
            partial.replace(target.resolve())
    except OSError as error:
        if error.filename == str(partial):
            error.filename = str(target)
        raise
    finally:
        if not in_place:
            partial.unlink(missing_ok=True)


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


def _json_lines(batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    for batch in batches:
        yield from (_json(row, orjson.OPT_APPEND_NEWLINE) for row in batch.to_pylist())


def _write_parquet(batches: Iterable[pa.RecordBatch], schema: pa.Schema, file: Any) -> None:
    with pq.ParquetWriter(file, schema) as writer:
        # Batches are gathered, since the writer holds every row group's metadata until the end.
        pending, size = [], 0
        for batch in batches:
            pending.append(batch)
            size += batch.get_total_buffer_size()
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(pending, schema))
                pending, size = [], 0
        if pending:
            writer.write_table(pa.Table.from_batches(pending, schema))
