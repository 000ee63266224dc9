"""A gap between two groups' mean log-odds, shared among the inputs."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple, NotRequired

import numpy as np
from pydantic import Field
from scipy.special import stdtrit
from typing_extensions import TypedDict

from fagtb.metrics.intervals import ALPHA, Floats
from fagtb.metrics.linear_weights import linear_weights
from fagtb.probabilities import GroupProbabilities

Interval = Annotated[
    list[float], Field(description="Low and high, at 95% for all inputs together.")
]

# Sums of the same numbers in another order differ by this much.
_ROUNDING = 1e-9


class Cause(TypedDict):
    input: str
    contribution: float
    interval: Interval
    change: NotRequired[float]
    change_interval: NotRequired[Interval]
    clear: Annotated[
        bool, Field(description="The interval of the change, or else the contribution's, lacks 0.")
    ]


class SharedGap(TypedDict):
    gap: float
    interval: list[float]
    change: NotRequired[float]
    change_interval: NotRequired[list[float]]
    inputs: list[Cause]


class Gap(NamedTuple):
    """For each input and then for their sum: the gap in means, and its interval's half width."""

    values: Floats
    margins: Floats

    @property
    def intervals(self) -> list[list[float]]:
        ends = np.transpose([self.values - self.margins, self.values + self.margins])
        return list(ends.tolist())


def gap_between(lower: Floats, higher: Floats) -> Gap:
    """From each group's contributions, (rows, inputs) with two rows or more. Banerjee's margins."""
    samples = _with_sums(lower), _with_sums(higher)
    # A few rows can miss a rare large contribution, so no group's spread counts as less than all's.
    spread = np.concatenate([each - each.mean(axis=0) for each in samples]).var(axis=0)
    margins = (
        _quantiles(lower.shape[1], len(each))
        * np.sqrt(np.maximum(each.var(axis=0, ddof=1), spread) / len(each))
        for each in samples
    )
    return Gap(samples[1].mean(axis=0) - samples[0].mean(axis=0), np.hypot(*margins))


def estimated_gap(
    contributions: Floats, groups: GroupProbabilities, pair: Sequence[int]
) -> Gap | None:
    """The linear estimate for two of the groups, or None if the probabilities say too little."""
    linear, values = linear_weights(groups), _with_sums(contributions)
    if not linear.usable[list(pair)].all():
        return None
    _, areas, sizes = np.unique(groups.areas, return_inverse=True, return_counts=True)
    levels = np.transpose([np.bincount(areas, column) / sizes for column in values.T])
    # Corrections sum to zero in each area, so only what differs within it adds to their error.
    within = (values - levels[areas]) * np.sqrt(sizes / np.maximum(sizes - 1, 1))[areas, None]
    means, influences = [], []
    for group in pair:
        shares, weights = groups.matrix[:, [group]], linear.weights[:, [group]]
        means.append((weights * values).sum(axis=0) / weights.sum())
        own = shares * (values - means[-1]) + (weights - shares) * within
        influences.append(own / weights.sum())
    errors = np.linalg.norm(influences[1] - influences[0], axis=0)
    rows = groups.matrix[:, list(pair)].sum(axis=0).min()
    return Gap(means[1] - means[0], _quantiles(contributions.shape[1], rows) * errors)


def share_gap(names: Sequence[str], gap: Gap, baseline: Gap | None = None) -> SharedGap:
    """A row's contributions sum to its log-odds, so the gaps in their means sum to the whole."""
    ranked = gap
    if baseline:
        ranked = Gap(gap.values - baseline.values, np.hypot(gap.margins, baseline.margins))
    values, changes = gap.values.tolist(), ranked.values.tolist()
    intervals, change_intervals = gap.intervals, ranked.intervals
    shared: SharedGap = {"gap": values[-1], "interval": intervals[-1], "inputs": []}
    if baseline:
        shared["change"], shared["change_interval"] = changes[-1], change_intervals[-1]
    for place in sorted(range(len(names)), key=lambda place: -abs(changes[place])):
        cause: Cause = {
            "input": names[place],
            "contribution": values[place],
            "interval": intervals[place],
            "clear": is_clear(change_intervals[place]),
        }
        if baseline:
            cause["change"], cause["change_interval"] = changes[place], change_intervals[place]
        shared["inputs"].append(cause)
    return shared


def is_clear(interval: Sequence[float]) -> bool:
    return interval[0] > _ROUNDING or interval[1] < -_ROUNDING


def _with_sums(contributions: Floats) -> Floats:
    return np.column_stack([contributions, contributions.sum(axis=1)])


def _quantiles(inputs: int, rows: float) -> Floats:
    """Inputs share half the level, since long tails cost Student's intervals some coverage."""
    levels = ALPHA / np.array([2 * inputs] * inputs + [1])
    return np.asarray(stdtrit(max(rows - 1, 1), 1 - levels / 2))
