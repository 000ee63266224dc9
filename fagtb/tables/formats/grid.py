"""Finding the table among what people put around it in a CSV file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fagtb.errors import InputError, show
from fagtb.parsing.dates import looks_like_time
from fagtb.parsing.numerals import MISSING_WORDS, is_infinity, numeral
from fagtb.tables.formats.source import Block, Blocks, Doubt, Source, place
from fagtb.values import clean_text

SAMPLE_ROWS = 40
MOST_FOOTER_ROWS = 10

_MOST_NOTE_ROWS = 12
_UNIT = re.compile(r"[-%$€£¥]|\[\D{1,12}\]|\(\D{1,12}\)")
_TOTAL = re.compile(r"(?:grand )?totals?:?|sum:?", re.IGNORECASE)
_SUMMARY = re.compile(r"(?:grand |sub-?)?(?:totals?|sum|average|mean)\b", re.IGNORECASE)


def filled(cells: Sequence[str]) -> int:
    return len(cells) - [*map(str.strip, cells)].count("")


def extent(cells: Sequence[str]) -> int:
    """How many cells there are up to the last one that is not blank."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """The commonest number of cells in a row that is not blank, and how many rows have it."""
    widths = Counter(len(cells) for cells in rows if any(map(str.strip, cells)))
    return max(widths.items(), key=lambda entry: entry[::-1], default=(0, 0))


def sample_rows(source: Source) -> int:
    """How many of a file's first rows `take_header` needs."""
    return SAMPLE_ROWS + max(source.options.header_row or 0, source.options.skip_rows)


def take_header(rows: Sequence[Sequence[str]], source: Source) -> int:
    """Name the source's columns from a file's first rows, and return how many rows that used."""
    width, _ = usual_width(rows)
    if not width:
        raise source.empty("the file is empty")
    number = source.options.header_row
    if number == 1:
        number += source.options.skip_rows
    if number is None:
        number = _find_header(rows, width, source) + 1
    elif number and (number > len(rows) or not filled(rows[number - 1])):
        raise InputError(f"the option header_row is {number}, but that row is empty")
    source.limits.check_columns(len(rows[number - 1]) if number else width)
    source.names += rows[number - 1] if number else (f"column_{n + 1}" for n in range(width))
    source.read_as["header_row"] = number
    below = (
        [cell.strip() for cell in rows[number] if cell.strip()] if 0 < number < len(rows) else []
    )
    if below and len(source.names) > 1 and all(map(_UNIT.fullmatch, below)):
        source.warnings.append(f"row {number + 1} holds only units or dashes, so it was skipped")
        return number + 1
    if not source.options.header_row:
        _doubt_first_row(rows, number, source)
    return number


def _doubt_first_row(rows: Sequence[Sequence[str]], header: int, source: Source) -> None:
    """A first row of data with words above all the numbers is more likely names, or a note."""
    body = [(number, row) for number, row in enumerate(rows[header:], header + 1) if filled(row)]
    if len(body) < 2 or _data_in(body[0][1]):
        return
    (number, first), below = body[0], [row for _, row in body[1:MOST_FOOTER_ROWS]]

    def values(cells: Sequence[str]) -> list[str]:
        texts = ((cell, cell.strip().lower()) for cell in cells)
        return [
            cell
            for cell, text in texts
            if text not in MISSING_WORDS and text not in source.missing and not is_infinity(text)
        ]

    columns = zip(source.names, first, zip_longest(*below, fillvalue=""), strict=False)
    typed = [
        (name, cell)
        for name, cell, column in columns
        if (found := values(column)) and len(_data_in(found)) == len(found)
    ]
    words = [(name, cell) for name, cell in typed if values([cell])]
    if words and (len(words) > len(typed) / 2 or not header):
        advice = (
            f"if that row holds the column names, set the option header_row to {number}"
            if header
            else f"if that row is not data, set the option skip_rows to {number}"
        )
        if header and len(words) == 1:
            advice += "; otherwise correct the value, or list it in the option missing"
        name, word = max(words, key=lambda pair: bool(pair[0].strip()))
        message = f"{place(number, name)} has {show(word)} above numbers or dates; {advice}"
        source.doubts.append(Doubt(message, range(header or number, number + 1)))


def _find_header(rows: Sequence[Sequence[str]], width: int, source: Source) -> int:
    counts = [filled(cells) for cells in rows]
    most = max(count for cells, count in zip(rows, counts, strict=True) if len(cells) == width)
    header = next(index for index, count in enumerate(counts) if count > most / 2)
    later = (
        index for index in range(header + 1, len(rows))[:_MOST_NOTE_ROWS] if counts[index] >= most
    )
    header = next((index for index in later if _follows_notes(rows, index)), header)
    above = [index for index in range(header) if counts[index]]
    data = _data_in(rows[header])
    no_names = "if the file has no names, set the option header_row to 0" + (
        f" and skip_rows to {header}" if above else ""
    )
    if data and header - 1 in above:
        if len(rows[header - 1]) == width and not rows[header - 1][0].strip():
            return header - 1  # pandas leaves its index without a name
        raise InputError(
            f"row {header} has too few cells to name the columns, and row {header + 1} has "
            f"{show(data[0])}, which looks like data; {no_names}; otherwise set the option "
            "header_row or delimiter"
        )
    if data and (len(data) > counts[header] / 3 or len(data) > 2):
        source.warnings.append(
            f"row {header + 1} was taken for the column names, but has {show(data[0])}; {no_names}"
        )
    elif above:
        source.warnings.append(
            f"row {header + 1} was taken for the column names and what is above it was skipped; "
            "if that is wrong, set the option header_row"
        )
    return header


