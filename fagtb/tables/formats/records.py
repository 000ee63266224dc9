"""JSON: an array of objects, {"records": [...]} or JSON Lines, all read as a stream.

Records are flat, so a pattern can cut them out of the text. The standard library parses the first
block, and pyarrow each later one that keeps to the same keys and types.
"""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from fagtb.errors import InputError, LimitError, show
from fagtb.tables.formats.source import EXACT_IN_FLOAT, Block, Blocks, Source, column_of, place

_STRING = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_PLAIN = rb'[^"{}]*+(?:' + _STRING + rb'[^"{}]*+)*+'
_DEPTH = 8
_BLOCK_ROWS = 8192


def _object_pattern(depth: int) -> bytes:
    inner = b"(?:" + _object_pattern(depth - 1) + _PLAIN + b")*+" if depth else b""
    return rb"\{" + _PLAIN + inner + rb"\}"


# Nested objects are matched too: they may be in a column that is not needed, and if not, the
# message can name their place. The last branch takes whatever follows the last whole record.
_RECORDS = re.compile(rb"(?s)[\s,]*+(" + _object_pattern(_DEPTH) + rb")|(.+)")
_MEMBER = _STRING + rb"\s*+:\s*+(?:" + _STRING + b"|" + _object_pattern(2) + rb'|[^"{}\[\],]++)\s*,'
_OPENING = re.compile(rb"\s*(?:(\[)|\{(?:\s*" + _MEMBER + rb')*?\s*"records"\s*:\s*\[)')
_SHAPES = 'an array of objects, {"records": [...]} or one object a line'


def read_records(chunks: Iterator[bytes], source: Source) -> Blocks:
    source.keeps_types = True
    head = next(chunks)
    opening = _OPENING.match(head)
    parser, rest = _Parser(source), b""
    for chunk in chain([head[opening.end() if opening else 0 :]], chunks):
        # Unlike `findall`, this lets other threads run between records.
        found = [match.groups() for match in _RECORDS.finditer(rest + chunk)]
        rest = found.pop()[1] if found and found[-1][1] else b""
        records = [record for record, _ in found]
        for start in range(0, len(records), _BLOCK_ROWS):
            yield parser.block(records[start : start + _BLOCK_ROWS])
        if len(rest) > source.limits.max_row_bytes:
            if rest.lstrip(b", \t\r\n").startswith(b"{"):
                raise LimitError(
                    f"row {parser.row} does not end within the limit of "
                    f"{source.limits.max_row_bytes:,} bytes; JSON must be {_SHAPES}"
                )
            raise _malformed(rest, parser.row)
    if not _closes(opening, rest):
        raise _malformed(rest, parser.row)


def _closes(opening: re.Match[bytes] | None, rest: bytes) -> bool:
    if not opening:
        return not rest.strip(b", \t\r\n")
    try:
        whole = json.loads(opening[0] + rest.lstrip(b", \t\r\n"))
    except (ValueError, RecursionError):
        return False
    return not (whole if opening[1] else whole["records"])


def _malformed(rest: bytes, row: int) -> InputError:
    found = rest.lstrip(b", \t\r\n")[:200].decode(errors="replace")
    if not found:
        return InputError(f"the JSON is cut short after row {row - 1}")
    fault = "is cut short or malformed" if found.startswith("{") else "is not a JSON object"
    return InputError(f"row {row} {fault}: {show(found)}; JSON must be {_SHAPES}")


class _Parser:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.row = 1
        self.schema: pa.Schema | None = None

    def block(self, records: list[bytes]) -> Block:
        columns = self._like_the_last(records) or self._from_scratch(records)
        self.row += len(records)
        return Block(np.arange(self.row - len(records), self.row), columns)

    def _like_the_last(self, records: list[bytes]) -> list[pa.Array] | None:
        content = b"\n".join(records)
        if self.schema is None or b"\\u0000" in content:
            return None
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(content),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
                pyarrow.json.ParseOptions(
                    explicit_schema=self.schema,
                    newlines_in_values=True,
                    unexpected_field_behavior="error",
                ),
            )
            table.validate(full=True)
        except pa.ArrowException:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        floats = (column for column in columns if pa.types.is_floating(column.type))
        if any((pc.max(pc.abs(column)).as_py() or 0) >= EXACT_IN_FLOAT for column in floats):
            return None  # an integer may have been rounded
        return columns

    def _from_scratch(self, records: list[bytes]) -> list[pa.Array]:
        rows = [self._parse(record, row) for row, record in enumerate(records, self.row)]
        names = self.source.names
        names[:] = dict.fromkeys(chain(names, chain.from_iterable(rows)))
        self.source.limits.check_columns(len(names))
        columns = [self._column([row.get(name) for row in rows], name) for name in names]
        # A column with no values yet is taken for text; a wrong guess costs one more slow block.
        self.schema = pa.schema(zip(names, (column.type for column in columns), strict=True))
        return columns

    def _parse(self, record: bytes, row: int) -> dict[str, Any]:
        try:
            cells: dict[str, Any] = _DECODER.decode(record.decode())
        except (ValueError, RecursionError) as error:
            reason = error.msg if isinstance(error, json.JSONDecodeError) else str(error)[:100]
            found = show(record[:200].decode(errors="replace"))
            raise InputError(f"row {row} is not valid JSON ({reason}): {found}") from None
        if _SUSPECT_ESCAPE.search(record):
            for name, cell in cells.items():
                if fault := _NOT_TEXT.search(name + cell if isinstance(cell, str) else name):
                    what = "a NUL character" if fault[0] == "\0" else "a lone surrogate"
                    raise InputError(f"{place(row, name)} has {what}, which text cannot hold")
        return cells

    def _column(self, cells: list[Any], name: str) -> pa.Array:
        if {list, dict}.isdisjoint(map(type, cells)):
            return column_of(cells)
        nested = [isinstance(cell, list | dict) for cell in cells]
        if self.source.is_needed(name):
            first = nested.index(True)
            raise InputError(
                f"{place(self.row + first, name)} holds the nested value {show(cells[first])}; "
                f"records must be flat, in {_SHAPES}"
            )
        pairs = zip(cells, nested, strict=True)
        return column_of([json.dumps(cell) if is_nested else cell for cell, is_nested in pairs])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        name = next(name for (name, _), kept in zip(pairs, [*members, None]) if name != kept)  # noqa: B905
        raise ValueError(f"the key {show(name)} appears twice")
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)
_SUSPECT_ESCAPE = re.compile(rb"\\u(?:0000|[dD][89a-fA-F])")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
