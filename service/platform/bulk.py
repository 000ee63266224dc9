"""Many rows in few driver calls.

Each call into SQLite gives up the interpreter lock and must win it back from the event loop, so
`executemany`, which does that once a row, is slow in a busy server.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, Double, Table, Text, exc

# Every other size is a statement of its own to compile and keep, so only the small ones vary.
_LARGE_STATEMENT, _SMALL_STATEMENT = 1_000, 125
_UNNESTING: dict[type, str] = {
    int: "unnest(%s::int8[])",
    float: "unnest(%s::float8[])",
    str: "json_array_elements_text(%s::json)",
}


class Insert(NamedTuple):
    """Rows by column. Where a stored row has the same `keys`, the other columns are added to it."""

    table: Table
    columns: Mapping[str, Sequence[Any]]
    keys: tuple[str, ...] = ()

    @classmethod
    def of_rows(
        cls, table: Table, names: Sequence[str], rows: Sequence[Any], keys: tuple[str, ...] = ()
    ) -> "Insert":
        return cls(table, dict(zip(names, zip(*rows, strict=True), strict=bool(rows))), keys)

    @property
    def size(self) -> int:
        return len(next(iter(self.columns.values()), ()))


def run_inserts(connection: Connection, inserts: Sequence[Insert]) -> None:
    """In order and, on PostgreSQL, in one round trip. For columns of numbers and text."""
    inserts = [insert for insert in inserts if insert.size]
    if connection.dialect.name == "sqlite":
        for insert in inserts:
            _insert_values(connection, insert)
    elif inserts:
        shapes = tuple((table, tuple(columns), keys) for table, columns, keys in inserts)
        arrays = (
            _array(i.table, name, values) for i in inserts for name, values in i.columns.items()
        )
        connection.exec_driver_sql(_chained(shapes), tuple(arrays))


def insert_rows(
    connection: Connection, table: Table, columns: tuple[str, ...], rows: Sequence[Sequence[Any]]
) -> None:
    """For columns of any type."""
    if connection.dialect.name == "sqlite":
        _insert_values(connection, Insert.of_rows(table, columns, rows))
        return
    import psycopg

    statement = f"COPY {table.name} ({_quoted(columns)}) FROM STDIN"
    driver: Any = connection.connection.driver_connection
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(row)
    except psycopg.Error as error:
        raise exc.DBAPIError.instance(statement, None, error, psycopg.Error) from error


def delete_rows(
    connection: Connection,
    table: Table,
    keys: tuple[str, ...],
    rows: Sequence[Sequence[int]],
    condition: str,
) -> None:
    """Delete those rows with these keys that meet the SQL `condition`, by one look-up each."""
    if not rows:
        return
    if connection.dialect.name == "sqlite":
        source, field = "json_each(?)", "json_extract(value, '$[{}]')"
    else:
        source, field = "jsonb_array_elements(%s::jsonb)", "(value ->> {})::int8"
    fields = ", ".join(map(field.format, range(len(keys))))
    connection.exec_driver_sql(
        f"DELETE FROM {table.name} WHERE {condition}"
        f" AND ({_quoted(keys)}) IN (SELECT {fields} FROM {source})",
        (orjson.dumps(rows).decode(),),
    )


def _insert_values(connection: Connection, insert: Insert) -> None:
    size, varied, shared = insert.size, dict(insert.columns), {}
    if size >= _SMALL_STATEMENT:
        # Binding is the driver's main cost, so a value that all rows have is bound once.
        for name, values in insert.columns.items():
            if len(varied) > 1 and values[-1] == values[0] and values.count(values[0]) == size:
                shared[name] = varied.pop(name)[0]
    width = len(varied)
    flat: list[Any] = [None] * (size * width)
    for at, values in enumerate(varied.values()):
        flat[at::width] = values
    start = 0
    while left := size - start:
        rows = _LARGE_STATEMENT if left >= _LARGE_STATEMENT else min(left, _SMALL_STATEMENT)
        statement = _from_values(insert.table, (*shared, *varied), insert.keys, width, rows)
        own = flat[start * width : (start + rows) * width]
        connection.exec_driver_sql(statement, (*shared.values(), *own))
        start += rows


@lru_cache(maxsize=1024)
def _from_values(
    table: Table, names: tuple[str, ...], keys: tuple[str, ...], width: int, rows: int
) -> str:
    source = "VALUES " + ", ".join([f"({', '.join('?' * width)})"] * rows)
    if shared := len(names) - width:
        source = f"SELECT {'?, ' * shared}* FROM ({source}) WHERE true"
    return _statement(table, names, keys, source)


@lru_cache(maxsize=64)
def _chained(shapes: tuple[tuple[Table, tuple[str, ...], tuple[str, ...]], ...]) -> str:
    """An array a column, so that the text is the same for any number of rows."""
    steps = []
    for number, (table, names, keys) in enumerate(shapes):
        arrays = ", ".join(_UNNESTING[_kind(table, name)] for name in names)
        # Reading the step before fixes their order, and so the order in which they take locks.
        after = f" WHERE (SELECT count(*) FROM step{number - 1}) >= 0" if number else ""
        steps.append(_statement(table, names, keys, f"SELECT * FROM ROWS FROM ({arrays}){after}"))
    earlier = ", ".join(f"step{at} AS ({step} RETURNING 1)" for at, step in enumerate(steps[:-1]))
    return f"WITH {earlier} {steps[-1]}" if earlier else steps[-1]


def _statement(table: Table, names: Sequence[str], keys: Sequence[str], source: str) -> str:
    statement = f"INSERT INTO {table.name} ({_quoted(names)}) {source}"
    if not keys:
        return statement
    sums = (f'"{n}" = {table.name}."{n}" + excluded."{n}"' for n in names if n not in keys)
    return f"{statement} ON CONFLICT ({_quoted(keys)}) DO UPDATE SET {', '.join(sums)}"


@lru_cache(maxsize=256)
def _kind(table: Table, name: str) -> type:
    kind = table.c[name].type
    return str if isinstance(kind, Text) else float if isinstance(kind, Double) else int


def _array(table: Table, name: str, values: Sequence[Any]) -> str:
    kind = _kind(table, name)
    if kind is float:
        # JSON has no infinity.
        return "{" + ",".join(map(str, values)).replace("None", "null") + "}"
    listed = orjson.dumps(values).decode()
    return listed if kind is str else "{" + listed[1:-1] + "}"


def _quoted(columns: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in columns)
