"""Removing a model: at once from sight, then its log in pieces that hold up no other model."""

from sqlalchemy import delete, insert, select

from service.access.events import record_event
from service.log.tables import predictions
from service.platform.context import Platform
from service.platform.idempotency import idempotency_keys
from service.platform.revision import bump_revision
from service.registry.store import get_model
from service.registry.tables import deleted_models, models, versions
from service.registry.versions import files_of

_ROWS_A_TRANSACTION = 2_000


def delete_model(platform: Platform, name: str, actor: str) -> None:
    with platform.database.write() as connection:
        bump_revision(connection)
        model = get_model(connection, name)
        sources = connection.scalars(
            select(versions.c.source).where(versions.c.model_id == model.id)
        )
        connection.execute(insert(deleted_models).values(model_id=model.id, sources=list(sources)))
        connection.execute(delete(models).where(models.c.id == model.id))
        connection.execute(
            delete(idempotency_keys).where(idempotency_keys.c.scope == model.idempotency_scope)
        )
        record_event(connection, actor, "model.deleted", name)
    sweep_deleted_models(platform)


def sweep_deleted_models(platform: Platform) -> None:
    """Also run by workers, to finish a deletion that was interrupted."""
    with platform.database.read() as connection:
        deleted = connection.execute(select(deleted_models)).all()
    for model_id, sources in deleted:
        _delete_log(platform, model_id)
        for source in sources:
            platform.blobs.delete(files_of(source))
        with platform.database.write() as connection:
            connection.execute(delete(deleted_models).where(deleted_models.c.model_id == model_id))


def _delete_log(platform: Platform, model_id: int) -> None:
    some = select(predictions.c.seq).where(predictions.c.model_id == model_id)
    removal = delete(predictions).where(predictions.c.seq.in_(some.limit(_ROWS_A_TRANSACTION)))
    while platform.database.transact(lambda connection: connection.execute(removal).rowcount):
        pass
