"""The one reader of users' table files.

A file is parsed once, a block at a time. Each block is cleaned, surveyed and put aside, so that
types are decided from the whole file; blocks are converted when they are asked for.
"""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fagtb.errors import InputError, LimitError, unknown_column
from fagtb.parsing.cells import trained_column
from fagtb.tables.arrays import string_bytes
from fagtb.tables.formats.detect import read_blocks
from fagtb.tables.formats.source import Block, Source, place
from fagtb.tables.headers import clean_name, unique_names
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
_MOST_WARNINGS = 30
_NO_OPTIONS, _DEFAULT_LIMITS = ReadOptions(), TableLimits()


class Column(NamedTuple):
    name: str
    type: ColumnType
    missing: int


class Table:
    """A file that has been read and checked. It no longer needs the file, and can be read again."""

    def __init__(
        self,
        spool: Spool,
        plans: Mapping[int, ColumnPlan],
        rows: int,
        warnings: list[str],
        read_as: dict[str, Any],
    ) -> None:
        self._spool = spool
        self._plans = plans
        self.rows = rows
        self.warnings = warnings
        self.read_as = read_as
        self.columns = [
            Column(plan.name, plan.type, rows - plan.present) for plan in plans.values()
        ]
        self.schema = pa.schema((column.name, ARROW_TYPES[column.type]) for column in self.columns)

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
    """Read a CSV, xlsx, Parquet or JSON file, gzipped or not. The content shows which it is.

    `types` forces columns, which take its spelling of their names; absent ones are ignored.
    `trained_with` is an earlier `Table.read_as`, which settles what this file leaves ambiguous.
    `only` limits type inference, and its errors, to those columns; the rest are text.
    Raises `InputError` for whatever is wrong with the file, so that `batches` never does.
    """
    trained_with = trained_with or {}
    needed = None if only is None else {column_key(name) for name in (*only, *types)}
    source = Source(
        options, limits, lambda name: needed is None or column_key(clean_name(name)) in needed
    )
    missing = {text.strip().lower() for text in options.missing}
    missing.update(trained_with.get("missing", ()))
    scan = _Scan(source, missing)
    with closing(read_blocks(path, source)) as blocks:
        for block in blocks:
            scan.add(block)
    plans = _plans(scan, types, trained_with)
    decide(list(plans.values()), source, trained_with.get("delimiter"))

    warnings = source.warnings
    if len(warnings) > _MOST_WARNINGS:
        warnings[_MOST_WARNINGS:] = [f"and {len(warnings) - _MOST_WARNINGS} more warnings"]
    if missing:
        source.read_as["missing"] = sorted(missing)
    source.read_as["columns"] = {plan.name: plan.to_json() for plan in plans.values()}
    return Table(scan.spool, plans, scan.rows, warnings, source.read_as)


class _Scan:
    """The first pass over a file's blocks."""

    def __init__(self, source: Source, missing: Collection[str]) -> None:
        self.source = source
        self.cleaner = Cleaner(missing)
        self.spool = Spool()
        self.surveys: list[Survey] = []
        self.rows = 0
        self.text_bytes = 0

    def add(self, block: Block) -> None:
        source = self.source
        self.rows += len(block.rows)
        source.limits.check_rows(self.rows)
        for name in source.names[len(self.surveys) :]:
            self.surveys.append(Survey(source.options.date_order, not source.is_needed(name)))
        is_csv = source.read_as["format"] == "csv"
        columns = [self.cleaner.clean(column, is_csv) for column in block.columns]
        size = 0
        for name, survey, column in zip(source.names, self.surveys, columns, strict=True):
            if pa.types.is_dictionary(column.type) and len(column.dictionary):
                lengths = np.diff(string_bytes(column.dictionary)[0])
                if lengths.max() > source.limits.max_cell_length:
                    self._check_length(column, name, block)
                # Compact formats can hold far more text than their own size.
                size += 0 if is_csv else int(lengths[column.indices.drop_null().to_numpy()].sum())
            survey.add(column, block.rows)
        self.text_bytes += size
        source.limits.check_bytes(self.text_bytes, "the file, once decompressed,")
        if not columns:
            columns = [pa.nulls(len(block.rows))]
        batch = pa.record_batch(columns, names=[str(at) for at in range(len(columns))])
        step = max(1, len(batch) * _BATCH_BYTES // max(size, _BATCH_BYTES))
        for start in range(0, len(batch), step):
            self.spool.append(batch.slice(start, step))

    def _check_length(self, column: pa.DictionaryArray, name: str, block: Block) -> None:
        limit = self.source.limits.max_cell_length
        long = pc.greater(pc.utf8_length(column.dictionary), limit).take(column.indices)
        if long.true_count:
            where = place(block.rows[long.index(True).as_py()], name)
            raise LimitError(f"{where} is longer than the limit of {limit:,} characters")


def _plans(
    scan: _Scan, types: Mapping[str, Literal["text", "number"]], trained_with: Mapping[str, Any]
) -> dict[int, ColumnPlan]:
    """A plan for each column, by its position in the file."""
    source = scan.source
    if not scan.rows:
        raise InputError(
            "the file has " + ("column names but no rows" if source.names else "no rows")
        )
    cleaned = [clean_name(name) for name in source.names]
    # A column with neither a name nor a value is a margin, or a separator at the end of each row.
    kept = [at for at, name in enumerate(cleaned) if name or scan.surveys[at].kinds]
    if not kept:
        raise InputError("the file has no columns")
    names = unique_names([cleaned[at] for at in kept], types, source.warnings)
    verbatim = set()
    for name in source.options.text_columns:
        if (found := find_column(name, names)) is None:
            raise unknown_column(name, names, "in the option text_columns, column")
        verbatim.add(found)
    return {
        position: ColumnPlan(
            name,
            scan.surveys[position],
            forced=types.get(name),
            trained=trained_column(name, trained_with),
            verbatim=name in verbatim or not source.is_needed(source.names[position]),
            given_decimal=source.options.decimal,
        )
        for position, name in zip(kept, names, strict=True)
    }
