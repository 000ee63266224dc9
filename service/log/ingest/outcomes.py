"""Outcomes and group values that arrive after the decision, perhaps twice, perhaps corrected."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

from sqlalchemy import Connection

from fagtb.errors import InputError, show, show_all
from fagtb.tables.options import ReadOptions
from fagtb.values import value_text
from service.log.bulk_writes import BulkWrite, Start, yield_write_lock
from service.log.changes import Change, change_rows, next_update_time
from service.log.codes import NONE
from service.log.cohorts import Cohort, cohorts_by_id
from service.log.fields import CohortReader, Losses
from service.log.ingest.details import GROUP_DETAILS, read_details
from service.log.ingest.payloads import Payload, Piece
from service.log.labels import LabelCodes, stored_code
from service.log.numbers import UNIT_EXPOSURE, per_unit
from service.log.placing import Placed, Placer, lost_records
from service.log.room import Overflow
from service.log.rows import find_erasures, find_rows
from service.log.schemas import Updated
from service.platform.context import Platform
from service.platform.exceptions import Forbidden
from service.registry.store import get_model, lock_model
from service.web.bodies import Record, Upload

_Values = tuple[tuple[str, str | None], ...]

_ROWS_PER_TRANSACTION = 2_000
_BLANKS_KEPT = "empty cells left the values of {:,} predictions alone; blanks=clear clears them"
_STAY_ERASED = "the group values of {:,} predictions were not stored, since theirs were erased"


class _Sent(NamedTuple):
    """What a piece says of each prediction; of two records for one id, the later has its way."""

    ids: list[str]
    outcomes: dict[str, int]
    values: dict[str, dict[str, str | None]]
    details: dict[str, dict[str, Any]]


@dataclass
class _PlannedChanges:
    unknown_ids: list[str]
    cohorts: list[Cohort] = field(default_factory=list)
    # A row, its outcome, which of `cohorts` it moves to, if any, and its other new values.
    changes: list[tuple[Any, int, int | None, dict[str, Any]]] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)
    # Once it is carried out: the rows that changed, and the values that found no room.
    changed: set[int] = field(default_factory=set)
    overflow: Overflow = field(default_factory=Overflow)


def attach_outcomes(
    platform: Platform,
    name: str,
    received: list[Record] | Upload,
    options: ReadOptions,
    blanks_clear: bool,
    trusted: bool = True,
) -> Updated:
    return _Update(platform, name, received, options, blanks_clear, trusted).run()


class _Update:
    def __init__(
        self,
        platform: Platform,
        name: str,
        received: list[Record] | Upload,
        options: ReadOptions,
        blanks_clear: bool,
        trusted: bool,
    ) -> None:
        self._settings, self._database = platform.settings, platform.database
        with self._database.read() as connection:
            self._model = model = get_model(connection, name)
        self._reader = CohortReader(platform, model)
        self._payload = payload = Payload(
            received, options, self._settings, model, ("prediction_id", "outcome"), self._reader
        )
        payload.require(model, "prediction_id")
        estimated = [*filter(None, map(payload.other_columns.get, model.probability_columns))]
        if payload.ignored and not any(payload.cohort_columns) and not estimated:
            payload.require(model, "outcome")
        if not trusted and (
            groups := [*filter(None, payload.cohort_columns[: len(model.sensitive)]), *estimated]
        ):
            raise Forbidden(
                f"only an admin key may change {show_all(groups)} in the log "
                "(FAGTB_PREDICT_KEYS_CHANGE_GROUPS); nothing was changed"
            )
        # A file cannot tell a value that is absent from one that is null.
        self._keeps_blanks = payload.is_file and not blanks_clear
        self._bulk = BulkWrite(model.id, f"outcomes {payload.digest}") if payload.is_large else None

    def run(self) -> Updated:
        if self._bulk:
            self._begin(self._bulk)
        unknown, changed, notes, losses = 0, 0, Counter[str](), Losses()
        unknown_ids: dict[str, None] = {}
        for sent in self._pieces():
            plan = self._database.transact(partial(self._apply, sent))
            unknown += len(plan.unknown_ids)
            changed += len(plan.changed)
            losses.overflow += plan.overflow.rows
            notes += plan.notes
            room = self._settings.max_batch_records - len(unknown_ids)
            unknown_ids.update(dict.fromkeys(plan.unknown_ids[:room]))
            if self._bulk:
                yield_write_lock(self._database)
        if self._bulk:
            self._database.transact(self._bulk.finish)
        return Updated(
            updated=self._payload.rows - unknown,
            changed=changed,
            unknown=unknown,
            unknown_ids=list(unknown_ids),
            warnings=[
                *self._payload.warnings,
                *losses.warnings(),
                *(note.format(n) for note, n in notes.items()),
            ],
        )

    def _begin(self, job: BulkWrite) -> None:
        """Refuse a bad value before any piece is written."""
        for _ in self._pieces():
            pass
        self._database.transact(partial(job.begin, start=Start.now()))

    def _pieces(self) -> Iterator[_Sent]:
        return map(self._read, self._payload.pieces(_ROWS_PER_TRANSACTION))

    def _read(self, piece: Piece) -> _Sent:
        payload = self._payload
        id_column = payload.field_columns["prediction_id"]
        ids: list[Any] = piece.ids(id_column, self._settings)
        if None in ids:
            raise InputError(f"{piece.place(ids.index(None))} has no {show(id_column)}")
        if payload.is_file:
            ids = self._without_added_points(ids)

        def given(name: str | None, read: Any) -> Iterator[tuple[str, Any]]:
            if name is not None:
                values, codes = piece.coded(name, read)
                for at, code in enumerate(codes.tolist()):
                    if piece.records is None or name in piece.records[at]:
                        yield ids[at], values[code]

        sent = _Sent(ids, {}, defaultdict(dict), defaultdict(dict))
        for column, detail in read_details(piece, payload, self._reader).items():
            for at, value in enumerate(detail.values):
                if piece.records is None or not piece.records[at].keys().isdisjoint(detail.sources):
                    details = sent.details[ids[at]]
                    if not (self._keeps_blanks and value is None and column in details):
                        details[column] = value
        labelled = None if self._model.is_regression else payload.field_columns.get("outcome")
        for prediction_id, outcome in given(labelled, LabelCodes(self._model).read):
            if not (self._keeps_blanks and outcome == NONE and prediction_id in sent.outcomes):
                sent.outcomes[prediction_id] = outcome
        for column, name, read in zip(
            self._reader.columns, payload.cohort_columns, self._reader.readers, strict=True
        ):
            for prediction_id, value in given(name, read):
                values = sent.values[prediction_id]
                if not (self._keeps_blanks and value is None and column in values):
                    values[column] = value
        return sent

    def _without_added_points(self, ids: list[str]) -> list[str]:
        """A table that has been through floating point holds the id 17 as 17.0."""
        whole = {i: plain for i in ids if i.endswith(".0") and (plain := value_text(i))}
        if not whole:
            return ids
        with self._database.read() as connection:
            logged = find_rows(connection, self._model.id, [*whole, *whole.values()])
        return [whole[i] if i not in logged and whole.get(i) in logged else i for i in ids]

    def _apply(self, sent: _Sent, connection: Connection) -> _PlannedChanges:
        lock_model(connection, self._model.id)
        if self._bulk:
            self._bulk.heartbeat(connection)
        plan = self._plan(connection, sent)
        if self._carry_out(connection, plan) and plan.overflow.rows:
            # The values that were replaced have left room for those that replace them.
            again = self._plan(connection, sent)
            self._carry_out(connection, again)
            plan.changed, plan.overflow = plan.changed | again.changed, again.overflow
        plan.overflow.save(connection, self._model.id)
        return plan

    def _carry_out(self, connection: Connection, plan: _PlannedChanges) -> list[Cohort]:
        """Gives the cohorts that have lost their last row."""
        moved = Counter(target for _, _, target, _ in plan.changes)
        sizes = [moved[target] for target in range(len(plan.cohorts))]
        placer = Placer(connection, self._model.id, self._settings, plan.overflow)
        placed = placer.place(list(map(Placed.of, plan.cohorts)), sizes)
        changes = [
            Change(row, outcome, cohort_id, details)
            for row, outcome, target, details in plan.changes
            for cohort_id in [row.cohort_id if target is None else placed[target].id]
            if details or (outcome, cohort_id) != (stored_code(row, "outcome"), row.cohort_id)
        ]
        plan.changed, plan.overflow.rows = {c.row.seq for c in changes}, lost_records(placed, sizes)
        if not changes:
            return []
        return change_rows(
            connection, changes, updated_at=next_update_time(connection, self._model.id)
        )

    def _plan(self, connection: Connection, sent: _Sent) -> _PlannedChanges:
        rows = find_rows(connection, self._model.id, sent.ids)
        plan = _PlannedChanges(
            [prediction_id for prediction_id in sent.ids if prediction_id not in rows]
        )
        erased = find_erasures(connection, self._model.id, list({*sent.values, *sent.details}))
        cohorts = cohorts_by_id(connection, {rows[i].cohort_id for i in sent.values if i in rows})

        # Many rows make the same move, which is then worked out once.
        @cache
        def move(cohort_id: int, values: _Values, is_erased: bool) -> tuple[int | None, str | None]:
            new, note = self._moved(cohorts[cohort_id], dict(values), is_erased)
            if new.key == cohorts[cohort_id].key:
                return None, note
            plan.cohorts.append(new)
            return len(plan.cohorts) - 1, note

        for prediction_id in dict.fromkeys(sent.ids):
            if (row := rows.get(prediction_id)) is None:
                continue
            before = stored_code(row, "outcome")
            outcome, target, note = sent.outcomes.get(prediction_id, before), None, None
            if values := sent.values.get(prediction_id):
                target, note = move(row.cohort_id, tuple(values.items()), prediction_id in erased)
            if self._keeps_blanks and outcome == NONE != before:
                outcome, note = before, note or _BLANKS_KEPT
            details: dict[str, Any] = {}
            notes = {note}
            if given := sent.details.get(prediction_id):
                details = self._new_details(row, given, prediction_id in erased, notes)
                if "outcome_sent" in details:
                    outcome = NONE if details["outcome_sent"] is None else 1
            plan.notes.update(filter(None, notes))
            if target is not None or outcome != before or details:
                plan.changes.append((row, outcome, target, details))
        return plan

    def _new_details(
        self, row: Any, given: Mapping[str, Any], is_erased: bool, notes: set[str | None]
    ) -> dict[str, Any]:
        """Those that change the row. `notes` gains a warning for what is not applied."""
        new = {}
        for name, value in given.items():
            if value == getattr(row, name):
                continue
            if value is None and self._keeps_blanks:
                notes.add(_BLANKS_KEPT)
            elif is_erased and name in GROUP_DETAILS:
                notes.add(_STAY_ERASED)
            else:
                new[name] = value
        outcome, exposure = (new.get(n, getattr(row, n)) for n in ("outcome_sent", "exposure"))
        if (value := per_unit(outcome, exposure)) != row.outcome_value:
            new["outcome_value"] = value
        if self._model.definition.exposure and outcome is not None and exposure is None:
            notes.add(UNIT_EXPOSURE)
        return new

    def _moved(
        self, old: Cohort, values: Mapping[str, str | None], is_erased: bool
    ) -> tuple[Cohort, str | None]:
        """The cohort with these values, and a warning if some of them were not applied."""
        stored, note = old.values, None
        if self._keeps_blanks and not all(values[name] for name in values.keys() & stored):
            values, note = {name: value for name, value in values.items() if value}, _BLANKS_KEPT
        new = self._reader.cohort(tuple(map({**stored, **values}.get, self._reader.columns)))
        return (Cohort({}, new.segments), _STAY_ERASED) if is_erased and new.groups else (new, note)
