from typing import Annotated, Literal

from fastapi import Query, Request
from starlette.concurrency import run_in_threadpool

from service.access.guard import requires
from service.log import importing, outcomes
from service.log.schemas import Logged, Updated
from service.platform.bodies import receive_records
from service.platform.idempotency import IdempotencyKey
from service.platform.routing import CurrentPlatform, new_router, read_options, table_body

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
            importing.log_records, platform, name, received, options, idempotency_key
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
