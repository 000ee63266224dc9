"""Changes to the daily counts, saved in the same transaction as the rows that cause them."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import repeat
from operator import mul
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from fagtb.metrics.bins import bin_scores, score_bin
from service.log.codes import SERVED, SHADOW
from service.log.tables import counts, score_bins
from service.platform.bulk import add_to_rows
from service.platform.clock import DAY

_DAILY_KEY = ("model_id", "role", "day", "version", "cohort_id", "outcome")
# The squares of scores up to this size can be summed over any number of rows.
SUMMABLE = 1e140


def summand(score: float) -> float:
    """What a score adds to a sum. One that could overflow the sum makes it infinite."""
    return score if -SUMMABLE <= score <= SUMMABLE else math.inf


class CountChanges:
    def __init__(self) -> None:
        self._counts: defaultdict[tuple[int, ...], list[Any]] = defaultdict(
            lambda: [0, 0, 0.0, 0.0]
        )
        self._bins: defaultdict[tuple[int, ...], list[Any]] = defaultdict(lambda: [0, 0.0])

    def add(self, rows: Iterable[Any], sign: int = 1) -> "CountChanges":
        """Count `LogRow`s or rows of `predictions`; a sign of -1 takes them out again."""
        scores = defaultdict(list)
        for row in rows:
            model, day, cohort, outcome = (
                row.model_id,
                row.decided_at // DAY,
                row.cohort_id,
                row.outcome,
            )
            scores[model, SERVED, day, row.version, cohort, outcome, row.decision].append(row.score)
            if row.shadow_version is not None:
                key = (model, SHADOW, day, row.shadow_version, cohort, outcome, row.shadow_decision)
                scores[key].append(row.shadow_score)
        for key, own in scores.items():
            self._add_cell(key, own, sign)
        return self

    @classmethod
    def of_columns(
        cls, model_id: int, keys: list[NDArray[Any]], decisions: NDArray[Any], scores: NDArray[Any]
    ) -> "CountChanges":
        """Count many served rows at once. `keys` are their days, versions, cohorts and outcomes."""
        counted = cls()
        scored = ~np.isnan(scores)
        known = np.where(scored, scores, 0)
        amounts = np.where(np.abs(known) > SUMMABLE, np.inf, known)
        ones, scored_ones = np.ones(len(scores), np.int64), scored.astype(np.int64)
        for cells, columns, summed in (
            (counted._counts, [*keys, decisions], [ones, scored_ones, amounts, amounts**2]),
            (counted._bins, [*keys, bin_scores(known)], [scored_ones, amounts]),
        ):
            cells.update(_group_sums((model_id, SERVED), columns, summed))
        return counted

    def save(self, connection: Connection) -> None:
        """Call last: on PostgreSQL it locks rows that every other writer of the model needs."""
        add_to_rows(
            connection,
            counts,
            (*_DAILY_KEY, "decision"),
            ("rows", "scored", "score_sum", "score_square_sum"),
            [(*key, *amounts) for key, amounts in self._counts.items() if any(amounts)],
        )
        add_to_rows(
            connection,
            score_bins,
            (*_DAILY_KEY, "bin"),
            ("rows", "score_sum"),
            [(*key, *amounts) for key, amounts in self._bins.items() if any(amounts)],
        )

    def _add_cell(self, key: tuple[int, ...], scores: list[float | None], sign: int) -> None:
        known = sorted([score for score in scores if score is not None])
        cell = self._counts[key]
        cell[0] += sign * len(scores)
        cell[1] += sign * len(known)
        start = 0
        while start < len(known):
            number = score_bin(known[start])
            end = bisect_right(known, number, start + 1, key=score_bin)
            part, start = known[start:end], end
            # An infinite sum is never subtracted, which would give NaN; `settle_counts` removes it.
            summable = part[0] >= -SUMMABLE and part[-1] <= SUMMABLE
            amount = sign * sum(part) if summable else math.inf
            cell[2] += amount
            cell[3] += sign * sum(map(mul, part, part)) if summable else math.inf
            in_bin = self._bins[(*key[:-1], number)]
            in_bin[0] += sign * len(part)
            in_bin[1] += amount


def _group_sums(
    prefix: tuple[int, ...], keys: list[NDArray[Any]], amounts: list[NDArray[Any]]
) -> Iterator[tuple[tuple[int, ...], list[Any]]]:
    order = np.lexsort(keys[::-1])
    ordered = np.stack(keys)[:, order]
    starts = np.flatnonzero(np.diff(ordered, prepend=ordered[:, :1] - 1).any(axis=0))
    sums = (np.add.reduceat(column[order], starts).tolist() for column in amounts)
    cells = zip(*map(repeat, prefix), *ordered[:, starts].tolist(), strict=False)
    return zip(cells, map(list, zip(*sums, strict=True)), strict=True)
