"""A table file sent for prediction, read as the version's training file was."""

from dataclasses import replace

from fagtb.tables.options import ReadOptions
from service.platform.settings import Settings
from service.predictions.catalog import Route
from service.web.bodies import Record, Upload


def read_records(
    upload: Upload, options: ReadOptions, route: Route, settings: Settings
) -> tuple[list[Record], list[str]]:
    """The file's records, and the reader's warnings."""
    from fagtb.scoring.files import open_inputs

    limits = replace(settings.table_limits, max_rows=settings.max_batch_records)
    encoder, known = route.live.encoder, route.known_columns
    table = open_inputs(upload.path, encoder, options, limits, others=known, ids=["prediction_id"])
    return table.to_arrow().to_pylist(), table.warnings
