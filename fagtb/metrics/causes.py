"""A gap between two groups' mean log-odds, shared among the inputs."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple, NotRequired

import numpy as np
from pydantic import Field
from scipy.special import stdtrit
from typing_extensions import TypedDict

from fagtb.metrics.intervals import ALPHA, Floats

Interval = Annotated[
    list[float], Field(description="Low and high, at 95% for all inputs together.")
]
# The higher group's contributions come second. Each array is (rows, inputs).
Pair = tuple[Floats, Floats]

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


class _Difference(NamedTuple):
    values: Floats
    intervals: list[list[float]]


def is_clear(interval: Sequence[float]) -> bool:
    return interval[0] > _ROUNDING or interval[1] < -_ROUNDING


def share_gap(names: Sequence[str], pair: Pair, baseline: Pair | None = None) -> SharedGap:
    """A row's contributions sum to its log-odds, so the gaps in their means sum to the whole gap.

    Every array needs two rows or more.
    """
    gap = _difference([pair[1]], [pair[0]])
    change = _difference([pair[1], baseline[0]], [pair[0], baseline[1]]) if baseline else None
    ranked = change or gap
    causes: list[Cause] = []
    for place in np.argsort(-np.abs(ranked.values[:-1]), kind="stable").tolist():
        cause: Cause = {
            "input": names[place],
            "contribution": float(gap.values[place]),
            "interval": gap.intervals[place],
            "clear": is_clear(ranked.intervals[place]),
        }
        if change:
            cause["change"] = float(change.values[place])
            cause["change_interval"] = change.intervals[place]
        causes.append(cause)
    shared: SharedGap = {
        "gap": float(gap.values[-1]),
        "interval": gap.intervals[-1],
        "inputs": causes,
    }
    if change:
        shared["change"], shared["change_interval"] = float(change.values[-1]), change.intervals[-1]
    return shared


def _difference(added: Sequence[Floats], subtracted: Sequence[Floats]) -> _Difference:
    """Of the samples' means, for each input and then for their sum, with Banerjee's intervals."""
    samples = [np.column_stack([each, each.sum(axis=1)]) for each in (*added, *subtracted)]
    means = np.array([each.mean(axis=0) for each in samples])
    values = means[: len(added)].sum(axis=0) - means[len(added) :].sum(axis=0)
    inputs = len(values) - 1
    # Contributions have long tails, which cost Student's intervals some coverage, hence the half.
    quantiles = 1 - ALPHA / 2 / np.array([2 * inputs] * inputs + [1])
    # A few rows can miss a rare large contribution, so no group's spread counts as less than all's.
    spread = np.concatenate([each - mean for each, mean in zip(samples, means, strict=True)]).var(0)
    squares = [
        stdtrit(len(each) - 1, quantiles) ** 2 * np.maximum(each.var(0, ddof=1), spread) / len(each)
        for each in samples
    ]
    margins = np.sqrt(np.sum(squares, axis=0))
    return _Difference(values, np.transpose([values - margins, values + margins]).tolist())
