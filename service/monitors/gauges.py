"""Fairness figures and monitor states for Prometheus.

They are read from the daily counts at each scrape, so every replica gives the same ones and none
depends on a worker. A report is computed again only when its counts have changed. Input drift
and figures from probabilities cost more, and each replica keeps them for a while.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
from typing import get_args

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import Connection, func, select

from fagtb.errors import LimitError
from fagtb.figures import Fields, Report
from fagtb.metrics.counts import Cell, ScoreRange
from fagtb.metrics.disparities import DISPARITIES, REGRESSION_DISPARITIES
from fagtb.metrics.report import ReportOptions, report_from_cells
from service.log.query.cells import last_logged_day, read_cells
from service.log.query.histograms import recent_score_range
from service.log.query.scope import Scope, resolve_scope
from service.log.query.shadows import shadow_record
from service.log.room import read_usage
from service.monitors.gauge_cache import GaugeCache, Sample, Window
from service.monitors.schemas import MonitorState
from service.monitors.store import SHOWN, present
from service.monitors.tables import deliveries
from service.platform import clock
from service.platform.cleanup import count_pending_deletions
from service.platform.clock import DAY, SECOND
from service.platform.context import Platform
from service.platform.database import OUTAGES, outage_reason
from service.registry.deployments import current_deployment
from service.registry.model import Model
from service.registry.schemas import ShadowCause
from service.registry.store import all_models
from service.reports.counting import whole_report
from service.reports.drift import input_gauges

logger = logging.getLogger(__name__)

_MOST_GROUPS = _MOST_INPUTS = 20
_MOST_REMEMBERED_CELLS = 200
_FIGURE = ("model", "by", "metric")
_GROUP = ("model", "by", "group")
_INPUT = ("model", "input", "among")
_SHADOW = ("model", "version")
_COLUMN = ("model", "column")
_MONITOR = ("model", "monitor", "metric")
_GAUGES = {
    "database_up": ("0 if the database did not answer, so the other gauges are absent.", ()),
    "fairness_value": ("A disparity over the model's latest days.", _FIGURE),
    "fairness_low": ("The lower end of its 95% interval.", _FIGURE),
    "fairness_high": ("The upper end of its 95% interval.", _FIGURE),
    "fairness_breach": ("1 if its verdict at the default threshold is breach.", _FIGURE),
    "fairness_rows": ("Rows in those days.", ("model",)),
    "fairness_labeled_rows": ("Rows in those days that have an outcome.", ("model",)),
    "fairness_unknown_rows": ("Rows in those days whose group is unknown.", ("model", "by")),
    "fairness_last_day_timestamp_seconds": ("When the last of those days began.", ("model",)),
    "group_rows": ("A group's rows in those days.", _GROUP),
    "group_selection_rate": ("A group's selection rate in those days.", _GROUP),
    "group_mean_score": ("A group's mean score in those days, for a regression model.", _GROUP),
    "input_drift": ("How far an input has moved, among all rows or in the worst group.", _INPUT),
    "input_shifted": ("1 if that is clearly a shift.", _INPUT),
    "shadow_scored_rows": ("Rows that the deployed shadow has scored.", _SHADOW),
    "shadow_failed_rows": ("Rows that it could not score.", (*_SHADOW, "cause")),
    "log_cohorts": ("Combinations of groups and segments in the log.", ("model",)),
    "log_values": ("A group or segment column's different values.", _COLUMN),
    "log_overflow_rows": ("Records whose value was logged as unknown for lack of room.", _COLUMN),
    "monitor_state": ("1 for the monitor's state, 0 for the others.", (*_MONITOR, "state")),
    "monitor_threshold": ("The monitor's threshold.", _MONITOR),
    "monitor_rows": ("Rows that the monitor's test has counted.", _MONITOR),
    "monitor_checked_timestamp_seconds": ("When a worker last looked, or its start.", _MONITOR),
    "monitor_fault": ("1 if the monitor cannot do its work, or not all of it.", _MONITOR),
    "pending_deletions": ("Deleted files or logs that are still stored.", ()),
    "webhook_deliveries": ("Webhooks and messages not yet delivered, or given up.", ("status",)),
}


class FairnessGauges:
    def __init__(self, platform: Platform, *, is_away: bool = False) -> None:
        """`is_away` spares a second wait for a database that has just failed to answer."""
        self._platform, self._is_away = platform, is_away

    def collect(self) -> Iterator[Metric]:
        """Without the database there are none, and the replica's own metrics are still served."""
        samples = [Sample("database_up", (), 0)]
        try:
            if not self._is_away:
                samples = [Sample("database_up", (), 1), *self._samples()]
        except OUTAGES as error:
            logger.warning("the fairness gauges are unavailable: %s", outage_reason(error))
        families = {
            name: GaugeMetricFamily(f"fagtb_{name}", text, labels=labels)
            for name, (text, labels) in _GAUGES.items()
        }
        for gauge, labels, value in samples:
            families[gauge].add_metric(labels, value)
        yield from families.values()

    def _samples(self) -> list[Sample]:
        days = self._platform.settings.gauge_window_days
        with self._platform.database.read() as connection:
            samples = list(_monitor_samples(connection))
            samples.append(Sample("pending_deletions", (), count_pending_deletions(connection)))
            windows = []
            for model in all_models(connection):
                deployment = current_deployment(connection, model)
                samples += _usage_samples(connection, model)
                if deployment.shadow:
                    samples += _shadow_samples(connection, model, deployment.shadow)
                if scope := _latest_days(connection, model, days):
                    cells = read_cells(connection, scope.by_cohort())
                    samples += _model_samples(connection, scope, cells)
                    size = sum(cell.rows * (1 + (cell.outcome >= 0)) for cell in cells)
                    windows.append(Window(scope, deployment.live, size))
                else:
                    samples.append(Sample("fairness_rows", (model.name,), 0))
            return samples + _COSTLY.samples(connection, windows)


