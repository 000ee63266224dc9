"""The search for hidden segments, on a bounded sample of the log."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from fagtb.errors import InputError
from fagtb.metrics.rates import Json
from fagtb.metrics.report import ReportOptions
from fagtb.metrics.rule import Rule
from fagtb.metrics.segments import find_segments
from fagtb.tables.encoding import Feature
from service.log.tables import NONE, predictions
from service.monitoring.coverage import needs_outcomes, selective_groups
from service.monitoring.queries import SegmentQuery
from service.monitoring.reports import heading, whole_report
from service.monitoring.scope import SCRAMBLE_RANGE, Scope, scope_of, scrambled
from service.platform.context import Platform
from service.registry.tables import versions

_MOST_ROWS = 50_000
_MOST_VALUES = 2_000_000
_VALUES_A_FETCH = 100_000

Columns = dict[str, NDArray[Any]]
Schemas = Mapping[int, Sequence[Feature]]


def search_segments(platform: Platform, query: SegmentQuery) -> Json:
    rule = Rule(query.metric, query.threshold)
    if rule.rate == "mean_score":
        raise InputError("metric: segments are searched by decisions, not by scores")
    with platform.database.read() as connection:
        scope = scope_of(connection, query)
        report = whole_report(connection, scope, ReportOptions())
        schemas = _input_schemas(connection, scope)
        usable = report["labeled" if needs_outcomes(rule) else "rows"]
        sample = _sample(connection, scope, rule, usable, schemas)
    cohort_ids, decisions, outcomes, features = sample.columns()

    warnings = list(scope.warnings)
    if sample.unlogged and features:
        warnings.append("rows that were logged without their features are left out")
    elif sample.unlogged and scope.model.kind == "trained":
        warnings.append("these rows were logged without their features (FAGTB_LOG_FEATURES)")
    for name in scope.model.definition.segments:
        values = [scope.cohorts[number].segments.get(name) for number in cohort_ids]
        features.setdefault(name, np.array(values, dtype=object))
    refused = selective_groups(report, rule)
    warnings += dict.fromkeys(f"some groups are left out: {why}" for why in refused.values())
    groups = [None if (group := scope.groups[n]) in refused else group for n in cohort_ids]

    found = find_segments(features, groups, scope.columns, decisions, outcomes=outcomes, rule=rule)
    if reason := report["metrics"][rule.metric].get("reason"):
        found["summary"] = f"Nothing could be searched: {reason}."
    elif not features:
        found["summary"] = (
            "Nothing could be searched: the log holds no features for these rows, and the model "
            "declares no segments."
        )
    searched = {"warnings": warnings, "searched": list(features), "rows": report["rows"]}
    return heading(scope) | searched | found


class _Sample:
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


def _sample(
    connection: Connection, scope: Scope, rule: Rule, usable: int, schemas: Schemas
) -> _Sample:
    """Spread evenly over the window, and the same each time."""
    width = max(map(len, schemas.values()), default=1)
    most = min(_MOST_ROWS, _MOST_VALUES // width)
    columns, conditions = predictions.c, scope.row_conditions()
    if usable > most:
        conditions.append(scrambled(columns.seq) < SCRAMBLE_RANGE * most // usable)
    if needs_outcomes(rule):
        conditions.append(columns.outcome != NONE)
    query = select(
        columns.version,
        columns.features,
        columns.cohort_id,
        scope.logged("decision"),
        columns.outcome,
    )
    query = query.where(*conditions).order_by(columns.decided_at, columns.seq).limit(most)
    sample = _Sample(schemas)
    fetched = connection.execute(query.execution_options(yield_per=_VALUES_A_FETCH // width + 1))
    for rows in fetched.partitions():
        sample.add(rows)
    return sample


def _input_schemas(connection: Connection, scope: Scope) -> Schemas:
    query = select(versions.c.version, versions.c.card["input_schema"])
    found = connection.execute(query.where(versions.c.model_id == scope.model.id))
    return {version: [Feature.from_json(entry) for entry in schema] for version, schema in found}


def _as_array(feature: Feature, values: Sequence[Any]) -> NDArray[Any]:
    if feature.type == "number":
        return np.array(values, dtype=np.float64)
    return np.array(list(map(sys.intern, values)), dtype=object)
