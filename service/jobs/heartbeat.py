"""Which workers are alive. The database's clock decides, as the workers' own may disagree."""

from sqlalchemy import ColumnElement, Connection, delete, literal_column, select
from sqlalchemy.types import BigInteger

from service.jobs.tables import workers
from service.platform.clock import SECOND
from service.platform.database import upsert

_MICROSECONDS_NOW = {
    "sqlite": "CAST((julianday('now') - 2440587.5) * 86400000000 AS INTEGER)",
    "postgresql": "CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)",
}


def beat(connection: Connection, worker_id: str, timeout_seconds: float) -> None:
    expiry = {"expires_at": _now(connection) + round(timeout_seconds * SECOND)}
    addition = upsert(connection, workers).values(id=worker_id, **expiry)
    connection.execute(addition.on_conflict_do_update(index_elements=["id"], set_=expiry))


def live_workers(connection: Connection) -> set[str]:
    query = select(workers.c.id).where(workers.c.expires_at > _now(connection))
    return set(connection.scalars(query))


def forget_worker(connection: Connection, worker_id: str) -> None:
    connection.execute(delete(workers).where(workers.c.id == worker_id))


def forget_dead_workers(connection: Connection) -> None:
    connection.execute(delete(workers).where(workers.c.expires_at <= _now(connection)))


def _now(connection: Connection) -> ColumnElement[int]:
    return literal_column(_MICROSECONDS_NOW[connection.dialect.name], BigInteger)
