"""Reading a column of values, so that an error says where it is."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from fagtb.errors import InputError, show

T = TypeVar("T")

# Names a record, by its position, as its sender would look for it.
Place = Callable[[int], str]


def record_place(position: int) -> str:
    return f"records[{position}]"


def row_place(position: int) -> str:
    return f"data row {position + 1}"


def read_column(
    values: Iterable[object], read: Callable[[object], T], name: str, place: Place
) -> list[T]:
    """Read each value, naming the record and the column of the first one that is refused."""
    result: list[T] = []
    try:
        result.extend(map(read, values))
    except InputError as error:
        raise type(error)(f"{place(len(result))}, {show(name)}: {error}") from None
    return result
