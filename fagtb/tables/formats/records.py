"""JSON: an array of objects, {"records": [...]} or JSON Lines, read a record at a time."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count, islice
from typing import Any

import numpy as np
import pyarrow as pa

from fagtb.errors import InputError, LimitError, show
from fagtb.tables.formats.source import Block, Blocks, Source, block_scale, column_of, place

_BLOCK_ROWS, _BLOCK_CELLS, _BLOCK_CHARACTERS = 8192, 2**20, 2**21
_SHAPES = 'an array of objects, {"records": [...]} or one object a line'
_SEPARATORS = re.compile(r"[\s,]*")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def read_records(chunks: Iterator[bytes], source: Source) -> Blocks:
    source.keeps_types = True
    stream, row = _Stream(map(bytes.decode, chunks), source.limits.max_row_bytes), 1
    records = stream.records()
    while True:
        rows, end = [], stream.consumed + _BLOCK_CHARACTERS * block_scale(len(source.names))
        present: dict[str, Any] = {}
        for record in islice(records, _BLOCK_ROWS):
            rows.append(record)
            present |= record
            if stream.consumed > end or len(rows) * len(present) > _BLOCK_CELLS:
                break
        if not rows:
            return
        source.names[:] = dict.fromkeys(chain(source.names, present))
        source.limits.check_columns(len(source.names))
        # Records can be far smaller than the table that they make, as they need not have every key.
        cells = (row - 1 + len(rows)) * len(source.names)
        source.limits.check_cells(cells)
        source.limits.check_decoded(cells, stream.consumed)
        absent = pa.nulls(len(rows))
        columns = [
            _column([r.get(name) for r in rows], name, row, source) if name in present else absent
            for name in source.names
        ]
        yield Block(np.arange(row, row + len(rows)), columns)
        row += len(rows)


class _Stream:
    """Feeds the standard library's parser, which reads one value from the middle of a text."""

    def __init__(self, chunks: Iterator[str], limit: int) -> None:
        self._chunks, self._limit = chunks, limit
        self._text, self._at, self.consumed = next(chunks), 0, 0
        self._decode = json.JSONDecoder(object_pairs_hook=_without_repeats).raw_decode

    def records(self) -> Iterator[dict[str, Any]]:
        opening = self._opening()
        self._at = len(opening)
        for row in count(1):
            if self._peek() != "{":
                return self._close(opening, row)
            yield self._record(row)

    def _opening(self) -> str:
        """What comes before the first record; nothing, in JSON Lines."""
        mark = re.compile(r"\s*[{,]\s*(?=\")|\s*:\s*").match
        if array := re.match(r"\s*\[", self._text):
            return array[0]
        at = 0
        with suppress(ValueError, RecursionError):
            while before_key := mark(self._text, at):
                key, at = self._decode(self._text, before_key.end())
                at = colon.end() if (colon := mark(self._text, at)) else at
                if key == "records" and self._text.startswith("[", at):
                    return self._text[: at + 1]
                _, at = self._decode(self._text, at)
        return ""

    def _peek(self) -> str:
        while True:
            separators = _SEPARATORS.match(self._text, self._at)
            self._at = separators.end() if separators else self._at
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _read_more(self) -> bool:
        """False at the end of the file, and once the unread text is past the limit."""
        if len(self._text) - self._at > self._limit or (more := next(self._chunks, None)) is None:
            return False
        self._text, self._at = self._text[self._at :] + more, 0
        return True

    def _record(self, row: int) -> Any:
        while True:
            try:
                record, end = self._decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if self._read_more():
                    continue
                if error.pos < len(self._text.rstrip()) and "Unterminated" not in error.msg:
                    raise self._fault(row, f"is not valid JSON ({error.msg})") from None
                if len(self._text) - self._at > self._limit:
                    raise LimitError(
                        f"row {row} does not end within the limit of {self._limit:,} bytes; JSON "
                        f"must be {_SHAPES}"
                    ) from None
                raise self._fault(row, "is cut short") from None
            except (ValueError, RecursionError) as error:
                raise self._fault(row, f"is not valid JSON ({str(error)[:100]})") from None
            self.consumed, self._at = self.consumed + end - self._at, end
            return record

    def _close(self, opening: str, row: int) -> None:
        while self._read_more():
            self._text = self._text.rstrip()
        rest = self._text[self._at :].strip()
        if opening and not rest:
            raise InputError(f"the JSON is cut short after row {row - 1}")
        with suppress(ValueError, RecursionError):
            whole = json.loads(opening + rest) if opening else rest
            if not (whole["records"] if isinstance(whole, dict) else whole):
                return
        option = "skip_rows" if row == 1 else "skip_footer"
        advice = f", and the option {option} leaves out lines that are not" * (not opening)
        raise self._fault(row, "is not a JSON object", advice)

    def _fault(self, row: int, fault: str, advice: str = "") -> InputError:
        found = show(self._text[self._at : self._at + 200])
        return InputError(f"row {row} {fault}: {found}; JSON must be {_SHAPES}{advice}")


def _column(cells: list[Any], name: str, first_row: int, source: Source) -> pa.Array:
    kinds = set(map(type, cells))
    texts = [cell for cell in cells if type(cell) is str] if str in kinds else []
    if fault := _NOT_TEXT.search("".join([name, *texts])):
        at = next(
            (at for at, cell in enumerate(cells) if type(cell) is str and fault[0] in cell), 0
        )
        what = "a NUL character" if fault[0] == "\0" else "a lone surrogate"
        raise InputError(f"{place(first_row + at, name)} has {what}, which text cannot hold")
    if kinds.isdisjoint({list, dict}):
        return column_of(cells)
    nested = [isinstance(cell, list | dict) for cell in cells]
    if source.is_needed(name):
        first = nested.index(True)
        raise InputError(
            f"{place(first_row + first, name)} holds the nested value {show(cells[first])}; "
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
