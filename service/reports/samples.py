"""Samples of the log that give each of some groups its own share of the rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from fagtb.metrics.counts import Group
from fagtb.metrics.drift import GroupScores
from fagtb.metrics.input_bins import InputBins
from fagtb.metrics.intervals import Floats
from service.log.query.cells import read_cells
from service.log.query.sample import read_sample
from service.log.query.scope import Scope

UNLOGGED = "they were logged without their features"
# Many groups share this many rows between them.
_MOST_ROWS = 30_000


class SampledScores(NamedTuple):
    overall: Floats
    groups: list[GroupScores]


class GroupSample:
    """Up to `most` rows of each of `groups`, and of all other rows together."""

    def __init__(
        self, connection: Connection, scope: Scope, groups: Sequence[Group], most: int
    ) -> None:
        self.scope, self.groups, self.sizes = scope, groups, group_sizes(connection, scope)
        self.labels = [dict(zip(scope.columns, group, strict=True)) for group in groups]
        others = [group for group in self.sizes if group not in groups]
        strata: list[Sequence[Group | None]] = [*([group] for group in groups), others]
        most = min(most, _MOST_ROWS // len(strata))
        self.sample = read_sample(connection, scope, self.sizes, strata, most)
        self._listed = [*groups, *others]
        places = {group: place for place, group in enumerate(self._listed)}
        cohorts = self.sample.rows["cohort_id"].tolist()
        self._places = np.array([places[scope.groups[number]] for number in cohorts], np.intp)
        self._weights = 1 / np.array([self.sample.chances[number] for number in cohorts])

    def counts(self, bins: InputBins, *, were_seen: bool = False) -> Floats:
        """An input's counts for all rows, then for each of `groups`."""
        have, values = self.sample.column(bins.seen.name, bins.seen.type)
        counted = self._count(have, bins.places(values, were_seen=were_seen), bins.size)
        return counted[: len(self.groups) + 1]

    def scores(self, cuts: Sequence[float]) -> SampledScores:
        scores = self.sample.rows["score"]
        have = ~np.isnan(scores)
        found = np.searchsorted(cuts, scores[have], "right")
        overall, *by_group = self._count(have, found, len(cuts) + 1)
        pairs = zip(self._listed, by_group, strict=True)
        return SampledScores(overall, [GroupScores(g, self.sizes[g], own) for g, own in pairs])

    def cautions(self, window: str) -> Iterator[str]:
        drawn, model = len(self.sample.rows), self.scope.model
        if not self.sample.is_whole:
            yield describe_sample(drawn, self.sizes.total(), window)
        if self.sample.unlogged and (model.kind == "trained" or model.definition.features):
            yield f"inputs leave out {self.sample.unlogged:,} rows of {window}: {UNLOGGED}"
        if sum(group is not None for group in self.sizes) > len(self.groups) > 0:
            yield f"inputs are compared within the {len(self.groups)} largest groups only"

    def _count(self, have: NDArray[np.bool_], bins: NDArray[np.intp], size: int) -> Floats:
        """All rows are weighted back to the log's mix, and scaled to Kish's effective number."""
        weights, groups = self._weights[have], len(self._listed)
        overall = np.bincount(bins, weights, size) * (weights.sum() / max(weights @ weights, 1))
        by_group = np.bincount(self._places[have] * size + bins, minlength=groups * size)
        return np.vstack([overall, by_group.reshape(groups, size)])


def group_sizes(connection: Connection, scope: Scope) -> Counter[Group | None]:
    sizes: Counter[Group | None] = Counter()
    for cell in read_cells(connection, scope):
        sizes[cell.group] += int(cell.rows)
    return sizes


def describe_sample(drawn: int, rows: int, window: str) -> str:
    return f"a sample of {drawn:,} of the {rows:,} rows of {window} was read"
