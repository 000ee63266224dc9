from typing import Annotated, Literal

from fastapi import Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse

from fagtb.errors import show_all
from service.access.guard import caller_of, requires
from service.log import values
from service.log.ingest import decisions, outcomes
from service.log.media import MEDIA_TYPES, accepted_format
from service.log.query import listing
from service.log.query.explaining import explanation_of
from service.log.schemas import (
    ExplainedPrediction,
    Logged,
    LoggedPrediction,
    LogQuery,
    LogValues,
    Updated,
)
from service.platform.context import Platform
from service.web.bodies import Upload, receive_records
from service.web.idempotency import IdempotencyKey
from service.web.paging import Page
from service.web.routing import CurrentPlatform, new_router, read_options, table_body
from service.web.unread import warnings_of

router = new_router("log")

_DECISION = {
    "prediction_id": "app-17",
    "timestamp": "2025-03-01T09:30:00Z",
    "decision": 1,
    "score": 0.7,
    "race": "Asian",
    "sex": "Male",
}
_OUTCOME = {"prediction_id": "app-17", "outcome": ">50K", "sex": "Male"}


@router.post(
    "/models/{name}/log", dependencies=[requires("predict")], openapi_extra=table_body(_DECISION)
)
async def log_decisions(
    name: str, request: Request, platform: CurrentPlatform, idempotency_key: IdempotencyKey = None
) -> Logged:
    """Log the decisions of a model that is served elsewhere. Bad input stores nothing."""
    options = read_options(request)
    async with receive_records(request, platform.settings) as received:
        return await run_in_threadpool(
            decisions.log_records,
            platform,
            name,
            received,
            options,
            idempotency_key,
            _is_trusted(request, platform),
        )


@router.post(
    "/models/{name}/outcomes",
    dependencies=[requires("predict")],
    openapi_extra=table_body(_OUTCOME),
)
async def attach_outcomes(
    name: str,
    request: Request,
    platform: CurrentPlatform,
    blanks: Annotated[
        Literal["keep", "clear"], Query(description="What a file's empty cell does to a value.")
    ] = "keep",
) -> Updated:
    """Attach outcomes and group values. An absent field keeps its value, and null clears it."""
    options = read_options(request)
    async with receive_records(request, platform.settings) as received:
        if request.query_params.get("blanks") == "keep" and not isinstance(received, Upload):
            warnings_of(request).append("blanks is for files; in JSON, null always clears a value")
        return await run_in_threadpool(
            outcomes.attach_outcomes,
            platform,
            name,
            received,
            options,
            blanks == "clear",
            _is_trusted(request, platform),
        )


@router.get(
    "/models/{name}/predictions",
    dependencies=[requires("audit")],
    response_model=Page[LoggedPrediction],
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
def list_predictions(
    name: str, query: Annotated[LogQuery, Query()], request: Request, platform: CurrentPlatform
) -> Page[LoggedPrediction] | StreamingResponse:
    """A page of the log or, with `format`, all of it as a file."""
    format = query.format or accepted_format(request.headers.get("accept", ""))
    if format is None or format == "json":
        return listing.list_predictions(platform.database, name, query)
    from service.log.export import export_log

    if paging := [name for name in ("limit", "cursor") if name in request.query_params]:
        warnings_of(request).append(f"an export holds every row, so it ignored {show_all(paging)}")
    return StreamingResponse(
        export_log(platform.database, name, query, format),
        media_type=MEDIA_TYPES[format],
        headers={"Content-Disposition": f'attachment; filename="{name}-log.{format}"'},
    )


@router.get(
    "/models/{name}/predictions/{prediction_id:path}",
    dependencies=[requires("audit")],
    response_model_exclude_unset=True,
)
def get_prediction(
    name: str, prediction_id: str, platform: CurrentPlatform, explain: bool = False
) -> ExplainedPrediction:
    """With `explain`, its reasons by the version that made it."""
    logged = listing.get_prediction(platform.database, name, prediction_id)
    explanation = explanation_of(platform, name, logged) if explain else {}
    return ExplainedPrediction(**dict(logged), **explanation)


@router.get("/models/{name}/values", dependencies=[requires("audit")])
def list_values(name: str, platform: CurrentPlatform) -> LogValues:
    """The values of each sensitive column and segment, with their numbers of rows."""
    return values.list_values(platform.database, name)


def _is_trusted(request: Request, platform: Platform) -> bool:
    """Whether the caller may learn, from an answer, that a row has the group that they sent."""
    return platform.settings.predict_keys_change_groups or "admin" in caller_of(request).scopes
