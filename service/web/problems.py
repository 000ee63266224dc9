"""From exceptions to RFC 9457 problem documents."""

import errno
import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from sqlalchemy.exc import DataError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from fagtb.errors import InputError, LimitError, show
from service.platform.database import OUTAGES, outage_reason
from service.platform.exceptions import ServiceError
from service.platform.json_logging import describe_crash
from service.web.responses import json_response

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
RETRY_AFTER_SECONDS = 1
_MOST_FAULTS = 10
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class ProblemDocument(BaseModel):
    type: str
    title: str
    status: int
    detail: str


def problem_response(error: Exception, path: str) -> Response:
    status, kind, detail = _classify(error)
    # A user's text may hold lone surrogates, which JSON cannot carry.
    detail = detail.encode(errors="backslashreplace").decode()
    headers = dict(getattr(error, "headers", None) or {})
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if status == 503:
        headers["Retry-After"] = str(RETRY_AFTER_SECONDS)
    document = {
        "type": f"urn:fagtb:problem:{kind}",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": detail,
    }
    if path.startswith("/v2"):
        # Open Inference Protocol clients read this member, and KServe's only under this type.
        return json_response(document | {"error": detail}, status, headers)
    return json_response(document, status, headers, MEDIA_TYPE)


def _classify(error: Exception) -> tuple[int, str, str]:
    if isinstance(error, ServiceError):
        return error.status, error.kind, str(error)
    if isinstance(error, LimitError):
        return 413, "limit-exceeded", str(error)
    if isinstance(error, InputError):
        return 422, "invalid-input", str(error)
    if isinstance(error, RequestValidationError | ValidationError):
        return 422, "invalid-input", describe_faults(error.errors())
    if isinstance(error, HTTPException):
        kind = HTTPStatus(error.status_code).phrase.lower().replace(" ", "-")
        return error.status_code, kind, error.detail
    if isinstance(error, ClientDisconnect):
        return 400, "bad-request", "the connection closed before the whole body had arrived"
    if isinstance(error, DataError):
        return 422, "invalid-input", f"a value cannot be stored: {outage_reason(error)}"
    if isinstance(error, OUTAGES):
        logger.warning("the database is unavailable: %s", outage_reason(error))
        return 503, "unavailable", "the database cannot be used just now; retry shortly"
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        logger.warning("a file cannot be written: %s", error.strerror)
        return 503, "unavailable", "the server's disk is full; retry when it has room"
    logger.error("%s", describe_crash(error))
    return 500, "internal", "an unexpected error; the server's log has it under this request's id"


def describe_faults(faults: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's errors as one sentence each: the field, what was expected, and the value."""
    sentences = []
    for fault in faults[:_MOST_FAULTS]:
        path = [str(part) for part in fault["loc"]]
        if len(path) > 1 and path[0] in ("body", "query", "path", "header"):
            del path[0]
        sentence = fault["msg"].removeprefix("Value error, ")
        if fault["type"] not in ("missing", "value_error"):
            sentence += f", got {show(fault.get('input'))}"
        sentences.append(f"{'.'.join(path)}: {sentence}" if path else sentence)
    return "; ".join(sentences)
