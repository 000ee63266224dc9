"""Adding, reading, ending and removing jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, delete, insert, null, or_, select, update

from fagtb.errors import show
from service.access.events import record_event
from service.jobs.heartbeat import live_workers
from service.jobs.schemas import Candidate, Job, JobKind, JobStatus
from service.jobs.tables import UNFINISHED, jobs, units
from service.platform import clock
from service.platform.cleanup import clean_up_files, delete_files_later
from service.platform.context import Platform
from service.platform.exceptions import Conflict, NotFound
from service.platform.ids import new_id
from service.registry.versions import files_of
from service.web.paging import Page, PageRequest, fetch_page

Json = dict[str, Any]

ADDING_VERSIONS = ("training", "import")


@dataclass(frozen=True)
class NewJob:
    """A request that has passed its checks. `plan` is what workers go by.

    `implied` holds the datasets that it uses, whether or not the request names them.
    """

    kind: JobKind
    plan: Json
    unit_count: int = 1
    version: int | None = None
    warnings: Sequence[str] = ()
    outcome: Json = field(default_factory=dict)
    implied: Json = field(default_factory=dict)


def add_job(connection: Connection, job: NewJob, request: Json, actor: str) -> str:
    """Workers find the job in these tables, so there is no second step that could be lost."""
    job_id = new_id()
    connection.execute(
        insert(jobs).values(
            id=job_id,
            kind=job.kind,
            status="queued",
            model=request["model"],
            dataset_id=request["dataset"],
            test_dataset_id=request.get("test_dataset"),
            request=request,
            plan=job.plan,
            actor=actor,
            warnings=list(job.warnings),
            version=job.version,
            outcome=job.outcome,
            created_at=clock.now(),
        )
    )
    connection.execute(
        insert(units).values(job_id=job_id, status="queued", progress=0.0, workers_lost=0),
        [{"id": f"{job_id}-{at:03}", "position": at} for at in range(job.unit_count)],
    )
    return job_id


def job_row(connection: Connection, job_id: str, *, lock: bool = False) -> Any:
    """Whatever changes a job's state locks its row first, so such changes come one at a time."""
    query = select(jobs).where(jobs.c.id == job_id)
    row = connection.execute(query.with_for_update() if lock else query).first()
    if row is None:
        raise NotFound(f"there is no job with the id {show(job_id)}")
    return row


def end_job(connection: Connection, job: Any, status: JobStatus, **changes: Any) -> None:
    """Finish a locked job. Unless it succeeded, its work stops and its files are deleted."""
    own = update(units).where(units.c.job_id == job.id).values(result=null())
    if status == "succeeded":
        connection.execute(own)
    else:
        for unit_id in connection.scalars(own.values(status="dropped").returning(units.c.id)).all():
            delete_files_later(
                connection, files_of(unit_id) if job.kind in ADDING_VERSIONS else results_of(job.id)
            )
    if upload := job.plan.get("upload"):
        delete_files_later(connection, upload["key"])
    ending = update(jobs).where(jobs.c.id == job.id)
    connection.execute(ending.values(status=status, finished_at=clock.now(), **changes))


def unfinished_job_using(connection: Connection, dataset_id: str) -> str | None:
    uses = or_(jobs.c.dataset_id == dataset_id, jobs.c.test_dataset_id == dataset_id)
    job: str | None = connection.scalar(
        select(jobs.c.id).where(jobs.c.status.in_(UNFINISHED), uses)
    )
    return job


def cancel_jobs_of(connection: Connection, model: str, actor: str) -> bool:
    """Cancel a model's unfinished jobs, and say whether it had any."""
    unfinished = select(jobs).where(jobs.c.model == model, jobs.c.status.in_(UNFINISHED))
    found = connection.execute(unfinished.order_by(jobs.c.id).with_for_update()).all()
    for job in found:
        end_job(connection, job, "canceled", warnings=[*job.warnings, "its model was deleted"])
        record_event(connection, actor, "job.canceled", job.id)
    return bool(found)


def results_of(job_id: str) -> str:
    return f"scores/{job_id}"


def get_job(platform: Platform, job_id: str) -> Job:
    with platform.database.read() as connection:
        return describe_job(platform, connection, job_row(connection, job_id))


def job_with_result(platform: Platform, job_id: str) -> Any:
    with platform.database.read() as connection:
        job = job_row(connection, job_id)
    if job.kind in ADDING_VERSIONS and not job.outcome.get("candidates"):
        raise NotFound("only a scoring job, a comparison or a frontier has a result to download")
    if job.status != "succeeded":
        raise Conflict(f"the job has no result: its status is {job.status}", kind="no-result")
    return job


def list_jobs(
    platform: Platform, paging: PageRequest, model: str | None, status: JobStatus | None
) -> Page[Job]:
    filters = {"model": model, "status": status}
    query = select(jobs).filter_by(**{name: value for name, value in filters.items() if value})
    with platform.database.read() as connection:
        return fetch_page(
            connection,
            query,
            [jobs.c.id],
            paging,
            lambda row: describe_job(platform, connection, row),
            descending=True,
        )


def cancel_job(platform: Platform, job_id: str, actor: str) -> Job:
    with platform.database.write() as connection:
        job = job_row(connection, job_id, lock=True)
        if job.status in UNFINISHED:
            end_job(connection, job, "canceled")
            record_event(connection, actor, "job.canceled", job_id)
        elif job.status != "canceled":
            raise Conflict(f"the job has already {job.status}", kind="job-finished")
    return get_job(platform, job_id)


def delete_job(platform: Platform, job_id: str, actor: str) -> None:
    with platform.database.write() as connection:
        job = job_row(connection, job_id, lock=True)
        if job.status in UNFINISHED:
            raise Conflict(f"the job is {job.status}; cancel it first", kind="job-unfinished")
        connection.execute(delete(jobs).where(jobs.c.id == job_id))
        delete_files_later(connection, results_of(job_id))
        record_event(connection, actor, "job.deleted", job_id)
    clean_up_files(platform)


def describe_job(platform: Platform, connection: Connection, job: Any) -> Job:
    query = select(units.c.progress, units.c.workers_lost).where(units.c.job_id == job.id)
    progress, lost = zip(*connection.execute(query.order_by(units.c.position)), strict=True)
    candidates = [
        Candidate(**candidate, progress=progress[position])
        for position, candidate in enumerate(job.outcome.get("candidates", ()))
    ]
    result = job.outcome.get("result")
    result = result and result | {"url": platform.settings.root_path + result["url"]}
    return Job(
        **job.outcome | {"candidates": candidates, "result": result},
        id=job.id,
        kind=job.kind,
        status=job.status,
        progress=sum(progress) / len(progress),
        error=job.error,
        warnings=job.warnings,
        model=job.model,
        version=job.version,
        dataset=job.dataset_id,
        request=job.request,
        waiting_for_worker=job.status in UNFINISHED and not live_workers(connection),
        workers_lost=sum(lost),
        created_at=clock.rfc3339(job.created_at),
        started_at=job.started_at and clock.rfc3339(job.started_at),
        finished_at=job.finished_at and clock.rfc3339(job.finished_at),
    )
