import pytest

from service.log.query.scope import resolve_scope
from service.log.query.shadows import shadow_failures
from service.platform import clock
from service.registry.store import get_model
from tests.service.predictions.test_rollouts import EXTRA, RECORDS, narrow_model, predict
from tests.support.log import assert_counts_match_rows, erase
from tests.support.models import lending_model, register
from tests.support.variants import with_card


def put(api, name, dry_run=True, **deployment):
    reply = api.put(f"/models/{name}/deployment", json=deployment, params={"dry_run": dry_run})
    assert reply.status_code == 200, reply.text
    return reply.json()


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_dry_run_warns_and_changes_nothing(api, platform):
    missed = {"goal_status": "missed", "goal_met": False, "goal_summary": "The p-rule is 0.5."}
    other = with_card(label="repaid", sensitive=["region"], segments=[], evaluation=missed)
    name = register(platform, *[with_card(segments=[])] * 2, other)
    before = api.get(f"/models/{name}/deployment").json()

    tried = put(api, name, live=3, note="retrained")

    assert [warning.split(":")[0].split(",")[0] for warning in tried["warnings"]] == [
        "version 3 missed its goal",
        "version 3 has another label",
        "version 3 has other groups",
    ]
    assert (tried["live"], tried["dry_run"], tried["revision"]) == (3, True, before["revision"])
    assert "no version is live" in put(api, name, live=None)["warnings"][0]
    assert "100%" in put(api, name, live=1, canary={"version": 2, "share": 1})["warnings"][0]
    assert api.put(f"/models/{name}/deployment?dry_run=true", json={"live": 9}).status_code == 422
    assert api.get(f"/models/{name}/deployment").json() == before

    made = put(api, name, False, live=2, note="=retrained")
    assert (made["warnings"], made["dry_run"]) == ([], False)
    assert [change["note"] for change in made["history"]] == ["=retrained", None]


def test_a_shadow_shows_whether_callers_send_its_inputs(api, platform):
    name = register(platform, narrow_model(), lending_model())
    (warning,) = put(api, name, False, live=1, shadow=2)["warnings"]
    assert warning.startswith(f"version 2 needs '{EXTRA}'")

    predict(api, name, RECORDS[:5])
    assert put(api, name, live=2)["warnings"] == []

    lacking = [{k: v for k, v in r.items() if k != EXTRA} | {"sex": "female"} for r in RECORDS[:3]]
    ids = [answer["prediction_id"] for answer in predict(api, name, lacking)]
    failed, needs = put(api, name, live=2)["warnings"]
    assert "failed on 3 of its last 8 records" in failed
    assert needs == warning
    erase(api, name, ids[:1])
    state = api.get(f"/models/{name}/deployment").json()
    assert state["shadow_failures"] == {"rows": 2, "scored_rows": 5, "causes": {"inputs": 2}}
    with platform.database.read() as connection:
        for since in (None, clock.now() - clock.DAY // 24):
            scope = resolve_scope(
                connection, get_model(connection, name), role="shadow", since=since
            )
            assert shadow_failures(connection, scope) == [(2, ("female",), "inputs", 2)]
    assert_counts_match_rows(platform, name)
