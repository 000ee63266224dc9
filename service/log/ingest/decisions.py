"""Logging the decisions of a model that is served elsewhere."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, get_args

import numpy as np
from sqlalchemy import Connection

from fagtb.errors import show, show_all
from fagtb.tables.options import ReadOptions
from service.log.bulk_writes import BulkWrite, Start, yield_write_lock
from service.log.codes import NONE
from service.log.fields import CohortReader, Losses
from service.log.ingest.entries import NO_TIME, Entries, read_entries
from service.log.ingest.inputs import infer_types
from service.log.ingest.payloads import Payload
from service.log.ingest.repeats import ClashFinder, Sifted, sift
from service.log.numbers import UNIT_EXPOSURE
from service.log.placing import Placed, Placer, lost_records
from service.log.retention import retention_cutoff
from service.log.room import Overflow
from service.log.schemas import Logged
from service.platform import clock, telemetry
from service.platform.context import Platform
from service.platform.exceptions import Conflict
from service.registry.schemas import LogField
from service.registry.store import get_model, settle_feature_types
from service.web.bodies import Record, Upload
from service.web.idempotency import earlier_answer, remember_answer

# Of a large request: few enough that predictions do not wait long for their turn.
_ROWS_PER_TRANSACTION = 5_000


class _Piece(NamedTuple):
    """Records, with what was foreseen for their cohorts outside the transaction."""

    entries: Entries
    placed: list[Placed]
    overflow: Overflow


def log_records(
    platform: Platform,
    name: str,
    received: list[Record] | Upload,
    options: ReadOptions,
    key: str | None,
    trusted: bool = True,
) -> Logged:
    return _DecisionWriter(platform, name, received, options, key, trusted).run()


class _DecisionWriter:
    def __init__(
        self,
        platform: Platform,
        name: str,
        received: list[Record] | Upload,
        options: ReadOptions,
        key: str | None,
        trusted: bool,
    ) -> None:
        self._trusted = trusted
        self._settings, self._database, self._key = platform.settings, platform.database, key
        with self._database.read() as connection:
            self._model = model = get_model(connection, name)
        if model.kind != "external":
            raise Conflict(
                f"{show(name)} is served here, and /models/{name}/predict logs its decisions",
                kind="wrong-model-kind",
            )
        self._reader = CohortReader(platform, model)
        read = partial(
            Payload,
            received,
            options,
            self._settings,
            fields=get_args(LogField),
            cohorts=self._reader,
            inputs=model.definition.features,
        )
        self._payload = read(model)
        if model.is_regression:
            self._payload.require(model, "score")
        self._payload.require(model, "decision", "score")
        self._new_types = infer_types(self._payload, model)
        self._model = model.with_feature_types(self._new_types)
        if self._payload.is_file and "category" in self._new_types.values():
            # Categories are read as they are written, in this file as in all later ones.
            self._payload = read(self._model)
        self._digest = self._payload.digest if key or self._payload.is_large else ""
        self._start = Start.now()
        self._oddities: Counter[str] = Counter()
        self._unit_exposures = 0
        self._losses = Losses()

    def run(self) -> Logged:
        if self._payload.is_large:
            return self._run_in_pieces(BulkWrite(self._model.id, self._digest))
        (entries,) = self._entries(self._losses)
        self._note_oddities(entries)
        answer, logged = self._database.transact(partial(self._write_whole, self._foresee(entries)))
        telemetry.PREDICTIONS.labels(self._model.name).inc(logged)
        return answer

    def _entries(self, losses: Losses) -> Iterator[Entries]:
        payload, reader = self._payload, self._reader
        for piece in payload.pieces(_ROWS_PER_TRANSACTION):
            yield read_entries(piece, payload, self._model, reader, self._settings, losses)

    def _foresee(self, entries: Entries) -> _Piece:
        wanted, sizes = map(Placed.of, entries.cohorts), np.bincount(entries.cohort_codes)
        with self._database.read() as connection:
            placer = Placer(connection, self._model.id, self._settings)
            return _Piece(entries, placer.foresee(list(wanted), sizes.tolist()), placer.overflow)

    def _write_whole(self, piece: _Piece, connection: Connection) -> tuple[Logged, int]:
        if earlier := self._earlier_answer(connection):
            return earlier, 0
        sifted, self._losses.overflow = self._write(piece, connection)
        answer = self._answer(connection, len(sifted.new), sifted.erased)
        return answer, answer.logged

    def _write(self, piece: _Piece, connection: Connection) -> tuple[Sifted, Counter[str]]:
        entries, placer = piece.entries, Placer(connection, self._model.id, self._settings)
        if self._new_types and entries.start == 0:
            settle_feature_types(connection, self._model.id, self._new_types)
        sifted = self._sift(connection, entries)
        # The values of a record that was erased must not come back as a cohort either.
        used, sizes = np.unique(entries.cohort_codes[sifted.new], return_counts=True)
        placed = placer.place([piece.placed[code] for code in used.tolist()], sizes.tolist())
        cohort_ids = np.zeros(len(entries.cohorts), np.int64)
        cohort_ids[used] = [each.id for each in placed]
        entries.prepare(self._model.id, self._start, cohort_ids, sifted.new).save(connection)
        placer.overflow.add(piece.overflow)
        placer.overflow.rows = lost_records(placed, sizes.tolist())
        placer.overflow.save(connection, self._model.id)
        return sifted, placer.overflow.rows

    def _run_in_pieces(self, job: BulkWrite) -> Logged:
        with self._database.read() as connection:
            if earlier := self._earlier_answer(connection):
                return earlier
            self._start = job.unfinished(connection) or self._start
        self._check_all()

        def begin(connection: Connection) -> Logged | None:
            if not (earlier := self._earlier_answer(connection)):
                self._start = job.begin(connection, self._start)
            return earlier

        def write(piece: _Piece, connection: Connection) -> tuple[Sifted, Counter[str]]:
            job.heartbeat(connection)
            return self._write(piece, connection)

        if earlier := self._database.transact(begin):
            return earlier
        logged = erased = 0
        for entries in self._entries(self._losses):
            sifted, lost = self._database.transact(partial(write, self._foresee(entries)))
            telemetry.PREDICTIONS.labels(self._model.name).inc(len(sifted.new))
            logged += len(sifted.new)
            erased += sifted.erased
            self._losses.overflow += lost
            yield_write_lock(self._database)

        def finish(connection: Connection) -> Logged:
            job.finish(connection)
            return self._earlier_answer(connection) or self._answer(connection, logged, erased)

        return self._database.transact(finish)

    def _check_all(self) -> None:
        """Refuse whatever can be refused before anything is written."""
        read = partial(self._entries, Losses())
        with ClashFinder(self._payload.rows) as clashes:
            for entries in read():
                self._note_oddities(entries)
                if any(entries.ids):
                    clashes.add(entries)
                    with self._database.read() as connection:
                        self._sift(connection, entries)
            clashes.check(read)

    def _sift(self, connection: Connection, entries: Entries) -> Sifted:
        ids = entries.named(self._start.id_prefix)
        return sift(connection, self._model.id, entries, ids, trusted=self._trusted)

    def _earlier_answer(self, connection: Connection) -> Logged | None:
        answer = earlier_answer(connection, self._model.idempotency_scope, self._key, self._digest)
        return None if answer is None else Logged(**answer)

    def _answer(self, connection: Connection, logged: int, erased: int) -> Logged:
        payload, warnings = self._payload, self._payload.warnings + self._losses.warnings()
        columns = zip(self._reader.columns, payload.cohort_columns, strict=True)
        absent = [name for name, found in columns if found is None]
        model, found = self._model, payload.other_columns
        absent += [name for name in model.probability_columns if name not in found]
        if absent and payload.is_file:
            warnings.append(f"the file lacks {show_all(absent)}, so those values are unknown")
        if absent := [name for name in model.definition.features if name not in found]:
            warnings.append(f"no record has the input {show_all(absent)}, which counts as missing")
        if self._unit_exposures:
            warnings.append(UNIT_EXPOSURE.format(self._unit_exposures))
        warnings += [f"{count:,} of the records {what}" for what, count in self._oddities.items()]
        repeated = payload.rows - logged - erased
        if repeated and not self._trusted:
            warnings.append("repeated records keep their stored groups, whatever groups were sent")
        answer = Logged(logged=logged, repeated=repeated, erased=erased, warnings=warnings)
        scope = self._model.idempotency_scope
        remember_answer(connection, scope, self._key, self._digest, answer.model_dump())
        return answer

    def _note_oddities(self, entries: Entries) -> None:
        if self._model.definition.exposure:
            exposures = np.array(entries.details.get("exposure", np.nan), np.float64)
            self._unit_exposures += int(np.sum((entries.outcomes != NONE) & np.isnan(exposures)))
        times = entries.times[entries.times != NO_TIME]
        absent = len(entries.times) - len(times)
        self._oddities += {
            "had no timestamp, and took the time of this request": (
                absent if "timestamp" in self._payload.field_columns else 0
            ),
            "had a timestamp over a day in the future": np.sum(times > clock.now() + clock.DAY),
            "were past the retention period, and will soon be removed": np.sum(
                times < (retention_cutoff(self._settings) or NO_TIME)
            ),
        }
