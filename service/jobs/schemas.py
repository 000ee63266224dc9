from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat, model_validator

from fagtb.figures import GoalStatus, GroupLabel
from fagtb.training.spec import ColumnName, Payoffs, Sensitive, TrainingSpec
from service.web.routing import ModelName, RequestBody, VersionNumber

JobKind = Literal["training", "scoring", "comparison", "import"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "canceled"]

_REQUIRED = ("dataset", "label", "positive_label", "sensitive")


def _described(field: str) -> str | None:
    return TrainingSpec.model_fields[field].description


class VersionRequest(TrainingSpec, RequestBody):
    """What a job that adds a version takes, whether it trains it or imports it."""

    # These three, and a classifier's positive_label, are required unless a version gives them.
    dataset: str = Field(default_factory=str)
    label: ColumnName = Field(default_factory=str, description=_described("label"))
    sensitive: Sensitive = Field(default_factory=list, description=_described("sensitive"))
    model: ModelName
    baseline: VersionNumber | None = Field(
        None, description="Compare with this version of the model, in place of a plain model."
    )
    deploy: StrictBool | Literal["unless_missed"] | None = Field(
        None,
        description="By default a model's first version goes live, unless it is clearly short of "
        "its goal or gives everyone one decision. With `unless_missed`, any version goes live "
        "unless its goal_status is missed or trivial.",
    )
    keep_live: StrictBool = Field(
        False, description="Whatever `deploy` says, never replace a version that is live."
    )

    def check_whole(self, unless: str) -> None:
        if getattr(self, unless) is not None:
            return
        absent = [name for name in _REQUIRED if not self._has(name)]
        hint = '; to predict a number, set algorithm to "fagtb_regressor"'
        if absent:
            raise ValueError(
                f"{', '.join(absent)}: required, unless `{unless}` names a version"
                + hint * ("positive_label" in absent)
            )

    def _has(self, name: str) -> bool:
        if name == "positive_label":
            return self.is_regression or self.positive_label is not None
        return name in self.model_fields_set

    @property
    def spec(self) -> TrainingSpec:
        return TrainingSpec(**{name: getattr(self, name) for name in TrainingSpec.model_fields})


class TrainingRequest(VersionRequest):
    model_config = ConfigDict(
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

    like: VersionNumber | None = Field(
        None,
        description="Take every unstated setting, and the datasets, from this version of the "
        "model. Without it, dataset, label, sensitive and a classifier's positive_label "
        "are required.",
    )
    test_dataset: str | None = Field(None, description="Replaces the random evaluation split.")
    frontier: StrictBool | Annotated[list[StrictFloat], Field(min_length=1)] | None = Field(
        None,
        description="Also train other goals and the unconstrained model: true, or the goals.",
    )

    frontier_without: list[Annotated[list[ColumnName], Field(min_length=1)]] = Field(
        [], description="More candidates for the job's goal, each trained without these inputs."
    )

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        self.check_whole("like")
        return self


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
    explain: bool = Field(
        False, description="Add contributions, and reasons for adverse decisions."
    )


class ComparisonRequest(RequestBody):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"dataset": "<id>", "model": "income", "versions": [1, 2]}]}
    )

    dataset: str = Field(description="Labelled rows, best ones that no version has seen.")
    model: ModelName
    versions: list[VersionNumber] = Field(min_length=1, max_length=20)
    baseline: VersionNumber | None = Field(None, description="The first of `versions` by default.")
    payoffs: Payoffs | None = Field(None, description="Those of the latest version by default.")
    skip_unlabeled: StrictBool | None = Field(None, description="As the latest version by default.")


class Compared(BaseModel):
    """A version on a comparison's rows. The baseline has no `changes` and no `fairness_cost`."""

    version: int
    evaluation: dict[str, Any]
    changes: dict[str, Any] | None
    fairness_cost: dict[str, Any] | None
    warnings: list[str]


class Candidate(BaseModel):
    """One point of a frontier. Its version and figures are null until the job has succeeded."""

    goal: dict[str, Any] | None = Field(examples=[{"min_ratio": 0.9}])
    constrained: bool = Field(description="False for the plain model.")
    without: list[str] = Field([], description="The inputs that it lacks.")
    progress: float
    version: int | None = None
    metrics: dict[str, Any] | None = Field(None, description="Held-out figures with intervals.")
    goal_figures: dict[str, Any] | None = Field(
        None, description="What each kind of goal measures, among groups large enough."
    )
    goal_status: GoalStatus | None = None
    unchecked_groups: list[GroupLabel] = []
    goal_met: bool | None = None
    goal_verdict: str | None = None
    goal_summary: str | None = None
    single_decision: bool | None = None
    fairness_cost: dict[str, Any] | None = None
    warnings: list[str] = []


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
    goal_status: GoalStatus | None = Field(None, description="Its version's, on held-out rows.")
    goal_summary: str | None = None
    unchecked_groups: list[GroupLabel] = Field([], description="Groups too small to judge.")
    candidates: list[Candidate] = Field([], description="A frontier's models, in version order.")
    comparison: list[Compared] = Field([], description="A comparison's versions, as listed.")
    result: ScoringResult | None = Field(None, description="A scoring job's file.")
    dataset: str
    request: dict[str, Any]
    waiting_for_worker: bool = Field(description="It is unfinished, and no worker is alive.")
    workers_lost: int = Field(description="How often a worker died or stalled on it.")
    created_at: str
    started_at: str | None
    finished_at: str | None
