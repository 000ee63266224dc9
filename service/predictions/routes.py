import asyncio
import re
from contextlib import ExitStack
from typing import Any

from fastapi import Request, Response
from starlette.types import Receive, Scope, Send

from fagtb.errors import InputError
from fagtb.parsing.columns import row_place
from fagtb.tables.options import ReadOptions
from service.access.guard import caller_of, requires
from service.log.media import MEDIA_TYPES, Format, accepted_format
from service.platform.exceptions import Forbidden
from service.predictions.files import read_records
from service.predictions.freshness import catch_up, predict_by_current_rules
from service.predictions.predictor import SMALL, Call
from service.predictions.schemas import Predictions, PredictOptions, choose_options
from service.web.bodies import Upload, header, receive_batch
from service.web.gateway import route_path
from service.web.idempotency import KEY_PARAMETER, read_key
from service.web.responses import json_response
from service.web.routing import LIST_OPTIONS, new_router, query_parameters, read_options, table_body
from service.web.unread import pass_over, single_values, warnings_of

router = new_router("predictions")

_PREDICT_PATH = re.compile(r"/models/([^/]+)/predict")
_OPTIONS = tuple(PredictOptions.model_fields)
_TABLES: tuple[Format, ...] = ("csv", "parquet")
_PLAIN = ("", "*/*", "application/json")
_EXAMPLE = {"prediction_id": "app-17", "age": 39, "workclass": "State-gov", "sex": "Male"}


@router.post(
    "/models/{name}/predict",
    dependencies=[requires("predict")],
    response_model=Predictions,
    responses={200: {"content": {MEDIA_TYPES[format]: {} for format in _TABLES}}},
    openapi_extra=table_body(_EXAMPLE, KEY_PARAMETER, *query_parameters(PredictOptions)),
)
async def predict(name: str, request: Request) -> Response:
    """Score records by the deployment. They are committed to the log before they are answered."""
    # Checked here, since `answer_directly` skips the dependencies.
    caller_of(request).require("predict")
    state = request.app.state
    settings = state.platform.settings
    query = _query(request) if request.scope["query_string"] else {}
    if header(request, b"if-match"):
        pass_over(request, "headers", {"If-Match": None})
    with ExitStack() as files:
        received, beside = await receive_batch(request, settings, _OPTIONS, files)
        options, key = choose_options(query, beside), read_key(request)

        async def call_at(revision: int) -> Call:
            route = await state.predictor.catalog.route(name, options.version, revision)
            call = Call(route, [], options.explain, options.log, key=key)
            if isinstance(received, Upload):
                call.place = row_place
                call.records, call.warnings = await asyncio.to_thread(
                    read_records, received, read_options(request), route, settings
                )
            else:
                call.records = received
            return call

        is_small = not isinstance(received, Upload) and len(received) <= SMALL
        call, answers = await predict_by_current_rules(request, call_at, is_small=is_small)
    warnings = list(dict.fromkeys(warnings_of(request) + call.warnings))
    accept = header(request, b"accept")
    if accept not in _PLAIN and (format := accepted_format(accept, _TABLES)):
        return await asyncio.to_thread(_table_response, call, answers, warnings, format)
    return json_response({"predictions": answers, "warnings": warnings})


def _table_response(*answered: Any) -> Response:
    """pyarrow is loaded only once it is needed, and off the event loop."""
    from service.predictions.table_answers import table_response

    return table_response(*answered)


def match_prediction(scope: Scope) -> bool:
    """Whether this is a request for `predict`. If so, it is marked as FastAPI's router would."""
    found = scope.get("method") == "POST" and _PREDICT_PATH.fullmatch(route_path(scope))
    if found:
        scope["route"], scope["path_params"] = router.routes[0], {"name": found[1]}
    return bool(found)


async def answer_directly(scope: Scope, receive: Receive, send: Send) -> None:
    try:
        response = await predict(scope["path_params"]["name"], Request(scope, receive))
    except (InputError, Forbidden):
        # The caller was let in by the cached keys; one who has lost access should hear that first.
        await catch_up(scope)
        raise
    await response(scope, receive, send)


def _query(request: Request) -> dict[str, str]:
    given = single_values(request, LIST_OPTIONS)
    return {name: value for name, value in given.items() if name not in ReadOptions.model_fields}
