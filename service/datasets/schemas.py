from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from fagtb.figures import GroupLabel
from fagtb.model.card import Proxy
from fagtb.training.spec import Sensitive
from service.web.routing import RequestBody

Cell = bool | int | float | str | None


class ValueCount(BaseModel):
    value: Cell
    rows: int


class DatasetColumn(BaseModel):
    name: str
    type: Literal["integer", "number", "boolean", "text", "date"]
    missing: int
    distinct: int | None = Field(
        description="How many different values it has; null for over 1,000, and for long texts."
    )
    commonest: list[ValueCount] = Field(description="Up to 20; empty where `distinct` is null.")


class DatasetSummary(BaseModel):
    id: str
    name: str | None = Field(description="The uploaded file's name, if it had one.")
    bytes: int
    sha256: str = Field(description="Of the uploaded file; a version's `data_hash` repeats it.")
    rows: int
    column_count: int
    created_at: str


class Dataset(DatasetSummary):
    columns: list[DatasetColumn]
    warnings: list[str]
    read_as: dict[str, Any] = Field(description="How the file was read: format, marks, types.")
    preview: list[dict[str, Cell]] = Field(description="The first rows, with long texts cut short.")


class Proxies(BaseModel):
    proxies: list[Proxy] = Field(description="Every other column, strongest first.")


class Grouping(RequestBody):
    """The fields of a job that define its groups."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"sensitive": ["sex"]}]})

    sensitive: Sensitive
    unknown_values: list[str] = Field([], max_length=100)


class GroupSize(BaseModel):
    group: GroupLabel
    rows: float = Field(description="With probabilities, the number expected.")


class GroupSizes(BaseModel):
    groups: list[GroupSize] = Field(description="Largest first.")
    unknown_group: int = Field(description="Rows that are in none of them.")
