"""Whatever `push` is given, as a file. Only a fitted model needs the converters."""

from pathlib import Path
from typing import Any

import pandas as pd

from fagtb.client.connection import Json
from fagtb.client.frames import is_path
from fagtb.client.results import Dataset
from fagtb.containers import as_table
from fagtb.errors import InputError


def model_file(
    model: Any, dataset: Dataset | str, sample: Any, fields: Json, folder: Path
) -> tuple[Path, Json]:
    """The file to send, and the job's fields."""
    if is_path(model):
        return Path(model), fields
    if hasattr(model, "graph") and hasattr(model, "SerializeToString"):
        (path := folder / "model.onnx").write_bytes(model.SerializeToString())
        return path, fields

    from fagtb.model.archive import write_model
    from fagtb.scoring.scorer import Model

    if isinstance(model, Model):
        write_model(path := folder / "model.fagtb", model._saved)
        return path, fields

    from fagtb.client.conversion.files import convert

    return convert(model, _rows(dataset, sample), fields, folder)


def _rows(dataset: Dataset | str, sample: Any) -> pd.DataFrame:
    from fagtb.tables.options import ReadOptions
    from fagtb.tables.reader import open_table

    if sample is None and isinstance(dataset, Dataset):
        sample = dataset._source
        if is_path(sample):
            sample = open_table(sample, ReadOptions(**dataset._options)).to_pandas()
    if sample is None or not len(rows := as_table(sample)):
        raise InputError(
            "the conversion is checked on real rows, and this dataset's are not at hand; pass a "
            "table of them as `sample`"
        )
    return rows
