"""Bulk scoring: a whole dataset to a file, a few thousand rows at a time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import Connection

from fagtb.errors import InputError, show, show_all, unknown_column
from fagtb.values import column_key, find_column
from service.datasets.store import get_dataset
from service.jobs.lease import Lease
from service.jobs.schemas import ScoringRequest, ScoringResult
from service.jobs.store import Json, NewJob, job_row, results_of
from service.jobs.submission import requested_dataset
from service.platform.blobs import file_sha256
from service.platform.context import Platform
from service.platform.errors import Conflict, NotFound
from service.predictions.loaded import LoadedVersion
from service.registry.deployments import current_deployment
from service.registry.store import get_model
from service.registry.versions import get_stored_model

_OWN_COLUMNS = ("row", "decision", "score", "version")
_CELLS_A_BATCH = 100_000
_MOST_WARNINGS = 20


def plan_scoring(platform: Platform, request: ScoringRequest) -> NewJob:
    with platform.database.read() as connection:
        dataset = requested_dataset(connection, "dataset", request.dataset).description
        try:
            model = get_model(connection, request.model)
            version = request.version or current_deployment(connection, model).live
            if version is None:
                raise NotFound(f"the model {show(model.name)} has no live version; give `version`")
            features = get_stored_model(connection, model, version).features
        except NotFound as error:
            raise InputError(str(error)) from None
    names = [column.name for column in dataset.columns]
    inputs = {feature.name: find_column(feature.name, names) for feature in features}
    if absent := [feature for feature, column in inputs.items() if column is None]:
        raise InputError(f"the dataset lacks features of version {version}: {show_all(absent, 30)}")
    plan = {
        "model_id": model.id,
        "inputs": inputs,
        "keep": _kept_columns(request.keep, names),
        "format": request.format,
    }
    return NewJob("scoring", plan, version=version)


def score_unit(platform: Platform, lease: Lease) -> Json:
    from fagtb.tables.writer import write_table

    job = lease.job
    version = lease.patiently(lambda: _load_version(platform, job))
    warnings: list[str] = []
    with (
        lease.opened(
            lambda: get_dataset(platform, job.dataset_id).local_file(platform.blobs)
        ) as path,
        TemporaryDirectory(prefix="fagtb-") as folder,
    ):
        target = Path(folder) / "scores"
        schema, rows, batches = _scored(path, version, lease, warnings)
        write_table(batches, schema, target, job.plan["format"])
        result = ScoringResult(
            url=f"/jobs/{job.id}/result",
            format=job.plan["format"],
            rows=rows,
            bytes=target.stat().st_size,
            sha256=file_sha256(target),
        )
        lease.patiently(lambda: platform.blobs.put_file(_key(job.id, result), target))
    return {"warnings": warnings, "outcome": {"result": result.model_dump()}}


def record_scores(connection: Connection, job: Any, results: list[Json]) -> Json:
    return results[0]


def open_result(platform: Platform, job_id: str) -> tuple[ScoringResult, Iterator[bytes]]:
    with platform.database.read() as connection:
        job = job_row(connection, job_id)
    if job.kind != "scoring":
        raise NotFound("only a scoring job has a file to download")
    if job.status != "succeeded":
        raise Conflict(f"the job has no result: its status is {job.status}", kind="no-result")
    result = ScoringResult(**job.outcome["result"])
    # Checked first, since a reply that has begun can no longer say that the file is damaged.
    with platform.blobs.local_file(_key(job_id, result), result.sha256):
        return result, platform.blobs.chunks(_key(job_id, result))


def _key(job_id: str, result: ScoringResult) -> str:
    return f"{results_of(job_id)}/{result.sha256}.{result.format}"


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


def _load_version(platform: Platform, job: Any) -> LoadedVersion:
    with platform.database.read() as connection:
        model = get_model(connection, job.model)
        if model.id != job.plan["model_id"]:
            raise NotFound(f"the model {show(job.model)} was deleted after the job was submitted")
        stored = get_stored_model(connection, model, job.version)
    return LoadedVersion(job.version, stored, platform.blobs)


def _scored(
    path: Path, version: LoadedVersion, lease: Lease, warnings: list[str]
) -> tuple[Any, int, Iterator[Any]]:
    """The result's schema, length and batches. Rows are read by the code that reads /predict's."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    inputs, keep = lease.job.plan["inputs"], lease.job.plan["keep"]
    needed = list(dict.fromkeys([*inputs.values(), *keep]))
    labels, stored, total = (
        pa.array(version.labels),
        pq.read_schema(path),
        pq.read_metadata(path).num_rows,
    )
    schema = pa.schema(
        [
            ("row", pa.int64()),
            *(stored.field(name) for name in keep),
            ("decision", labels.type),
            ("score", pa.float64()),
            ("version", pa.int64()),
        ]
    )

    def batches() -> Iterator[Any]:
        size, done = max(1, _CELLS_A_BATCH // len(needed)), 0
        with pq.ParquetFile(path, pre_buffer=False) as file:
            for batch in file.iter_batches(size, columns=needed, use_threads=False):
                numbers = np.arange(done + 1, done + len(batch) + 1)
                records = batch.select([*inputs.values()]).rename_columns([*inputs]).to_pylist()
                rows = version.inputs.read(records, partial(_place, done), warnings)
                warnings[:] = list(dict.fromkeys(warnings))[:_MOST_WARNINGS]
                scores = np.array(version.scores(rows))
                decisions = labels.take((scores >= version.threshold).astype(np.int8))
                versions = np.full(len(batch), version.number)
                kept = [batch[name] for name in keep]
                yield pa.record_batch([numbers, *kept, decisions, scores, versions], schema=schema)
                done += len(batch)
                lease.report(done / total)

    return schema, total, batches()


def _place(rows_before: int, position: int) -> str:
    return f"row {rows_before + position + 1}"
