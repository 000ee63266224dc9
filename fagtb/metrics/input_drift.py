"""How far each input has moved, overall and within groups."""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple, NotRequired, cast

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from fagtb.errors import show, show_all
from fagtb.figures import Count, GroupLabel, Shift
from fagtb.metrics.counts import group_name
from fagtb.metrics.drift import Sides, change_floors, judge_shift, missing_side
from fagtb.metrics.input_bins import MISSING, UNSEEN, InputBins
from fagtb.metrics.intervals import ALPHA, Z_95, Floats

# Missing and unseen values mostly mean a broken feed, so far less of them is a shift.
MAX_FAULT_SHIFT = 0.02


class Shares(TypedDict):
    before: float
    after: float


class InputShift(Shift):
    input: str
    missing: NotRequired[Shares]
    unseen: NotRequired[
        Annotated[Shares, Field(description="New categories, or numbers far out of range.")]
    ]
    rows: NotRequired[Annotated[Count, Field(description="The later rows that it rests on.")]]
    shifted_groups: NotRequired[
        Annotated[list[GroupLabel], Field(description="Overall only: where it has shifted.")]
    ]


class InputCounts(NamedTuple):
    """`counts[side, place, bin]`: all rows are in place 0, and each group follows."""

    bins: InputBins
    counts: Floats


class _Judged(NamedTuple):
    """`evidence` is how far the lower limit lies above the threshold."""

    shift: InputShift
    evidence: float


def input_drift(
    inputs: Sequence[InputCounts], labels: Sequence[GroupLabel], sides: Sides
) -> list[list[InputShift]]:
    """The shifts of all rows, then those of each group. Each list starts with the clearest.

    An input that has shifted in any group is `shifted` in the first list too. One level is shared
    among all inputs and groups, so that having many raises no false alarms.
    """
    alpha = ALPHA / max(len(inputs), 1) / (len(labels) + 1)
    judged = [
        [_shift(bins, counts[:, place], alpha, sides) for bins, counts in inputs]
        for place in range(len(labels) + 1)
    ]
    for at, (whole, *by_group) in enumerate(zip(*judged, strict=True)):
        pairs = zip(labels, by_group, strict=True)
        shifted = [(label, each) for label, each in pairs if each.shift["verdict"] == "shifted"]
        whole.shift["shifted_groups"] = [label for label, _ in shifted]
        if shifted:
            if whole.shift["verdict"] != "shifted":
                # What all rows show would contradict the verdict.
                label, clearest = max(shifted, key=lambda pair: pair[1].evidence)
                whole.shift["summary"] = f"For {group_name(label)}, {clearest.shift['summary']}"
            names = show_all(group_name(label) for label, _ in shifted)
            whole.shift["summary"] += f" It has shifted for {names}."
            whole.shift["verdict"] = "shifted"
        judged[0][at] = whole._replace(evidence=max(each.evidence for each in (whole, *by_group)))
    return [[each.shift for each in sorted(some, key=lambda j: -j.evidence)] for some in judged]


def _shift(bins: InputBins, counts: Floats, alpha: float, sides: Sides) -> _Judged:
    """The largest change in the share of any set of categories, or of numbers under a cut."""
    name = bins.seen.name
    if missing := missing_side(counts, sides, "rows with this input"):
        return _Judged(cast("InputShift", {"input": name, **missing}), -math.inf)
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / totals
    if bins.is_number:
        named = [f"under {cut:.12g}" for cut in bins.cuts] + ["in range"]
        hits = np.hstack([counts[:, :UNSEEN].cumsum(axis=1), counts[:, UNSEEN:]])
    else:
        named, hits = [*map(show, bins.categories), "a rarer category"], counts
    named += ["out of range" if bins.is_number else "a new category", "missing"]
    # Rounding can leave a sum of weighted counts above their total.
    hits = np.minimum(hits, totals)
    changes = np.abs(np.diff(hits / totals, axis=0)[0]).round(12)
    floors = change_floors(hits, totals, alpha / 2)
    value, low = float(changes.max()), float(floors.max())

    def sentence(place: int) -> str:
        before, after = hits[:, place] / totals[:, 0]
        return (
            f"{name} was {named[place]} in {before:.1%} of rows {sides.before}, "
            f"and {after:.1%} {sides.after}."
        )

    change = sentence(int(changes.argmax()))
    if not bins.is_number:
        # Many categories can each move a little. Those that grew are one of 2ⁿ possible sets.
        grown = np.minimum(counts[:, shares[1] > shares[0]].sum(axis=1, keepdims=True), totals)
        sets = 2.0 ** np.count_nonzero(counts.sum(axis=0))
        low = max(low, float(change_floors(grown, totals, alpha / sets).max()))
        if (together := float(changes.sum()) / 2) > value + 1e-9:
            value = together
            change += f" In all, {100 * together:.1f} points moved between categories."
    # The largest true change is one fixed share's, so its upper limit needs no shared level.
    margin = Z_95 / 2 * math.sqrt((1 / totals).sum())
    shift = judge_shift(value, low, value + margin, change, counts)
    evidence = low - shift["threshold"]

    # Fewer unseen values are no fault, and the earlier share of them may be an estimate.
    fault_floors = {UNSEEN: float(floors[1, UNSEEN]), MISSING: float(floors[:, MISSING].max())}
    fault = max(fault_floors, key=fault_floors.__getitem__)
    if (excess := fault_floors[fault] - MAX_FAULT_SHIFT) > max(evidence, 0):
        size, evidence = float(changes[fault]), excess
        shift = judge_shift(
            size, fault_floors[fault], size + margin, sentence(fault), counts, MAX_FAULT_SHIFT
        )
    (unseen_before, missing_before), (unseen_after, missing_after) = shares[:, UNSEEN:].tolist()
    found = {
        "input": name,
        **shift,
        "rows": round(totals[1, 0]),
        "missing": {"before": missing_before, "after": missing_after},
        "unseen": {"before": unseen_before, "after": unseen_after},
    }
    return _Judged(cast("InputShift", found), evidence)
