"""One step of one monitor: read a piece of the log, test it, and store what was found.

The work is done outside any write transaction. Its result is stored only if the monitor has not
changed meanwhile, so of several workers that take the same step, one alone counts.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select, update

from fagtb.errors import InputError
from fagtb.figures import Disparity
from fagtb.metrics.counts import Group
from fagtb.metrics.rates import selective_groups
from fagtb.metrics.report import ReportOptions, report_from_cells
from fagtb.metrics.sequential import BLOCK_ROWS, SequentialTest, Transition
from service.log.codes import NONE
from service.log.query.cells import read_cells
from service.log.query.feed import FeedRows, Marks, Position, read_amended, read_logged
from service.log.query.scope import resolve_scope
from service.monitors.alerts import raise_alert, resolve_alert
from service.monitors.coverage import why_batch_is_selective
from service.monitors.schemas import Finding, MonitorRule, Standing
from service.monitors.tables import monitors
from service.monitors.waiting import WaitingRows
from service.platform import clock
from service.platform.clock import DAY
from service.platform.context import Platform
from service.registry.store import model_by_id

_MOST_BREACHES = 20
# The test's work grows with the rows times the square of the groups.
_PAIRED_ROWS_PER_PIECE = 100_000_000
_RECOVERED = "Later rows show that the rule holds again."


def take_step(platform: Platform, monitor_id: str, marks: Marks) -> bool:
    """Says whether more of the log is waiting."""
    with platform.database.read() as connection:
        monitor = connection.execute(select(monitors).filter_by(id=monitor_id)).first()
        if monitor is None or monitor.position is None:
            return False
        step = _Step(connection, monitor, platform.settings.monitor_piece_rows)
        result = step.run(marks)
    with platform.database.write() as connection:
        unchanged = update(monitors).filter_by(id=monitor_id, revision=monitor.revision)
        stored = result.values | {"revision": monitor.revision + 1, "checked_at": clock.now()}
        if not connection.execute(unchanged.values(stored)).rowcount:
            return False
        if result.waiting:
            result.waiting.save(connection)
        for finding in result.findings:
            if finding:
                raise_alert(connection, monitor, finding)
            else:
                resolve_alert(connection, monitor, _RECOVERED)
    return result.has_more


class _Piece(NamedTuple):
    rows: FeedRows
    waiting: WaitingRows
    position: Position


@dataclass
class _Result:
    """`findings` has one for each time that the test fired, and None each time it resolved."""

    values: dict[str, Any]
    waiting: WaitingRows | None = None
    findings: list[Finding | None] = field(default_factory=list)
    has_more: bool = False


class _Step:
    def __init__(self, connection: Connection, monitor: Any, piece_rows: int) -> None:
        self._connection, self._monitor = connection, monitor
        self._rule = rule = MonitorRule(**monitor.rule)
        self._before = Standing(**monitor.standing)
        self._position = Position.from_json(monitor.position)
        self._test = SequentialTest(rule.tested, rule.by, monitor.test)
        model = model_by_id(connection, monitor.model_id)
        since = monitor.started_at // DAY * DAY if rule.start == "now" else None
        self._scope = resolve_scope(
            connection, model, rule.by, rule.where, rule.version, rule.role, since
        )
        pairs = max(len(set(self._scope.groups.values())), 1) ** 2
        self._most = min(piece_rows, max(_PAIRED_ROWS_PER_PIECE // pairs, 20 * BLOCK_ROWS))
        self._overall: Disparity | None = None
        self._note = ""

    def run(self, marks: Marks) -> _Result:
        try:
            return self._read_and_test(marks)
        except InputError as error:
            # Reading on would not help, so it has no position until it is changed or restarted.
            stopped = self._standing(f"The monitor has stopped until it is changed: {error}.")
            return _Result({"standing": stopped, "position": None})

    def _read_and_test(self, marks: Marks) -> _Result:
        # A monitor that has fallen behind may be waiting, and then need not read its piece.
        piece = self._read_piece(marks) if self._before.caught_up else None
        if piece and not len(piece.rows) and piece.position.amended == self._position.amended:
            # Only other models have been logging.
            return _Result({"position": piece.position})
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
        values = {"standing": standing, "position": position}
        if counted.any():
            standing["last_row_at"] = clock.rfc3339(clock.now())
            values["test"] = self._test.to_json()
        findings = [self._finding(change) if change.firing else None for change in changes]
        return _Result(values, waiting, findings, position.is_under_way)

    def _judge_whole_log(self) -> tuple[Collection[Group], str | None]:
        """The groups whose outcomes are selective and, if too few others remain, why it waits."""
        tested, limit = self._test.rule, self._test.rule.limit
        options = ReportOptions(min_ratio=min(limit, 1), max_gap=limit, max_score_gap=limit)
        cells, columns = read_cells(self._connection, self._scope), self._scope.columns
        report = report_from_cells(cells, columns, options)
        self._overall = report["metrics"][tested.metric]
        refused = selective_groups(cells, columns, tested.rate)
        if not refused:
            return (), None
        reason = next(iter(refused.values()))
        if len(report["groups"]) - len(refused) < 2:
            return refused, f"The test is waiting: {reason}."
        self._note = f" It leaves out {len(refused):,} of the groups, whose {reason}."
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
        batch = Counter(zip(self._groups(rows), rows["decision"].tolist(), strict=True))
        around = read_cells(self._connection, period)
        return why_batch_is_selective(batch, around, period.columns, self._test.rule)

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
        elif self._overall and self._overall["verdict"] == "breach" and state == "ok":
            summary += " Taken all together, though, its rows are in breach."
        if state == "ok" and (has_changed or self._before.state == "resolved"):
            state = "resolved"
        return self._before.model_dump() | {
            "state": state,
            "summary": summary,
            "rows": test.rows,
            "breaches": test.breaches[:_MOST_BREACHES],
            "overall": self._overall,
            "caught_up": False,
        }

    def _finding(self, change: Transition) -> Finding:
        return Finding.model_validate(
            {
                **self._rule.model_dump(),
                "model": self._scope.model.name,
                "monitor_name": self._monitor.name,
                "summary": change.summary,
                "rows": change.rows,
                "breaches": change.breaches[:_MOST_BREACHES],
                "overall": self._overall,
            }
        )
