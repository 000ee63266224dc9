"""From a training request to the fits that it needs. Whatever can be refused is refused here."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sqlalchemy import Connection, select

from fagtb.errors import InputError, LimitError, show
from fagtb.model.features import Feature
from fagtb.training.roles import resolve, without_inputs
from fagtb.training.spec import TrainingSpec, frontier_specs, settings_like
from fagtb.values import Label, column_key
from service.datasets.offload import offload
from service.datasets.reading import check_job
from service.datasets.store import StoredDataset
from service.jobs.record import describe_dataset
from service.jobs.schemas import TrainingRequest, VersionRequest
from service.jobs.scoring import input_columns
from service.jobs.store import ADDING_VERSIONS, Json, NewJob
from service.jobs.submission import requested_dataset
from service.jobs.tables import UNFINISHED, jobs
from service.platform.context import Platform
from service.platform.exceptions import NotFound
from service.platform.settings import Settings
from service.registry.deployments import current_deployment
from service.registry.model import Model, merged_definition
from service.registry.schemas import Definition
from service.registry.store import check_joinable, find_model
from service.registry.versions import definition_of, get_stored_model, get_version, version_numbers

_PARAMETER_LIMITS = {
    "n_estimators": "max_estimators",
    "adversary_warm_start": "max_estimators",
    "num_leaves": "max_leaves",
    "adversary_steps": "max_adversary_steps",
}


def plan_training(platform: Platform, request: TrainingRequest) -> NewJob:
    settings = platform.settings
    if request.like is not None:
        request = _filled_from(platform, request, request.like)
    try:
        _check_limits(request, settings)
        with training_files(platform, request.dataset, request.test_dataset) as (datasets, paths):
            checked = offload(check_job, paths, request.spec, settings.max_groups)
    except LimitError as error:
        # It is the job that asks too much, not its body that is too large.
        raise InputError(str(error)) from None
    spec, negative_label, warnings = checked
    definition, differences = check_joining(platform, request, spec, negative_label)
    warnings += differences
    if request.baseline is not None:
        warnings += check_baseline(platform, request.model, request.baseline, spec, datasets)

    params = spec.trainer.within_leaves(spec.params, most := settings.max_leaves)
    if params != spec.params:
        warnings.append(
            f"trees are held to {most:,} leaves (FAGTB_MAX_LEAVES), fewer than max_depth allows"
        )
    specs, own = _fits(spec.with_params(params), request.frontier)
    if request.frontier_without and not request.frontier and spec.constrained:
        specs.append(specs[0].unconstrained())
    # The candidates that lack inputs have the job's own goal, and the plain model stays last.
    columns = [column.name for column in datasets[0].description.columns]
    omitted = [
        [resolve(name, columns, "frontier_without: column") for name in names]
        for names in request.frontier_without
    ]
    candidates = list(map(_candidate, specs))
    candidates[-1:-1] = [candidates[own] | {"without": names} for names in omitted]
    is_last = own == len(specs) - 1
    specs[-1:-1] = [without_inputs(specs[own], names, columns) for names in omitted]
    own += len(omitted) * is_last
    roles = (
        ("Trained on", "Judged on") if datasets[1:] else ("Training and held-out rows are from",)
    )
    return NewJob(
        "training",
        {
            "specs": [fit.model_dump(mode="json") for fit in specs],
            "own": own,
            "definition": definition.model_dump(),
            "data_hash": datasets[0].description.sha256,
            "datasets": [
                describe_dataset(d.description, r) for d, r in zip(datasets, roles, strict=True)
            ],
            "warnings": warnings,
        },
        unit_count=len(specs),
        warnings=warnings,
        outcome={"candidates": candidates if len(specs) > 1 else []},
        implied=request.model_dump(include={"dataset", "test_dataset"}, exclude_none=True),
    )


def check_joining(
    platform: Platform, request: VersionRequest, spec: TrainingSpec, negative_label: Label | None
) -> tuple[Definition, list[str]]:
    """What a checked job's version would bring to its model, and warnings."""
    definition = definition_of(spec.model_dump() | {"negative_label": negative_label})
    with platform.database.read() as connection:
        _check_definition(connection, request.model, definition)
        return definition, other_label_warnings(connection, request.model, spec.label)


