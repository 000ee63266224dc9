"""Parquet, with its many types brought down to the reader's five."""

import re
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fagtb.errors import InputError
from fagtb.tables.arrays import TIME, outside_calendar
from fagtb.tables.formats.source import NATIVE, Block, Blocks, Source, place

_BLOCK_CELLS = 400_000
_BLOCK_BYTES = 2**22
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def read_parquet(file: IO[bytes], source: Source) -> Blocks:
    source.keeps_types = True
    try:
        yield from _blocks(file, source)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"the Parquet file is cut short or damaged: {reason}") from None


def _blocks(file: IO[bytes], source: Source) -> Blocks:
    metadata = pq.read_metadata(file)
    source.limits.check_rows(metadata.num_rows)
    source.limits.check_columns(metadata.num_columns)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    size = sum(group.total_byte_size for group in groups)
    source.limits.check_bytes(size, "the file, once decompressed,")
    names = metadata.schema.to_arrow_schema().names
    kept = [position for position, name in enumerate(names) if not _PANDAS_INDEX.fullmatch(name)]
    source.names += (names[position] for position in kept)

    row = 1
    for index, group in enumerate(groups):
        rows = min(
            _BLOCK_CELLS // max(1, len(names)),
            _BLOCK_BYTES * group.num_rows // max(1, group.total_byte_size),
        )
        reader = pq.ParquetFile(
            file,
            metadata=metadata,
            read_dictionary=_repetitive_columns(group),
            buffer_size=2**16,
            pre_buffer=False,
        )
        for batch in reader.iter_batches(max(1, rows), row_groups=[index], use_threads=False):
            batch.validate(full=True)
            columns = [_column(batch.column(at), names[at], row, source) for at in kept]
            yield Block(np.arange(row, row + batch.num_rows), columns)
            row += batch.num_rows


def _repetitive_columns(group: pq.RowGroupMetaData) -> list[int]:
    """The text columns that are far smaller as a dictionary than they would be spelt out."""
    chunks = (group.column(position) for position in range(group.num_columns))
    return [
        position
        for position, chunk in enumerate(chunks)
        if chunk.physical_type == "BYTE_ARRAY"
        and chunk.has_dictionary_page
        and chunk.total_uncompressed_size < _BLOCK_BYTES + 3 * chunk.num_values
    ]


def _column(column: pa.Array, name: str, row: int, source: Source) -> pa.Array:
    kind = column.type
    if pa.types.is_dictionary(kind):
        if not pa.types.is_string(kind.value_type) and not pa.types.is_binary(kind.value_type):
            return _column(column.dictionary_decode(), name, row, source)
        # Each batch carries its row group's whole dictionary; keep only what it uses.
        used = column.indices.dictionary_encode()
        values = column.dictionary.take(used.dictionary)
        return _text(pa.DictionaryArray.from_arrays(used.indices, values), name, row, source)
    if pa.types.is_boolean(kind) or pa.types.is_float64(kind):
        return column
    if pa.types.is_floating(kind):
        # By way of its shortest digits, so that float32's 0.1 is 0.1 and not 0.10000000149.
        return column.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
    if pa.types.is_integer(kind) and not pa.types.is_uint64(kind):
        return column.cast(pa.int64())
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        return pc.binary_join_element_wise(NATIVE, column.cast(pa.string()), "")
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return _times(column, name, row)
    if pa.types.is_duration(kind):
        per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
        return pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), per_second)
    if pa.types.is_nested(kind) and source.is_needed(name):
        raise InputError(
            f"{place(row, name)} holds nested values ({str(kind)[:100]}); columns must be flat"
        )
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        column = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()])
    return _text(column, name, row, source)


def _text(column: pa.Array, name: str, row: int, source: Source) -> pa.Array:
    encoded = pa.types.is_dictionary(column.type)
    try:
        values = (column.dictionary if encoded else column).cast(pa.string())
        readable = not pc.any(pc.match_substring(values, NATIVE)).as_py()
    except pa.ArrowInvalid:
        readable = False
    if readable:
        return pa.DictionaryArray.from_arrays(column.indices, values) if encoded else values
    if not source.is_needed(name):
        return pa.nulls(len(column), pa.string())
    row += next(offset for offset, cell in enumerate(column) if not _is_text(cell.as_py()))
    raise InputError(f"{place(row, name)} holds binary data or a NUL character, not text")


def _is_text(cell: str | bytes | None) -> bool:
    try:
        return NATIVE not in (cell.decode() if isinstance(cell, bytes) else cell or "")
    except UnicodeDecodeError:
        return False


def _times(column: pa.Array, name: str, row: int) -> pa.Array:
    # Only nanoseconds may be cut; for any other unit an unsafe cast would hide an overflow.
    safe = getattr(column.type, "unit", None) != "ns"
    times = column.cast(TIME, safe=safe)
    outside = outside_calendar(times.cast(pa.int64()))
    if (offset := outside.index(True).as_py()) >= 0:
        raise InputError(f"{place(row + offset, name)} has a date outside the years 1 to 9999")
    return times
