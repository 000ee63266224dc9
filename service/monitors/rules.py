"""Checking a monitor's rule against its model, and filling in what it leaves out."""

from typing import Any

from sqlalchemy import Connection

from fagtb.errors import InputError, LimitError, show, show_all
from fagtb.figures import Fields
from fagtb.metrics.disparities import REGRESSION_DISPARITIES
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.sequential import MAX_MONITORED_GROUPS
from service.log.query.histograms import is_beyond_unit, read_score_cells
from service.log.query.scope import Scope, resolve_scope
from service.monitors.following import SMALLEST_GROUP, groups_to_follow
from service.monitors.schemas import MonitorRule
from service.platform.exceptions import NotFound
from service.registry.deployments import current_deployment
from service.registry.model import Model
from service.registry.versions import get_stored_model, version_numbers
from service.reports.counting import whole_report

RULE_FIELDS = set(MonitorRule.model_fields)
_GAPS_IN_OWN_UNITS = ("mean_score_difference", "mean_error_difference")


def checked_rule(
    connection: Connection, model: Model, wanted: MonitorRule
) -> tuple[MonitorRule, list[str]]:
    """The rule with its defaults filled in and its names spelt as the model's, and any warnings."""
    try:
        scope = resolve_scope(
            connection, model, wanted.by, wanted.where, wanted.version, wanted.role
        )
    except NotFound as error:
        raise InputError(f"version: {error}") from None
    fields = wanted.model_dump(include=RULE_FIELDS, exclude_unset=True)
    if model.is_regression:
        fields = _with_regression_defaults(connection, scope, fields)
    rule = MonitorRule(**fields | {"by": scope.columns, "where": scope.where})
    _check_metric(model, rule.metric)
    if rule.metric == "mean_score_difference":
        _check_score_range(connection, scope, rule)
    rule.threshold = rule.tested.limit
    if beyond := groups_to_follow(connection, scope).crowded_out:
        raise LimitError(
            f"by: {show_all(scope.columns)} form {MAX_MONITORED_GROUPS + beyond:,} groups of "
            f"{SMALLEST_GROUP} rows or more; the limit for a monitor is {MAX_MONITORED_GROUPS}"
        )
    warnings = list(scope.warnings)
    if model.probabilities and not (wanted.by or scope.by_probabilities):
        warnings.append(f"by: {show(model.probabilities.name)} needs a monitor of its own")
    return rule, warnings


def _with_regression_defaults(
    connection: Connection, scope: Scope, given: dict[str, Any]
) -> dict[str, Any]:
    """Without a metric, the rule is a report's, or the model's goal where that is looser."""
    card = _card(connection, scope)
    goal = card.get("goal") or {}
    fields: dict[str, Any] = dict.fromkeys(("score_range", "threshold"))
    fields["metric"] = "standardized_mean_difference"
    if "min_ratio" in goal and "metric" not in given:
        least = min(goal["min_ratio"], ReportOptions.min_ratio)
        fields |= {"metric": "mean_score_ratio", "threshold": least}
    fields |= {name: value for name, value in given.items() if value is not None}
    if fields["metric"] != "mean_score_difference":
        fields["score_range"] = None
    is_open = fields["threshold"] is None and fields["score_range"] is None
    if is_open and fields["metric"] in _GAPS_IN_OWN_UNITS:
        report: Fields = card.get("evaluation") or whole_report(connection, scope)
        figure = report["metrics"][fields["metric"]]
        if figure["value"] is not None:
            fields["threshold"] = float(f"{figure['threshold']:.3g}")
    return fields


def _card(connection: Connection, scope: Scope) -> Fields:
    """Of the version that the monitor will follow; empty for a model served elsewhere."""
    model, deployment = scope.model, current_deployment(connection, scope.model)
    deployed = deployment.shadow if scope.role == "shadow" else deployment.live
    version = scope.version or deployed or max(version_numbers(connection, model), default=None)
    return get_stored_model(connection, model, version).card if version else {}


def _check_metric(model: Model, metric: str) -> None:
    if model.labels is not None:
        if metric in REGRESSION_DISPARITIES:
            raise InputError(
                f"metric: {show(metric)} is for regression models, and {show(model.name)} decides"
            )
        return
    usable = ["mean_score_difference", *(REGRESSION_DISPARITIES if model.is_regression else ())]
    if metric not in usable:
        raise InputError(
            f"metric: {show(model.name)} only has scores, so expected {show_all(usable)}, "
            f"got {show(metric)}"
        )


def _check_score_range(connection: Connection, scope: Scope, rule: MonitorRule) -> None:
    if rule.score_range == (0, 1) and is_beyond_unit(read_score_cells(connection, scope)):
        raise InputError(
            f"score_range: {show(scope.model.name)} has scores beyond 0 to 1, so give the lowest "
            "and the highest that it can give, such as [300, 850], or null if there are none"
        )
