"""Decisions made elsewhere: from a piece of a request to checked columns, and on to rows."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from fagtb.errors import InputError, show
from fagtb.parsing.cells import parse_time
from fagtb.parsing.columns import Place
from fagtb.values import value_key
from service.log.bulk_writes import Start
from service.log.codes import EXTERNAL_VERSION, NONE
from service.log.cohorts import Cohort, fold
from service.log.counts import CountChanges
from service.log.fields import CohortReader, Losses
from service.log.ingest.details import read_details
from service.log.ingest.inputs import read_inputs
from service.log.ingest.payloads import Codes, Payload, Piece
from service.log.labels import LabelCodes, binary
from service.log.numbers import per_unit, read_number
from service.log.tables import predictions
from service.platform import clock
from service.platform.bulk import Insert
from service.platform.settings import Settings
from service.registry.model import Model

NO_TIME = np.iinfo(np.int64).min


class Prepared(NamedTuple):
    rows: Insert
    counted: CountChanges

    def save(self, connection: Connection) -> None:
        self.counted.save(connection, self.rows)


@dataclass(frozen=True)
class Entries:
    """Checked records, with label codes. An absent score is NaN; `cohort_codes` index `cohorts`."""

    start: int
    place: Place
    ids: list[str | None]
    times: NDArray[np.int64]
    decisions: NDArray[np.int64]
    scores: NDArray[np.float64]
    outcomes: NDArray[np.int64]
    cohorts: list[Cohort]
    cohort_codes: Codes
    fingerprints: NDArray[np.int64]
    has_several_negatives: bool
    # Further columns of `predictions`, which only some models have.
    details: dict[str, list[Any]]

    def named(self, id_prefix: str) -> list[str]:
        """Each record's id. One without is named by its position, so a retry names it alike."""
        if all(self.ids):
            return cast("list[str]", self.ids)
        return [
            given or f"{id_prefix}{position:08x}"
            for position, given in enumerate(self.ids, self.start)
        ]

    def prepare(
        self, model_id: int, start: Start, cohort_ids: NDArray[np.int64], positions: list[int]
    ) -> Prepared:
        """The records at these positions as rows, with their counts."""
        ids = self.named(start.id_prefix)
        chosen = np.s_[:] if len(positions) == len(ids) else np.array(positions, np.intp)
        times = np.where(self.times == NO_TIME, start.started_at, self.times)[chosen]
        versions = np.full(len(times), EXTERNAL_VERSION)
        cohorts = cohort_ids[self.cohort_codes[chosen]]
        labels = {"decision_label": self.decisions[chosen], "outcome_label": self.outcomes[chosen]}
        decisions, outcomes = map(binary, labels.values())
        scores = self.scores[chosen]
        columns = {
            "model_id": [model_id] * len(times),
            "prediction_id": ids if len(positions) == len(ids) else [ids[at] for at in positions],
            "decided_at": times.tolist(),
            "version": versions.tolist(),
            "decision": decisions.tolist(),
            "outcome": outcomes.tolist(),
            "cohort_id": cohorts.tolist(),
            "fingerprint": self.fingerprints[chosen].tolist(),
        }
        # A null is slow to bind, so a column that holds nothing else is left out.
        if not (absent := np.isnan(scores)).all():
            columns["score"] = np.where(absent, np.array(None), scores).tolist()
        if self.has_several_negatives:
            columns |= {name: codes.tolist() for name, codes in labels.items()}
        details = {name: np.array(own, object)[chosen] for name, own in self.details.items()}
        columns |= {name: own.tolist() for name, own in details.items()}
        keys = [times // clock.DAY, versions, cohorts, outcomes, decisions]
        counted = CountChanges.of_columns(model_id, keys, scores, details)
        return Prepared(Insert(predictions, columns), counted)


def fingerprint(cohort: Cohort, outcome: int = NONE, fold: Callable[[str], str] = fold) -> int:
    """Stands for the cohort and the outcome that a record came with, since both may change."""
    return int(cohort.digest(fold)[:15], 16) * 4 + outcome - NONE


def read_entries(
    piece: Piece,
    payload: Payload,
    model: Model,
    reader: CohortReader,
    settings: Settings,
    losses: Losses,
) -> Entries:
    column, label = payload.field_columns.get, LabelCodes(model).read
    decisions = piece.array(column("decision"), label, np.int64)
    details = {name: each.values for name, each in read_details(piece, payload, reader).items()}
    if sent := details.get("outcome_sent"):
        details["outcome_value"] = list(map(per_unit, sent, details.get("exposure", repeat(None))))
        outcomes = np.array([NONE if value is None else 1 for value in sent], np.int64)
    else:
        outcomes = piece.array(column("outcome"), label, np.int64)
    if settings.log_features and (inputs := read_inputs(piece, payload, model, settings, losses)):
        details["features"] = inputs
    scores = piece.numbers(column("score"), read_number)
    for at in np.flatnonzero((decisions == NONE) & np.isnan(scores))[:1].tolist():
        names = (show(model.column_for("decision")), show(model.column_for("score")))
        if model.is_regression:
            raise InputError(f"{piece.place(at)} has no {names[1]}")
        raise InputError(f"{piece.place(at)} has neither {names[0]} nor {names[1]}; expected one")
    cohorts, codes = _cohorts(piece, payload, reader, losses)
    fingerprints = (
        np.array([fingerprint(cohort) for cohort in cohorts])[codes] + binary(outcomes) - NONE
    )
    return Entries(
        piece.start,
        piece.place,
        piece.ids(column("prediction_id"), settings),
        _times(piece, column("timestamp")),
        decisions,
        scores,
        outcomes,
        cohorts,
        codes,
        fingerprints,
        len(model.definition.negative_labels) > 1,
        details,
    )


def _cohorts(
    piece: Piece, payload: Payload, reader: CohortReader, losses: Losses
) -> tuple[list[Cohort], Codes]:
    combined, firsts = np.zeros(piece.size, np.intp), np.zeros(1, np.intp)
    combinations: list[tuple[str | None, ...]] = [()]
    for position, name in enumerate(payload.cohort_columns):
        sent, codes = piece.distinct(name)
        values, faults = reader.read_column(position, sent)
        losses.note_faults(reader.columns[position], faults, codes, piece.place)
        numbers: dict[str | None, int] = {}
        codes = np.array([numbers.setdefault(value, len(numbers)) for value in values])[codes]
        distinct, width = list(numbers), len(numbers)
        pairs, firsts, combined = np.unique(
            combined * width + codes, return_index=True, return_inverse=True
        )
        combinations = [(*combinations[p // width], distinct[p % width]) for p in pairs.tolist()]
    # In order of appearance, since the first spelling of a value is the one that is kept.
    order = np.argsort(firsts)
    return [reader.cohort(combinations[at]) for at in order], np.argsort(order)[combined]


def _times(piece: Piece, name: str | None) -> NDArray[np.int64]:
    times = piece.native(name, "timestamp[us, tz=UTC]")
    if times is None:
        return piece.array(name, _time, np.int64)
    return np.asarray(times.cast("int64").fill_null(NO_TIME).to_numpy())


def _time(value: object) -> int:
    if value_key(value) is None:
        return NO_TIME
    if not isinstance(value, str):
        raise InputError(f"expected a time like 2024-01-31T09:30:00Z, got {show(value)}")
    return clock.to_micros(parse_time(value))
