"""Inputs as counts in a few bins: all that drift needs, and no single row's values."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fagtb.figures import GroupLabel
from fagtb.groups import Groups
from fagtb.metrics.intervals import Floats
from fagtb.metrics.small_groups import FEW_ROWS

# The last two bins of every input.
UNSEEN, MISSING = -2, -1
MOST_GROUPS = 20

_BINS = 20
# A value that fewer rows share is never written down.
_SHARED_ROWS = 10


class Input(Protocol):
    """What was seen of an input, as a model's `Feature` says it."""

    @property
    def name(self) -> str: ...
    @property
    def type(self) -> str: ...
    @property
    def categories(self) -> tuple[str, ...]: ...
    @property
    def plausible(self) -> tuple[float, float]: ...


@dataclass(frozen=True)
class InputBins:
    """Numbers between `cuts`, or else `categories` and all others; then unseen, then missing.

    Values are numbers (NaN: missing) or text ("": missing). A category that `seen` lacks is
    unseen, and so is a number outside its plausible range.
    """

    seen: Input
    cuts: Sequence[float] = ()
    categories: Sequence[str] = ()

    @classmethod
    def fit(cls, seen: Input, values: NDArray[Any]) -> "InputBins":
        if seen.type == "number":
            return cls(seen, cuts=cut_points(values))
        known = frozenset(seen.categories)
        counted = Counter(text for text in values.tolist() if text in known)
        commonest = counted.most_common(_BINS)
        return cls(seen, categories=[text for text, rows in commonest if rows >= _SHARED_ROWS])

    @property
    def is_number(self) -> bool:
        return self.seen.type == "number"

    @property
    def size(self) -> int:
        return len(self.cuts) + len(self.categories) + 3

    def places(self, values: NDArray[Any], *, were_seen: bool = False) -> NDArray[np.intp]:
        """Each value's bin.

        If these are the rows that `seen` was taken from, a category of one row counts as unseen:
        that is how often new rows will bring one by chance (Good and Turing's estimate).
        """
        if self.is_number:
            low, high = self.seen.plausible
            found = np.searchsorted(self.cuts, values, "right")
            found[(values < low) | (values > high)] = UNSEEN
            found[np.isnan(values)] = MISSING
            return found % self.size
        texts = values.tolist()
        places = dict.fromkeys(self.seen.categories, len(self.categories))
        if were_seen:
            places |= {text: UNSEEN for text, rows in Counter(texts).items() if rows == 1}
        places |= {text: place for place, text in enumerate(self.categories)} | {"": MISSING}
        return np.array([places.get(text, UNSEEN) for text in texts], dtype=np.intp) % self.size


def cut_points(values: Floats) -> list[float]:
    """Round numbers beside the quantiles, on both sides of a value that many rows share.

    They lie between values, so they reveal none, and rounding moves no row to another bin.
    """
    distinct, rows = np.unique(values[np.isfinite(values)], return_counts=True)
    if not len(distinct):
        return []
    places = np.searchsorted(rows.cumsum(), np.arange(1, _BINS) / _BINS * rows.sum())
    gaps = np.union1d(places + 1, places[rows[places] >= _SHARED_ROWS])
    first, last = distinct[[0, -1]].tolist()
    ends = [first - max(abs(first) / 100, 1), *distinct.tolist(), last + max(abs(last) / 100, 1)]
    cuts = (_round_between(ends[gap], ends[gap + 1]) for gap in gaps.tolist())
    return sorted({cut for cut in cuts if np.isfinite(cut)})


def input_reference(
    inputs: Sequence[Input],
    columns: Sequence[NDArray[Any]],
    groups: Groups | None,
    *,
    trained_on: bool = True,
) -> dict[str, Any]:
    """A card's `input_reference`: each input's counts, overall and in the larger groups.

    `columns` are as the encoder gives them. `trained_on` says that the inputs' categories were
    taken from these rows.
    """
    bins = [InputBins.fit(each, values) for each, values in zip(inputs, columns, strict=True)]
    places = [
        each.places(values, were_seen=trained_on)
        for each, values in zip(bins, columns, strict=True)
    ]

    def counts(rows: NDArray[np.bool_] | slice) -> list[list[int]]:
        pairs = zip(bins, places, strict=True)
        return [np.bincount(found[rows], minlength=each.size).tolist() for each, found in pairs]

    return {
        "bins": [{"cuts": [*each.cuts], "categories": [*each.categories]} for each in bins],
        "counts": counts(slice(None)),
        "groups": [
            {"group": label, "counts": counts(rows)}
            for label, rows in (_larger_groups(groups) if groups else ())
        ],
    }


def reference_bins(inputs: Sequence[Input], reference: Mapping[str, Any]) -> list[InputBins]:
    pairs = zip(inputs, reference["bins"], strict=True)
    return [InputBins(each, stored["cuts"], stored["categories"]) for each, stored in pairs]


def _larger_groups(groups: Groups) -> Iterator[tuple[GroupLabel, NDArray[np.bool_]]]:
    """Those of each column alone, and of all columns together."""
    sizes = np.bincount(groups.codes[groups.codes >= 0], minlength=len(groups.values)).tolist()
    everything = tuple(range(len(groups.columns)))
    for chosen in dict.fromkeys([*((place,) for place in everything), everything]):
        members: dict[tuple[str, ...], list[int]] = {}
        for code, values in enumerate(groups.values):
            members.setdefault(tuple(values[place] for place in chosen), []).append(code)
        rows = Counter({group: sum(sizes[c] for c in codes) for group, codes in members.items()})
        for group, size in rows.most_common(MOST_GROUPS):
            if size >= FEW_ROWS:
                label = {groups.columns[at]: value for at, value in zip(chosen, group, strict=True)}
                yield label, np.isin(groups.codes, members[group])


def _round_between(low: float, high: float) -> float:
    """The number with the fewest digits in the middle half of the gap."""
    middle, reach = low / 2 + high / 2, high / 4 - low / 4
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((number for number in rounded if abs(number - middle) <= reach), middle)
