"""The record of who changed what, and when."""

from typing import Any

from sqlalchemy import Connection, insert, select

from service.access.schemas import Event
from service.access.tables import events
from service.platform import clock
from service.platform.database import Database
from service.web.paging import Page, PageRequest, fetch_page


def record_event(
    connection: Connection, actor: str, action: str, subject: str, **detail: Any
) -> None:
    """Call in the transaction that makes the change."""
    connection.execute(
        insert(events).values(
            at=clock.now(), actor=actor, action=action, subject=subject, detail=detail
        )
    )


def list_events(
    database: Database, paging: PageRequest, subject: str | None = None, kind: str | None = None
) -> Page[Event]:
    query = select(events)
    if subject:
        query = query.filter_by(subject=subject)
    if kind:
        query = query.where(events.c.action.startswith(kind, autoescape=True))
    with database.read() as connection:
        return fetch_page(
            connection,
            query,
            [events.c.id],
            paging,
            lambda row: Event(**{**row._asdict(), "at": clock.rfc3339(row.at)}),
            descending=True,
        )
