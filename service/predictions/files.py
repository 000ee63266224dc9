"""A table file sent for prediction, read as the version's training file was."""

from dataclasses import replace

from fagtb.errors import InputError, show_all
from fagtb.tables.options import ReadOptions, TableLimits
from service.platform.settings import Settings
from service.predictions.catalog import Route
from service.web.bodies import Record, Upload


def read_records(
    upload: Upload, options: ReadOptions, route: Route, settings: Settings
) -> tuple[list[Record], list[str]]:
    """The file's records, and the reader's warnings."""
    from fagtb.scoring.files import open_inputs

    encoder, known, limits = route.live.encoder, route.known_columns, _limits(settings)
    table = open_inputs(upload.path, encoder, options, limits, others=known, ids=["prediction_id"])
    absent = [name for name in encoder.names if name not in table.schema.names]
    if absent and table.doubts:
        raise table.explained(InputError(f"the file lacks the input {show_all(absent, 30)}"))
    return [record for batch in table.batches() for record in batch.to_pylist()], table.warnings


def _limits(settings: Settings) -> TableLimits:
    """The records are held in memory, so a file may not unpack to much more than a body holds."""
    limits = settings.table_limits
    names = {
        "max_rows": "FAGTB_MAX_BATCH_RECORDS",
        "max_bytes": "four times FAGTB_MAX_JSON_BYTES",
        "max_cells": "half of FAGTB_MAX_JSON_BYTES",
    }
    return replace(
        limits,
        max_rows=settings.max_batch_records,
        max_bytes=4 * settings.max_json_bytes,
        max_cells=settings.max_json_bytes // 2,
        names={**limits.names, **names},
    )
