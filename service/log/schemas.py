from operator import not_
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    model_validator,
)

from fagtb.explain.reasons import Reason
from service.registry.schemas import LabelValue
from service.web.queries import Moment, Text
from service.web.routing import RequestBody, VersionNumber

Role = Literal["served", "shadow"]


By = Annotated[
    list[Text], Field(max_length=16, description="Sensitive columns to group by; by default, all.")
]


Where = Annotated[
    list[Text],
    Field(
        max_length=100,
        description="`column:value`, for a segment or a sensitive column. Several values of one "
        "column are alternatives; different columns must all match.",
    ),
]


class Logged(BaseModel):
    logged: int = Field(description="Records that this request added to the log.")
    repeated: int = Field(description="Records that were already there, and count once.")
    erased: int = Field(description="Records that were left out because they had been erased.")
    warnings: list[str]


class Updated(BaseModel):
    updated: int = Field(description="Records whose prediction is in the log.")
    changed: int = Field(description="Predictions that did not already have these values.")
    unknown: int = Field(description="Records whose prediction is not in the log.")
    unknown_ids: list[str] = Field(description="Their ids, up to FAGTB_MAX_BATCH_RECORDS of them.")
    warnings: list[str]


class Erasure(RequestBody):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"prediction_ids": ["app-17"], "scope": "groups"}]}
    )

    prediction_ids: list[str | StrictInt] = Field(min_length=1)
    scope: Literal["groups", "all"] = Field(description="The group values, or the whole record.")


class Erased(BaseModel):
    erased: int = Field(description="Predictions that are erased, now or by an earlier request.")
    unknown_ids: list[str]
    datasets: list[str] = Field([], description="Those made from the log that still hold a row.")
    warnings: list[str]


class ValueRows(BaseModel):
    value: str
    rows: int


class ColumnValues(BaseModel):
    column: str
    kind: Literal["sensitive", "segment"]
    overflow_rows: int = Field(description="Records whose value found no room, and is unknown.")
    values: list[ValueRows] = Field(description="The commonest first.")


class LogValues(BaseModel):
    cohorts: int = Field(description="The different combinations of values.")
    columns: list[ColumnValues]


_Value = StrictBool | StrictInt | StrictFloat | str


class ValueChoice(RequestBody):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"column": "site", "all_except": ["North", "South"]}]}
    )

    column: str = Field(description="A sensitive column or a segment.")
    values: list[_Value] | None = Field(None, min_length=1)
    all_except: list[_Value] | None = Field(None, description="In place of `values`.")

    @model_validator(mode="after")
    def _is_one_choice(self) -> Self:
        if (self.values is None) == (self.all_except is None):
            raise ValueError("give either values or all_except")
        return self


class ValueMerge(ValueChoice):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"column": "sex", "values": ["Femal"], "into": "Female"}]}
    )

    into: _Value


class ValuesChanged(BaseModel):
    values: int = Field(description="Values that were replaced.")
    rows: int = Field(description="Predictions that had them.")
    unknown_values: list[str] = Field(description="Those of `values` that the log does not have.")


class Shadow(BaseModel):
    version: int
    decision: LabelValue | None
    score: float


class LoggedPrediction(BaseModel):
    prediction_id: str
    timestamp: str
    version: int | None = Field(description="null for a model that is served elsewhere.")
    decision: LabelValue | None
    score: float | None
    outcome: LabelValue | None = Field(description="A label, or a regression's number as it came.")
    exposure: float | None = Field(None, exclude_if=not_)
    groups: dict[str, str | None] = Field(description="Each sensitive column; null is unknown.")
    probabilities: dict[str, float] | None = Field(None, exclude_if=not_, description="By group.")
    area: str | None = Field(None, exclude_if=not_)
    segments: dict[str, str | None]
    features: dict[str, float | str | None] | None = Field(description="null if not logged.")
    shadow: Shadow | None
    updated_at: str | None = Field(description="When /outcomes last changed it.")


class ExplainedPrediction(LoggedPrediction):
    base_value: float | None = Field(None, description="With `explain`.")
    contributions: dict[str, float] | None = Field(None, description="With `explain`.")
    reasons: list[Reason] | None = Field(None, description="With `explain`; empty unless adverse.")


class LogQuery(BaseModel):
    """An unknown parameter is refused, since ignoring it would change the answer."""

    model_config = ConfigDict(extra="forbid")

    since: Moment | None = Field(None, description="The first decision time to include.")
    until: Moment | None = Field(None, description="The first decision time to leave out.")
    version: VersionNumber | None = None
    where: Where = []
    decision: str | None = Field(None, description="One of the model's labels.")
    outcome: str | None = Field(None, description="One of the model's labels.")
    labeled: bool | None = Field(None, description="Whether an outcome has arrived.")
    order: Literal["oldest", "newest"] = Field("oldest", description="Which decisions come first.")
    format: Literal["json", "csv", "jsonl", "parquet"] | None = Field(
        None, description="json is a page; the others export every matching row as a file."
    )
    cursor: str | None = Field(None, description="`next_cursor` of the page before.")
    limit: int = Field(100, ge=1, le=1000, description="The size of a page.")
