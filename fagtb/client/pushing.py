"""Whatever `push` is given, as a file. Only a fitted model needs the converters."""

from pathlib import Path
from typing import Any

import pandas as pd

from fagtb.client.connection import Json
from fagtb.client.frames import is_id, is_path
from fagtb.client.results import Dataset
from fagtb.containers import as_table
from fagtb.errors import InputError


def model_file(model: Any, data: Any, sample: Any, fields: Json, folder: Path) -> tuple[Path, Json]:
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

    return convert(model, _rows(data if sample is None else sample), fields, folder)


def _rows(data: Any) -> pd.DataFrame:
    from fagtb.tables.options import ReadOptions
    from fagtb.tables.reader import open_table

    source, options = (data._source, data._options) if isinstance(data, Dataset) else (data, {})
    if source is None or is_id(source):
        raise InputError(
            "the conversion is checked on real rows, and this dataset's are not at hand; pass a "
            "table of them as `sample`"
        )
    if is_path(source):
        source = open_table(Path(source).expanduser(), ReadOptions(**options)).to_pandas()
    if not len(rows := as_table(source)):
        raise InputError("the table has no rows")
    return rows
