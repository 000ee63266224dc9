from fastapi import Response
from fastapi.responses import HTMLResponse, StreamingResponse

from service.access.guard import Actor, requires
from service.jobs import store
from service.jobs.comparison import plan_comparison
from service.jobs.planning import plan_training
from service.jobs.record import record_page
from service.jobs.schemas import ComparisonRequest, Job, JobStatus, ScoringRequest, TrainingRequest
from service.jobs.scoring import open_result, plan_scoring
from service.jobs.submission import submit
from service.web.idempotency import IdempotencyKey
from service.web.paging import Page, Paging
from service.web.routing import CurrentPlatform, new_router

router = new_router("jobs")
_TRAIN = [requires("train")]
_MEDIA_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}


@router.post("/jobs", status_code=202, dependencies=_TRAIN)
def submit_training(
    body: TrainingRequest,
    platform: CurrentPlatform,
    actor: Actor,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Train a version of a model, or a frontier of them."""
    return submit(platform, body, plan_training, idempotency_key, actor)


@router.post("/jobs/scoring", status_code=202, dependencies=_TRAIN)
def submit_scoring(
    body: ScoringRequest,
    platform: CurrentPlatform,
    actor: Actor,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Score a whole dataset to a file. These scores are not logged."""
    return submit(platform, body, plan_scoring, idempotency_key, actor)


@router.post("/jobs/comparison", status_code=202, dependencies=_TRAIN)
def submit_comparison(
    body: ComparisonRequest,
    platform: CurrentPlatform,
    actor: Actor,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Judge versions of a model on the same rows."""
    return submit(platform, body, plan_comparison, idempotency_key, actor)


@router.get("/jobs", dependencies=_TRAIN)
def list_jobs(
    platform: CurrentPlatform,
    paging: Paging,
    model: str | None = None,
    status: JobStatus | None = None,
) -> Page[Job]:
    """Newest first."""
    return store.list_jobs(platform, paging, model, status)


@router.get("/jobs/{job_id}", dependencies=_TRAIN)
def get_job(job_id: str, platform: CurrentPlatform) -> Job:
    return store.get_job(platform, job_id)


@router.post("/jobs/{job_id}/cancel", dependencies=_TRAIN)
def cancel_job(job_id: str, platform: CurrentPlatform, actor: Actor) -> Job:
    """Once this is answered, the job adds no version and no file."""
    return store.cancel_job(platform, job_id, actor)


@router.get(
    "/jobs/{job_id}/result",
    dependencies=_TRAIN,
    response_class=Response,
    responses={
        200: {"content": {media_type: {} for media_type in (*_MEDIA_TYPES.values(), "text/html")}}
    },
)
def download_scores(job_id: str, platform: CurrentPlatform) -> Response:
    """A scoring job's file, or a comparison's or a frontier's record as one HTML page."""
    job = store.job_with_result(platform, job_id)
    if job.kind != "scoring":
        return HTMLResponse(record_page(platform, job))
    result, chunks = open_result(platform, job)
    headers = {
        "Content-Disposition": f'attachment; filename="scores-{job_id}.{result.format}"',
        "Content-Length": str(result.bytes),
    }
    return StreamingResponse(chunks, media_type=_MEDIA_TYPES[result.format], headers=headers)


@router.delete("/jobs/{job_id}", status_code=204, dependencies=_TRAIN)
def delete_job(job_id: str, platform: CurrentPlatform, actor: Actor) -> None:
    """Remove a finished job and its file of scores. Versions that it trained stay."""
    store.delete_job(platform, job_id, actor)
