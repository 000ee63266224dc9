"""What a caller sent and no route reads: refused if it was meant to hold a change back, and
otherwise named in the answer."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

import orjson
from starlette.requests import Request
from starlette.responses import Response

from fagtb.errors import InputError, show, show_all

WARNING_HEADER = "Fagtb-Warning"

_TRIALS = frozenset(("dry", "dryrun", "nolog", "noop", "preview", "simulate", "validateonly"))
_NARROWINGS = frozenset(("version", "versions", "where", "since", "until", "before"))
_NO = ("false", "0", "no", "off", "none")
_CONDITIONS = ("Idempotency-Key", "If-Match")
_MOST_HEADERS, _LONGEST_HEADER = 4, 400


def warnings_of(request: Request) -> list[str]:
    """Whatever is added here reaches the caller of any route."""
    warnings: list[str] = request.scope.setdefault("warnings", [])
    return warnings


def pass_over(
    request: Request, kind: str, unread: Mapping[str, object], known: Collection[str] = ()
) -> None:
    """`kind` is what the names are, such as "query parameters"; `known` are those that count."""
    if not unread:
        return
    if request.method not in ("GET", "HEAD"):
        for name, value in unread.items():
            if _holds_back(name, value, request.method):
                raise InputError(
                    f"{show(name)} is not among this route's {kind}, and ignoring it would change "
                    "more than was asked; nothing was changed"
                )
    close = get_close_matches(next(iter(unread))[:100], known, n=1)
    hint = f"; did you mean {show(close[0])}?" if close else ""
    warnings_of(request).append(f"these {kind} were ignored: {show_all(unread)}{hint}")


def _holds_back(name: str, value: object, method: str) -> bool:
    word = name.lower().replace("_", "").replace("-", "")
    if word == "log":
        return str(value).lower() in _NO
    if word in _TRIALS:
        return str(value).lower() not in _NO
    return method == "DELETE" and word in _NARROWINGS


def single_values(request: Request, lists: Collection[str] = ()) -> dict[str, str]:
    """The query string, in which only `lists` may have several values."""
    values: dict[str, str] = {}
    for name, value in request.query_params.multi_items():
        if values.setdefault(name, value) != value and name not in lists:
            given = request.query_params.getlist(name)
            raise InputError(
                f"{show(name)} is given {len(given)} times; expected one value, "
                f"got {show_all(given)}"
            )
    return values


def pass_over_headers(request: Request, known: Collection[str]) -> None:
    """Clients and proxies add headers of their own, so only those that promise something count."""
    given = (name for name in _CONDITIONS if name in request.headers)
    pass_over(request, "headers", {name: None for name in given if name.lower() not in known})


def add_warnings(response: Response, warnings: list[str]) -> Response:
    """In a header, which a file or a 204 can carry too, and in a JSON object's `warnings`."""
    warnings = list(dict.fromkeys(warnings))
    for warning in warnings[:_MOST_HEADERS]:
        response.headers.append(
            WARNING_HEADER, warning.encode("unicode_escape")[:_LONGEST_HEADER].decode()
        )
    body = getattr(response, "body", b"")
    if body.startswith(b"{") and response.media_type == "application/json":
        document: dict[str, Any] = orjson.loads(body)
        document["warnings"] = [*warnings, *(document.get("warnings") or ())]
        response.body = orjson.dumps(document)
        response.headers["Content-Length"] = str(len(response.body))
    return response
