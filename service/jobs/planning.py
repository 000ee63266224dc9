"""From a training request to the fits that it needs. Whatever can be refused is refused here."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sqlalchemy import Connection, select

from fagtb.boosting.params import BoostingParams
from fagtb.errors import InputError, LimitError
from fagtb.training.spec import TrainingSpec, estimator_params, frontier_specs, validated_params
from service.datasets.offload import offload
from service.datasets.store import StoredDataset
from service.jobs.schemas import TrainingRequest
from service.jobs.store import Json, NewJob
from service.jobs.submission import requested_dataset
from service.jobs.tables import UNFINISHED, jobs
from service.platform.context import Platform
from service.platform.settings import Settings
from service.registry.model import Model, merged_definition
from service.registry.schemas import Definition
from service.registry.store import check_joinable
from service.registry.versions import definition_of

_PARAMETER_LIMITS = {
    "n_estimators": "max_estimators",
    "adversary_warm_start": "max_estimators",
    "num_leaves": "max_leaves",
    "adversary_steps": "max_adversary_steps",
}
_GOAL_NAMES = ("min_ratio", "max_gap", "covariance_threshold")


def plan_training(platform: Platform, request: TrainingRequest) -> NewJob:
    settings = platform.settings
    try:
        _check_limits(request, settings)
        with training_files(platform, request.dataset, request.test_dataset) as (datasets, paths):
            checked = offload(
                "check_job",
                paths=paths,
                spec=request.spec.model_dump(mode="json"),
                max_groups=settings.max_groups,
            )
    except LimitError as error:
        # It is the job that asks too much, not its body that is too large.
        raise InputError(str(error)) from None
    definition = definition_of(checked["spec"] | {"negative_label": checked["negative_label"]})
    with platform.database.read() as connection:
        _check_definition(connection, request.model, definition)

    spec, warnings = _within_leaves(TrainingSpec(**checked["spec"]), settings.max_leaves)
    specs, own = _fits(spec, request.frontier)
    candidates = [{"goal": _goal(fit), "constrained": fit.constrained} for fit in specs]
    return NewJob(
        "training",
        {
            "specs": [fit.model_dump(mode="json") for fit in specs],
            "own": own,
            "definition": definition.model_dump(),
            "data_hash": datasets[0].description.sha256,
        },
        unit_count=len(specs),
        warnings=checked["warnings"] + warnings,
        outcome={"candidates": candidates if request.frontier else []},
    )


@contextmanager
def training_files(
    platform: Platform, dataset_id: str, test_dataset_id: str | None
) -> Iterator[tuple[list[StoredDataset], list[str]]]:
    """The training dataset and the test dataset, if there is one, with paths to read them from."""
    with platform.database.read() as connection:
        datasets = [requested_dataset(connection, "dataset", dataset_id)]
        if test_dataset_id is not None:
            datasets.append(requested_dataset(connection, "test_dataset", test_dataset_id))
    with ExitStack() as stack:
        paths = [stack.enter_context(dataset.local_file(platform.blobs)) for dataset in datasets]
        yield datasets, [str(path) for path in paths]


def _check_limits(request: TrainingRequest, settings: Settings) -> None:
    params = validated_params(request.algorithm, estimator_params(request))
    for name, limit in _PARAMETER_LIMITS.items():
        value = getattr(params, name, None)
        if value is not None and value > getattr(settings, limit):
            raise settings.exceeded(limit, f"params.{name} is {value:,}")
    goals = frontier_specs(request)[:-1] if request.frontier is True else request.frontier or []
    if len(goals) > settings.max_frontier_goals:
        raise settings.exceeded("max_frontier_goals", f"frontier has {len(goals):,} goals")


def _within_leaves(spec: TrainingSpec, most: int) -> tuple[TrainingSpec, list[str]]:
    """A depth alone lets a tree have as many leaves as fit in it."""
    params = validated_params(spec.algorithm, spec.params)
    if not isinstance(params, BoostingParams) or params.num_leaves:
        return spec, []
    if 2 ** (params.max_depth or 0) <= most:
        return spec, []
    warning = f"trees are held to {most:,} leaves (FAGTB_MAX_LEAVES), fewer than max_depth allows"
    return spec.with_params(spec.params | {"num_leaves": most}), [warning]


def _check_definition(connection: Connection, name: str, definition: Definition) -> None:
    """The labels and bins must agree with the model's, and with those of jobs still to finish."""
    check_joinable(connection, name, "trained", definition)
    ahead = select(jobs.c.plan).where(
        jobs.c.status.in_(UNFINISHED), jobs.c.kind == "training", jobs.c.model == name
    )
    for plan in connection.scalars(ahead):
        merged_definition(
            Model(0, name, "trained", Definition(**plan["definition"]), 0), definition
        )


def _fits(
    spec: TrainingSpec, frontier: bool | list[float] | None
) -> tuple[list[TrainingSpec], int]:
    """The fits in version order, and the position of the one for the job's own goal."""
    if not frontier:
        return [spec], 0
    goals = None if frontier is True else frontier
    specs = frontier_specs(spec, goals)
    if goals and all(spec.params.get(name) is None for name in _GOAL_NAMES):
        return specs, 0
    points = [(_goal(each), each.constrained) for each in specs]
    own = (_goal(spec), spec.constrained)
    return (specs, points.index(own)) if own in points else ([spec, *specs], 0)


def _goal(spec: TrainingSpec) -> Json | None:
    params = validated_params(spec.algorithm, spec.params)
    stated = (params.goal or {}) if isinstance(params, BoostingParams) else params.model_dump()
    return {name: stated[name] for name in _GOAL_NAMES if stated.get(name) is not None} or None
