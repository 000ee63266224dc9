"""`Idempotency-Key`: a retried request gets the first answer, and its work is done once."""

from typing import Annotated, Any

from fastapi import Header, Request
from sqlalchemy import JSON, BigInteger, Column, Connection, Table, Text, delete, insert, select

from fagtb.errors import InputError, show
from service.platform import clock
from service.platform.database import metadata
from service.platform.exceptions import Conflict
from service.web.bodies import header

_LONGEST_KEY = 256
_DESCRIPTION = "A retry with the same key gets the first answer."

IdempotencyKey = Annotated[str | None, Header(max_length=_LONGEST_KEY, description=_DESCRIPTION)]
# For the `openapi_extra` of a route that calls `read_key`.
KEY_PARAMETER = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": _DESCRIPTION,
    "schema": {"type": "string"},
}

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    Column("answer", JSON, nullable=False),
    Column("created_at", BigInteger, nullable=False),
)


def read_key(request: Request) -> str:
    """The request's key, or "", without FastAPI's dependencies."""
    key = header(request, b"idempotency-key")
    if len(key) > _LONGEST_KEY:
        raise InputError(f"Idempotency-Key: expected at most {_LONGEST_KEY} characters")
    return key


def earlier_answer(connection: Connection, scope: str, key: str | None, fingerprint: str) -> Any:
    """What was remembered under this key, or None. `fingerprint` is a hash of the request."""
    if not key:
        return None
    columns = idempotency_keys.c
    query = select(idempotency_keys).where(columns.scope == scope, columns.key == key)
    row = connection.execute(query).first()
    if row is not None and row.fingerprint != fingerprint:
        raise Conflict(
            f"the Idempotency-Key {show(key)} was used for a different request",
            kind="idempotency-key-reused",
        )
    return None if row is None else row.answer


def remember_answer(
    connection: Connection, scope: str, key: str | None, fingerprint: str, answer: object
) -> None:
    """Call in the `Database.transact` that does the work, after `earlier_answer`."""
    if key:
        connection.execute(
            insert(idempotency_keys).values(
                scope=scope, key=key, fingerprint=fingerprint, answer=answer, created_at=clock.now()
            )
        )


def forget_answers(connection: Connection, scope: str, before: int | None = None) -> None:
    old = [] if before is None else [idempotency_keys.c.created_at < before]
    connection.execute(delete(idempotency_keys).filter_by(scope=scope).where(*old))
