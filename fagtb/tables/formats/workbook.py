"""Excel workbooks. calamine holds a sheet in memory whole, so its size is checked first."""

import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any
from xml.parsers import expat

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from fagtb.errors import InputError, LimitError, show, show_all
from fagtb.tables.formats.grid import SAMPLE_ROWS, data_rows, take_header
from fagtb.tables.formats.source import EXACT_IN_FLOAT, Block, Blocks, Source, column_of, place
from fagtb.tables.options import TableLimits
from fagtb.values import find_column

_BLOCK_CELLS = 100_000
# What the workbook's XML, and the text in its cells, may come to for each cell that is allowed.
_BYTES_PER_CELL = 80
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, expat.ExpatError, CalamineError),
    *(RuntimeError, ValueError, LookupError, OverflowError),
)


def read_workbook(file: IO[bytes], source: Source) -> Blocks:
    try:
        _check_size(file, source.limits)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _choose_sheet(workbook, source)
        yield from _read_sheet(sheet, source)
    except BaseException as error:
        # A panic in calamine arrives as a BaseException whose class cannot be imported.
        damaged = isinstance(error, _DAMAGE) or type(error).__name__ == "PanicException"
        if isinstance(error, InputError) or not damaged:
            raise
        raise InputError(f"the workbook is cut short or damaged: {str(error)[:200]}") from None


def _choose_sheet(workbook: CalamineWorkbook, source: Source) -> CalamineSheet:
    names, wanted = workbook.sheet_names, source.options.sheet
    source.read_as["sheets"] = names
    if wanted is not None:
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        name = find_column(wanted, names) or numbered.get(wanted)
        if name is None:
            raise InputError(f"there is no sheet {show(wanted)}; the sheets are {show_all(names)}")
        return workbook.get_sheet_by_name(name)
    shown = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    sheets = (workbook.get_sheet_by_name(name) for name in shown)
    # A sheet of one row or one column is more likely a cover note than the table.
    chosen = max(
        (sheet for sheet in sheets if sheet.start is not None),
        key=lambda sheet: sheet.height > 1 and sheet.width > 1,
        default=None,
    )
    if chosen is None:
        raise InputError("the workbook is empty")
    if len(shown) > 1:
        source.warnings.append(
            f"the sheet {show(chosen.name)} was read; the option sheet chooses among "
            f"{show_all(names)}"
        )
    return chosen


def _read_sheet(sheet: CalamineSheet, source: Source) -> Blocks:
    source.read_as["sheet"] = sheet.name
    if sheet.start is None:
        raise InputError(f"the sheet {show(sheet.name)} is empty")
    rows = ([_cell(cell) for cell in row] for row in sheet.iter_rows())
    # calamine gives the empty rows above the first cell too.
    sample = list(islice(rows, sheet.start[0] + SAMPLE_ROWS + (source.options.header_row or 0)))
    texts = [["" if cell is None else str(cell) for cell in row] for row in sample]
    used = take_header(texts, source)
    return data_rows(_blocks(chain(sample[used:], rows), used + 1, source.names), source)


def _blocks(rows: Iterator[list[Any]], first_row: int, names: list[str]) -> Blocks:
    while some := list(islice(rows, _BLOCK_CELLS // len(names) + 1)):
        columns = list(zip(*some, strict=True))
        for name, cells in zip(names, columns, strict=True):
            for row, cell in enumerate(cells, first_row):
                if isinstance(cell, str) and "\0" in cell:
                    raise InputError(f"{place(row, name)} has a NUL character")
        numbers = np.arange(first_row, first_row + len(some))
        yield Block(numbers, [column_of(cells) for cells in columns])
        first_row += len(some)


def _cell(cell: object) -> object:
    if isinstance(cell, float):
        # A workbook has no integers of its own.
        return int(cell) if cell.is_integer() and abs(cell) <= EXACT_IN_FLOAT else cell
    return cell if isinstance(cell, int) else str(cell) or None


def _check_size(file: IO[bytes], limits: TableLimits) -> None:
    most_bytes = min(limits.max_bytes, limits.max_workbook_cells * _BYTES_PER_CELL)
    with zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        if not any(name.lower().endswith("workbook.xml") for name in names):
            raise InputError(
                "the file is a zip archive but not an xlsx workbook; unpack it, or save it as "
                "CSV or xlsx"
            )
        parts = archive.infolist()
        if sum(part.file_size for part in parts) > most_bytes:
            raise _too_large(f"{most_bytes:,} bytes once decompressed")
        census = _Census(limits.max_workbook_cells, most_bytes)
        for part in sorted(parts, key=lambda part: "sharedstrings" not in part.filename.lower()):
            with archive.open(part) as content:
                # Reading to the end also checks that the part is as long as it claims to be.
                census.count(content)


def _too_large(limit: str) -> LimitError:
    return LimitError(f"the workbook is past the limit of {limit}; save it as CSV or Parquet")


class _Census:
    """Counts what calamine would allocate.

    That is every cell of the rectangle around a sheet's values, however few they are, and a copy
    of a shared string for each cell that uses it.
    """

    def __init__(self, most_cells: int, most_bytes: int) -> None:
        self.most_cells, self.most_bytes = most_cells, most_bytes
        self.string_lengths: list[int] = []
        self.text_bytes = 0

    def count(self, content: IO[bytes]) -> None:
        self.row = self.column = self.height = self.width = 0
        self.in_string = self.is_shared = False
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.CharacterDataHandler = self._text
        parser.StartDoctypeDeclHandler = self._refuse_doctype
        is_xml = None
        while chunk := content.read(2**20):
            if is_xml is None:
                is_xml = content.name.lower().endswith(".xml") or b"sheetData" in chunk
            if is_xml:
                parser.Parse(chunk)

    def _refuse_doctype(self, *_: object) -> None:
        raise ValueError("its XML has a document type")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "c":
            self.is_shared = attributes.get("t") == "s"
            self.column += 1
            self._move_to(attributes.get("r", ""))
        elif tag in ("v", "is"):
            self.height, self.width = max(self.height, self.row), max(self.width, self.column)
            if self.height * self.width > self.most_cells:
                raise _too_large(f"{self.most_cells:,} cells in a sheet")
        elif tag == "row":
            self.row, self.column = self.row + 1, 0
            self._move_to(attributes.get("r", ""))
        elif tag == "si":
            self.in_string = True
            self.string_lengths.append(0)

    def _move_to(self, reference: str) -> None:
        letters = reference.rstrip("0123456789")
        if letters:
            self.column = 0
            for letter in letters[:8].upper():
                self.column = self.column * 26 + abs(ord(letter) - ord("A")) + 1
        if len(letters) < len(reference):
            self.row = int(reference[len(letters) :])

    def _text(self, text: str) -> None:
        if self.in_string:
            self.string_lengths[-1] += len(text)
        elif self.is_shared and text.isdigit():
            self.text_bytes += self.string_lengths[int(text)]
            if self.text_bytes > self.most_bytes:
                raise _too_large(f"{self.most_bytes:,} bytes of text")
