"""Parquet, with its many types brought down to the reader's five."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from fagtb.errors import InputError, show
from fagtb.tables.arrays import TIME, outside_calendar
from fagtb.tables.formats.source import NATIVE, Block, Blocks, Source, block_scale, place
from fagtb.tables.options import TableLimits

_BLOCK_CELLS = 400_000
_BLOCK_BYTES = 2**22
_MOST_BATCH_BYTES = 2**25  # if every value were as long as its column's longest
_TEXT = ("STRING", "ENUM", "NONE")
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def read_parquet(file: IO[bytes], source: Source) -> Blocks:
    source.keeps_types = True
    try:
        yield from _blocks(file, source)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"the Parquet file is cut short or damaged: {reason}") from None


def _blocks(file: IO[bytes], source: Source) -> Blocks:
    metadata, options = pq.read_metadata(file), source.options
    source.limits.check_rows(metadata.num_rows - options.skip_rows - options.skip_footer)
    source.limits.check_columns(metadata.num_columns)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    _check_size(groups, source)
    names = metadata.schema.to_arrow_schema().names
    kept = [position for position, name in enumerate(names) if not _PANDAS_INDEX.fullmatch(name)]
    source.names += (names[position] for position in kept)
    # INT96 times would otherwise be read as nanoseconds, which wrap around after the year 2262.
    open_file = partial(
        pq.ParquetFile,
        file,
        metadata=metadata,
        buffer_size=2**16,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",
    )
    first, last = options.skip_rows + 1, metadata.num_rows - options.skip_footer
    row = 1
    for index in range(len(groups)):
        for batch in _batches(open_file, metadata, index, source.limits):
            batch.validate(full=True)
            rows = np.arange(max(row, first), min(row + len(batch), last + 1))
            if len(rows):
                wanted, start = batch.slice(rows[0] - row, len(rows)), int(rows[0])
                yield Block(rows, [_column(wanted[at], names[at], start, source) for at in kept])
            row += len(batch)


def _check_size(groups: list[pq.RowGroupMetaData], source: Source) -> None:
    """What the footer shows. The length of repeated text is known only as it is read."""
    cells = size = 0
    for group in groups:
        for chunk in map(group.column, range(group.num_columns)):
            source.limits.check_decoded(chunk.total_uncompressed_size, chunk.total_compressed_size)
            cells, size = cells + chunk.num_values, size + chunk.total_uncompressed_size
    source.limits.check_cells(cells)
    source.check_decoded(max(cells, size))


def _batches(
    open_file: Callable[..., pq.ParquetFile],
    metadata: pq.FileMetaData,
    index: int,
    limits: TableLimits,
) -> Iterator[pa.RecordBatch]:
    """A row group, in batches that stay small however often a long text is repeated in them."""
    group = metadata.row_group(index)
    if not group.num_rows:
        return iter(())
    repetitive, cells, row_bytes = [], 0, 0
    for at in range(group.num_columns):
        chunk, column = group.column(at), metadata.schema.column(at)
        size, per_row = chunk.total_uncompressed_size, -(-chunk.num_values // group.num_rows)
        # A value that is stored whole adds nothing here: the size of its page covers it.
        longest = max(column.length, 0)
        if chunk.physical_type == "BYTE_ARRAY":
            is_flat_text = column.path == column.name and column.logical_type.type in _TEXT
            if "DELTA_BYTE_ARRAY" in chunk.encodings or not is_flat_text:
                longest = min(size, limits.max_cell_length)
            elif chunk.has_dictionary_page:
                # Past its dictionary and their codes, a chunk has the values that did not fit in.
                stored_whole = size - 3 * chunk.num_values
                if stored_whole >= _BLOCK_BYTES:
                    lengths = _entries(open_file(read_dictionary=[at]), index, column.path, limits)
                    longest = int(lengths.max(initial=0))
                    stored_whole -= min(int(lengths.sum()), _MOST_BATCH_BYTES)
                if stored_whole < _BLOCK_BYTES:
                    repetitive.append(at)  # far smaller as a dictionary than spelt out
                    longest = 0
        cells, row_bytes = cells + per_row, row_bytes + per_row * longest
    scale = block_scale(group.num_columns)
    rows = min(
        scale * _BLOCK_CELLS // max(1, cells),
        scale * _BLOCK_BYTES * group.num_rows // max(1, group.total_byte_size),
        _MOST_BATCH_BYTES // max(1, row_bytes),
    )
    batches: Iterator[pa.RecordBatch] = open_file(read_dictionary=repetitive).iter_batches(
        max(1, rows), row_groups=[index], use_threads=False
    )
    return batches


def _entries(
    reader: pq.ParquetFile, group: int, name: str, limits: TableLimits
) -> NDArray[np.int32]:
    """The lengths of the texts in a column's dictionary, all of which come with its first row."""
    column = next(reader.iter_batches(1, [group], [name], use_threads=False))[0]
    texts = column.dictionary if pa.types.is_dictionary(column.type) else pa.array([""])
    lengths: NDArray[np.int32] = pc.binary_length(texts).to_numpy()
    if lengths.max(initial=0) > _BLOCK_BYTES + 4 * limits.max_cell_length:
        raise limits.too_long(f"a value in column {show(name)}")
    return lengths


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
