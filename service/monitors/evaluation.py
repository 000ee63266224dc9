"""One step of one monitor: read a piece of the log, test it, and store what was found.

The work is done outside any write transaction. Its result is stored only if the monitor has not
changed meanwhile, so of several workers that take the same step, one alone counts.
"""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select, update

from fagtb.errors import InputError
from fagtb.figures import Disparity, Fields
from fagtb.metrics.counts import Cell, Group
from fagtb.metrics.rates import selective_groups
from fagtb.metrics.sequential import BLOCK_ROWS, SequentialTest, Transition
from fagtb.metrics.sequential_probabilities import ProbabilityTest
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
from service.log.query.scope import Scope, resolve_scope
from service.log.query.shadows import served_cells, withheld_outcomes
from service.monitors.alerts import announce_open_alert, announced_breaches
from service.monitors.causes import CauseSearch
from service.monitors.coverage import why_batch_is_selective
from service.monitors.evidence import describe_breach
from service.monitors.findings import End, new_finding, report_breaches, report_fault
from service.monitors.following import (
    groups_to_follow,
    has_probabilities,
    outcomes_of,
    overflow_fault,
    undefined_groups,
    ungrouped_fault,
    unjudged_groups,
)
from service.monitors.schemas import Finding, MonitorRule, Standing, micros
from service.monitors.tables import monitors
from service.monitors.waiting import WaitingRows
from service.platform import clock
from service.platform.clock import DAY
from service.platform.context import Platform
from service.platform.database import OUTAGES
from service.platform.json_logging import describe_crash
from service.registry.store import model_by_id, model_name
from service.reports.counting import whole_report

logger = logging.getLogger(__name__)

_MOST_BREACHES = 20
# The test's work grows with the rows times the square of the groups.
_PAIRED_ROWS_PER_PIECE = 100_000_000
# It is so many times more where bets are settled for each row, and not from a block's counts.
_ROW_BY_ROW = 20
# Recent rows of a pair's rarer group. The two lie apart, so that alerts do not flap.
_QUIET_ROWS, _ACTIVE_ROWS = 5, 20
_LONGEST_WAIT = DAY
_RETRY_AFTER_CRASH = 60 * clock.SECOND
_WAITED = "The monitor has waited for over a day, because outcomes are selective."
_CRASHED = "The monitor keeps meeting an unexpected error, which the worker's log describes."


def take_step(
    platform: Platform, monitor_id: str, marks: Marks, causes: CauseSearch | None = None
) -> bool:
    """Says whether more of the log is waiting."""
    with platform.database.read() as connection:
        query = select(monitors, model_name(monitors.c.model_id).label("model"))
        monitor = connection.execute(query.where(monitors.c.id == monitor_id)).first()
        if monitor is None:
            return False
        result = _evaluate(connection, monitor, marks, platform.settings.monitor_piece_rows)
    latest = result.findings[-1] if result.findings else None
    if causes and isinstance(latest, Finding) and not result.is_in_the_past:
        result.findings[-1] = causes.explain(latest)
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
        report_fault(connection, monitor, standing, platform.settings)
        report_breaches(connection, monitor, result.findings, platform.settings)
        if standing["state"] == "firing" and not result.is_in_the_past:
            announce_open_alert(connection, monitor)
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


