"""What a step of a monitor has found, and the alerts that follow from it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import Connection

from service.monitors.alerts import announce_open_alert, end_alerts, raise_alert
from service.monitors.schemas import AlertKind, Ending, Finding
from service.platform.settings import Settings

_ENDINGS = {
    "recovered": "Later rows show that the rule holds again.",
    "replaced": "Its groups have few rows now, and a new alert names others that are in breach.",
}


class End(NamedTuple):
    """The end of a breach. It is `past` if it lies in rows from before the monitor."""

    ending: Ending
    past: bool


def new_finding(monitor: Any, kind: AlertKind, found: dict[str, Any]) -> Finding:
    named = {"kind": kind, "model": monitor.model, "monitor_name": monitor.name}
    return Finding.model_validate(monitor.rule | named | found)


def report_breaches(
    connection: Connection, monitor: Any, findings: Iterable[Finding | End], settings: Settings
) -> None:
    for finding in findings:
        if isinstance(finding, Finding):
            raise_alert(connection, monitor, finding, settings)
            continue
        if not finding.past:
            announce_open_alert(connection, monitor)
        end_alerts(connection, monitor, finding.ending, _ENDINGS[finding.ending], "breach")


def report_fault(
    connection: Connection, monitor: Any, standing: dict[str, Any], settings: Settings
) -> None:
    fault, earlier = standing.get("fault"), monitor.standing.get("fault")
    if earlier and fault != earlier:
        why = "Another fault took its place." if fault else "The monitor works again."
        end_alerts(connection, monitor, "replaced" if fault else "recovered", why, "fault")
    if fault and fault != earlier:
        found = {"summary": fault, "rows": standing["rows"], "breaches": [], "overall": None}
        raise_alert(connection, monitor, new_finding(monitor, "fault", found), settings)
