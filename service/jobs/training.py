"""A worker's side of a training job: one fit, and the versions once every fit is in."""

from dataclasses import asdict
from functools import partial
from typing import Any

from sqlalchemy import Connection

from fagtb.model.archive import EvaluatedModel
from fagtb.model.card import HELD_BACK, Evaluation
from fagtb.training.spec import TrainingSpec
from service.jobs.lease import Lease
from service.jobs.planning import other_label_warnings, training_files
from service.jobs.store import Json
from service.log.cohorts import pin_values
from service.platform.context import Platform
from service.registry.deployments import current_deployment, deploy
from service.registry.model import Model
from service.registry.schemas import Deployment
from service.registry.versions import StoredModel, load_version, register_version, store_model

_JOB_FIELDS = ("goal_status", "goal_summary", "unchecked_groups")
_CANDIDATE_FIELDS = (
    *_JOB_FIELDS,
    "metrics",
    "goal_figures",
    "goal_met",
    "goal_verdict",
    "single_decision",
)
# The plain model of the frontier that this worker is on, with which its candidates are compared.
_plain_models: dict[str, EvaluatedModel] = {}


def fit_unit(platform: Platform, lease: Lease) -> Json:
    from fagtb.training.pipeline import Baseline, train_model

    job = lease.job
    specs = [TrainingSpec(**fields) for fields in job.plan["specs"]]
    if threads := platform.settings.training_threads:
        specs = [s.with_params(s.trainer.within_threads(s.params, threads)) for s in specs]
    baseline = None
    if (number := job.request.get("baseline")) is not None:
        baseline = Baseline(
            number, lease.with_retries(lambda: load_version(platform, job.model, number))
        )
    if job.id not in _plain_models:
        _plain_models.clear()

    files = partial(training_files, platform, job.dataset_id, job.test_dataset_id)
    with lease.opened(files) as (datasets, paths):
        train = partial(
            train_model,
            paths[0],
            test_path=paths[1] if len(paths) > 1 else None,
            read_as=datasets[0].description.read_as,
        )
        plain = None
        if len(specs) > 1 and baseline is None:
            if not _plain_models:
                _plain_models[job.id] = train(specs[-1], progress=lambda _: lease.report(0))
            plain = _plain_models[job.id]
            baseline = Baseline("plain", plain)
        if plain is not None and lease.position == len(specs) - 1:
            trained = plain
        else:
            trained = train(specs[lease.position], progress=lease.report, baseline=baseline)
    return asdict(lease.with_retries(lambda: store_model(platform, lease.unit_id, trained)))


def register_fit(
    connection: Connection, name: str, fit: StoredModel, **origin: str
) -> tuple[Model, int]:
    model, number = register_version(connection, name, fit, **origin)
    # The log then spells each group as the training data did.
    pin_values(connection, model.id, (entry["group"] for entry in fit.card["reference"]["groups"]))
    return model, number


def register_fits(connection: Connection, job: Any, results: list[Json]) -> Json:
    """Register every fit in the planned order, and return the changes to the job's row."""
    fits = [StoredModel(**result) for result in results]
    mixed = other_label_warnings(connection, job.model, fits[0].card["label"])
    for fit in fits:
        fit.card["warnings"] = list(dict.fromkeys([*fit.card["warnings"], *job.warnings, *mixed]))
    origin = {
        "job_id": job.id,
        "dataset_id": job.plan.get("dataset", job.dataset_id),
        "data_hash": job.plan["data_hash"],
    }
    registered = [register_fit(connection, job.model, fit, **origin) for fit in fits]
    numbers = [number for _, number in registered]
    card, (model, version) = fits[job.plan["own"]].card, registered[job.plan["own"]]

    refusal = _reason_not_to_deploy(job.request.get("deploy"), card["evaluation"], numbers[0] == 1)
    if job.request.get("keep_live") and (live := current_deployment(connection, model).live):
        refusal = refusal or f"version {live} is; deploy it when you are ready"
    if refusal:
        notes = [f"version {version} is not live, because {refusal}"]
    else:
        notes = _make_live(connection, model, version, job.actor)
    candidates = [
        planned
        | {name: v for name, v in fit.card["evaluation"].items() if name in _CANDIDATE_FIELDS}
        | {"version": number, "fairness_cost": fit.card["fairness_cost"]}
        | {"warnings": fit.card["warnings"]}
        for planned, fit, number in zip(job.outcome["candidates"], fits, numbers, strict=False)
    ]
    standing = {name: v for name, v in card["evaluation"].items() if name in _JOB_FIELDS}
    return {
        "version": version,
        "warnings": list(dict.fromkeys([*card["warnings"], *notes])),
        "outcome": {"deployed": not refusal, "candidates": candidates, **standing},
    }


def _reason_not_to_deploy(asked: object, evaluation: Evaluation, is_first: bool) -> str | None:
    if asked == "unless_missed":
        status = evaluation["goal_status"]
        return f"its goal_status is {status}" if status in HELD_BACK else None
    if asked is not None:
        return None if asked else "the job said `deploy: false`"
    if evaluation.get("task") == "regression" and evaluation["goal_status"] == "trivial":
        return "its goal_status is trivial"
    if evaluation["single_decision"]:
        return "it gives everyone the same decision"
    if evaluation["goal_verdict"] == "breach":
        return "it is clearly short of its goal"
    return None if is_first else "only a model's first version goes live by default"


def _make_live(connection: Connection, model: Model, version: int, actor: str) -> list[str]:
    """The shadow stays. A canary ends, as it was checked against the old live version's inputs."""
    before = current_deployment(connection, model)
    deploy(connection, model, Deployment(live=version, shadow=before.shadow), actor)
    return [f"the canary of version {before.canary.version} has ended"] if before.canary else []
