"""One counter that tells every process when its cached keys and deployments are out of date."""

from functools import partial

from sqlalchemy import BigInteger, Column, Connection, Integer, Table, false, update

from service.platform.database import Database, metadata
from service.platform.futures import SharedCall

_READ = "SELECT value FROM revision"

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


def read_revision(connection: Connection) -> int:
    value: int = connection.exec_driver_sql(_READ).scalar_one()
    return value


class RevisionWatch:
    """Reads the counter for requests, which share a read that starts after they arrived.

    A change that has been answered on one process therefore holds on all of them at once.
    """

    def __init__(self, database: Database) -> None:
        self._database = database.reserved
        query = partial(self._database.scalar, _READ)
        # A read of a write-ahead-logged SQLite file never waits, so it needs no thread.
        self.read = SharedCall[int](query, waits=not database.is_sqlite)
        self.check_writable = SharedCall(self._write_nothing, waits=True)

    def _write_nothing(self) -> None:
        with self._database.write() as connection:
            connection.execute(update(revision).where(false()).values(value=0))
