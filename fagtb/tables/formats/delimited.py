"""CSV and its relatives. pyarrow parses every row of data."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fagtb.errors import InputError, LimitError, show
from fagtb.tables.formats.decoding import count_byte
from fagtb.tables.formats.grid import SAMPLE_ROWS, data_rows, extent, take_header, usual_width
from fagtb.tables.formats.quotes import whole_rows
from fagtb.tables.formats.source import Block, Blocks, Source
from fagtb.tables.prefetch import prefetched

# On a tie the earlier one wins: commas turn up in numbers and prose, tabs hardly ever.
_DELIMITERS = "\t;|,"
_EXCEL_HINT = re.compile(rb'"?sep=([\t -!#-~])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)


def read_delimited(chunks: Iterator[bytes], source: Source) -> Blocks:
    chunks, head = _ending_in_a_line_end(chunks), b""
    while len(head) <= source.limits.max_row_bytes and (more := next(chunks, None)) is not None:
        head += more
    delimiter = source.options.delimiter
    if hint := _EXCEL_HINT.match(head):
        delimiter, head = delimiter or hint[1].decode(), head[hint.end() :]
    source.read_as["delimiter"] = delimiter = delimiter or _detect_delimiter(head)

    wanted = SAMPLE_ROWS + (source.options.header_row or 0)
    complete, rest = whole_rows(head, delimiter)
    text = complete.decode()
    rows, ends = _first_rows(text, delimiter, wanted)
    if not usual_width(rows)[0] and (unread := text[ends[-1] :].encode() + rest).strip():
        if len(rows) == wanted:
            raise InputError(f"the first {wanted} rows are empty; set the option header_row")
        raise _unreadable(unread, len(rows) + 1, source)
    used = take_header(rows, source)
    # Rows that end in a separator are wider than a header that does not.
    width = max(len(source.names), min(usual_width(rows[used:])[0], 2 * len(source.names)))
    parser = _Parser(source, delimiter, width, first_row=used + 1)
    body = chain([text[ends[used] :].encode() + rest], chunks)
    return prefetched(data_rows(parser.blocks(body), source))


def _ending_in_a_line_end(chunks: Iterator[bytes]) -> Iterator[bytes]:
    chunk = next(chunks)
    for following in chunks:
        yield chunk
        chunk = following
    yield chunk.removesuffix(b"\x1a") + b"\n"  # DOS marked a file's end with Ctrl-Z


def _detect_delimiter(head: bytes) -> str:
    fits = {}
    for delimiter in _DELIMITERS:
        if delimiter.encode() in head:
            complete, rest = whole_rows(head, delimiter)
            sample, _ = _first_rows(complete.decode(), delimiter, SAMPLE_ROWS)
            rows = [cells for cells in sample if extent(cells)]
            width, count = usual_width(rows)
            if rows and max(width, len(rows[0])) > 1:
                # Under the wrong delimiter, quotes tend to break before the sample is full.
                share = count / (len(rows) + (len(sample) < SAMPLE_ROWS and bool(rest)))
                fits[delimiter] = (width > 1, share, len(rows[0]) == width, width)
    if fits:
        return max(fits, key=fits.__getitem__)
    # One column. Should a quote have cut the sample short, the comma gives the clearest message.
    return next((mark for mark in ",\t;|" if mark.encode() not in head or b'"' in head), ",")


def _first_rows(text: str, delimiter: str, most: int) -> tuple[list[list[str]], list[int]]:
    """Rows of any widths, among which to look for the header, and the offsets around them."""
    file, rows, ends = io.StringIO(text, newline=""), [], [0]
    # A cell too long for `csv` only ends the sample.
    with suppress(csv.Error):
        for cells in islice(csv.reader(file, delimiter=delimiter), most):
            rows.append(cells or [""])
            ends.append(file.tell())
    return rows, ends


def _unreadable(rest: bytes, row: int, source: Source) -> InputError:
    line = re.split(rb"[\r\n]", rest, maxsplit=1)[0]
    if b'"' not in line or len(line) > source.limits.max_row_bytes:
        limit = source.limits.max_row_bytes
        return LimitError(f"row {row} is longer than the limit of {limit:,} bytes")
    return InputError(
        f"row {row} has a quote that is not closed at the end of its cell: "
        f'{show(line.decode(errors="replace"))}; a quote inside quotes is written twice, as ""'
    )


class _Parser:
    def __init__(self, source: Source, delimiter: str, width: int, first_row: int) -> None:
        self.source, self.delimiter, self.width, self.row = source, delimiter, width, first_row
        self.named = len(source.names)
        # A row may lack the header's unnamed last cells, but is not padded out of all proportion.
        self.fewest = max(extent(source.names), self.named // 4)

    def blocks(self, chunks: Iterator[bytes]) -> Blocks:
        rest = b""
        for chunk in chunks:
            complete, rest = whole_rows(rest + chunk, self.delimiter)
            if complete:
                yield self._block(complete)
            if len(rest) > self.source.limits.max_row_bytes:
                break
        if rest:
            raise _unreadable(rest, self.row, self.source)

    def _block(self, content: bytes) -> Block:
        # pyarrow gives an empty line a full row of cells. Where those abound, it is told to expect
        # one cell, and so hands over every real row as it does a ragged one.
        lines = max(count_byte(content, b"\n"), count_byte(content, b"\r"))
        is_sparse = lines * self.width > 4 * len(content) and self.width > 1
        odd: list[Any] = []
        table = self._parse(content, 1 if is_sparse else self.width, odd.append)
        first, self.row = self.row, self.row + len(table) + len(odd)
        odd_rows = [(first + row.number - 1, row.text, row.actual_columns) for row in odd]
        numbers = np.delete(np.arange(first, self.row), [row.number - 1 for row in odd])
        if is_sparse:
            filled = np.flatnonzero(pc.utf8_length(pc.utf8_trim_whitespace(table[0])))
            odd_rows += [(numbers[at], _quoted(table[0][at].as_py()), 1) for at in filled]
            table, numbers = self._parse(b"\n", self.width)[:0], numbers[:0]
        blank = f' \t"{self.delimiter}'
        if odd_rows := sorted(row for row in odd_rows if row[1].strip(blank)):
            fitted = "".join(f"{self._fitted(*row)}\n" for row in odd_rows).encode()
            numbers = np.append(numbers, [number for number, _, _ in odd_rows])
            table = pa.concat_tables([table, self._parse(fitted, self.width)])
            table, numbers = table.take(np.argsort(numbers)), np.sort(numbers)
        columns = [column.combine_chunks() for column in table.columns]
        for column in columns[self.named :]:
            for at in np.flatnonzero(pc.utf8_length(pc.utf8_trim_whitespace(column)))[:1]:
                cells = (each[at].as_py() for each in columns)
                raise self._ragged(numbers[at], self.delimiter.join(cells), self.width)
        return Block(numbers, columns[: self.named])

    def _parse(
        self, content: bytes, width: int, set_aside: Callable[[Any], object] = lambda _: None
    ) -> pa.Table:
        names = [str(position) for position in range(width)]
        return pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(content) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=lambda row: set_aside(row) or "skip",
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )

    def _fitted(self, number: int, text: str, cells: int) -> str:
        """A row of another width, with blank cells added to its end or taken off."""
        if self.fewest <= cells <= self.width:
            return text + self.delimiter * (self.width - cells)
        kept, *extra = text.rsplit(self.delimiter, max(cells - self.width, 0))
        if not extra or any(cell.strip() not in ("", '""') for cell in extra):
            raise self._ragged(number, text, cells)
        return kept

    def _ragged(self, number: int, text: str, cells: int) -> InputError:
        advice = (
            f"put quotes around a cell that holds {show(self.delimiter)}"
            if cells > self.named
            else "complete or remove the row"
        )
        return InputError(
            f"row {number} has {cells} cell{'s' * (cells != 1)} where the header has "
            f"{self.named}: {show(text)}; {advice}, or set the option delimiter or header_row"
        )


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'
