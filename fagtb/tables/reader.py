"""The one reader of users' table files."""

import json
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from fagtb.errors import InputError
from fagtb.tables.options import ReadOptions, TableLimits
from fagtb.tables.writer import write_table
from fagtb.values import find_column


class Column(NamedTuple):
    name: str
    type: Literal["integer", "number", "boolean", "text", "date"]
    missing: int


class Table:
    def __init__(self, data: pa.Table, read_as: dict[str, Any]) -> None:
        kinds: Any = {"int64": "integer", "double": "number", "bool": "boolean", "string": "text"}
        self._data = data
        self.schema = data.schema
        self.rows: int = data.num_rows
        self.columns = [
            Column(name, kinds.get(str(data[name].type), "date"), data[name].null_count)
            for name in data.column_names
        ]
        self.warnings: list[str] = []
        self.read_as = read_as

    def batches(self) -> Iterator[pa.RecordBatch]:
        yield from self._data.to_batches()

    def to_arrow(self) -> pa.Table:
        return self._data

    def to_pandas(self) -> Any:
        return self._data.to_pandas()

    def write_parquet(self, path: str | os.PathLike[str]) -> None:
        write_table(self.batches(), self.schema, path, "parquet")


def open_table(
    path: str | os.PathLike[str],
    options: ReadOptions = ReadOptions(),  # noqa: B008
    limits: TableLimits = TableLimits(),  # noqa: B008
    *,
    types: Mapping[str, Literal["text", "number"]] = {},
    trained_with: Mapping[str, Any] | None = None,
    only: Collection[str] | None = None,
) -> Table:
    content = Path(path).read_bytes()
    limits.check_bytes(len(content))
    try:
        if content.startswith(b"PAR1"):
            kind, data = "parquet", pq.read_table(path)
        elif content.lstrip()[:1] in (b"[", b"{"):
            try:
                records = json.loads(content)
            except ValueError:
                records = [json.loads(line) for line in content.splitlines() if line.strip()]
            if isinstance(records, dict):
                records = records.get("records", [records])
            kind, data = "json", pa.Table.from_struct_array(pa.array(records))
        else:
            names = pyarrow.csv.open_csv(path).schema.names
            text = {find_column(n, names) or n: pa.string() for n in types if types[n] == "text"}
            convert = pyarrow.csv.ConvertOptions(
                column_types=text, null_values=[""], strings_can_be_null=True
            )
            kind, data = "csv", pyarrow.csv.read_csv(path, convert_options=convert)
        forced = {find_column(name, data.column_names): name for name in types}
        columns = {}
        for name in data.column_names:
            target = data[name].type
            if name in forced:
                target = pa.string() if types[forced[name]] == "text" else pa.float64()
            elif pa.types.is_temporal(target):
                target = pa.timestamp("us", "UTC")
            elif str(target) not in ("int64", "double", "bool"):
                target = pa.string()
            columns[forced.get(name, name)] = data[name].cast(target)
    except (ValueError, pa.ArrowException) as error:
        raise InputError(f"the file cannot be read: {error}") from None
    limits.check_rows(data.num_rows)
    return Table(pa.table(columns), {"format": kind})
