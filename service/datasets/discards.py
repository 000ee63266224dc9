"""Removing stored files, so that a crash or an outage of storage never leaves one behind."""

from contextlib import suppress

from sqlalchemy import Connection, delete, select

from service.datasets.tables import discarded_files
from service.platform.context import Platform
from service.platform.database import upsert
from service.platform.errors import Unavailable


def discard(connection: Connection, key: str) -> None:
    """Call in the transaction that drops the last reference to a file or a folder."""
    connection.execute(upsert(connection, discarded_files).values(key=key).on_conflict_do_nothing())


def sweep_discarded(platform: Platform) -> None:
    """Remove what can be removed now; workers come back for the rest."""
    with platform.database.read() as connection:
        keys = connection.scalars(select(discarded_files.c.key)).all()
    with suppress(Unavailable):
        for key in keys:
            platform.blobs.delete(key)
            with platform.database.write() as connection:
                connection.execute(delete(discarded_files).where(discarded_files.c.key == key))
