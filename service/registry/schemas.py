from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    model_validator,
)

from fagtb.training.spec import Merge
from service.web.routing import RequestBody, VersionNumber

ColumnName = Annotated[str, Field(min_length=1, max_length=256)]
LabelValue = (
    StrictBool | Annotated[StrictInt, Field(gt=-(2**63), lt=2**63)] | StrictFloat | ColumnName
)
LogField = Literal["prediction_id", "timestamp", "decision", "score", "outcome"]
TaskName = Literal["classification", "regression"]
FeatureType = Literal["number", "category"]
# In the order of the log's codes for them.
ShadowCause = Literal["inputs", "graph", "unavailable"]


class Binned(RequestBody):
    column: ColumnName
    bins: list[float] = Field([], max_length=50, description="Edges; a bin is closed on the left.")
    merge: Merge = Field({})


class Probabilities(RequestBody):
    """Groups that are known only as probabilities."""

    name: ColumnName = Field(description="What reports call these groups, as in `by=race`.")
    probabilities: dict[ColumnName, ColumnName] = Field(
        min_length=2, max_length=16, description="Each group, and the column of its probability."
    )
    area: ColumnName | None = Field(None, description="The area that the probabilities rest on.")

    @property
    def groups(self) -> tuple[str, ...]:
        return tuple(self.probabilities)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.probabilities.values())


class Definition(RequestBody):
    """What a model's log is read by. A regression has no labels; nor need one served elsewhere."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"positive_label": 1, "negative_labels": [0], "sensitive": ["race", "sex"]}
            ]
        }
    )

    positive_label: LabelValue | None = None
    negative_labels: list[LabelValue] = Field([], max_length=100)
    sensitive: list[ColumnName | Binned | Probabilities] = Field(min_length=1, max_length=16)
    segments: list[ColumnName] = Field([], max_length=16, description="Columns for `where=`.")
    unknown_values: list[LabelValue] = Field([], max_length=100)
    columns: dict[LogField, ColumnName] = Field({}, description="Your name for each log field.")
    task: TaskName = Field("classification", description="A regression's outcomes are numbers.")
    lower_is_better: StrictBool = Field(False, description="For a regression of prices.")
    exposure: ColumnName | None = Field(
        None, description="For a regression: the column by which an outcome is divided."
    )
    features: list[ColumnName] = Field(
        [], max_length=1000, description="Inputs to log, for a model that is served elsewhere."
    )
    feature_types: dict[ColumnName, FeatureType] = Field(
        {}, description="An input that is left out takes the type of its first logged values."
    )

    @model_validator(mode="after")
    def _implied_task(self) -> Self:
        stated = self.model_fields_set
        of_regression = "lower_is_better" in stated or self.exposure
        if of_regression and "task" not in stated and self.positive_label is None:
            self.task = "regression"
        return self


class Canary(RequestBody):
    version: VersionNumber
    share: float = Field(ge=0, le=1)


class Deployment(RequestBody):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"live": 2, "canary": {"version": 3, "share": 0.1}, "shadow": 4}]
        }
    )

    live: VersionNumber | None = Field(description="null takes the model out of service.")
    canary: Canary | None = None
    shadow: VersionNumber | None = None
    note: str | None = Field(None, max_length=2000, pattern=r"^[^\x00]*$", description="Why.")

    @model_validator(mode="after")
    def _one_role_a_version(self) -> Self:
        if self.live is None and self.versions:
            raise ValueError("a canary or a shadow needs a live version")
        if len(set(self.versions)) < len(self.versions):
            raise ValueError("live, canary and shadow must be different versions")
        return self

    @property
    def versions(self) -> list[int]:
        roles = (self.live, self.canary.version if self.canary else None, self.shadow)
        return [version for version in roles if version is not None]


class DeploymentChange(BaseModel):
    live: int | None
    canary: Canary | None
    shadow: int | None
    revision: int = Field(description="The ETag, for If-Match; 0 before the first deployment.")
    actor: str | None
    at: str | None
    note: str | None = None


class ShadowFailures(BaseModel):
    """Over all that the log holds of this version as a shadow."""

    rows: int = Field(description="Records that it could not score.")
    scored_rows: int
    causes: dict[ShadowCause, int]


class DeploymentState(DeploymentChange):
    history: list[DeploymentChange] = Field(description="The last 100 changes, newest first.")
    shadow_failures: ShadowFailures | None = Field(None, description="null without a shadow.")
    dry_run: bool = Field(False, description="If so, `revision` and `history` are still today's.")
    warnings: list[str] = []


class ModelSummary(BaseModel):
    name: str
    kind: Literal["trained", "external"]
    positive_label: LabelValue | None
    negative_labels: list[LabelValue]
    sensitive: list[str | Binned | Probabilities]
    segments: list[str]
    unknown_values: list[LabelValue]
    columns: dict[LogField, str]
    task: TaskName
    lower_is_better: bool
    exposure: str | None
    features: list[str]
    feature_types: dict[str, FeatureType]
    created_at: str
    versions: list[int]
    deployment: DeploymentChange


class Version(BaseModel):
    """A version never changes. It holds the rest of its model card beside these fields."""

    model_config = ConfigDict(extra="allow")

    model: str
    version: int
    created_at: str
    job: str
    dataset: str
    data_hash: str = Field(description="SHA-256 of the dataset that it was trained on.")
    onnx_sha256: str
    algorithm: str
    threshold: float | None = Field(description="null for a regression.")
    settings: dict[str, Any]
    input_schema: list[dict[str, Any]]
    evaluation: dict[str, Any] = Field(description="A fairness report on held-out rows.")
