"""What every domain's routes are built from."""

from collections.abc import Callable, Coroutine
from contextlib import suppress
from itertools import compress
from operator import is_not
from typing import Annotated, Any, get_args, get_origin

import orjson
from fastapi import APIRouter, Depends, Path, Request, Response, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field, field_validator

from fagtb.errors import InputError, show
from fagtb.tables.options import ReadOptions
from service.platform.context import Platform
from service.platform.exceptions import ServiceError
from service.web.bodies import read_body
from service.web.json_bodies import parse_json
from service.web.problems import MEDIA_TYPE
from service.web.unread import (
    add_warnings,
    pass_over,
    pass_over_headers,
    single_values,
    warnings_of,
)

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

    @field_validator("*", mode="wrap")
    @classmethod
    def _true_is_no_number(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        """Pydantic would read true as 1, and its strict mode would refuse "1" as well."""
        read = validate(given)
        _refuse_counted_flags(given, read)
        return read


def _refuse_counted_flags(given: Any, read: Any) -> None:
    if isinstance(given, bool) and type(read) in (int, float):
        raise ValueError(f"expected a number, got {str(given).lower()}")
    if isinstance(given, dict) and isinstance(read, dict):
        shared = given.keys() & read.keys()
        given, read = [given[key] for key in shared], [read[key] for key in shared]
    if isinstance(given, list) and isinstance(read, list | tuple):
        for pair in compress(zip(given, read, strict=False), map(is_not, given, read)):
            _refuse_counted_flags(*pair)


async def _platform(request: Request) -> Platform:
    platform: Platform = request.app.state.platform
    return platform


CurrentPlatform = Annotated[Platform, Depends(_platform)]


class _CarefulRoute(APIRoute):
    """Reads a JSON body within the limits, whatever its Content-Type, and ignores nothing unsaid.

    A route's parameters are those of its signature and of its `openapi_extra`.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, extra = super().get_route_handler(), self.openapi_extra or {}
        query, headers = _parameters(self)
        lists = {name for name, is_list in query.items() if is_list}

        async def handle_carefully(request: Request) -> Response:
            warnings, given = warnings_of(request), single_values(request, lists)
            unread = {name: value for name, value in given.items() if name not in query}
            pass_over(request, "query parameters", unread, query)
            if request.method not in ("GET", "HEAD"):
                pass_over_headers(request, headers)
            if self.body_field is not None:
                document = await _read_document(request)
                _refuse_misplaced(unread, self.body_field.field_info.annotation, document)
                request = _with_body(request, document)
            elif "requestBody" not in extra:
                await _pass_over_body(request)
            response = await handle(request)
            return add_warnings(response, warnings) if warnings else response

        return handle_carefully


def _parameters(route: APIRoute) -> tuple[dict[str, bool], set[str]]:
    """Whether each query parameter is a list, and the headers' names in lower case."""
    query, headers = {}, set()
    for field in get_flat_params(route.dependant):
        if isinstance(field.field_info, params.Header):
            headers.add(field.alias.lower())
        elif not isinstance(field.field_info, params.Path):
            query[field.alias] = _is_list(field.field_info.annotation)
    for parameter in (route.openapi_extra or {}).get("parameters", ()):
        if parameter["in"] == "header":
            headers.add(parameter["name"].lower())
        else:
            query[parameter["name"]] = parameter["schema"].get("type") == "array"
    return query, headers


async def _read_document(request: Request) -> Any:
    settings = (await _platform(request)).settings
    body = await read_body(request, settings)
    if (values := body.count(b",") + 1) > settings.max_json_values:
        raise settings.exceeded("max_json_values", f"the JSON has {values:,} values")
    return parse_json(body, settings, warnings_of(request)) if body else None


def _refuse_misplaced(unread: dict[str, str], body_type: Any, document: Any) -> None:
    """A field of the body in the query string is harmless only if the body says the same."""
    stated = document if isinstance(document, dict) else {}
    for name in unread.keys() & getattr(body_type, "model_fields", ()):
        if str(stated.get(name)).lower() != unread[name].lower():
            raise InputError(f"{show(name)} belongs in the JSON body, not in the query string")


def _with_body(request: Request, document: Any) -> Request:
    """FastAPI parses the body for itself, so it is given the document as it was read here."""
    headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
    request.scope["headers"] = [*headers, (b"content-type", b"application/json")]

    async def replay() -> dict[str, Any]:
        return {"type": "http.request", "body": b"" if document is None else orjson.dumps(document)}

    return Request(request.scope, replay)


async def _pass_over_body(request: Request) -> None:
    headers, document = request.headers, None
    if headers.get("content-length", "0") == "0" and "transfer-encoding" not in headers:
        return
    # Only a change can be held back, and some other routes are open to anyone.
    if request.method not in ("GET", "HEAD"):
        with suppress(ServiceError):
            document = await _read_document(request)
    if isinstance(document, dict):
        pass_over(request, "body fields", document)
    else:
        warnings_of(request).append("the body was ignored, since this route takes none")


def new_router(tag: str) -> APIRouter:
    return APIRouter(
        tags=[tag],
        route_class=_CarefulRoute,
        responses={"4XX": _PROBLEM, 503: _PROBLEM},
        generate_unique_id_function=lambda route: route.name,
    )


def read_options(request: Request) -> ReadOptions:
    """How to read a table file, from the query string. `table_body` documents the parameters."""
    query = request.query_params
    given: dict[str, Any] = {
        name: query.getlist(name) if name in LIST_OPTIONS else query[name]
        for name in ReadOptions.model_fields
        if name in query
    }
    return ReadOptions.model_validate(given)


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))


LIST_OPTIONS = {n for n, field in ReadOptions.model_fields.items() if _is_list(field.annotation)}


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


def file_and_document_body(field: str, model: type[BaseModel], without: str) -> dict[str, Any]:
    """`openapi_extra` for a route that reads a file beside a JSON object, or the object alone."""
    fields = model.model_fields.items()
    described = {n: {"description": f.description or ""} for n, f in fields if n != without}
    document = {"type": "object", "properties": described}
    parts = {"file": {"type": "string", "format": "binary"}, field: document}
    form = {"type": "object", "properties": parts, "required": [field]}
    content = {"multipart/form-data": {"schema": form}, "application/json": {"schema": document}}
    return {"requestBody": {"required": True, "content": content}}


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
