"""A prediction id that is logged again counts once, provided that its content is the same."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
import orjson
from sqlalchemy import Connection

from fagtb.errors import show
from service.log.cohorts import cohorts_by_id
from service.log.ingest.details import GROUP_DETAILS
from service.log.ingest.entries import NO_TIME, Entries, fingerprint
from service.log.labels import binary
from service.log.rows import find_erasures, find_rows
from service.platform.exceptions import Conflict

_HASHES = np.dtype([("id", "i8"), ("content", "i8"), ("position", "i8")])
_ROWS_PER_BUCKET = 250_000
_AMENDABLE = "other groups or outcome; /outcomes changes those"
_MIXER = 0x5851F42D4C957F2D


class Sifted(NamedTuple):
    """The positions of the records that are still to be logged, and how many were erased."""

    new: list[int]
    erased: int


def sift(
    connection: Connection, model_id: int, entries: Entries, ids: Sequence[str], *, trusted: bool
) -> Sifted:
    """Unless the caller is `trusted`, groups are not compared: that would confirm a guess."""
    # Rows before erasures: a row that is erased meanwhile is then seen as one or the other.
    logged = find_rows(connection, model_id, ids)
    erased = find_erasures(connection, model_id, ids)
    if not logged and not erased and len(set(ids)) == len(ids):
        return Sifted(list(range(len(ids))), 0)
    cohorts = cohorts_by_id(connection, {row.cohort_id for row in logged.values()})
    contents = _contents(entries)
    new: dict[str, int] = {}
    for at, (prediction_id, content) in enumerate(zip(ids, contents, strict=True)):
        if row := logged.get(prediction_id):
            time, decision, score, outcome, sent, *_ = content
            if score != row.score or not _has_label(row, "decision", decision):
                raise _reused(entries, at, "another decision or score")
            if time not in (NO_TIME, row.decided_at):
                raise _reused(entries, at, "another timestamp")
            if row.updated_at is None and not _has_label(row, "outcome", outcome):
                raise _reused(entries, at, _AMENDABLE)
            is_private = not trusted or prediction_id in erased
            if difference := _other_details(entries, at, row, is_private):
                raise _reused(entries, at, difference)
            if trusted and sent != row.fingerprint and prediction_id not in erased:
                now = cohorts.get(row.cohort_id)
                as_amended = now is not None and sent == fingerprint(now, row.outcome)
                # Rows of schema 0004 told true from 1.
                own = entries.cohorts[entries.cohort_codes[at]]
                as_before = row.fingerprint == fingerprint(own, binary(outcome), str.casefold)
                if not (as_amended or as_before):
                    raise _reused(entries, at, _AMENDABLE)
        elif prediction_id not in erased and contents[new.setdefault(prediction_id, at)] != content:
            raise _reused(entries, at, "other content earlier in this request")
    gone = sum(prediction_id in erased and prediction_id not in logged for prediction_id in ids)
    return Sifted(list(new.values()), gone)


class ClashFinder(ExitStack):
    """Finds an id with two contents in a file too large to hold, from hashes kept on disk."""

    def __init__(self, rows: int) -> None:
        super().__init__()
        count = math.ceil(rows / _ROWS_PER_BUCKET)
        self._buckets = [self.enter_context(TemporaryFile()) for _ in range(count)]  # noqa: SIM115

    def add(self, entries: Entries) -> None:
        hashes = np.zeros(len(entries.ids), _HASHES)
        hashes["id"] = np.fromiter(map(hash, entries.ids), np.int64)
        hashes["position"] = entries.start + np.arange(len(hashes))
        # Adding zero turns -0.0 into the 0.0 that it equals.
        scores = (entries.scores + 0.0).view(np.int64)
        for column in (
            entries.times,
            entries.decisions,
            entries.outcomes,
            scores,
            entries.fingerprints,
            # Python gives -1.0 and -2.0 one hash, and their texts two.
            *(np.fromiter(map(hash, map(repr, own)), np.int64) for own in entries.details.values()),
        ):
            hashes["content"] = hashes["content"] * _MIXER + column
        hashes = hashes[hashes["id"] != hash(None)]
        buckets = hashes["id"] % len(self._buckets)
        for number, file in enumerate(self._buckets):
            file.write(hashes[buckets == number].tobytes())

    def check(self, read_again: Callable[[], Iterator[Entries]]) -> None:
        for file in self._buckets:
            file.seek(0)
            hashes = np.frombuffer(file.read(), _HASHES)
            hashes = hashes[np.argsort(hashes["id"], kind="stable")]
            clashes = (np.diff(hashes["id"]) == 0) & (np.diff(hashes["content"]) != 0)
            for at in np.flatnonzero(clashes):
                _confirm_clash(read_again(), hashes["position"][at : at + 2].tolist())


def _confirm_clash(pieces: Iterator[Entries], positions: list[int]) -> None:
    """Two different ids may share a hash, so the ids themselves decide."""
    (first, first_at), (second, second_at) = (
        (entries, position - entries.start)
        for entries in pieces
        for position in positions
        if 0 <= position - entries.start < len(entries.ids)
    )
    if first.ids[first_at] == second.ids[second_at]:
        raise _reused(second, second_at, f"other content in {first.place(first_at)}")


def _contents(entries: Entries) -> list[tuple[Any, ...]]:
    scores = [None if math.isnan(score) else score for score in entries.scores.tolist()]
    times, decisions, outcomes, fingerprints = (
        column.tolist()
        for column in (entries.times, entries.decisions, entries.outcomes, entries.fingerprints)
    )
    details = entries.details.values()
    return list(zip(times, decisions, scores, outcomes, fingerprints, *details, strict=True))


def _other_details(entries: Entries, at: int, row: Any, is_private: bool) -> str | None:
    """How a record differs from its row. Inputs may hold a group, so they can be private too."""
    sent = {name: values[at] for name, values in entries.details.items()}
    amendable = ("outcome_sent", "exposure", *(() if is_private else GROUP_DETAILS))
    if row.updated_at is None and any(sent.get(name) != getattr(row, name) for name in amendable):
        return _AMENDABLE
    if row.features and sent.get("features") and not is_private:
        # An input may have been declared since, or given another type.
        pairs = zip(*map(orjson.loads, (row.features, sent["features"])), strict=False)
        if any(type(old) is type(new) and old != new for old, new in pairs):
            return "other inputs"
    return None


def _has_label(row: Any, field: str, code: int) -> bool:
    """Where a row's negative label was not recorded, any one will do."""
    return getattr(row, field) == binary(code) and getattr(row, f"{field}_label") in (None, code)


def _reused(entries: Entries, at: int, difference: str) -> Conflict:
    return Conflict(
        f"{entries.place(at)}: the prediction_id {show(entries.ids[at])} was already used with "
        + difference,
        kind="prediction-id-reused",
    )
