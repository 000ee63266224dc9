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


class Binned(RequestBody):
    column: ColumnName
    bins: list[float] = Field([], max_length=50, description="Edges; a bin is closed on the left.")
    merge: Merge = Field({})


class Definition(RequestBody):
    """What a model's log is read by. Only a model served elsewhere may lack labels."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"positive_label": 1, "negative_labels": [0], "sensitive": ["race", "sex"]}
            ]
        }
    )

    positive_label: LabelValue | None = None
    negative_labels: list[LabelValue] = Field([], max_length=100)
    sensitive: list[ColumnName | Binned] = Field(min_length=1, max_length=16)
    segments: list[ColumnName] = Field([], max_length=16, description="Columns for `where=`.")
    unknown_values: list[LabelValue] = Field([], max_length=100)
    columns: dict[LogField, ColumnName] = Field({}, description="Your name for each log field.")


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


class DeploymentState(DeploymentChange):
    history: list[DeploymentChange] = Field(description="The last 100 changes, newest first.")


class ModelSummary(BaseModel):
    name: str
    kind: Literal["trained", "external"]
    positive_label: LabelValue | None
    negative_labels: list[LabelValue]
    sensitive: list[str | Binned]
    segments: list[str]
    unknown_values: list[LabelValue]
    columns: dict[LogField, str]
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
    threshold: float
    settings: dict[str, Any]
    input_schema: list[dict[str, Any]]
    evaluation: dict[str, Any] = Field(description="A fairness report on held-out rows.")
