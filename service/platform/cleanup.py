"""Deferred deletion, so that a crash or an outage never leaves deleted data behind.

The transaction that drops the last reference notes what is to go. Whoever asked then removes it,
and workers come back for whatever is left.
"""

import logging
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import Column, Connection, Table, Text, delete, func, select

from service.platform.context import Platform
from service.platform.database import metadata, upsert
from service.platform.exceptions import Unavailable

logger = logging.getLogger(__name__)

_FILES = "files"

pending_deletions = Table(
    "pending_deletions",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("target", Text, primary_key=True),
)


def delete_later(connection: Connection, kind: str, target: str) -> None:
    pending = upsert(connection, pending_deletions).values(kind=kind, target=target)
    connection.execute(pending.on_conflict_do_nothing())


def finish_deletions(platform: Platform, kind: str, remove: Callable[[str], None]) -> None:
    """Remove the pending targets of one kind. `remove` must be safe to repeat."""
    with platform.database.read() as connection:
        targets = connection.scalars(select(pending_deletions.c.target).filter_by(kind=kind)).all()
    for target in targets:
        try:
            remove(target)
        except Unavailable as error:
            logger.warning("the deletion of %s %s will be retried: %s", kind, target, error)
            continue
        with platform.database.write() as connection:
            connection.execute(delete(pending_deletions).filter_by(kind=kind, target=target))


def count_pending_deletions(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(pending_deletions)).scalar_one()


def delete_files_later(connection: Connection, key: str) -> None:
    """`key` is a stored file, or a folder of them."""
    delete_later(connection, _FILES, key)


def clean_up_files(platform: Platform) -> None:
    with suppress(Unavailable):
        finish_deletions(platform, _FILES, platform.blobs.delete)
