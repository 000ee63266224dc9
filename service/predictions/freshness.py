"""Predictions run on cached keys and deployments, and are answered only if those were current."""

from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.types import Scope

from fagtb.errors import FagtbError
from service.predictions.drafts import Answer
from service.predictions.predictor import Call, Predictor
from service.predictions.writer import Outdated


async def catch_up(scope: Scope) -> int:
    """The current revision, by which the caller's key still holds."""
    state = scope["app"].state
    revision: int = await state.revision.read()
    await state.guard.identify(dict(scope["headers"]), revision)
    return revision


async def predict_by_current_rules(
    request: Request, call_at: Callable[[int], Awaitable[Call]], *, is_small: bool
) -> tuple[Call, list[Answer]]:
    """`call_at` makes the call by the deployment of a revision.

    A small request is first tried by the last revision that this process saw. Its commit checks
    that on behalf of all who share it, which costs far less than each reading it first.
    """
    predictor: Predictor = request.app.state.predictor
    assumed: int = request.scope["revision"]
    outcome: tuple[Call, list[Answer]] | FagtbError | None = None
    if is_small:
        try:
            call = await call_at(assumed)
            call.route.assumed_revision = assumed
            outcome = call, await predictor.predict(call)
            if call.route.is_confirmed:
                return outcome
        except Outdated:
            pass
        except FagtbError as error:
            outcome = error
    # Nothing has been written so far.
    current = await catch_up(request.scope)
    if outcome is None or current > assumed:
        call = await call_at(current)
        return call, await predictor.predict(call)
    if isinstance(outcome, FagtbError):
        raise outcome
    return outcome
