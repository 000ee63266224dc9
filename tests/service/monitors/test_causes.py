"""An alert names the inputs behind it, and never depends on finding them."""

import json
import threading

import pytest

from fagtb.datasets import make_lending
from service.monitors import causes, runner
from tests.service.monitors.test_channels import MARKUP, json_url
from tests.service.monitors.test_faults import FAIR, UNFAIR, by_minute
from tests.service.monitors.test_gauges import scrape
from tests.support.decisions import drawn, model_with
from tests.support.log import send
from tests.support.models import SEX, lending_records, register, train_on, with_probabilities


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr("service.monitors.causes._PATIENCE_SECONDS", 120)


@pytest.fixture
def listening(sqlite_site, open_bench, receiver):
    settings = {"webhook_allowlist": receiver.url, "channels": f"risk={json_url(receiver)}"}
    return open_bench(sqlite_site, webhook_timeout_seconds=120, **settings)


def shifted_elsewhere(api, group="a"):
    """From row 1,000, one group's values of one input rise, and its decisions fall."""
    records = drawn(1000, **FAIR) + drawn(1000, 1, **UNFAIR)
    for n, record in enumerate(records):
        is_shifted = n >= 1000 and record["sex"] == "a"
        record |= {MARKUP: n % 7 + 5 * is_shifted, "age": n % 11}
        record["sex"] = record["sex"].replace("a", group)
    return model_with(api, by_minute(records), features=["age", MARKUP])


def test_a_served_models_alert_and_gauges_name_the_shifted_input(bench):
    name = register(bench.platform)
    monitor = bench.watch(name, threshold=0.4)
    send(bench.api, name, "predict", lending_records(1500))
    assert bench.look(monitor)["state"] == "ok"
    assert set(scrape(bench.api, "input_shifted", model=name).values()) == {0}
    records = [
        r | {"credit_score": r["credit_score"] - 150 * (r["sex"] == "female")}
        for r in lending_records(1500, 2)
    ]
    send(bench.api, name, "predict", records)
    bench.look(monitor)
    (alert,) = bench.alerts()
    first = alert["causes"][0]
    assert (first["input"], first["change"] > 0) == ("credit_score", True)
    assert alert["causes_reason"] is None
    shifted = scrape(bench.api, "input_shifted", model=name, among="group")
    assert [labels for labels, value in shifted.items() if value] == [("credit_score",)]
    distances = scrape(bench.api, "input_drift", model=name, input="credit_score")
    assert distances[("group",)] > distances[("all",)] > 0.1


def test_a_served_models_alert_has_causes_where_groups_are_probabilities(sqlite_site, open_bench):
    bench, table = open_bench(sqlite_site), with_probabilities(make_lending(7000, 0), separation=3)
    table.loc[4000:, "credit_score"] -= 150 * (table["sex"][4000:] == "female")
    table = table.drop(columns="sex")
    fields = {"label": "approved", "positive_label": "yes", "sensitive": [SEX]}
    fields["params"] = {"constraint": None, "n_estimators": 20, "n_jobs": 1}
    name = register(bench.platform, train_on(table[:2000], fields, plain_baseline=False))
    records = json.loads(table.drop(columns="approved").to_json(orient="records"))
    for some in (records[2000:4000], records[4000:]):
        send(bench.api, name, "predict", some)
    bench.look(bench.watch(name, threshold=0.4))
    (alert,) = bench.alerts()
    assert alert["causes"][0]["input"] == "credit_score"


def test_causes_reach_webhooks_and_channels_and_leave_with_their_group(listening, receiver):
    bench, name = listening, shifted_elsewhere(listening.api, "x\nResolved: y")
    bench.look(bench.watch(name, webhook=receiver.url, channels=["risk"]))
    (alert,) = bench.alerts()
    assert [cause["input"] for cause in alert["causes"]] == [MARKUP]
    hook, message = (json.loads(r.body) for r in sorted(receiver.requests, key=lambda r: r.path))
    assert hook["data"]["causes"] == alert["causes"]
    _, cause = message["message"].splitlines()
    assert cause.startswith("Likely cause: For x Resolved: y,")

    ids = [r["prediction_id"] for r in drawn(1000, **FAIR) + drawn(1000, 1, **FAIR)]
    erasure = {"prediction_ids": ids, "scope": "all"}
    bench.api.post(f"/models/{name}/erasures", json=erasure).raise_for_status()
    assert "Resolved: y" not in bench.api.get("/alerts").text


def test_a_slow_search_holds_up_no_alert_and_its_causes_follow(listening, receiver, monkeypatch):
    release, search = threading.Event(), causes.alert_causes
    monkeypatch.setattr(causes, "_PATIENCE_SECONDS", 0.01)
    monkeypatch.setattr(causes, "alert_causes", lambda *given: release.wait(120) and search(*given))
    bench = listening
    monitor = bench.watch(shifted_elsewhere(bench.api), webhook=receiver.url)
    try:
        runner.evaluate_monitors(bench.platform)
        runner.send_due_webhooks(bench.platform)
    finally:
        release.set()
    (sent,) = (json.loads(request.body)["data"] for request in receiver.requests)
    assert (sent["causes"], sent["causes_reason"]) == ([], "They are still being worked out.")
    bench.look(monitor)
    (alert,) = bench.alerts()
    assert ([cause["input"] for cause in alert["causes"]], alert["causes_reason"]) == (
        [MARKUP],
        None,
    )


def test_an_alert_without_causes_says_why(listening, receiver, monkeypatch):
    monkeypatch.setattr("service.monitors.causes.alert_causes", lambda *_: 1 / 0)
    bench = listening
    for name, reason in (
        (shifted_elsewhere(bench.api), "unexpected error"),
        (model_with(bench.api, drawn(500, **UNFAIR)), "logs no inputs"),
    ):
        assert bench.look(bench.watch(name, webhook=receiver.url))["fault"] is None
        (alert,) = bench.alerts(model=name)
        assert (alert["causes"], reason in alert["causes_reason"]) == ([], True)
        assert [delivery["status"] for delivery in alert["deliveries"]] == ["delivered"]
