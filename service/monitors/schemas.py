"""Monitors and alerts, as they are sent and returned."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from fagtb.figures import Breach, Disparity, DisparityName, GroupLabel, RegressionDisparityName
from fagtb.metrics.rule import Rule
from service.log.schemas import By, Role, Where
from service.platform import clock
from service.reports.schemas import AlertCause
from service.web.paging import PageRequest
from service.web.queries import Text
from service.web.routing import RequestBody, VersionNumber

MonitorState = Literal["no_data", "ok", "firing", "resolved"]
AlertState = Literal["firing", "resolved", "closed"]
Ending = Literal["recovered", "changed", "replaced", "deleted"]
AlertKind = Literal["breach", "fault"]
Event = Literal["alert.firing", "alert.resolved"]
MetricName = Literal[DisparityName, RegressionDisparityName]

CAUSES_PENDING = "They are still being worked out."


def micros(moment: str) -> int:
    """One of the times below, as the database holds times."""
    return clock.to_micros(datetime.fromisoformat(moment))


class MonitorRule(RequestBody):
    """What is tested. A change to any of it starts the test afresh."""

    metric: MetricName = Field("p_rule", description="A regression model has its own default.")
    threshold: float | None = Field(
        None, description="The least ratio (by default 0.8) or the largest gap (0.1)."
    )
    by: By = Field([])
    where: Where = Field([])
    version: VersionNumber | None = Field(None, description="By default, all versions.")
    role: Role = "served"
    score_range: tuple[float, float] | None = Field(
        (0.0, 1.0),
        description="For `mean_score_difference`: every score must lie within it. Null is no "
        "range, and a regression model's default.",
    )
    start: Literal["log", "now"] = Field(
        "log", description="`log` reads the rows already logged first; `now` only later ones."
    )

    @property
    def tested(self) -> Rule:
        return Rule(self.metric, self.threshold, self.score_range)


class MonitorSettings(MonitorRule):
    name: Annotated[str, Field(max_length=200, pattern=r"^[^\x00-\x1f]+$")] | None = None
    webhook: Annotated[str, Field(max_length=2000)] | None = Field(
        None, description="Alerts are posted here. FAGTB_WEBHOOK_ALLOWLIST must allow it."
    )
    channels: list[Text] = Field(
        [], max_length=20, description="Alerts are also sent to these, of FAGTB_CHANNELS."
    )
    stale_after_hours: float | None = Field(
        None, gt=0, le=100_000, description="Show `no_data` after this long without a new row."
    )


class NewMonitor(MonitorSettings):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"model": "income", "by": ["sex"], "metric": "p_rule", "threshold": 0.8}]
        }
    )

    model: Text


class MonitorChange(MonitorSettings):
    """An absent field keeps its value."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"threshold": 0.9}]})

    restart: bool = Field(False, description="Start the test afresh, as after corrections.")


class Standing(BaseModel):
    """What a worker last found."""

    state: MonitorState = "no_data"
    summary: str
    rows: int = Field(0, description="Rows that the test has counted.")
    breaches: list[Breach] = Field([], description="The pairs of groups in breach, up to 20.")
    overall: Disparity | None = Field(
        None, description="`/fairness` over the monitor's rows. The test follows the recent ones."
    )
    caught_up: bool = Field(False, description="False while logged rows wait to be read.")
    last_row_at: str | None = Field(None, description="When the test last took a row.")
    waiting_since: str | None = Field(None, description="Since when outcomes have held it up.")
    fault: str | None = Field(None, description="Why it cannot do its work, or not all of it.")
    partial: bool = Field(
        False, description="It cannot test some group, so it is `no_data` unless others fire."
    )


class Monitor(Standing, MonitorSettings):
    id: str
    model: str
    created_at: str
    checked_at: str | None = Field(description="When a worker last looked.")
    warnings: list[str] = []
    webhook_secret: str | None = Field(
        None, description="Signs the webhooks. It is shown once, when `webhook` is set or changed."
    )


class Channels(BaseModel):
    channels: list[str] = Field(description="The names in FAGTB_CHANNELS.")
    webhooks: bool = Field(description="Whether FAGTB_WEBHOOK_ALLOWLIST has any entry.")


class GroupRate(BaseModel):
    group: GroupLabel
    rate: float = Field(description="The rate that the metric compares, or the mean score.")
    rows: int


class Finding(BaseModel):
    kind: AlertKind = Field(
        "breach", description="`breach`: the rule is broken. `fault`: the monitor cannot work."
    )
    model: str
    monitor_name: str | None
    metric: MetricName
    threshold: float
    by: list[str]
    where: list[str]
    version: int | None
    role: Role
    summary: str
    rows: int = Field(description="Rows that the test had counted when it fired.")
    breaches: list[Breach]
    overall: Disparity | None = Field(description="`/fairness` over the monitor's rows, then.")
    began_at: str | None = Field(
        None, description="The decision time at which the first breach most likely began."
    )
    detected_at: str | None = Field(None, description="The decision time that raised the alarm.")
    baseline_since: str | None = Field(
        None, description="`causes` compare with the rows from this time up to `began_at`."
    )
    causes: list[AlertCause] = Field([], description="The inputs most to blame, up to three.")
    causes_reason: str | None = Field(None, description="Why a breach has no `causes`.")
    rates: list[GroupRate] = Field(
        [], description="Its lower group and its higher, from `began_at` up to the alarm."
    )
    ratio: float | None = Field(None, description="The lower of `rates` over the higher.")
    gap: float | None = Field(None, description="The higher of `rates` less the lower.")
    link: str | None = Field(None, description="The alert's page on the dashboard.")
    past: bool = Field(
        False, description="It lies in rows from before the monitor, and nobody has been notified."
    )


class AlertEvent(Finding):
    """The `data` of a webhook."""

    id: str
    monitor: str
    state: AlertState = Field(description="`closed`: its monitor was deleted while it fired.")
    fired_at: str
    resolved_at: str | None
    ending: Ending | None = Field(None, description="Only `recovered` says that its cause is gone.")
    resolution: str | None = Field(description="Why it ended, in a sentence.")


class Delivery(BaseModel):
    id: str = Field(description="The `webhook-id` header.")
    channel: str | None = Field(None, description="Null for the monitor's webhook.")
    event: Event
    status: Literal["pending", "delivered", "failed"]
    attempts: int
    next_attempt_at: str | None
    last_error: str | None


class Alert(AlertEvent):
    deliveries: list[Delivery]
    acknowledged: bool
    acknowledged_by: str | None
    acknowledged_at: str | None
    note: str | None


class AlertChange(RequestBody):
    """An absent field keeps its value."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"acknowledged": True, "note": "Rolling back."}]}
    )

    acknowledged: bool = False
    note: Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")] | None = None


class MonitorFilter(RequestBody):
    model: Text | None = None
    cursor: str | None = Field(None, description="`next_cursor` of the page before.")
    limit: int = Field(100, ge=1, le=1000)

    @property
    def paging(self) -> PageRequest:
        return PageRequest(self.cursor, self.limit)


class AlertFilter(MonitorFilter):
    monitor: Text | None = None
    state: AlertState | None = None
    kind: AlertKind | None = None
