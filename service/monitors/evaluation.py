"""One step of one monitor: read a piece of the log, test it, and store what was found.

The work is done outside any write transaction. Its result is stored only if the monitor has not
changed meanwhile, so of several workers that take the same step, one alone counts.
"""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select, update

from fagtb.errors import InputError
from fagtb.figures import Disparity
from fagtb.metrics.counts import Cell, Group
from fagtb.metrics.rates import selective_groups
from fagtb.metrics.report import ReportOptions, report_from_cells
from fagtb.metrics.sequential import BLOCK_ROWS, SequentialTest, Transition
from service.log.codes import NONE
from service.log.query.cells import read_cells
from service.log.query.feed import (
    FeedRows,
    Marks,
    Position,
    Sweep,
    cohorts_remain,
    read_amended,
    read_logged,
)
from service.log.query.scope import resolve_scope
from service.log.query.shadows import served_cells, withheld_outcomes
from service.monitors.alerts import announced_breaches, raise_alert, resolve_alerts
from service.monitors.coverage import why_batch_is_selective
from service.monitors.evidence import describe_breach
from service.monitors.following import groups_to_follow, overflow_fault, ungrouped_fault
from service.monitors.schemas import AlertKind, Finding, MonitorRule, Standing
from service.monitors.tables import monitors
from service.monitors.waiting import WaitingRows
from service.platform import clock
from service.platform.clock import DAY
from service.platform.context import Platform
from service.platform.database import OUTAGES
from service.platform.json_logging import describe_crash
from service.platform.settings import Settings
from service.registry.store import model_by_id, model_name

logger = logging.getLogger(__name__)

_MOST_BREACHES = 20
# The test's work grows with the rows times the square of the groups.
_PAIRED_ROWS_PER_PIECE = 100_000_000
# Recent rows of a pair's rarer group. The two lie apart, so that alerts do not flap.
_QUIET_ROWS, _ACTIVE_ROWS = 5, 20
_LONGEST_WAIT = DAY
_RETRY_AFTER_CRASH = 60 * clock.SECOND
_RECOVERED = "Later rows show that the rule holds again."
_REPLACED = "Its groups have few rows now, and a new alert names others that are in breach."
_WAITED = "The monitor has waited for over a day, because outcomes are selective."
_CRASHED = "The monitor keeps meeting an unexpected error, which the worker's log describes."


def take_step(platform: Platform, monitor_id: str, marks: Marks) -> bool:
    """Says whether more of the log is waiting."""
    with platform.database.read() as connection:
        query = select(monitors, model_name(monitors.c.model_id).label("model"))
        monitor = connection.execute(query.where(monitors.c.id == monitor_id)).first()
        if monitor is None:
            return False
        result = _evaluate(connection, monitor, marks, platform.settings.monitor_piece_rows)
    with platform.database.write() as connection:
        unchanged = select(monitors.c.id).filter_by(id=monitor_id, revision=monitor.revision)
        if not connection.scalar(unchanged.with_for_update()):
            return False
        # A group that was erased meanwhile must not be written back.
        if not cohorts_remain(connection, result.cohort_ids):
            return True
        stored = {"seen_logged": marks.logged, "seen_amended": marks.amended, "due_at": None}
        stored |= result.values | {"revision": monitor.revision + 1, "checked_at": clock.now()}
        connection.execute(update(monitors).filter_by(id=monitor_id).values(stored))
        if result.waiting:
            result.waiting.save(connection)
        standing = result.values.get("standing", monitor.standing)
        _report_fault(connection, monitor, standing, platform.settings)
        for finding in result.findings:
            if isinstance(finding, Finding):
                raise_alert(connection, monitor, finding, platform.settings)
            else:
                resolve_alerts(connection, monitor, finding, "breach")
    return result.has_more


