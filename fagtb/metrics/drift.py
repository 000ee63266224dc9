"""How the mix of groups and their scores have moved since training, or between two windows."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import kolmogi, ndtri

from fagtb.figures import Drift, GroupLabel, Shift
from fagtb.metrics.counts import Group, group_name, number_groups, plain_count
from fagtb.metrics.intervals import ALPHA, Floats, difference_floor, wilson
from fagtb.metrics.rates import estimate

# A group's share of the rows, or the share of values below some cut-off, may move this far.
MAX_SHIFT = 0.1

_FINDINGS = {
    "shifted": "That is clearly more than {:g} points.",
    "stable": "That is clearly less than {:g} points.",
    "inconclusive": "There are too few rows to tell whether the true shift is over {:g} points.",
}


class Sides(NamedTuple):
    """How sentences speak of the earlier rows and of the later ones."""

    before: str
    after: str


TRAINING = Sides("in training", "since training")
WINDOWS = Sides("in the baseline window", "in this window")


class GroupScores(NamedTuple):
    """A group's rows (None: unknown), and the histogram of their scores or of a sample of them."""

    group: Group | None
    rows: float
    histogram: Floats


def score_drift(
    before: Iterable[GroupScores],
    after: Iterable[GroupScores],
    columns: Sequence[str],
    sides: Sides = TRAINING,
    overall: Floats | None = None,
) -> Drift:
    """Histograms share their bins, and repeated groups are summed.

    `overall` has each side's histogram of all rows, where that is not the sum of the known groups'.
    """
    entries = [(side, entry) for side, of in enumerate((before, after)) for entry in of]
    groups, codes = number_groups([entry.group for _, entry in entries], columns)
    bins = max((len(entry.histogram) for _, entry in entries), default=1)
    rows, histograms = np.zeros((2, len(groups))), np.zeros((2, len(groups), bins))
    for code, (side, entry) in zip(codes, entries, strict=True):
        if code >= 0:
            rows[side, code] += entry.rows
            histograms[side, code] += entry.histogram

    labels = [dict(zip(columns, group, strict=True)) for group in groups]
    shares = rows / np.maximum(rows.sum(axis=1, keepdims=True), 1)
    return {
        "training_rows": plain_count(rows[0].sum()),
        "rows": plain_count(rows[1].sum()),
        "group_mix": _mix_shift(rows, labels, sides),
        "scores": _score_shift(histograms.sum(axis=1) if overall is None else overall, sides),
        "groups": [
            {
                "group": label,
                "training_share": float(shares[0, place]),
                "share": float(shares[1, place]),
                "scores": _score_shift(histograms[:, place], sides),
            }
            for place, label in enumerate(labels)
        ],
    }


def change_floors(hits: Floats, totals: Floats, alpha: float) -> Floats:
    """Lower limits of each share's fall, then of its rise, at a level shared among the shares.

    Both arrays have a row for each side.
    """
    shares = hits / totals
    low, high = wilson(hits, totals, float(-ndtri(alpha / 2 / hits.shape[1])))
    return difference_floor(shares, low, shares[::-1], high[::-1])


def missing_side(counts: Floats, sides: Sides, rows: str) -> Shift | None:
    for total, when in zip(counts.sum(axis=1), sides, strict=True):
        if not total:
            return unknown_shift(f"there are no {rows} {when}")
    return None


def unknown_shift(reason: str) -> Shift:
    return {
        "value": None,
        "reason": reason,
        "verdict": "undefined",
        "threshold": MAX_SHIFT,
        "summary": f"The shift is unknown: {reason}.",
    }


def judge_shift(
    value: float, low: float, high: float, change: str, counts: Floats, limit: float = MAX_SHIFT
) -> Shift:
    verdict: Literal["stable", "shifted", "inconclusive"]
    verdict = "shifted" if low > limit else "stable" if high <= limit else "inconclusive"
    # Half a row in every bin keeps the index finite when a bin is empty on one side.
    before, after = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
    return {
        **estimate(value, max(low, 0.0), min(high, 1.0)),
        "verdict": verdict,
        "threshold": limit,
        "population_stability_index": float((after - before) @ np.log(after / before)),
        "summary": f"{change} {_FINDINGS[verdict].format(100 * limit)}",
    }


def _mix_shift(rows: Floats, labels: Sequence[GroupLabel], sides: Sides) -> Shift:
    """The largest change in any group's share."""
    if missing := missing_side(rows, sides, "rows of known group"):
        return missing
    totals = rows.sum(axis=1, keepdims=True)
    shares, floors = rows / totals, change_floors(rows, totals, ALPHA)
    # Of two groups that moved equally, name the one that grew.
    changes = (shares[1] - shares[0]).round(12)
    moved = int(np.lexsort((changes, np.abs(changes)))[-1])
    change = (
        f"The share of {group_name(labels[moved])} went from {shares[0, moved]:.1%} "
        f"{sides.before} to {shares[1, moved]:.1%}."
    )
    largest = float(abs(changes[moved]))
    return judge_shift(largest, float(floors.max()), float(-floors.min()), change, rows)


def _score_shift(histograms: Floats, sides: Sides) -> Shift:
    """Kolmogorov and Smirnov's distance, over the edges of the bins."""
    if missing := missing_side(histograms, sides, "scored rows"):
        return missing
    totals = histograms.sum(axis=1)
    below = histograms.cumsum(axis=1) / totals[:, None]
    distance = float(np.abs(below[1] - below[0]).max())
    margin = float(kolmogi(ALPHA)) * math.sqrt((1 / totals).sum())
    change = (
        f"The share of scores below a cut-off has moved by up to {100 * distance:.1f} points "
        f"{sides.after}."
    )
    return judge_shift(distance, distance - margin, distance + margin, change, histograms)
