"""CSV and its relatives.

pyarrow parses each stretch of rows that is regular. It passes over broken quotes in silence and
cannot say where a fault is, so any other stretch is split here, a cell at a time.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fagtb.errors import InputError, LimitError, show
from fagtb.tables.formats.decoding import count_byte
from fagtb.tables.formats.grid import SAMPLE_ROWS, data_rows, extent, take_header, usual_width
from fagtb.tables.formats.source import Block, Blocks, Source

# On a tie the earlier one wins: commas turn up in numbers and prose, tabs hardly ever.
_DELIMITERS = "\t;|,"
_EXCEL_HINT = re.compile(r'"?sep=([\t -!#-~])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_LINE_WITHOUT_QUOTES = re.compile(r'([^"\r\n]*+)(?:\r\n|\n|\r)')
_LINE_ENDS = ("\n", "\r\n", "\r")


def read_delimited(chunks: Iterator[bytes], source: Source) -> Blocks:
    chunks = _ending_in_a_line_end(chunks)
    start = b""
    while len(start) <= source.limits.max_row_bytes and (more := next(chunks, None)) is not None:
        start += more
    head = start.decode()
    delimiter = source.options.delimiter
    if hint := _EXCEL_HINT.match(head):
        delimiter, head = delimiter or hint[1], head[hint.end() :]
    source.read_as["delimiter"] = delimiter = delimiter or _detect_delimiter(head)

    wanted = SAMPLE_ROWS + (source.options.header_row or 0)
    sample = list(islice(split_rows(head, delimiter), wanted))
    rows = [cells for cells, _ in sample]
    if not usual_width(rows)[0] and (rest := head[sample[-1][1] if sample else 0 :]).strip():
        if len(sample) == wanted:
            raise InputError(f"the first {wanted} rows are empty; set the option header_row")
        raise _unreadable(rest.encode(), len(sample) + 1, source)
    used = take_header(rows, source)
    body = head[sample[used - 1][1] if used else 0 :].encode()
    # Rows that end in a separator are wider than a header that does not.
    width = max(len(source.names), min(usual_width(rows[used:])[0], 2 * len(source.names)))
    parser = _Parser(source, delimiter, width, first_row=used + 1)
    return data_rows(parser.blocks(chain([body], chunks)), source)


def _ending_in_a_line_end(chunks: Iterator[bytes]) -> Iterator[bytes]:
    chunk = next(chunks)
    for following in chunks:
        yield chunk
        chunk = following
    yield chunk.removesuffix(b"\x1a") + b"\n"  # DOS marked a file's end with Ctrl-Z


def _detect_delimiter(head: str) -> str:
    fits = {}
    for delimiter in _DELIMITERS:
        if delimiter in head:
            sample = list(islice(split_rows(head, delimiter), SAMPLE_ROWS))
            rows = [cells for cells, _ in sample if extent(cells)]
            width, count = usual_width(rows)
            if rows and max(width, len(rows[0])) > 1:
                # Under the wrong delimiter, quotes tend to break before the sample is full.
                broken = len(sample) < SAMPLE_ROWS and sample[-1][1] < len(head)
                share = count / (len(rows) + broken)
                fits[delimiter] = (width > 1, share, len(rows[0]) == width, width)
    if fits:
        return max(fits, key=fits.__getitem__)
    # One column. Should a quote have cut the sample short, the comma gives the clearest message.
    return next((mark for mark in ",\t;|" if mark not in head or '"' in head), ",")


@cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    mark = re.escape(delimiter)
    spaces = "[" + " \t".replace(delimiter, "") + "]*+"
    quoted = rf'{spaces}"((?:[^"]++|"")*+)"{spaces}'
    # The second form is a cell such as "Big" Jim, whose quotes are part of the text.
    bare = rf'((?!{spaces}")[^{mark}\r\n]*+|{spaces}"[^"\\{mark}\r\n]*+"[^"{mark}\r\n]++)'
    return re.compile(rf"(?:{quoted}|{bare})({mark}|\r\n|\n|\r)")


@cache
def _regular_pattern(delimiter: str) -> str:
    """For RE2: text in which each quote that opens a cell is closed at that cell's end."""
    mark = rf"\x{ord(delimiter):02x}"
    spaces = "[" + " \t".replace(delimiter, "") + "]*"
    cell = rf'"(?:[^"]|"")*"|{spaces}(?:[^" \t{mark}\r\n][^{mark}\r\n]*)?'
    return rf"\A(?:(?:{cell})[{mark}\r\n])*\z"


