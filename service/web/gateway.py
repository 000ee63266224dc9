"""What happens around every request: its id, its caller, its errors, its log line and metrics.

This is plain ASGI: middleware built on FastAPI's would cost more than a prediction does.
"""

import asyncio
import re
import time
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.platform import json_logging, telemetry
from service.platform.database import OUTAGES, commit_check
from service.platform.exceptions import Forbidden, ServiceError, Unauthorized, Unavailable
from service.platform.ids import new_id
from service.web.problems import problem_response

# These hold no data. Every other path needs a caller, whether or not its route asks for one.
PUBLIC_PATH = re.compile(r"/(healthz|readyz|docs|openapi\.json|v2/health/(live|ready)|static/.*)?")

_REQUEST_ID = re.compile(rb"[\w.:-]{1,100}")
_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"))
_METRICS_WAIT_SECONDS = 2


def route_path(scope: Scope) -> str:
    """The path as the routes know it. The server puts back the prefix that a proxy took off."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


class Gateway:
    """An app that `checks_revision` itself before it answers is let in by the cached keys."""

    def __init__(
        self, app: ASGIApp, log: json_logging.JsonLog | None, *, checks_revision: bool = False
    ) -> None:
        self._app, self._log, self._checks_revision = app, log, checks_revision

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 0
        headers = dict(scope["headers"])
        given = headers.get(b"x-request-id")
        request_id = given.decode() if given and _REQUEST_ID.fullmatch(given) else new_id()
        json_logging.request_id.set(request_id)

        async def send_tagged(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message.get("headers", ()),
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
                if status > 200:
                    _correct_location(message, scope)
            await send(message)

        try:
            await self._dispatch(scope, headers, receive, send_tagged)
        except Exception as error:
            if status:
                # Breaking the connection is the only way left to say that the body is not whole.
                raise
            await problem_response(error, route_path(scope))(scope, receive, send_tagged)
        finally:
            self._record(scope, request_id, status, time.perf_counter() - started)

    async def _dispatch(
        self, scope: Scope, headers: dict[bytes, bytes], receive: Receive, send: Send
    ) -> None:
        path, state = route_path(scope), scope["app"].state
        if "\0" in path or b"%00" in scope["query_string"]:
            raise ServiceError("the URL holds a NUL character")
        commit_check.set(None)
        if not PUBLIC_PATH.fullmatch(path):
            await self._identify(scope, headers, path)
            commit_check.set(scope["caller"].confirm)
        elif state.guard.is_open:
            await _check_public_request(state, headers)
        await self._app(scope, receive, send)

    async def _identify(self, scope: Scope, headers: dict[bytes, bytes], path: str) -> None:
        state = scope["app"].state
        if self._checks_revision:
            guard = state.guard
            try:
                scope["revision"] = guard.revision
                scope["caller"] = await guard.identify(headers, guard.revision)
                return
            except (Unauthorized, Forbidden):
                # A key that is unknown here, or an open service's refusal, may be out of date.
                pass
        read = _revision_if_at_hand(scope) if path == "/metrics" else state.revision.read()
        scope["revision"] = await read
        scope["caller"] = await state.guard.identify(headers, scope["revision"])

    def _record(self, scope: Scope, request_id: str, status: int, seconds: float) -> None:
        # The template, never the path or the query: those can hold ids and group values.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        _series(method, route, status).observe(seconds)
        if self._log:
            self._log.add(
                {
                    "level": "info",
                    "message": "request",
                    "request_id": request_id,
                    "method": method,
                    "route": route,
                    "status": status,
                    "ms": round(seconds * 1000, 1),
                    "actor": scope["caller"].actor if "caller" in scope else None,
                }
            )


async def _revision_if_at_hand(scope: Scope) -> int:
    """Metrics matter most in an outage. The keys that were last loaded then decide."""
    try:
        read: asyncio.Future[int] = scope["app"].state.revision.read()
        return await asyncio.wait_for(read, _METRICS_WAIT_SECONDS)
    except (TimeoutError, Unavailable, *OUTAGES):
        scope["database_away"] = True
        return -1


def _correct_location(message: Message, scope: Scope) -> None:
    """A path under the prefix, with no scheme or host: behind a proxy, ours are the wrong ones."""
    headers = MutableHeaders(scope=message)
    if location := headers.get("location"):
        url = urlsplit(location)
        prefix = "" if url.netloc else scope.get("root_path", "")
        headers["location"] = prefix + url._replace(scheme="", netloc="").geturl()


async def _check_public_request(state: Any, headers: dict[bytes, bytes]) -> None:
    # The database is asked only before a refusal, so that /healthz answers without it.
    try:
        state.guard.check_site(headers)
    except Forbidden:
        await state.guard.catch_up(await state.revision.read())
        state.guard.check_site(headers)


@cache
def _series(method: str, route: str, status: int) -> Any:
    return telemetry.REQUESTS.labels(method, route, status)
