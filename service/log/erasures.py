"""Erasing predictions, or just their group values, so that no retry brings them back."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import orjson
from sqlalchemy import Connection, select, update

from fagtb.parsing.columns import read_column
from fagtb.values import column_key
from service.access.events import record_event
from service.log.bulk_writes import yield_write_lock
from service.log.changes import Change, change_rows, remove_rows
from service.log.cohorts import Cohort, cohorts_by_id, intern_cohorts
from service.log.fields import read_id
from service.log.ingest.details import GROUP_DETAILS
from service.log.labels import stored_code
from service.log.room import forget_candidates
from service.log.rows import among, find_erasures, find_rows, id_digest, look_up
from service.log.schemas import Erased, Erasure
from service.log.tables import erasures, predictions
from service.platform.bulk import Insert, run_inserts
from service.platform.context import Platform
from service.platform.database import in_chunks
from service.platform.exceptions import Unavailable
from service.registry.model import Model
from service.registry.store import get_model, lock_model
from service.registry.versions import get_stored_model

_ROWS_PER_TRANSACTION = 500
# SQLite has one writer, and each scattered row changes several pages of its own.
_ROWS_PER_SQLITE_TRANSACTION = 25
# A fingerprint of erased values would let them be found by trying each possible one.
_NO_FINGERPRINT = -1
_LINGERING = (
    "a long read, such as a backup, keeps old copies in SQLite's write-ahead log; a worker "
    "removes them once it has ended, and so does repeating this request"
)


def erase(
    platform: Platform, name: str, request: Erasure, actor: str, forget: Callable[[int], None]
) -> Erased:
    """In pieces, so that predictions go on. Repeating a request that was cut short completes it.

    `forget` is given the model's id, and removes what others keep of groups that have gone.
    """
    settings, database, given = platform.settings, platform.database, request.prediction_ids
    if len(given) > settings.max_batch_records:
        raise settings.exceeded("max_batch_records", f"the request has {len(given):,} ids")
    read = partial(read_id, settings=settings)
    checked = read_column(given, read, "prediction_ids", lambda at: f"item {at}")
    ids = list(dict.fromkeys(filter(None, checked)))
    with database.read() as connection:
        model = get_model(connection, name)
        fields = "prediction_id, decided_at"
        times = dict(look_up(connection, predictions.c.prediction_id, model.id, ids, fields))
    # Rows of one time share their counts, and their pages.
    ordered = sorted(ids, key=lambda i: times.get(i, 0))

    def erase_piece(piece: Sequence[str], connection: Connection) -> list[str]:
        lock_model(connection, model.id)
        if piece[0] == ordered[0]:
            record_event(
                connection, actor, "log.erased", name, scope=request.scope, rows=len(times)
            )
        rows = find_rows(connection, model.id, piece)
        earlier = find_erasures(connection, model.id, piece)
        _remember(connection, model, [i for i in rows if i not in earlier], request.scope)
        if request.scope == "all":
            # Also of a row that lost its groups first and has since passed the retention period.
            widened = [id_digest(i) for i, scope in earlier.items() if scope != "all"]
            marks = update(erasures).filter_by(model_id=model.id).values(scope="all")
            if widened:
                connection.execute(marks.where(erasures.c.id_digest.in_(widened)))
            remove_rows(connection, list(rows.values()))
        else:
            _erase_groups(connection, model, list(rows.values()))
        forget_candidates(connection, model.id)
        return [*rows, *earlier]

    erased: set[str] = set()
    size = _ROWS_PER_SQLITE_TRANSACTION if database.is_sqlite else _ROWS_PER_TRANSACTION
    for piece in in_chunks(ordered, size):
        if piece[0] != ordered[0]:
            database.checkpoint_early()
            yield_write_lock(database)
        erased.update(database.transact(partial(erase_piece, piece)))
        yield_write_lock(database)
    forget(model.id)
    try:
        warnings = [] if database.checkpoint() else [_LINGERING]
    except Unavailable:
        warnings = [_LINGERING]
    unknown = [i for i in ids if i not in erased]
    return Erased(erased=len(erased), unknown_ids=unknown, warnings=warnings)


def erased_marks(connection: Connection, model_id: int) -> set[tuple[str, str]]:
    """The `id_digest` and the scope of every erasure."""
    query = select(erasures.c.id_digest, erasures.c.scope).filter_by(model_id=model_id)
    return {(digest, scope) for digest, scope in connection.execute(query)}


def _remember(connection: Connection, model: Model, ids: Sequence[str], scope: str) -> None:
    marks = [(model.id, id_digest(prediction_id), scope) for prediction_id in ids]
    run_inserts(connection, [Insert.of_rows(erasures, erasures.c.keys(), marks)])


def _erase_groups(connection: Connection, model: Model, rows: Sequence[Any]) -> None:
    old = cohorts_by_id(connection, {row.cohort_id for row in rows})
    bare = [Cohort({}, cohort.segments) for cohort in old.values()]
    # No limit on cohorts may stand in the way of an erasure.
    new = dict(zip(old, intern_cohorts(connection, model.id, bare), strict=True))
    if model.kind == "external":
        erased = among(connection, predictions.c.seq, (row.seq for row in rows))
        connection.execute(update(predictions).where(erased).values(fingerprint=_NO_FINGERPRINT))
    # One version may take as an input a column that another one groups by.
    estimated = model.probabilities.columns if model.probabilities else ()
    sensitive = set(map(column_key, (*estimated, *(rule.column for rule in model.sensitive))))

    @cache
    def positions(version: int) -> set[int]:
        features = (
            model.declared_features
            if model.kind == "external"
            else get_stored_model(connection, model, version).features
        )
        return {at for at, feature in enumerate(features) if column_key(feature.name) in sensitive}

    def details(row: Any) -> dict[str, Any]:
        gone: dict[str, Any] = {name: None for name in GROUP_DETAILS if getattr(row, name)}
        if row.features and (erased := positions(row.version)):
            kept = [None if at in erased else v for at, v in enumerate(orjson.loads(row.features))]
            gone |= {"features": orjson.dumps(kept).decode(), "fingerprint": _NO_FINGERPRINT}
        return gone

    change_rows(
        connection,
        [
            Change(row, stored_code(row, "outcome"), new[row.cohort_id], details(row))
            for row in rows
        ],
    )
