"""Reading the log, in the order of the decisions."""

import re
from collections.abc import Sequence
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, func, select

from fagtb.errors import InputError, show
from service.log.codes import NONE
from service.log.cohorts import cohorts_by_id
from service.log.inputs import logged_features, shown_inputs
from service.log.labels import LabelCodes, has_code, stored_code
from service.log.query.scope import resolve_scope
from service.log.rows import find_erasures, find_rows, stored_rows
from service.log.schemas import LoggedPrediction, LogQuery, Shadow
from service.log.tables import predictions
from service.platform.clock import rfc3339, to_micros
from service.platform.database import Database
from service.platform.exceptions import NotFound
from service.registry.model import Model
from service.registry.store import get_model
from service.web.paging import Page

# A row's decision time and its number.
Position = tuple[int, int]

_CURSOR = re.compile(r"(-?[0-9]{1,18})_([0-9]{1,18})")


class Selection:
    """The rows that a query means. Its filters are those of /fairness, and a few more."""

    def __init__(self, connection: Connection, name: str, query: LogQuery) -> None:
        self.model = model = get_model(connection, name)
        self._since, self._until = (to_micros(t) if t else None for t in (query.since, query.until))
        self._newest_first = query.order == "newest"
        scope = resolve_scope(connection, model, where=query.where, version=query.version)
        self.conditions = scope.row_conditions()
        for field, label in (("decision", query.decision), ("outcome", query.outcome)):
            if label is not None:
                try:
                    self.conditions.append(has_code(field, LabelCodes(model).read(label)))
                except InputError as error:
                    raise InputError(f"{field}: {error}") from None
        if query.labeled is not None:
            outcome = predictions.c.outcome
            self.conditions.append(outcome != NONE if query.labeled else outcome == NONE)

    def end_now(self, connection: Connection) -> None:
        """Leave out the rows that are logged later, so that a long reading ends."""
        newest = connection.scalar(select(func.max(predictions.c.seq))) or 0
        # "+ 0" keeps the time's index.
        self.conditions.append(predictions.c.seq + 0 <= newest)

    def rows(self, connection: Connection, after: Position | None, most: int) -> list[Any]:
        time, seq = predictions.c.decided_at, predictions.c.seq
        first = -(2**62) if self._since is None else self._since
        last = 2**62 if self._until is None else self._until - 1
        rows: list[Any] = []
        # Two queries, since SQLite would find (time, seq) by time alone, and one imported file
        # may give millions of rows the same time.
        if after is not None:
            if first <= after[0] <= last:
                further = seq < after[1] if self._newest_first else seq > after[1]
                rows = self._fetch(connection, (time == after[0]) & further, most)
            if self._newest_first:
                last = min(last, after[0] - 1)
            else:
                first = max(first, after[0] + 1)
        return rows + self._fetch(connection, time.between(first, last), most - len(rows))

    def _fetch(self, connection: Connection, window: ColumnElement[bool], most: int) -> list[Any]:
        order = (predictions.c.decided_at, predictions.c.seq)
        query = select(predictions).where(window, *self.conditions).limit(most)
        query = query.order_by(*(c.desc() if self._newest_first else c for c in order))
        return stored_rows(connection.execute(query).all())


def list_predictions(database: Database, name: str, query: LogQuery) -> Page[LoggedPrediction]:
    with database.read() as connection:
        selection = Selection(connection, name, query)
        rows = selection.rows(connection, _position(query.cursor), query.limit + 1)
        page = rows[: query.limit]
        cursor = f"{page[-1].decided_at}_{page[-1].seq}" if len(rows) > len(page) else None
        return Page(items=_present(connection, selection.model, page), next_cursor=cursor)


def get_prediction(database: Database, name: str, prediction_id: str) -> LoggedPrediction:
    with database.read() as connection:
        model = get_model(connection, name)
        if row := find_rows(connection, model.id, [prediction_id]).get(prediction_id):
            return _present(connection, model, [row])[0]
        erased = find_erasures(connection, model.id, [prediction_id]).get(prediction_id) == "all"
    fate = "was erased from" if erased else "is not in"
    raise NotFound(f"the prediction {show(prediction_id)} {fate} the log of {show(name)}")


def _position(cursor: str | None) -> Position | None:
    if cursor is None:
        return None
    if parts := _CURSOR.fullmatch(cursor):
        return int(parts[1]), int(parts[2])
    raise InputError(f"cursor: expected the next_cursor of an earlier page, got {show(cursor)}")


def _present(connection: Connection, model: Model, rows: Sequence[Any]) -> list[LoggedPrediction]:
    cohorts = cohorts_by_id(connection, {row.cohort_id for row in rows})
    inputs = logged_features(connection, model) if any(row.features for row in rows) else {}
    labels: list[Any] = LabelCodes(model).spellings

    def present(row: Any) -> LoggedPrediction:
        groups, segments = cohorts[row.cohort_id]
        features = shadow = probabilities = None
        if row.features:
            pairs = zip(own := inputs[row.version], shown_inputs(row.features, own), strict=True)
            features = {feature.name: value for feature, value in pairs}
        if row.probabilities and (entry := model.probabilities):
            probabilities = dict(zip(entry.groups, orjson.loads(row.probabilities), strict=True))
        if row.shadow_version:
            decision = labels[row.shadow_decision]
            shadow = Shadow(version=row.shadow_version, decision=decision, score=row.shadow_score)
        return LoggedPrediction(
            prediction_id=row.prediction_id,
            timestamp=rfc3339(row.decided_at),
            version=row.version or None,
            decision=labels[stored_code(row, "decision")],
            score=row.score,
            outcome=row.outcome_sent
            if model.is_regression
            else labels[stored_code(row, "outcome")],
            exposure=row.exposure,
            probabilities=probabilities,
            area=row.area,
            groups={rule.column: groups.get(rule.column) for rule in model.sensitive},
            segments={name: segments.get(name) for name in model.definition.segments},
            features=features,
            shadow=shadow,
            updated_at=rfc3339(row.updated_at) if row.updated_at else None,
        )

    return list(map(present, rows))
