"""Junk groups, large logs and many reports at once."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice
from threading import Event, Semaphore

import numpy as np
import pandas as pd
import pytest

from service.log.query import median
from service.log.query.scope import resolve_scope
from service.registry.store import get_model
from tests.support.decisions import counted, model_with, report


def test_thousands_of_intersections_neither_refuse_a_report_nor_hide_a_breach(api):
    days = pd.date_range("2024-01-01", periods=20).astype(str)
    real = counted(F=(355, 1000), M=(500, 1000))
    records = [r | {"race": "x", "timestamp": days[n % 20]} for n, r in enumerate(real)]
    records += [
        {"sex": f"s{n // 48}", "race": f"r{n % 48}", "decision": n % 2, "timestamp": days[0]}
        for n in range(2304)
    ]
    name = model_with(api, [r | {"score": 0.5} for r in records], sensitive=["sex", "race"])
    found = report(api, name, audit=True, interval="day")
    p_rule = found["metrics"]["p_rule"]
    assert (p_rule["value"], p_rule["verdict"]) == (0.71, "breach")
    assert (found["set_aside"]["count"], len(found["series"])) == (2304, 20)
    assert "2,304 small groups" in found["warnings"][0]
    assert report(api, name, "/scores")["rows"] == 4304
    report(api, name, "/segments")


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.beta(1, 30, 3000),
        lambda rng: rng.beta(90, 10, 3001),
        lambda rng: rng.normal(600, 80, 3000).round(),
        lambda rng: rng.choice([-2.5, 0.0, 1.0], 3000),
        lambda rng: np.repeat([0.15, 0.6], 1500),
    ],
    ids=["rare", "common", "credit", "ties", "apart"],
)
def test_the_median_is_exact_wherever_the_sample_points(api, platform, monkeypatch, draw):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"score": draw(rng), "decision": 1})
    table["sex"] = rng.choice(list("abc"), len(table))
    name = model_with(api, table.to_csv(index=False))
    table = table[table.sex != "c"]
    expected = table[table.score > table.score.median()].sex.value_counts().to_dict()
    monkeypatch.setattr(median, "_SORTED_WHOLE", 0)
    # The second bracket is upside down or empty, so it misses.
    for errors in (4, -4):
        monkeypatch.setattr(median, "_STANDARD_ERRORS", errors)
        with platform.database.read() as connection:
            model = get_model(connection, name)
            scope = resolve_scope(connection, model, where=["sex:a", "sex:b"])
            split = median.split_at_median(connection, scope)
        assert split.median == pytest.approx(table.score.median(), abs=1e-15)
        assert {scope.groups[n][0]: rows for n, rows in split.above.items()} == expected


def test_scores_bound_their_intervals_over_http(api):
    for least, most in ((0, 1), (300, 850)):
        scores = {"a": np.linspace(least, most, 50).tolist(), "b": [least, most]}
        records = [{"sex": sex, "score": s, "decision": 1} for sex in scores for s in scores[sex]]
        found = report(api, model_with(api, records), interval="month")
        for each in (found, *found["series"]):
            assert each["metrics"]["mean_score_difference"]["high"] == most - least


def test_heavy_reports_take_turns_and_quick_ones_pass_them(site, open_bench, monkeypatch):
    api = open_bench(site, report_wait_seconds=1, max_concurrent_reports=4).api
    name, entered, release = model_with(api, counted(a=(1, 2))), Semaphore(0), Event()

    def held(*arguments):
        entered.release()
        assert release.wait(60)
        return median.split_at_median(*arguments)

    monkeypatch.setattr("service.reports.fairness.split_at_median", held)
    query = {"model": name, "audit": True}
    with ThreadPoolExecutor(22) as pool:
        try:
            asked = [pool.submit(api.get, "/fairness", params=query) for _ in range(22)]
            assert all(entered.acquire(timeout=60) for _ in range(2))
            assert report(api, name)["rows"] == 2
            refused = [each.result() for each in islice(as_completed(asked, 60), 20)]
            assert api.app.state.platform.database.engine.pool.checkedout() == 2
        finally:
            release.set()
    assert all("FAGTB_MAX_CONCURRENT_REPORTS" in each.json()["detail"] for each in refused)
    assert sorted(each.result().status_code for each in asked) == [200] * 2 + [503] * 20
    assert report(api, name, audit=True)["rows"] == 2


def test_a_series_of_too_many_points_is_refused(sqlite_site, open_bench):
    api = open_bench(sqlite_site, max_series_points=5).api
    days = ("2024-01-01", "2024-01-02", "2024-01-03")
    name = model_with(
        api, [r | {"timestamp": d} for d in days for r in counted(a=(1, 2), b=(1, 2))]
    )
    assert "FAGTB_MAX_SERIES_POINTS" in report(api, name, status=413, interval="day")["detail"]
    assert len(report(api, name, interval="day", since=days[1])["series"]) == 2
