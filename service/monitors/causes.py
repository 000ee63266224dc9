"""The inputs behind a breach. They take a while to find, and an alert never depends on them."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, select, update

from service.log.query.scope import resolve_scope
from service.monitors.schemas import CAUSES_PENDING, Finding, micros
from service.monitors.tables import alerts
from service.platform import clock
from service.platform.context import Platform
from service.platform.database import OUTAGES
from service.platform.json_logging import describe_crash
from service.registry.model import Model
from service.registry.store import get_model
from service.reports.causes import alert_causes

logger = logging.getLogger(__name__)

_PATIENCE_SECONDS = 2.0
_LEASE = 300 * clock.SECOND
_SEARCHES = ThreadPoolExecutor(1, "causes")
_FAILED = "The search for causes met an unexpected error, which the worker's log describes."


class CauseSearch:
    """Gives new alerts their causes, if these come soon. All its alerts share one short wait."""

    def __init__(self, platform: Platform) -> None:
        self._platform, self._seconds_left = platform, _PATIENCE_SECONDS

    def explain(self, finding: Finding) -> Finding:
        if finding.causes_reason != CAUSES_PENDING or self._seconds_left <= 0:
            return finding
        started, search = time.monotonic(), _SEARCHES.submit(_find, self._platform, finding)
        try:
            return finding.model_copy(update=search.result(self._seconds_left))
        except (TimeoutError, *OUTAGES):
            search.cancel()
            return finding
        finally:
            self._seconds_left -= time.monotonic() - started


def explain_alerts(platform: Platform) -> None:
    """Add causes to alerts that were raised without them, newest first. Workers share the work."""
    database, due_at = platform.database, alerts.c.causes_due_at
    while True:
        with database.read() as connection:
            due = select(alerts).where(due_at <= clock.now()).order_by(due_at.desc())
            alert = connection.execute(due.limit(1)).first()
        if alert is None:
            return
        with database.write() as connection:
            unclaimed = update(alerts).filter_by(id=alert.id, causes_due_at=alert.causes_due_at)
            is_ours = connection.execute(unclaimed.values(causes_due_at=clock.now() + _LEASE))
        if is_ours.rowcount:
            found = _find(platform, Finding(**alert.finding))
            with database.write() as connection:
                _store(connection, alert.id, found)


def _store(connection: Connection, alert_id: str, found: dict[str, Any]) -> None:
    finding = connection.scalar(select(alerts.c.finding).filter_by(id=alert_id).with_for_update())
    # An erasure may have withheld them meanwhile.
    if finding and finding["causes_reason"] == CAUSES_PENDING:
        finding |= found
    done = update(alerts).filter_by(id=alert_id)
    connection.execute(done.values(finding=finding, causes_due_at=None))


def _find(platform: Platform, finding: Finding) -> dict[str, Any]:
    try:
        with platform.database.read() as connection:
            model = get_model(connection, finding.model)
            scope = resolve_scope(
                connection, model, finding.by, finding.where, finding.version, finding.role
            )
            if reason := _why_unknown(platform, model, finding, scope.by_probabilities):
                return {"causes_reason": reason}
            assert finding.began_at
            assert finding.detected_at
            began, since = micros(finding.began_at), finding.baseline_since
            window = replace(scope, since=began, until=micros(finding.detected_at) + 1)
            baseline = replace(scope, since=micros(since), until=began) if since else None
            pair = [figure.group for figure in finding.rates]
            causes = alert_causes(platform, connection, window, pair, baseline)
    except OUTAGES:
        raise
    except Exception as error:
        logger.error("an alert's causes could not be found: %s", describe_crash(error))
        return {"causes_reason": _FAILED}
    reason = "No logged input could be singled out."
    return {"causes": causes, "causes_reason": None if causes else reason}


def _why_unknown(
    platform: Platform, model: Model, finding: Finding, by_probabilities: bool
) -> str | None:
    is_external = model.kind == "external"
    if is_external and by_probabilities:
        return "A shift in one group's inputs cannot be seen where groups are probabilities."
    if is_external and not model.declared_features:
        return 'The model is served elsewhere and logs no inputs; declare them with "features".'
    if not platform.settings.log_features:
        return "Inputs are not logged, since FAGTB_LOG_FEATURES is off."
    if is_external and not finding.baseline_since:
        return "The gap is as old as the rows, so there are no earlier inputs to compare with."
    return None
