"""What an alert tells the person on call, and their answer to it."""

import json
from datetime import datetime, timedelta

import pytest

from tests.service.monitors.test_faults import FAIR, UNFAIR, by_minute
from tests.support.decisions import counted, drawn, model_with
from tests.support.log import send

START = datetime(2024, 1, 1)


def minute_of(text):
    return (datetime.fromisoformat(text).replace(tzinfo=None) - START) / timedelta(minutes=1)


def test_each_episode_has_its_own_start_and_rates(site, open_bench):
    bench = open_bench(site, monitor_piece_rows=1700, public_url="https://fair.example.test/a/")
    phases = [FAIR, UNFAIR, FAIR, FAIR, UNFAIR]
    records = [r for seed, rates in enumerate(phases) for r in drawn(1500, seed, **rates)]
    name = model_with(bench.api, by_minute(records, START))
    bench.look(bench.watch(name))
    second, first = bench.alerts()
    for alert, truth in ((first, 1500), (second, 6000)):
        began = int(minute_of(alert["began_at"]))
        assert began == pytest.approx(truth, abs=150)
        for figure, sex in zip(alert["rates"], "ab", strict=True):
            own = [r["decision"] for r in records[began : alert["rows"]] if r["sex"] == sex]
            expected = {"group": {"sex": sex}, "rate": sum(own) / len(own), "rows": len(own)}
            assert figure == expected | {"rate": pytest.approx(expected["rate"])}
        low, high = (figure["rate"] for figure in alert["rates"])
        assert (alert["ratio"], alert["gap"]) == pytest.approx((low / high, high - low))
        assert f"{low:.1%} against {high:.1%}, a ratio of {low / high:.3f}" in alert["summary"]
        assert alert["link"] == f"https://fair.example.test/a/#/alerts/{alert['id']}"


@pytest.mark.parametrize(
    ("rule", "rates"),
    [
        ({"metric": "mean_score_difference", "score_range": [300, 850]}, [480, 640]),
        ({"metric": "fnr_difference"}, [0.4, 0.8]),
    ],
)
def test_a_file_of_one_time_gives_its_rates_in_their_own_units(
    sqlite_site, open_bench, rule, rates
):
    bench, records = open_bench(sqlite_site), counted(a=(100, 500), b=(300, 500))
    known = {"timestamp": "2024-01-01", "outcome": 1}
    name = model_with(
        bench.api, [r | known | {"score": 400 + 400 * r["decision"]} for r in records]
    )
    bench.look(bench.watch(name, **rule))
    (alert,) = bench.alerts()
    assert [figure["rate"] for figure in alert["rates"]] == pytest.approx(rates)
    assert alert["began_at"] == "2024-01-01T00:00:00Z"


def test_acknowledging_is_recorded_and_changes_nothing_else(bench):
    bench.look(bench.watch(model_with(bench.api, drawn(500, **UNFAIR))))
    (alert,) = bench.alerts()

    def patch(status=200, path=f"/alerts/{alert['id']}", **body):
        response = bench.api.patch(path, json=body)
        assert response.status_code == status, response.text
        return response.json()

    taken = patch(acknowledged=True, note="Looking.\n<b>Now</b>")
    assert (alert["acknowledged"], taken["acknowledged"]) == (False, True)
    assert (taken["acknowledged_by"], taken["note"]) == ("anonymous", "Looking.\n<b>Now</b>")
    assert taken["acknowledged_at"] > taken["fired_at"]
    assert patch(acknowledged=True) == patch() == taken == bench.alerts()[0]
    assert patch(note="Found it.") == taken | {"note": "Found it."}
    assert patch(acknowledged=False, note=None) == alert
    for body in ({"note": "a\0"}, {"note": "a" * 2001}, {"acknowledged": None}, {"state": "ok"}):
        patch(422, **body)
    patch(404, "/alerts/none", acknowledged=True)
    events = bench.api.get("/events").json()["items"]
    notes = [event["detail"].get("note") for event in events if event["action"] == "alert.changed"]
    assert notes == [None, "Found it.", None, taken["note"]]


@pytest.mark.parametrize("piece_rows", [700, 100_000])
def test_episodes_from_before_the_monitor_notify_nobody(
    sqlite_site, open_bench, receiver, piece_rows
):
    settings = {"webhook_allowlist": receiver.url, "webhook_timeout_seconds": 120}
    bench = open_bench(sqlite_site, monitor_piece_rows=piece_rows, **settings)
    phases = [UNFAIR, FAIR, FAIR, UNFAIR, UNFAIR]
    records = [r for seed, rates in enumerate(phases) for r in drawn(1000, seed, **rates)]
    name = model_with(bench.api, by_minute(records, START))

    def heard():
        bench.look(monitor)
        bodies = [json.loads(request.body) for request in receiver.requests]
        receiver.requests.clear()
        return [(body["type"], body["data"]["ending"]) for body in bodies]

    monitor = bench.watch(name, webhook=receiver.url)
    assert heard() == [("alert.firing", None)]
    assert [(a["state"], a["past"]) for a in bench.alerts()] == [
        ("firing", False),
        ("resolved", True),
    ]
    send(bench.api, name, "log", drawn(3000, 9, **FAIR))
    assert heard() == [("alert.resolved", "recovered")]
    bench.change(monitor, threshold=0.79)
    assert (heard(), [a["past"] for a in bench.alerts()[:2]]) == ([], [True, True])
    # A file that comes later is news, however old its decisions are.
    send(bench.api, name, "log", by_minute(drawn(1500, 10, **UNFAIR), START))
    assert heard() == [("alert.firing", None)]
    bench.change(monitor, start="now")
    assert heard() == [("alert.resolved", "changed")]
