"""What xlsx and xls workbooks share: choosing a sheet, and finding the table in it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from fagtb.errors import InputError, LimitError, show, show_all
from fagtb.tables.formats.grid import data_rows, sample_rows, take_header
from fagtb.tables.formats.source import (
    EXACT_IN_FLOAT,
    Block,
    Blocks,
    Source,
    block_scale,
    column_of,
    place,
)
from fagtb.values import find_column

_BLOCK_CELLS = 100_000
_BLOCK_CHARACTERS = 2**23

Row = list[Any]


class Sheet(NamedTuple):
    name: str
    top: int  # how many empty rows are above the first value
    height: int  # of the rectangle around the values
    width: int
    rows: Callable[[], Iterable[Sequence[object]]]  # from row 1, all equally long


def too_large(limit: str) -> LimitError:
    return LimitError(f"the workbook is past the limit of {limit}; save it as CSV or Parquet")


def choose_sheet(
    names: list[str], shown: list[str], load: Callable[[str], Sheet], source: Source
) -> Sheet:
    wanted = source.options.sheet
    source.read_as["sheets"] = names
    if wanted is not None:
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        name = find_column(wanted, names) or numbered.get(wanted)
        if name is None:
            raise InputError(f"there is no sheet {show(wanted)}; the sheets are {show_all(names)}")
        return load(name)
    chosen = None
    for sheet in map(load, shown):
        # A sheet of one row or one column is more likely a cover note than the table.
        if sheet.height > 1 and sheet.width > 1:
            chosen = sheet
            break
        chosen = chosen or (sheet if sheet.height else None)
    if chosen is None:
        raise InputError("the workbook is empty")
    if len(shown) > 1:
        source.warnings.append(
            f"the sheet {show(chosen.name)} was read; the option sheet chooses among "
            f"{show_all(names)}"
        )
    return chosen


def read_sheet(sheet: Sheet, source: Source) -> Blocks:
    source.read_as["sheet"] = sheet.name
    if not sheet.height:
        raise InputError(f"the sheet {show(sheet.name)} is empty")
    options, blank = source.options, [None] * sheet.width
    rows: Iterator[Row] = ([_cell(cell) for cell in row] for row in sheet.rows())
    rows = chain([blank] * options.skip_rows, islice(rows, options.skip_rows, None))
    if options.skip_footer:
        rows = _without_last(rows, options.skip_footer, blank)
    sample = list(islice(rows, sheet.top + sample_rows(source)))
    texts = [
        [] if row is blank else ["" if cell is None else str(cell) for cell in row]
        for row in sample
    ]
    used = take_header(texts, source)
    first = max(used, options.skip_rows)
    return data_rows(_blocks(chain(sample[first:], rows), first + 1, source.names), source)


def _without_last(rows: Iterator[Row], count: int, blank: Row) -> Iterator[Row]:
    """Empty rows at the very end are not counted."""
    held: deque[Row] = deque()
    for row in rows:
        held.append(blank if row == blank else row)
        while held[-1] is not blank and len(held) > count:
            yield held.popleft()


def _blocks(rows: Iterator[Row], first_row: int, names: list[str]) -> Blocks:
    while some := _some(rows, _BLOCK_CELLS * block_scale(len(names)) // len(names) + 1):
        columns = list(zip(*some, strict=True))
        for name, cells in zip(names, columns, strict=True):
            for row, cell in enumerate(cells, first_row):
                if isinstance(cell, str) and "\0" in cell:
                    raise InputError(f"{place(row, name)} has a NUL character")
        numbers = np.arange(first_row, first_row + len(some))
        yield Block(numbers, [column_of(cells) for cells in columns])
        first_row += len(some)


def _some(rows: Iterator[Row], most: int) -> list[Row]:
    some, characters = [], 0
    for row in islice(rows, most):
        some.append(row)
        characters += sum([len(cell) for cell in row if type(cell) is str])
        if characters > _BLOCK_CHARACTERS:
            break
    return some


def _cell(cell: object) -> object:
    if isinstance(cell, float):
        # A workbook has no integers of its own.
        return int(cell) if cell.is_integer() and abs(cell) <= EXACT_IN_FLOAT else cell
    return cell if isinstance(cell, int) else str(cell) or None
