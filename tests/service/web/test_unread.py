"""Nothing that a caller sends is ignored in silence."""

import json
import re

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from fagtb.errors import InputError
from service.platform.settings import Settings
from service.web.json_bodies import parse_json
from tests.support.models import lending_model, lending_records, register, unique_name
from tests.support.stored_log import logged_rows

RECORD = lending_records(1)[0]
DECISION = {"prediction_id": "a", "decision": 1, "sex": "f"}
JSON = {"Content-Type": "application/json"}


@pytest.fixture
def backend():
    return "sqlite"


@pytest.fixture
def declared(api):
    name = unique_name()
    definition = {"positive_label": 1, "negative_labels": [0], "sensitive": ["sex"]}
    api.put(f"/models/{name}", json=definition | {"segments": ["branch"]}).raise_for_status()
    return name


def test_every_route_refuses_a_parameter_with_two_values_and_no_change_ignores_a_dry_run(api):
    for template, operations in api.get("/openapi.json").json()["paths"].items():
        path = re.sub(r"\{\w+\}", "1", template)
        for method, operation in operations.items():
            reply = api.request(method, f"{path}?twice=1&twice=2")
            assert (reply.status_code, "'twice'" in reply.text) == (422, True), template
            own = [parameter["name"] for parameter in operation.get("parameters", ())]
            if method != "get" and "dry_run" not in own:
                reply = api.request(method, f"{path}?dry_run=true", json={"records": [RECORD]})
                assert (reply.status_code, "dry_run" in reply.text) == (422, True), template


def test_what_cannot_change_the_result_is_named_in_warnings(api, platform, declared):
    path, body = f"/models/{declared}/log", {"records": [DECISION]}
    for named, reply in [
        ("'source'", api.post(f"{path}?source=crm", json=body)),
        ("'dry_run'", api.post(f"{path}?dry_run=false", json=body)),
        ("'decimal'", api.post(f"{path}?decimal=comma", json=body)),
        ("'batch'", api.post(path, json=body | {"batch": 7})),
        ("'sex'", api.post(path, content=json.dumps(body).replace("}]", ', "sex": "f"}]'))),
        ("'If-Match'", api.post(path, json=body, headers={"If-Match": "1"})),
        ("did you mean 'limit'", api.get("/models?limt=1&limt=1")),
        ("body was ignored", api.request("GET", "/models", content=b"text")),
    ]:
        assert reply.status_code == 200, reply.text
        assert [named in warning for warning in reply.json()["warnings"]] == [True], named
    assert len(logged_rows(platform, declared)) == 1
    assert api.post(path, json=body).json()["warnings"] == []

    gone = api.delete(f"/models/{declared}?größe=1")
    assert (gone.status_code, "gr\\xf6\\xdfe" in gone.headers["Fagtb-Warning"]) == (204, True)


def test_what_would_have_changed_the_result_is_refused(api, platform, declared):
    path, body = f"/models/{declared}/log", {"records": [DECISION]}
    name = register(platform)
    predict, deployment = f"/models/{name}/predict", f"/models/{name}/deployment"
    one = json.dumps({"records": [RECORD]})
    for reply in [
        api.post(f"{path}?log=false", json=body),
        api.post(path, json=body | {"dryRun": True}),
        api.post(path, content=json.dumps(body).replace("}]", ', "decision": 0}]'), headers=JSON),
        api.delete(f"/models/{name}?version=2"),
        api.request("DELETE", f"/models/{name}", json={"dry_run": True}),
        api.put(f"{deployment}?shadow=2", json={"live": None}),
        api.put(deployment, content='{"live": 1, "live": null}'),
        api.put(deployment, json={"live": True}),
        api.post("/monitors", json={"model": name, "score_range": [False, True]}),
        api.post(f"{predict}?log=false&log=true", content=one),
        api.post(f"{predict}?log=false", json={"records": [RECORD], "log": True}),
        api.post(predict, json={"records": [RECORD], "version": True}),
        api.post(predict, content=f'{one[:-1]}, "records": [{{}}]}}'),
        api.post(predict, content=one.replace("}]", ', "prediction_id": 1, "prediction_id": 2}]')),
    ]:
        assert reply.status_code == 422, (reply.request.url, reply.request.content, reply.text)
    assert logged_rows(platform, declared) == logged_rows(platform, name) == []
    assert api.get(deployment).json()["revision"] == 1


def test_true_is_no_share_but_a_number_may_still_be_text(api, platform):
    path = f"/models/{register(platform, lending_model(), lending_model())}/deployment"
    refused = api.put(path, json={"live": 1, "canary": {"version": 2, "share": True}})
    assert refused.json()["detail"] == "canary.share: expected a number, got true"
    assert api.put(path, json={"live": "1", "canary": {"version": 2.0, "share": "0.5"}}).is_success


def test_options_beside_the_records_are_obeyed(api, platform):
    name = register(platform, lending_model(), lending_model())
    body = {"records": [RECORD], "log": False, "version": 2, "explain": True, "trace": "t"}
    reply = api.post(f"/models/{name}/predict?version=2", json=body).json()
    [prediction] = reply["predictions"]
    assert (prediction["version"], "contributions" in prediction) == (2, True)
    assert reply["warnings"] == ["these body fields were ignored: 'trace'"]
    assert logged_rows(platform, name) == []


def test_a_long_whole_number_keeps_its_digits(api, declared):
    long = 123456789012345678901234567890
    record = DECISION | {"prediction_id": long + 1, "branch": long}
    api.post(f"/models/{declared}/log", json={"records": [record]}).raise_for_status()
    row = api.get(f"/models/{declared}/predictions/{long + 1}").json()
    assert row["segments"] == {"branch": str(long)}


_TEXTS = st.sampled_from(['"a"', '"b"', '":"', '"\\u003a"', '"\\u0061"', '"\\":"'])


@seed(0)
@given(
    st.lists(st.tuples(_TEXTS, _TEXTS | st.integers(-(10**22), 10**22).map(str)), max_size=4),
    st.sampled_from([":", " :\n ", ":" + " " * 5000]),
)
def test_no_key_and_no_digit_is_lost(pairs, colon):
    body = '{"records": [{' + ",".join(key + colon + value for key, value in pairs) + "}]}"
    sent = {(json.loads(key), str(json.loads(value))) for key, value in pairs}
    warnings, settings = [], Settings.model_construct()
    if len(dict(sent)) < len(sent):
        with pytest.raises(InputError, match="repeated"):
            parse_json(body.encode(), settings)
    else:
        [read] = parse_json(body.encode(), settings, warnings)["records"]
        assert {(key, str(value)) for key, value in read.items()} == sent
        assert bool(warnings) == (len(sent) < len(pairs))
