"""What a breach's alert tells the person on call: since when, and how far apart the rates are."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from fagtb.figures import GroupLabel
from fagtb.metrics.counts import group_key
from fagtb.metrics.intervals import Floats
from fagtb.metrics.onset import find_onset
from fagtb.metrics.rule import Rule
from fagtb.metrics.sequential import Transition
from fagtb.metrics.sequential_probabilities import group_weights
from fagtb.metrics.wording import formatter
from fagtb.probabilities import GroupProbabilities
from service.log.query.feed import FeedRows, read_latest
from service.log.query.scope import Scope
from service.monitors.following import has_probabilities, outcomes_of
from service.monitors.schemas import CAUSES_PENDING
from service.platform import clock

_MOST_ROWS = 100_000


def describe_breach(
    connection: Connection, scope: Scope, rule: Rule, change: Transition, started_at: int | None
) -> dict[str, Any]:
    """A finding's fields for the first pair in breach, from its rows up to the alarm.

    Rows from before the last episode ended, or before `started_at`, would bring in an older gap.
    """
    unknown = {"causes_reason": "The log no longer has enough of these groups' rows."}
    if change.time is None:
        return unknown
    bounds = (int(t) for t in (change.since, started_at) if t is not None and t <= change.time)
    window = replace(scope, since=max(bounds, default=None), until=int(change.time) + 1)
    labels = change.breaches[0]["lower"], change.breaches[0]["higher"]
    rows, weigh = _read_pair(connection, window, rule, labels)
    # Rows that the test never read may hold any score.
    scores = rows["score"].clip(*rule.bounds) if rule.bounds else rows["score"]
    values = rule.row_values(len(rows), rows["decision"], outcomes_of(rows, rule), scores)
    counts = ~np.isnan(values)
    if not counts.any() or not (members := weigh(rows, counts)).any(axis=1).all():
        return unknown

    times = rows["time"][counts]
    began = int(times[find_onset(rule, members, values[counts], times)])
    recent = rows["time"] >= began
    found = {
        "began_at": clock.rfc3339(began),
        "detected_at": clock.rfc3339(int(change.time)),
        "baseline_since": clock.rfc3339(int(times[0])) if began > times[0] else None,
        "causes_reason": CAUSES_PENDING,
    }
    members = weigh(rows[recent], counts[recent])
    if not members.any(axis=1).all():
        return found | unknown
    figures = _figures(rule, labels, members, values[counts & recent])
    since = f"Since about {clock.rfc3339(began)[:16].replace('T', ' ')} UTC"
    return found | figures | {"summary": f"{change.summary} {since} {figures['summary']}"}


def _read_pair(
    connection: Connection, scope: Scope, rule: Rule, labels: Sequence[GroupLabel]
) -> tuple[FeedRows, Callable[[FeedRows, NDArray[np.bool_]], Floats]]:
    """The rows, and a function that gives the pair's `members` among those that count."""
    if scope.by_probabilities and (entry := scope.model.probabilities):
        places = [entry.groups.index(label[entry.name]) for label in labels]

        def estimated(rows: FeedRows, counts: NDArray[np.bool_]) -> Floats:
            groups = GroupProbabilities(rows["probabilities"], rows["area"])
            weights, sizes = group_weights(groups, counts)
            members: Floats = (weights * sizes).T[places]
            return members

        rows = read_latest(connection, scope, list(scope.groups), rule.needs_outcomes, _MOST_ROWS)
        return rows[has_probabilities(rows)], estimated

    keys = {group: group_key(group) for group in set(scope.groups.values()) if group}
    lower, higher = (
        [n for n, group in scope.groups.items() if group and keys[group] == key]
        for key in (group_key(label.values()) for label in labels)
    )

    def known(rows: FeedRows, counts: NDArray[np.bool_]) -> Floats:
        is_lower = np.isin(rows["cohort_id"][counts], lower)
        return np.array([is_lower, ~is_lower], dtype=np.float64)

    return read_latest(connection, scope, lower + higher, rule.needs_outcomes, _MOST_ROWS), known


def _figures(
    rule: Rule, labels: Sequence[GroupLabel], members: Floats, values: Floats
) -> dict[str, Any]:
    sizes = members.sum(axis=1)
    means = members @ values / sizes
    # A linear estimate can fall outside the possible range.
    low, high = rates = list(map(rule.in_own_units, means.clip(0, 1) if rule.is_bounded else means))
    ratio = low / high if high > 0 and low >= 0 and rule.rate != "mean_error" else None
    first, second = map(formatter(rule.rate), rates[::-1] if rule.lower_is_better else rates)
    return {
        "summary": f"it is {first} against {second}"
        + ("." if ratio is None else f", a ratio of {ratio:.3f}."),
        "rates": [
            {"group": label, "rate": rate, "rows": round(size)}
            for label, rate, size in zip(labels, rates, sizes, strict=True)
        ],
        "ratio": ratio,
        "gap": high - low,
    }
