"""xlsx workbooks. calamine holds a sheet in memory whole, so its size is checked first."""

import os
import zipfile
import zlib
from dataclasses import dataclass
from posixpath import basename
from typing import IO
from xml.parsers import expat

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fagtb.errors import InputError
from fagtb.tables.formats.grid import MOST_FOOTER_ROWS, sample_rows
from fagtb.tables.formats.source import Blocks, Doubt, Source
from fagtb.tables.formats.workbook import Sheet, choose_sheet, read_sheet, too_large

# What the workbook's XML, and the text in its cells, may come to for each cell that is allowed.
_BYTES_PER_CELL = 80
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, expat.ExpatError, CalamineError),
    *(RuntimeError, ValueError, LookupError, OverflowError),
)


def read_xlsx(file: IO[bytes], source: Source) -> Blocks:
    try:
        census = _take_census(file, source)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _choose(workbook, source)
        if doubt := census.uncalculated(sheet.name):
            source.doubts.append(Doubt(doubt))
        yield from read_sheet(sheet, source)
    except BaseException as error:
        # A panic in calamine arrives as a BaseException whose class cannot be imported.
        damaged = isinstance(error, _DAMAGE) or type(error).__name__ == "PanicException"
        if isinstance(error, InputError) or not damaged:
            raise
        raise InputError(f"the workbook is cut short or damaged: {str(error)[:200]}") from None


def _choose(workbook: CalamineWorkbook, source: Source) -> Sheet:
    def load(name: str) -> Sheet:
        sheet = workbook.get_sheet_by_name(name)
        top = sheet.start[0] if sheet.start else 0
        return Sheet(name, top, sheet.height, sheet.width, sheet.iter_rows)

    shown = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    return choose_sheet(workbook.sheet_names, shown, load, source)


def _take_census(file: IO[bytes], source: Source) -> "_Census":
    census = _Census(source)
    with zipfile.ZipFile(file) as archive:
        if not any(name.lower().endswith("workbook.xml") for name in archive.namelist()):
            raise InputError(
                "the file is a zip archive but not an xlsx workbook; unpack it, or save it as "
                "CSV or xlsx"
            )
        parts = archive.infolist()
        size = max(sum(part.file_size for part in parts), file.seek(0, os.SEEK_END))
        census.check_bytes(size, "once decompressed")
        # A sheet refers to the workbook's list of sheets, and to its strings.
        for part in sorted(parts, key=lambda part: not _is_shared(part.filename)):
            with archive.open(part) as content:
                # Reading to the end also checks that the part is as long as it claims to be.
                census.count(content)
    return census


def _is_shared(part: str) -> bool:
    return "sharedstrings" in part.lower() or part.lower().endswith("workbook.xml")


@dataclass
class _Formulas:
    """One sheet's formulas, and how many of them have a result saved."""

    count: int = 0
    saved: int = 0
    zeros: int = 0
    first_unsaved: str = ""