def _too_long(waiting_since: str) -> int:
    return micros(waiting_since) + _LONGEST_WAIT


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
    """`findings` has one for each time that the test fired, and each time that this ended.

    `cohort_ids` has one cohort of each group that the result may name.
    """

    values: dict[str, Any]
    waiting: WaitingRows | None = None
    findings: list[Finding | End] = field(default_factory=list)
    has_more: bool = False
    is_in_the_past: bool = False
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
        model = model_by_id(connection, monitor.model_id)
        since = monitor.started_at // DAY * DAY if rule.start == "now" else None
        scope = resolve_scope(
            connection, model, rule.by, rule.where, rule.version, rule.role, since
        )
        self._overall: Disparity | None = None
        self._note, self._fault = "", overflow_fault(connection, scope)
        self._left_out: list[str] = []
        tested = replace(rule.tested, lower_is_better=model.definition.lower_is_better)
        self._test: SequentialTest
        if scope.by_probabilities and (entry := model.probabilities):
            self._test = ProbabilityTest(tested, entry.name, entry.groups, monitor.test)
            # Cohorts do not tell these groups apart, so outcomes are judged for all of them as one.
            self._scope = replace(scope, groups=dict.fromkeys(scope.groups, ("all rows",)))
            size = len(entry.groups)
        else:
            self._test = SequentialTest(tested, rule.by, monitor.test)
            size = self._follow_groups(scope)
        pairs = size**2 * (1 if tested.is_bounded and not scope.by_probabilities else _ROW_BY_ROW)
        self._most = min(piece_rows, max(_PAIRED_ROWS_PER_PIECE // pairs, 20 * BLOCK_ROWS))
        self._ungrouped = ungrouped_fault(connection, self._scope, self._before.last_row_at)

    def _follow_groups(self, scope: Scope) -> int:
        following = groups_to_follow(self._connection, scope, self._test.groups_in_breach)
        self._test.keep([*following.groups, *self._test.groups_in_breach])
        # From here on, a row of a group that is set aside is a row of unknown group.
        groups = {
            n: group if group in following.groups else None for n, group in scope.groups.items()
        }
        self._scope = replace(scope, groups=groups)
        self._note, self._fault = following.note, self._fault or following.fault
        return max(len(following.groups), 1)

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
        findings = [
            self._breach(change) if change.firing else End("recovered", self._is_past(change.time))
            for change in changes
        ]
        if not changes and counted.any() and self._is_alert_outdated():
            test, time = self._test, rows["time"][counted][-1]
            now = Transition(True, test.rows, test.summary, test.breaches, float(time))
            findings = [End("replaced", self._is_past(now.time)), self._breach(now)]
        after = position.logged.after
        is_in_the_past = after is not None and self._is_past(after[0])
        return _Result(values, waiting, findings, position.is_under_way, is_in_the_past)

    def _is_past(self, time: float | None) -> bool:
        """Only in its first sweep of the log: outcomes and files that come late are still news."""
        is_first = self._rule.start == "log" and not self._position.logged.done
        return is_first and time is not None and time < self._monitor.started_at

    def _is_alert_outdated(self) -> bool:
        """A misspelt group never recovers, and its alert would hide every later breach."""
        test = self._test
        if test.status != "firing" or test.recent_rows(test.breaches[0]) < _ACTIVE_ROWS:
            return False
        announced = announced_breaches(self._connection, self._monitor.id)
        return all(test.recent_rows(pair) < _QUIET_ROWS for pair in announced)

    def _judge_whole_log(self) -> tuple[Collection[Group], str | None]:
        """The groups whose outcomes are selective and, if too few others remain, why it waits."""
        connection, scope, tested = self._connection, self._scope, self._test.rule
        self._overall = self._before.overall
        if not scope.by_probabilities:
            self._read_overall()
        if not tested.is_error_rate:
            return (), None
        cells = read_cells(connection, scope)
        refused = selective_groups(cells, scope.columns, tested.rate)
        refused |= withheld_outcomes(connection, scope)
        if not refused:
            return (), None
        reason = next(iter(refused.values()))
        if len({cell.group for cell in cells if cell.group and cell.rows} - refused.keys()) < 2:
            return refused, f"The test is waiting: {reason}."
        self._left_out = self._left_out or list(refused.values())
        return refused, None

    def _read_overall(self) -> None:
        rule = self._test.rule
        report: Fields = whole_report(self._connection, self._scope, rule.report_options)
        self._overall = report["metrics"][rule.metric]
        if self._overall and self._overall.get("left_out") and not self._scope.by_probabilities:
            self._left_out = undefined_groups(report, rule.rate)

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
        if self._scope.by_probabilities:
            countable &= has_probabilities(rows)
        if self._test.rule.needs_outcomes:
            countable &= rows["outcome"] != NONE
        return countable

    def _why_selective(self, rows: FeedRows) -> str | None:
        if not (self._test.rule.is_error_rate and len(rows)):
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
        test, decisions, before = self._test, rows["decision"], self._test.rows
        rest = {
            "outcomes": outcomes_of(rows, test.rule),
            "scores": rows["score"],
            "times": rows["time"],
        }
        if not isinstance(test, ProbabilityTest):
            return test.observe(self._groups(rows), decisions, **rest)
        changes = test.observe_probabilities(rows["probabilities"], rows["area"], decisions, **rest)
        if test.rows > before:
            # Only once a block, since it reads counts for every area and day.
            self._read_overall()
        return changes

    def _groups(self, rows: FeedRows) -> list[Group | None]:
        return list(map(self._scope.groups.__getitem__, rows["cohort_id"].tolist()))

    def _standing(self, pause: str | None, *, has_changed: bool = False) -> dict[str, Any]:
        """`pause` says why the test cannot go on. One that is firing stays so."""
        test = self._test
        state: str = test.status
        note, fault = "", None
        if isinstance(test, ProbabilityTest):
            note, fault = unjudged_groups(test.columns[0], test.unjudged)
        elif self._left_out:
            note = f" It leaves out {len(self._left_out):,} of the groups: {self._left_out[0]}."
        is_partial = bool(note or fault)
        fault = self._fault or self._ungrouped or fault
        summary = test.summary + self._note + note
        if state == "firing":
            summary += f" {pause}" if pause else ""
        elif pause:
            state, summary = "no_data", pause
        elif self._overall and self._overall["verdict"] == "breach" and test.rows:
            summary += " Taken all together, though, its rows are in breach."
        if state == "ok" and (has_changed or self._before.state == "resolved"):
            state = "resolved"
        since = pause and (self._before.waiting_since or clock.rfc3339(clock.now()))
        return self._before.model_dump() | {
            "state": state,
            "summary": f"{summary} {fault}" if fault else summary,
            "waiting_since": since,
            "fault": _WAITED if since and _too_long(since) <= clock.now() else fault,
            "partial": is_partial,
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
            "past": self._is_past(change.time),
        }
        started_at = self._monitor.started_at if self._rule.start == "now" else None
        found |= describe_breach(self._connection, self._scope, self._test.rule, change, started_at)
        return new_finding(self._monitor, "breach", found)
