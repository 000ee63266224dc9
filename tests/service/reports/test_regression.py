"""Every report on a model that predicts amounts."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

from fagtb import fairness_report
from fagtb.groups import encode_groups
from fagtb.metrics.distributions import distributions_from_rows
from fagtb.metrics.rows import Rows
from tests.reports import assert_same_figures, values
from tests.support.decisions import model_with, report


@pytest.fixture(scope="module")
def prices():
    """Two days; on the second, group a drives further and pays more. Many tie at the median."""
    rng, rows = np.random.default_rng(0), 2400
    sex, later = rng.choice(["a", "b"], rows), np.arange(rows) >= rows / 2
    km = rng.normal(12, 3, rows) + 3 * (later & (sex == "a"))
    score = (300 + 20 * km).round(-1)
    return pd.DataFrame(
        {
            "timestamp": np.where(later, "2024-05-02T12:00:00Z", "2024-05-01T12:00:00Z"),
            "sex": sex,
            "km": km,
            "vehicle": rng.choice(["car", "van"], rows),
            "score": score,
            "outcome": np.where(rng.random(rows) < 0.7, rng.gamma(2, score / 2), np.nan),
        }
    )


def test_every_route_reads_a_log_of_prices(api, prices):
    definition = {"positive_label": None, "negative_labels": [], "lower_is_better": True}
    name = model_with(api, prices.to_csv(index=False), features=["km", "vehicle"], **definition)
    found = report(api, name, audit=True, interval="day", given="vehicle")
    expected = fairness_report(
        None,
        sensitive_features=prices.sex,
        scores=prices.score,
        y_true=prices.outcome,
        given=prices.vehicle,
        lower_is_better=True,
        audit=True,
    )
    for each in (found, expected):
        assert "regression" in each["conditional"]["strata"][0]["p_rule"]["reason"]
        each["conditional"] = each["conditional"]["mean_score_difference"]
    assert_same_figures({field: found[field] for field in expected}, expected)
    cheaper = (prices.score < prices.score.median()).groupby(prices.sex).mean()
    assert values(found, "scoring_rate") == pytest.approx(cheaper.tolist())
    before, after = prices[:1200], prices[1200:]
    means = after.groupby("sex").outcome.mean().tolist()
    assert values(found["series"][1], "mean_outcome") == pytest.approx(means)

    scores = report(api, name, "/scores")
    assert (sum(scores["score_histogram"]), scores["calibration"]) == (len(prices), [])
    assert "is a regression" in report(api, name, "/segments", 422)["detail"]
    assert "served elsewhere" in report(api, name, "/causes", 422)["detail"]
    for form in ("html", "csv"):
        assert api.get("/fairness/audit", params={"model": name, "format": form}).status_code == 200

    drift = report(api, name, "/drift", since="2024-05-02", baseline_since="2024-05-01")
    dearer, same = (group["scores"] for group in drift["groups"])
    exact = ks_2samp(*(day.score[day.sex == "a"] for day in (before, after))).statistic
    assert (dearer["verdict"], dearer["value"]) == ("shifted", pytest.approx(exact, abs=0.02))
    assert same["verdict"] != "shifted"
    assert [(each["input"], each["shifted_groups"]) for each in drift["inputs"]] == [
        ("km", [{"sex": "a"}]),
        ("vehicle", []),
    ]


@pytest.mark.parametrize("backend", ["sqlite"])
def test_interest_rates_are_binned_over_their_own_range(api):
    rates = pd.DataFrame({"sex": ["a", "b"] * 100, "score": np.linspace(0.03, 0.049, 200)})
    definition = {"positive_label": None, "negative_labels": [], "task": "regression"}
    name = model_with(api, rates.to_csv(index=False), **definition)
    rows = Rows.of_numbers(rates.score.to_numpy())

    for found in (
        report(api, name, "/scores"),
        distributions_from_rows(rows, encode_groups(rates.sex)),
    ):
        assert (found["edges"][0], found["edges"][-1]) == (0.03, 0.049)
        assert found["score_histogram"] == [10] * 20
    assert report(api, name, "/scores", until="2001-01-01")["rows"] == 0
