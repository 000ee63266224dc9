"""A past decision's reasons, by the version that made it."""

from typing import Any

from fagtb.errors import show
from service.log.schemas import LoggedPrediction
from service.platform.context import Platform
from service.platform.exceptions import Conflict
from service.registry.store import get_model
from service.registry.versions import get_stored_model


def explanation_of(platform: Platform, name: str, logged: LoggedPrediction) -> dict[str, Any]:
    """`base_value`, `contributions` and `reasons`, as `/predict` would have given them."""
    if logged.version is None or logged.score is None:
        cause = f"{show(name)} is served elsewhere"
    elif logged.features is None:
        cause = "its inputs were not logged (FAGTB_LOG_FEATURES)"
    else:
        with platform.database.read() as connection:
            stored = get_stored_model(connection, get_model(connection, name), logged.version)
        scorer = stored.scorer(platform.blobs)
        rows = scorer.encoder.rows([logged.features], lambda _: "the logged row", [])
        return scorer.explain_rows(rows, [logged.score])[0]
    raise Conflict(
        f"the prediction {show(logged.prediction_id)} cannot be explained: {cause}",
        kind="no-explanation",
    )
