import asyncio
import re

from fastapi import Request, Response
from starlette.types import Receive, Scope, Send

from fagtb.parsing.columns import row_place
from fagtb.tables.options import ReadOptions
from service.access.guard import caller_of, requires
from service.predictions.files import read_records
from service.predictions.predictor import Call, Predictor
from service.predictions.schemas import Predictions, PredictOptions
from service.web.bodies import Upload, receive_records
from service.web.responses import json_response
from service.web.routing import new_router, query_parameters, read_options, table_body

router = new_router("predictions")

_PREDICT_PATH = re.compile(r"/models/([^/]+)/predict")
_DEFAULTS = PredictOptions.model_validate({})
_EXAMPLE = {"prediction_id": "app-17", "age": 39, "workclass": "State-gov", "sex": "Male"}


@router.post(
    "/models/{name}/predict",
    dependencies=[requires("predict")],
    response_model=Predictions,
    openapi_extra=table_body(_EXAMPLE, *query_parameters(PredictOptions)),
)
async def predict(name: str, request: Request) -> Response:
    """Score records by the deployment. They are committed to the log before they are answered."""
    # Checked here, since `answer_directly` skips the dependencies.
    caller_of(request).require("predict")
    state = request.app.state
    settings = state.platform.settings
    predictor: Predictor = state.predictor
    options = _options(request) if request.scope["query_string"] else _DEFAULTS
    route = await predictor.catalog.route(name, options.version, request.scope["revision"])
    call = Call(route, [], options.explain, options.log)
    async with receive_records(request, settings, "max_json_bytes") as received:
        if isinstance(received, Upload):
            call.place = row_place
            call.records, call.warnings = await asyncio.to_thread(
                read_records, received, read_options(request), route, settings
            )
        else:
            call.records = received
    answers = await predictor.predict(call)
    return json_response({"predictions": answers, "warnings": list(dict.fromkeys(call.warnings))})


def match_prediction(scope: Scope) -> bool:
    """Whether this is a request for `predict`. If so, it is marked as FastAPI's router would."""
    found = scope.get("method") == "POST" and _PREDICT_PATH.fullmatch(scope["path"])
    if found:
        scope["route"], scope["path_params"] = router.routes[0], {"name": found[1]}
    return bool(found)


async def answer_directly(scope: Scope, receive: Receive, send: Send) -> None:
    response = await predict(scope["path_params"]["name"], Request(scope, receive))
    await response(scope, receive, send)


def _options(request: Request) -> PredictOptions:
    query = request.query_params
    return PredictOptions.model_validate(
        {k: query[k] for k in query if k not in ReadOptions.model_fields}
    )
