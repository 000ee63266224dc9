from typing import Annotated

from fastapi import Query, Request

from service.access import store
from service.access.events import list_events
from service.access.guard import ALL_SCOPES, Actor, caller_of, requires
from service.access.schemas import Event, Identity, Key, KeyRequest, NewKey
from service.web.paging import Page, Paging
from service.web.routing import CurrentPlatform, new_router

router = new_router("access")


@router.post("/keys", status_code=201, dependencies=[requires("admin")])
def create_key(body: KeyRequest, platform: CurrentPlatform, actor: Actor) -> NewKey:
    """From the first key on, every request needs one, so make an `admin` key first."""
    return store.create_key(platform.database, body, actor)


@router.get("/keys", dependencies=[requires("admin")])
def list_keys(platform: CurrentPlatform, paging: Paging) -> Page[Key]:
    return store.list_keys(platform.database, paging)


@router.delete("/keys/{key_id}", status_code=204, dependencies=[requires("admin")])
def revoke_key(key_id: str, platform: CurrentPlatform, actor: Actor) -> None:
    store.revoke_key(platform.database, key_id, actor)


@router.get("/whoami", dependencies=[requires(*sorted(ALL_SCOPES))])
async def whoami(request: Request) -> Identity:
    """The name that this key's changes are recorded under, and its scopes."""
    caller = caller_of(request)
    return Identity(actor=caller.actor, scopes=sorted(caller.scopes))


@router.get("/events", dependencies=[requires("audit")])
def read_events(
    platform: CurrentPlatform,
    paging: Paging,
    subject: Annotated[str | None, Query(description="A model's name, or an id.")] = None,
    kind: Annotated[str | None, Query(description="The start of `action`, such as key.")] = None,
) -> Page[Event]:
    """Deployments, erasures, deletions and key changes, newest first, with who and when."""
    return list_events(platform.database, paging, subject, kind)
