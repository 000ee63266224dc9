"""Any table's rows as JSON Lines, the same from either database and into either."""

import base64
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import orjson
from sqlalchemy import (
    JSON,
    Column,
    Connection,
    Float,
    Integer,
    LargeBinary,
    Table,
    Text,
    cast,
    func,
    select,
    text,
)

from service.platform.bulk import insert_rows

_ROWS_PER_CHUNK = 1_000


def dump_rows(connection: Connection, table: Table) -> Iterator[bytes]:
    """A line is an array of one row's values, in the order of the table's columns."""
    # JSON travels as its text, which keeps a JSON null apart from SQL's.
    columns = (cast(c, Text) if isinstance(c.type, JSON) else c for c in table.columns)
    encoders = _converters(table, _encode_float, _encode_bytes)
    query = select(*columns).execution_options(yield_per=_ROWS_PER_CHUNK)
    for rows in connection.execute(query).partitions():
        converted = _convert(map(list, rows), encoders)
        yield b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in converted)


def load_rows(connection: Connection, table: Table, lines: Iterable[bytes]) -> None:
    rows = _convert(map(orjson.loads, lines), _converters(table, float, base64.b64decode))
    while chunk := list(islice(rows, _ROWS_PER_CHUNK)):
        insert_rows(connection, table, tuple(table.c.keys()), chunk)


def last_id(connection: Connection, table: Table) -> int | None:
    """The highest id that the table's sequence has given out, if it has one."""
    if connection.dialect.name == "sqlite":
        query = text("SELECT seq FROM sqlite_sequence WHERE name = :name")
        found: int | None = connection.scalar(query, {"name": table.name})
        return found
    key = _integer_key(table)
    return (
        None
        if key is None
        else connection.scalar(select(func.pg_sequence_last_value(_sequence(key))))
    )


def set_last_id(connection: Connection, table: Table, last: int | None) -> None:
    key = _integer_key(table)
    if key is None or last is None:
        return
    if connection.dialect.name == "sqlite":
        values = {"name": table.name, "last": last}
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), values)
    elif last > 0:
        connection.execute(select(func.setval(_sequence(key), last)))


def _integer_key(table: Table) -> Column[Any] | None:
    key, *others = table.primary_key
    return key if not others and isinstance(key.type, Integer) else None


def _sequence(key: Column[Any]) -> Any:
    return func.pg_get_serial_sequence(key.table.name, key.name)


def _encode_float(value: float) -> float | str:
    """JSON has no infinity."""
    return value if value - value == 0 else str(value)


def _encode_bytes(value: bytes) -> str:
    return base64.b64encode(value).decode()


def _converters(
    table: Table, of_float: Callable[[Any], Any], of_bytes: Callable[[Any], Any]
) -> list[tuple[int, Callable[[Any], Any]]]:
    return [
        (at, of_float if isinstance(column.type, Float) else of_bytes)
        for at, column in enumerate(table.columns)
        if isinstance(column.type, Float | LargeBinary)
    ]


def _convert(
    rows: Iterable[list[Any]], converters: list[tuple[int, Callable[[Any], Any]]]
) -> Iterator[list[Any]]:
    for row in rows:
        for at, convert in converters:
            if row[at] is not None:
                row[at] = convert(row[at])
        yield row
