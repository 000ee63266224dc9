"""What every format hands to the reader."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fagtb.errors import InputError, show
from fagtb.tables.options import ReadOptions, TableLimits

# In a column of mixed types, this goes before each value that the file itself stores as a number
# or a boolean. No text can be mistaken for one, since NUL is refused in text.
NATIVE = "\0"
EXACT_IN_FLOAT = 2**53


class Block(NamedTuple):
    """Some rows. A column holds strings, or the file's own numbers, booleans or times."""

    rows: NDArray[np.int64]  # each row's number, as the user would count it in the file
    columns: Sequence[pa.Array]


class Doubt(NamedTuple):
    """A sign that the table was not found where it is. It explains faults in these rows."""

    message: str
    rows: range = range(0)


@dataclass
class Source:
    """One reading of a file: what the caller asked for, and what the format has found so far."""

    options: ReadOptions
    limits: TableLimits
    is_needed: Callable[[str], bool]
    missing: Collection[str] = ()  # the caller's spellings, in lower case
    file_bytes: int = 0
    names: list[str] = field(default_factory=list)  # JSON's may grow from block to block
    keeps_types: bool = False  # the format has numbers of its own, so its strings are not numbers
    read_as: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)

    def doubt_at(self, row: int) -> str:
        return next((doubt.message for doubt in self.doubts if row in doubt.rows), "")

    def check_decoded(self, size: int) -> None:
        self.limits.check_decoded(size, self.file_bytes)

    def empty(self, fault: str) -> InputError:
        if self.options.skip_rows or self.options.skip_footer:
            fault += ", apart from what the options skip_rows and skip_footer leave out"
        return InputError(fault)

    def footer_advice(self, rows: int) -> str:
        """For a row that is the first of so many at the end of what was read."""
        rows += self.options.skip_footer
        return f"if the table ends above it, set the option skip_footer to {rows}"


Blocks = Iterator[Block]


def block_scale(columns: int) -> int:
    """How many times larger a wide table's blocks are, as each column has a fixed cost in each."""
    return min(1 + columns // 128, 8)


def place(row: int, column: str) -> str:
    return f"row {row}, column {show(column)}"


def column_of(cells: Sequence[Any]) -> pa.Array:
    """Python strings, numbers, booleans and Nones as a block's column."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str}:
        return pa.array(cells, pa.string())
    if kinds == {bool}:
        return pa.array(cells, pa.bool_())
    if kinds <= {int, float}:
        try:
            return pa.array(cells, pa.int64() if kinds == {int} else pa.float64())
        except (OverflowError, pa.ArrowInvalid):
            pass  # an integer that would be rounded
    return pa.array(map(_marked, cells), pa.string())


def _marked(cell: object) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    return None if cell != cell else NATIVE + str(cell).lower()  # only NaN differs from itself
