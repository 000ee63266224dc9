"""A scope's exact median score, and who is above it, in one pass over the rows.

The daily bins say which of them holds the median, and a sample says where in it. Only the scores
from the nearer end of that bin to there are counted, and only those around the median are sorted.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, case, func, select

from fagtb.metrics.audit_figures import midpoint
from fagtb.metrics.bins import BIN_STARTS
from service.log.codes import NONE
from service.log.query.histograms import read_score_cells
from service.log.query.scope import Scope
from service.log.tables import predictions
from service.platform.database import VALUES_PER_STATEMENT

_SORTED_WHOLE = 20_000
_STANDARD_ERRORS = 4
_ROWS_PER_FETCH = 10_000
_COUNTED = np.dtype([("score", np.float64), ("cohort_id", np.int64), ("rows", np.int64)])


class MedianSplit(NamedTuple):
    """Each cohort's rows that score strictly higher than the median, and strictly lower."""

    median: float | None
    above: dict[int, int]
    below: dict[int, int]


@dataclass(frozen=True)
class SplitScope(Scope):
    """Reads each row as selected if its score is on the better side of `median`.

    The daily counts know nothing of that, so it suits only what reads rows.
    """

    median: float = 0.0
    lower_is_better: bool = False

    def logged(self, field: str) -> ColumnElement[Any]:
        if field != "decision":
            return super().logged(field)
        score = super().logged("score")
        is_better = score < self.median if self.lower_is_better else score > self.median
        return case((score.is_(None), NONE), (is_better, 1), else_=0)


def split_at_median(connection: Connection, scope: Scope) -> MedianSplit:
    histogram: Counter[tuple[int, int]] = Counter()
    by_bin: Counter[int] = Counter()
    for cell in read_score_cells(connection, scope.by_cohort()):
        histogram[int(cell.group[0]) if cell.group else 0, cell.bin] += int(cell.rows)
        by_bin[cell.bin] += int(cell.rows)
    total = by_bin.total()
    if not total:
        return MedianSplit(None, {}, {})

    def rows_below(number: int) -> int:
        return sum(rows for other, rows in by_bin.items() if other < number)

    ranks = np.array([(total - 1) // 2, total // 2])
    first, last = (max(n for n in by_bin if rows_below(n) <= rank) for rank in ranks)
    starts = dict(enumerate(BIN_STARTS))
    start = starts.get(first, -math.inf)
    end = math.nextafter(starts[last + 1], -math.inf) if last + 1 in starts else math.inf
    inside = rows_below(last + 1) - rows_below(first)
    share = float(ranks[0] - rows_below(first)) / inside
    scores = _Scores(connection, scope, total)

    # A bracket that misses the median costs a second pass, and never a wrong answer.
    guesses = [scores.bracket(start, end, share)] if inside > _SORTED_WHOLE else []
    for low, high in (*guesses, (start, end)):
        from_start = share < 0.5
        found = scores.count(*((start, high) if from_start else (low, end)), low, high)
        reached = np.cumsum(np.append(0, found["rows"]))
        reached += rows_below(first) + (0 if from_start else inside - reached[-1])
        places = np.searchsorted(reached, ranks, "right")
        middle = np.concatenate([[-np.inf], found["score"], [np.inf]])[places]
        if np.isfinite(middle).all():
            break
    else:
        raise RuntimeError("the log's score bins do not agree with its rows")

    median = midpoint(*middle.tolist())
    above, scored = Counter[int](), Counter[int]()
    for (cohort_id, number), rows in histogram.items():
        scored[cohort_id] += rows
        above[cohort_id] += rows if number >= (first if from_start else last + 1) else 0
    beside = found[(found["score"] <= median) == from_start]
    cohort_ids, places = np.unique(beside["cohort_id"], return_inverse=True)
    for cohort_id, rows in zip(
        cohort_ids.tolist(), np.bincount(places, beside["rows"]), strict=True
    ):
        above[cohort_id] += -int(rows) if from_start else int(rows)
    tied = found[found["score"] == median]
    at_median = Counter(dict(zip(tied["cohort_id"].tolist(), tied["rows"].tolist(), strict=True)))
    return MedianSplit(median, dict(+above), dict(scored - above - at_median))


class _Scores:
    def __init__(self, connection: Connection, scope: Scope, total: int) -> None:
        self._connection, self._scope, self._score = connection, scope, scope.logged("score")
        ends = (select(end(predictions.c.seq)) for end in (func.min, func.max))
        self._first, self._last = (connection.scalar(end) or 0 for end in ends)
        # SQLite takes the index even where reading the whole table is quicker.
        self._scans = connection.dialect.name == "sqlite" and 2 * total > self._last - self._first

    def bracket(self, start: float, end: float, share: float) -> tuple[float, float]:
        """Bounds that very likely hold this quantile of the scores from `start` to `end`."""
        drawn = np.random.default_rng(0).integers(self._first, self._last + 1, VALUES_PER_STATEMENT)
        query = select(self._score).where(
            predictions.c.seq.in_(drawn.tolist()),
            self._score.between(start, end),
            *self._scope.row_conditions(by_index=False),
        )
        sample = [start, *sorted(self._connection.scalars(query)), end]
        place = share * len(sample)
        margin = _STANDARD_ERRORS * math.sqrt(place * (1 - share)) + 2
        return sample[max(int(place - margin), 0)], sample[
            min(int(place + margin), len(sample) - 1)
        ]

    def count(self, start: float, end: float, low: float, high: float) -> NDArray[np.void]:
        """The rows from `start` to `end` by score; outside `low` to `high` it is infinite."""
        score, cohort_id = self._score, predictions.c.cohort_id
        value = case((score < low, -math.inf), (score > high, math.inf), else_=score)
        query = select(value, cohort_id, func.count()).group_by(value, cohort_id)
        # The score's test comes first, since it rules out the most rows.
        query = query.where(
            score.between(start, end), *self._scope.row_conditions(by_index=not self._scans)
        )
        fetched = self._connection.execute(query.execution_options(yield_per=_ROWS_PER_FETCH))
        pieces = (np.array(list(map(tuple, some)), _COUNTED) for some in fetched.partitions())
        found = np.concatenate([np.empty(0, _COUNTED), *pieces])
        return found[np.argsort(found["score"], kind="stable")]
