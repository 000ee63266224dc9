from pydantic import BaseModel, Field

from service.registry.schemas import LabelValue
from service.web.routing import RequestBody, VersionNumber


class PredictOptions(RequestBody):
    version: VersionNumber | None = Field(None, description="Use this version, not the deployment.")
    explain: bool = Field(False, description="Add contributions and principal reasons.")
    log: bool = Field(True, description="false scores without logging, for trials.")


class Reason(BaseModel):
    feature: str
    contribution: float
    reference: float = Field(description="The mean contribution in the reference population.")
    shortfall: float


class Prediction(BaseModel):
    prediction_id: str
    decision: LabelValue
    score: float = Field(description="The score of the positive label, from 0 to 1.")
    version: int
    base_value: float | None = Field(None, description="With `explain`, in log-odds.")
    contributions: dict[str, float] | None = Field(None, description="With `explain`, in log-odds.")
    reasons: list[Reason] | None = Field(None, description="With `explain`; empty unless adverse.")


class Predictions(BaseModel):
    predictions: list[Prediction]
    warnings: list[str]
