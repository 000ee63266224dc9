import json
import struct

import numpy as np
import pytest
import tritonclient.http as triton

from tests.support.models import lending_model, lending_records, register
from tests.support.stored_log import logged_rows

RECORDS = lending_records(40)
NUMBER = next(f["name"] for f in lending_model().card["input_schema"] if f["type"] == "number")
RECORDS[0][NUMBER] = None


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as client:
        yield client


def tensors(metadata, binary):
    inputs = []
    for entry in [*metadata["inputs"], {"name": "sex", "datatype": "BYTES"}]:
        values = [record[entry["name"]] for record in RECORDS]
        text = entry["datatype"] == "BYTES"
        array = np.array([v or "" for v in values], object) if text else np.array(values, float)
        tensor = triton.InferInput(entry["name"], [len(RECORDS), 1], entry["datatype"])
        inputs.append(tensor.set_data_from_numpy(array[:, None], binary))
    return inputs


@pytest.mark.parametrize("binary", [True, False])
def test_tritonclient_gets_the_answers_of_predict_and_they_are_logged(
    api, platform, client, binary
):
    name = register(platform)
    path = f"/models/{name}/predict?log=false"
    expected = api.post(path, json={"records": RECORDS}).json()["predictions"]
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready(name, "1")
    assert not client.is_model_ready("nobody")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    metadata = client.get_model_metadata(name)
    as_json = [triton.InferRequestedOutput(o["name"], False) for o in metadata["outputs"]]

    result = client.infer(
        name,
        tensors(metadata, binary),
        outputs=None if binary else as_json,
        request_id="call-1",
        request_compression_algorithm=None if binary else "deflate",
    )

    def texts(output):
        return [v.decode() if binary else v for v in result.as_numpy(output)]

    assert result.get_response()["id"] == "call-1"
    assert result.as_numpy("score").tolist() == [p["score"] for p in expected]
    assert texts("decision") == [p["decision"] for p in expected]
    assert texts("prediction_id") == [row.prediction_id for row in logged_rows(platform, name)]


def test_tritonclient_shows_the_cause_of_a_refusal(platform, client):
    name = register(platform)
    inputs = tensors(client.get_model_metadata(name), binary=True)
    with pytest.raises(triton.InferenceServerException, match=f"lacks .*{inputs[0].name()}"):
        client.infer(name, inputs[1:])


@pytest.mark.parametrize("binary", [True, False])
def test_a_null_that_tritonclient_spelt_out_is_warned_of(platform, client, binary):
    name = register(platform)
    *inputs, sex = tensors(client.get_model_metadata(name), binary)
    sex.set_data_from_numpy(np.array([[None], [np.nan], [""], ["male"]] * 10, object), binary)
    warnings = client.infer(name, [*inputs, sex]).get_response()["parameters"]["warnings"]
    assert "'sex' holds 'None', 'nan'" in warnings


def test_options_are_obeyed_wherever_they_stand_and_the_rest_is_named(api, platform):
    name = register(platform, lending_model(), lending_model(5))
    inputs = [
        {"name": column, "datatype": "BYTES", "shape": [1], "data": [value]}
        for column, value in RECORDS[1].items()
    ]

    def infer(path="infer", **more):
        # KServe's client repeats the model's name.
        body = {"model_name": name, "inputs": inputs, **more}
        return api.post(f"/v2/models/{name}/{path}", json=body)

    for reply in (
        infer("infer?log=false&version=2"),
        infer(log=False, model_version="2"),
        infer("versions/2/infer", parameters={"log": False, "version": 2}),
    ):
        assert (reply.json()["model_version"], reply.json().get("parameters")) == ("2", None)
    assert infer("versions/1/infer", parameters={"version": 2}).status_code == 422
    assert infer(parameters={"dry_run": True}).status_code == 422
    assert logged_rows(platform, name) == []
    outputs = [{"name": "score", "parameters": {"classification": 2}}]
    warnings = infer("infer?x=1", parameters={"priority": 1}, outputs=outputs).json()["parameters"]
    assert all(name in warnings["warnings"] for name in ("'x'", "priority", "classification"))


@pytest.mark.parametrize(
    ("datatype", "shape", "data", "cause"),
    [
        ("FP64", [2], b"\0" * 8, "needs 16 bytes"),
        ("BYTES", [1], struct.pack("<I", 9) + b"abc", "strings take 13 bytes"),
        ("BYTES", [2], struct.pack("<I", 1) + b"a", "cannot be read as BYTES"),
        ("BYTES", [1], struct.pack("<I", 1) + b"\xff", "utf-8"),
        ("FP64", [1, 99], b"", "expected the shape"),
        ("FP64", [10**12], b"", "FAGTB_MAX_BATCH_RECORDS"),
    ],
)
def test_binary_data_that_does_not_fit_its_header_is_refused(
    api, platform, datatype, shape, data, cause
):
    tensor = {"name": "x", "datatype": datatype, "shape": shape}
    header = json.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": len(data)}}]})
    response = api.post(
        f"/v2/models/{register(platform)}/infer",
        content=header.encode() + data,
        headers={"Inference-Header-Content-Length": str(len(header))},
    )
    assert response.status_code in (413, 422)
    # KServe's client reads the message under no other type.
    assert response.headers["content-type"] == "application/json"
    assert cause in response.json()["error"]
