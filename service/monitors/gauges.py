"""Fairness figures and monitor states for Prometheus.

They are read from the daily counts at each scrape, so every replica gives the same ones and none
depends on a worker. A report is computed again only when its counts have changed.
"""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, get_args

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import Connection, func, select

from fagtb.errors import LimitError
from fagtb.figures import Fields
from fagtb.metrics.counts import Cell, ScoreRange
from fagtb.metrics.disparities import DISPARITIES
from fagtb.metrics.report import ReportOptions, report_from_cells
from service.log.query.cells import last_logged_day, read_cells
from service.log.query.histograms import recent_score_range
from service.log.query.scope import resolve_scope
from service.log.room import read_usage
from service.monitors.schemas import MonitorState
from service.monitors.store import SHOWN, present
from service.monitors.tables import deliveries
from service.platform import clock
from service.platform.cleanup import count_pending_deletions
from service.platform.clock import DAY, SECOND
from service.platform.context import Platform
from service.platform.database import OUTAGES, outage_reason
from service.registry.model import Model
from service.registry.store import all_models

logger = logging.getLogger(__name__)

_MOST_GROUPS = 20
_MOST_REMEMBERED_CELLS = 200
_FIGURE = ("model", "by", "metric")
_GROUP = ("model", "by", "group")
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


class _Sample(NamedTuple):
    gauge: str
    labels: tuple[str, ...]
    value: float


class FairnessGauges:
    def __init__(self, platform: Platform, *, is_away: bool = False) -> None:
        """`is_away` spares a second wait for a database that has just failed to answer."""
        self._platform, self._is_away = platform, is_away

    def collect(self) -> Iterator[Metric]:
        """Without the database there are none, and the replica's own metrics are still served."""
        samples = [_Sample("database_up", (), 0)]
        try:
            if not self._is_away:
                samples = [_Sample("database_up", (), 1), *self._samples()]
        except OUTAGES as error:
            logger.warning("the fairness gauges are unavailable: %s", outage_reason(error))
        families = {
            name: GaugeMetricFamily(f"fagtb_{name}", text, labels=labels)
            for name, (text, labels) in _GAUGES.items()
        }
        for gauge, labels, value in samples:
            families[gauge].add_metric(labels, value)
        yield from families.values()

    def _samples(self) -> list[_Sample]:
        days = self._platform.settings.gauge_window_days
        with self._platform.database.read() as connection:
            samples = list(_monitor_samples(connection))
            samples.append(_Sample("pending_deletions", (), count_pending_deletions(connection)))
            for model in all_models(connection):
                samples += _model_samples(connection, model, days)
                samples += _usage_samples(connection, model)
        return samples


def _usage_samples(connection: Connection, model: Model) -> Iterator[_Sample]:
    usage = read_usage(connection, model)
    yield _Sample("log_cohorts", (model.name,), usage.cohorts)
    for column, values in usage.values.items():
        yield _Sample("log_values", (model.name, column), values)
        yield _Sample("log_overflow_rows", (model.name, column), usage.overflow[column])


def _model_samples(connection: Connection, model: Model, days: int) -> Iterator[_Sample]:
    """The window ends with the last day that has rows, so a log that comes monthly has gauges."""
    scope = resolve_scope(connection, model)
    last_day = last_logged_day(connection, scope, clock.now() // DAY)
    name = (model.name,)
    if last_day is None:
        yield _Sample("fairness_rows", name, 0)
        return
    window = replace(scope, since=(last_day + 1 - days) * DAY, until=(last_day + 1) * DAY)
    cells = read_cells(connection, window.by_cohort())
    yield _Sample("fairness_rows", name, sum(cell.rows for cell in cells))
    yield _Sample("fairness_labeled_rows", name, sum(c.rows for c in cells if c.outcome >= 0))
    yield _Sample("fairness_last_day_timestamp_seconds", name, last_day * DAY // SECOND)
    options, scale = scope.report_options(ReportOptions()), recent_score_range(connection, window)
    for by in dict.fromkeys([*((column,) for column in scope.columns), scope.columns]):
        regrouped = tuple(scope.regroup(cells, by))
        compute = _remembered_samples if len(cells) <= _MOST_REMEMBERED_CELLS else _report_samples
        yield from compute(model.name, by, regrouped, options, scale)


def _report_samples(
    model: str,
    by: tuple[str, ...],
    cells: tuple[Cell, ...],
    options: ReportOptions,
    scale: ScoreRange | None,
) -> list[_Sample]:
    try:
        report = report_from_cells(cells, by, options, score_range=scale)
    except LimitError:
        return []
    place = model, ",".join(by)
    samples = [_Sample("fairness_unknown_rows", place, report["unknown_group"])]
    for metric in DISPARITIES:
        figure: Fields = report["metrics"][metric]
        if figure["value"] is not None:
            values = {**figure, "breach": figure["verdict"] == "breach"}
            samples += [
                _Sample(f"fairness_{part}", (*place, metric), values[part])
                for part in ("value", "low", "high", "breach")
            ]
    largest = sorted(report["groups"], key=lambda group: -group["rows"])[:_MOST_GROUPS]
    for group in largest if len(by) == 1 else ():
        labels = *place, group["group"][by[0]]
        samples.append(_Sample("group_rows", labels, group["rows"]))
        if (rate := group["selection_rate"]["value"]) is not None:
            samples.append(_Sample("group_selection_rate", labels, rate))
    return samples


_remembered_samples = lru_cache(maxsize=512)(_report_samples)


def _monitor_samples(connection: Connection) -> Iterator[_Sample]:
    for row in connection.execute(SHOWN).all():
        monitor = present(row)
        labels = monitor.model, monitor.id, monitor.metric
        for state in get_args(MonitorState):
            yield _Sample("monitor_state", (*labels, state), state == monitor.state)
        yield _Sample("monitor_threshold", labels, monitor.tested.limit)
        yield _Sample("monitor_fault", labels, monitor.fault is not None)
        yield _Sample("monitor_rows", labels, monitor.rows)
        checked_at = row.checked_at or row.started_at
        yield _Sample("monitor_checked_timestamp_seconds", labels, checked_at / SECOND)
    for status in ("pending", "failed"):
        count = select(func.count()).select_from(deliveries).filter_by(status=status)
        yield _Sample("webhook_deliveries", (status,), connection.scalar(count) or 0)
