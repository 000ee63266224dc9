"""Removing what is past the retention period, and what lingers of removed rows."""

import sqlite3
from contextlib import closing
from functools import partial

from sqlalchemy import Connection, delete, select

from service.log.changes import remove_rows
from service.log.imports import give_way
from service.log.tables import predictions
from service.platform import clock
from service.platform.context import Platform
from service.platform.database import Database
from service.platform.idempotency import idempotency_keys
from service.platform.settings import Settings
from service.registry.model import Model
from service.registry.store import model_of
from service.registry.tables import models

_ROWS_A_TRANSACTION = 2_000
# Writers wait while a checkpoint waits for readers.
_CHECKPOINT_SECONDS = 0.1


def retention_cutoff(settings: Settings) -> int | None:
    """Decisions made before this time are not to be kept."""
    days = settings.retention_days
    return None if days is None else max(clock.now() - days * clock.DAY, -(2**62))


def apply_retention(platform: Platform) -> None:
    """Safe to run in several workers at once."""
    cutoff = retention_cutoff(platform.settings)
    if cutoff is not None:
        with platform.database.read() as connection:
            every_model = list(map(model_of, connection.execute(select(models))))
        for model in every_model:
            _expire(platform.database, model, cutoff)
    empty_write_ahead_log(platform.database)


def empty_write_ahead_log(database: Database) -> bool:
    """SQLite keeps old copies of changed pages until this. False if a reader still needs them."""
    if not database.is_sqlite:
        return True
    with closing(sqlite3.connect(str(database.url.database), _CHECKPOINT_SECONDS)) as connection:
        # This one does most of the copying, and holds up nobody.
        connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
        busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not busy


def _expire(database: Database, model: Model, cutoff: int) -> None:
    cohort_ids: set[int] = set()
    while removed := database.transact(partial(_remove_oldest, model.id, cutoff)):
        cohort_ids |= removed
        give_way(database)
    if cohort_ids:
        keys = idempotency_keys.c
        old_keys = (keys.scope == model.idempotency_scope) & (keys.created_at < cutoff)
        with database.write() as connection:
            connection.execute(delete(idempotency_keys).where(old_keys))


def _remove_oldest(model_id: int, cutoff: int, connection: Connection) -> set[int]:
    """Gives the cohorts of the rows that were removed."""
    rows = connection.execute(
        select(predictions)
        .where(predictions.c.model_id == model_id, predictions.c.decided_at < cutoff)
        .order_by(predictions.c.decided_at)
        .limit(_ROWS_A_TRANSACTION)
        .with_for_update(skip_locked=True)
    ).all()
    remove_rows(connection, rows)
    return {row.cohort_id for row in rows}
