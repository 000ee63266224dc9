"""Monitors of regression models, and of groups that are known only as probabilities."""

from datetime import datetime

import numpy as np
import pytest

from benchmarks.monitor_traffic import price_ratio, surnames
from tests.service.monitors.test_alerts import minute_of
from tests.service.monitors.test_faults import by_minute, kinds
from tests.service.monitors.test_gauges import scrape
from tests.support.decisions import model_with, report
from tests.support.log import declare, send

PRICES = {"task": "regression"}
RACE = {"name": "race", "probabilities": {"a": "p_a", "b": "p_b"}, "area": "county"}


@pytest.fixture
def sqlite_bench(sqlite_site, open_bench):
    return open_bench(sqlite_site, monitor_piece_rows=1700)


def prices(rows, before, after, fair_rows=0):
    """Every claim is as a fair price would be."""
    rng = np.random.default_rng(0)
    drawn = price_ratio(rng, rows, before, after, fair_rows, sigma=0.3)
    return [
        {"prediction_id": n, "sex": group, "score": score, "outcome": rng.gamma(9, 500 / 9)}
        for n, ((group,), score) in enumerate(zip(drawn["groups"], drawn["scores"], strict=True))
    ]


def applicants(rows, before, after, fair_rows=0, signal=3):
    drawn = surnames(
        np.random.default_rng(0), rows, before, after, fair_rows, areas=9, signal=signal
    )
    columns = (drawn[name].tolist() for name in ("probabilities", "areas", "decisions", "scores"))
    return [
        {"prediction_id": n, "p_a": a, "p_b": b, "county": f"c{area}"}
        | {"decision": int(decision), "score": score}
        for n, ((a, b), area, decision, score) in enumerate(zip(*columns, strict=True))
    ]


def test_every_rule_on_prices_fires_when_one_group_pays_more(bench):
    records = by_minute(prices(4000, 1, 1.6, 2500))
    name = model_with(bench.api, records[:2500], lower_is_better=True, **PRICES)
    metrics = "mean_score_difference", "mean_score_ratio", "mean_error_difference"
    monitors = [bench.watch(name), *(bench.watch(name, metric=metric) for metric in metrics)]
    figures = report(bench.api, name)["metrics"]
    assert monitors[0]["metric"] == "standardized_mean_difference"
    for monitor in monitors:
        expected = pytest.approx(figures[monitor["metric"]]["threshold"], rel=0.01)
        assert (monitor["threshold"], monitor["score_range"]) == (expected, None)
        assert bench.look(monitor)["state"] == "ok"

    send(bench.api, name, "log", records[2500:])
    figures = report(bench.api, name)["metrics"]
    for monitor in monitors:
        found = bench.look(monitor)
        assert found["overall"]["value"] == pytest.approx(figures[monitor["metric"]]["value"])
        (alert,) = bench.alerts(monitor=monitor["id"], state="firing")
        assert "is higher for g0 than for g1" in alert["summary"]
        assert alert["gap"] == pytest.approx(300, rel=0.25)
        assert minute_of(alert["began_at"]) == pytest.approx(2500, abs=100)
    gauges = scrape(bench.api, "fairness_value", model=name, metric="mean_score_ratio")
    assert gauges == {("sex",): pytest.approx(figures["mean_score_ratio"]["value"])}


def test_a_rule_that_does_not_suit_the_model_is_refused(sqlite_bench):
    bench = sqlite_bench
    name = declare(bench.api, **PRICES)
    assert "mean_score_ratio" in bench.watch(name, 422, metric="p_rule")["detail"]
    assert "own units" in bench.watch(name, 422, metric="mean_error_difference")["detail"]
    assert "regression" in bench.watch(declare(bench.api), 422, metric="mean_score_ratio")["detail"]
    monitor = bench.watch(name, metric="mean_score_difference", threshold=5000)
    assert bench.change(monitor, metric="mean_score_ratio")["threshold"] == 0.8


def test_errors_count_when_their_outcomes_arrive(sqlite_bench):
    bench, records = sqlite_bench, prices(2000, 1, 2)
    name = model_with(bench.api, [r | {"outcome": None} for r in records], **PRICES)
    monitor = bench.watch(name, metric="mean_error_difference", threshold=50)
    assert bench.look(monitor)["state"] == "no_data"
    late = [{"prediction_id": r["prediction_id"], "outcome": r["outcome"]} for r in records]
    send(bench.api, name, "outcomes", late)
    found = bench.look(monitor)
    assert (found["state"], found["rows"]) == ("firing", 2000)


def test_probabilities_fire_with_the_linear_estimates_rates(bench):
    records = by_minute(applicants(6000, 1, 0.2, 3000), datetime(2024, 1, 1))
    name = model_with(bench.api, records[:3000], sensitive=[RACE])
    monitor = bench.watch(name)
    assert (monitor["by"], bench.look(monitor)["state"]) == (["race"], "ok")
    send(bench.api, name, "log", records[3000:])
    found = bench.look(monitor)
    assert found["breaches"] == [{"lower": {"race": "a"}, "higher": {"race": "b"}}]
    (alert,) = bench.alerts()
    assert minute_of(alert["began_at"]) == pytest.approx(3000, abs=400)
    until = alert["detected_at"].replace(":00Z", ":01Z")
    groups = report(bench.api, name, since=alert["began_at"], until=until)["groups"]
    expected = [group["selection_rate"]["value"] for group in groups]
    assert [figure["rate"] for figure in alert["rates"]] == pytest.approx(expected)
    assert "probabilities" in alert["causes_reason"]
    gauges = scrape(bench.api, "fairness_value", model=name, metric="p_rule")
    assert gauges == {
        ("race",): pytest.approx(report(bench.api, name)["metrics"]["p_rule"]["value"])
    }

    erasure = {"prediction_ids": ["0"], "scope": "all"}
    bench.api.post(f"/models/{name}/erasures", json=erasure).raise_for_status()
    assert (bench.look(monitor)["state"], bench.alerts()) == ("firing", [alert])


def test_prices_by_probabilities_beside_an_ordinary_column(sqlite_bench):
    bench = sqlite_bench
    records = [
        r | {"decision": None, "sex": "FM"[n % 2]} for n, r in enumerate(applicants(8000, 1, 0.2))
    ]
    name = model_with(bench.api, records, sensitive=["sex", RACE], **PRICES)
    by_sex, by_race = (bench.watch(name, metric="mean_score_ratio", by=by) for by in ([], ["race"]))
    assert by_sex["warnings"] == ["by: 'race' needs a monitor of its own"]
    assert (bench.look(by_sex)["state"], bench.look(by_race)["state"]) == ("ok", "firing")


def test_probabilities_that_say_nothing_or_stop_coming_are_a_fault(sqlite_bench, pass_time):
    bench = sqlite_bench
    weak = bench.watch(model_with(bench.api, applicants(2000, 1, 1, signal=0.1), sensitive=[RACE]))
    found = bench.look(weak)
    assert (found["state"], kinds(bench)) == ("no_data", [("fault", "firing")])
    assert "say too little" in found["fault"]

    monitor = bench.watch(model_with(bench.api, applicants(500, 1, 1), sensitive=[RACE]))
    assert bench.look(monitor)["state"] == "ok"
    pass_time(24 * 3600)
    send(bench.api, monitor["model"], "log", [{"decision": 1}] * 1001)
    assert "no new row has had a usable value of 'race'" in bench.look(monitor)["fault"]
