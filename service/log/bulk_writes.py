"""Large requests that are being written in pieces, or whose writing was interrupted."""

import time
from dataclasses import asdict, dataclass
from typing import NamedTuple

from sqlalchemy import Connection, delete, exists, select, update

from service.log.tables import imports
from service.platform import clock
from service.platform.database import Database, upsert
from service.platform.ids import new_id

_SILENCE = 30 * clock.SECOND
_PAUSE_SECONDS = 0.005
# With a record's position after it, a generated id has the 32 digits of any other.
_PREFIX_DIGITS = 24


class Start(NamedTuple):
    """What a request gives to its records that have no id or no time."""

    id_prefix: str
    started_at: int

    @classmethod
    def now(cls) -> "Start":
        return cls(new_id()[:_PREFIX_DIGITS], clock.now())


@dataclass(frozen=True)
class BulkWrite:
    model_id: int
    digest: str

    def unfinished(self, connection: Connection) -> Start | None:
        query = select(imports.c.id_prefix, imports.c.started_at).filter_by(**asdict(self))
        row = connection.execute(query).first()
        return None if row is None else Start(*row)

    def begin(self, connection: Connection, start: Start) -> Start:
        """The start that holds: an unfinished import of the same content keeps its own."""
        row = connection.execute(
            upsert(connection, imports)
            .values(**asdict(self), **start._asdict(), alive_at=clock.now())
            .on_conflict_do_update(
                index_elements=list(asdict(self)), set_={"alive_at": clock.now()}
            )
            .returning(imports.c.id_prefix, imports.c.started_at)
        ).one()
        return Start(*row)

    def heartbeat(self, connection: Connection) -> None:
        connection.execute(update(imports).filter_by(**asdict(self)).values(alive_at=clock.now()))

    def finish(self, connection: Connection) -> None:
        connection.execute(delete(imports).filter_by(**asdict(self)))


def has_bulk_write(connection: Connection, model_id: int) -> bool:
    """Whether the log holds part of a file whose remainder is still being written."""
    alive = (imports.c.model_id == model_id) & (imports.c.alive_at > clock.now() - _SILENCE)
    return bool(connection.scalar(select(exists().where(alive))))


def yield_write_lock(database: Database) -> None:
    """Call between transactions: SQLite's waiting writers poll, and would never find a gap."""
    if database.is_sqlite:
        time.sleep(_PAUSE_SECONDS)
