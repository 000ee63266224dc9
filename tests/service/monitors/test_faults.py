"""Junk values hide no breach, and a monitor that cannot work says so."""

from datetime import datetime, timedelta
from itertools import product

import pytest
from sqlalchemy import update

from service.monitors.tables import monitors
from tests.service.monitors.test_gauges import scrape
from tests.support.decisions import counted, drawn, model_with
from tests.support.log import declare, send

FAIR, UNFAIR = {"a": 0.5, "b": 0.5}, {"a": 0.2, "b": 0.6}


@pytest.fixture
def bench(sqlite_site, open_bench):
    return open_bench(sqlite_site)


def by_race(records):
    return [r | {"race": r["sex"], "sex": "FM"[n % 2]} for n, r in enumerate(records)]


def by_minute(records, start=datetime(2024, 1, 1)):
    return [r | {"timestamp": str(start + timedelta(minutes=n))} for n, r in enumerate(records)]


def kinds(bench):
    return [(alert["kind"], alert["state"]) for alert in bench.alerts()]


@pytest.mark.parametrize(("races", "sexes"), [(100, 2), (48, 48)])
def test_junk_groups_do_not_delay_a_breach_between_real_ones(bench, races, sexes):
    pairs = product(range(races), ["F", "M", *range(2, sexes)])
    junk = [{"race": f"r{race}", "sex": sex, "decision": race % 2} for race, sex in pairs]
    name, clean = (declare(bench.api, sensitive=["sex", "race"]) for _ in range(2))
    early, plain = bench.watch(name), bench.watch(clean)
    send(bench.api, name, "log", junk)
    assert bench.look(early)["state"] == "no_data"
    late = bench.watch(name)
    for model in (name, clean):
        send(bench.api, model, "log", by_minute(by_race(drawn(3000, **UNFAIR))))
    assert f"sets aside {len(junk):,} of the groups" in bench.look(early)["summary"]
    (expected,) = bench.alerts(monitor=plain["id"])
    for monitor in (early, late):
        (alert,) = bench.alerts(monitor=monitor["id"], state="firing")
        assert (alert["rows"], alert["breaches"]) == (expected["rows"], expected["breaches"])


@pytest.mark.parametrize(
    ("metric", "lacking"),
    [
        ("fnr_difference", lambda r: {"outcome": None}),
        ("fnr_difference", lambda r: {"outcome": r["decision"] or None}),
        ("mean_score_difference", lambda r: {"score": None}),
    ],
)
def test_a_monitor_that_cannot_test_one_group_is_not_ok(bench, metric, lacking):
    records = [r | {"outcome": 1, "score": 0.5} for r in drawn(900, a=0.5, b=0.5, c=0.5)]
    whole = bench.watch(
        model_with(bench.api, [*records, {"sex": "x", "decision": 1}]), metric=metric
    )
    assert (bench.look(whole)["state"], bench.look(whole)["partial"]) == ("ok", False)
    records = [r | lacking(r) if r["sex"] == "c" else r for r in records]
    found = bench.look(bench.watch(model_with(bench.api, records), metric=metric))
    assert (found["state"], found["partial"], found["rows"] > 0) == ("no_data", True, True)
    assert "It leaves out 1 of the groups: " in found["summary"]


def test_a_group_that_grows_is_taken_in(bench):
    junk = counted(**{f"junk{n}": (0, 1) for n in range(20)}, c=(0, 5))
    name = model_with(bench.api, junk + drawn(500, **FAIR))
    monitor = bench.watch(name)
    assert bench.look(monitor)["rows"] == 500
    send(bench.api, name, "log", drawn(1500, 1, c=0.1, **FAIR))
    assert {pair["lower"]["sex"] for pair in bench.look(monitor)["breaches"]} == {"c"}


def test_an_alert_about_a_misspelt_group_gives_way_to_a_real_breach(bench):
    name = model_with(bench.api, drawn(240, typo=0.0, a=0.8, b=0.8))
    monitor = bench.watch(name)
    assert bench.look(monitor)["state"] == "firing"
    for seed, (rows, rates, alerts) in enumerate(
        [(6000, FAIR, 1), (1500, UNFAIR, 2), (500, UNFAIR, 2)], 1
    ):
        send(bench.api, name, "log", drawn(rows, seed, **rates))
        assert (bench.look(monitor)["state"], len(bench.alerts())) == ("firing", alerts)
    new, old = bench.alerts()
    assert (new["state"], old["state"]) == ("firing", "resolved")
    assert [figure["group"]["sex"] for figure in new["rates"]] == ["a", "b"]


def test_too_many_large_groups_raise_a_fault_and_the_largest_are_still_tested(bench, monkeypatch):
    monkeypatch.setattr("service.monitors.following.MAX_MONITORED_GROUPS", 11)
    name = declare(bench.api)
    monitor = bench.watch(name)
    others = counted(**{f"g{n}": (8, 20) for n in range(10)})
    send(bench.api, name, "log", others + drawn(2000, **UNFAIR))
    found = bench.look(monitor)
    assert (found["state"], "only the 11 largest" in found["fault"]) == ("firing", True)
    assert sorted(kinds(bench)) == [("breach", "firing"), ("fault", "firing")]
    assert "groups of 20 rows or more" in bench.watch(name, 413)["detail"]


