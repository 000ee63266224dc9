"""Lists are paged by an opaque cursor."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

import orjson
from fastapi import Depends, Query
from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Row, Select, literal, tuple_

from fagtb.errors import InputError, show

T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next_cursor: str | None = Field(
        description="Pass as `cursor` for the next page; null at the end."
    )


@dataclass(frozen=True)
class PageRequest:
    cursor: Annotated[str | None, Query(description="`next_cursor` of the page before.")] = None
    limit: Annotated[int, Query(ge=1, le=1000)] = 100


Paging = Annotated[PageRequest, Depends()]


def fetch_page(
    connection: Connection,
    query: "Select[*tuple[Any, ...]]",
    order: Sequence[ColumnElement[Any]],
    request: PageRequest,
    present: Callable[["Row[*tuple[Any, ...]]"], T],
    *,
    descending: bool = False,
) -> Page[T]:
    """One page of `query`. The `order` columns must be selected, and unique together."""
    if request.cursor is not None:
        position, last = tuple_(*order), tuple_(*_decode(request.cursor, order))
        query = query.where(position < last if descending else position > last)
    query = query.order_by(*(column.desc() if descending else column for column in order))
    rows = connection.execute(query.limit(request.limit + 1)).all()
    cursor = None
    if len(rows) > request.limit:
        values = [rows[request.limit - 1]._mapping[column] for column in order]
        cursor = base64.urlsafe_b64encode(orjson.dumps(values)).decode().rstrip("=")
    return Page(items=[present(row) for row in rows[: request.limit]], next_cursor=cursor)


def _decode(cursor: str, order: Sequence[ColumnElement[Any]]) -> list[ColumnElement[Any]]:
    try:
        values = orjson.loads(base64.urlsafe_b64decode(cursor + "=="))
        pairs = list(zip(values, order, strict=True))
    except (ValueError, TypeError):
        pairs = []
    if not pairs or not all(_fits(value, column) for value, column in pairs):
        raise InputError(f"cursor: expected the next_cursor of an earlier page, got {show(cursor)}")
    return [literal(value, column.type) for value, column in pairs]


def _fits(value: object, column: ColumnElement[Any]) -> bool:
    too_large = isinstance(value, int) and abs(value) >= 2**63
    return type(value) is column.type.python_type and not too_large
