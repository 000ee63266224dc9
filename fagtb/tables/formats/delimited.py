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
from fagtb.tables.formats.grid import (
    MOST_FOOTER_ROWS,
    SAMPLE_ROWS,
    data_rows,
    extent,
    sample_rows,
    take_header,
    usual_width,
)
from fagtb.tables.formats.lines import BLANK
from fagtb.tables.formats.quotes import whole_rows
from fagtb.tables.formats.source import Block, Blocks, Doubt, Source, block_scale
from fagtb.tables.prefetch import prefetched

# On a tie the earlier one wins: commas turn up in numbers and prose, tabs hardly ever.
_DELIMITERS = "\t;|,"
_EXCEL_HINT = re.compile(rb'"?sep=([\t -!#-~])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
# These are too common in text, or too rare in files, to be taken without the option.
_OTHER_DELIMITERS = " :~^\x01\x1f"
_QUOTED_OR_PADDING = re.compile(rb'("[^"]*")|(?<![^ \r\n]) +| +(?![^\r\n])')


def read_delimited(chunks: Iterator[bytes], source: Source) -> Blocks:
    chunks, head = _ending_in_a_line_end(chunks), b""
    while len(head) <= source.limits.max_row_bytes and (more := next(chunks, None)) is not None:
        head += more
    delimiter = source.options.delimiter
    if hint := _EXCEL_HINT.match(head):
        delimiter, head = delimiter or hint[1].decode(), head[hint.end() :]
    source.read_as["delimiter"] = delimiter = delimiter or _detect_delimiter(head.lstrip(b"\n"))

    wanted = sample_rows(source)
    aligned = delimiter == " " and _is_aligned(head)
    complete, rest = _split(head, delimiter, aligned)
    text = complete.decode()
    rows, ends = _first_rows(text, delimiter, wanted)
    if not usual_width(rows)[0] and (unread := text[ends[-1] :].encode() + rest).strip():
        if len(rows) == wanted:
            raise InputError(f"the first {wanted} rows are empty; set the option skip_rows")
        raise _unreadable(unread, len(rows) + 1, source)
    used = take_header(rows, source)
    if len(source.names) == 1 and not source.options.delimiter:
        _doubt_one_column([row[0] for row in rows if extent(row)], source)
    # Rows that end in a separator are wider than a header that does not.
    width = max(len(source.names), min(usual_width(rows[used:])[0], 2 * len(source.names)))
    parser = _Parser(source, delimiter, aligned, width, first_row=used + 1)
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


def _doubt_one_column(cells: list[str], source: Source) -> None:
    for mark in _OTHER_DELIMITERS:
        width, count = usual_width([cell.split(None if mark == " " else mark) for cell in cells])
        if width > 1 and count > len(cells) / 2 and mark in source.names[0] + cells[0]:
            source.doubts.append(
                Doubt(
                    f"the file was read as one column; if {show(cells[0])} is {width} cells, set "
                    f"the option delimiter to {'space' if mark == ' ' else show(mark)}",
                    range(2**63 - 1),
                )
            )
            return


def _is_aligned(head: bytes) -> bool:
    """Whether runs of spaces line the columns up. Otherwise two spaces enclose an empty cell."""
    sample = b"".join(head.lstrip(b"\r\n").splitlines(keepends=True)[:SAMPLE_ROWS])
    squeezed = _QUOTED_OR_PADDING.sub(rb"\1", sample)
    before, after = (
        usual_width(_first_rows(text.decode(), " ", SAMPLE_ROWS)[0])[1]
        for text in (sample, squeezed)
    )
    return squeezed != sample and after >= before


def _split(content: bytes, delimiter: str, aligned: bool) -> tuple[bytes, bytes]:
    """As `whole_rows`, with one space between the cells of aligned rows."""
    if aligned:
        end = max(content.rfind(b"\n"), content.rfind(b"\r")) + 1
        content = _QUOTED_OR_PADDING.sub(rb"\1", content[:end]) + content[end:]
    return whole_rows(content, delimiter)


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
    advice = 'a quote inside quotes is written twice, as ""'
    if not source.names or row <= source.options.skip_rows + 1:
        advice += "; or set the option delimiter, or skip_rows if the row is above the table"
    elif (lines := len(rest.rstrip(BLANK).splitlines())) <= MOST_FOOTER_ROWS:
        advice += f"; {source.footer_advice(lines)}"
    return InputError(
        f"row {row} has a quote that is not closed at the end of its cell: "
        f"{show(line.decode(errors='replace'))}; {advice}"
    )


class _Parser:
    def __init__(
        self, source: Source, delimiter: str, aligned: bool, width: int, first_row: int
    ) -> None:
        self.aligned, self.first_row, self.content = aligned, first_row, b""
        self.source, self.delimiter, self.width, self.row = source, delimiter, width, first_row
        self.named = len(source.names)
        # A row may lack the header's unnamed last cells, but is not padded out of all proportion.
        self.fewest = max(extent(source.names), self.named // 4)

    def blocks(self, chunks: Iterator[bytes]) -> Blocks:
        rest = b""
        while some := list(islice(chunks, block_scale(self.width))):
            complete, rest = _split(b"".join([rest, *some]), self.delimiter, self.aligned)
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
        self.content = content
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
        advice += ", or set the option delimiter or header_row"
        blank_end = self.content[len(self.content.rstrip(BLANK)) :]
        to_end = self.row - number - len(blank_end.splitlines()[1:])
        from_start = number - self.first_row - self.source.options.skip_rows
        if self.source.options.header_row == 0 and from_start < min(to_end, MOST_FOOTER_ROWS):
            advice = f"if the table starts below it, set the option skip_rows to {number}"
        elif to_end <= MOST_FOOTER_ROWS:
            advice = f"{self.source.footer_advice(to_end)}; otherwise {advice}"
        return InputError(
            f"row {number} has {cells} cell{'s' * (cells != 1)} where the header has "
            f"{self.named}: {show(text)}; {advice}"
        )


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'
