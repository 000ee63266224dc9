"""What every format hands to the reader."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fagtb.errors import show
from fagtb.tables.options import ReadOptions, TableLimits

# In a column of mixed types, this goes before each value that the file itself stores as a number
# or a boolean. No text can be mistaken for one, since NUL is refused in text.
NATIVE = "\0"
EXACT_IN_FLOAT = 2**53


class Block(NamedTuple):
    """Some rows. A column holds strings, or the file's own numbers, booleans or times."""

    rows: NDArray[np.int64]  # each row's number, as the user would count it in the file
    columns: Sequence[pa.Array]


@dataclass
class Source:
    """One reading of a file: what the caller asked for, and what the format has found so far."""

    options: ReadOptions
    limits: TableLimits
    is_needed: Callable[[str], bool]
    names: list[str] = field(default_factory=list)  # JSON's may grow from block to block
    keeps_types: bool = False  # the format has numbers of its own, so its strings are not numbers
    read_as: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


Blocks = Iterator[Block]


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
