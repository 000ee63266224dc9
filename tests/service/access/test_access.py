import json
import re

import pytest

from service.web.gateway import PUBLIC_PATH
from tests.support.models import lending_records, register
from tests.support.processes import run_fagtb, wait_for

ADMIN_KEY = "an-operators-own-long-secret"
PUBLIC = {"/", "/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}

# The first pattern that matches "METHOD path" gives the scopes that may call it, beside admin.
SCOPES = [
    (r"\w+ /keys.*|POST .*/erasures|(POST|DELETE) .*/values/.*|DELETE /models/\{name\}", set()),
    (r"POST /datasets/from-log", set()),  # Needs train and audit together.
    (r"GET /whoami", {"predict", "train", "audit", "read"}),
    (r"\w+ /v2.*|POST /models/\{name\}/(predict|outcomes|log)", {"predict"}),
    (r"GET /(fairness|monitors|alerts|events|metrics|models/\{name\}/values).*", {"audit", "read"}),
    (r"GET /channels", {"audit", "read"}),
    (r"\w+ /(monitors|alerts).*|GET .*/predictions.*", {"audit"}),
    (r"GET /models.*", {"train", "audit", "read"}),
    (r"\w+ /(datasets|jobs|models).*", {"train"}),
]


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def test_every_route_is_guarded_by_its_scopes(sqlite_site):
    api = sqlite_site.serve(admin_key=ADMIN_KEY).client
    keys = {
        scope: api.post(
            "/keys", json={"name": scope, "scopes": [scope]}, headers=bearer(ADMIN_KEY)
        ).json()["key"]
        for scope in ("predict", "train", "audit", "read", "admin")
    }
    paths = api.get("/openapi.json").json()["paths"]
    assert {path for path in paths if PUBLIC_PATH.fullmatch(path)} <= PUBLIC

    for template in paths.keys() - PUBLIC:
        for method in map(str.upper, paths[template]):
            route, path = f"{method} {template}", re.sub(r"\{\w+\}", "1", template)
            allowed = next(scopes for pattern, scopes in SCOPES if re.fullmatch(pattern, route))
            documented = [each["ApiKey"] for each in paths[template][method.lower()]["security"]]
            assert {one[0] for one in documented if len(one) == 1} == {*allowed, "admin"}, route
            for headers in ({}, bearer("fagtb_guess"), {"Authorization": keys["admin"]}):
                assert api.request(method, path, headers=headers).status_code == 401, route
            for scope, key in keys.items():
                status = api.request(method, path, headers=bearer(key)).status_code
                assert (status == 403) == (scope not in {*allowed, "admin"}), (route, scope)
                assert status != 401, (route, scope)
                assert status < 500, (route, scope)


def test_keys_work_and_stop_without_a_restart_and_changes_name_their_author(sqlite_site):
    server, settings = sqlite_site.serve(), sqlite_site.settings
    api, name = server.client, register(sqlite_site.platform())
    assert api.get("/models").status_code == 200

    key = run_fagtb("keys", "create", "--name", "ops", **settings).stdout.strip()
    assert api.get("/models").status_code == 401
    record = lending_records(1)[0] | {"notes": "a-private-value"}
    headers = bearer(key) | {"X-Request-ID": "trace-7", "Host": "fagtb.example"}
    reply = api.post(f"/models/{name}/predict", json={"records": [record]}, headers=headers)
    assert (reply.status_code, reply.headers["X-Request-ID"]) == (200, "trace-7")
    api.put(f"/models/{name}/deployment", json={"live": None}, headers=bearer(key))

    [listed] = json.loads(run_fagtb("keys", "list", "--format", "json", **settings).stdout)
    events = api.get("/events", headers=bearer(key)).json()["items"]
    assert [event["action"] for event in events[:2]] == ["deployment.changed", "key.created"]
    assert events[0]["actor"] == f"ops ({listed['id']})"

    assert run_fagtb("keys", "revoke", listed["id"], **settings).returncode == 0
    assert api.post(f"/models/{name}/predict", json={}, headers=bearer(key)).status_code == 401
    assert api.get("/models", headers=bearer(key)).status_code == 401
    assert api.get("/models").status_code == 401

    wait_for(lambda: "trace-7" in server.log)
    lines = [json.loads(line) for line in server.log.splitlines()]
    [line] = [line for line in lines if line.get("request_id") == "trace-7"]
    assert (line["route"], line["status"]) == ("/models/{name}/predict", 200)
    for path in sqlite_site.folder.rglob("*"):
        if path.is_file():
            assert key.encode() not in path.read_bytes()
            assert b"a-private-value" not in path.read_bytes()


@pytest.mark.parametrize("path", ["/models", "/healthz"])
def test_without_a_key_other_sites_are_refused(server, path):
    def status(**headers):
        return server.client.get(path, headers=headers).status_code

    assert status(Host="rebound.example") == status(Host="localhost.example:80") == 403
    assert status(Origin="https://other.example") == status(Origin="null") == 403
    assert status(Origin=server.url) == status(Host="localhost:8000") == status(Host="[::1]") == 200


@pytest.mark.slow
def test_without_a_key_the_service_will_not_start_beyond_loopback(tmp_path):
    refused = run_fagtb("serve", "--host", "0.0.0.0", "--data-dir", tmp_path)
    assert refused.returncode == 2
    assert "--allow-unauthenticated" in refused.stderr
