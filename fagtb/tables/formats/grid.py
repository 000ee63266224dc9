"""Finding the table among what people put around it in a CSV file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fagtb.errors import InputError, show
from fagtb.parsing.dates import looks_like_time
from fagtb.parsing.numerals import MISSING_WORDS, numeral
from fagtb.tables.formats.source import Block, Blocks, Source

SAMPLE_ROWS = 40

_MOST_NOTE_ROWS = 12
_UNIT = re.compile(r"-|\[\D{1,12}\]|\(\D{1,12}\)")
_TOTAL = re.compile(r"(?:grand )?totals?:?|sum:?", re.IGNORECASE)


def filled(cells: Sequence[str]) -> int:
    return len(cells) - [*map(str.strip, cells)].count("")


def extent(cells: Sequence[str]) -> int:
    """How many cells there are up to the last one that is not blank."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """The commonest number of cells in a row that is not blank, and how many rows have it."""
    widths = Counter(len(cells) for cells in rows if any(map(str.strip, cells)))
    return max(widths.items(), key=lambda entry: entry[::-1], default=(0, 0))


def take_header(rows: Sequence[Sequence[str]], source: Source) -> int:
    """Name the source's columns from a file's first rows, and return how many rows that used."""
    width, _ = usual_width(rows)
    if not width:
        raise InputError("the file is empty")
    number = source.options.header_row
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
    return number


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
    if data and header - 1 in above:
        if len(rows[header - 1]) == width and not rows[header - 1][0].strip():
            return header - 1  # pandas leaves its index without a name
        raise InputError(
            f"row {header} has too few cells to name the columns, and row {header + 1} has "
            f"{show(data[0])}, which looks like data; set the option header_row or delimiter"
        )
    if data and (len(data) > counts[header] / 3 or len(data) > 2):
        source.warnings.append(
            f"row {header + 1} was taken for the column names, but has {show(data[0])}; if the "
            "file has no names, set the option header_row to 0"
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
    return [cell for cell in map(str.strip, cells) if numeral(cell) or looks_like_time(cell)]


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
        yield _without_totals(previous, source)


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
