from typing import Annotated, Literal

from fastapi import Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse

from service.access.guard import Actor, requires
from service.log import erasures
from service.log.ingest import decisions, outcomes
from service.log.query import listing
from service.log.schemas import Erased, Erasure, Logged, LoggedPrediction, LogQuery, Updated
from service.web.bodies import receive_records
from service.web.idempotency import IdempotencyKey
from service.web.paging import Page
from service.web.queries import NO_REPEATS
from service.web.routing import CurrentPlatform, new_router, read_options, table_body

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
_EXPORTS: dict[Literal["csv", "jsonl", "parquet"], str] = {
    "csv": "text/csv",
    "jsonl": "application/x-ndjson",
    "parquet": "application/vnd.apache.parquet",
}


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
            decisions.log_records, platform, name, received, options, idempotency_key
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
        return await run_in_threadpool(
            outcomes.attach_outcomes, platform, name, received, options, blanks == "clear"
        )


@router.get(
    "/models/{name}/predictions",
    dependencies=[requires("audit"), NO_REPEATS],
    response_model=Page[LoggedPrediction],
    responses={200: {"content": {media_type: {} for media_type in _EXPORTS.values()}}},
)
def list_predictions(
    name: str, query: Annotated[LogQuery, Query()], request: Request, platform: CurrentPlatform
) -> Page[LoggedPrediction] | StreamingResponse:
    """A page of the log or, with `format`, all of it as a file."""
    accepted = request.headers.get("accept", "").partition(";")[0]
    format = query.format or next((key for key in _EXPORTS if _EXPORTS[key] == accepted), None)
    if format is None or format == "json":
        return listing.list_predictions(platform.database, name, query)
    from service.log.export import export_log

    return StreamingResponse(
        export_log(platform.database, name, query, format),
        media_type=_EXPORTS[format],
        headers={"Content-Disposition": f'attachment; filename="{name}-log.{format}"'},
    )


@router.get("/models/{name}/predictions/{prediction_id:path}", dependencies=[requires("audit")])
def get_prediction(name: str, prediction_id: str, platform: CurrentPlatform) -> LoggedPrediction:
    return listing.get_prediction(platform.database, name, prediction_id)


@router.post("/models/{name}/erasures", dependencies=[requires("admin")])
def erase_predictions(name: str, body: Erasure, platform: CurrentPlatform, actor: Actor) -> Erased:
    """Erase predictions, or their group values. A retry of what logged them brings nothing back."""
    return erasures.erase(platform, name, body, actor)