def _evaluate(connection: Connection, monitor: Any, marks: Marks, piece_rows: int) -> "_Result":
    standing = monitor.standing
    if monitor.position is None:
        # An earlier release stopped monitors without raising an alert.
        fault = standing.get("fault") or standing["summary"]
        return _Result({"standing": standing | {"fault": fault}})
    try:
        return _Step(connection, monitor, piece_rows).run(marks)
    except OUTAGES:
        raise
    except InputError as error:
        # Reading on would not help, so it has no position until it is changed or restarted.
        fault = f"The monitor has stopped until it is changed: {error}."
        values: dict[str, Any] = {"position": None}
    except Exception as error:
        logger.error("monitor %s could not be evaluated: %s", monitor.id, describe_crash(error))
        fault, values = _CRASHED, {"due_at": clock.now() + _RETRY_AFTER_CRASH}
    values["standing"] = standing | {"fault": fault, "caught_up": False}
    if standing["state"] != "firing":
        values["standing"] |= {"state": "no_data", "summary": fault}
    return _Result(values)


def _report_fault(
    connection: Connection, monitor: Any, standing: dict[str, Any], settings: Settings
) -> None:
    fault, earlier = standing.get("fault"), monitor.standing.get("fault")
    if earlier and fault != earlier:
        ending = "Another fault took its place." if fault else "The monitor works again."
        resolve_alerts(connection, monitor, ending, "fault")
    if fault and fault != earlier:
        found = {"summary": fault, "rows": standing["rows"], "breaches": [], "overall": None}
        raise_alert(connection, monitor, _finding(monitor, "fault", found), settings)


def _finding(monitor: Any, kind: AlertKind, found: dict[str, Any]) -> Finding:
    named = {"kind": kind, "model": monitor.model, "monitor_name": monitor.name}
    return Finding.model_validate(monitor.rule | named | found)


def _too_long(waiting_since: str) -> int:
    return clock.to_micros(datetime.fromisoformat(waiting_since)) + _LONGEST_WAIT


def _reached(position: Position) -> dict[str, Any]:
    return {
        "position": position,
        "seen_logged": position.logged.done,
        "seen_amended": position.amended.done,
        "due_at": 0 if position.is_under_way else None,
    }


class _Piece(NamedTuple):
    rows: FeedRows
    waiting: WaitingRows
    position: Position


@dataclass
class _Result:
    """`findings` has one for each time that the test fired, and the reason each time it ended.

    `cohort_ids` has one cohort of each group that the result may name.
    """

    values: dict[str, Any]
    waiting: WaitingRows | None = None
    findings: list[Finding | str] = field(default_factory=list)
    has_more: bool = False
    cohort_ids: Collection[int] = ()


