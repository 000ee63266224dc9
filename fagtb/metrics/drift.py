"""How the mix of groups and their scores have moved since training."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from scipy.special import kolmogi, ndtri

from fagtb.errors import InputError, show_all
from fagtb.figures import Drift, GroupLabel, Shift
from fagtb.metrics.bins import SCORE_BINS
from fagtb.metrics.counts import group_name, number_groups, plain_count
from fagtb.metrics.intervals import ALPHA, Floats, difference_floor, wilson
from fagtb.metrics.rates import estimate

# A group's share of the rows, or the share of scores below some cut-off, may move this far.
MAX_SHIFT = 0.1

_FINDINGS = {
    "shifted": "That is clearly more than {:g} points.",
    "stable": "That is clearly less than {:g} points.",
    "inconclusive": "There are too few rows to tell whether the true shift is over {:g} points.",
}


def drift_since_training(
    reference: Mapping[str, Any], current: Mapping[str, Any], columns: Sequence[str]
) -> Drift:
    """Compare a model's held-out rows with the rows that it has scored since.

    Each side is `{"groups": [{"group", "score_histogram"}]}` with 20 bins on 0..1: a card's
    `reference`, and the result of `distributions_from_cells`. Groups are merged to `columns`.
    """
    entries = [
        (side, entry) for side, of in enumerate((reference, current)) for entry in of["groups"]
    ]
    for _, entry in entries:
        if not set(columns) <= set(entry["group"]):
            raise InputError(f"drift can be grouped only by {show_all(entry['group'])}")
    listed = [tuple(entry["group"][column] for column in columns) for _, entry in entries]
    groups, codes = number_groups(listed, columns)
    histograms = np.zeros((2, len(groups), SCORE_BINS))
    for code, (side, entry) in zip(codes, entries, strict=True):
        histograms[side, code] += entry["score_histogram"]

    labels = [dict(zip(columns, group, strict=True)) for group in groups]
    rows = histograms.sum(axis=2)
    shares = rows / np.maximum(rows.sum(axis=1, keepdims=True), 1)
    return {
        "training_rows": plain_count(rows[0].sum()),
        "rows": plain_count(rows[1].sum()),
        "group_mix": _mix_shift(rows, labels),
        "scores": _score_shift(histograms.sum(axis=1)),
        "groups": [
            {
                "group": label,
                "training_share": float(shares[0, place]),
                "share": float(shares[1, place]),
                "scores": _score_shift(histograms[:, place]),
            }
            for place, label in enumerate(labels)
        ],
    }


def _mix_shift(rows: Floats, labels: Sequence[GroupLabel]) -> Shift:
    """The largest change in any group's share."""
    if missing := _missing_side(rows):
        return missing
    totals = rows.sum(axis=1, keepdims=True)
    shares = rows / totals
    low, high = wilson(rows, totals, float(ndtri(1 - ALPHA / 2 / len(labels))))
    floors = difference_floor(shares, low, shares[::-1], high[::-1])
    # Of two groups that moved equally, name the one that grew.
    changes = (shares[1] - shares[0]).round(12)
    moved = int(np.lexsort((changes, np.abs(changes)))[-1])
    change = (
        f"The share of {group_name(labels[moved])} went from {shares[0, moved]:.1%} in training "
        f"to {shares[1, moved]:.1%}."
    )
    largest = float(abs(changes[moved]))
    return _judge(largest, float(floors.max()), float(-floors.min()), change, rows)


def _score_shift(histograms: Floats) -> Shift:
    """Kolmogorov and Smirnov's distance, over the edges of the bins."""
    if missing := _missing_side(histograms):
        return missing
    totals = histograms.sum(axis=1)
    below = histograms.cumsum(axis=1) / totals[:, None]
    distance = float(np.abs(below[1] - below[0]).max())
    margin = float(kolmogi(ALPHA)) * math.sqrt((1 / totals).sum())
    change = (
        f"The share of scores below a cut-off has moved by up to {100 * distance:.1f} points "
        "since training."
    )
    return _judge(distance, distance - margin, distance + margin, change, histograms)


def _missing_side(counts: Floats) -> Shift | None:
    for total, when in zip(counts.sum(axis=1), ("from training", "since training"), strict=True):
        if not total:
            reason = f"there are no scored rows {when}"
            return {
                "value": None,
                "reason": reason,
                "verdict": "undefined",
                "threshold": MAX_SHIFT,
                "summary": f"The shift is unknown: {reason}.",
            }
    return None


def _judge(value: float, low: float, high: float, change: str, counts: Floats) -> Shift:
    verdict: Literal["stable", "shifted", "inconclusive"]
    verdict = "shifted" if low > MAX_SHIFT else "stable" if high <= MAX_SHIFT else "inconclusive"
    # Half a row in every bin keeps the index finite when a bin is empty on one side.
    before, after = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
    return {
        **estimate(value, max(low, 0.0), min(high, 1.0)),
        "verdict": verdict,
        "threshold": MAX_SHIFT,
        "population_stability_index": float((after - before) @ np.log(after / before)),
        "summary": f"{change} {_FINDINGS[verdict].format(100 * MAX_SHIFT)}",
    }
