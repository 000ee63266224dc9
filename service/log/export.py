"""The log as one flat table, streamed as CSV, JSON Lines or Parquet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import starmap
from typing import Any

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection

from fagtb.tables.arrays import TIME
from fagtb.tables.writer import TableFormat, table_chunks
from fagtb.values import column_key, value_text
from service.log.codes import NONE
from service.log.cohorts import Cohort, cohorts_by_id
from service.log.inputs import logged_features, shown_inputs
from service.log.labels import LabelCodes, stored_code
from service.log.probabilities import sent_probabilities
from service.log.query.listing import Position, Selection
from service.log.schemas import LogQuery
from service.platform.database import Database
from service.registry.model import Model

_CELLS_PER_READ = 30_000


def export_log(
    database: Database, name: str, query: LogQuery, format: TableFormat
) -> Iterator[bytes]:
    """Refuses a bad query at once, and reads the rows as the chunks are asked for."""
    with database.read() as connection:
        selection = Selection(connection, name, query)
        selection.end_now(connection)
        layout = _Layout(connection, selection.model)
    batches = starmap(layout.batch, read_rows(database, selection, len(layout.schema)))
    return table_chunks(batches, layout.schema, format)


def read_rows(
    database: Database, selection: Selection, width: int
) -> Iterator[tuple[list[Any], dict[int, Cohort]]]:
    """The rows with their cohorts, in pieces that suit a table of so many columns."""
    # No transaction stays open for a slow client: that would keep SQLite from emptying its
    # write-ahead log, and PostgreSQL from vacuuming.
    after: Position | None = None
    while True:
        with database.read() as connection:
            rows = selection.rows(connection, after, max(10, _CELLS_PER_READ // width))
            cohorts = cohorts_by_id(connection, {row.cohort_id for row in rows})
        if not rows:
            return
        yield rows, cohorts
        after = rows[-1].decided_at, rows[-1].seq


class _Layout:
    """The log's fields, the groups, segments and probabilities, and every version's features."""

    def __init__(self, connection: Connection, model: Model) -> None:
        self._labels = label_array(LabelCodes(model).spellings)
        label = self._labels.type
        self._fields = {
            "prediction_id": pa.string(),
            "timestamp": TIME,
            "version": pa.int64(),
            "decision": label,
            "score": pa.float64(),
            "outcome": pa.float64() if model.is_regression else label,
            "shadow_version": pa.int64(),
            "shadow_decision": label,
            "shadow_score": pa.float64(),
        }
        if model.kind == "external":
            for name in ("version", "shadow_version", "shadow_decision", "shadow_score"):
                del self._fields[name]
        self._groups = [rule.column for rule in model.sensitive]
        self._segments = model.definition.segments
        self._is_regression, self._probabilities = model.is_regression, model.probabilities
        # Each column's name, and the field of a row that it shows.
        self._details = {name: "exposure" for name in [model.definition.exposure] if name}
        details = dict.fromkeys(self._details, pa.float64())
        if entry := model.probabilities:
            self._details |= {entry.area: "area"} if entry.area else {}
            details |= {entry.area: pa.string()} if entry.area else {}
            details |= dict.fromkeys(entry.columns, pa.float64())
        self._inputs = logged_features(connection, model)
        self._features: dict[str, pa.DataType] = {}
        for features in self._inputs.values():
            for feature in features:
                kind = pa.float64() if feature.type == "number" else pa.string()
                if self._features.setdefault(feature.name, kind) != kind:
                    self._features[feature.name] = pa.string()
        self.schema = _schema(
            field=self._fields,
            group=dict.fromkeys(self._groups, pa.string()),
            segment=dict.fromkeys(self._segments, pa.string()),
            logged=details,
            feature=self._features,
        )

    def batch(self, rows: Sequence[Any], cohorts: dict[int, Cohort]) -> pa.RecordBatch:
        stored = dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True))
        stored["timestamp"] = stored["decided_at"]
        if len(self._labels) > 3:
            for name in ("decision", "outcome"):
                stored[name] = tuple(stored_code(row, name) for row in rows)
        if self._is_regression:
            stored["outcome"] = stored["outcome_sent"]
        columns = [
            self._spelt(stored[name])
            if name.endswith("decision") or (name == "outcome" and not self._is_regression)
            else pa.array(stored[name], kind)
            for name, kind in self._fields.items()
        ]
        ids, codes = np.unique(stored["cohort_id"], return_inverse=True)
        values = [cohorts[i].values for i in ids.tolist()]
        columns += (
            pa.array([each.get(name) for each in values], pa.string()).take(codes)
            for name in (*self._groups, *self._segments)
        )
        columns += (stored[field] for field in self._details.values())
        if entry := self._probabilities:
            matrix = sent_probabilities(stored["probabilities"], len(entry.columns))
            columns += (pa.array(column, from_pandas=True) for column in matrix.T)
        return pa.record_batch([*columns, *self._feature_columns(rows)], schema=self.schema)

    def _spelt(self, codes: Sequence[int | None]) -> pa.Array:
        indices = pa.array(codes, pa.int8()).fill_null(NONE).to_numpy()
        return self._labels.take(indices % len(self._labels))

    def _feature_columns(self, rows: Sequence[Any]) -> Iterator[pa.Array]:
        if not self._features:
            return
        positions = defaultdict(list)
        for at, row in enumerate(rows):
            if row.features:
                positions[row.version].append(at)
        table = np.full((len(rows), len(self._features)), None)
        places = {name: at for at, name in enumerate(self._features)}
        for version, some in positions.items():
            own = self._inputs[version]
            cells = np.ix_(some, [places[feature.name] for feature in own])
            table[cells] = np.array([shown_inputs(rows[at].features, own) for at in some], object)
        for column, kind in zip(table.T, self._features.values(), strict=True):
            try:
                yield pa.array(column, kind)
            except pa.ArrowTypeError:
                # A number to one version, and a category to another.
                yield pa.array(map(value_text, column), kind)


def label_array(labels: list[Any]) -> pa.Array:
    if len({type(label) for label in labels[:-1]}) == 1 and labels[0] is not None:
        return pa.array(labels)
    return pa.array(map(value_text, labels), pa.string())


def _schema(**parts: dict[str, pa.DataType]) -> pa.Schema:
    """A name that an earlier column has is prefixed with its part, as in `feature.score`."""
    fields: dict[str, pa.DataType] = {}
    for part, columns in parts.items():
        taken = set(map(column_key, fields))
        for name, kind in columns.items():
            while column_key(name) in taken or name in fields:
                name = f"{part}.{name}"
            fields[name] = kind
    return pa.schema(fields)
