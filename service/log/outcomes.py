"""Outcomes and group values that arrive after the decision, perhaps twice, perhaps corrected."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from fagtb.errors import InputError, show
from fagtb.tables.options import ReadOptions
from service.log.changes import Change, change_rows
from service.log.cohorts import Cohort, CohortSet, cohorts_by_id, intern_cohorts, lock_model
from service.log.entries import read_label
from service.log.fields import CohortReader
from service.log.imports import Import, Start, give_way
from service.log.rows import find_erasures, find_rows
from service.log.schemas import Updated
from service.log.sources import Piece, Source
from service.log.tables import NONE, predictions
from service.platform import clock
from service.platform.bodies import Record, Upload
from service.platform.context import Platform
from service.registry.store import get_model

_BLANKS_KEPT = "empty cells left {:,} stored values as they were; blanks=clear would clear them"
_STAY_ERASED = "the group values of {:,} predictions were not stored, since theirs were erased"


class _Sent(NamedTuple):
    """What a piece says of each prediction; of two records for one id, the later has its way."""

    ids: list[str]
    outcomes: dict[str, int]
    values: dict[str, dict[str, str | None]]


@dataclass
class _Plan:
    unknown_ids: list[str]
    # A row, its outcome, and its cohort if that changes.
    changes: list[tuple[Any, int, Cohort | None]] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)

    @property
    def cohorts(self) -> list[Cohort]:
        return [cohort for _, _, cohort in self.changes if cohort]


def attach_outcomes(
    platform: Platform,
    name: str,
    received: list[Record] | Upload,
    options: ReadOptions,
    blanks_clear: bool,
) -> Updated:
    return _Update(platform, name, received, options, blanks_clear).run()


class _Update:
    def __init__(
        self,
        platform: Platform,
        name: str,
        received: list[Record] | Upload,
        options: ReadOptions,
        blanks_clear: bool,
    ) -> None:
        self._settings, self._database = platform.settings, platform.database
        with self._database.read() as connection:
            self._model = model = get_model(connection, name)
        self._reader = CohortReader(platform, model)
        self._source = source = Source(
            received, options, self._settings, model, ("prediction_id", "outcome"), self._reader
        )
        source.require(model, "prediction_id")
        if source.ignored and not any(source.cohort_columns):
            source.require(model, "outcome")
        # A file cannot tell a value that is absent from one that is null.
        self._keeps_blanks = source.is_file and not blanks_clear
        self._import = Import(model.id, f"outcomes {source.digest}") if source.is_large else None

    def run(self) -> Updated:
        if self._import:
            self._begin(self._import)
        unknown, changed, notes = 0, 0, Counter[str]()
        unknown_ids: dict[str, None] = {}
        for sent in self._pieces():
            plan = self._database.transact(partial(self._apply, sent))
            unknown += len(plan.unknown_ids)
            changed += len(plan.changes)
            notes += plan.notes
            room = self._settings.max_batch_records - len(unknown_ids)
            unknown_ids.update(dict.fromkeys(plan.unknown_ids[:room]))
            if self._import:
                give_way(self._database)
        if self._import:
            self._database.transact(self._import.finish)
        return Updated(
            updated=self._source.rows - unknown,
            changed=changed,
            unknown=unknown,
            unknown_ids=list(unknown_ids),
            warnings=[*self._source.warnings, *(note.format(n) for note, n in notes.items())],
        )

    def _begin(self, job: Import) -> None:
        """Refuse a bad value, or too many groups, before any piece is written."""
        wanted = CohortSet(self._settings)
        for sent in self._pieces():
            if sent.values:
                with self._database.read() as connection:
                    wanted.add(self._plan(connection, sent, lock=False).cohorts)
        self._database.transact(partial(self._intern, list(wanted.values())))
        self._database.transact(partial(job.begin, start=Start.now()))

    def _pieces(self) -> Iterator[_Sent]:
        return map(self._read, self._source.pieces())

    def _read(self, piece: Piece) -> _Sent:
        source = self._source
        id_column = source.field_columns["prediction_id"]
        ids: list[Any] = piece.ids(id_column, self._settings)
        if None in ids:
            raise InputError(f"{piece.place(ids.index(None))} has no {show(id_column)}")

        def given(name: str | None, read: Any) -> Iterator[tuple[str, Any]]:
            if name is not None:
                values, codes = piece.coded(name, read)
                for at, code in enumerate(codes.tolist()):
                    if piece.records is None or name in piece.records[at]:
                        yield ids[at], values[code]

        sent = _Sent(ids, {}, defaultdict(dict))
        outcomes = given(source.field_columns.get("outcome"), partial(read_label, self._model))
        for prediction_id, outcome in outcomes:
            if not (self._keeps_blanks and outcome == NONE and prediction_id in sent.outcomes):
                sent.outcomes[prediction_id] = outcome
        for column, name, read in zip(
            self._reader.columns, source.cohort_columns, self._reader.readers, strict=True
        ):
            for prediction_id, value in given(name, read):
                values = sent.values[prediction_id]
                if not (self._keeps_blanks and value is None and column in values):
                    values[column] = value
        return sent

    def _apply(self, sent: _Sent, connection: Connection) -> _Plan:
        lock_model(connection, self._model.id)
        if self._import:
            self._import.go_on(connection)
        plan = self._plan(connection, sent, lock=True)
        cohort_ids = iter(self._intern(plan.cohorts, connection))
        changes = [
            Change(row, outcome, next(cohort_ids) if cohort else row.cohort_id)
            for row, outcome, cohort in plan.changes
        ]
        if changes:
            change_rows(connection, changes, updated_at=self._next_update_time(connection))
        return plan

    def _next_update_time(self, connection: Connection) -> int:
        """Monitors follow this column, so it rises in the order of commits whatever the clocks."""
        column = predictions.c.updated_at
        last = select(func.max(column)).filter_by(model_id=self._model.id)
        return max(clock.now(), (connection.scalar(last.where(column.is_not(None))) or 0) + 1)

    def _intern(self, cohorts: list[Cohort], connection: Connection) -> list[int]:
        return intern_cohorts(connection, self._model.id, cohorts, self._settings)

    def _plan(self, connection: Connection, sent: _Sent, *, lock: bool) -> _Plan:
        rows = find_rows(connection, self._model.id, sent.ids, lock=lock)
        plan = _Plan([prediction_id for prediction_id in sent.ids if prediction_id not in rows])
        erased = find_erasures(connection, self._model.id, list(sent.values))
        cohorts = cohorts_by_id(connection, {rows[i].cohort_id for i in sent.values if i in rows})
        for prediction_id in dict.fromkeys(sent.ids):
            if (row := rows.get(prediction_id)) is None:
                continue
            outcome, cohort = sent.outcomes.get(prediction_id, row.outcome), None
            if self._keeps_blanks and outcome == NONE != row.outcome:
                outcome = row.outcome
                plan.notes[_BLANKS_KEPT] += 1
            if values := sent.values.get(prediction_id):
                cohort = self._moved(cohorts[row.cohort_id], values, prediction_id in erased, plan)
            if cohort or outcome != row.outcome:
                plan.changes.append((row, outcome, cohort))
        return plan

    def _moved(
        self, old: Cohort, values: Mapping[str, str | None], erased: bool, plan: _Plan
    ) -> Cohort | None:
        """The cohort with these values, or None if it is the same one."""
        stored = {**old.groups, **old.segments}
        if self._keeps_blanks:
            plan.notes[_BLANKS_KEPT] += sum(not values[name] for name in values.keys() & stored)
            values = {name: value for name, value in values.items() if value}
        merged = {**stored, **values}
        new = self._reader.cohort(tuple(map(merged.get, self._reader.columns)))
        if erased and new.groups:
            plan.notes[_STAY_ERASED] += 1
            new = Cohort({}, new.segments)
        return None if new == old or new.key == old.key else new
