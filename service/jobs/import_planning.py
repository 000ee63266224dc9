"""Accepting an import. The API stores the file, and never opens it."""

from dataclasses import replace
from typing import Any

from sqlalchemy import select

from fagtb.errors import InputError, LimitError
from fagtb.training.spec import TrainingSpec, settings_like
from service.datasets.offload import offload
from service.datasets.store import StoredDataset
from service.jobs.import_check import check_rows
from service.jobs.import_schemas import GOAL_PARAMS, ImportRequest
from service.jobs.planning import check_baseline, check_joining, training_files
from service.jobs.schemas import Job
from service.jobs.store import Json, NewJob
from service.jobs.submission import submit
from service.jobs.tables import jobs
from service.platform.blobs import file_sha256
from service.platform.context import Platform
from service.platform.exceptions import NotFound, ServiceError
from service.platform.ids import new_id
from service.registry.versions import get_version
from service.web.bodies import Upload


def submit_import(
    platform: Platform, request: ImportRequest, upload: Upload | None, key: str | None, actor: str
) -> Job:
    if (upload is None) == (request.from_version is None):
        raise InputError("send either the multipart field `file`, or `from_version` in spec")
    if upload is None:
        return submit(platform, request, _plan_cut_off, key, actor)
    stored = {"key": f"uploads/{new_id()}", "sha256": file_sha256(upload.path)}

    def plan_file(platform: Platform, request: ImportRequest) -> NewJob:
        job, _ = _plan(platform, request)
        platform.blobs.put_file(stored["key"], upload.path)
        return replace(job, plan=job.plan | {"upload": stored})

    try:
        job = submit(platform, request, plan_file, key, actor, file_sha256=stored["sha256"])
    except (InputError, ServiceError):
        platform.blobs.delete(stored["key"])
        raise
    if key:
        with platform.database.read() as connection:
            plan = connection.scalar(select(jobs.c.plan).filter_by(id=job.id))
        # A retry that raced the first request has stored the file again.
        if not plan or plan["upload"] != stored:
            platform.blobs.delete(stored["key"])
    return job


def _plan(platform: Platform, request: ImportRequest) -> tuple[NewJob, StoredDataset]:
    request.check_task()
    request.checked_params()
    unchosen = request.spec.model_copy(update={"features": None})
    try:
        with training_files(platform, request.dataset, None) as (datasets, paths):
            checked = offload(check_rows, paths[0], unchosen, platform.settings.max_groups)
    except LimitError as error:
        raise InputError(str(error)) from None
    spec, negative_label, warnings = checked
    definition, differences = check_joining(platform, request, spec, negative_label)
    warnings += differences
    if request.baseline is not None and request.from_version is None:
        warnings += check_baseline(platform, request.model, request.baseline, None, datasets)
    plan = {
        "spec": spec.model_dump(mode="json"),
        "own": 0,
        "definition": definition.model_dump(),
        "data_hash": datasets[0].description.sha256,
    }
    implied = {"dataset": request.dataset}
    job = NewJob("import", plan, warnings=warnings, outcome={"candidates": []}, implied=implied)
    return job, datasets[0]


def _plan_cut_off(platform: Platform, request: ImportRequest) -> NewJob:
    assert request.from_version is not None
    try:
        version = get_version(platform, request.model, request.from_version).model_dump()
    except NotFound as error:
        raise InputError(f"from_version: {error}") from None
    if others := request.params.keys() - GOAL_PARAMS:
        raise InputError(f"params.{min(others)}: nothing is trained, so it cannot apply")
    with platform.database.read() as connection:
        made_by = connection.execute(select(jobs).filter_by(id=version["job"])).first()
    judged_on = (made_by.test_dataset_id or made_by.dataset_id) if made_by else version["dataset"]
    stated = request.model_dump(mode="json", exclude_unset=True)
    fields = settings_like(version["settings"], stated)
    del fields["features"]
    job, dataset = _plan(platform, ImportRequest(**{"dataset": judged_on} | fields))

    spec = TrainingSpec(**job.plan["spec"])
    is_own = _was_trained_on(version, dataset, spec)
    warnings = list(job.warnings)
    if request.baseline is not None:
        split = spec if is_own else None
        warnings += check_baseline(platform, request.model, request.baseline, split, [dataset])
    plan: Json = {"held_out_only": is_own}
    if version["training_rows"]:
        plan |= {"dataset": version["dataset"], "data_hash": version["data_hash"]}
    return replace(job, plan=job.plan | plan, warnings=warnings)


def _was_trained_on(version: dict[str, Any], dataset: StoredDataset, spec: TrainingSpec) -> bool:
    """If it was, only the rows that it held out may judge it."""
    if version["data_hash"] != dataset.description.sha256 or not version["training_rows"]:
        return False
    used = version["training_rows"] + version.get("unlabeled_rows", 0)
    if (
        used >= dataset.description.rows
        or TrainingSpec(**version["settings"]).split_by != spec.split_by
    ):
        raise InputError(
            f"dataset: version {version['version']} was trained on these rows, and those that it "
            "held out cannot be told apart; give a dataset that it has not seen"
        )
    return True
