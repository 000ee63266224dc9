"""Which groups a monitor follows, when a column holds typing errors or ids beside real values.

The choice rests on the groups' sizes alone, never on their decisions, so the test keeps its bound
on false alarms.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Set
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from fagtb.errors import show, show_all
from fagtb.figures import Fields
from fagtb.metrics.counts import Group, group_key, group_name
from fagtb.metrics.rule import Rule
from fagtb.metrics.sequential import MAX_MONITORED_GROUPS
from service.log.query.cells import read_cells
from service.log.query.feed import FeedRows
from service.log.query.scope import Scope
from service.log.room import read_overflow
from service.monitors.schemas import micros
from service.platform import clock
from service.reports.counting import whole_report

# Every pair of groups takes a share of the test's allowance, so many tiny ones would slow it.
SMALLEST_GROUP = 20
_FEW_GROUPS = 10
_MANY_ROWS = 1_000
# Surnames say little of some small groups, and those alone must not page anyone.
_LARGE_SHARE = 0.05
_ADVICE = "Group by fewer columns, or have an admin merge or drop values."


class Following(NamedTuple):
    """`crowded_out` counts groups that are large enough, but beyond what one test can follow."""

    groups: Set[Group]
    tiny: int = 0
    crowded_out: int = 0
    misses_most_rows: bool = False

    @property
    def note(self) -> str:
        if not self.tiny:
            return ""
        return f" It sets aside {self.tiny:,} of the groups, each under {SMALLEST_GROUP} rows."

    @property
    def fault(self) -> str | None:
        if self.crowded_out:
            return (
                f"The monitor can follow only the {MAX_MONITORED_GROUPS} largest groups. {_ADVICE}"
            )
        if self.misses_most_rows:
            return f"Most of the monitor's rows are in groups too small to test. {_ADVICE}"
        return None


def groups_to_follow(
    connection: Connection, scope: Scope, kept: Collection[Group] = ()
) -> Following:
    """Those of `kept` are followed whatever their size."""
    keys = {group: group_key(group) for group in set(scope.groups.values()) if group}
    if len(keys) <= _FEW_GROUPS and keys.keys() >= set(kept):
        return Following(keys.keys())
    sizes: Counter[tuple[str | None, ...]] = Counter(dict.fromkeys(keys.values(), 0))
    for cell in read_cells(connection, replace(scope, since=None)):
        if cell.group:
            sizes[keys[cell.group]] += int(cell.rows)
    chosen = set(map(group_key, kept))
    least = SMALLEST_GROUP if len(keys) > _FEW_GROUPS else 0
    large = [key for key, rows in sizes.most_common() if rows >= least and key not in chosen]
    room = MAX_MONITORED_GROUPS - len(chosen)
    chosen.update(large[:room])
    missed = [rows for key, rows in sizes.items() if key not in chosen]
    return Following(
        {group for group, key in keys.items() if key in chosen},
        tiny=sum(0 < rows < least for rows in missed),
        crowded_out=len(large[room:]),
        misses_most_rows=sum(missed) > max(_MANY_ROWS, sizes.total() / 2),
    )


def overflow_fault(connection: Connection, scope: Scope) -> str | None:
    """A whole group may be among the values that the log had no room for."""
    full = [
        column
        for column, rows in sorted(read_overflow(connection, scope.model.id).items())
        if rows >= SMALLEST_GROUP
        and (column in scope.columns or any(e.startswith(f"{column}:") for e in scope.where))
    ]
    if not full:
        return None
    return (
        f"The log has had no room for new values of {show_all(full)}, so the monitor cannot see "
        "their rows. Have an admin merge or drop values."
    )


def ungrouped_fault(connection: Connection, scope: Scope, last_row_at: str | None) -> str | None:
    """Groups may follow their decisions, so they are given a day."""
    since = micros(last_row_at) if last_row_at else None
    if since is None or clock.now() < since + clock.DAY:
        return None
    report = whole_report(connection, replace(scope, since=since + 1))
    if report["unknown_group"] < report["rows"] or report["rows"] <= _MANY_ROWS:
        return None
    return (
        f"For over a day, no new row has had a usable value of {show_all(scope.columns)}, so the "
        "monitor cannot see them. Check what callers send."
    )


def undefined_groups(report: Fields, rate: str) -> list[str]:
    """Why each group that is too large to be a stray has no such rate."""
    large = (group[rate] for group in report["groups"] if group["rows"] >= SMALLEST_GROUP)
    return [figure["reason"] for figure in large if figure["value"] is None]


def unjudged_groups(column: str, shares: Mapping[Group, float]) -> tuple[str, str | None]:
    """For groups of which probabilities say too little: a note, or a fault if they are large."""
    if not shares:
        return "", None
    if max(shares.values()) >= _LARGE_SHARE:
        return "", (
            f"The probabilities of {show(column)} say too little about a large group for the "
            "monitor to test it. /fairness gives each group's `information`."
        )
    names = show_all(group_name({column: name}) for (name,) in shares)
    return f" It leaves out {names}, of which the probabilities say too little.", None


def has_probabilities(rows: FeedRows) -> NDArray[np.bool_]:
    return np.asarray(rows["probabilities"].sum(axis=1) > 0)


def outcomes_of(rows: FeedRows, rule: Rule) -> NDArray[Any]:
    return rows["outcome" if rule.is_error_rate else "outcome_value"]
