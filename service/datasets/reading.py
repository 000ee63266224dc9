"""The work that reads a table's rows. The API calls it through `offload`, and never imports it."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from fagtb.tables.options import ReadOptions, TableLimits
from fagtb.tables.reader import open_table
from fagtb.tables.writer import write_table
from fagtb.training.checks import check_training
from fagtb.training.proxies import SAMPLE_ROWS, find_proxies
from fagtb.training.roles import resolve
from fagtb.training.spec import TrainingSpec
from fagtb.training.stored import StoredTable
from service.datasets.profile import ValueCounts, shown

_PREVIEW_ROWS = 10


def convert_file(
    source: str, target: str, options: dict[str, Any], limits: dict[str, int]
) -> dict[str, Any]:
    """Write a user's file as Parquet, and describe what it holds."""
    table = open_table(source, ReadOptions(**options), TableLimits(**limits))
    tallies = [ValueCounts(column.name) for column in table.columns]
    preview: list[dict[str, Any]] = []

    def observed_batches() -> Iterator[pa.RecordBatch]:
        for batch in table.batches():
            preview.extend(batch.slice(0, _PREVIEW_ROWS - len(preview)).to_pylist())
            for tally, values in zip(tallies, batch.columns, strict=True):
                tally.add(values)
            yield batch

    write_table(observed_batches(), table.schema, target, "parquet")
    return {
        "rows": table.rows,
        "columns": [
            column._asdict() | tally.to_json()
            for column, tally in zip(table.columns, tallies, strict=True)
        ],
        "warnings": [*table.warnings, *filter(None, (tally.warning() for tally in tallies))],
        "read_as": table.read_as,
        "preview": [{name: shown(value) for name, value in row.items()} for row in preview],
    }


def rank_proxies(path: str, sensitive: list[str]) -> list[dict[str, Any]]:
    with StoredTable(path) as table:
        groups = [resolve(name, table.names, "sensitive column") for name in sensitive]
        sample = pd.DataFrame({name: table.sample(name, SAMPLE_ROWS) for name in table.names})
    return find_proxies(sample, groups, table.names)


def check_job(paths: list[str], spec: dict[str, Any], max_groups: int) -> dict[str, Any]:
    """`paths` are the training table's and, if there is one, the test table's."""
    test_path = paths[1] if len(paths) > 1 else None
    checked = check_training(
        paths[0], TrainingSpec(**spec), test_path=test_path, max_groups=max_groups
    )
    return {
        "spec": checked.spec.model_dump(mode="json"),
        "negative_label": checked.negative_label,
        "warnings": checked.warnings,
    }
