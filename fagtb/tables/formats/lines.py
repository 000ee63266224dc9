"""Leaving out the first and last lines of a text."""

from collections.abc import Iterator
from itertools import chain

from fagtb.errors import LimitError
from fagtb.tables.options import ReadOptions

# What a line may hold and still look empty in a spreadsheet.
BLANK = b" \t\r\n,;|\x1a"
_MOST_HELD_BYTES = 2**25


def without_skipped(chunks: Iterator[bytes], options: ReadOptions) -> Iterator[bytes]:
    if options.skip_footer:
        chunks = _without_last(chunks, options.skip_footer)
    return _first_emptied(chunks, options.skip_rows) if options.skip_rows else chunks


def _first_emptied(chunks: Iterator[bytes], count: int) -> Iterator[bytes]:
    """Empty lines take their place, so that every row keeps its number."""
    left, last = count, b""
    for chunk in chunks:
        # Of an unfinished line only the last byte matters: it may be half of a line end.
        lines = (last + chunk).splitlines(keepends=True)
        if len(lines) > left:
            return chain([b"\n" * count + b"".join(lines[left:])], chunks)
        if lines:
            left, last = left - len(lines) + 1, lines[-1][-1:]
    return iter(())


def _without_last(chunks: Iterator[bytes], count: int) -> Iterator[bytes]:
    """Blank lines at the very end are not counted, since people cannot see them."""
    held = b""
    for chunk in chunks:
        held += chunk
        if cut := sum(map(len, held.rstrip(BLANK).splitlines(keepends=True)[:-count])):
            yield held[:cut]
            held = held[cut:]
        if len(held) > _MOST_HELD_BYTES:
            raise LimitError(
                f"the lines that skip_footer leaves out are past the limit of "
                f"{_MOST_HELD_BYTES:,} bytes"
            )
