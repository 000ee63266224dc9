"""A worker's side of an import: a child checks the file, and the model is then judged here."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from fagtb.errors import InputError
from fagtb.importing.options import Foreign
from fagtb.model.archive import SavedModel, read_model
from fagtb.model.card import Goal, Origin
from fagtb.model.task import Regression
from fagtb.training.spec import TrainingSpec
from service.jobs.import_schemas import GOAL_PARAMS, ImportRequest
from service.jobs.lease import Lease
from service.jobs.planning import training_files
from service.jobs.store import Json
from service.platform.context import Platform
from service.platform.scratch import scratch_folder
from service.platform.settings import Settings
from service.registry.versions import load_version, store_model

# The cap counts processor time, of which a child on a busy machine gets only a share.
_PATIENCE, _START_SECONDS = 10, 120


def import_unit(platform: Platform, lease: Lease) -> Json:
    from fagtb.importing.evaluation import Judging, evaluate_foreign, with_history
    from fagtb.training.describing import Baseline

    job = lease.job
    asked = {name: v for name, v in job.request.items() if name in ImportRequest.model_fields}
    request, spec = ImportRequest(**asked), TrainingSpec(**job.plan["spec"])

    def version(number: int) -> Any:
        return lease.with_retries(lambda: load_version(platform, job.model, number))

    with lease.opened(partial(training_files, platform, job.dataset_id, None)) as (datasets, paths):
        origin: Origin
        if request.from_version is None:
            foreign = _checked_file(platform, lease, request, paths[0])
            origin = {"format": foreign.format, "sha256": job.plan["upload"]["sha256"]}
            read_as = foreign.model.read_as or datasets[0].description.read_as
            foreign = replace(foreign, model=replace(foreign.model, read_as=read_as))
            spec = _inherited(spec, request, foreign.model)
        else:
            earlier = version(request.from_version)
            foreign = Foreign("version", earlier, earlier.card["parity"])
            origin = {"format": "version", "version": request.from_version}
        judging = Judging(
            _with_cut_off(spec, request),
            _goal(spec, request, foreign.model),
            request.threshold,
            request.selection_rate,
            Baseline(request.baseline, version(request.baseline)) if request.baseline else None,
            held_out_only=job.plan.get("held_out_only", False),
            is_unsure=request.from_version is request.positive_class is None,
        )
        model = evaluate_foreign(foreign, paths[0], judging, lease.report)
    if request.from_version is not None:
        model = with_history(model, earlier.card)
    model.card["origin"] = origin
    return asdict(lease.with_retries(lambda: store_model(platform, lease.unit_id, model)))


def _inherited(spec: TrainingSpec, request: ImportRequest, model: SavedModel) -> TrainingSpec:
    """A `.fagtb` file brings the settings that the request leaves unsaid."""
    own: Json = {}
    if model.card is not None:
        settings = model.card["settings"]
        own = {name: settings[name] for name in ("reason_codes", "payoffs") if name in settings}
        if not request.params:
            own |= {"algorithm": settings.get("algorithm"), "params": settings.get("params")}
    elif model.estimator is not None:
        params = model.estimator["params"]
        kept = (*GOAL_PARAMS, "adversary_weight")
        own = {"params": {name: params[name] for name in kept if name in params}}
    if isinstance(task := model.task, Regression):
        own |= {"lower_is_better": task.lower_is_better, "exposure": task.exposure}
    unsaid = {name: value for name, value in own.items() if name not in request.model_fields_set}
    try:
        spec = TrainingSpec(**spec.model_dump() | unsaid)
        spec.check_task()
        spec.checked_params()
    except ValueError as error:
        raise InputError(f"the file's own settings cannot be read: {str(error)[:300]}") from None
    return spec


def _goal(spec: TrainingSpec, request: ImportRequest, model: SavedModel) -> Goal | None:
    """A model from elsewhere has a goal only if the request gives it one."""
    if not request.params and model.card is not None:
        return model.card["goal"]
    return spec.trainer.goal(spec.params) if request.params or model.estimator else None


def _with_cut_off(spec: TrainingSpec, request: ImportRequest) -> TrainingSpec:
    """So that a job which is `like` this version aims at the same cut-off."""
    stated = request.model_dump(include={"threshold", "selection_rate"})
    if any(stated.values()) and stated.keys() <= spec.trainer.params.model_fields.keys():
        return spec.with_params(spec.params | stated)
    return spec


def _checked_file(
    platform: Platform, lease: Lease, request: ImportRequest, dataset: str
) -> Foreign:
    settings, upload, definition = (
        platform.settings,
        lease.job.plan["upload"],
        lease.job.plan["definition"],
    )
    fetch = partial(platform.blobs.local_file, upload["key"], upload["sha256"])
    with lease.opened(fetch) as stored, scratch_folder() as folder:
        # Messages call the file by this name.
        (file := folder / "the file").symlink_to(stored.resolve())
        labels = [definition["positive_label"], *definition["negative_labels"]]
        asked = {
            "file": str(file),
            "dataset": dataset,
            "labels": labels if len(labels) > 1 else None,
            "options": request.options.model_dump(),
            "seconds": settings.max_model_check_seconds,
            "bytes": settings.max_model_check_bytes,
        }
        (folder / "request.json").write_text(json.dumps(asked))
        report = _run_child(folder, settings, lease)
        model = read_model(folder / "model.fagtb")
    return Foreign(report["format"], model, report["parity"], report["warnings"])


def _run_child(folder: Path, settings: Settings, lease: Lease) -> Json:
    command = [sys.executable, "-m", "service.jobs.import_check", str(folder)]
    # The child needs none of the service's secrets.
    environment = {
        n: v for n, v in os.environ.items() if not n.startswith(("FAGTB_", "AWS_", "PG"))
    }
    environment |= dict.fromkeys(
        ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MALLOC_ARENA_MAX"), "1"
    )
    deadline = time.monotonic() + _START_SECONDS + _PATIENCE * settings.max_model_check_seconds
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, env=environment, stdin=quiet, stdout=quiet, stderr=quiet
    ) as child:
        try:
            while child.poll() is None and time.monotonic() < deadline:
                lease.report(0.1)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0.5)
            status = child.returncode
        finally:
            child.kill()
    if status in (None, -signal.SIGXCPU):
        raise settings.exceeded(
            "max_model_check_seconds", "checking the model took too many seconds"
        )
    if status:
        raise InputError(
            "the model crashed the process that checked it; it is damaged, or needs more memory "
            "than FAGTB_MAX_MODEL_CHECK_BYTES allows"
        )
    report: Json = json.loads((folder / "report.json").read_bytes())
    if report.get("out_of_memory"):
        raise settings.exceeded("max_model_check_bytes", "the model needs too many bytes of memory")
    if "error" in report:
        raise InputError(report["error"])
    return report
