"""Regressions, and groups known only as probabilities, through every kind of job."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from fagtb.datasets import make_lending, make_pricing
from tests.fagtb.training.test_pipeline import scores_of
from tests.service.jobs.test_scoring import predict, score
from tests.support.jobs import lending_job, submit, succeeded, train, upload
from tests.support.models import (
    PRICING,
    SEX,
    pricing_model,
    register,
    unique_name,
    with_probabilities,
)

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])
QUICK = {"n_estimators": 25, "learning_rate": 0.2}
CLAIMS = {"label": "claims", "exposure": "Exposure", "exclude": ["premium", "claim_cost"]}


def pricing_job(dataset, **fields):
    return PRICING | {"dataset": dataset, "model": unique_name(), "params": QUICK} | fields


def test_a_frontier_of_regressions_goes_live_and_can_be_repeated(api):
    table = make_pricing(2000, random_state=0)
    params = QUICK | {"loss": "gamma", "min_ratio": 0.9}

    job = train(api, pricing_job(upload(api, table), params=params, frontier=[0.9], deploy=True))

    model = job["model"]
    fair, plain = job["candidates"]
    assert (fair["goal"], plain["goal"], job["deployed"]) == ({"min_ratio": 0.9}, None, True)
    ratios = [each["goal_figures"]["mean_score_ratio"]["value"] for each in (fair, plain)]
    assert ratios[0] > ratios[1] + 0.05
    summary = api.get(f"/models/{model}").json()
    assert (summary["task"], summary["lower_is_better"]) == ("regression", True)
    answers = predict(api, model, table[:200])
    assert answers["decision"].isna().all()
    assert r2_score(table["premium"][:200], answers["score"]) > 0.4
    page = api.get(f"/jobs/{job['id']}/result").text
    assert "Version 1: ratio of means at least 0.9" in page
    assert "the expected premium; lower is better" in page

    again = train(api, {"model": model, "like": 1, "baseline": 2, "params": {"max_ks": 0.1}})

    card = api.get(f"/models/{model}/versions/{again['version']}").json()
    assert (card["goal"], card["link"]) == ({"metric": "ks_distance", "max_gap": 0.1}, "log")
    assert card["changes"]["baseline"] == 2


def test_a_regression_that_cannot_train_is_refused_before_it_is_queued(api, platform):
    table = make_pricing(300, random_state=0)
    table.loc[6, "exposure"] = 0
    request = pricing_job(upload(api, table))
    for fields, status, cause in (
        (CLAIMS, 422, "exposure column 'exposure' needs a number above 0 in every row, but data"),
        ({"label": "claims", "params": {"loss": "gamma"}}, 422, "needs labels above zero"),
        ({"positive_label": 1}, 422, "positive_label: fagtb_regressor predicts numbers"),
        ({"algorithm": "fagtb"}, 422, 'set algorithm to "fagtb_regressor"'),
        ({"model": register(platform)}, 409, "task"),
    ):
        refusal = api.post("/jobs", json=request | fields)
        assert (refusal.status_code, cause in refusal.json()["detail"]) == (status, True), cause
    assert api.get("/jobs", params={"model": request["model"]}).json()["items"] == []


def test_regressions_are_compared_and_scored_with_reasons(api, platform):
    versions = pricing_model(), pricing_model(trees=3)
    model, table = register(platform, *versions), make_pricing(600, random_state=1)
    request = {"model": model, "dataset": upload(api, table)}

    job = succeeded(api, submit(api, request | {"versions": [1, 2]}, "/jobs/comparison"))
    scoring = score(api, **request, explain=True)

    expected = [r2_score(table["premium"], scores_of(each, table)) for each in versions]
    found = [entry["evaluation"]["performance"]["r2"]["value"] for entry in job["comparison"]]
    assert found == pytest.approx(expected)
    page = api.get(f"/jobs/{job['id']}/result").text
    assert f"R² falls from {expected[0]:.3f} to {expected[1]:.3f} against version 1" in page
    file = pd.read_csv(io.BytesIO(api.get(scoring["result"]["url"]).content))
    assert np.allclose(file["score"], scores_of(versions[0], table))
    is_dear = file["score"] > versions[0].card["typical_score"]
    assert file["reason_1"].notna().tolist() == is_dear.tolist()
    refusal = api.post("/jobs/comparison", json=job["request"] | {"payoffs": {"true_positive": 1}})
    assert (refusal.status_code, "payoffs" in refusal.json()["detail"]) == (422, True)


def test_a_job_with_probabilities_is_served_reported_and_compared(api):
    table = with_probabilities(make_lending(2000, random_state=0)).drop(columns="sex")
    entry = SEX | {"area": "Region"}
    request = lending_job(upload(api, table), sensitive=[entry], deploy=True)

    job = train(api, request)

    model = job["model"]
    assert "linear estimate from probabilities of the groups within areas" in job["goal_summary"]
    assert api.get(f"/models/{model}").json()["sensitive"] == [SEX | {"area": "region"}]
    predict(api, model, table.drop(columns="approved"))
    report = api.get("/fairness", params={"model": model}).json()
    compared = {"model": model, "versions": [1], "dataset": request["dataset"]}
    comparison = succeeded(api, submit(api, compared, "/jobs/comparison"))
    judged = comparison["comparison"][0]["evaluation"]["metrics"]["p_rule"]
    assert judged["value"] == pytest.approx(report["metrics"]["p_rule"]["value"], abs=1e-4)
    assert "The probabilities are calibrated" in api.get(f"/jobs/{comparison['id']}/result").text
    lacking = upload(api, table[:100].drop(columns="p_male"))
    for route, asked in (("/jobs", request), ("/jobs/comparison", compared)):
        refusal = api.post(route, json=asked | {"dataset": lacking})
        assert (refusal.status_code, "'p_male'" in refusal.json()["detail"]) == (422, True)
