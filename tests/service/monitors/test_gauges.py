"""Fairness figures and monitor states in /metrics."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.decisions import counted, model_with, report
from tests.support.log import send
from tests.support.models import lending_model, lending_records, register
from tests.support.variants import brittle_model


def scrape(api, gauge, **labels):
    """Each matching sample's value, by its other labels in the order of their names."""
    families = text_string_to_metric_families(api.get("/metrics").raise_for_status().text)
    return {
        tuple(
            value for key, value in sorted(sample.labels.items()) if key not in labels
        ): sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"fagtb_{gauge}" and labels.items() <= sample.labels.items()
    }


def test_a_model_has_gauges_for_its_latest_days_without_a_monitor(bench):
    def on(day, records):
        return [record | {"timestamp": day, "race": "x"} for record in records]

    api = bench.api
    records = on("2020-01-01", counted(a=(50, 50))) + on("2020-03-01", counted(a=(100, 500)))
    name = model_with(api, records, sensitive=["sex", "race"])
    assert scrape(api, "fairness_value", model=name) == {}
    send(api, name, "log", on("2020-03-30", counted(**{'b"\n\\x': (250, 500)})))

    figure = report(api, name, since="2020-03-01")["metrics"]["p_rule"]
    for part, value in (
        ("value", 0.4),
        ("low", figure["low"]),
        ("high", figure["high"]),
        ("breach", 1),
    ):
        found = scrape(api, f"fairness_{part}", model=name, metric="p_rule")
        assert found == {("sex",): value, ("sex,race",): value}
    assert scrape(api, "fairness_rows", model=name) == {(): 1000}
    rates = scrape(api, "group_selection_rate", model=name, by="sex")
    assert rates == {("a",): 0.2, ('b"\n\\x',): 0.5}
    api.delete(f"/models/{name}").raise_for_status()
    assert scrape(api, "fairness_rows") == {}


def test_only_the_largest_groups_have_labels(bench):
    name = model_with(bench.api, counted(**{f"g{n}": (1, n) for n in range(1, 31)}))
    assert sorted(scrape(bench.api, "group_rows", model=name).values()) == list(range(11, 31))


def test_a_mean_score_gap_is_judged_as_the_report_judges_it(sqlite_site, open_bench):
    bench = open_bench(sqlite_site)
    api, trained = bench.api, register(bench.platform)
    send(api, trained, "predict", lending_records(300))
    scores = [("a", 0.1), ("a", 0.9), ("b", 0.2), ("b", 0.7)]
    small = model_with(api, [{"sex": sex, "decision": 1, "score": s} for sex, s in scores])
    for name in (trained, small):
        figure = report(api, name)["metrics"]["mean_score_difference"]
        labels = {"model": name, "metric": "mean_score_difference", "by": "sex"}
        assert scrape(api, "fairness_high", **labels) == {(): pytest.approx(figure["high"])}
        assert scrape(api, "fairness_breach", **labels) == {(): figure["verdict"] == "breach"}


def test_a_shadows_failures_are_counted_while_it_is_deployed(bench):
    api, name = bench.api, register(bench.platform, lending_model(), brittle_model("income"))
    api.put(f"/models/{name}/deployment", json={"live": 1, "shadow": 2}).raise_for_status()
    records = lending_records(10)
    send(api, name, "predict", records[:7])
    send(api, name, "predict", [record | {"income": None} for record in records[7:]])
    assert scrape(api, "shadow_scored_rows", model=name) == {("2",): 7}
    failed = scrape(api, "shadow_failed_rows", model=name, version="2")
    assert failed == {("inputs",): 0, ("graph",): 3, ("unavailable",): 0}
    api.put(f"/models/{name}/deployment", json={"live": 1}).raise_for_status()
    assert scrape(api, "shadow_failed_rows", model=name) == {}


def test_drift_is_kept_between_scrapes_and_has_few_labels(sqlite_site, open_bench, monkeypatch):
    measured = []

    def drift(_, scope):
        measured.append(scope.model.name)
        groups = [{}, *({"sex": str(n)} for n in range(50))]
        return [(f"x{n}", g, n / 100, n == 3) for n in range(100) for g in groups]

    monkeypatch.setattr("service.monitors.gauges.input_gauges", drift)
    api = open_bench(sqlite_site).api
    name = model_with(api, counted(a=(1, 100)), features=["x"])
    for rows, times in ((1, 1), (1, 1), (20, 2)):
        send(api, name, "log", counted(a=(1, rows)))
        found = scrape(api, "input_drift", model=name)
        assert (len(found), found["group", "x3"], measured) == (40, 0.03, [name] * times)


def test_every_replica_shows_the_same_monitor_state(site, open_bench):
    one, another = open_bench(site), open_bench(site)
    monitor = one.watch(model_with(one.api, counted(a=(100, 500), b=(300, 500))))
    one.look(monitor)
    labels = {"model": monitor["model"], "monitor": monitor["id"], "metric": "p_rule"}
    for api in (one.api, another.api):
        states = scrape(api, "monitor_state", **labels)
        assert states == {("no_data",): 0, ("ok",): 0, ("firing",): 1, ("resolved",): 0}
        assert scrape(api, "monitor_rows", **labels) == {(): 1000}


def test_without_the_database_the_replicas_own_metrics_remain(postgres, postgres_site, open_bench):
    api = open_bench(postgres_site).api
    name = model_with(api, counted(a=(1, 2)))
    assert scrape(api, "database_up") == {(): 1}
    postgres.stop()
    try:
        assert scrape(api, "database_up") == {(): 0}
        assert scrape(api, "request_seconds_count", route="/models/{name}/log")
        assert scrape(api, "fairness_rows") == {}
    finally:
        postgres.start()
    assert scrape(api, "fairness_rows") == {(name,): 2}
