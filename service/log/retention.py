"""Removing what is past the retention period, and what lingers of removed rows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection, delete, select

from service.log.bulk_writes import yield_write_lock
from service.log.changes import remove_rows
from service.log.cohorts import Cohort, drop_unused, unused_cohorts
from service.log.rows import stored_rows
from service.log.tables import predictions
from service.platform import clock
from service.platform.cleanup import delete_later, finish_deletions
from service.platform.context import Platform
from service.platform.database import Database, in_chunks
from service.platform.exceptions import NotFound
from service.platform.settings import Settings
from service.registry.model import Model
from service.registry.store import all_models, lock_model
from service.web.idempotency import forget_answers

_LOG = "log"
_ROWS_PER_TRANSACTION = 2_000


def retention_cutoff(settings: Settings) -> int | None:
    """Decisions made before this time are not to be kept."""
    days = settings.retention_days
    return None if days is None else max(clock.now() - days * clock.DAY, -(2**62))


def apply_retention(platform: Platform, forget: Callable[[int], None] = lambda _: None) -> None:
    """Safe to run in several workers at once.

    `forget` is given the id of each model that has lost a cohort, as after an erasure.
    """
    database, cutoff = platform.database, retention_cutoff(platform.settings)
    with database.read() as connection:
        models = all_models(connection)
    for model in models:
        with suppress(NotFound):
            if cutoff is not None and _expire(database, model, cutoff):
                forget(model.id)
            _sweep_cohorts(database, model.id)
    database.checkpoint()


def delete_log_later(connection: Connection, model: Model) -> None:
    delete_later(connection, _LOG, str(model.id))
    forget_answers(connection, model.idempotency_scope)


def clean_up_logs(platform: Platform) -> None:
    """Remove deleted models' rows, in pieces that hold up no other model."""

    def remove(model_id: str) -> None:
        some = select(predictions.c.seq).filter_by(model_id=int(model_id))
        piece = delete(predictions).where(predictions.c.seq.in_(some.limit(_ROWS_PER_TRANSACTION)))
        while platform.database.transact(lambda connection: connection.execute(piece).rowcount):
            pass

    finish_deletions(platform, _LOG, remove)


def _sweep_cohorts(database: Database, model_id: int) -> None:
    """Cohorts go with their last row, but a database may hold some that never had one."""

    def sweep(ids: Sequence[int], connection: Connection) -> None:
        lock_model(connection, model_id)
        drop_unused(connection, model_id, ids)

    with database.read() as connection:
        unused = unused_cohorts(connection, model_id)
    for ids in in_chunks(unused, _ROWS_PER_TRANSACTION):
        database.transact(partial(sweep, ids))
        yield_write_lock(database)


def _expire(database: Database, model: Model, cutoff: int) -> bool:
    """Says whether a cohort went with the rows."""
    oldest = (
        select(predictions)
        .where(predictions.c.model_id == model.id, predictions.c.decided_at < cutoff)
        .order_by(predictions.c.decided_at)
    )
    with database.read() as connection:
        if connection.execute(oldest.limit(1)).first() is None:
            return False
    vacated: list[Cohort] = []

    def remove_some(connection: Connection) -> int:
        lock_model(connection, model.id)
        rows = connection.execute(oldest.limit(_ROWS_PER_TRANSACTION)).all()
        vacated.extend(remove_rows(connection, stored_rows(rows)))
        return len(rows)

    while database.transact(remove_some) == _ROWS_PER_TRANSACTION:
        yield_write_lock(database)
    with database.write() as connection:
        forget_answers(connection, model.idempotency_scope, before=cutoff)
    return bool(vacated)
