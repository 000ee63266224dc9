"""A dataset from a model's log, to train its next version on."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field, field_validator
from sqlalchemy import Connection

from fagtb.errors import InputError, show
from fagtb.model.card import Card
from service.access.events import record_event
from service.access.guard import Actor, requires
from service.datasets.logged_ids import Digests, remember_ids
from service.datasets.offload import offload
from service.datasets.reading import describe_stored
from service.datasets.schemas import Dataset
from service.datasets.store import add_dataset
from service.log.erasures import erased_marks
from service.log.query.listing import Selection
from service.log.query.scope import resolve_scope
from service.log.rows import id_digest, short_digests
from service.log.schemas import LogQuery
from service.platform.clock import to_micros
from service.platform.context import Platform
from service.platform.exceptions import Conflict, NotFound, Unavailable
from service.platform.scratch import scratch_folder
from service.registry.deployments import current_deployment
from service.registry.model import Model
from service.registry.store import lock_model
from service.registry.versions import get_stored_model, version_numbers
from service.web.queries import Moment
from service.web.routing import CurrentPlatform, ModelName, RequestBody, VersionNumber, new_router

router = new_router("datasets")


class LogWindow(RequestBody):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"model": "income", "since": "2025-01-01"}]}
    )

    model: ModelName
    since: Moment | None = Field(None, description="The first decision time to include.")
    until: Moment | None = Field(None, description="The first decision time to leave out.")
    like: VersionNumber | None = Field(
        None, description="The version whose columns it has; by default the live or the last one."
    )
    name: str | None = Field(None, description="The dataset's.")

    @field_validator("since", "until", mode="wrap")
    @classmethod
    def _is_text(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        if given is not None and not isinstance(given, str):
            raise ValueError(f"expected a date or a time as text, got {show(given)}")
        return None if given is None else validate(given)


# Whoever can train on a dataset can read its rows, so this needs the right to read the log too.
@router.post(
    "/datasets/from-log", status_code=201, dependencies=[requires("train"), requires("audit")]
)
def dataset_from_log(body: LogWindow, platform: CurrentPlatform, actor: Actor) -> Dataset:
    """The logged rows that have an outcome, with the columns of the version's training file."""
    with scratch_folder() as folder:
        return _make_dataset(platform, body, actor, folder / "rows.parquet")


def _make_dataset(platform: Platform, window: LogWindow, actor: str, path: Path) -> Dataset:
    from fagtb.tables.writer import write_table
    from service.log.export import read_rows
    from service.log.training_rows import TrainingColumns, outcome_warnings

    query = LogQuery.model_construct(since=window.since, until=window.until, labeled=True)
    since, until = (to_micros(time) if time else None for time in (window.since, window.until))
    with platform.database.read() as connection:
        selection = Selection(connection, window.model, query)
        selection.end_now(connection)
        model = selection.model
        columns = TrainingColumns(connection, model, _card(connection, model, window.like))
        scope = resolve_scope(connection, model, since=since, until=until)
        warnings = list(outcome_warnings(connection, scope))
        erased = erased_marks(connection, model.id)
    digests: list[Digests] = []
    unlogged = rows_read = 0

    def batches() -> Iterator[Any]:
        nonlocal unlogged, rows_read
        for rows, cohorts in read_rows(platform.database, selection, len(columns.schema)):
            usable = [row for row in rows if row.features]
            unlogged, rows_read = unlogged + len(rows) - len(usable), rows_read + len(rows)
            platform.settings.table_limits.check_rows(rows_read - unlogged)
            if usable:
                digests.append(short_digests(id_digest(row.prediction_id) for row in usable))
                yield columns.batch(usable, cohorts)

    write_table(batches(), columns.schema, path, "parquet")
    without_inputs = f"{unlogged:,} rows were logged without their inputs"
    if not digests:
        cause = without_inputs if unlogged else "no row there has an outcome"
        raise InputError(f"the log of {show(model.name)} has nothing to train on: {cause}")
    warnings += [*columns.warnings(), *[f"{without_inputs}, and were left out"] * bool(unlogged)]
    contents = offload(describe_stored, path, columns.read_as, warnings)

    def record(connection: Connection, dataset_id: str) -> None:
        # An erasure that comes after this lock will find the dataset; one before it must be seen.
        lock_model(connection, model.id)
        held, newly = np.concatenate(digests), erased_marks(connection, model.id) - erased
        if np.isin(short_digests(digest for digest, _ in newly), held).any():
            raise Unavailable("a row was erased while the dataset was being made; retry")
        remember_ids(connection, model.id, dataset_id, held)
        detail = {"model": model.name, "rows": len(held)}
        record_event(connection, actor, "dataset.made_from_log", dataset_id, **detail)

    return add_dataset(platform, path, path, window.name or f"{model.name} log", contents, record)


def _card(connection: Connection, model: Model, like: int | None) -> Card | None:
    if model.kind == "external" and like is None:
        if not model.declared_features:
            raise Conflict(
                f"{show(model.name)} logs no inputs; declare them with `features`", kind="no-inputs"
            )
        return None
    number = like or current_deployment(connection, model).live
    try:
        return get_stored_model(
            connection, model, number or max(version_numbers(connection, model))
        ).card
    except NotFound as error:
        raise InputError(f"like: {error}") from None