def test_a_log_of_tiny_groups_is_a_fault(bench):
    monitor = bench.watch(model_with(bench.api, counted(**{f"g{n}": (5, 10) for n in range(150)})))
    assert "too small to test" in bench.look(monitor)["fault"]
    assert kinds(bench) == [("fault", "firing")]


def test_values_without_room_are_a_fault_of_the_monitors_that_need_them(sqlite_site, open_bench):
    bench = open_bench(sqlite_site, max_groups=5)
    records = [record | {"race": f"id{n}"} for n, record in enumerate(drawn(200, **FAIR))]
    name = declare(bench.api, sensitive=["sex", "race"])
    send(bench.api, name, "log", by_race(drawn(500, 1, **FAIR)))
    blind, sound = bench.watch(name, by=["race"]), bench.watch(name, by=["sex"])
    send(bench.api, name, "log", records)
    found = bench.look(blind)
    assert "no room for new values of 'race'" in found["fault"]
    assert (found["rows"], found["state"]) == (500, "no_data")
    assert [alert["monitor"] for alert in bench.alerts()] == [blind["id"]]
    assert bench.look(sound)["state"] == "ok"
    assert scrape(bench.api, "log_overflow_rows", model=name) == {("sex",): 0, ("race",): 197}
    assert scrape(bench.api, "log_values", model=name) == {("sex",): 4, ("race",): 5}
    bench.api.delete(f"/models/{name}/values/overflow").raise_for_status()
    assert (bench.look(blind)["state"], kinds(bench)) == ("ok", [("fault", "resolved")])


def test_a_stopped_monitor_raises_one_alert_until_it_is_changed(sqlite_site, open_bench, receiver):
    bench = open_bench(sqlite_site, webhook_allowlist=receiver.url, webhook_timeout_seconds=120)
    name = declare(bench.api)
    monitor = bench.watch(name, metric="mean_score_difference", webhook=receiver.url)
    for _ in range(2):
        send(bench.api, name, "log", [{"sex": "a", "decision": 1, "score": 700}])
        bench.look(monitor)
    (alert,) = bench.alerts(kind="fault", state="firing")
    assert "outside score_range" in alert["summary"]
    assert [b'"kind":"fault"' in request.body for request in receiver.requests] == [True]
    assert list(scrape(bench.api, "monitor_fault").values()) == [1]
    assert bench.alerts(kind="breach") == []
    bench.change(monitor, score_range=[300, 850])
    assert (bench.look(monitor)["fault"], kinds(bench)) == (None, [("fault", "resolved")])


def test_a_monitor_that_an_earlier_release_stopped_raises_an_alert(bench):
    monitor = bench.watch(declare(bench.api))
    standing = {"state": "no_data", "summary": "It has stopped.", "rows": 0, "breaches": []}
    with bench.platform.database.write() as connection:
        connection.execute(update(monitors).values(position=None, standing=standing))
    bench.look(monitor)
    assert [(a["kind"], a["summary"]) for a in bench.alerts()] == [("fault", "It has stopped.")]


def test_an_unexpected_error_is_a_fault_until_a_retry_succeeds(bench, monkeypatch, pass_time):
    name = model_with(bench.api, drawn(200, **FAIR))
    monitor = bench.watch(name)
    assert bench.look(monitor)["state"] == "ok"
    send(bench.api, name, "log", drawn(300, 1, **FAIR))
    with monkeypatch.context() as broken:
        broken.setattr("service.monitors.evaluation._Step._observe", lambda *_: 1 / 0)
        assert (bench.look(monitor)["state"], kinds(bench)) == ("no_data", [("fault", "firing")])
    pass_time(60)
    found = bench.look(monitor)
    assert (found["state"], found["rows"], kinds(bench)) == ("ok", 500, [("fault", "resolved")])


def test_a_day_of_waiting_for_outcomes_is_a_fault(bench, pass_time):
    records = drawn(600, **FAIR)
    name = model_with(bench.api, [r | {"outcome": 1} if r["decision"] else r for r in records])
    monitor = bench.watch(name, metric="fnr_difference")
    for hours, expected in ((0, []), (23, []), (1, [("fault", "firing")])):
        pass_time(hours * 3600)
        assert (bench.look(monitor)["state"], kinds(bench)) == ("no_data", expected)
    outcomes = [{"prediction_id": r["prediction_id"], "outcome": 1} for r in records]
    send(bench.api, name, "outcomes", outcomes)
    assert (bench.look(monitor)["state"], kinds(bench)) == ("ok", [("fault", "resolved")])


def test_a_day_of_rows_without_groups_is_a_fault(bench, pass_time):
    name = model_with(bench.api, drawn(600, **FAIR))
    monitor = bench.watch(name)
    assert bench.look(monitor)["state"] == "ok"
    for hours, rows, state, expected in (
        (1, 1001, "ok", []),
        (23, 1, "no_data", [("fault", "firing")]),
    ):
        pass_time(hours * 3600)
        send(bench.api, name, "log", [{"decision": 1}] * rows)
        assert (bench.look(monitor)["state"], kinds(bench)) == (state, expected)
    send(bench.api, name, "log", drawn(10, seed=1, **FAIR))
    assert (bench.look(monitor)["state"], kinds(bench)) == ("ok", [("fault", "resolved")])
    # A quiet day is none.
    pass_time(48 * 3600)
    send(bench.api, name, "log", [{"decision": 1}])
    assert bench.look(monitor)["fault"] is None
