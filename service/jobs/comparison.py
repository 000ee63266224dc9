"""Comparison jobs: versions of one model, judged on the same rows."""

from collections.abc import Sequence

from fagtb.errors import InputError, show
from fagtb.model.features import Feature
from fagtb.training.roles import resolve
from fagtb.training.spec import TrainingSpec
from fagtb.values import column_key
from service.jobs.lease import Lease
from service.jobs.planning import training_files
from service.jobs.record import describe_dataset, describe_version
from service.jobs.schemas import ComparisonRequest
from service.jobs.scoring import input_columns
from service.jobs.store import Json, NewJob
from service.jobs.submission import requested_dataset
from service.platform.context import Platform
from service.platform.exceptions import NotFound
from service.registry.versions import get_version, load_version


def plan_comparison(platform: Platform, request: ComparisonRequest) -> NewJob:
    numbers = list(dict.fromkeys(request.versions))
    baseline = request.baseline or numbers[0]
    with platform.database.read() as connection:
        dataset = requested_dataset(connection, "dataset", request.dataset).description
    try:
        cards = {
            n: get_version(platform, request.model, n).model_dump() for n in {baseline, *numbers}
        }
    except NotFound as error:
        raise InputError(str(error)) from None

    latest = max(cards)
    stated = request.model_dump(include={"payoffs", "skip_unlabeled"}, exclude_none=True)
    spec, warnings = TrainingSpec(**cards[latest]["settings"] | stated), []
    for number, card in sorted(cards.items()):
        if column_key(card["label"]) != column_key(spec.label):
            raise InputError(
                f"version {number} predicts the label {show(card['label'])} and version {latest} "
                f"{show(spec.label)}, so they cannot be compared"
            )
        try:
            input_columns(list(map(Feature.from_json, card["input_schema"])), dataset)
        except InputError as error:
            raise InputError(f"version {number}: {error}") from None
        if card["sensitive"] != cards[latest]["sensitive"]:
            warnings.append(
                f"version {number} was trained for other groups; all are judged on those of "
                f"version {latest}"
            )
        if card["data_hash"] == dataset.sha256 and card["training_rows"]:
            warnings.append(
                f"version {number} was trained on this dataset, so its figures are optimistic"
            )
    columns = [column.name for column in dataset.columns]
    spec.check_task()
    needed: dict[str, Sequence[str | None]] = {
        "label": [spec.label],
        "sensitive": spec.group_columns,
        "area": [spec.probabilities.area if spec.probabilities else None],
        "sample_weight": [spec.sample_weight],
        "exposure": [spec.exposure],
    }
    for role, names in needed.items():
        for name in filter(None, names):
            resolve(name, columns, f"{role} column")
    plan = {
        "spec": spec.model_dump(mode="json"),
        "versions": numbers,
        "baseline": baseline,
        "described": [describe_version(cards[number]) for number in numbers],
        "datasets": [describe_dataset(dataset, "Judged on")],
    }
    return NewJob("comparison", plan, warnings=warnings)


def compare_unit(platform: Platform, lease: Lease) -> Json:
    from fagtb.training.alternatives import compare_models

    job, plan = lease.job, lease.job.plan
    numbers = {plan["baseline"], *plan["versions"]}
    models = lease.with_retries(lambda: {n: load_version(platform, job.model, n) for n in numbers})
    with lease.opened(lambda: training_files(platform, job.dataset_id, None)) as (_, paths):
        spec = TrainingSpec(**plan["spec"])
        entries, warnings = compare_models(
            paths[0], spec, models, plan["versions"], plan["baseline"], lease.report
        )
    return {"warnings": [*job.warnings, *warnings], "outcome": {"comparison": entries}}
