import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from service.registry.store import get_model
from service.registry.versions import get_stored_model
from tests.support.models import lending_model, lending_records, register
from tests.support.stored_log import logged_rows

RECORDS = lending_records(400)
EXTRA = next(f["name"] for f in lending_model().card["input_schema"] if f["type"] == "number")
WITHOUT_EXTRA = {column: value for column, value in RECORDS[0].items() if column != EXTRA}


def narrow_model():
    return lending_model(10, exclude=(EXTRA,))


def deploy(api, name, headers=None, **deployment):
    return api.put(f"/models/{name}/deployment", json=deployment, headers=headers)


def predict(api, name, records, **params):
    response = api.post(f"/models/{name}/predict", json={"records": records}, params=params)
    assert response.status_code == 200, response.text
    return response.json()["predictions"]


def test_the_canary_takes_its_share_by_id_and_the_shadow_is_only_logged(api, platform):
    name = register(platform, lending_model(), narrow_model(), lending_model())
    records = [record | {"prediction_id": f"app-{at}"} for at, record in enumerate(RECORDS)]
    assert deploy(api, name, live=1, canary={"version": 2, "share": 0.25}, shadow=3).is_success

    served = predict(api, name, records)

    assert 70 < sum(prediction["version"] == 2 for prediction in served) < 130
    assert predict(api, name, records[::-1], log=False) == served[::-1]
    pinned = {v: predict(api, name, records, version=v, log=False) for v in (1, 2, 3)}
    assert served == [pinned[prediction["version"]][at] for at, prediction in enumerate(served)]
    shadows = [(row.shadow_version, row.shadow_score) for row in logged_rows(platform, name)]
    assert shadows == [(3, prediction["score"]) for prediction in pinned[3]]


def test_a_canary_that_needs_more_inputs_is_refused_and_such_a_shadow_fails_quietly(api, platform):
    name = register(platform, narrow_model(), lending_model())

    refusal = deploy(api, name, live=1, canary={"version": 2, "share": 0.1})
    assert refusal.status_code == 422
    assert EXTRA in refusal.json()["detail"]

    deploy(api, name, live=1, shadow=2)
    predict(api, name, [WITHOUT_EXTRA, RECORDS[1]])
    assert [row.shadow_version for row in logged_rows(platform, name)] == [None, 2]
    assert f'fagtb_shadow_failures_total{{model="{name}"}} 1.0' in api.get("/metrics").text


def test_a_repeat_gets_its_first_answer_after_a_promotion_that_needs_more_inputs(api, platform):
    name = register(platform, narrow_model(), lending_model())
    record = WITHOUT_EXTRA | {"prediction_id": "app-17"}
    first = predict(api, name, [record])

    deploy(api, name, live=2)

    again, new = predict(api, name, [record, RECORDS[1]])
    assert [again] == first
    assert (again["version"], new["version"]) == (1, 2)


@pytest.mark.parametrize("options", [{}, {"log": False}])
@pytest.mark.parametrize("size", [1, 40])
def test_the_first_request_after_a_change_goes_by_it(api, platform, options, size):
    name = register(platform, lending_model(), narrow_model())
    predict(api, name, RECORDS[:1], log=False)
    versions = []
    # The version that is still cached would refuse the first of these, and answer the second.
    for live, record in ((2, WITHOUT_EXTRA), (1, RECORDS[0])):
        deploy(api, name, live=live)
        versions += [p["version"] for p in predict(api, name, [record] * size, **options)]
    assert versions == [2] * size + [1] * size
    assert [row.version for row in logged_rows(platform, name)] == ([] if options else versions)


def test_deployments_keep_a_history_and_honour_if_match(api, platform):
    name = register(platform, lending_model(), narrow_model())
    tag = api.get(f"/models/{name}/deployment").headers["ETag"]

    assert deploy(api, name, {"If-Match": tag}, live=2).status_code == 200
    assert deploy(api, name, {"If-Match": tag}, live=1).status_code == 412
    assert deploy(api, name, live=7).status_code == 422
    assert deploy(api, name, live=1, shadow=1).status_code == 422
    assert deploy(api, name, live=None).status_code == 200

    state = api.get(f"/models/{name}/deployment").json()
    assert [change["live"] for change in state["history"]] == [None, 2, 1]
    assert state["history"][0]["actor"] == "anonymous"
    idle = api.post(f"/models/{name}/predict", json={"records": RECORDS[:1]})
    assert (idle.status_code, idle.json()["type"]) == (409, "urn:fagtb:problem:not-deployed")


@pytest.mark.parametrize("damage", [lambda graph: graph[:-9], lambda graph: graph[:-1] + b"?"])
def test_a_damaged_graph_is_never_served(api, platform, damage):
    name = register(platform, lending_model(), narrow_model())
    deploy(api, name, live=1, shadow=2)
    with platform.database.read() as connection:
        stored = get_stored_model(connection, get_model(connection, name), 2)
    path = Path(platform.settings.data_dir, "files", stored.graph_key)
    path.write_bytes(damage(path.read_bytes()))

    assert predict(api, name, RECORDS[:1])[0]["version"] == 1
    refused = api.post(f"/models/{name}/predict?version=2", json={"records": RECORDS[:1]})
    assert (refused.status_code, refused.json()["type"]) == (503, "urn:fagtb:problem:damaged-file")
    assert api.get(f"/models/{name}/versions/2/onnx").status_code == 503
    assert "hash" in deploy(api, name, live=2).json()["detail"]


def test_promotions_hold_at_once_on_every_process_and_fail_no_request(sqlite_site):
    # A cache of one version also makes every promotion evict the version in use.
    server = sqlite_site.serve(processes=2, max_loaded_models=1)
    platform = sqlite_site.platform()
    name = register(platform, lending_model(), narrow_model())
    stop = threading.Event()

    def keep_predicting():
        with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client:
            answered = 0
            while not stop.is_set():
                answered += len(predict(client, name, RECORDS[:1]))
            return answered

    with ThreadPoolExecutor(4) as pool:
        loads = [pool.submit(keep_predicting) for _ in range(4)]
        try:
            for live in (2, 1, 2, 1):
                assert deploy(server.client, name, live=live).is_success
                for _ in range(8):
                    fresh = httpx.Client(
                        base_url=server.url, timeout=60, verify=False, trust_env=False
                    )
                    with fresh:
                        assert predict(fresh, name, RECORDS[:1], log=False)[0]["version"] == live
        finally:
            stop.set()

    answered = sum(load.result() for load in loads)
    assert len(logged_rows(platform, name)) == answered
    total = f'fagtb_predictions_total{{model="{name}"}} {float(answered)}'
    assert total in server.client.get("/metrics").text
