import gzip
import json

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from fagtb.errors import LimitError
from service.platform.exceptions import ServiceError
from service.platform.settings import Settings
from service.web.json_bodies import parse_json
from tests.support.models import lending_records, register
from tests.support.stored_log import logged_rows

RECORD = lending_records(1)[0]


def test_input_past_each_limit_is_refused_with_the_name_of_its_setting(sqlite_site):
    api = sqlite_site.serve(
        max_json_bytes=20_000,
        max_json_depth=5,
        max_json_objects=6_000,
        max_json_values=100,
        max_batch_records=20,
        max_explained_records=2,
        max_columns=30,
        max_value_length=40,
    ).client
    platform = sqlite_site.platform()
    name = register(platform)
    path, log = f"/models/{name}/predict", f"/models/{name}/log"

    def records(*records, **params):
        return api.post(path, json={"records": list(records)}, params=params)

    padded = json.dumps({"records": [RECORD]}).encode() + b" " * 5_000_000
    for setting, response in [
        ("JSON_BYTES", api.post(path, content=padded[:30_000])),
        ("JSON_BYTES", api.post(path, content=iter([padded[:15_000]] * 2))),
        (
            "JSON_BYTES",
            api.post(path, content=gzip.compress(padded), headers={"Content-Encoding": "gzip"}),
        ),
        ("JSON_BYTES", api.post("/keys", content=padded[:30_000])),
        (
            "EXPANSION",
            api.post(log, content=gzip.compress(padded) * 30, headers={"Content-Encoding": "gzip"}),
        ),
        ("JSON_DEPTH", records(RECORD | {"other": [[[1]]]})),
        ("JSON_DEPTH", api.post("/keys", content=b"[" * 5000 + b"]" * 5000)),
        ("JSON_OBJECTS", api.post(log, content=b'{"records": [' + b"[]," * 6_000)),
        ("JSON_OBJECTS", api.post(path, content=b'{"records": [' + b"1," * 7_000)),
        ("JSON_VALUES", api.post("/keys", json={"scopes": [1] * 101})),
        ("BATCH_RECORDS", records(*[RECORD] * 21)),
        # Cut short, so it can only have been refused before it was parsed.
        ("BATCH_RECORDS", api.post(path, content=b'{"records": [' + b"{}," * 201)),
        ("EXPLAINED_RECORDS", records(*[RECORD] * 3, explain=True)),
        ("COLUMNS", records(RECORD | {f"c{i}": 0 for i in range(30)})),
        ("VALUE_LENGTH", records(RECORD | {"prediction_id": "x" * 41})),
    ]:
        assert response.status_code == 413, (setting, response.text)
        assert f"FAGTB_MAX_{setting}" in response.json()["detail"]
    assert logged_rows(platform, name) == []
    assert records(*[RECORD | {"other": [[1]]}] * 20).status_code == 200


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b'{"records": [', {"Content-Type": "application/json"}, 400),
        (b'{"records": [{"a": NaN}]}', {"Content-Type": "application/json"}, 400),
        (b'{"records": [{"a": "\\ud800"}]}', {"Content-Type": "application/json"}, 400),
        (b'{"rows": []}', {"Content-Type": "application/json"}, 422),
        (b"", {}, 422),
        (b"junk", {"Content-Encoding": "gzip"}, 400),
        (gzip.compress(b"a,b\n1,2\n")[:-6], {"Content-Encoding": "gzip"}, 400),
        (b"junk", {"Content-Encoding": "br"}, 415),
        (b"junk", {"Content-Type": "multipart/form-data; boundary=x"}, 400),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_a_broken_body_is_a_problem_document(api, platform, body, headers, status):
    response = api.post(f"/models/{register(platform)}/predict", content=body, headers=headers)
    assert response.status_code == response.json()["status"] == status


@pytest.mark.parametrize("value", [b"NaN", b'"\\ud800"', b'"\xed\xa0\x80"', b"[1"])
@pytest.mark.parametrize("objects", [0, 250_000])
def test_a_body_of_any_size_is_held_to_the_same_json(value, objects):
    with pytest.raises(ServiceError, match="not valid JSON"):
        parse_json(b"[" + b"[]," * objects + value + b"]", Settings.model_construct())


def depth_of(value):
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


@seed(0)
@given(
    st.recursive(
        st.text("[{a", max_size=4),
        lambda inner: (
            st.lists(inner, max_size=3) | st.dictionaries(st.text("[a"), inner, max_size=3)
        ),
    )
)
def test_json_is_refused_exactly_when_it_is_too_deep(document):
    body, settings = json.dumps(document).encode(), Settings.model_construct(max_json_depth=2)
    if depth_of(document) > 2:
        with pytest.raises(LimitError):
            parse_json(body, settings)
    else:
        assert parse_json(body, settings) == document
