"""What only some models' records hold: a numeric outcome, an exposure, probabilities, an area."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from service.log.fields import CohortReader
from service.log.ingest.payloads import Payload, Piece
from service.log.numbers import read_exposure, read_number, read_outcome
from service.log.probabilities import stored_probabilities

GROUP_DETAILS = ("probabilities", "area")


class Detail(NamedTuple):
    """Each record's value for a column of `predictions`, and the columns that it comes from."""

    values: list[Any]
    sources: list[str]


def read_details(piece: Piece, payload: Payload, reader: CohortReader) -> dict[str, Detail]:
    """By column of `predictions`, for those of which the request says anything."""
    model, found, details = reader.model, payload.other_columns, {}

    def add(field: str, column: str | None, read: Any) -> None:
        if column is not None:
            details[field] = Detail(piece.array(column, read, object).tolist(), [column])

    if model.is_regression:
        outcome = payload.field_columns.get("outcome")
        exposure = found.get(model.definition.exposure or "")
        add("outcome_sent", outcome, partial(read_outcome, outcome or ""))
        add("exposure", exposure, partial(read_exposure, exposure or ""))
    if entry := model.probabilities:
        add("area", found.get(entry.area or ""), reader.read_area)
        columns = list(map(found.get, entry.columns))
        if sources := list(filter(None, columns)):
            matrix = np.column_stack([piece.numbers(name, read_number) for name in columns])
            stored = stored_probabilities(matrix, entry, piece.place)
            details["probabilities"] = Detail(stored, sources)
    return details
