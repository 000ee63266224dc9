"""One inference request, from its bytes to its response."""

from functools import partial
from typing import Any

import orjson
from fastapi import Request, Response

from fagtb.errors import InputError, show, show_all
from service.platform.settings import Settings
from service.predictions.catalog import Route
from service.predictions.drafts import Answer
from service.predictions.freshness import predict_by_current_rules
from service.predictions.open_inference import tensors
from service.predictions.open_inference.schemas import InferenceRequest, RequestedOutput
from service.predictions.predictor import SMALL, Call
from service.predictions.schemas import choose_options
from service.web.bodies import off_loop_if_large, read_body
from service.web.idempotency import read_key
from service.web.json_bodies import parse_json
from service.web.responses import json_response
from service.web.unread import pass_over, warnings_of

OPTIONS = ("version", "log")

_JSON_LENGTH = "Inference-Header-Content-Length"
# Clients turn each element of a BYTES tensor into text with Python's `str`.
_SPELT_NULLS = ("None", "nan", "<NA>", "NaT")


async def infer(route: Route, request: Request) -> Response:
    state, warnings = request.app.state, warnings_of(request)
    settings = state.platform.settings
    body = await read_body(request, settings)
    length = request.headers.get(_JSON_LENGTH, str(len(body)))
    if not (length.isascii() and length.isdecimal() and len(length) < 20):
        raise InputError(f"{_JSON_LENGTH}: expected a number of bytes, got {show(length)}")
    text, binary = body[: int(length)], body[int(length) :]
    asked = await off_loop_if_large(partial(_parse, text, settings, warnings), text)
    options = choose_options({"version": route.pinned}, *_stated_options(request, asked, route))

    async def call_at(revision: int) -> Call:
        chosen = await state.predictor.catalog.route(route.model.name, options.version, revision)
        names = chosen.live.encoder.names
        read = partial(tensors.to_records, asked.inputs, binary, names, settings)
        records = await off_loop_if_large(read, body)
        return Call(chosen, records, log=options.log, key=read_key(request))

    is_small = asked.inputs[0].shape[0] <= SMALL
    call, answers = await predict_by_current_rules(request, call_at, is_small=is_small)
    call.warnings += [*warnings, *_spelt_nulls(call)]
    warnings.clear()
    as_binary = bool(asked.parameters and asked.parameters.binary_data_output)
    return _response(call, asked, answers, as_binary)


def _parse(text: bytes, settings: Settings, warnings: list[str]) -> InferenceRequest:
    # tritonclient writes a missing number as NaN, which JSON lacks.
    document = parse_json(text, settings, warnings, allow_nan=True)
    inputs = document.get("inputs") if isinstance(document, dict) else None
    if isinstance(inputs, list) and len(inputs) > settings.max_columns:
        raise settings.exceeded("max_columns", f"the request has {len(inputs):,} inputs")
    return InferenceRequest.model_validate(document)


def _stated_options(
    request: Request, asked: InferenceRequest, route: Route
) -> list[dict[str, Any]]:
    """Options from the query string and the body, whose other additions are passed over."""
    top = dict(asked.model_extra or {})
    if top.get("model_name") == route.model.name:
        del top["model_name"]
    places = [top, dict((asked.parameters and asked.parameters.model_extra) or {})]
    stated = [{"version": top.pop("model_version", None) or None}]
    stated += [{n: place.pop(n, None) for n in OPTIONS} for place in places]
    stated.append({name: request.query_params.get(name) for name in OPTIONS})
    parts = [*asked.inputs, *(asked.outputs or ())]
    for part in [*parts, *(part.parameters for part in parts if part.parameters)]:
        places.append(part.model_extra or {})
    unread = {name: value for place in places for name, value in place.items()}
    pass_over(request, "body fields", unread, OPTIONS)
    return stated


def _spelt_nulls(call: Call) -> list[str]:
    warnings = []
    route = call.route
    for name in (*route.cohorts.columns, *route.model.probability_columns, "prediction_id"):
        values = [record.get(name) for record in call.records]
        if found := [text for text in _SPELT_NULLS if text in values]:
            warnings.append(
                f"{show(name)} holds {show_all(found)}, which was taken as text; "
                'in a BYTES tensor, send "" for a missing value'
            )
    return warnings


def _response(
    call: Call, asked: InferenceRequest, answers: list[Answer], binary_by_default: bool
) -> Response:
    datatypes = tensors.output_datatypes(call.route.live.labels[1])
    wanted = asked.outputs or [RequestedOutput.model_validate({"name": name}) for name in datatypes]
    outputs, blocks = [], []
    for output in wanted:
        values, datatype = [answer[output.name] for answer in answers], datatypes[output.name]
        if values[0] is None:
            # A regression has no decision, and a tensor has no null.
            values = [""] * len(values)
        tensor: dict[str, Any] = {"name": output.name, "datatype": datatype, "shape": [len(values)]}
        binary = output.parameters.binary_data if output.parameters else None
        if binary_by_default if binary is None else binary:
            blocks.append(tensors.encode(values, datatype))
            tensor["parameters"] = {"binary_data_size": len(blocks[-1])}
        else:
            tensor["data"] = values
        outputs.append(tensor)
    document: dict[str, Any] = {"model_name": call.route.model.name, "outputs": outputs}
    if len(versions := {answer["version"] for answer in answers}) == 1:
        document["model_version"] = str(versions.pop())
    if asked.id is not None:
        document["id"] = asked.id
    if call.warnings:
        document["parameters"] = {"warnings": "; ".join(dict.fromkeys(call.warnings))}
    if not blocks:
        return json_response(document)
    header = orjson.dumps(document)
    return Response(
        b"".join([header, *blocks]),
        headers={_JSON_LENGTH: str(len(header))},
        media_type="application/octet-stream",
    )
