"""From a file's first bytes to the module that reads it."""

import gzip
import os
import re
import zlib
from collections.abc import Callable, Generator
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO

from fagtb.errors import InputError
from fagtb.tables.formats.decoding import unicode_form, utf8_chunks
from fagtb.tables.formats.delimited import read_delimited
from fagtb.tables.formats.lines import without_skipped
from fagtb.tables.formats.parquet import read_parquet
from fagtb.tables.formats.records import read_records
from fagtb.tables.formats.source import Block, Blocks, Source
from fagtb.tables.formats.xls import read_xls
from fagtb.tables.formats.xlsx import read_xlsx

_GZIP = b"\x1f\x8b"
_NOT_TABLES = {
    rb"\x1f\x8b": "gzip inside gzip",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "compressed, but not with gzip",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"ARROW1\0": "an Arrow or Feather file",
    rb"SQLite format 3\0": "an SQLite database",
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table)[\s>]": "an HTML or XML document",
}
# A comment or a code fence above JSON is an error, but one to be reported as JSON's.
_JSON_START = re.compile(
    rb'(?:(?:#|//|```).*+\s*+(?=\[?\s*+\{\s*"))?\s*+(?:\{\s*["}]|\[\s*(?:[\[\]{"]|-?[\d.]+\s*[,\]]|null|$))'
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_COPY_BYTES = 2**20
_BINARY_READERS = {"parquet": read_parquet, "xlsx": read_xlsx, "xls": read_xls}
# The options that only some formats have a use for.
_FORMATS_OF = {
    "sheet": ("xlsx", "xls"),
    "delimiter": ("csv",),
    "encoding": ("csv", "json"),
    "header_row": ("csv", "xlsx", "xls"),
}


def read_blocks(path: str | os.PathLike[str], source: Source) -> Generator[Block]:
    limits = source.limits
    with open(path, "rb") as file, SpooledTemporaryFile(_COPY_BYTES) as copy:
        source.file_bytes = os.fstat(file.fileno()).st_size
        limits.check_bytes(source.file_bytes)
        if file.peek(2).startswith(_GZIP):
            source.read_as["compression"] = "gzip"
            packed = file.tell if file.seekable() else copy.tell
            try:
                with gzip.open(file) as expanded:
                    _copy(expanded, copy, lambda size: limits.check_decoded(size, packed()))
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise InputError(f"the gzip file is cut short or damaged: {error}") from None
            yield from _read(copy, source)
        elif file.seekable():
            yield from _read(file, source)
        else:
            _copy(file, copy, limits.check_bytes)
            yield from _read(copy, source)
    format = source.read_as["format"]
    for option, formats in _FORMATS_OF.items():
        if getattr(source.options, option) is not None and format not in formats:
            source.warnings.append(f"the option {option} was ignored, since the file is {format}")


def _copy(file: IO[bytes] | gzip.GzipFile, copy: IO[bytes], check: Callable[[int], None]) -> None:
    while chunk := file.read(_COPY_BYTES):
        check(copy.tell() + len(chunk))
        copy.write(chunk)
    copy.seek(0)


def _read(file: IO[bytes], source: Source) -> Blocks:
    head = file.read(512)
    file.seek(0)
    if not head:
        raise InputError("the file is empty")
    for signature, what in _NOT_TABLES.items():
        if re.match(signature, head):
            raise InputError(f"the file is {what}; save it as CSV, xlsx, Parquet or JSON")
    format = source.options.format or _binary_format(head)
    if format is not None and format in _BINARY_READERS:
        source.read_as["format"] = format
        return _BINARY_READERS[format](file, source)
    controls = _CONTROL.findall(head.decode(unicode_form(head), "replace"))
    if len(controls) > max(2, len(head) / 32) and not source.options.encoding:
        raise InputError("the file is binary data, not CSV, xlsx, Parquet or JSON")
    chunks = without_skipped(utf8_chunks(file, source), source.options)
    first = next(chunks, b"")
    source.read_as["format"] = format = format or ("json" if _JSON_START.match(first) else "csv")
    read = read_records if format == "json" else read_delimited
    return read(chain([first], chunks), source)


def _binary_format(head: bytes) -> str | None:
    # A CSV's first column may be called PAR1, but no control character follows it there.
    if re.match(rb"PAR1[\x00-\x08\x0e-\x1f]", head):
        return "parquet"
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        return "xls"
    return "xlsx" if head.startswith((b"PK\x03\x04", b"PK\x05\x06")) else None
