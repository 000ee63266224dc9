"""From a stored table to a file of scores, a batch of rows at a time."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from fagtb.export.runtime import OnnxScorer, UnseenCategories
from fagtb.tables.writer import write_table
from service.predictions.inputs import InputReader
from service.registry.versions import StoredModel

_CELLS_A_BATCH = 200_000


def write_scores(
    source: Path,
    target: Path,
    model: StoredModel,
    graph: bytes,
    plan: Mapping[str, Any],
    progress: Callable[[float], None],
) -> list[str]:
    """Write the file that a scoring job's plan describes, and return warnings."""
    card, features, inputs, keep = model.card, model.features, plan["inputs"], plan["keep"]
    needed = list(dict.fromkeys([*inputs.values(), *keep]))
    readers = [(inputs[f.name], InputReader([f], card.get("read_as"))) for f in features]
    labels = pa.array([card["negative_label"], card["positive_label"]])
    scorer, unseen = OnnxScorer(graph, features), UnseenCategories(features)

    def scored(file: pq.ParquetFile, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        size, done = max(1, _CELLS_A_BATCH // len(needed)), 0
        for batch in file.iter_batches(size, columns=needed, use_threads=False):
            values = [_read(batch[name], reader, done) for name, reader in readers]
            unseen.note(values)
            scores = scorer.scores(values)
            columns = [
                np.arange(done, done + len(batch)) + 1,
                *(batch[name] for name in keep),
                labels.take((scores >= card["threshold"]).astype(np.int8)),
                scores,
                np.full(len(batch), plan["version"]),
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


def _read(column: pa.Array, reader: InputReader, rows_before: int) -> NDArray[Any]:
    """One input of the graph. Each distinct value goes through the reader that /predict uses."""
    [feature] = reader.features
    if feature.type == "number" and not pa.types.is_string(column.type):
        numbers = np.asarray(column.to_numpy(zero_copy_only=False), dtype=np.float64)
        if not np.isinf(numbers).any():
            return numbers
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    codes = encoded.indices.to_numpy()
    records = [{feature.name: value} for value in encoded.dictionary.to_pylist()]
    rows = reader.read(
        records, lambda code: f"row {rows_before + (codes == code).argmax() + 1}", []
    )
    values: NDArray[Any] = reader.columns(rows)[0][codes]
    return values