def _usage_samples(connection: Connection, model: Model) -> Iterator[Sample]:
    usage = read_usage(connection, model)
    yield Sample("log_cohorts", (model.name,), usage.cohorts)
    for column, values in usage.values.items():
        yield Sample("log_values", (model.name, column), values)
        yield Sample("log_overflow_rows", (model.name, column), usage.overflow[column])


def _shadow_samples(connection: Connection, model: Model, version: int) -> Iterator[Sample]:
    labels, (scored, failed) = (model.name, str(version)), shadow_record(connection, model, version)
    yield Sample("shadow_scored_rows", labels, scored)
    for cause in get_args(ShadowCause):
        yield Sample("shadow_failed_rows", (*labels, cause), failed[cause])


def _latest_days(connection: Connection, model: Model, days: int) -> Scope | None:
    """The window ends with the last day that has rows, so a log that comes monthly has gauges."""
    scope = resolve_scope(connection, model)
    last_day = last_logged_day(connection, scope, clock.now() // DAY)
    if last_day is None:
        return None
    return replace(scope, since=(last_day + 1 - days) * DAY, until=(last_day + 1) * DAY)


def _model_samples(connection: Connection, scope: Scope, cells: list[Cell]) -> Iterator[Sample]:
    name = (scope.model.name,)
    yield Sample("fairness_rows", name, sum(cell.rows for cell in cells))
    yield Sample("fairness_labeled_rows", name, sum(c.rows for c in cells if c.outcome >= 0))
    yield Sample("fairness_last_day_timestamp_seconds", name, ((scope.until or 0) - DAY) // SECOND)
    if scope.by_probabilities:
        return
    options, scale = scope.report_options(ReportOptions()), recent_score_range(connection, scope)
    for by in dict.fromkeys([*((column,) for column in scope.columns), scope.columns]):
        regrouped = tuple(scope.regroup(cells, by))
        compute = _remembered_samples if len(cells) <= _MOST_REMEMBERED_CELLS else _report_samples
        yield from compute(*name, by, regrouped, options, scale)


def _report_samples(
    model: str,
    by: tuple[str, ...],
    cells: tuple[Cell, ...],
    options: ReportOptions,
    scale: ScoreRange | None,
) -> list[Sample]:
    try:
        return _figure_samples(model, report_from_cells(cells, by, options, score_range=scale))
    except LimitError:
        return []


def _figure_samples(model: str, report: Report) -> list[Sample]:
    by, is_regression = report["by"], report.get("task") == "regression"
    metrics: Fields = report["metrics"]
    place = model, ",".join(by)
    samples = [Sample("fairness_unknown_rows", place, report["unknown_group"])]
    for metric in (*DISPARITIES, *(REGRESSION_DISPARITIES if is_regression else ())):
        figure = metrics[metric]
        if figure["value"] is not None:
            values = {**figure, "breach": figure["verdict"] == "breach"}
            samples += [
                Sample(f"fairness_{part}", (*place, metric), values[part])
                for part in ("value", "low", "high", "breach")
            ]
    largest = sorted(report["groups"], key=lambda group: -group["rows"])[:_MOST_GROUPS]
    for group in largest if len(by) == 1 else ():
        labels = *place, group["group"][by[0]]
        samples.append(Sample("group_rows", labels, group["rows"]))
        if (rate := group["selection_rate"]["value"]) is not None:
            samples.append(Sample("group_selection_rate", labels, rate))
        if is_regression and (mean := group["mean_score"]["value"]) is not None:
            samples.append(Sample("group_mean_score", labels, mean))
    return samples


def _costly_samples(connection: Connection, scope: Scope) -> Iterator[Sample]:
    model = scope.model
    if model.probabilities:
        estimated = scope.grouped_by([model.probabilities.name])
        yield from _figure_samples(model.name, whole_report(connection, estimated))
    if model.kind == "external" and not model.declared_features:
        return
    # Only the inputs that moved most, and no group's name, so that labels stay few.
    worst: dict[str, dict[str, tuple[float, bool]]] = defaultdict(dict)
    found = sorted(input_gauges(connection, scope), key=itemgetter(3, 2), reverse=True)
    for name, group, distance, is_shifted in found:
        worst[name].setdefault("group" if group else "all", (distance, is_shifted))
    for name in list(worst)[:_MOST_INPUTS]:
        for among, (distance, is_shifted) in worst[name].items():
            yield Sample("input_drift", (model.name, name, among), distance)
            yield Sample("input_shifted", (model.name, name, among), is_shifted)


_remembered_samples = lru_cache(maxsize=512)(_report_samples)
_COSTLY = GaugeCache(_costly_samples)


def _monitor_samples(connection: Connection) -> Iterator[Sample]:
    for row in connection.execute(SHOWN).all():
        monitor = present(row)
        labels = monitor.model, monitor.id, monitor.metric
        for state in get_args(MonitorState):
            yield Sample("monitor_state", (*labels, state), state == monitor.state)
        yield Sample("monitor_threshold", labels, monitor.tested.limit)
        yield Sample("monitor_fault", labels, monitor.fault is not None)
        yield Sample("monitor_rows", labels, monitor.rows)
        checked_at = row.checked_at or row.started_at
        yield Sample("monitor_checked_timestamp_seconds", labels, checked_at / SECOND)
    for status in ("pending", "failed"):
        count = select(func.count()).select_from(deliveries).filter_by(status=status)
        yield Sample("webhook_deliveries", (status,), connection.scalar(count) or 0)
