"""What a caller can say about a file, and how large a file may be."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from fagtb.errors import LimitError, show
from fagtb.parsing.dates import DateOrder
from fagtb.parsing.numerals import DecimalMark

_MARK_NAMES = {
    "comma": ",",
    "point": ".",
    "dot": ".",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "pipe": "|",
    "space": " ",
}
_FORMAT_NAMES = {"tsv": "csv", "jsonl": "json", "ndjson": "json"}
# Python counts these as text encodings, but no file is saved in them.
_NOT_FILE_ENCODINGS = {"idna", "punycode", "raw-unicode-escape", "unicode-escape", "undefined"}
# Up to this size a file is quick to read, however small it was packed.
_ANY_EXPANSION_BYTES = 2**27


class ReadOptions(BaseModel):
    """Each option replaces one thing that the reader would otherwise work out from the file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal["csv", "xlsx", "xls", "parquet", "json"] | None = Field(
        None, description="The file's format; csv covers TSV, and json covers JSON Lines."
    )
    sheet: str | None = Field(None, description="A workbook's sheet, by name or number from 1.")
    delimiter: str | None = Field(
        None, description="The character between cells, or comma, semicolon, tab, pipe or space."
    )
    encoding: str | None = Field(None, description="The text encoding, such as cp1250.")
    decimal: DecimalMark | None = Field(None, description="The decimal mark: point or comma.")
    date_order: DateOrder | None = Field(None, description="How to read 01/02/2024.")
    latest_year: int | None = Field(
        None, ge=1000, le=9999, description="The last year that two digits can mean; else 2068."
    )
    skip_rows: int = Field(0, ge=0, le=100_000, description="Lines to leave out at the start.")
    skip_footer: int = Field(0, ge=0, le=100_000, description="Lines to leave out at the end.")
    header_row: int | None = Field(
        None, ge=0, le=1000, description="The row of column names, from 1; 0 if there is none."
    )
    missing: list[str] = Field(
        default_factory=list, description="More spellings of a missing value, in any column."
    )
    text_columns: list[str] = Field(
        default_factory=list, description="Columns to keep as text, whatever they look like."
    )

    @field_validator("format", mode="before")
    @classmethod
    def _format_by_name(cls, value: object) -> object:
        return _FORMAT_NAMES.get(value.lower(), value.lower()) if isinstance(value, str) else value

    @field_validator("delimiter", "decimal", mode="before")
    @classmethod
    def _mark_by_name(cls, value: object) -> object:
        return _MARK_NAMES.get(value.lower(), value) if isinstance(value, str) else value

    @field_validator("missing", "text_columns", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value is not None and (len(value) != 1 or not value.isascii() or value in '"\r\n\0'):
            raise ValueError("must be one ASCII character, other than a quote or a line end")
        return value

    @field_validator("header_row")
    @classmethod
    def _not_skipped(cls, value: int | None, info: ValidationInfo) -> int | None:
        skipped = info.data.get("skip_rows", 0)
        if value is not None and 1 < value <= skipped:
            raise ValueError(
                f"row {value} is one of the {skipped} that skip_rows leaves out; rows are counted "
                "from the top of the file"
            )
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        if value is None:
            return None
        try:
            name = codecs.lookup(value).name
            if name not in _NOT_FILE_ENCODINGS and "a".encode(name):
                return name
        except (LookupError, ValueError):
            pass
        raise ValueError(f"{show(value)} is not a text encoding; try utf-8, utf-16 or cp1252")


@dataclass(frozen=True)
class TableLimits:
    """Past any of these the reader stops with a `LimitError`."""

    max_bytes: int = 4 * 2**30  # of the file, and again once it is decoded
    max_rows: int = 100_000_000
    max_columns: int = 2_000
    max_cell_length: int = 32_767  # characters, as in Excel
    max_row_bytes: int = 2**20
    max_workbook_cells: int = 5_000_000  # a sheet is held in memory whole
    max_cells: int | None = None
    max_expansion: int | None = None  # the decoded size over the file's own
    names: Mapping[str, str] = field(default_factory=dict)  # the setting behind a limit

    def check_bytes(self, size: int, what: str = "the file") -> None:
        if size > self.max_bytes:
            raise self._past("max_bytes", f"{what} is larger than", "bytes")

    def check_decoded(self, size: int, packed: int, what: str = "the file") -> None:
        """`size` bytes have come out of `packed` ones.

        The ratio refuses at once what would take minutes to reach `max_bytes`.
        """
        what += ", once decompressed,"
        self.check_bytes(size, what)
        if self.max_expansion and size > max(_ANY_EXPANSION_BYTES, self.max_expansion * packed):
            raise self._past("max_expansion", f"{what} is larger than", "times its own size")

    def check_rows(self, rows: int) -> None:
        if rows > self.max_rows:
            raise self._past("max_rows", "the table has more than", "rows")

    def check_columns(self, columns: int) -> None:
        if columns > self.max_columns:
            raise self._past("max_columns", "the table has more than", "columns")

    def check_cells(self, cells: int) -> None:
        if self.max_cells and cells > self.max_cells:
            raise self._past("max_cells", "the table has more than", "cells")

    def too_long(self, what: str) -> LimitError:
        return self._past("max_cell_length", f"{what} is longer than", "characters")

    def _past(self, limit: str, cause: str, unit: str) -> LimitError:
        setting = f" ({self.names[limit]})" if limit in self.names else ""
        return LimitError(f"{cause} the limit of {getattr(self, limit):,} {unit}{setting}")