def split_rows(text: str, delimiter: str) -> Iterator[tuple[list[str], int]]:
    """Each row's cells and where it ends, up to the first row that is unfinished or broken."""
    match, position = _cell_pattern(delimiter).match, 0
    cells: list[str] = []
    while True:
        if not cells and (line := _LINE_WITHOUT_QUOTES.match(text, position)):
            position = line.end()
            yield line[1].split(delimiter), position
            continue
        if not (found := match(text, position)):
            return
        quoted, bare, end = found.groups()
        cells.append(bare if quoted is None else quoted.replace('""', '"'))
        position = found.end()
        if end in _LINE_ENDS:
            yield cells, position
            cells = []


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
        self.source = source
        self.delimiter = delimiter
        self.width = width
        self.row = first_row

    def blocks(self, chunks: Iterator[bytes]) -> Blocks:
        rest = b""
        for chunk in chunks:
            content = rest + chunk
            # A carriage return at the very end may be half of a line end.
            end = max(content.rfind(b"\n"), content.rfind(b"\r", 0, -1)) + 1
            block, used = self._regular(content, end) or self._irregular(content[:end])
            yield block
            rest = content[used:]
            if len(rest) > self.source.limits.max_row_bytes:
                break
        if rest:
            raise _unreadable(rest, self.row, self.source)

    def _regular(self, content: bytes, end: int) -> tuple[Block, int] | None:
        if b'"' in content:
            end = _outside_quotes(content, end)
            text = pa.array([content[:end]], pa.binary())
            if not pc.match_substring_regex(text, _regular_pattern(self.delimiter))[0].as_py():
                return None
        # pyarrow gives each empty line a full row of cells, so it is kept from long runs of them.
        lines = max(count_byte(content, b"\n"), count_byte(content, b"\r"))
        if not end or lines * self.width > 4 * len(content):
            return None
        names = [str(position) for position in range(self.width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(content)[:end]),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=end + 1),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        named = len(self.source.names)
        if any(pc.max(pc.binary_length(column)).as_py() for column in columns[named:]):
            return None
        self.row += table.num_rows
        return Block(np.arange(self.row - table.num_rows, self.row), columns[:named]), end

    def _irregular(self, content: bytes) -> tuple[Block, int]:
        text, used = content.decode(), 0
        width = len(self.source.names)
        # A row may lack the header's unnamed last cells, but is not padded out of all proportion.
        needed = max(extent(self.source.names), width // 4)
        rows, numbers = [], []
        for cells, used in split_rows(text, self.delimiter):  # noqa: B007
            if length := extent(cells):
                if length > width or len(cells) < needed:
                    raise self._ragged(cells)
                rows.append(cells[:width] + [""] * (width - len(cells)))
                numbers.append(self.row)
            self.row += 1
        columns = [pa.array([cells[at] for cells in rows], pa.string()) for at in range(width)]
        return Block(np.array(numbers, dtype=np.int64), columns), len(text[:used].encode())

    def _ragged(self, cells: list[str]) -> InputError:
        width = len(self.source.names)
        advice = (
            f"put quotes around a cell that holds {show(self.delimiter)}"
            if len(cells) > width
            else "complete or remove the row"
        )
        return InputError(
            f"row {self.row} has {len(cells)} cell{'s' * (len(cells) != 1)} where the header has "
            f"{width}: {show(self.delimiter.join(cells))}; {advice}, or set the option delimiter "
            "or header_row"
        )


def _outside_quotes(content: bytes, end: int) -> int:
    """Step back from a line end that is inside quotes to one that is not, if one is near."""
    quotes, cut = count_byte(content[:end], b'"'), end
    for _ in range(100):
        if quotes % 2 == 0:
            return cut
        earlier = content.rfind(b"\n", 0, cut - 1) + 1
        if not earlier:
            break
        quotes, cut = quotes - content.count(b'"', earlier, cut), earlier
    return end
