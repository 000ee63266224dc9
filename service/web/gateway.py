"""What happens around every request: its id, its caller, its errors, its log line and metrics.

This is plain ASGI: middleware built on FastAPI's would cost more than a prediction does.
"""

import re
import time
from functools import cache
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.platform import json_logging, telemetry
from service.platform.exceptions import Forbidden, ServiceError
from service.platform.ids import new_id
from service.web.problems import problem_response

# These hold no data. Every other path needs a caller, whether or not its route asks for one.
PUBLIC_PATH = re.compile(r"/(healthz|readyz|docs|openapi\.json|v2/health/(live|ready)|static/.*)?")

_REQUEST_ID = re.compile(rb"[\w.:-]{1,100}")
_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"))


class Gateway:
    def __init__(self, app: ASGIApp, log: json_logging.JsonLog | None) -> None:
        self._app = app
        self._log = log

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
            await send(message)

        try:
            await self._dispatch(scope, headers, receive, send_tagged)
        except Exception as error:
            if status:
                # Breaking the connection is the only way left to say that the body is not whole.
                raise
            await problem_response(error, scope["path"])(scope, receive, send_tagged)
        finally:
            self._record(scope, request_id, status, time.perf_counter() - started)

    async def _dispatch(
        self, scope: Scope, headers: dict[bytes, bytes], receive: Receive, send: Send
    ) -> None:
        path, state = scope["path"], scope["app"].state
        if "\0" in path or b"%00" in scope["query_string"]:
            raise ServiceError("the URL holds a NUL character")
        if not PUBLIC_PATH.fullmatch(path):
            scope["revision"] = await state.revision.read()
            scope["caller"] = await state.guard.identify(headers, scope["revision"])
        elif state.guard.is_open:
            await _check_public_request(state, headers)
        await self._app(scope, receive, send)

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
