"""The work that reads a table's rows, for `offload`. Only the child imports what reads them."""

from collections import Counter
from pathlib import Path
from typing import Any

from fagtb.errors import InputError
from fagtb.model.card import Proxy
from fagtb.tables.options import ReadOptions, TableLimits
from fagtb.training.spec import TrainingSpec
from fagtb.values import Label

_MOST_GROUPS = 1_000


def convert_file(
    source: Path, target: Path, options: ReadOptions, limits: TableLimits
) -> dict[str, Any]:
    """Write a user's file as Parquet, and describe what it holds."""
    from fagtb.tables.reader import open_table
    from fagtb.tables.writer import write_table
    from service.datasets.profile import Profile

    table = open_table(source, options, limits)
    profile = Profile(table.schema.names)
    write_table(map(profile.add, table.batches()), table.schema, target, "parquet")
    columns = [column._asdict() for column in table.columns]
    return profile.contents(table.rows, columns, table.read_as, table.warnings)


def describe_stored(path: Path, read_as: dict[str, Any], warnings: list[str]) -> dict[str, Any]:
    """As `convert_file`, for a Parquet file that already has the reader's types."""
    import pyarrow.parquet as pq

    from fagtb.tables.types.conversion import ARROW_TYPES
    from service.datasets.profile import Profile

    with pq.ParquetFile(path) as file:
        schema, rows = file.schema_arrow, file.metadata.num_rows
        profile, missing = Profile(schema.names), Counter[str]()
        for batch in map(profile.add, file.iter_batches(use_threads=False)):
            missing.update({name: batch[name].null_count for name in schema.names})
    types = {kind: name for name, kind in ARROW_TYPES.items()}
    columns = [{"name": f.name, "type": types[f.type], "missing": missing[f.name]} for f in schema]
    kept = {c["name"]: read_as["columns"].get(c["name"], {"type": c["type"]}) for c in columns}
    return profile.contents(rows, columns, read_as | {"columns": kept}, warnings)


def rank_proxies(path: Path, sensitive: list[str]) -> list[Proxy]:
    import pandas as pd

    from fagtb.training.proxies import SAMPLE_ROWS, find_proxies
    from fagtb.training.roles import resolve
    from fagtb.training.stored_table import StoredTable

    with StoredTable(path) as table:
        groups = [resolve(name, table.names, "sensitive column") for name in sensitive]
        sample = pd.DataFrame({name: table.sample(name, SAMPLE_ROWS) for name in table.names})
    return find_proxies(sample, groups, table.names)


def group_sizes(path: Path, sensitive: list[Any], unknown_values: list[str]) -> dict[str, Any]:
    import numpy as np

    from fagtb.metrics.counts import group_key
    from fagtb.metrics.membership import Membership
    from fagtb.probabilities import GroupProbabilities, ProbabilityColumns, sensitive_entry
    from fagtb.training.stored_table import StoredTable

    entries = list(map(sensitive_entry, sensitive))
    names = [
        name
        for one in entries
        for name in (
            (*one.columns, one.area) if isinstance(one, ProbabilityColumns) else [one.column]
        )
        if name
    ]
    found: dict[object, dict[str, Any]] = {}
    with StoredTable(path, names) as table:
        for block in table.blocks(names):
            members = Membership.read(block, entries, unknown_values)
            if isinstance(grouping := members.grouping, GroupProbabilities):
                sizes = grouping.matrix.sum(axis=0)
            else:
                sizes = np.bincount(grouping[grouping >= 0], minlength=len(members.labels))
            for label, rows in zip(members.labels, sizes.tolist(), strict=True):
                group = found.setdefault(group_key(label.values()), {"group": label, "rows": 0})
                group["rows"] += rows
            if len(found) > _MOST_GROUPS:
                raise InputError(
                    f"that makes over {_MOST_GROUPS:,} groups; use bands or fewer columns"
                )
        groups = sorted(found.values(), key=lambda group: -group["rows"])
        known = round(sum(group["rows"] for group in groups))
        return {"groups": groups, "unknown_group": table.rows - known}


def check_job(
    paths: list[str], spec: TrainingSpec, max_groups: int
) -> tuple[TrainingSpec, Label | None, list[str]]:
    """The resolved job, its negative label and warnings. A second path is the test table's."""
    from fagtb.training.checks import check_training

    test_path = paths[1] if len(paths) > 1 else None
    checked = check_training(paths[0], spec, test_path=test_path, max_groups=max_groups)
    return checked.spec, checked.negative_label, checked.warnings
