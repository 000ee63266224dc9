"""The service's errors and warnings, as Python's."""

import inspect
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

import httpx

from fagtb.errors import FagtbError, FagtbWarning, InputError

if TYPE_CHECKING:
    import pandas as pd

    from fagtb.client.jobs import Job


class ServiceError(FagtbError):
    """The service refused a request, or did not answer it.

    `status` is the HTTP status and `kind` the end of the problem's `type`, such as "not-found";
    both are None without an answer. `answers` holds what `predict` had been given by then.
    """

    status: int | None = None
    kind: str | None = None
    request_id: str | None = None
    answers: "pd.DataFrame | None" = None


class InvalidRequestError(ServiceError, InputError):
    """Bad input is a `ValueError`, whether the client or the service found it."""


class JobError(FagtbError):
    """A job failed or was canceled."""

    job: "Job"


def error_of(response: httpx.Response) -> ServiceError:
    try:
        problem = response.json()
        message, kind = problem["detail"], problem["type"].rpartition(":")[2]
    except (ValueError, LookupError, TypeError, AttributeError):
        message, kind = foreign_answer(response), None
    if kind == "unauthorized":
        message += "; give Client a key, or set FAGTB_KEY"
    error = (InvalidRequestError if response.status_code == 422 else ServiceError)(message)
    error.status, error.kind = response.status_code, kind
    error.request_id = response.headers.get("X-Request-ID")
    return error


def foreign_answer(response: httpx.Response) -> str:
    """What to say when a proxy or another program has answered."""
    target = response.headers.get("Location", "").partition("?")[0]
    moved = f", and points to {target}" if target else ""
    return (
        f"{address_of(response.url)} answered {response.status_code} {response.reason_phrase}, but "
        f"not as fagtb does{moved}; check the address, and any proxy in front of it"
    )


def address_of(url: httpx.URL) -> str:
    """Without a password, and without the query, which may hold group values."""
    return str(url.copy_with(userinfo=b"", query=None)).rstrip("/")


def warn(messages: Iterable[str]) -> None:
    """Each message once, from the caller's own line."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("fagtb."):
        frame, level = frame.f_back, level + 1
    for message in dict.fromkeys(messages):
        warnings.warn(message, FagtbWarning, stacklevel=level)
