"""From a file's first bytes to the module that reads it."""

import gzip
import os
import re
import zlib
from collections.abc import Generator
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO

from fagtb.errors import InputError
from fagtb.tables.formats.decoding import unicode_form, utf8_chunks
from fagtb.tables.formats.delimited import read_delimited
from fagtb.tables.formats.parquet import read_parquet
from fagtb.tables.formats.records import read_records
from fagtb.tables.formats.source import Block, Blocks, Source
from fagtb.tables.formats.workbook import read_workbook

_GZIP = b"\x1f\x8b"
_NOT_TABLES = {
    rb"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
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


def read_blocks(path: str | os.PathLike[str], source: Source) -> Generator[Block]:
    with open(path, "rb") as file, SpooledTemporaryFile(_COPY_BYTES) as copy:
        source.limits.check_bytes(os.fstat(file.fileno()).st_size)
        if file.peek(2).startswith(_GZIP):
            source.read_as["compression"] = "gzip"
            try:
                with gzip.open(file) as expanded:
                    _copy(expanded, copy, source, "the file, once decompressed,")
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise InputError(f"the gzip file is cut short or damaged: {error}") from None
            yield from _read(copy, source)
        elif file.seekable():
            yield from _read(file, source)
        else:
            _copy(file, copy, source, "the file")
            yield from _read(copy, source)


def _copy(file: IO[bytes] | gzip.GzipFile, copy: IO[bytes], source: Source, what: str) -> None:
    while chunk := file.read(_COPY_BYTES):
        source.limits.check_bytes(copy.tell() + len(chunk), what)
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
    if format in ("parquet", "xlsx"):
        source.read_as["format"] = format
        return read_parquet(file, source) if format == "parquet" else read_workbook(file, source)
    controls = _CONTROL.findall(head.decode(unicode_form(head), "replace"))
    if len(controls) > max(2, len(head) / 32) and not source.options.encoding:
        raise InputError("the file is binary data, not CSV, xlsx, Parquet or JSON")
    chunks = utf8_chunks(file, source)
    first = next(chunks, b"")
    source.read_as["format"] = format = format or ("json" if _JSON_START.match(first) else "csv")
    read = read_records if format == "json" else read_delimited
    return read(chain([first], chunks), source)


def _binary_format(head: bytes) -> str | None:
    # A CSV's first column may be called PAR1, but no control character follows it there.
    if re.match(rb"PAR1[\x00-\x08\x0e-\x1f]", head):
        return "parquet"
    return "xlsx" if head.startswith((b"PK\x03\x04", b"PK\x05\x06")) else None
