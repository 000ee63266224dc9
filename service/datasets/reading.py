"""The work that reads a table's rows, for `offload`. Only the child imports what reads them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fagtb.model.card import Proxy
from fagtb.tables.options import ReadOptions, TableLimits
from fagtb.training.spec import TrainingSpec
from fagtb.values import Label

_PREVIEW_ROWS = 10


def convert_file(
    source: Path, target: Path, options: ReadOptions, limits: TableLimits
) -> dict[str, Any]:
    """Write a user's file as Parquet, and describe what it holds."""
    from fagtb.tables.reader import open_table
    from fagtb.tables.writer import write_table
    from service.datasets.profile import ValueCounts, shown

    table = open_table(source, options, limits)
    counters = [ValueCounts(column.name) for column in table.columns]
    preview: list[dict[str, Any]] = []

    def observed_batches() -> Iterator[Any]:
        for batch in table.batches():
            preview.extend(batch.slice(0, _PREVIEW_ROWS - len(preview)).to_pylist())
            for counter, values in zip(counters, batch.columns, strict=True):
                counter.add(values)
            yield batch

    write_table(observed_batches(), table.schema, target, "parquet")
    return {
        "rows": table.rows,
        "columns": [
            column._asdict() | counter.to_json()
            for column, counter in zip(table.columns, counters, strict=True)
        ],
        "warnings": [*table.warnings, *filter(None, (counter.warning() for counter in counters))],
        "read_as": table.read_as,
        "preview": [{name: shown(value) for name, value in row.items()} for row in preview],
    }


def rank_proxies(path: Path, sensitive: list[str]) -> list[Proxy]:
    import pandas as pd

    from fagtb.training.proxies import SAMPLE_ROWS, find_proxies
    from fagtb.training.roles import resolve
    from fagtb.training.stored_table import StoredTable

    with StoredTable(path) as table:
        groups = [resolve(name, table.names, "sensitive column") for name in sensitive]
        sample = pd.DataFrame({name: table.sample(name, SAMPLE_ROWS) for name in table.names})
    return find_proxies(sample, groups, table.names)


def check_job(
    paths: list[str], spec: TrainingSpec, max_groups: int
) -> tuple[TrainingSpec, Label, list[str]]:
    """The resolved job, its negative label and warnings. A second path is the test table's."""
    from fagtb.training.checks import check_training

    test_path = paths[1] if len(paths) > 1 else None
    checked = check_training(paths[0], spec, test_path=test_path, max_groups=max_groups)
    return checked.spec, checked.negative_label, checked.warnings
