"""Removing from monitors and alerts the groups that the log no longer has."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import orjson
from sqlalchemy import Connection, select, update

from fagtb.metrics.counts import group_key
from fagtb.metrics.sequential import SequentialTest
from service.log.cohorts import read_cohorts
from service.monitors.schemas import MonitorRule
from service.monitors.store import restart
from service.monitors.tables import alerts, deliveries, monitors
from service.platform.database import Database
from service.registry.store import model_by_id

Label = dict[str, str]
IsGone = Callable[[Label], bool]

_REMOVED = "(removed)"
_WITHHELD = "The details are withheld, since they named a group that is no longer in the log."


def forget_groups(database: Database, model_id: int) -> None:
    """Call once rows or values have left the log. It may be repeated."""
    database.transact(lambda connection: _ask_for_steps(connection, model_id))
    with database.read() as connection:
        is_logged = _logged_groups(connection, model_id)
        gone = {_key(label) for label in _named(connection, model_id) if not is_logged(label)}
    if gone:
        database.transact(
            lambda connection: _forget(connection, model_id, lambda label: _key(label) in gone)
        )


def _ask_for_steps(connection: Connection, model_id: int) -> None:
    """This outwaits any step that is being stored; later ones see for themselves what has gone."""
    due = update(monitors).filter_by(model_id=model_id).values(due_at=0)
    for monitor_id, standing in connection.execute(
        due.returning(*monitors.c["id", "standing"])
    ).all():
        # Why a figure is undefined can name a group, and the next step says it anew.
        if (standing.get("overall") or {}).get("reason"):
            changed = update(monitors).filter_by(id=monitor_id)
            connection.execute(changed.values(standing=standing | {"overall": None}))


def _key(label: Label) -> frozenset[tuple[str, str | None]]:
    return frozenset(zip(label, group_key(label.values()), strict=True))


def _logged_groups(connection: Connection, model_id: int) -> Callable[[Label], bool]:
    cohorts = cache(lambda: read_cohorts(connection, model_id).values())

    @cache
    def keys(columns: tuple[str, ...]) -> set[tuple[str | None, ...]]:
        groups = {tuple(map(cohort.groups.get, columns)) for cohort in cohorts()}
        if (entry := model_by_id(connection, model_id).probabilities) and columns == (entry.name,):
            # These are the model's own, and say nothing of anyone in its log.
            groups = {(name,) for name in entry.groups}
        return {*map(group_key, groups), group_key([_REMOVED] * len(columns))}

    return lambda label: group_key(label.values()) in keys(tuple(label))


def _named(connection: Connection, model_id: int) -> Iterator[Label]:
    columns = monitors.c
    query = select(columns.rule, columns.test["groups"], columns.standing)
    for rule, groups, standing in connection.execute(query.filter_by(model_id=model_id)).all():
        yield from (dict(zip(rule["by"], group, strict=True)) for group in groups or ())
        yield from _labels(standing)
    for finding in connection.scalars(select(alerts.c.finding).filter_by(model_id=model_id)).all():
        yield from _labels(finding)


def _labels(found: dict[str, Any]) -> Iterator[Label]:
    """The groups that a standing or a finding names."""
    overall = found.get("overall") or {}
    for breach in found["breaches"]:
        yield from (breach["lower"], breach["higher"])
    yield from (figure["group"] for figure in found.get("rates", ()))
    yield from filter(None, (overall.get("lowest"), overall.get("highest")))
    yield from (*(overall.get("clearest_pair") or ()), *overall.get("left_out", ()))


def _redact(found: dict[str, Any], is_gone: IsGone) -> bool:
    """Change it in place, and say whether there was anything to change."""
    before = orjson.dumps(found["breaches"])
    gone = [label for label in _labels(found) if is_gone(label)]
    for label in gone:
        label.update(dict.fromkeys(label, _REMOVED))
    if gone and found.get("overall"):
        found["overall"]["summary"] = _WITHHELD
    if orjson.dumps(found["breaches"]) != before:
        found["summary"] = _WITHHELD
        if "causes" in found:
            found |= {"causes": [], "causes_reason": _WITHHELD}
    return bool(gone)


def _forget(connection: Connection, model_id: int, is_gone: IsGone) -> None:
    own = select(monitors.c.id).filter_by(model_id=model_id).order_by(monitors.c.id)
    for monitor_id in connection.scalars(own.with_for_update()).all():
        monitor = connection.execute(select(monitors).filter_by(id=monitor_id)).one()
        if values := _without_groups(connection, monitor, is_gone):
            changed = update(monitors).filter_by(id=monitor_id)
            connection.execute(changed.values(values | {"revision": monitor.revision + 1}))
    for alert in connection.execute(select(alerts).filter_by(model_id=model_id)).all():
        if _redact(alert.finding, is_gone):
            connection.execute(update(alerts).filter_by(id=alert.id).values(finding=alert.finding))
            for sent in connection.execute(select(deliveries).filter_by(alert_id=alert.id)).all():
                body = orjson.loads(sent.body)
                _redact(body["data"], is_gone)
                redacted = {"body": orjson.dumps(body).decode()}
                connection.execute(update(deliveries).filter_by(id=sent.id).values(redacted))


def _without_groups(connection: Connection, monitor: Any, is_gone: IsGone) -> dict[str, Any]:
    rule = MonitorRule(**monitor.rule)
    test = SequentialTest(rule.tested, rule.by, monitor.test)
    was_firing, groups = test.status == "firing", test.groups
    test.keep([group for group in groups if not is_gone(dict(zip(rule.by, group, strict=True)))])
    if was_firing and test.status != "firing":
        # After a merge, the same people may be in breach under their new name.
        return restart(connection, monitor, rule, "A group in breach is no longer in the log.")
    values = {} if test.groups == groups else {"test": test.to_json()}
    if _redact(monitor.standing, is_gone):
        values["standing"] = monitor.standing
    return values and values | {"due_at": 0}
