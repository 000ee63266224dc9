"""Features cut into bins, and conditions that select runs of those bins."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fagtb.figures import Fields, SegmentCondition

_QUANTILES = 16
_MOST_CATEGORIES = 50


@dataclass(frozen=True)
class BinnedFeature:
    """Bin 0 holds missing values. The rest are split at `edges`, or are `categories` and "other".

    `spans` lists the (first, last) bins of every condition worth trying.
    """

    name: str
    bins: NDArray[np.intp]
    spans: NDArray[np.intp]
    edges: tuple[float, ...] = ()
    categories: tuple[str, ...] = ()

    @classmethod
    def cut(cls, name: str, values: NDArray[Any], search_rows: NDArray[np.intp]) -> "BinnedFeature":
        """Bins are chosen from the search rows alone."""
        if values.dtype.kind in "iuf":
            numbers = values.astype(np.float64)
            sample = numbers[search_rows]
            edges = _edges(sample[np.isfinite(sample)])
            bins = np.where(np.isnan(numbers), 0, np.searchsorted(edges, numbers, "right") + 1)
            runs = np.transpose(np.triu_indices(len(edges) + 1)) + 1
            return cls(name, bins, np.vstack([[(0, 0)], runs]), edges=tuple(edges.tolist()))

        # Only a missing value differs from itself.
        texts = ["" if value is None or value != value else str(value) for value in values.tolist()]
        counted = Counter(texts[row] for row in search_rows.tolist() if texts[row])
        categories = tuple(text for text, _ in counted.most_common(_MOST_CATEGORIES))
        places = {text: place for place, text in enumerate(("", *categories))}
        bins = np.array([places.get(text, len(places)) for text in texts], dtype=np.intp)
        return cls(name, bins, np.arange(len(places)).repeat(2).reshape(-1, 2), (), categories)

    @property
    def size(self) -> int:
        return len(self.edges) + len(self.categories) + 2


class Condition(NamedTuple):
    feature: BinnedFeature
    first: int
    last: int

    def holds(self, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        bins = self.feature.bins[rows]
        return (bins >= self.first) & (bins <= self.last)

    def to_json(self) -> SegmentCondition:
        feature = self.feature
        if self.first == 0:
            return {"feature": feature.name, "missing": True}
        if feature.categories:
            return {"feature": feature.name, "equals": feature.categories[self.first - 1]}
        bounds = (None, *feature.edges, None)
        return {
            "feature": feature.name,
            "at_least": bounds[self.first - 1],
            "below": bounds[self.last],
        }

    def __str__(self) -> str:
        parts: Fields = self.to_json()
        name = self.feature.name
        if "at_least" not in parts:
            return f"{name} is {parts.get('equals', 'missing')}"
        bounds = [
            f"{words} {parts[key]:.12g}"
            for key, words in (("at_least", "at least"), ("below", "under"))
            if parts[key] is not None
        ]
        return f"{name} is {' and '.join(bounds) or 'present'}"


def _edges(sample: NDArray[np.float64]) -> NDArray[np.float64]:
    distinct = np.unique(sample)
    if len(distinct) <= _QUANTILES:
        return distinct[1:]
    steps = np.arange(1, _QUANTILES) / _QUANTILES
    # The second value is an edge too, so that "any at all" can be told from a mass of zeros.
    quantiles = np.quantile(sample, steps, method="higher")
    edges = np.unique(np.where(quantiles == distinct[0], distinct[1], quantiles))
    # Three digits read better, unless they merge bins, as they would for years or timestamps.
    rounded = np.unique([float(f"{edge:.3g}") for edge in edges])
    return rounded if len(rounded) == len(edges) else edges
