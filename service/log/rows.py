"""Appending rows to the log, and looking them up by id."""

import hashlib
from collections import namedtuple
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import (
    ARRAY,
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Text,
    TextClause,
    any_,
    cast,
    exists,
    func,
    literal,
    select,
    text,
)

from service.log.counts import CountChanges
from service.log.tables import erasures, predictions
from service.platform.bulk import Insert

# For more ids than this, an extra query to save work on each of them pays.
_MANY = 200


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
    failed_version: int | None = None
    failed_cause: int | None = None
    probabilities: str | None = None
    area: str | None = None
    exposure: float | None = None


_OPTIONAL = LogRow._field_defaults
_StoredRow = namedtuple("_StoredRow", predictions.c.keys())  # type: ignore[misc]


def stored_rows(rows: Iterable[Any]) -> list[Any]:
    """Whole rows of `predictions` as named tuples, whose fields are far quicker to reach."""
    return list(map(_StoredRow._make, rows))


def append_rows(
    connection: Connection, rows: Sequence[LogRow], counted: CountChanges | None = None
) -> None:
    """The rows' counts must be saved in the same transaction; given here, they share its trip."""
    # sqlite3 binds None far more slowly than a number or a string.
    columns = {
        name: values
        for name, values in zip(LogRow._fields, zip(*rows, strict=True), strict=False)
        if name not in _OPTIONAL or values.count(None) < len(values)
    }
    (counted or CountChanges()).save(connection, Insert(predictions, columns))


def find_rows(connection: Connection, model_id: int, ids: Sequence[str]) -> dict[str, Any]:
    """The logged rows among these ids."""
    rows = look_up(connection, predictions.c.prediction_id, model_id, ids)
    return {row.prediction_id: row for row in stored_rows(rows)}


def find_erasures(connection: Connection, model_id: int, ids: Sequence[str]) -> dict[str, str]:
    """The scope of the erasure, for each of these ids that has one."""
    if len(ids) > _MANY and not connection.scalar(
        select(exists().where(erasures.c.model_id == model_id))
    ):
        return {}
    by_digest = {id_digest(prediction_id): prediction_id for prediction_id in ids}
    found = look_up(connection, erasures.c.id_digest, model_id, list(by_digest))
    return {by_digest[row.id_digest]: row.scope for row in found}


def id_digest(prediction_id: str) -> str:
    return hashlib.blake2b(prediction_id.encode(), digest_size=16).hexdigest()


def short_digests(digests: Iterable[str]) -> NDArray[np.uint64]:
    """The first 64 bits of each `id_digest`."""
    return np.array([int(digest[:16], 16) for digest in digests], np.uint64)


def among(connection: Connection, column: ColumnElement[int], numbers: Iterable[int]) -> Any:
    """`column.in_(numbers)` with one bound value, which is far cheaper to send than thousands."""
    listed = ",".join(map(str, numbers))
    if connection.dialect.name == "sqlite":
        return column.in_(select(func.json_each(f"[{listed}]").table_valued("value")))
    return column == any_(cast(literal(f"{{{listed}}}", Text), ARRAY(BigInteger)))


def look_up(
    connection: Connection,
    key: Column[str],
    model_id: int,
    wanted: Sequence[str],
    fields: str = "*",
) -> Sequence[Any]:
    """The model's rows whose unique `key` is one of these."""
    if not wanted:
        return ()
    query = _probe(connection.dialect.name, key.table.name, key.name, fields)
    values = {"model_id": model_id, "wanted": orjson.dumps(wanted).decode()}
    if connection.dialect.name == "sqlite" or len(wanted) <= _MANY:
        return connection.execute(query, values).all()
    # A plan kept from when the table was tiny would scan it once for each id.
    connection.exec_driver_sql("SET LOCAL plan_cache_mode = force_custom_plan")
    rows = connection.execute(query, values).all()
    connection.exec_driver_sql("SET LOCAL plan_cache_mode = DEFAULT")
    return rows


@cache
def _probe(dialect: str, table: str, key: str, fields: str) -> TextClause:
    """One look-up in the unique index for each id."""
    if dialect == "sqlite":
        own = ", ".join(f"{table}.{field}" for field in fields.split(", "))
        return text(
            f"SELECT {own} FROM json_each(:wanted) wanted CROSS JOIN {table} "
            f"WHERE model_id = :model_id AND {table}.{key} = wanted.value"
        )
    # The subquery hides the model from the planner, which reads through all of a model's rows
    # by another index for as long as its statistics say that the model is new.
    return text(
        "SELECT found.* FROM json_array_elements_text(CAST(:wanted AS json)) wanted, LATERAL ("
        f"SELECT {fields} FROM {table} WHERE model_id = (SELECT CAST(:model_id AS bigint)) "
        f"AND {key} = wanted.value LIMIT 1) found"
    )
