"""Changes to the daily counts, saved in the same transaction as the rows that cause them."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from operator import add, mul
from typing import Any

import numpy as np
from sqlalchemy import Connection, Table

from fagtb.metrics.bins import ABOVE_ONE, BIN_STARTS, bin_scores, score_bin
from service.log.codes import FAILED, SERVED, SHADOW
from service.log.sums import SUMMABLE, Column, group_sums, outcome_sums, probability_sums, summands
from service.log.tables import PART_SUMS, counts, probability_counts, score_bins
from service.platform.bulk import Insert, delete_rows, run_inserts
from service.platform.clock import DAY

# Each cell's key, and its rows followed by its sums.
Cells = dict[tuple[int, ...], list[Any]]

# The columns of `predictions` that hold each role's version, decision and score.
ROLE_COLUMNS = {
    SERVED: ("version", "decision", "score"),
    SHADOW: ("shadow_version", "shadow_decision", "shadow_score"),
    FAILED: ("failed_version", "failed_cause", "shadow_score"),
}
# Each table's key, and then its sums.
_NAMES = {table: tuple(table.c.keys()) for table in (counts, score_bins, probability_counts)}
_DETAILS = ("outcome_value", "probabilities", "area")
_NO_OUTCOMES = [0.0] * 4


class CountChanges:
    def __init__(self) -> None:
        self._counts: Cells = defaultdict(lambda: [0, 0, 0.0, 0.0])
        self._bins: Cells = defaultdict(lambda: [0, 0.0])
        # Further sums of some of `_counts`, kept apart since most models have none.
        self._outcomes: Cells = {}
        self._probabilities: Cells = {}

    def add(self, rows: Iterable[Any], sign: int = 1) -> "CountChanges":
        """Count `LogRow`s or rows of `predictions`; a sign of -1 takes them out again."""
        if not (rows := list(rows)):
            return self
        columns = dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True))
        days = [time // DAY for time in columns["decided_at"]]
        numbers = columns.get("outcome_value", ())
        has_details = any(columns["probabilities"]) or numbers.count(None) < len(numbers)
        for role, (versions, decisions, scored) in ROLE_COLUMNS.items():
            if role != SERVED and not any(columns[versions]):
                continue
            fields = ("model_id", versions, "cohort_id", "outcome", decisions)
            keys = days, *map(columns.__getitem__, fields)
            scores = defaultdict(list)
            for key, score in zip(zip(*keys, strict=True), columns[scored], strict=True):
                scores[key].append(score)
            for (day, model_id, version, *others), own in scores.items():
                if version is not None:
                    self._add_cell((model_id, role, day, version, *others), own, sign)
            if has_details and role != FAILED:
                self._add_row_details(role, keys, columns[scored], columns, sign)
        return self

    @classmethod
    def of_columns(
        cls, model_id: int, keys: list[Column], scores: Column, details: Mapping[str, Column]
    ) -> "CountChanges":
        """Count many served rows, by their days, versions, cohorts, outcomes and decisions."""
        counted = cls()
        scored, amounts = (~np.isnan(scores)).astype(np.int64), summands(scores)
        bins = bin_scores(np.where(scored, scores, 0))
        for cells, columns, summed in (
            (counted._counts, keys, [np.ones_like(scored), scored, amounts, amounts**2]),
            (counted._bins, [*keys[:-1], bins], [scored, amounts]),
        ):
            cells.update(((model_id, SERVED, *k), sums) for k, sums in group_sums(columns, summed))
        counted._add_details((model_id, SERVED), keys, scores, details, 1)
        return counted

    def by_table(self) -> dict[Table, Cells]:
        cells = self._counts
        if outcomes := self._outcomes:
            cells = {key: sums + outcomes.get(key, _NO_OUTCOMES) for key, sums in cells.items()}
        return {counts: cells, score_bins: self._bins, probability_counts: self._probabilities}

    def save(self, connection: Connection, *rows: Insert) -> None:
        """With the new `rows` that they count, if any.

        Call last: on PostgreSQL it locks cells that every other writer of the model needs.
        """
        additions, shrunk = [], []
        for table, cells in self.by_table().items():
            # One order of locking for every process, so that two of them cannot deadlock.
            if changed := sorted([(*key, *sums) for key, sums in cells.items() if any(sums)]):
                names, width = _NAMES[table][: len(changed[0])], len(table.primary_key)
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

    def _add_row_details(
        self, role: int, keys: Any, scores: Any, columns: Mapping[str, Any], sign: int
    ) -> None:
        """A model at a time, since each has its own number of groups."""
        table, scores = np.array(keys, object), np.array(scores, np.float64)
        details = {name: np.array(columns[name], object) for name in _DETAILS if name in columns}
        for model_id in set(keys[1]):
            own = (table[1] == model_id) & np.not_equal(table[2], np.array(None))
            day, _, *others = table[:, own].astype(np.int64)
            some = {name: column[own] for name, column in details.items()}
            self._add_details((model_id, role), [day, *others], scores[own], some, sign)

    def _add_details(
        self,
        prefix: tuple[int, int],
        keys: list[Column],
        scores: Column,
        details: Mapping[str, Column],
        sign: int,
    ) -> None:
        numbers, stored, areas = (details.get(n, np.full(len(scores), None)) for n in _DETAILS)
        numbers = numbers.astype(np.float64)
        if not np.isnan(numbers).all():
            for key, sums in outcome_sums(keys, scores, numbers):
                _add_to(self._outcomes, (*prefix, *key), sums, sign)
        width = len(PART_SUMS)
        for key, rows, flat in probability_sums(keys, scores, numbers, stored, areas):
            listed = flat.tolist() + [0.0] * (-len(flat) % width)
            for part, start in enumerate(range(0, len(listed), width)):
                sums = [rows, *listed[start : start + width]]
                _add_to(self._probabilities, (*prefix, *key, part), sums, sign)


def _add_to(cells: Cells, key: tuple[int, ...], sums: list[Any], sign: int) -> None:
    if sign < 0:
        sums = [amount if amount == math.inf else -amount for amount in sums]
    cells[key] = list(map(add, cells[key], sums)) if key in cells else sums
