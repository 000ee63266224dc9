"""What a breach's alert tells the person on call: since when, and how far apart the rates are."""

from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy import Connection

from fagtb.metrics.counts import group_key
from fagtb.metrics.onset import find_onset
from fagtb.metrics.rule import Rule
from fagtb.metrics.sequential import Transition
from fagtb.metrics.wording import formatter
from service.log.query.feed import read_latest
from service.log.query.scope import Scope
from service.platform import clock

_MOST_ROWS = 100_000


def describe_breach(
    connection: Connection, scope: Scope, rule: Rule, change: Transition, started_at: int | None
) -> dict[str, Any]:
    """A finding's fields for the first pair in breach, from its rows up to the alarm.

    Rows from before the last episode ended, or before `started_at`, would bring in an older gap.
    """
    if change.time is None:
        return {}
    bounds = (int(t) for t in (change.since, started_at) if t is not None and t <= change.time)
    window = replace(scope, since=max(bounds, default=None), until=int(change.time) + 1)
    labels = change.breaches[0]["lower"], change.breaches[0]["higher"]
    keys = {group: group_key(group) for group in set(scope.groups.values()) if group}
    lower, higher = (
        [n for n, group in scope.groups.items() if group and keys[group] == key]
        for key in (group_key(label.values()) for label in labels)
    )
    rows = read_latest(connection, window, lower + higher, rule.needs_outcomes, _MOST_ROWS)
    lowest, highest = rule.score_range if rule.rate == "mean_score" else (0, 1)
    # Rows that the test never read may hold any score.
    scores = np.clip(rows["score"], lowest, highest)
    values = rule.row_values(len(rows), rows["decision"], rows["outcome"], scores)
    rows, values = rows[~np.isnan(values)], values[~np.isnan(values)]
    is_lower = np.isin(rows["cohort_id"], lower)
    if is_lower.all() or not is_lower.any():
        return {}

    first = find_onset(rule, is_lower, values, rows["time"])
    sides = [values[first:][own[first:]] for own in (is_lower, ~is_lower)]
    low, high = rates = [lowest + (highest - lowest) * float(side.mean()) for side in sides]
    ratio = low / high if high > 0 and low >= 0 else None
    began_at, write = clock.rfc3339(int(rows["time"][first])), formatter(rule.rate)
    figures = f"Since about {began_at[:16].replace('T', ' ')} UTC it is {write(low)} against"
    figures += f" {write(high)}" + ("." if ratio is None else f", a ratio of {ratio:.3f}.")
    return {
        "summary": f"{change.summary} {figures}",
        "began_at": began_at,
        "rates": [
            {"group": label, "rate": rate, "rows": len(side)}
            for label, rate, side in zip(labels, rates, sides, strict=True)
        ],
        "ratio": ratio,
        "gap": high - low,
    }
