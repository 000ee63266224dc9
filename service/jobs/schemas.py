from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat

from fagtb.training.spec import TrainingSpec
from service.web.routing import ModelName, RequestBody, VersionNumber

JobKind = Literal["training", "scoring"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "canceled"]


class TrainingRequest(TrainingSpec):
    model_config = ConfigDict(
        allow_inf_nan=False,
        json_schema_extra={
            "examples": [
                {
                    "dataset": "<id>",
                    "model": "income",
                    "label": "income",
                    "positive_label": ">50K",
                    "sensitive": ["sex"],
                    "exclude": ["fnlwgt"],
                    "params": {"constraint": "demographic_parity", "min_ratio": 0.9},
                }
            ]
        },
    )

    dataset: str
    model: ModelName
    test_dataset: str | None = Field(None, description="Replaces the random evaluation split.")
    deploy: StrictBool | None = Field(
        None,
        description="By default a model's first version goes live, unless it is clearly short of "
        "its goal or gives everyone one decision.",
    )
    frontier: StrictBool | Annotated[list[StrictFloat], Field(min_length=1)] | None = Field(
        None,
        description="Also train other goals and the unconstrained model: true, or the goals.",
    )

    @property
    def spec(self) -> TrainingSpec:
        return TrainingSpec(**{name: getattr(self, name) for name in TrainingSpec.model_fields})


class ScoringRequest(RequestBody):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"dataset": "<id>", "model": "income", "keep": ["sex"]}]}
    )

    dataset: str
    model: ModelName
    version: VersionNumber | None = Field(None, description="The live version by default.")
    format: Literal["csv", "parquet"] = "csv"
    keep: list[str] | None = Field(
        None, description="Columns to copy into the result; by default `prediction_id`, if any."
    )


class Candidate(BaseModel):
    """One point of a frontier. Its version and figures are null until the job has succeeded."""

    goal: dict[str, Any] | None = Field(examples=[{"min_ratio": 0.9}])
    constrained: bool = Field(description="False for the plain model.")
    progress: float
    version: int | None = None
    metrics: dict[str, Any] | None = Field(None, description="Held-out figures with intervals.")
    goal_met: bool | None = None
    goal_verdict: str | None = None
    goal_summary: str | None = None
    single_decision: bool | None = None
    fairness_cost: dict[str, Any] | None = None


class ScoringResult(BaseModel):
    url: str
    format: Literal["csv", "parquet"]
    rows: int
    bytes: int
    sha256: str


class Job(BaseModel):
    id: str
    kind: JobKind
    status: JobStatus
    progress: float = Field(description="From 0 to 1. It falls back when work starts again.")
    error: str | None
    warnings: list[str]
    model: str
    version: int | None = Field(description="The version trained for the job's goal, or scoring.")
    deployed: bool = Field(False, description="Whether this job made its version live.")
    candidates: list[Candidate] = Field([], description="A frontier's models, in version order.")
    result: ScoringResult | None = Field(None, description="A scoring job's file.")
    dataset: str
    request: dict[str, Any]
    waiting_for_worker: bool = Field(description="It is unfinished, and no worker is alive.")
    workers_lost: int = Field(description="How often a worker died or stalled on it.")
    created_at: str
    started_at: str | None
    finished_at: str | None