class _Step:
    def __init__(self, connection: Connection, monitor: Any, piece_rows: int) -> None:
        self._connection, self._monitor = connection, monitor
        self._rule = rule = MonitorRule(**monitor.rule)
        self._before = Standing(**monitor.standing)
        self._position = Position.from_json(monitor.position)
        if self._before.caught_up and monitor.seen_logged > self._position.logged.done:
            # The rows between are other models'.
            self._position = self._position._replace(logged=Sweep(monitor.seen_logged))
        self._test = test = SequentialTest(rule.tested, rule.by, monitor.test)
        model = model_by_id(connection, monitor.model_id)
        since = monitor.started_at // DAY * DAY if rule.start == "now" else None
        scope = resolve_scope(
            connection, model, rule.by, rule.where, rule.version, rule.role, since
        )
        following = groups_to_follow(connection, scope, test.groups_in_breach)
        test.keep([*following.groups, *test.groups_in_breach])
        # From here on, a row of a group that is set aside is a row of unknown group.
        groups = {
            n: group if group in following.groups else None for n, group in scope.groups.items()
        }
        self._scope = replace(scope, groups=groups)
        pairs = max(len(following.groups), 1) ** 2
        self._most = min(piece_rows, max(_PAIRED_ROWS_PER_PIECE // pairs, 20 * BLOCK_ROWS))
        self._overall: Disparity | None = None
        self._note = following.note
        self._ungrouped = ungrouped_fault(connection, self._scope, self._before.last_row_at)
        self._fault = overflow_fault(connection, scope) or following.fault or self._ungrouped

    def run(self, marks: Marks) -> _Result:
        result = self._read_and_test(marks)
        result.cohort_ids = {group: n for n, group in self._scope.groups.items() if group}.values()
        since = result.values.get("standing", {}).get("waiting_since")
        if since and not result.has_more and _too_long(since) > clock.now():
            result.values["due_at"] = _too_long(since)
        return result

    def _read_and_test(self, marks: Marks) -> _Result:
        # A monitor that has fallen behind may be waiting, and then need not read its piece.
        piece = self._read_piece(marks) if self._before.caught_up else None
        is_unchanged = piece and piece.position.amended == self._position.amended
        if piece and is_unchanged and not len(piece.rows) and self._monitor.due_at is None:
            # Only other versions have been logging.
            return _Result(_reached(piece.position))
        refused, pause = self._judge_whole_log()
        if pause:
            return _Result({"standing": self._standing(pause)})

        rows, waiting, position = piece or self._read_piece(marks)
        counted = self._countable(rows, refused)
        if selective := self._why_selective(rows[counted]):
            if counted.sum() >= BLOCK_ROWS:
                pause = f"The test is waiting, since the latest {selective}."
            if not (position.is_under_way or self._position.is_under_way):
                # The same rows are read again with the next ones, until the mix is even.
                return _Result({"standing": self._standing(pause)})
            counted[:] = False
        waiting.mark(rows["seq"], ~counted)
        changes = self._observe(rows[counted])
        standing = self._standing(pause, has_changed=bool(changes))
        standing["caught_up"] = not position.is_under_way
        if counted.any():
            standing["last_row_at"] = clock.rfc3339(clock.now())
        values = _reached(position) | {"standing": standing, "test": self._test.to_json()}
        findings = [self._breach(change) if change.firing else _RECOVERED for change in changes]
        if not changes and counted.any() and self._is_alert_outdated():
            test, time = self._test, rows["time"][counted][-1]
            now = Transition(True, test.rows, test.summary, test.breaches, float(time))
            findings = [_REPLACED, self._breach(now)]
        return _Result(values, waiting, findings, position.is_under_way)

    def _is_alert_outdated(self) -> bool:
        """A misspelt group never recovers, and its alert would hide every later breach."""
        test = self._test
        if test.status != "firing" or test.recent_rows(test.breaches[0]) < _ACTIVE_ROWS:
            return False
        announced = announced_breaches(self._connection, self._monitor.id)
        return all(test.recent_rows(pair) < _QUIET_ROWS for pair in announced)

    def _judge_whole_log(self) -> tuple[Collection[Group], str | None]:
        """The groups whose outcomes are selective and, if too few others remain, why it waits."""
        tested, limit = self._test.rule, self._test.rule.limit
        options = ReportOptions(min_ratio=min(limit, 1), max_gap=limit, max_score_gap=limit)
        cells, columns = read_cells(self._connection, self._scope), self._scope.columns
        withheld = withheld_outcomes(self._connection, self._scope) if tested.needs_outcomes else {}
        report = report_from_cells(
            cells, columns, options, score_range=tested.score_range, withheld=withheld
        )
        self._overall = report["metrics"][tested.metric]
        refused = selective_groups(cells, columns, tested.rate) | withheld
        if not refused:
            return (), None
        reason = next(iter(refused.values()))
        if len(report["groups"]) - len(refused) < 2:
            return refused, f"The test is waiting: {reason}."
        self._note += f" It leaves out {len(refused):,} of the groups: {reason}."
        return refused, None

    def _read_piece(self, marks: Marks) -> _Piece:
        """New rows, and those amended rows that have not been counted yet, oldest first."""
        connection, scope, before = self._connection, self._scope, self._position
        new, logged = read_logged(connection, scope, before.logged, marks.logged, self._most)
        late, amended = read_amended(connection, scope, before.amended, marks.amended, self._most)
        waiting = WaitingRows(connection, self._monitor.id, np.append(new["seq"], late["seq"]))
        rows = np.append(new, late[waiting.holds(late["seq"])])
        ordered = rows[np.argsort(rows["time"], kind="stable")]
        return _Piece(ordered, waiting, Position(logged, amended))

    def _countable(self, rows: FeedRows, refused: Collection[Group]) -> NDArray[np.bool_]:
        groups = self._scope.groups.items()
        known = [cohort_id for cohort_id, group in groups if group and group not in refused]
        countable = np.isin(rows["cohort_id"], known)
        if self._test.rule.needs_outcomes:
            countable &= rows["outcome"] != NONE
        return countable

    def _why_selective(self, rows: FeedRows) -> str | None:
        if not (self._test.rule.needs_outcomes and len(rows)):
            return None
        first, last = rows["time"][[0, -1]].tolist()
        # A few rows would have too few neighbours to be compared with, so they get whole days.
        unit = DAY if len(rows) < BLOCK_ROWS else 1
        period = replace(self._scope, since=first // unit * unit, until=(last // unit + 1) * unit)

        def judge(decisions: str, around: list[Cell]) -> str | None:
            batch = Counter(zip(self._groups(rows), rows[decisions].tolist(), strict=True))
            return why_batch_is_selective(batch, around, period.columns, self._test.rule)

        reason = judge("decision", read_cells(self._connection, period))
        if reason or period.role != "shadow":
            return reason
        # It was the live model that decided who would have an outcome.
        return judge("served", [cell for _, cell in served_cells(self._connection, period)])

    def _observe(self, rows: FeedRows) -> list[Transition]:
        if not len(rows):
            return []
        return self._test.observe(
            self._groups(rows),
            rows["decision"],
            outcomes=rows["outcome"],
            scores=rows["score"],
            times=rows["time"],
        )

    def _groups(self, rows: FeedRows) -> list[Group | None]:
        return list(map(self._scope.groups.__getitem__, rows["cohort_id"].tolist()))

    def _standing(self, pause: str | None, *, has_changed: bool = False) -> dict[str, Any]:
        """`pause` says why the test cannot go on. One that is firing stays so."""
        test = self._test
        state: str = test.status
        summary = test.summary + self._note
        if state == "firing":
            summary += f" {pause}" if pause else ""
        elif pause:
            state, summary = "no_data", pause
        elif self._ungrouped:
            state = "no_data"
        elif self._overall and self._overall["verdict"] == "breach" and state == "ok":
            summary += " Taken all together, though, its rows are in breach."
        if state == "ok" and (has_changed or self._before.state == "resolved"):
            state = "resolved"
        since = pause and (self._before.waiting_since or clock.rfc3339(clock.now()))
        fault = _WAITED if since and _too_long(since) <= clock.now() else self._fault
        return self._before.model_dump() | {
            "state": state,
            "summary": f"{summary} {self._fault}" if self._fault else summary,
            "waiting_since": since,
            "fault": fault,
            "rows": test.rows,
            "breaches": test.breaches[:_MOST_BREACHES],
            "overall": self._overall,
            "caught_up": False,
        }

    def _breach(self, change: Transition) -> Finding:
        found: dict[str, Any] = {
            "summary": change.summary,
            "rows": change.rows,
            "breaches": change.breaches[:_MOST_BREACHES],
            "overall": self._overall,
        }
        started_at = self._monitor.started_at if self._rule.start == "now" else None
        found |= describe_breach(self._connection, self._scope, self._test.rule, change, started_at)
        return _finding(self._monitor, "breach", found)
