"""A group that leaves the log leaves everything that monitors keep."""

import pytest
from sqlalchemy import select

from service.monitors import evaluation
from service.monitors.tables import alerts, deliveries, monitors
from tests.support.decisions import drawn, model_with
from tests.support.log import erase, send
from tests.support.processes import wait_for

RARE = {"prediction_id": "rare", "sex": "Zoroastrian", "decision": 0}


def kept(bench):
    with bench.platform.database.read() as connection:
        tables = (connection.execute(select(t)).all() for t in (monitors, alerts, deliveries))
        # A row's own repr cuts long values short.
        return str([tuple(row) for rows in tables for row in rows])


def test_erasing_the_only_person_of_a_group(site, open_bench, receiver):
    bench = open_bench(site, webhook_allowlist=receiver.url, webhook_timeout_seconds=120)
    name = model_with(bench.api, [RARE, *drawn(1000, a=0.2, b=0.6)])
    monitor = bench.watch(name, webhook=receiver.url)
    before = bench.look(monitor)
    assert bench.alerts()[0]["overall"]["lowest"] == {"sex": RARE["sex"]}
    erase(bench.api, name, ["rare"])
    assert RARE["sex"] not in kept(bench)
    after, (alert,) = bench.look(monitor), bench.alerts()
    assert (after["state"], after["rows"]) == ("firing", before["rows"])
    assert after["overall"]["lowest"] == {"sex": "a"}
    assert (alert["state"], alert["breaches"]) == ("firing", before["breaches"])
    assert alert["summary"].startswith(before["summary"])


@pytest.fixture
def bench(sqlite_site, open_bench):
    return open_bench(sqlite_site)


def test_a_group_named_only_in_a_reason(bench):
    name = model_with(bench.api, [RARE, *(r | {"outcome": 1} for r in drawn(50, a=0.5))])
    bench.look(bench.watch(name, metric="equal_opportunity"))
    assert RARE["sex"] in kept(bench)
    erase(bench.api, name, ["rare"], "groups")
    assert RARE["sex"] not in kept(bench)


def test_erasing_a_group_in_breach_closes_its_alert_and_starts_afresh(bench):
    records = drawn(1500, a=0.5, b=0.5, Zoroastrian=0.05)
    name = model_with(bench.api, records)
    monitor = bench.watch(name)
    assert bench.look(monitor)["state"] == "firing"
    erase(bench.api, name, [r["prediction_id"] for r in records if r["sex"] == RARE["sex"]])
    assert RARE["sex"] not in kept(bench)
    (alert,) = bench.alerts()
    assert alert["resolution"] == "A group in breach is no longer in the log."
    assert alert["breaches"][0]["lower"] == {"sex": "(removed)"}
    assert bench.look(monitor)["state"] == "ok"


def test_after_a_merge_the_breach_is_found_under_the_new_name(bench):
    name = model_with(bench.api, [*drawn(1000, Femle=0.2, M=0.6), RARE])
    monitor = bench.watch(name)
    bench.look(monitor)
    for action, body in (
        ("drop", {"values": [RARE["sex"]]}),
        ("merge", {"values": ["Femle"], "into": "F"}),
    ):
        assert body["values"][0] in kept(bench)
        path = f"/models/{name}/values/{action}"
        bench.api.post(path, json={"column": "sex", **body}).raise_for_status()
        assert body["values"][0] not in kept(bench)
    assert bench.look(monitor)["breaches"] == [{"lower": {"sex": "F"}, "higher": {"sex": "M"}}]


def test_a_step_that_read_before_an_erasure_does_not_write_the_group_back(bench, monkeypatch):
    name = model_with(bench.api, drawn(200, a=0.5, b=0.5))
    monitor, run = bench.watch(name), evaluation._Step.run
    bench.look(monitor)
    send(bench.api, name, "log", [RARE])

    def run_then_erase(step, marks):
        result = run(step, marks)
        monkeypatch.setattr(evaluation._Step, "run", run)
        erase(bench.api, name, ["rare"])
        return result

    monkeypatch.setattr(evaluation._Step, "run", run_then_erase)
    assert bench.look(monitor)["caught_up"]
    assert RARE["sex"] not in kept(bench)


def test_a_worker_removes_a_group_that_has_passed_the_retention_period(sqlite_site, bench):
    old = RARE | {"timestamp": "2020-01-01T00:00:00Z"}
    bench.look(bench.watch(model_with(bench.api, [old, *drawn(1000, a=0.2, b=0.6)])))
    assert RARE["sex"] in str(bench.alerts())
    sqlite_site.worker(retention_days=30)
    wait_for(lambda: RARE["sex"] not in kept(bench))
    assert [alert["state"] for alert in bench.alerts()] == ["firing"]
