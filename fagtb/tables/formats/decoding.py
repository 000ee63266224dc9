"""From a text file in any encoding to UTF-8."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from fagtb.errors import InputError, show
from fagtb.tables.formats.source import Source

CHUNK_BYTES = 2**21

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")
_UTF8_LETTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe1-\xef][\x80-\xbf]{2}")
_ENCODED_SURROGATE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]")
_FALLBACK = "cp1252"


def utf8_chunks(file: IO[bytes], source: Source) -> Iterator[bytes]:
    """The file's text, free of NULs and of a byte-order mark. No chunk splits a character."""
    encoding = source.options.encoding or _detect(file, source)
    source.read_as["encoding"] = encoding
    file.seek(0)
    decoder = codecs.getincrementaldecoder(encoding)()
    line, first = 1, True
    while True:
        raw = file.read(CHUNK_BYTES)
        try:
            text = decoder.decode(raw, final=not raw)
            chunk = (text.lstrip("\ufeff") if first else text).encode()
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].decode(encoding, "replace").count("\n")
            raise _not_in_encoding(line, encoding, getattr(error, "reason", str(error))) from None
        if (nul := chunk.find(b"\0")) >= 0:
            line += chunk.count(b"\n", 0, nul)
            raise InputError(
                f"line {line} has a NUL byte, which text cannot hold; remove it, or set the "
                f"option encoding if the file is not {encoding}"
            )
        if not raw:
            return
        line, first = line + count_byte(chunk, b"\n"), False
        yield chunk


def count_byte(content: bytes, byte: bytes) -> int:
    """As `bytes.count`, but several times faster."""
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(byte)))


def _not_in_encoding(line: int, encoding: str, reason: str) -> InputError:
    return InputError(
        f"line {line} is not valid {encoding} ({reason}); save the file as UTF-8, or set the "
        "option encoding"
    )


def _detect(file: IO[bytes], source: Source) -> str:
    head = file.read(4096)
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    # Digits, separators and line ends leave a NUL in every other byte of UTF-16.
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 8 + 8 * min(even, odd) and not head.isspace():
        return "utf-16-le" if odd > even else "utf-16-be"
    if len(_CONTROL.findall(head)) > max(2, len(head) / 32):
        raise InputError("the file is binary data, not CSV, xlsx, Parquet or JSON")
    file.seek(0)
    sample = _first_foreign_text(file)
    if sample is None:
        return "utf-8"
    source.warnings.append(
        f"the file is not UTF-8, so it was read as Windows-1252, which gives {show(sample)}; "
        "if that is wrong, set the option encoding"
    )
    return _FALLBACK


def _first_foreign_text(file: IO[bytes]) -> str | None:
    """Text around the first byte that is not UTF-8; None if the file is to be read as UTF-8."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    valid_letters = 0
    while True:
        raw = file.read(CHUNK_BYTES)
        try:
            text = decoder.decode(raw, final=not raw)
        except UnicodeDecodeError as error:
            content, start = error.object, error.start
            if _ENCODED_SURROGATE.match(content, start):
                return None
            # Mostly UTF-8 means damaged or mixed, which reading it as UTF-8 will report.
            valid_letters += len(_UTF8_LETTER.findall(content))
            if valid_letters >= content.decode(errors="replace").count("\ufffd"):
                return None
            return content[max(0, start - 12) : start + 12].decode(_FALLBACK, "replace")
        if not raw:
            return None
        valid_letters += not text.isascii()
