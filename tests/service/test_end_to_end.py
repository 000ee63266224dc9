"""The product's main job on Adult, over HTTP against a real `fagtb serve`."""

import json

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn

from tests.real_data import data_file
from tests.support.jobs import train, upload
from tests.support.models import unique_name


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_default_job_on_adult_is_accurate_and_fair_in_its_log(api):
    adult = pd.read_csv(data_file("adult.csv"))
    order = np.random.default_rng(0).permutation(len(adult))
    cut = int(0.8 * len(adult))
    training, test = adult.iloc[order[:cut]], adult.iloc[order[cut:]]
    model = unique_name()

    job = train(
        api,
        {
            "dataset": upload(api, training),
            "model": model,
            "label": "income",
            "positive_label": ">50K",
            "sensitive": ["sex"],
        },
    )
    assert (job["version"], job["deployed"]) == (1, True)

    records = json.loads(test.drop(columns="income").to_json(orient="records"))
    answers = api.post(f"/models/{model}/predict", json={"records": records}).json()["predictions"]
    outcomes = [
        {"prediction_id": answer["prediction_id"], "outcome": income}
        for answer, income in zip(answers, test["income"], strict=True)
    ]
    attached = api.post(f"/models/{model}/outcomes", json={"records": outcomes}).json()
    assert (attached["updated"], attached["unknown_ids"]) == (len(test), [])

    report = api.get("/fairness", params={"model": model}).json()
    figures = {name: metric["value"] for name, metric in report["metrics"].items()}
    assert (report["rows"], report["labeled"]) == (len(test), len(test))
    assert figures["accuracy"] > 0.84
    assert figures["p_rule"] > 0.84

    truth = (test["income"] == ">50K").to_numpy(int)
    decisions = np.array([answer["decision"] == ">50K" for answer in answers], int)
    assert figures["accuracy"] == pytest.approx(np.mean(truth == decisions), abs=1e-12)
    oracles = {
        "p_rule": fairlearn.demographic_parity_ratio,
        "demographic_parity_difference": fairlearn.demographic_parity_difference,
        "fpr_difference": fairlearn.false_positive_rate_difference,
        "fnr_difference": fairlearn.false_negative_rate_difference,
        "equal_opportunity": fairlearn.true_positive_rate_ratio,
    }
    for name, oracle in oracles.items():
        expected = oracle(truth, decisions, sensitive_features=test["sex"])
        assert figures[name] == pytest.approx(expected, abs=1e-12), name
