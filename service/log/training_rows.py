"""A log's labelled rows, as the columns of the table that a version was trained on."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection

from fagtb.errors import show, show_all
from fagtb.groups import SensitiveColumn
from fagtb.metrics.rates import selective_groups
from fagtb.model.card import Card, features_of
from fagtb.model.features import Feature
from fagtb.parsing.cells import trained_column
from fagtb.probabilities import sensitive_entry
from fagtb.tables.arrays import TIME
from fagtb.values import find_column, value_text
from service.log.codes import NONE
from service.log.cohorts import Cohort
from service.log.export import label_array
from service.log.inputs import logged_features, shown_inputs
from service.log.probabilities import sent_probabilities
from service.log.query.cells import read_cells
from service.log.query.scope import Scope
from service.registry.model import Model

# The fields of a job that name columns, each of which `like` must find in the table.
_NAMING = ("exclude", "features", "categorical", "reason_codes")
_FLAGS = {"true": True, "false": False}
# The first and last seconds of the years 1 to 9999.
_TIMES = -62_135_596_800, 253_402_300_799


class _Rows:
    """Some rows of `predictions`, by column."""

    def __init__(self, rows: Sequence[Any], cohorts: Mapping[int, Cohort]) -> None:
        self.size, self.values = len(rows), [cohorts[row.cohort_id].values for row in rows]
        self.fields = dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True))
        self.inputs: list[dict[str, Any]] = []


class TrainingColumns:
    """`card` is the version's; a model served elsewhere has none, and gives what it declares.

    Whatever else the log holds is left out, since a job would take it for an input.
    """

    def __init__(self, connection: Connection, model: Model, card: Card | None) -> None:
        self._model, self._read_as = model, (card.get("read_as") if card else None) or {}
        self._logged = logged_features(connection, model)
        self._features = features_of(card) if card else model.declared_features
        self._rows_by_version: Counter[int] = Counter()
        self._names = cache(self._names_in)
        self._makers: dict[str, tuple[pa.DataType, Callable[[_Rows], Any]]] = {}
        settings = card["settings"] if card else {}
        self._weight = settings.get("sample_weight")

        for feature in self._features:
            self._add_input(feature)
        for entry in card["sensitive"] if card else model.definition.model_dump()["sensitive"]:
            if isinstance(rule := sensitive_entry(entry), SensitiveColumn):
                self._add_cohort_column(rule.column)
            else:
                self._add_probabilities()
        for name in settings.get("exclude") or () if card else model.definition.segments:
            if not find_column(name, self._makers):
                self._add_cohort_column(name)
        self._add_label(card["label"] if card else model.column_for("outcome"))
        if self._weight:
            self._add(self._weight, pa.float64(), lambda rows: np.ones(rows.size))
        named = [name for field in _NAMING for name in settings.get(field) or ()]
        self._blank = [name for name in dict.fromkeys(named) if not find_column(name, self._makers)]
        for name in self._blank:
            self._add(name, pa.string(), lambda rows: [None] * rows.size)
        self.schema = pa.schema((name, kind) for name, (kind, _) in self._makers.items())

    def batch(self, stored: Sequence[Any], cohorts: Mapping[int, Cohort]) -> pa.RecordBatch:
        rows = _Rows(stored, cohorts)
        for row in stored:
            values = shown_inputs(row.features, self._logged[row.version])
            rows.inputs.append(dict(zip(self._names(row.version), values, strict=True)))
        self._rows_by_version.update(rows.fields["version"])
        columns = [pa.array(make(rows), kind) for kind, make in self._makers.values()]
        return pa.record_batch(columns, schema=self.schema)

    def warnings(self) -> Iterator[str]:
        for version, rows in sorted(self._rows_by_version.items()):
            if lacking := [f.name for f in self._features if f.name not in self._names(version)]:
                yield f"{rows:,} rows lack {show_all(lacking)}: version {version} did not take it"
        if self._weight:
            yield f"weights are not logged, so {show(self._weight)} is 1 in every row"
        if self._blank:
            yield f"these columns were not inputs, so they are empty: {show_all(self._blank, 30)}"

    @property
    def read_as(self) -> dict[str, Any]:
        """The training file's, so that the next version reads callers' text as this one does."""
        columns = {name: trained_column(name, self._read_as) for name in self._makers}
        return {
            **self._read_as,
            "format": "log",
            "columns": {n: c for n, c in columns.items() if c},
        }

    def _names_in(self, version: int) -> list[str]:
        """A version's inputs, spelt as the table spells them."""
        ours = [feature.name for feature in self._features]
        return [find_column(f.name, ours) or f.name for f in self._logged[version]]

    def _add(self, name: str, kind: pa.DataType, make: Callable[[_Rows], Any]) -> None:
        self._makers[find_column(name, self._makers) or name] = kind, make

    def _add_cohort_column(self, name: str) -> None:
        held = [*(rule.column for rule in self._model.sensitive), *self._model.definition.segments]
        if own := find_column(name, held):
            self._add(name, pa.string(), lambda rows: [values.get(own) for values in rows.values])

    def _add_input(self, feature: Feature) -> None:
        convert: Callable[[Any], Any]
        if feature.type == "category":
            kind, convert = (pa.bool_(), _flag) if feature.is_ordered else (pa.string(), _text)
        elif trained_column(feature.name, self._read_as).get("type") == "date":
            kind, convert = TIME, _microseconds
        else:
            kind, convert = pa.float64(), _number
        name = feature.name
        self._add(name, kind, lambda rows: [convert(own.get(name)) for own in rows.inputs])

    def _add_probabilities(self) -> None:
        if (entry := self._model.probabilities) is None:
            return

        def column(at: int, rows: _Rows) -> pa.Array:
            matrix = sent_probabilities(rows.fields["probabilities"], len(entry.columns))
            return pa.array(matrix[:, at], from_pandas=True)

        for at, name in enumerate(entry.columns):
            self._add(name, pa.float64(), partial(column, at))
        if entry.area and not find_column(entry.area, self._makers):
            self._add(entry.area, pa.string(), lambda rows: rows.fields["area"])

    def _add_label(self, name: str) -> None:
        definition = self._model.definition
        if self._model.is_regression:
            self._add(name, pa.float64(), lambda rows: rows.fields["outcome_sent"])
        else:
            # Training takes two labels, so every negative one is spelt as the first.
            labels = label_array([*definition.negative_labels[:1], definition.positive_label, None])
            self._add(name, labels.type, lambda rows: labels.take(list(rows.fields["outcome"])))
        if definition.exposure:
            self._add(
                definition.exposure,
                pa.float64(),
                lambda rows: [exposure or 1.0 for exposure in rows.fields["exposure"]],
            )


def outcome_warnings(connection: Connection, scope: Scope) -> Iterator[str]:
    """A model that learns only from those whom its predecessor chose inherits the choice."""
    cells = [cell._replace(group=("all",)) for cell in read_cells(connection, scope)]
    if selective_groups(cells, ["rows"], "accuracy"):
        approved, refused = (
            f"{sum(c.rows for c in own if c.outcome != NONE):,} of {sum(c.rows for c in own):,}"
            for own in ([cell for cell in cells if cell.decision == code] for code in (1, 0))
        )
        yield (
            f"outcomes are selective: {approved} approved rows have one, and {refused} refused "
            "rows; a model trained on them is neither taught by nor tested on the rest"
        )


def _text(value: Any) -> str | None:
    """Another version may have taken this input as a number."""
    return value if isinstance(value, str) else value_text(value)


def _flag(value: Any) -> bool | None:
    return _FLAGS.get(value)


def _number(value: Any) -> float | None:
    return None if isinstance(value, str) else value


def _microseconds(seconds: Any) -> int | None:
    is_time = isinstance(seconds, float) and _TIMES[0] <= seconds <= _TIMES[1]
    return round(seconds * 1e6) if is_time else None
