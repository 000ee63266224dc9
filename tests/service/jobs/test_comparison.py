"""Comparison jobs, frontiers without some inputs, and the record of either."""

from dataclasses import replace

import pytest
from sklearn.metrics import roc_auc_score

from fagtb.datasets import make_lending
from tests.fagtb.training.test_pipeline import scores_of
from tests.support.jobs import lending_job, submit, succeeded, train, upload, upload_lending
from tests.support.models import lending_model, register

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])
ROUTE = "/jobs/comparison"


def altered(model, **fields):
    return replace(model, card=model.card | fields)


def test_versions_are_judged_on_the_same_rows_and_the_record_says_so(api, platform):
    full, lacking = lending_model(), lending_model(exclude=("credit_score",))
    added = ("performance", "by_cut_off", "goal_status", "unchecked_groups")
    released = {k: v for k, v in full.card["evaluation"].items() if k not in added}
    model = register(platform, altered(full, evaluation=released), lacking)
    table = make_lending(1500, random_state=3).replace({"male": "<b>m</b>"})
    dataset = upload(api, table, name="<i>new</i>")
    request = {"model": model, "versions": [1, 2], "baseline": 1, "dataset": dataset}

    job = succeeded(api, submit(api, request, ROUTE))

    page = api.get(f"/jobs/{job['id']}/result")
    assert page.headers["content-type"].startswith("text/html")
    areas = [
        roc_auc_score(table["approved"] == "yes", scores_of(m, table)) for m in (full, lacking)
    ]
    found = [entry["evaluation"]["performance"]["auc"]["value"] for entry in job["comparison"]]
    assert found == pytest.approx(areas)
    first, second = (entry["changes"] for entry in job["comparison"])
    assert (first, second["baseline"], second["drivers"][0]["input"]) == (None, 1, "credit_score")
    for text in (
        f"AUC falls from {areas[0]:.2f} to {areas[1]:.2f} against version 1",
        api.get(f"/datasets/{dataset}").json()["sha256"],
        "without credit_score",
        "&lt;b&gt;m&lt;/b&gt;",
    ):
        assert text in page.text
    assert not any(text in page.text for text in ("<b>m", "<i>new", "<script", "http://"))


def test_a_comparison_that_cannot_be_made_is_refused(api, platform):
    model = register(platform, lending_model(), altered(lending_model(), label="repaid"))
    table = make_lending(100, random_state=0)
    request = {"model": model, "versions": [1], "dataset": upload(api, table)}
    for fields, cause in (
        ({"versions": [1, 9]}, "no version 9"),
        ({"versions": [1, 2]}, "'repaid'"),
        ({"dataset": "nothing"}, "no dataset"),
        *(({"dataset": upload(api, table.drop(columns=c))}, f"'{c}'") for c in ("sex", "age")),
    ):
        refusal = api.post(ROUTE, json=request | fields)
        assert (refusal.status_code, cause in refusal.json()["detail"]) == (422, True)


def test_a_frontier_can_leave_out_inputs(api):
    params = {"n_estimators": 10, "monotone_constraints": {"credit_score": 1}}
    request = lending_job(upload_lending(api, 1000), params=params)

    job = train(api, request | {"frontier_without": [["Credit_Score"]]})

    assert [each["without"] for each in job["candidates"]] == [[], ["credit_score"], []]
    _, lacking, plain = api.get(f"/models/{job['model']}/versions").json()["items"]
    assert "credit_score" not in [feature["name"] for feature in lacking["input_schema"]]
    assert job["version"] == 1
    assert "credit_score" in [driver["input"] for driver in lacking["changes"]["drivers"][:3]]
    assert lacking["fairness_cost"]["plain"] == plain["fairness_cost"]["fair"]
    page = api.get(f"/jobs/{job['id']}/result").text
    assert "Version 2: p-rule at least 0.9, without credit_score" in page
    for name in ("zip", "sex"):
        refusal = api.post("/jobs", json=request | {"frontier_without": [[name]]})
        assert (refusal.status_code, f"'{name}'" in refusal.json()["detail"]) == (422, True)