def _filled_from(platform: Platform, request: TrainingRequest, number: int) -> TrainingRequest:
    try:
        version = get_version(platform, request.model, number).model_dump()
    except NotFound as error:
        raise InputError(f"like: {error}") from None
    with platform.database.read() as connection:
        tested = connection.scalar(select(jobs.c.test_dataset_id).filter_by(id=version["job"]))
    stated = request.model_dump(mode="json", exclude_unset=True)
    datasets = {"dataset": version["dataset"], "test_dataset": tested}
    return TrainingRequest(**datasets | settings_like(version["settings"], stated))


def check_baseline(
    platform: Platform,
    name: str,
    number: int,
    spec: TrainingSpec | None,
    datasets: list[StoredDataset],
) -> list[str]:
    """It must be able to score the job's rows. Returns a warning if it may have learnt them.

    `spec` decides which rows are held out; without it, all of them judge.
    """
    try:
        version = get_version(platform, name, number).model_dump()
        for dataset in datasets:
            input_columns(
                list(map(Feature.from_json, version["input_schema"])), dataset.description
            )
    except (NotFound, InputError) as error:
        raise InputError(f"baseline: {error}") from None
    judged = datasets[-1].description
    if version["data_hash"] != judged.sha256 or not version["training_rows"]:
        return []
    held_some_out = version["training_rows"] + version.get("unlabeled_rows", 0) < judged.rows
    earlier = TrainingSpec(**version["settings"])
    if spec and len(datasets) == 1 and held_some_out and earlier.split_by == spec.split_by:
        return []
    return [
        f"version {number} was trained on some of the rows that it is compared on, so its figures "
        "are optimistic; give a test_dataset that neither version has seen"
    ]


def other_label_warnings(connection: Connection, name: str, label: str) -> list[str]:
    """Whether the model's live or latest version predicts another column."""
    model = find_model(connection, name)
    if model is None:
        return []
    live = current_deployment(connection, model).live
    for number in filter(None, [live, *version_numbers(connection, model)[-1:]]):
        other = get_stored_model(connection, model, number).card["label"]
        if column_key(other) != column_key(label):
            return [
                f"the label column is {show(label)}, but version {number} of this model predicts "
                f"{show(other)}; they share one log, so use another name for another outcome"
            ]
    return []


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
    params = request.checked_params()
    for name, limit in _PARAMETER_LIMITS.items():
        value = params.get(name)
        if value is not None and value > getattr(settings, limit):
            raise settings.exceeded(limit, f"params.{name} is {value:,}")
    goals = frontier_specs(request)[:-1] if request.frontier is True else request.frontier or []
    if (count := len(goals) + len(request.frontier_without)) > settings.max_frontier_goals:
        raise settings.exceeded("max_frontier_goals", f"frontier has {count:,} goals")


def _check_definition(connection: Connection, name: str, definition: Definition) -> None:
    """The labels and bins must agree with the model's, and with those of jobs still to finish."""
    check_joinable(connection, name, "trained", definition)
    ahead = select(jobs.c.plan).where(
        jobs.c.status.in_(UNFINISHED), jobs.c.kind.in_(ADDING_VERSIONS), jobs.c.model == name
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
    if goals and spec.params.get(spec.trainer.frontier(spec.params).parameter) is None:
        return specs, 0
    points, own = list(map(_candidate, specs)), _candidate(spec)
    return (specs, points.index(own)) if own in points else ([spec, *specs], 0)


def _candidate(spec: TrainingSpec) -> Json:
    return {"goal": spec.trainer.frontier_point(spec.params), "constrained": spec.constrained}
