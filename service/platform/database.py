"""Connections and transactions, on SQLite or PostgreSQL."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import (
    URL,
    BigInteger,
    Column,
    Connection,
    Engine,
    ForeignKey,
    Integer,
    MetaData,
    Table,
    create_engine,
    event,
    exc,
    make_url,
)
from sqlalchemy.dialects import postgresql, sqlite

from fagtb.errors import InputError
from service.platform.exceptions import Unavailable
from service.platform.settings import Settings

T = TypeVar("T")

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

# SQLite numbers rows by itself only in a column declared INTEGER.
Serial = BigInteger().with_variant(Integer(), "sqlite")

OUTAGES = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError, sqlite3.OperationalError)

# Both databases bind at least 32,766 values a statement.
VALUES_PER_STATEMENT = 5_000
_RACES = ("40001", "40P01")
_ATTEMPTS = 4


class Database:
    def __init__(self, settings: Settings) -> None:
        self.url = database_url(settings)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self._timeout = settings.database_timeout_seconds
        self.engine = (_sqlite_engine if self.is_sqlite else _postgres_engine)(
            self.url, self._timeout
        )
        # SQLite makes a waiting writer poll; threads of one process queue here instead.
        self._sqlite_writer = threading.Lock()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection whose queries all see the same moment."""
        with self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, durable once the block ends. On SQLite it holds up every other writer."""
        if not self.is_sqlite:
            with self.engine.begin() as connection:
                yield connection
            return
        if not self._sqlite_writer.acquire(timeout=self._timeout):
            raise Unavailable("the database is busy; retry shortly")
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        finally:
            self._sqlite_writer.release()

    def transact(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in a transaction, and again if it loses a race with another process.

        `work` should look before it inserts: its next run then sees what the winner wrote.
        """
        for _ in range(_ATTEMPTS):
            try:
                with self.write() as connection:
                    return work(connection)
            except exc.DBAPIError as error:
                deadlock = getattr(error.orig, "sqlstate", None) in _RACES
                if not (deadlock or isinstance(error, exc.IntegrityError)):
                    raise
                last = error
        raise Unavailable("other requests are changing the same records; retry shortly") from last

    def close(self) -> None:
        self.engine.dispose()


def database_url(settings: Settings) -> URL:
    expected = "expected sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME"
    try:
        url = make_url(settings.database_url or "sqlite://")
    except (exc.ArgumentError, ValueError):
        raise InputError(f"the database URL cannot be read; {expected}") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise InputError(f"{url.get_backend_name()} is not a supported database; {expected}")
    if settings.database_url and url.database in (None, "", ":memory:"):
        raise InputError(f"an in-memory database cannot be shared with workers; {expected}")
    path = Path(url.database or settings.data_dir / "fagtb.sqlite").resolve()
    return url.set(database=str(path))


def _sqlite_engine(url: URL, timeout: float) -> Engine:
    Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True)
    engine = create_engine(
        url,
        connect_args={"timeout": timeout, "isolation_level": None, "cached_statements": 256},
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA foreign_keys=ON")
        # Erased rows must not linger in free pages.
        connection.execute("PRAGMA secure_delete=ON")
        connection.execute("PRAGMA journal_size_limit=67108864")

    return engine


def _postgres_engine(url: URL, timeout: float) -> Engine:
    return create_engine(
        url,
        connect_args={
            "connect_timeout": max(2, round(timeout)),
            "tcp_user_timeout": round(timeout * 1000),
            "keepalives_idle": max(1, round(timeout)),
        },
        max_overflow=15,
        pool_timeout=timeout,
        pool_pre_ping=True,
        hide_parameters=True,
    )


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that has this database's `on_conflict_do_*` methods."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def in_chunks(values: Sequence[T], size: int = VALUES_PER_STATEMENT) -> Iterator[Sequence[T]]:
    for start in range(0, len(values), size):
        yield values[start : start + size]


def outage_reason(error: Any) -> str:
    """The driver's own first line, without the statement or its values."""
    return str(getattr(error, "orig", None) or error).partition("\n")[0]


def model_reference(*, primary_key: bool = False) -> Column[int]:
    """A `model_id` column whose rows are deleted with their model."""
    target = ForeignKey("models.id", ondelete="CASCADE")
    return Column("model_id", BigInteger, target, primary_key=primary_key, nullable=False)