class _Census:
    """Counts what calamine would allocate, and the formulas that it would give no value for.

    It allocates every cell of the rectangle around a sheet's values, however few they are, and a
    copy of a shared string for each cell that uses it.
    """

    def __init__(self, source: Source) -> None:
        self.source, self.most_cells = source, source.limits.max_workbook_cells
        self.not_data = sample_rows(source) + MOST_FOOTER_ROWS + source.options.skip_footer
        self.string_lengths: list[int] = []
        self.text_bytes = self.next_check = 0
        self.sheet_ids: dict[str, str] = {}
        self.targets: dict[str, str] = {}
        self.formulas_by_part: dict[str, _Formulas] = {}
        self.calculates_on_load = False

    def check_bytes(self, size: int, what: str) -> None:
        self.source.check_decoded(size)
        if size > (most := self.most_cells * _BYTES_PER_CELL):
            raise too_large(f"{most:,} bytes {what}")

    def uncalculated(self, sheet: str) -> str:
        """Programs that write formulas leave their results out, or put 0 for each."""
        part = self.targets.get(self.sheet_ids.get(sheet, ""), "")
        found = self.formulas_by_part.get(part, _Formulas())
        if unsaved := found.count - found.saved:
            fault = (
                f"cell {found.first_unsaved} has a formula with no saved result, so it was read as "
                "missing" + f", as were {unsaved - 1:,} more" * (unsaved > 1)
            )
        elif self.calculates_on_load and 0 < found.count == found.zeros:
            fault = "every formula's saved result is 0, and the workbook is marked as uncalculated"
        else:
            return ""
        return f"{fault}; open the workbook in a spreadsheet program and save it again"

    def count(self, content: IO[bytes]) -> None:
        self.part = basename(content.name)
        self.row = self.column = self.height = self.width = self.filled_rows = self.last_filled = 0
        self.in_string = self.in_value = self.awaits_result = False
        self.cell: dict[str, str] = {}
        self.formulas = self.formulas_by_part[self.part] = _Formulas()
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.CharacterDataHandler = self._text
        parser.StartDoctypeDeclHandler = self._refuse_doctype
        is_xml = None
        while chunk := content.read(2**20):
            if is_xml is None:
                is_xml = self.part.lower().endswith((".xml", ".rels")) or b"sheetData" in chunk
            if is_xml:
                parser.Parse(chunk)

    def _refuse_doctype(self, *_: object) -> None:
        raise ValueError("its XML has a document type")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "c":
            self.cell, self.in_value, self.awaits_result = attributes, False, False
            self.column += 1
            self._move_to(attributes.get("r", ""))
        elif tag in ("v", "is"):
            self.in_value = True
            self.height, self.width = max(self.height, self.row), max(self.width, self.column)
            if self.height * self.width > self.most_cells:
                raise too_large(f"{self.most_cells:,} cells in a sheet")
            if self.awaits_result and self.cell.get("t") == "str":
                self._result("")  # text may be empty
        elif tag == "row":
            self.row, self.column, self.in_value = self.row + 1, 0, False
            self._move_to(attributes.get("r", ""))
        elif tag == "si":
            self.in_string = True
            self.string_lengths.append(0)
            if len(self.string_lengths) > self.most_cells:
                raise too_large(f"{self.most_cells:,} different texts")
        elif tag == "f" and self.column:
            formulas = self.formulas
            if formulas.count == formulas.saved:
                formulas.first_unsaved = self.cell.get("r", f"{self.column} of row {self.row}")
            formulas.count, self.awaits_result = formulas.count + 1, True
        else:
            self._other(tag, attributes)

    def _other(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "sheet":
            ids = (value for name, value in attributes.items() if name.endswith(":id"))
            self.sheet_ids[attributes.get("name", "")] = next(ids, "")
        elif tag == "Relationship" and self.part.lower() == "workbook.xml.rels":
            self.targets[attributes.get("Id", "")] = basename(attributes.get("Target", ""))
        elif tag == "calcPr":
            self.calculates_on_load = attributes.get("fullCalcOnLoad") in ("1", "true")
        elif tag == "extLst":
            self.column = 0  # what follows has formulas too, but not those of cells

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
            self.string_lengths[-1] += len(text.encode())
        elif self.in_value and not text.isspace():
            if self.awaits_result:
                self._result(text)
            if self.cell.get("t") == "s" and text.isdigit():
                self.text_bytes += self.string_lengths[int(text)]
                if self.text_bytes > self.next_check:
                    self.next_check = self.text_bytes + 2**16
                    self.check_bytes(self.text_bytes, "of text")
            # Of several sheets, the long one may not be the one that is read.
            if self.row != self.last_filled and len(self.sheet_ids) == 1:
                self.filled_rows, self.last_filled = self.filled_rows + 1, self.row
                self.source.limits.check_rows(self.filled_rows - self.not_data)

    def _result(self, text: str) -> None:
        self.formulas.saved += 1
        self.formulas.zeros += text == "0"
        self.awaits_result = False
