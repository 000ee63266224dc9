"""Requests to the service: encoding, retries and pages."""

import json
import os
import random
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from email.utils import parsedate_to_datetime
from io import IOBase
from itertools import count
from time import sleep, time
from typing import Any
from urllib.parse import quote
from uuid import uuid4

import httpx
import numpy as np

from fagtb.client.errors import ServiceError, address_of, error_of, foreign_answer, warn
from fagtb.errors import InputError, show
from fagtb.version import __version__

Json = dict[str, Any]

_DEFAULT_URL = "http://127.0.0.1:8000"
_CONNECT_SECONDS = 10.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 60.0
_PAGE_SIZE = 1000
# After these, nothing was done. After the others, a request may have been carried out.
_UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_DECLINED, _UNANSWERED = (408, 429, 503), (502, 504)


class Connection:
    def __init__(
        self,
        url: str | None,
        key: str | None,
        timeout: float | None,
        retries: int,
        transport: httpx.BaseTransport | None,
    ) -> None:
        headers = {"User-Agent": f"fagtb/{__version__}"}
        if key := (os.environ.get("FAGTB_KEY", "") if key is None else key).strip():
            if not (key.isascii() and key.isprintable()):
                raise InputError("key: it holds a character that no key has; copy it again")
            headers["Authorization"] = f"Bearer {key}"
        self._retries = retries
        self.http = httpx.Client(
            base_url=_checked_url(url or os.environ.get("FAGTB_URL") or _DEFAULT_URL),
            headers=headers,
            timeout=httpx.Timeout(timeout, connect=min(timeout or np.inf, _CONNECT_SECONDS)),
            transport=transport,
        )

    def send(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, Any] | None = None,
        json: object = None,
        headers: Mapping[str, str] | None = None,
        keyed: bool = False,
        idempotent: bool = False,
        **body: Any,
    ) -> httpx.Response:
        """A successful answer. A POST that may have been carried out is sent again only if it is
        `idempotent` by nature, or `keyed`: made so by an Idempotency-Key."""
        sent = httpx.Headers(headers)
        if keyed:
            sent["Idempotency-Key"] = uuid4().hex
        if json is not None:
            sent["Content-Type"], body["content"] = "application/json", to_json(json)
        can_repeat = idempotent or method.upper() != "POST" or "Idempotency-Key" in sent
        query = _query(params) if params else None
        for attempt in count():
            if isinstance(content := body.get("content"), IOBase):
                content.seek(0)
            asked = 0.0
            try:
                response = self.http.request(method, path, params=query, headers=sent, **body)
            except httpx.RequestError as cause:
                error, again = self._unanswered(cause), can_repeat or isinstance(cause, _UNSENT)
            else:
                if response.is_success:
                    return response
                error, asked = error_of(response), _retry_after(response)
                again = error.status in _DECLINED or (can_repeat and error.status in _UNANSWERED)
            if not again or attempt >= self._retries or asked > _LONGEST_PAUSE:
                break
            # The jitter keeps clients that failed together from returning together.
            backoff = min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE) * random.uniform(0.75, 1)
            sleep(max(asked, backoff))
        raise error

    def read(self, method: str, path: str, **request: Any) -> Json:
        """The JSON answer. Its warnings are the caller's to raise."""
        response = self.send(method, path, **request)
        with suppress(ValueError):
            if isinstance(document := response.json(), dict):
                return document
        raise ServiceError(foreign_answer(response))

    def call(self, method: str, path: str, **request: Any) -> Json:
        """The JSON answer, whose warnings become Python's."""
        document = self.read(method, path, **request)
        warn(document.get("warnings") or ())
        return document

    def fetch(self, method: str, path: str, **request: Any) -> httpx.Response:
        """Any answer. A file or an empty one has its warnings in headers."""
        response = self.send(method, path, **request)
        escaped = response.headers.get_list("Fagtb-Warning")
        messages = [text.encode().decode("unicode_escape", "ignore") for text in escaped]
        if response.headers.get("Content-Type") == "application/json":
            with suppress(ValueError, LookupError, TypeError):
                messages = response.json()["warnings"]
        warn(messages)
        return response

    def items(self, path: str, **filters: Any) -> list[Json]:
        """Every page of a list."""
        items, query = [], filters | {"limit": _PAGE_SIZE}
        while True:
            page = self.call("GET", path, params=query)
            items += page["items"]
            if page["next_cursor"] is None:
                return items
            query["cursor"] = page["next_cursor"]

    def _unanswered(self, cause: httpx.RequestError) -> ServiceError:
        address, reason = address_of(self.http.base_url), str(cause) or type(cause).__name__
        error = ServiceError(
            f"cannot reach {address} ({reason}); is `fagtb serve` running there?"
            if isinstance(cause, _UNSENT)
            else f"{address} did not answer ({reason}); the request may have been carried out"
        )
        error.__cause__ = cause
        return error


def path_of(*parts: object) -> str:
    """A route's path. A caller's name stays one segment of it."""
    texts = list(map(str, parts))
    if wrong := [text for text in texts if "/" in text or not text.strip(".")]:
        raise InputError(f"{show(wrong[0])} is not a name or an id")
    return "".join(f"/{quote(text, safe='')}" for text in texts)


def to_json(document: object) -> str:
    try:
        return json.dumps(document, default=_plain, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"an argument cannot be sent as JSON: {error}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, np.datetime64):
        return str(value)
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, set | range):
        return sorted(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def _query(params: Mapping[str, Any]) -> Json:
    stated = {name: value for name, value in params.items() if value is not None}
    query: Json = json.loads(to_json(stated))
    return query


def _checked_url(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text.strip())
        if url.scheme in ("http", "https") and url.host:
            return url
    raise InputError(f"url: expected an address such as {_DEFAULT_URL}")


def _retry_after(response: httpx.Response) -> float:
    """In seconds. The header holds those, or a date."""
    text = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return int(text) if text.isdigit() else parsedate_to_datetime(text).timestamp() - time()
    return 0.0
