"""From a text file to UTF-8."""

import codecs
import json
from collections.abc import Iterator
from typing import IO

import numpy as np

from fagtb.errors import InputError, show
from fagtb.tables.formats.source import Source

CHUNK_BYTES = 2**21


def unicode_form(head: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, by the first four bytes.

    A statistical detector takes some short UTF-8 files for UTF-16, and would do so in silence.
    """
    return json.detect_encoding(head).removesuffix("-sig")


def utf8_chunks(file: IO[bytes], source: Source) -> Iterator[bytes]:
    """The file's text, free of NULs and of a byte-order mark. No chunk splits a character."""
    raw, line, first = file.read(CHUNK_BYTES), 1, True
    encoding = source.read_as["encoding"] = source.options.encoding or unicode_form(raw)
    decoder = codecs.getincrementaldecoder(encoding)()
    # UTF-8 and Windows-1252 agree until the first byte beyond ASCII, which tells them apart.
    undecided = encoding == "utf-8" and not source.options.encoding
    while True:
        try:
            text = decoder.decode(raw, final=not raw)
            chunk = (text.lstrip("\ufeff") if first else text).encode()
        except UnicodeError as error:
            content, at = (
                (error.object, error.start) if isinstance(error, UnicodeDecodeError) else (b"", 0)
            )
            if not (undecided and content[:at].isascii()):
                line += content[:at].decode(encoding, "replace").count("\n")
                raise InputError(
                    f"line {line} is not valid {encoding} ({getattr(error, 'reason', error)}); "
                    "save the file as UTF-8, or set the option encoding"
                ) from None
            encoding = source.read_as["encoding"] = "cp1252"
            raw, decoder, undecided = content, codecs.getincrementaldecoder(encoding)(), False
            sample = content[max(0, at - 12) : at + 12].decode(encoding, "replace")
            source.warnings.append(
                f"the file is not UTF-8, so it was read as Windows-1252, which gives "
                f"{show(sample)}; if that is wrong, set the option encoding"
            )
            continue
        if (nul := chunk.find(b"\0")) >= 0:
            line += chunk.count(b"\n", 0, nul)
            raise InputError(
                f"line {line} has a NUL byte, which text cannot hold; remove it, or set the "
                f"option encoding if the file is not {encoding}"
            )
        if not raw:
            return
        yield chunk
        line, first, undecided = (
            line + count_byte(chunk, b"\n"),
            False,
            undecided and text.isascii(),
        )
        raw = file.read(CHUNK_BYTES)


def count_byte(content: bytes, byte: bytes) -> int:
    """As `bytes.count`, but several times faster."""
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(byte)))
