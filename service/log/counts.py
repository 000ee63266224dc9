"""Changes to the daily counts, saved in the same transaction as the rows that cause them."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import repeat
from operator import mul
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from fagtb.metrics.bins import ABOVE_ONE, BIN_STARTS, bin_scores, score_bin
from service.log.codes import SERVED, SHADOW
from service.log.tables import OUTCOME_SUMS, counts, score_bins
from service.platform.bulk import Insert, delete_rows, run_inserts
from service.platform.clock import DAY

# Each table's key, and then its sums.
_NAMES = {
    table: tuple(c.name for c in table.c if c.name not in OUTCOME_SUMS)
    for table in (counts, score_bins)
}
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
        if not (rows := list(rows)):
            return self
        columns = dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True))
        days = [time // DAY for time in columns["decided_at"]]
        for role, prefix in ((SERVED, ""), (SHADOW, "shadow_")):
            if role == SHADOW and not any(columns["shadow_version"]):
                break
            fields = ("model_id", f"{prefix}version", "cohort_id", "outcome", f"{prefix}decision")
            keys = zip(days, *map(columns.__getitem__, fields), strict=True)
            scores = defaultdict(list)
            for key, score in zip(keys, columns[f"{prefix}score"], strict=True):
                scores[key].append(score)
            for (day, model_id, version, *others), own in scores.items():
                if version is not None:
                    self._add_cell((model_id, role, day, version, *others), own, sign)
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

    def save(self, connection: Connection, *rows: Insert) -> None:
        """With the new `rows` that they count, if any.

        Call last: on PostgreSQL it locks cells that every other writer of the model needs.
        """
        additions, shrunk = [], []
        for table, cells in ((counts, self._counts), (score_bins, self._bins)):
            names, width = _NAMES[table], len(table.primary_key)
            # One order of locking for every process, so that two of them cannot deadlock.
            changed = sorted([(*key, *sums) for key, sums in cells.items() if any(sums)])
            additions.append(Insert.of_rows(table, names, changed, names[:width]))
            shrunk.append([cell[:width] for cell in changed if cell[width] < 0])
        run_inserts(connection, [*rows, *additions])
        for (table, _, keys), some in zip(additions, shrunk, strict=True):
            delete_rows(connection, table, keys, some, '"rows" = 0')

    def _add_cell(self, key: tuple[int, ...], scores: list[float | None], sign: int) -> None:
        known = sorted([score for score in scores if score is not None])
        cell = self._counts[key]
        cell[0] += sign * len(scores)
        cell[1] += sign * len(known)
        start = 0
        while start < len(known):
            number = score_bin(known[start])
            end = (
                bisect_left(known, BIN_STARTS[number + 1], start)
                if number < ABOVE_ONE
                else len(known)
            )
            part, start = known[start:end], end
            # An infinite sum is never subtracted, which would give NaN; `mend_sums` removes it.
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
