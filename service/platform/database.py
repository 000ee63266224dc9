"""Connections and transactions, on SQLite or PostgreSQL."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from contextvars import ContextVar
from copy import copy
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import (
    URL,
    BigInteger,
    Column,
    Connection,
    CursorResult,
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
from service.platform.locks import WriterLock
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

# PostgreSQL's "internal" errors include a read-only server and a transaction that it has ended.
OUTAGES = (
    *(exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError),
    sqlite3.OperationalError,
)

# Both databases bind at least 32,766 values a statement.
VALUES_PER_STATEMENT = 5_000
_RACES = ("40001", "40P01")
_ATTEMPTS = 4
_LOCK_TIMED_OUT = "55P03"
# A reader holds up no request, and may compute for a while between its queries.
_IDLE_READER_TIMEOUTS = 30
_APPLICATION = "fagtb"
# The time-out for idle transactions misses a client that stalls inside a statement, as in COPY.
_END_STALLED_WRITERS = f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
      AND application_name = '{_APPLICATION}' AND backend_xid IS NOT NULL
      AND wait_event_type = 'Client' AND state_change < now() - make_interval(secs => %s)
"""
# Writers wait while a checkpoint waits for readers.
_CHECKPOINT_SECONDS = 0.1

# What must still hold when the current request's transactions commit. It raises if it does not.
commit_check: ContextVar[Callable[[Connection], None] | None] = ContextVar("check", default=None)


class Database:
    """Keeps no state in a PostgreSQL session, so it works behind a pooler in transaction mode."""

    def __init__(self, settings: Settings) -> None:
        self.url = database_url(settings)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self._timeout = settings.database_timeout_seconds
        self.engine = (_sqlite_engine if self.is_sqlite else _postgres_engine)(self.url, settings)
        self._sqlite_writer = WriterLock(str(self.url.database), self._timeout)
        #: The same database through connections that are kept for predictions alone.
        self.reserved = self
        if not self.is_sqlite:
            self.reserved = copy(self)
            self.reserved.engine = _postgres_engine(self.url, settings, overflow=5)
            self.reserved.reserved = self.reserved

    @contextmanager
    def read(self, *, bounded: bool = True) -> Iterator[Connection]:
        """A connection whose queries all see the same moment."""
        begin = "BEGIN"
        if not self.is_sqlite:
            begin += " ISOLATION LEVEL REPEATABLE READ" + self._bounds(
                bounded, _IDLE_READER_TIMEOUTS
            )
        with self._connect(begin) as (connection, _):
            yield connection

    @contextmanager
    def write(self, *, bounded: bool = True) -> Iterator[Connection]:
        """A transaction, durable once the block ends. On SQLite it holds up every other writer.

        A `bounded` one waits for a lock, or keeps others waiting while idle, for one time-out.
        """
        lock: AbstractContextManager[None]
        if self.is_sqlite:
            lock, begin = self._sqlite_writer.held(), "BEGIN IMMEDIATE"
        else:
            lock, begin = nullcontext(), f"BEGIN{self._bounds(bounded)}"
        try:
            with lock, self._connect(begin) as (connection, _):
                yield connection
                if check := commit_check.get():
                    check(connection)
                _commit(connection)
        except exc.OperationalError as error:
            if getattr(error.orig, "sqlstate", None) == _LOCK_TIMED_OUT:
                self.scalar(_END_STALLED_WRITERS, self._timeout / 2)
            raise

    def scalar(self, statement: str, *values: object) -> Any:
        """The first value of one statement, outside any transaction."""
        with self._connect(statement, values or None) as (_, result):
            return result.scalar()

    def checkpoint(self) -> bool:
        """SQLite keeps old copies of changed pages until this. False if a reader needs them."""
        if not self.is_sqlite:
            return True
        with (
            self._sqlite_writer.held(),
            closing(sqlite3.connect(str(self.url.database), _CHECKPOINT_SECONDS)) as connection,
        ):
            busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        return not busy

    def checkpoint_early(self) -> None:
        """Does now, while there is little, the copying that SQLite would add to a later commit."""
        if self.is_sqlite:
            with self._sqlite_writer.held():
                self.scalar("PRAGMA wal_checkpoint(PASSIVE)")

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
        self.reserved.engine.dispose()

    @contextmanager
    def _connect(
        self, statement: str, values: tuple[object, ...] | None = None
    ) -> Iterator[tuple[Connection, CursorResult[Any]]]:
        """The first statement also finds out whether a pooled connection is still alive."""
        with self.engine.connect() as connection:
            try:
                result = connection.exec_driver_sql(statement, values)
            except exc.DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                connection.rollback()
                result = connection.exec_driver_sql(statement, values)
            yield connection, result

    def _bounds(self, bounded: bool, idle_timeouts: int = 1) -> str:
        if not bounded:
            return f"; SET LOCAL application_name = '{_APPLICATION} maintenance'"
        milliseconds = max(1, round(self._timeout * 1000))
        return (
            f"; SET LOCAL lock_timeout = {milliseconds}"
            f"; SET LOCAL idle_in_transaction_session_timeout = {milliseconds * idle_timeouts}"
        )


def _commit(connection: Connection) -> None:
    try:
        connection.commit()
    except exc.DBAPIError as error:
        # SQLite may leave the transaction open, while SQLAlchemy takes it to have ended.
        if not error.connection_invalidated:
            connection.connection.rollback()
        raise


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


def _sqlite_engine(url: URL, settings: Settings) -> Engine:
    timeout = settings.database_timeout_seconds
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


def _postgres_engine(url: URL, settings: Settings, overflow: int = 15) -> Engine:
    timeout = settings.database_timeout_seconds
    return create_engine(
        url,
        connect_args={
            # `Database` begins each transaction itself, and sets its bounds in the same trip.
            "autocommit": True,
            "fallback_application_name": _APPLICATION,
            "prepare_threshold": 5 if settings.database_prepared_statements else None,
            "connect_timeout": max(2, round(timeout)),
            "tcp_user_timeout": round(timeout * 1000),
            "keepalives_idle": max(1, round(timeout)),
        },
        max_overflow=overflow,
        pool_timeout=timeout,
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
