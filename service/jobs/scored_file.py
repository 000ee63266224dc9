"""From a stored table to a file of scores, a few thousand rows at a time."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fagtb.export.runtime import UnseenCategories
from fagtb.tables.writer import write_table
from service.predictions.loaded import LoadedVersion

_CELLS_A_BATCH = 100_000


def write_scores(
    source: Path,
    target: Path,
    version: LoadedVersion,
    plan: Mapping[str, Any],
    progress: Callable[[float], None],
) -> list[str]:
    """Returns warnings. Values go through /predict's own reader, so its scores are the same."""
    inputs, keep = plan["inputs"], plan["keep"]
    needed = list(dict.fromkeys([*inputs.values(), *keep]))
    labels, unseen = pa.array(version.labels), UnseenCategories(version.inputs.features)

    def scored(file: pq.ParquetFile, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        size, done = max(1, _CELLS_A_BATCH // len(needed)), 0
        for batch in file.iter_batches(size, columns=needed, use_threads=False):
            records = batch.select([*inputs.values()]).rename_columns([*inputs]).to_pylist()
            rows = version.inputs.read(records, partial(_place, done), [])
            unseen.note(version.inputs.columns(rows))
            scores = np.array(version.scores(rows))
            columns = [
                np.arange(done, done + len(batch)) + 1,
                *(batch[name] for name in keep),
                labels.take((scores >= version.threshold).astype(np.int8)),
                scores,
                np.full(len(batch), version.number),
            ]
            yield pa.record_batch(columns, schema=schema)
            done += len(batch)
            progress(done / file.metadata.num_rows)

    with pq.ParquetFile(source, pre_buffer=False) as file:
        fields = [
            ("row", pa.int64()),
            *(file.schema_arrow.field(name) for name in keep),
            ("decision", labels.type),
            ("score", pa.float64()),
            ("version", pa.int64()),
        ]
        schema = pa.schema(fields)
        write_table(scored(file, schema), schema, target, plan["format"])
    return unseen.warnings()


def _place(rows_before: int, position: int) -> str:
    return f"row {rows_before + position + 1}"
