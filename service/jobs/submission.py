"""Accepting a job: once for each Idempotency-Key, and only if it can run."""

import json
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection

from fagtb.errors import InputError
from service.datasets.store import StoredDataset, find_dataset
from service.jobs.schemas import Job
from service.jobs.store import NewJob, add_job, describe_job, job_row
from service.platform.blobs import sha256_of
from service.platform.context import Platform
from service.platform.exceptions import NotFound
from service.web.idempotency import earlier_answer, remember_answer
from service.web.routing import RequestBody

Request = TypeVar("Request", bound=RequestBody)

_SCOPE = "jobs"


def submit(
    platform: Platform,
    request: Request,
    plan: Callable[[Platform, Request], NewJob],
    key: str | None,
    actor: str,
    **beside: str,
) -> Job:
    """`beside` is whatever else tells one request from another, such as a file's hash."""
    asked = request.model_dump(mode="json", exclude_unset=True) | beside
    fingerprint = sha256_of(json.dumps([type(request).__name__, asked], sort_keys=True).encode())

    def earlier_job(connection: Connection) -> Job | None:
        job_id = earlier_answer(connection, _SCOPE, key, fingerprint)
        if job_id is None:
            return None
        return describe_job(platform, connection, job_row(connection, job_id))

    def add(planned: NewJob, connection: Connection) -> Job:
        if earlier := earlier_job(connection):
            return earlier
        whole = planned.implied | asked
        for field in ("dataset", "test_dataset"):
            if whole.get(field) is not None:
                requested_dataset(connection, field, whole[field], hold=True)
        job_id = add_job(connection, planned, whole, actor)
        remember_answer(connection, _SCOPE, key, fingerprint, job_id)
        return describe_job(platform, connection, job_row(connection, job_id))

    # A retry is not checked again: its dataset may be gone by now.
    with platform.database.read() as connection:
        if earlier := earlier_job(connection):
            return earlier
    return platform.database.transact(partial(add, plan(platform, request)))


def requested_dataset(
    connection: Connection, field: str, dataset_id: str, *, hold: bool = False
) -> StoredDataset:
    try:
        return find_dataset(connection, dataset_id, hold=hold)
    except NotFound as error:
        raise InputError(f"{field}: {error}") from None
