"""Bulk scoring: checking the request, running it, and handing out its file."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fagtb.errors import GraphError, InputError, show, show_all, unknown_column
from fagtb.explain.explainer import NO_REASONS
from fagtb.model.features import Feature
from fagtb.scoring.scorer import Scorer
from fagtb.values import column_key, find_column
from service.datasets.schemas import Dataset
from service.datasets.store import get_dataset
from service.jobs.lease import Lease
from service.jobs.schemas import ScoringRequest, ScoringResult
from service.jobs.store import Json, NewJob, results_of
from service.jobs.submission import requested_dataset
from service.platform.blobs import file_sha256
from service.platform.context import Platform
from service.platform.exceptions import NotFound
from service.platform.scratch import scratch_folder
from service.registry.deployments import current_deployment
from service.registry.store import get_model
from service.registry.versions import get_stored_model

_CELLS_PER_BATCH = 200_000
# Explaining is slow, and progress and cancelling go by batches.
_EXPLAINED_PER_BATCH = 1024
_EXPLAINING_COLUMN = re.compile(r"base_value$|reason_\d|contribution:")
_OWN_COLUMNS = ("row", "decision", "score", "version")


def plan_scoring(platform: Platform, request: ScoringRequest) -> NewJob:
    with platform.database.read() as connection:
        dataset = requested_dataset(connection, "dataset", request.dataset).description
        try:
            model = get_model(connection, request.model)
            version = request.version or current_deployment(connection, model).live
            if version is None:
                raise NotFound(f"the model {show(model.name)} has no live version; give `version`")
            stored = get_stored_model(connection, model, version)
        except NotFound as error:
            raise InputError(str(error)) from None
    if request.explain and not stored.card.get("has_reasons", True):
        raise InputError(f"explain: version {version}: {NO_REASONS}")
    plan: Json = {
        "model_id": model.id,
        "version": version,
        "inputs": input_columns(stored.features, dataset),
        "keep": _kept_columns(request.keep, [column.name for column in dataset.columns]),
        "format": request.format,
        "explain": request.explain,
    }
    for name in plan["keep"] if request.explain else ():
        if _EXPLAINING_COLUMN.match(column_key(name)):
            raise InputError(f"keep: with explain, the result has its own column like {show(name)}")
    return NewJob("scoring", plan, version=version)


def score_unit(platform: Platform, lease: Lease) -> Json:
    job = lease.job
    scorer = lease.with_retries(lambda: _load_version(platform, job))
    dataset = lease.with_retries(lambda: get_dataset(platform, job.dataset_id))
    with (
        lease.opened(lambda: dataset.local_file(platform.blobs)) as source,
        scratch_folder() as folder,
    ):
        target = folder / "scores"
        try:
            warnings = _write_scores(source, target, scorer, job.plan, lease.report)
        except GraphError as error:
            raise GraphError(f"version {job.version} cannot score this dataset: {error}") from None
        result = ScoringResult(
            url=f"/jobs/{job.id}/result",
            format=job.plan["format"],
            rows=dataset.description.rows,
            bytes=target.stat().st_size,
            sha256=file_sha256(target),
        )
        lease.with_retries(lambda: platform.blobs.put_file(_key(job.id, result), target))
    return {"warnings": warnings, "outcome": {"result": result.model_dump()}}


def _write_scores(
    source: Path, target: Path, scorer: Scorer, plan: Json, progress: Callable[[float], None]
) -> list[str]:
    """Write the file that a job's plan describes, and return warnings."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from fagtb.scoring.files import BatchScorer
    from fagtb.tables.writer import write_table

    explain, names, keep = plan.get("explain", False), scorer.encoder.names, plan["keep"]
    scoring = BatchScorer(scorer, explain=explain)
    inputs = [plan["inputs"][name] for name in names]
    needed = list(dict.fromkeys([*inputs, *keep]))

    def batches() -> Iterator[pa.RecordBatch]:
        size = max(1, _CELLS_PER_BATCH // len(needed))
        size = min(size, _EXPLAINED_PER_BATCH) if explain else size
        for batch in file.iter_batches(size, columns=needed, use_threads=False):
            numbers = np.arange(len(batch)) + scoring.rows_done + 1
            added = scoring.score(batch.select(inputs).rename_columns(names))
            version = np.full(len(batch), plan["version"])
            columns = [numbers, *batch.select(keep).columns, *added.values(), version]
            yield pa.record_batch(columns, schema=schema)
            progress(scoring.rows_done / file.metadata.num_rows)

    with pq.ParquetFile(source, pre_buffer=False) as file:
        kept = map(file.schema_arrow.field, keep)
        schema = pa.schema([("row", pa.int64()), *kept, *scoring.fields, ("version", pa.int64())])
        write_table(batches(), schema, target, plan["format"])
    return scoring.unseen.warnings()


def open_result(platform: Platform, job: Any) -> tuple[ScoringResult, Iterator[bytes]]:
    result = ScoringResult(**job.outcome["result"])
    # Checked first, since a reply that has begun can no longer say that the file is damaged.
    with platform.blobs.local_file(_key(job.id, result), result.sha256):
        return result, platform.blobs.chunks(_key(job.id, result))


def _key(job_id: str, result: ScoringResult) -> str:
    return f"{results_of(job_id)}/{result.sha256}.{result.format}"


def input_columns(features: Sequence[Feature], dataset: Dataset) -> dict[str, str]:
    """The dataset's column for each feature."""
    types = {column.name: column.type for column in dataset.columns}
    inputs = {f.name: found for f in features if (found := find_column(f.name, types))}
    if absent := [feature.name for feature in features if feature.name not in inputs]:
        raise InputError(f"the dataset lacks features of the model: {show_all(absent, 30)}")
    for feature in features:
        found_type = types[inputs[feature.name]]
        if feature.type == "number" and found_type in ("boolean", "date"):
            raise InputError(
                f"the feature {show(feature.name)} needs numbers, but its type is {found_type}"
            )
    return inputs


def _kept_columns(asked: list[str] | None, names: list[str]) -> list[str]:
    if asked is None:
        return [found] if (found := find_column("prediction_id", names)) else []
    kept = []
    for name in asked:
        if (found := find_column(name, names)) is None:
            raise unknown_column(name, names, "keep: column")
        if column_key(found) in _OWN_COLUMNS:
            raise InputError(f"keep: the result has its own column {show(column_key(found))}")
        kept.append(found)
    return list(dict.fromkeys(kept))


def _load_version(platform: Platform, job: Any) -> Scorer:
    with platform.database.read() as connection:
        model = get_model(connection, job.model)
        if model.id != job.plan["model_id"]:
            raise NotFound(f"the model {show(job.model)} was deleted after the job was submitted")
        stored = get_stored_model(connection, model, job.version)
    return stored.scorer(platform.blobs)
