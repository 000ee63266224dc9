"""One counter that tells every process when its cached keys and deployments are out of date."""

import asyncio

from sqlalchemy import BigInteger, Column, Connection, Integer, Table, update

from service.platform.database import Database, metadata
from service.platform.futures import settle

revision = Table(
    "revision",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("value", BigInteger, nullable=False),
)


def bump_revision(connection: Connection) -> None:
    """Call first in a transaction that changes keys, models or deployments.

    The row's lock also makes such transactions run one at a time.
    """
    connection.execute(update(revision).values(value=revision.c.value + 1))


class RevisionWatch:
    """Reads the counter for requests, which share a read that starts after they arrived.

    A change that has been answered on one process therefore holds on all of them at once.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: list[asyncio.Future[int]] = []
        self._reader: asyncio.Task[None] | None = None

    def read(self) -> "asyncio.Future[int]":
        loop = asyncio.get_running_loop()
        future: asyncio.Future[int] = loop.create_future()
        self._waiting.append(future)
        if self._reader is None:
            self._reader = loop.create_task(self._answer_waiting())
        return future

    async def _answer_waiting(self) -> None:
        while self._waiting:
            waiting, self._waiting = self._waiting, []
            outcome: int | Exception
            try:
                # A read of a write-ahead-logged SQLite file never waits, so it needs no thread.
                local = self._database.is_sqlite
                outcome = self._query() if local else await asyncio.to_thread(self._query)
            except Exception as error:
                outcome = error
            for future in waiting:
                settle(future, outcome)
        self._reader = None

    def _query(self) -> int:
        with self._database.engine.connect() as connection:
            if not self._database.is_sqlite:
                connection.execution_options(isolation_level="AUTOCOMMIT")
            value: int = connection.exec_driver_sql("SELECT value FROM revision").scalar_one()
            return value
