"""A table file sent for prediction, read as the version's training file was."""

from dataclasses import replace
from typing import Literal

from fagtb.tables.options import ReadOptions
from service.platform.bodies import Record, Upload
from service.platform.settings import Settings
from service.predictions.catalog import Route


def read_records(
    upload: Upload, options: ReadOptions, route: Route, settings: Settings
) -> tuple[list[Record], list[str]]:
    """The file's records, and the reader's warnings."""
    from fagtb.tables.reader import open_table

    types: dict[str, Literal["text", "number"]] = {
        feature.name: "number" if feature.type == "number" else "text"
        for feature in route.live.inputs.features
    }
    table = open_table(
        upload.path,
        options,
        replace(settings.table_limits, max_rows=settings.max_batch_records),
        types=types | {"prediction_id": "text"},
        trained_with=route.live.read_as,
        only=route.known_columns,
    )
    return table.to_arrow().to_pylist(), table.warnings
