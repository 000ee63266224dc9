"""The sequential test for groups that are known only as probabilities."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.metrics.counts import Group
from fagtb.metrics.intervals import Floats
from fagtb.metrics.linear_weights import linear_weights
from fagtb.metrics.rule import Rule
from fagtb.metrics.sequential import SequentialTest, Transition
from fagtb.probabilities import GroupProbabilities

_SIZES = range(500, 10_001, 500)
# Rows are compared only with others of their area in the block, so it needs several of each.
_LEAST_ROWS_PER_AREA = 2
# Areas with fewer share one slope. Its slight bias matters only in a long test, so blocks grow.
_AMPLE_ROWS_PER_AREA, _AMPLE_ROWS, _GROWTH = 50, 5_000, 0.25
# A rate among some of the rows divides by an estimate, which must be this many errors above 0.
_FIRM = 4
_MOST_MISSES = 3


class ProbabilityTest(SequentialTest):
    """Bets on each block's linear estimate, so its bound rests on that estimate's assumptions."""

    _ARRAYS = (*SequentialTest._ARRAYS, "waiting_probabilities", "misses", "shares")

    def __init__(
        self, rule: Rule, column: str, names: Sequence[str], state: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(rule, [column], state)
        saved, size = state or {}, len(names)
        self._number([(name,) for name in names])
        self._waiting_probabilities = np.reshape(saved.get("waiting_probabilities", ()), (-1, size))
        # For each group: the blocks in a row that gave no estimate, and its share of the last one.
        self._misses = np.array(saved.get("misses", [0] * size))
        self._shares = np.array(saved.get("shares", [0.0] * size))

    @property
    def unjudged(self) -> dict[Group, float]:
        """The groups of which the latest blocks have said too little, with their shares."""
        lost = np.flatnonzero((self._misses >= _MOST_MISSES) & (self._shares > 0))
        return {self._groups[place]: float(self._shares[place]) for place in lost}

    def _why_no_data(self) -> str | None:
        if not self.rows:
            return (
                f"The test starts once {_SIZES[0]} rows have probabilities, or more where they "
                "lie in many areas."
            )
        if np.count_nonzero((self._recent[0] > 0) & (self._misses < _MOST_MISSES)) < 2:
            return "The test cannot judge, since the probabilities tell no two groups apart."
        return super()._why_no_data()

    def observe_probabilities(
        self,
        probabilities: Floats,
        areas: NDArray[np.integer],
        decisions: Any = None,
        *,
        outcomes: Any = None,
        scores: Any = None,
        times: Any = None,
    ) -> list[Transition]:
        """As `observe`, for rows that all have probabilities. Those of one time come shuffled."""
        held = len(self._waiting_codes)
        measured = self._measure(len(probabilities), decisions, outcomes, scores)
        measured = np.concatenate([self._waiting_values, measured])
        probabilities = np.concatenate([self._waiting_probabilities, probabilities])
        areas = np.concatenate([self._waiting_codes, areas])
        changes, start = [], 0
        while size := self._block_size(areas[start:]):
            block, start = slice(start, start + size), start + size
            was_firing = self._in_breach.any()
            # Areas are numbered within the block, so that sums do not depend on when we looked.
            groups = GroupProbabilities(probabilities[block], areas[block])
            self._play_block(groups, measured[block])
            if self._in_breach.any() != was_firing:
                time = None if times is None else float(times[start - held - 1])
                changes.append(self._transition(time))
        self._waiting_codes, self._waiting_values = areas[start:], measured[start:]
        self._waiting_probabilities = probabilities[start:]
        return changes

    def _block_size(self, areas: NDArray[np.integer]) -> int:
        """0 while too few rows wait. It depends on the areas alone, never on decisions."""
        for size in _SIZES:
            if size > len(areas):
                return 0
            count = len(np.unique(areas[:size]))
            ample = min(_AMPLE_ROWS_PER_AREA * count, _AMPLE_ROWS, _GROWTH * self.rows)
            if size >= max(_LEAST_ROWS_PER_AREA * count, ample):
                break
        return size

    def _play_block(self, groups: GroupProbabilities, measured: Floats) -> None:
        probabilities, counts = groups.matrix, ~np.isnan(measured[:, 0])
        weights, _ = group_weights(groups, counts)
        self._misses = np.where(weights.any(axis=0), 0, self._misses + 1)
        self._shares = probabilities.mean(axis=0)
        if counts.any():
            self._play_weighted(probabilities[counts], weights, measured[counts])


def group_weights(groups: GroupProbabilities, counts: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """The counted rows' weights in each group's mean (all 0 if withheld), and the groups' rows."""
    linear = linear_weights(groups)
    weights = linear.weights[counts]
    totals = weights.sum(axis=0)
    noise = np.sqrt(((weights - groups.matrix[counts]) ** 2).sum(axis=0)) * (not counts.all())
    return weights / np.where(linear.usable & (totals > _FIRM * noise), totals, np.inf), totals
