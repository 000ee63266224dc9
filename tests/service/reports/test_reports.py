"""Reports against Fairlearn and a recount of the records."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from pydantic import TypeAdapter

from service.reports import schemas
from tests.reports import values
from tests.support.decisions import counted, model_with, report
from tests.support.log import declare, send

DEFINITION = {"sensitive": ["sex", "race"], "segments": ["region"]}


@pytest.fixture(scope="module")
def table():
    """Seventy days across 1970, since times before it round the other way in SQL."""
    random, rows = np.random.default_rng(0), 3000
    minutes = random.integers(0, 70 * 48, rows) * 30
    score = random.random(rows).round(3)
    return pd.DataFrame(
        {
            "timestamp": pd.Timestamp("1969-12-01", tz="UTC") + pd.to_timedelta(minutes, "min"),
            "sex": random.choice(["F", "M"], rows),
            "race": random.choice(["x", "y", "z"], rows, p=[0.6, 0.3, 0.1]),
            "region": random.choice(["north", "south", "a:b"], rows),
            "score": score,
            "decision": (score > 0.6).astype(int),
            "outcome": (random.random(rows) < score).astype(int),
        }
    )


@pytest.fixture
def name(api, table):
    return model_with(api, table.to_csv(index=False), **DEFINITION)


def test_values_equal_fairlearns(api, name, table):
    found = report(api, name)
    given = {"y_true": table.outcome, "y_pred": table.decision}
    given["sensitive_features"] = table[["sex", "race"]]
    rates = {
        "selection_rate": fairlearn.selection_rate,
        "tpr": fairlearn.true_positive_rate,
        "fpr": fairlearn.false_positive_rate,
        "fnr": fairlearn.false_negative_rate,
    }
    frame = fairlearn.MetricFrame(metrics=rates, **given)
    for rate in rates:
        assert values(found, rate) == pytest.approx(frame.by_group[rate].tolist())
    ratios, gaps = frame.ratio(), frame.difference()
    expected = {
        "p_rule": ratios.selection_rate,
        "equal_opportunity": ratios.tpr,
        "demographic_parity_difference": gaps.selection_rate,
        "fpr_difference": gaps.fpr,
        "fnr_difference": gaps.fnr,
    }
    assert {key: found["metrics"][key]["value"] for key in expected} == pytest.approx(expected)


def test_windows_equal_a_recount(api, name, table):
    random = np.random.default_rng(1)
    for _ in range(25):
        since = table.timestamp.iloc[random.integers(len(table))]
        until = since + pd.Timedelta(hours=int(random.choice([0, 1, 20, 30, 50, 900])))
        since, until = (t.floor("D") if random.random() < 0.3 else t for t in (since, until))
        window = {"since": min(since, until), "until": until}
        window = {key: time for key, time in window.items() if random.random() < 0.85}
        regions = random.permutation(["north", "south", "a:b"])[: random.integers(1, 4)]
        rows = table[table.region.isin(regions)]
        rows = rows[rows.timestamp >= window["since"]] if "since" in window else rows
        rows = rows[rows.timestamp < window["until"]] if "until" in window else rows
        query = {key: time.tz_convert("Asia/Kolkata").isoformat() for key, time in window.items()}
        query |= {"by": "sex", "where": [f"region:{region}" for region in regions]}

        found, by_sex = report(api, name, audit=True, **query), rows.groupby("sex")
        assert [group["rows"] for group in found["groups"]] == by_sex.size().tolist()
        assert values(found, "selection_rate") == pytest.approx(by_sex.decision.mean().tolist())
        if len(rows) > 1:
            assert values(found, "mean_score") == pytest.approx(by_sex.score.mean().tolist())
            assert found["median_score"] == pytest.approx(rows.score.median(), abs=1e-15)
            above = (rows.score > rows.score.median()).groupby(rows.sex).mean()
            assert values(found, "scoring_rate") == pytest.approx(above.tolist())
        bins = np.bincount(np.minimum(rows.score * 20, 19).astype(int), minlength=20)
        assert report(api, name, "/scores", **query)["score_histogram"] == bins.tolist()


def test_series_equal_a_recount(api, name, table):
    for interval, period, since, until in [
        ("hour", "h", "1969-12-31T20:30", "1970-01-01T09:30"),
        ("day", "D", "1969-12-28T12:00", "1970-01-04T06:00"),
        ("week", "W", "1969-12-03T12:00", "1970-02-01"),
        ("month", "M", "1969-12-03T12:00", "1971-01-01"),
    ]:
        times = table.timestamp.dt.tz_localize(None)
        periods = times[(times >= since) & (times < until)].dt.to_period(period)
        expected = [
            (f"{span.start_time.isoformat()}Z", f"{(span + 1).start_time.isoformat()}Z", *sums)
            for span, *sums in table.decision.groupby(periods).agg(["size", "sum"]).itertuples()
        ]
        found = report(api, name, interval=interval, since=since, until=until, reference="F,x")
        listed = [(p["start"], p["end"], p["rows"], p["selected"]) for p in found["series"]]
        assert listed == expected


def test_a_series_of_too_many_periods_is_refused(api):
    days = pd.date_range("2024-01-01", periods=101).astype(str)
    name = model_with(api, [{"sex": "a", "decision": 1, "timestamp": day} for day in days])
    assert "FAGTB_MAX_PERIODS" in report(api, name, status=413, interval="hour")["detail"]
    assert len(report(api, name, interval="hour", since="2024-01-02")["series"]) == 100


def test_mistakes_in_the_query_are_named(api):
    name = model_with(api, [{"sex": "F", "race": "x", "decision": 1}], **DEFINITION)
    for query, cause in [
        ({"sinse": "2024-01-01"}, "sinse"),
        ({"by": "sx"}, "did you mean 'sex'"),
        ({"where": "regon:north"}, "did you mean 'region'"),
        ({"where": "region"}, "column:value"),
        ({"since": "2024"}, "since: expected a date"),
        ({"since": "0001-01-01T00:00:00+05:00"}, "since"),
        ({"since": "2024-02-01", "until": "2024-01-01"}, "later than"),
        ({"min_ratio": [0.8, 0.9]}, "2 times"),
        ({"min_ratio": "80"}, "min_ratio"),
        ({"max_gap": "nan"}, "max_gap"),
        ({"reference": "nobody"}, "nobody"),
        ({"interval": "year"}, "interval"),
        ({"role": "shadow"}, "served elsewhere"),
        ({"version": 10**30}, "version"),
    ]:
        assert cause in report(api, name, status=422, **query)["detail"]
    report(api, name, status=404, version=1)
    report(api, "no-such-model", status=404)
    report(api, name, "/versions", status=422)
    report(api, name, "/drift", status=422)
    assert "'nrth'" in report(api, name, where="region:nrth")["warnings"][0]
    unescaped = api.get(f"/fairness?model={name}&since=2000-01-01T00:00:00+02:00")
    assert unescaped.json()["rows"] == 1


def test_extreme_scores_and_times_still_give_reports(api):
    scores = [1.7e308, 1.7e308, -1.7e308, 1e200, 1e-200, 5e-324, 0]
    moment = {"timestamp": "2024-05-05T12:00:00Z", "decision": 1, "outcome": 1}
    name = model_with(api, [{"sex": sex, "score": s, **moment} for sex in "ab" for s in scores])
    widest = {"since": "0001-01-01T00:00:01", "until": "9999-12-31T23:59:59"}
    for window in (widest, {"since": "2024-05-05T11:00:00Z"}):
        found = report(api, name, audit=True, interval="hour", **window)
        assert (found["median_score"], values(found, "mean_score")) == (1e-200, [None, None])
        assert sum(report(api, name, "/scores", **window)["score_histogram"]) == 14
        assert api.get("/fairness/audit", params={"model": name, **window}).status_code == 200


def test_scores_on_any_scale_have_histograms_and_calibration(api, table):
    scaled = table.assign(score=300 + 550 * table.score)
    name = model_with(api, scaled.to_csv(index=False), **DEFINITION)
    found, women = report(api, name, "/scores", by="sex"), scaled[scaled.sex == "F"]
    assert found["edges"] == pytest.approx(np.linspace(scaled.score.min(), scaled.score.max(), 21))
    histogram = np.histogram(women.score, found["edges"])[0]
    assert found["groups"][0]["score_histogram"] == histogram.tolist()
    rates = women.outcome.groupby(np.digitize(women.score, found["edges"][1:-1])).mean()
    calibration = [entry["outcome_rate"]["value"] for entry in found["groups"][0]["calibration"]]
    assert calibration == pytest.approx(rates.tolist())
    assert report(api, name, audit=True)["median_score"] == pytest.approx(scaled.score.median())


def test_the_audit_has_each_attribute_and_their_intersection(api, name, table):
    response = api.get("/fairness/audit", params={"model": name, "format": "csv"})
    assert response.headers["content-type"].startswith("text/csv")
    rows = {(row["by"], row["group"]): row for row in csv.DictReader(io.StringIO(response.text))}
    above = table.score > table.score.median()
    for key, among in [
        (("sex", "F"), table.sex == "F"),
        (("race", "z"), table.race == "z"),
        (("sex × race", "M / y"), (table.sex == "M") & (table.race == "y")),
    ]:
        assert float(rows[key]["selection_rate"]) == pytest.approx(table.decision[among].mean())
        assert float(rows[key]["scoring_rate"]) == pytest.approx(above[among].mean())


def test_the_audit_page_keeps_users_text_as_text(api):
    name = declare(api)
    assert api.get("/fairness/audit", params={"model": name}).status_code == 200
    send(api, name, "log", [r | {"score": 0.5} for r in counted(**{"<b>a": (1, 2), "b": (1, 3)})])
    page = api.get("/fairness/audit", params={"model": name, "where": ["sex:<b>a", "sex:<i>"]})
    assert page.headers["content-security-policy"].startswith("default-src 'none';")
    assert "&lt;b&gt;a" in page.text
    assert "<b>a" not in page.text
    assert "sex:<i>" not in page.text


def test_the_published_shapes_are_those_returned(api, name):
    for route, shape, query in [
        ("", schemas.FairnessReport, {"audit": True, "interval": "month", "min_ratio": 1}),
        ("/scores", schemas.ScoreReport, {}),
    ]:
        TypeAdapter(shape).validate_python(report(api, name, route, **query), extra="forbid")
