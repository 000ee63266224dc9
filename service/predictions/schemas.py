from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field

from fagtb.errors import InputError, show
from fagtb.explain.reasons import Reason
from service.registry.schemas import LabelValue
from service.web.routing import RequestBody, VersionNumber


class PredictOptions(RequestBody):
    version: VersionNumber | None = Field(None, description="Use this version, not the deployment.")
    explain: bool = Field(False, description="Add contributions and principal reasons.")
    log: bool = Field(True, description="false scores without logging, for trials.")


_DEFAULTS = PredictOptions.model_validate({})


def choose_options(*places: Mapping[str, Any]) -> PredictOptions:
    """The options from every place in a request that can hold them. The places must agree."""
    chosen: dict[str, Any] = {}
    for place in filter(None, places):
        stated = PredictOptions.model_validate({k: v for k, v in place.items() if v is not None})
        for name, value in stated.model_dump(exclude_unset=True).items():
            if chosen.setdefault(name, value) != value:
                raise InputError(f"{name} is given as both {show(chosen[name])} and {show(value)}")
    return _DEFAULTS.model_copy(update=chosen) if chosen else _DEFAULTS


class Prediction(BaseModel):
    prediction_id: str
    decision: LabelValue | None = Field(description="null for a regression.")
    score: float = Field(description="The positive label's, from 0 to 1, or a regression's mean.")
    version: int
    base_value: float | None = Field(None, description="With `explain`.")
    contributions: dict[str, float] | None = Field(None, description="With `explain`.")
    reasons: list[Reason] | None = Field(None, description="With `explain`; empty unless adverse.")


class Predictions(BaseModel):
    predictions: list[Prediction]
    warnings: list[str]
