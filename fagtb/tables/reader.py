"""The one reader of users' table files.

A file is parsed once, a block at a time. Each block is cleaned, surveyed and put aside, so that
types are decided from the whole file; blocks are converted when they are asked for.
"""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fagtb.errors import InputError, unknown_column
from fagtb.tables.arrays import string_bytes
from fagtb.tables.formats.detect import read_blocks
from fagtb.tables.formats.source import Block, Source, block_scale, place
from fagtb.tables.headers import clean_name, column_finder, unique_names
from fagtb.tables.options import ReadOptions, TableLimits
from fagtb.tables.prefetch import prefetched
from fagtb.tables.spool import Spool
from fagtb.tables.types.cleaning import Cleaner
from fagtb.tables.types.conversion import ARROW_TYPES, convert
from fagtb.tables.types.inference import decide
from fagtb.tables.types.plan import ColumnPlan, ColumnType
from fagtb.tables.types.survey import Survey
from fagtb.tables.writer import write_table
from fagtb.values import column_key, find_column

if TYPE_CHECKING:
    import pandas as pd

_BATCH_BYTES = 2**23
_LONGEST_UNTRIMMED = 2**20
_MOST_WARNINGS = 30
_NO_OPTIONS, _DEFAULT_LIMITS = ReadOptions(), TableLimits()


class Column(NamedTuple):
    name: str
    type: ColumnType
    missing: int


class Table:
    """A file that has been read and checked. It no longer needs the file, and can be read again."""

    def __init__(self, scan: "_Scan", plans: Mapping[int, ColumnPlan]) -> None:
        source = scan.source
        self._spool, self._plans, self._source = scan.spool, plans, source
        self.rows, self.decoded_bytes, self.read_as = scan.rows, scan.decoded_bytes, source.read_as
        self.doubts = [doubt.message for doubt in source.doubts]  # signs that it was misread
        warnings = [*self.doubts, *source.warnings]
        if len(warnings) > _MOST_WARNINGS:
            warnings[_MOST_WARNINGS:] = [f"and {len(warnings) - _MOST_WARNINGS} more warnings"]
        self.warnings = warnings
        self.columns = [
            Column(plan.name, plan.type, self.rows - plan.present) for plan in plans.values()
        ]
        self.schema = pa.schema((column.name, ARROW_TYPES[column.type]) for column in self.columns)

    def explained(self, error: InputError) -> InputError:
        """An error about an absent column, with any sign that the file was misread."""
        return _explained(error, self._source)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The rows in order, a few megabytes at a time."""
        return prefetched(self._converted())

    def _converted(self) -> Iterator[pa.RecordBatch]:
        for cells in self._spool:
            absent = pa.nulls(cells.num_rows)  # a JSON key that only later records have
            columns = [
                convert(cells.column(position) if position < cells.num_columns else absent, plan)
                for position, plan in self._plans.items()
            ]
            yield pa.record_batch(columns, schema=self.schema)

    def to_arrow(self) -> pa.Table:
        return pa.Table.from_batches(self.batches(), self.schema)

    def to_pandas(self) -> "pd.DataFrame":
        """Integers with gaps become floats, as is usual in pandas, unless that would round them."""
        table = self.to_arrow()
        frame = table.to_pandas(use_threads=False)
        for plan in self._plans.values():
            if plan.type == "integer" and plan.survey.past_float and plan.present < self.rows:
                exact = table[plan.name].to_pandas(integer_object_nulls=True)
                frame[plan.name] = exact.astype("Int64")
        return frame

    def write_parquet(self, path: str | os.PathLike[str]) -> None:
        write_table(self.batches(), self.schema, path, "parquet")


def open_table(
    path: str | os.PathLike[str],
    options: ReadOptions = _NO_OPTIONS,
    limits: TableLimits = _DEFAULT_LIMITS,
    *,
    types: Mapping[str, Literal["text", "number"]] = {},
    trained_with: Mapping[str, Any] | None = None,
    only: Collection[str] | None = None,
) -> Table:
    """Read a CSV, xlsx, xls, Parquet or JSON file, gzipped or not. The content shows which it is.

    `types` forces columns, which take its spelling of their names; absent ones are ignored.
    `trained_with` is an earlier `Table.read_as`, which settles what this file leaves ambiguous.
    `only` limits type inference, and its errors, to those columns; the rest are text.
    Raises `InputError` for whatever is wrong with the file, so that `batches` never does.
    """
    trained_with = trained_with or {}
    needed = None if only is None else {column_key(name) for name in (*only, *types)}
    missing = {text.strip().lower() for text in options.missing}
    missing.update(trained_with.get("missing", ()))
    source = Source(
        options,
        limits,
        lambda name: needed is None or column_key(clean_name(name)) in needed,
        missing,
    )
    latest_year = options.latest_year or trained_with.get("latest_year")
    scan = _Scan(source, latest_year)
    with closing(read_blocks(path, source)) as blocks:
        for block in blocks:
            scan.add(block)
    plans = _plans(scan, types, trained_with)
    decide(list(plans.values()), source, trained_with.get("delimiter"))

    given = {
        "skip_rows": options.skip_rows,
        "skip_footer": options.skip_footer,
        "latest_year": latest_year,
        "missing": sorted(missing),
    }
    source.read_as |= {option: value for option, value in given.items() if value}
    source.read_as["columns"] = {plan.name: plan.to_json() for plan in plans.values()}
    return Table(scan, plans)


def _explained(error: InputError, source: Source) -> InputError:
    doubts = (doubt.message for doubt in source.doubts[:1])
    return type(error)("; ".join([str(error), *doubts]))


class _Scan:
    """The first pass over a file's blocks."""

    def __init__(self, source: Source, latest_year: int | None) -> None:
        self.source, self.latest_year = source, latest_year
        self.cleaner = Cleaner(source.missing)
        self.spool = Spool()
        self.surveys: list[Survey] = []
        self.rows = 0
        self.decoded_bytes = 0  # the text of every cell, and a byte more for each

    def add(self, block: Block) -> None:
        source = self.source
        for name in source.names[len(self.surveys) :]:
            text_only = not source.is_needed(name)
            self.surveys.append(Survey(source.options.date_order, self.latest_year, text_only))
        row_bytes = self._measure(block)
        is_csv = source.read_as["format"] == "csv"
        columns = [self.cleaner.clean(column, is_csv) for column in block.columns]
        for name, survey, column in zip(source.names, self.surveys, columns, strict=True):
            if pa.types.is_dictionary(column.type):
                self._check_length(column, name, block)
            survey.add(column, block.rows)
        if not columns:
            columns = [pa.nulls(len(block.rows))]
        batch = pa.record_batch(columns, names=[str(at) for at in range(len(columns))])
        # Repeated text is spelt out when a batch is converted.
        parts = np.cumsum(row_bytes) // (_BATCH_BYTES * block_scale(len(columns)))
        for start, end in pairwise([0, *(np.flatnonzero(np.diff(parts)) + 1), len(batch)]):
            self.spool.append(batch.slice(start, end - start))

    def _measure(self, block: Block) -> NDArray[np.int64]:
        """Each row's decoded size. The limits are checked before any work is done on the cells."""
        source = self.source
        self.rows += len(block.rows)
        source.limits.check_rows(self.rows)
        source.limits.check_cells(self.rows * len(source.names))
        row_bytes = np.full(len(block.rows), len(block.columns), np.int64)
        for name, column in zip(source.names, block.columns, strict=True):
            if pa.types.is_dictionary(column.type):
                lengths = pc.binary_length(column.dictionary).take(column.indices)
                lengths = lengths.fill_null(0).to_numpy()
            elif pa.types.is_string(column.type):
                lengths = np.diff(string_bytes(column)[0])
            else:
                continue
            if lengths.max(initial=0) > _LONGEST_UNTRIMMED + 4 * source.limits.max_cell_length:
                raise source.limits.too_long(place(block.rows[lengths.argmax()], name))
            row_bytes += lengths
        self.decoded_bytes += int(row_bytes.sum())
        if source.read_as["format"] != "csv":  # which spells everything out
            source.check_decoded(self.decoded_bytes)
        return row_bytes

    def _check_length(self, column: pa.DictionaryArray, name: str, block: Block) -> None:
        limit = self.source.limits.max_cell_length
        if column.dictionary.nbytes > limit:
            long = pc.greater(pc.utf8_length(column.dictionary), limit)
            if long.true_count:
                row = block.rows[long.take(column.indices).index(True).as_py()]
                raise self.source.limits.too_long(place(row, name))