def _follows_notes(rows: Sequence[Sequence[str]], index: int) -> bool:
    """Whether a row is the header, though a title or notes above it are nearly as wide."""
    cells, notes = rows[index], [row for row in rows[:index] if filled(row)]
    if _data_in(cells) or any(cell.strip().lower() in MISSING_WORDS for cell in cells if cell):
        return False
    set_apart = not filled(rows[index - 1])
    over_data = any(map(_data_in, rows[index + 1 : index + 3]))
    if max(map(extent, notes)) < extent(cells):
        return set_apart or (over_data and max(map(len, notes)) < len(cells))
    return set_apart and over_data and (len(notes) == 1 or bool(_data_in(notes[0])))


def _data_in(cells: Sequence[str]) -> list[str]:
    return [cell for cell in map(clean_text, cells) if numeral(cell) or looks_like_time(cell)]


def data_rows(blocks: Blocks, source: Source) -> Blocks:
    """The blocks less their empty rows, repeats of the header and a last row of totals."""
    names = [name.strip() for name in source.names]
    previous, repeated = None, False
    for block in blocks:
        block = _without(block, _rows_equal_to(block, [""] * len(names)))
        repeats = _rows_equal_to(block, names) if len(names) > 1 else np.zeros(0, dtype=bool)
        if repeats.any() and not repeated:
            repeated = True
            source.warnings.append(
                f"row {block.rows[repeats][0]} repeats the column names; such rows were skipped"
            )
        block = _without(block, repeats)
        if len(block.rows):
            if previous:
                yield previous
            previous = block
    if previous:
        table = _without_totals(previous, source)
        _doubt_last_rows(table, int(previous.rows[-1]), source)
        yield table


def _rows_equal_to(block: Block, cells: Sequence[str]) -> NDArray[np.bool_]:
    equal = np.ones(len(block.rows), dtype=bool)
    for column, cell in zip(block.columns, cells, strict=True):
        if pa.types.is_string(column.type):
            same = pc.equal(pc.utf8_trim_whitespace(column), cell).fill_null(not cell)
        else:
            same = pc.and_(column.is_null(), not cell)
        equal &= same.to_numpy(zero_copy_only=False)
        if not equal.any():
            break
    return equal


def _without(block: Block, unwanted: NDArray[np.bool_]) -> Block:
    if not unwanted.any():
        return block
    keep = pa.array(~unwanted)
    return Block(block.rows[~unwanted], [column.filter(keep) for column in block.columns])


def _without_totals(block: Block, source: Source) -> Block:
    """A last row is one of totals if it says so, alone in its column, and has only numbers else."""
    last = [column[-1].as_py() for column in block.columns]
    words = [
        position
        for position, cell in enumerate(last)
        if isinstance(cell, str) and cell.strip() and not numeral(cell.strip())
    ]
    if len(words) != 1 or len(last) < 2 or len(block.rows) < 3:
        return block
    label = last[words[0]]
    if (
        not _TOTAL.fullmatch(label.strip())
        or block.columns[words[0]][:-1].index(label).as_py() >= 0
    ):
        return block
    source.warnings.append(f"row {block.rows[-1]} says {show(label)}, so it was skipped")
    return _without(block, block.rows == block.rows[-1])


def _doubt_last_rows(block: Block, end: int, source: Source) -> None:
    """A row near the end that has a label such as Total, or a lone phrase, may be a footer."""
    start = max(len(block.rows) - MOST_FOOTER_ROWS, 1)
    rows = list(zip(*(column[start - 1 :].to_pylist() for column in block.columns), strict=True))
    cells = [[(at, cell) for at, cell in enumerate(row) if cell not in (None, "")] for row in rows]
    for offset, row in enumerate(cells[1:], 1):
        at, label = row[0] if row else (0, None)
        if not isinstance(label, str):
            continue
        is_note = " " in label.strip() and not _data_in([label]) and len(cells[offset - 1]) > 2
        is_note = is_note and all(len(later) == 1 for later in cells[offset:])
        is_summary = len(block.columns) > 1 and _SUMMARY.match(label.strip())
        position = start - 1 + offset
        if (is_note or is_summary) and block.columns[at].index(label).as_py() == position:
            number = int(block.rows[position])
            advice = source.footer_advice(end - number + 1)
            message = f"row {number} says {show(label)}, but was read as data; {advice}"
            source.doubts.append(Doubt(message, range(number, end + 1)))
            return
