"""Checking a CSV file's quotes, since pyarrow passes over broken ones in silence."""

import re

import pyarrow as pa
import pyarrow.compute as pc


def whole_rows(content: bytes, delimiter: str) -> tuple[bytes, bytes]:
    """The leading rows that are complete, quoted as RFC 4180 has it, and what follows them."""
    # A carriage return at the very end may be half of a line end.
    end = max(content.rfind(b"\n"), content.rfind(b"\r", 0, -1)) + 1
    lines, rest = content[:end], content[end:]
    if b'"' not in lines:
        return lines, rest
    mark, space = rf"\x{ord(delimiter):02x}", "[" + " \t".replace(delimiter, "") + "]"
    bare = rf'{space}*(?:[^" \t{mark}\r\n][^{mark}\r\n]*)?'
    all_regular = rf'\A(?:(?:"(?:[^"]|"")*"|{bare})[{mark}\r\n])*\z'
    if pc.match_substring_regex(pa.array([lines], pa.binary()), all_regular)[0].as_py():
        return lines, rest

    # A cell with spaces around its quotes; one such as "Big" Jim; or else a broken one.
    opening, closing = rf'(?<![^{mark}\r\n]){space}*+"', rf"(?=[{mark}\r\n])"
    spaced, partly = rf'((?:[^"]++|"")*+)"{space}*+', rf'([^"\\{mark}\r\n]*+"[^"{mark}\r\n]++)'
    cells = rf"(?s){opening}(?:{spaced}{closing}|{partly}{closing}|.*)"
    lines = re.sub(cells.encode(), _requoted, lines)
    cell = rf'(?:"(?:[^"]++|"")*+"|{bare})'
    rows = re.match(rf"(?:(?:{cell}{mark})*+{cell}(?:\r\n?|\n))*+".encode(), lines)
    end = rows.end() if rows else 0
    return lines[:end], lines[end:] + rest


def _requoted(cell: re.Match[bytes]) -> bytes:
    if cell[1] is not None:
        return b'"%s"' % cell[1]
    return b'"%s"' % cell[0].replace(b'"', b'""') if cell[2] else cell[0]
