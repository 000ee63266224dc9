"""Many rows in few driver calls.

Each call into SQLite gives up the interpreter lock and must win it back from the event loop, so
`executemany`, which does that once a row, is slow in a busy server.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Double, Table, exc

from service.platform.database import in_chunks

_ROWS_PER_STATEMENT = 125


def insert_rows(
    connection: Connection, table: Table, columns: tuple[str, ...], rows: Sequence[Sequence[Any]]
) -> None:
    if connection.dialect.name == "sqlite":
        _insert_values(connection, table.name, columns, rows, "")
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


def add_to_rows(
    connection: Connection,
    table: Table,
    keys: tuple[str, ...],
    amounts: tuple[str, ...],
    rows: Sequence[Sequence[Any]],
) -> None:
    """Add each row's amounts to the stored row with its keys, which is created if absent."""
    additions = ", ".join(
        f'"{name}" = {table.name}."{name}" + excluded."{name}"' for name in amounts
    )
    clause = f" ON CONFLICT ({_quoted(keys)}) DO UPDATE SET {additions}"
    # One order of locking for every process, so that two of them cannot deadlock.
    ordered, columns = sorted(map(tuple, rows)), keys + amounts
    if connection.dialect.name == "sqlite":
        _insert_values(connection, table.name, columns, ordered, clause)
    elif ordered:
        # An array a column: psycopg parses a statement with many values afresh each time.
        kinds = ("float8" if isinstance(table.c[name].type, Double) else "int8" for name in columns)
        arrays = ", ".join(f"%s::{kind}[]" for kind in kinds)
        connection.exec_driver_sql(
            f"INSERT INTO {table.name} ({_quoted(columns)}) SELECT * FROM unnest({arrays}){clause}",
            tuple("{" + ",".join(map(str, values)) + "}" for values in zip(*ordered, strict=True)),
        )


def _insert_values(
    connection: Connection,
    table: str,
    columns: tuple[str, ...],
    rows: Sequence[Sequence[Any]],
    clause: str,
) -> None:
    for chunk in in_chunks(rows, _ROWS_PER_STATEMENT):
        statement = _statement(table, columns, len(chunk), clause)
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(chunk)))


@lru_cache(maxsize=1024)
def _statement(table: str, columns: tuple[str, ...], rows: int, clause: str) -> str:
    values = ", ".join([f"({', '.join('?' * len(columns))})"] * rows)
    return f"INSERT INTO {table} ({_quoted(columns)}) VALUES {values}{clause}"


def _quoted(columns: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in columns)
