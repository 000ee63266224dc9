"""API keys. Only a hash is stored; a key is random enough that a fast hash suffices."""

import hashlib
import secrets
from typing import Any

from sqlalchemy import Connection, exists, insert, select, update

from fagtb.errors import show
from service.access.events import record_event
from service.access.schemas import Key, KeyRequest, NewKey
from service.access.tables import api_keys
from service.platform import clock
from service.platform.database import Database, commit_check
from service.platform.exceptions import NotFound
from service.platform.revision import bump_revision
from service.web.paging import Page, PageRequest, fetch_page


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def create_key(database: Database, request: KeyRequest, actor: str) -> NewKey:
    secret = f"fagtb_{secrets.token_urlsafe(32)}"
    values = {
        "id": secrets.token_hex(6),
        "name": request.name,
        "digest": digest(secret),
        "scopes": sorted(set(request.scopes)),
        "created_at": clock.now(),
    }
    with database.write() as connection:
        _begin_change(connection)
        key = _present(
            connection.execute(insert(api_keys).values(values).returning(api_keys)).one()
        )
        record_event(connection, actor, "key.created", key.id, name=key.name, scopes=key.scopes)
    return NewKey(**key.model_dump(), key=secret)


def revoke_key(database: Database, key_id: str, actor: str) -> None:
    this_key = api_keys.c.id == key_id
    with database.write() as connection:
        _begin_change(connection)
        row = connection.execute(select(api_keys).where(this_key)).first()
        if row is None:
            raise NotFound(f"there is no key with the id {show(key_id)}")
        if row.revoked_at is None:
            connection.execute(update(api_keys).where(this_key).values(revoked_at=clock.now()))
            record_event(connection, actor, "key.revoked", key_id, name=row.name)


def list_keys(database: Database, paging: PageRequest) -> Page[Key]:
    with database.read() as connection:
        order = [api_keys.c.created_at, api_keys.c.id]
        return fetch_page(connection, select(api_keys), order, paging, _present)


def keys_by_digest(database: Database) -> dict[str, Key]:
    """Every key, revoked ones too."""
    with database.read() as connection:
        return {row.digest: _present(row) for row in connection.execute(select(api_keys))}


def has_keys(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists().select_from(api_keys))))


def is_revoked(connection: Connection, key_id: str) -> bool:
    return connection.scalar(select(api_keys.c.revoked_at).filter_by(id=key_id)) is not None


def _begin_change(connection: Connection) -> None:
    """The caller is checked now, since at the commit this very change could count against it.

    No other key can change in between, as that needs the revision's lock too.
    """
    bump_revision(connection)
    if check := commit_check.get():
        check(connection)
        commit_check.set(None)


def _present(row: Any) -> Key:
    return Key(
        id=row.id,
        name=row.name,
        scopes=row.scopes,
        created_at=clock.rfc3339(row.created_at),
        revoked_at=None if row.revoked_at is None else clock.rfc3339(row.revoked_at),
    )
