"""A repeated prediction id gets its first answer, provided that its features are the same."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import orjson

from fagtb.errors import InputError, show
from fagtb.parsing.columns import Place
from service.log.fields import match_columns
from service.log.rows import find_erasures, find_rows
from service.platform.database import Database
from service.platform.exceptions import Conflict
from service.predictions.drafts import Answer, Part, answers_of, fingerprint
from service.predictions.loaded import LoadedVersion
from service.web.bodies import Record
from service.web.idempotency import earlier_answer


def digest_of(records: Sequence[Record], version: int | None) -> str:
    text = orjson.dumps([records, version], default=str, option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(text).hexdigest()


def ids_under_key(database: Database, scope: str, key: str, digest: str, size: int) -> list[str]:
    """The ids that were made for the first request with this Idempotency-Key, if there was one."""
    with database.read() as connection:
        first = earlier_answer(connection, scope, key, digest)
    return [f"{int(first, 16) + at:032x}" for at in range(size)] if first else []


def find_logged(database: Database, model_id: int, ids: Sequence[str]) -> dict[str, Any]:
    with database.read() as connection:
        logged = find_rows(connection, model_id, ids)
        unlogged = [prediction_id for prediction_id in ids if prediction_id not in logged]
        for prediction_id in find_erasures(connection, model_id, unlogged):
            raise Conflict(
                f"the prediction {show(prediction_id)} was erased; a new decision needs a new id",
                kind="prediction-erased",
            )
    return logged


def first_answers(
    records: Sequence[Record],
    logged: Mapping[int, Any],
    versions: Mapping[int, LoadedVersion],
    place: Place,
    explain: bool,
) -> dict[int, Answer]:
    """Answers by position, given the logged row of each repeated position."""
    by_version = defaultdict(list)
    for at, row in logged.items():
        by_version[row.version].append(at)
    answers: dict[int, Answer] = {}
    for number, positions in by_version.items():
        version = versions[number]
        rows = [_same_features(version, records[at], logged[at], place(at)) for at in positions]
        first = [logged[at] for at in positions]
        scores, decisions = [row.score for row in first], [row.decision for row in first]
        part = Part(version, positions, rows, scores, decisions)
        ids = [row.prediction_id for row in first]
        answers.update(zip(positions, answers_of(part, ids, explain), strict=True))
    return answers


def check_repeat_within(version: LoadedVersion, first: Record, again: Record, where: str) -> None:
    """For an id that one request holds twice."""
    rows = version.encoder.rows([first, again], lambda _: where, [])
    if rows[0] != rows[1]:
        raise _reused(again["prediction_id"], where)


def _same_features(version: LoadedVersion, record: Record, logged: Any, where: str) -> Any:
    # Read as the version that first answered did, whatever is live now.
    try:
        matched, _ = match_columns([record], version.encoder.names)
        row = version.encoder.rows(matched, str, [])[0]
    except InputError:
        row = None
    if row is None or fingerprint(row) != logged.fingerprint:
        raise _reused(logged.prediction_id, where)
    return row


def _reused(prediction_id: object, where: str) -> Conflict:
    return Conflict(
        f"{where}: the prediction_id {show(prediction_id)} was already used with other features",
        kind="prediction-id-reused",
    )
