"""Appending rows to the log, and looking them up by id."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, select

from service.log.tables import erasures, predictions
from service.platform.bulk import insert_rows
from service.platform.database import in_chunks


class LogRow(NamedTuple):
    """A row of `predictions`, as it is first written."""

    model_id: int
    prediction_id: str
    decided_at: int
    version: int
    score: float | None
    decision: int
    outcome: int
    cohort_id: int
    features: str | None
    fingerprint: int
    shadow_version: int | None = None
    shadow_score: float | None = None
    shadow_decision: int | None = None


_IDS: Any = bindparam("ids", expanding=True)
_ROWS_BY_ID = select(predictions).where(
    predictions.c.model_id == bindparam("model_id"), predictions.c.prediction_id.in_(_IDS)
)
_ERASURES_BY_ID = select(erasures.c.id_digest, erasures.c.scope).where(
    erasures.c.model_id == bindparam("model_id"), erasures.c.id_digest.in_(_IDS)
)


def append_rows(connection: Connection, rows: Sequence[LogRow]) -> None:
    """The rows' `Tally` must be saved in the same transaction."""
    insert_rows(connection, predictions, LogRow._fields, rows)


def find_rows(
    connection: Connection, model_id: int, ids: Sequence[str], *, lock: bool = False
) -> dict[str, Any]:
    """The logged rows among these ids."""
    query = _ROWS_BY_ID.order_by(predictions.c.seq).with_for_update() if lock else _ROWS_BY_ID
    return {
        row.prediction_id: row
        for chunk in in_chunks(ids)
        for row in connection.execute(query, {"model_id": model_id, "ids": chunk}).all()
    }


def find_erasures(connection: Connection, model_id: int, ids: Sequence[str]) -> dict[str, str]:
    """The scope of the erasure, for each of these ids that has one."""
    by_digest = {id_digest(prediction_id): prediction_id for prediction_id in ids}
    return {
        by_digest[digest]: scope
        for chunk in in_chunks(list(by_digest))
        for digest, scope in connection.execute(
            _ERASURES_BY_ID, {"model_id": model_id, "ids": chunk}
        ).all()
    }


def id_digest(prediction_id: str) -> str:
    return hashlib.blake2b(prediction_id.encode(), digest_size=16).hexdigest()
