"""JSON responses, written without a second pass through pydantic."""

from collections.abc import Mapping

import orjson
from starlette.responses import Response


def json_response(
    content: object,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    media_type: str = "application/json",
) -> Response:
    body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, status, headers, media_type)
