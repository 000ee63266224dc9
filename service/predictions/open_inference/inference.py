"""One inference request, from its bytes to its response."""

from typing import Any

import orjson
from fastapi import Request, Response

from fagtb.errors import InputError, show
from service.predictions.catalog import Route
from service.predictions.drafts import Answer
from service.predictions.open_inference import tensors
from service.predictions.open_inference.schemas import (
    InferenceRequest,
    RequestedOutput,
    RequestParameters,
)
from service.predictions.predictor import Call
from service.web.bodies import parse_json, read_body
from service.web.responses import json_response

_JSON_LENGTH = "Inference-Header-Content-Length"


async def infer(route: Route, request: Request) -> Response:
    settings = request.app.state.platform.settings
    body = await read_body(request, settings)
    length = request.headers.get(_JSON_LENGTH, str(len(body)))
    if not (length.isascii() and length.isdecimal() and len(length) < 20):
        raise InputError(f"{_JSON_LENGTH}: expected a number of bytes, got {show(length)}")
    asked = InferenceRequest.model_validate(parse_json(body[: int(length)], settings))
    asked.parameters = asked.parameters or RequestParameters()
    records = tensors.to_records(
        asked.inputs, body[int(length) :], route.live.encoder.names, settings
    )
    call = Call(route, records, log=asked.parameters.log)
    answers = await request.app.state.predictor.predict(call)
    return _response(call, asked, answers, asked.parameters.binary_data_output)


def _response(
    call: Call, asked: InferenceRequest, answers: list[Answer], binary_by_default: bool
) -> Response:
    datatypes = tensors.output_datatypes(call.route.live.labels[1])
    wanted = asked.outputs or [RequestedOutput.model_validate({"name": name}) for name in datatypes]
    outputs, blocks = [], []
    for output in wanted:
        values, datatype = [answer[output.name] for answer in answers], datatypes[output.name]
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
