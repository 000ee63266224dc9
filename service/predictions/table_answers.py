"""Predictions as a CSV or Parquet file, with a row for each record."""

from collections.abc import Sequence
from typing import Any

import orjson
import pyarrow as pa
from fastapi import Response

from fagtb.explain.reasons import REASON_COLUMNS, ReasonRanker
from fagtb.tables.writer import table_chunks
from service.log.media import MEDIA_TYPES, Format
from service.predictions.drafts import Answer
from service.predictions.predictor import Call
from service.web.unread import add_warnings

# Proxies refuse an answer whose headers pass 4 kB, and its rows are in the log by then.
_HEADER_BYTES = 2_500


def table_response(
    call: Call, answers: Sequence[Answer], warnings: list[str], format: Format
) -> Response:
    """Its warnings are in headers, and in a Parquet file's own metadata too."""
    label = call.route.live.labels[1]
    types = {
        "prediction_id": pa.string(),
        "decision": pa.string() if label is None else None,
        "score": pa.float64(),
        "version": pa.int64(),
    }
    columns = {name: _array([a[name] for a in answers], kind) for name, kind in types.items()}
    if call.explain:
        columns |= _explanations(call, answers)
    batch = pa.record_batch(columns, metadata={"fagtb.warnings": orjson.dumps(warnings)})
    body = b"".join(table_chunks([batch], batch.schema, format))
    response = Response(body, media_type=MEDIA_TYPES[format])
    for shown, warning in enumerate(warnings):
        if sum(len(name) + len(value) for name, value in response.raw_headers) > _HEADER_BYTES:
            rest = f"and {len(warnings) - shown} more warnings, which JSON and Parquet answers hold"
            return add_warnings(response, [rest])
        add_warnings(response, [warning])
    return response


def _array(values: list[Any], kind: pa.DataType | None) -> pa.Array:
    # Versions may spell one label in two types, as true and 1.
    if kind is None and len(set(map(type, values))) > 1:
        values = list(map(str, values))
    return pa.array(values, kind)


def _explanations(call: Call, answers: Sequence[Answer]) -> dict[str, pa.Array]:
    """The columns of `fagtb predict --explain`."""
    live, canary = call.route.live, call.route.canary
    ranker = ReasonRanker(live.encoder.names, {**live.codes, **(canary.codes if canary else {})})
    reasons = ranker.columns([answer["reasons"] for answer in answers])
    texts = {name: pa.array(column, pa.string()) for name, column in reasons.items()}
    shares = [answer["contributions"] for answer in answers]
    names = dict.fromkeys([*live.encoder.names, *(name for own in shares for name in own)])
    return {
        **{name: texts.pop(name) for name in REASON_COLUMNS},
        "base_value": pa.array([answer["base_value"] for answer in answers], pa.float64()),
        **{
            f"contribution:{name}": pa.array([own.get(name) for own in shares], pa.float64())
            for name in names
        },
        **texts,
    }
