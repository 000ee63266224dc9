"""What every domain's routes are built from."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, get_origin

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field

from fagtb.tables.options import ReadOptions
from service.platform.context import Platform
from service.web.bodies import parse_json, read_body
from service.web.problems import MEDIA_TYPE

_MODEL_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"
LARGEST_NUMBER = 2**31 - 1

ModelName = Annotated[str, Field(pattern=_MODEL_NAME, examples=["income"])]
VersionNumber = Annotated[int, Field(ge=1, le=LARGEST_NUMBER)]
VersionInPath = Annotated[int, Path(ge=1, le=LARGEST_NUMBER)]

_PROBLEM = {
    "description": "An RFC 9457 problem document.",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}},
}


class RequestBody(BaseModel):
    """A misspelt field is refused, since ignoring it would change what the request means."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


async def _platform(request: Request) -> Platform:
    platform: Platform = request.app.state.platform
    return platform


CurrentPlatform = Annotated[Platform, Depends(_platform)]


class _LimitedJsonRoute(APIRoute):
    """Reads a JSON body within the limits, whatever Content-Type it came with."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if self.body_field is None:
            return handle

        async def handle_json(request: Request) -> Response:
            settings = (await _platform(request)).settings
            body = await read_body(request, settings)
            if body:
                parse_json(body, settings)
            headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
            request.scope["headers"] = [*headers, (b"content-type", b"application/json")]

            async def replay() -> dict[str, Any]:
                return {"type": "http.request", "body": body}

            return await handle(Request(request.scope, replay))

        return handle_json


def new_router(tag: str) -> APIRouter:
    return APIRouter(
        tags=[tag],
        route_class=_LimitedJsonRoute,
        responses={"4XX": _PROBLEM, 503: _PROBLEM},
        generate_unique_id_function=lambda route: route.name,
    )


def read_options(request: Request) -> ReadOptions:
    """How to read a table file, from the query string. `table_body` documents the parameters."""
    query = request.query_params
    given: dict[str, Any] = {
        name: query.getlist(name) if _is_list(name) else query[name]
        for name in ReadOptions.model_fields
        if name in query
    }
    return ReadOptions.model_validate(given)


def _is_list(option: str) -> bool:
    return get_origin(ReadOptions.model_fields[option].annotation) is list


def table_body(example: dict[str, Any] | None = None, *parameters: object) -> dict[str, Any]:
    """`openapi_extra` for a route that reads a table file and, given an example, records too."""
    file = {"type": "string", "format": "binary"}
    form = {"type": "object", "properties": {"file": file}, "required": ["file"]}
    content: dict[str, Any] = {}
    if example is not None:
        records = {"type": "array", "items": {"type": "object"}, "minItems": 1}
        content["application/json"] = {
            "schema": {
                "type": "object",
                "properties": {"records": records},
                "required": ["records"],
            },
            "example": {"records": [example]},
        }
    content |= {
        "multipart/form-data": {"schema": form},
        "application/octet-stream": {"schema": file},
    }
    return {
        "requestBody": {"required": True, "content": content},
        "parameters": [*parameters, *query_parameters(ReadOptions)],
    }


def query_parameters(model: type[BaseModel]) -> list[dict[str, Any]]:
    """OpenAPI's description of a query string that a route reads by itself."""
    return [
        {
            "name": name,
            "in": "query",
            "description": schema.get("description", ""),
            "schema": schema,
        }
        for name, schema in model.model_json_schema()["properties"].items()
    ]