def _plans(
    scan: _Scan, types: Mapping[str, Literal["text", "number"]], trained_with: Mapping[str, Any]
) -> dict[int, ColumnPlan]:
    """A plan for each column, by its position in the file."""
    source = scan.source
    if not scan.rows:
        fault = "the file has " + ("column names but no rows" if source.names else "no rows")
        raise _explained(source.empty(fault), source)
    cleaned = [clean_name(name) for name in source.names]
    # A column with neither a name nor a value is a margin, or a separator at the end of each row.
    kept = [at for at, name in enumerate(cleaned) if name or scan.surveys[at].kinds]
    if not kept:
        raise InputError("the file has no columns")
    # Where the header itself is in doubt, its faults would only distract from that.
    in_doubt = source.doubt_at(source.read_as.get("header_row", 0))
    names = unique_names([cleaned[at] for at in kept], types, [] if in_doubt else source.warnings)
    trained = trained_with.get("columns", {})
    find_trained, verbatim = column_finder(trained), set()
    for name in source.options.text_columns:
        if (found := find_column(name, names)) is None:
            error = unknown_column(name, names, "in the option text_columns, column")
            raise _explained(error, source)
        verbatim.add(found)
    return {
        position: ColumnPlan(
            name,
            scan.surveys[position],
            forced=types.get(name),
            trained=trained.get(find_trained(name), {}),
            verbatim=name in verbatim or not source.is_needed(source.names[position]),
            given_decimal=source.options.decimal,
        )
        for position, name in zip(kept, names, strict=True)
    }
