"""Excel's old binary workbooks.

xlrd reads them, a sheet at a time and with one copy of each text. calamine would fill in every
sheet, and copy a text for each cell that has it, before any size could be checked.
"""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import IO

import xlrd

from fagtb.errors import InputError
from fagtb.tables.formats.source import Blocks, Source
from fagtb.tables.formats.workbook import Sheet, choose_sheet, read_sheet, too_large

# What the file may come to for each cell that is allowed.
_BYTES_PER_CELL = 20
_DAMAGE = (
    *(xlrd.XLRDError, xlrd.compdoc.CompDocError, struct.error, AssertionError, AttributeError),
    *(RuntimeError, ValueError, LookupError, ArithmeticError, TypeError),
)


def read_xls(file: IO[bytes], source: Source) -> Blocks:
    most_bytes = source.limits.max_workbook_cells * _BYTES_PER_CELL
    if file.seek(0, io.SEEK_END) > most_bytes:
        raise too_large(f"{most_bytes:,} bytes")
    file.seek(0)
    content = file.read()
    try:
        _check_short_streams(content)
        with xlrd.open_workbook(
            file_contents=content, logfile=io.StringIO(), on_demand=True, ragged_rows=True
        ) as book:
            names = book.sheet_names()
            # Only this list tells whether a sheet is hidden without loading it.
            states = zip(names, book._sheet_visibility, strict=False)
            shown = [name for name, hidden in states if not hidden]
            sheet = choose_sheet(names, shown, partial(_load, book, source), source)
        yield from read_sheet(sheet, source)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"the xls workbook is damaged, or has a password: {str(error)[:200]!a}"
        ) from None


def _check_short_streams(content: bytes) -> None:
    """xlrd would follow a small workbook's chain of sectors for ever, should it be a loop."""
    container, seen = xlrd.compdoc.CompDoc(content, logfile=io.StringIO()), set()
    for entry in container.dirlist:
        is_short = entry.tot_size < container.min_size_std_stream
        sector = entry.first_SID if is_short and entry.name.lower() in ("workbook", "book") else -1
        while sector >= 0:
            if sector in seen:
                raise ValueError("its sectors form a loop")
            seen.add(sector)
            sector = container.SSAT[sector]


def _load(book: xlrd.Book, source: Source, name: str) -> Sheet:
    sheet = book.sheet_by_name(name)
    book.unload_sheet(name)
    if sheet.nrows * sheet.ncols > (most := source.limits.max_workbook_cells):
        raise too_large(f"{most:,} cells in a sheet")
    top = next((row for row in range(sheet.nrows) if sheet.row_len(row)), 0)

    def rows() -> Iterator[list[object]]:
        for row in range(sheet.nrows):
            cells = zip(sheet.row_types(row), sheet.row_values(row), strict=True)
            padding = [""] * (sheet.ncols - sheet.row_len(row))
            yield [*(_value(kind, value, book.datemode) for kind, value in cells), *padding]

    return Sheet(name, top, sheet.nrows - top, sheet.ncols, rows)


def _value(kind: int, value: float, epoch: int) -> object:
    if kind == xlrd.XL_CELL_DATE:
        with suppress(OverflowError, ValueError):
            moment = xlrd.xldate_as_datetime(value, epoch)
            if 0 <= value < 1:
                return moment.time()
            return moment if value % 1 else moment.date()
    if kind == xlrd.XL_CELL_BOOLEAN:
        return bool(value)
    return "" if kind == xlrd.XL_CELL_ERROR else value
