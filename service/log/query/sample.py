"""A bounded sample of a scope's rows, with their features."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from fagtb.model.features import Feature
from service.log.codes import NONE
from service.log.query.scope import SCRAMBLE_RANGE, Scope, scrambled
from service.log.tables import predictions
from service.registry.versions import features_by_version

_MOST_ROWS = 50_000
_MOST_VALUES = 2_000_000
_VALUES_PER_FETCH = 100_000


Columns = dict[str, NDArray[Any]]


Schemas = Mapping[int, Sequence[Feature]]


class Sample:
    """Rows as arrays. Those with features are kept apart, by the version that read them."""

    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        self.unlogged: list[tuple[int, int, int]] = []
        self._logged: list[tuple[int, int, int]] = []
        self._parts: list[dict[Feature, NDArray[Any]]] = []

    def add(self, rows: Sequence[Any]) -> None:
        self.unlogged += [row[2:] for row in rows if row.features is None]
        for version in sorted({row.version for row in rows if row.features is not None}):
            some = [row for row in rows if row.version == version and row.features is not None]
            self._logged += [row[2:] for row in some]
            values = zip(*(orjson.loads(row.features) for row in some), strict=True)
            self._parts.append(
                {
                    Feature(feature.name, feature.type): _as_array(feature, column)
                    for feature, column in zip(self._schemas[version], values, strict=True)
                }
            )

    def columns(self) -> tuple[list[int], NDArray[Any], NDArray[Any], Columns]:
        """Cohorts, decisions, outcomes, and the features that every sampled version has."""
        cohort_ids, decisions, outcomes = np.reshape(self._logged or self.unlogged, (-1, 3)).T
        features = {
            feature.name: np.concatenate([part[feature] for part in self._parts])
            for feature in (self._parts[0] if self._parts else ())
            if all(feature in part for part in self._parts)
        }
        return cohort_ids.tolist(), decisions, outcomes, features


def read_sample(connection: Connection, scope: Scope, usable: int, *, labeled: bool) -> Sample:
    """Spread evenly over the window, and the same each time. `usable` rows qualify."""
    schemas = features_by_version(connection, scope.model)
    width = max(map(len, schemas.values()), default=1)
    most = min(_MOST_ROWS, _MOST_VALUES // width)
    columns, conditions = predictions.c, scope.row_conditions()
    if usable > most:
        conditions.append(scrambled(columns.seq) < SCRAMBLE_RANGE * most // usable)
    if labeled:
        conditions.append(columns.outcome != NONE)
    query = select(
        columns.version,
        columns.features,
        columns.cohort_id,
        scope.logged("decision"),
        columns.outcome,
    )
    query = query.where(*conditions).order_by(columns.decided_at, columns.seq).limit(most)
    sample = Sample(schemas)
    fetched = connection.execute(query.execution_options(yield_per=_VALUES_PER_FETCH // width + 1))
    for rows in fetched.partitions():
        sample.add(rows)
    return sample


def _as_array(feature: Feature, values: Sequence[Any]) -> NDArray[Any]:
    if feature.type == "number":
        return np.array(values, dtype=np.float64)
    return np.array(list(map(sys.intern, values)), dtype=object)
