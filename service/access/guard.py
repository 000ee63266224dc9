"""Who a request comes from, and what they may do."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Annotated, Any, get_args
from urllib.parse import urlsplit

from fastapi import Depends, Request
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from sqlalchemy import Connection

from fagtb.errors import InputError, show
from service.access.schemas import Scope
from service.access.store import digest, has_keys, is_revoked, keys_by_digest
from service.platform.context import Platform
from service.platform.exceptions import Forbidden, Unauthorized
from service.platform.settings import Settings, is_loopback

ALL_SCOPES: frozenset[Scope] = frozenset(get_args(Scope))
_ROWS = "/models/{name}/predictions"


@dataclass(frozen=True)
class Caller:
    actor: str
    scopes: frozenset[Scope]
    key_id: str | None = None

    def require(self, *any_of: Scope) -> None:
        if "admin" not in self.scopes and self.scopes.isdisjoint(any_of):
            raise Forbidden(f"this route needs a key with the scope {' or '.join(any_of)}")

    def confirm(self, connection: Connection) -> None:
        """For the moment of a commit, which may be long after the request began."""
        if self is _ANYONE and has_keys(connection):
            raise Unauthorized("a first API key was created while this request was under way")
        if self.key_id and is_revoked(connection, self.key_id):
            raise Unauthorized("the API key was revoked while this request was under way")


_ANYONE = Caller("anonymous", ALL_SCOPES)


def cors_origins(settings: Settings) -> list[str]:
    """As a browser writes them."""
    return [part.rstrip("/") for part in settings.cors_origins.lower().replace(",", " ").split()]


class Guard:
    """The service is open until its first key exists; revoking every key does not reopen it."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self.revision = -1
        self._reloading = asyncio.Lock()
        self._callers = self._load()

    def check_address(self) -> None:
        settings = self._platform.settings
        if not (self._callers or is_loopback(settings.host) or settings.allow_unauthenticated):
            raise InputError(
                f"refusing to listen on {settings.host} with no API key. Run `fagtb keys create`, "
                "set FAGTB_ADMIN_KEY, or pass --allow-unauthenticated"
            )

    @property
    def is_open(self) -> bool:
        return not self._callers

    async def catch_up(self, revision: int) -> None:
        async with self._reloading:
            if revision > self.revision:
                self._callers = await asyncio.to_thread(self._load)
                self.revision = revision

    async def identify(self, headers: Mapping[bytes, bytes], revision: int) -> Caller:
        if revision > self.revision:
            await self.catch_up(revision)
        if not self._callers:
            self.check_site(headers)
            return _ANYONE
        scheme, _, secret = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthorized("send an API key as `Authorization: Bearer KEY`")
        caller = self._callers.get(digest(secret.strip()))
        if caller is None:
            raise Unauthorized("the API key is unknown or has been revoked")
        return caller

    def _load(self) -> dict[str, Caller | None]:
        callers = {
            hashed: None
            if key.revoked_at
            else Caller(f"{key.name} ({key.id})", frozenset(key.scopes), key.id)
            for hashed, key in keys_by_digest(self._platform.database).items()
        }
        if admin_key := self._platform.settings.admin_key:
            callers[digest(admin_key.get_secret_value())] = Caller("FAGTB_ADMIN_KEY", ALL_SCOPES)
        return callers

    def check_site(self, headers: Mapping[bytes, bytes]) -> None:
        """Without keys, any web page that the operator visits could otherwise drive the service."""
        if self._callers:
            return
        host = headers.get(b"host", b"localhost").decode("latin-1")
        if not self._platform.settings.allow_unauthenticated and not _names_loopback(host):
            raise Forbidden(
                f"Host: with no API key only localhost is served, got {show(host)}",
                kind="foreign-host",
            )
        origin = headers.get(b"origin", b"").decode("latin-1")
        is_foreign = origin and origin.partition("://")[2].lower() != host.lower()
        if is_foreign and origin not in cors_origins(self._platform.settings):
            raise Forbidden(
                f"Origin: with no API key other sites are refused, got {show(origin)}",
                kind="foreign-origin",
            )


@lru_cache(maxsize=64)
def _names_loopback(host: str) -> bool:
    try:
        return "@" not in host and is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


def caller_of(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


# The gateway has already checked the key; this puts the scheme in the OpenAPI document.
_BEARER = HTTPBearer(auto_error=False, scheme_name="ApiKey")


@dataclass(frozen=True)
class _Requirement:
    any_of: tuple[Scope, ...]

    def scopes(self, method: str, path: str) -> tuple[Scope, ...]:
        """`read` may GET whatever `audit` may, except the log's own rows."""
        reads = method == "GET" and "audit" in self.any_of and not path.startswith(_ROWS)
        return (*self.any_of, "read") if reads else self.any_of

    async def __call__(self, request: Request, _: Annotated[object, Depends(_BEARER)]) -> None:
        caller_of(request).require(*self.scopes(request.method, request.scope["route"].path))


def requires(*any_of: Scope) -> Any:
    """A route's dependency: the caller needs one of these scopes. `admin` has them all."""
    return Depends(_Requirement(any_of))


def security_of(route: APIRoute, method: str) -> list[dict[str, list[Scope]]]:
    """OpenAPI's list of the sets of scopes that open a route, any one of which will do."""
    checks = (each.dependency for each in route.dependencies)
    choices = [
        check.scopes(method, route.path) for check in checks if isinstance(check, _Requirement)
    ]
    sets = dict.fromkeys([*product(*choices), ("admin",)] if choices else [])
    return [{_BEARER.scheme_name: list(scopes)} for scopes in sets]


async def _actor(request: Request) -> str:
    return caller_of(request).actor


Actor = Annotated[str, Depends(_actor)]
