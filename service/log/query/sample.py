"""A bounded sample of a scope's rows, with their features."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import Connection, case, func, select

from fagtb.metrics.counts import Group
from fagtb.model.features import Feature
from service.log.codes import EXTERNAL_VERSION, NONE
from service.log.inputs import logged_features, stored_inputs
from service.log.query.scope import SCRAMBLE_RANGE, Conditions, Scope, scrambled
from service.log.rows import among
from service.log.tables import predictions

_MOST_VALUES = 2_000_000
_VALUES_PER_FETCH = 100_000
# The search for a rare group's rows ends after about this many.
_MOST_VISITS = 200_000
# Looking one row up costs about as much as passing this many in the index.
_LOOK_UP_COST = 8
_ROW = np.dtype(
    [
        ("version", "i8"),
        ("cohort_id", "i8"),
        ("decision", "i1"),
        ("outcome", "i1"),
        ("score", "f8"),
        ("probabilities", "O"),
        ("area", "O"),
    ]
)

# By name and type, since versions can read one column in different ways.
Inputs = dict[tuple[str, str], NDArray[Any]]


class Part(NamedTuple):
    """Rows that `version` scored in the scope's role, with the inputs that `served` logged."""

    served: int
    version: int
    rows: NDArray[np.void]
    inputs: Inputs


@dataclass(frozen=True)
class Sample:
    """`chances` has, for each cohort, the chance that one of its rows was drawn."""

    parts: Sequence[Part]
    chances: Mapping[int, float]

    @cached_property
    def rows(self) -> NDArray[np.void]:
        return np.concatenate([np.empty(0, _ROW), *(part.rows for part in self.parts)])

    @property
    def is_whole(self) -> bool:
        return all(chance == 1 for chance in self.chances.values())

    @property
    def unlogged(self) -> int:
        return sum(len(part.rows) for part in self.parts if not part.inputs)

    def column(self, name: str, kind: str) -> tuple[NDArray[np.bool_], NDArray[Any]]:
        """Which of `rows` have this feature, and their values."""
        key = name, kind
        have = np.array([key in part.inputs for part in self.parts], dtype=bool)
        values = (part.inputs[key] for part in self.parts if key in part.inputs)
        sizes = [len(part.rows) for part in self.parts]
        return have.repeat(sizes), np.concatenate([_as_array(kind, []), *values])


def read_sample(
    connection: Connection,
    scope: Scope,
    sizes: Mapping[Group | None, float],
    strata: Sequence[Sequence[Group | None]],
    most: int,
    *,
    labeled: bool = False,
) -> Sample:
    """About `most` rows from each stratum, spread over the window, and the same each time.

    `sizes` has every group's rows; if `labeled`, only those with an outcome.
    """
    schemas = logged_features(connection, scope.model)
    width = max(1, max(map(len, schemas.values()), default=1))
    most = max(min(most, _MOST_VALUES // width // max(len(strata), 1)), 1)
    columns, total = predictions.c, max(sum(sizes.values()), 1)
    first, last = (connection.scalar(select(end(columns.seq))) or 0 for end in (func.min, func.max))
    span = last - first + 1
    affordable = 1 if total <= _MOST_VISITS else max(_MOST_VISITS / span, most / total)
    by_group: dict[Group | None, float] = {}
    for groups in strata:
        if rows := sum(sizes.get(group, 0) for group in groups):
            by_group |= dict.fromkeys(groups, min(1.0, most / rows, affordable))
    chances = {n: by_group[group] for n, group in scope.groups.items() if group in by_group}
    if not chances:
        return Sample([], {})

    # Looking up random row numbers takes no longer in a large log than in a small one.
    greatest = max(chances.values())
    if greatest * span * _LOOK_UP_COST < total:
        drawn = np.random.default_rng(0).choice(span, math.ceil(greatest * span), replace=False)
        conditions = [among(connection, columns.seq, (np.sort(drawn) + first).tolist())]
        conditions += scope.row_conditions(by_index=False) + _thinning(
            connection, chances, greatest
        )
    else:
        conditions = scope.row_conditions() + _thinning(connection, chances, 1)
    if labeled:
        conditions.append(columns.outcome != NONE)
    decided = (scope.logged(field) for field in ("version", "decision", "score"))
    version, decision, score = (column.label(None) for column in decided)
    query = select(
        columns.features, columns.version, version, columns.cohort_id, decision, columns.outcome
    )
    query = query.add_columns(score, columns.probabilities, columns.area)
    query = query.where(*conditions).order_by(columns.decided_at, columns.seq)
    fetched = connection.execute(query.execution_options(yield_per=_VALUES_PER_FETCH // width + 1))
    return Sample(
        [part for rows in fetched.partitions() for part in _parts(rows, schemas)], chances
    )


def _thinning(connection: Connection, chances: Mapping[int, float], drawn: float) -> Conditions:
    """Bring rows that had the chance `drawn` down to their cohort's own."""
    cohorts = defaultdict(list)
    for cohort_id, chance in chances.items():
        cohorts[int(SCRAMBLE_RANGE * (chance / drawn))].append(cohort_id)
    rank, cohort = scrambled(predictions.c.seq), predictions.c.cohort_id + 0
    limits = [(among(connection, cohort, ids), limit) for limit, ids in cohorts.items()]
    # The first needs only the index.
    return [rank < max(cohorts), rank < case(*limits, else_=0)]


def _parts(fetched: Sequence[Any], schemas: Mapping[int, Sequence[Feature]]) -> Iterator[Part]:
    """A row from before a feature was declared holds fewer values."""

    def values_of(stored: str | None, served: int) -> list[Any]:
        values: list[Any] = orjson.loads(stored or "[]")
        if stored and served == EXTERNAL_VERSION:
            return stored_inputs(stored, schemas[served][: len(values)])
        return values

    read = [(values_of(*row[:2]), *row[1:]) for row in fetched]

    def layout(row: tuple[Any, ...]) -> tuple[int, int, int]:
        return row[1], row[2], len(row[0])

    for (served, version, _), run in groupby(sorted(read, key=layout), layout):
        some = list(run)
        values = zip(*(row[0] for row in some), strict=True)
        inputs: Inputs = {
            (feature.name, feature.type): _as_array(feature.type, column)
            for feature, column in zip(schemas.get(served, ()), values, strict=False)
        }
        yield Part(served, version, np.array([row[2:] for row in some], _ROW), inputs)


def _as_array(kind: str, values: Sequence[Any]) -> NDArray[Any]:
    if kind == "number":
        return np.array(values, dtype=np.float64)
    return np.array(list(map(sys.intern, values)), dtype=object)
