"""Jobs that run, on the shared server's worker."""

import pytest

from fagtb.datasets import make_lending
from service.platform.cleanup import clean_up_files
from tests.support.jobs import (
    ENDLESS,
    QUICK,
    finished,
    lending_job,
    mid_fit,
    submit,
    train,
    upload,
    upload_lending,
)
from tests.support.models import lending_records, register

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])
on_postgresql = pytest.mark.parametrize("backend", ["postgresql"])
PLAIN = QUICK | {"constraint": None}


def version_of(api, job, number=None):
    return api.get(f"/models/{job['model']}/versions/{number or job['version']}").json()


def deployment_of(api, job):
    return api.get(f"/models/{job['model']}/deployment").json()


def test_a_first_version_goes_live_and_later_ones_when_asked(api):
    dataset = upload_lending(api)
    request = lending_job(dataset, params=PLAIN)

    first = train(api, request)
    assert (first["version"], first["deployed"], first["progress"]) == (1, True, 1)
    assert (first["error"], first["warnings"], first["candidates"]) == (None, [], [])
    version = version_of(api, first)
    assert (version["job"], version["dataset"]) == (first["id"], dataset)
    assert version["data_hash"] == api.get(f"/datasets/{dataset}").json()["sha256"]
    assert version["settings"]["params"]["n_jobs"] == 1
    assert api.post(f"/jobs/{first['id']}/cancel").status_code == 409

    second = train(api, request)
    assert (second["version"], second["deployed"]) == (2, False)
    assert "version 2 is not live" in second["warnings"][-1]
    assert deployment_of(api, second)["live"] == 1

    canary = {"live": 1, "canary": {"version": 2, "share": 0.5}}
    api.put(f"/models/{request['model']}/deployment", json=canary).raise_for_status()
    third = train(api, request | {"deploy": True})
    deployment = deployment_of(api, third)
    assert (deployment["live"], deployment["canary"]) == (3, None)
    assert third["warnings"] == ["the canary of version 2 has ended"]


@on_sqlite
def test_deploy_false_keeps_a_first_version_back(api):
    job = train(api, lending_job(upload_lending(api), params=PLAIN, deploy=False))

    assert deployment_of(api, job)["live"] is None
    assert "deploy: false" in job["warnings"][-1]


@on_sqlite
def test_a_version_that_clearly_misses_its_goal_says_so_and_is_not_deployed(api):
    drifted = upload(api, make_lending(3000, random_state=1, drift=1.0))

    job = train(api, lending_job(upload_lending(api), test_dataset=drifted))

    evaluation = version_of(api, job)["evaluation"]
    assert (evaluation["rows"], evaluation["goal_met"]) == (3000, False)
    assert evaluation["goal_summary"] in job["warnings"]
    assert "clearly short of its goal" in job["warnings"][-1]
    assert deployment_of(api, job)["live"] is None


@on_sqlite
def test_a_model_with_one_decision_is_not_deployed(api):
    job = train(api, lending_job(upload_lending(api), params=PLAIN | {"threshold": 0.999999}))

    assert "the same decision" in job["warnings"][-1]
    assert deployment_of(api, job)["live"] is None


@on_sqlite
def test_like_repeats_a_version_and_unless_missed_holds_back_by_status(api):
    dataset, drifted = upload_lending(api), upload(api, make_lending(3000, random_state=1, drift=1))
    settings = {"exclude": ["region"], "params": QUICK | {"min_ratio": 0.4, "learning_rate": 0.2}}
    first = train(api, lending_job(dataset, test_dataset=upload_lending(api, seed=2), **settings))
    again = {"model": first["model"], "like": 1, "deploy": "unless_missed"}

    same = train(api, again)
    assert (same["goal_status"], same["deployed"]) == ("confirmed", True)
    for field in ("onnx_sha256", "settings", "evaluation"):
        assert version_of(api, same)[field] == version_of(api, first)[field]

    for fields, status in (
        ({"test_dataset": drifted, "params": {"min_ratio": 0.95}}, "missed"),
        ({"params": {"threshold": 0.99, "constraint": None, "n_estimators": 5}}, "trivial"),
    ):
        job = train(api, again | fields)
        assert job["goal_status"] == version_of(api, job)["evaluation"]["goal_status"] == status
        assert f"its goal_status is {status}" in job["warnings"][-1]
    assert deployment_of(api, first)["live"] == 2

    for body, cause in ((again | {"like": 9}, "no version 9"), (again | {"like": None}, "label")):
        refusal = api.post("/jobs", json=body)
        assert (refusal.status_code, cause in refusal.json()["detail"]) == (422, True)


@on_sqlite
def test_merged_groups_are_merged_in_the_log_too(api):
    rule = {"column": "region", "merge": {"rest": ["East", "west"]}}
    request = lending_job(upload_lending(api, 500), params=PLAIN, sensitive=[rule])
    model = train(api, request)["model"]

    api.post(f"/models/{model}/predict", json={"records": lending_records(100)}).raise_for_status()

    groups = api.get("/fairness", params={"model": model}).json()["groups"]
    assert [entry["group"]["region"] for entry in groups] == ["north", "rest", "south"]
    assert api.post("/jobs", json=request | {"sensitive": ["region"]}).status_code == 409


@on_sqlite
def test_another_label_column_is_warned_of_on_the_job_and_the_card(api, platform):
    table = make_lending(500, random_state=0).rename(columns={"approved": "repaid"})
    fields = {"model": register(platform), "label": "repaid", "params": PLAIN}

    job = train(api, lending_job(upload(api, table), **fields))

    for holder in (job, version_of(api, job)):
        [warning] = [text for text in holder["warnings"] if "'repaid'" in text]
        assert "version 1 of this model predicts 'approved'" in warning


@on_sqlite
def test_a_job_is_compared_with_the_version_that_it_names(api):
    first = train(api, lending_job(upload_lending(api), params=PLAIN))
    again = {"model": first["model"], "like": 1, "baseline": 1}

    job = train(api, again | {"exclude": ["credit_score"], "payoffs": {"false_positive": -5}})

    old, new = version_of(api, first), version_of(api, job)
    assert (new["changes"]["baseline"], new["changes"]["drivers"][0]["input"]) == (
        1,
        "credit_score",
    )
    assert new["fairness_cost"]["plain"]["auc"] == old["evaluation"]["performance"]["auc"]["value"]
    assert new["evaluation"]["performance"]["payoff"]["high"] < 0
    assert job["warnings"][:-1] == new["warnings"]
    assert ("AUC falls" in str(job["warnings"]), "optimistic" in str(job["warnings"])) == (
        True,
        False,
    )

    resplit = api.post("/jobs", json=again | {"params": {"random_state": 1}}).json()
    assert "version 1 was trained on some of the rows" in resplit["warnings"][0]
    api.post(f"/jobs/{resplit['id']}/cancel")
    lacking = upload(api, make_lending(100, random_state=1).drop(columns="age"))
    for fields, cause in (
        ({"baseline": 9}, "baseline: the model"),
        ({"dataset": lacking}, "baseline: the dataset lacks"),
        ({"payoffs": {"profit": 1}}, "true_positive"),
    ):
        refusal = api.post("/jobs", json=again | fields)
        assert (refusal.status_code, cause in refusal.json()["detail"]) == (422, True)


def test_deleting_a_model_cancels_its_jobs(api, platform):
    dataset, model = upload_lending(api), register(platform)
    running = mid_fit(api, submit(api, lending_job(dataset, model=model, params=ENDLESS)))
    first_of_its_model = lending_job(dataset)
    waiting, other = (
        submit(api, first_of_its_model),
        submit(api, lending_job(dataset, params=PLAIN)),
    )

    for name in (first_of_its_model["model"], model):
        assert api.delete(f"/models/{name}").status_code == 204

    statuses = [finished(api, job_id)["status"] for job_id in (other, waiting, running["id"])]
    assert statuses == ["succeeded", "canceled", "canceled"]
    assert api.get(f"/models/{model}").status_code == 404


@on_sqlite
def test_suspicious_columns_are_named_before_training_and_after(api):
    table = make_lending(1000, random_state=0)
    table["application"] = [f"A-{row}" for row in range(1000)]
    table["paid_out"] = table["approved"] == "yes"

    accepted = api.post("/jobs", json=lending_job(upload(api, table), params=PLAIN)).json()

    for job in (accepted, finished(api, accepted["id"])):
        for column in ("'application'", "'paid_out'"):
            assert sum(column in warning for warning in job["warnings"]) == 1


@on_sqlite
def test_prediction_reads_values_as_training_did(api):
    content = make_lending(1000, random_state=0).to_csv(index=False, sep=";", decimal=",")
    model = train(api, lending_job(upload(api, content.encode()), params=PLAIN))["model"]
    [record] = lending_records(1)
    route = f"/models/{model}/predict"

    records = [record | {"debt_ratio": ratio} for ratio in (0.125, "0,125", 125)]
    answers = api.post(route, json={"records": records}).json()["predictions"]

    assert answers[0]["score"] == answers[1]["score"] != answers[2]["score"]
    lacking = {name: value for name, value in record.items() if name != "income"}
    for bad in (record | {"income": "plenty"}, lacking):
        refusal = api.post(route, json={"records": [record, bad]})
        assert refusal.status_code == 422
        assert "income" in refusal.json()["detail"]
    assert api.get("/fairness", params={"model": model}).json()["rows"] == 3


@on_postgresql
def test_cancel_stops_a_running_fit_and_a_failed_job_says_why(api, platform):
    dataset, doomed = upload_lending(api), upload_lending(api, seed=1)
    endless = mid_fit(api, submit(api, lending_job(dataset, params=ENDLESS)))
    damaged = submit(api, lending_job(doomed))
    overtaken = lending_job(dataset, params=PLAIN)
    waiting = submit(api, overtaken)
    platform.blobs.put_bytes(f"datasets/{doomed}.parquet", b"altered")
    api.put(f"/models/{overtaken['model']}", json={"sensitive": ["sex"]}).raise_for_status()

    assert api.post(f"/jobs/{endless['id']}/cancel").json()["status"] == "canceled"

    # The server has one worker, so these can end only once the fit has stopped.
    for job_id, cause in ((damaged, "does not match its hash"), (waiting, "served elsewhere")):
        job = finished(api, job_id)
        assert (job["status"], job["version"], job["workers_lost"]) == ("failed", None, 0)
        assert cause in job["error"]
    assert train(api, lending_job(dataset, params=PLAIN))["version"] == 1
    assert api.get(f"/jobs/{endless['id']}").json()["status"] == "canceled"
    assert api.get(f"/models/{endless['model']}").status_code == 404
    clean_up_files(platform)
    assert platform.blobs.keys(f"models/{waiting}-000") == []


@on_sqlite
def test_a_frontier_keeps_every_candidate_and_deploys_the_jobs_own_goal(api):
    request = lending_job(upload_lending(api, 4000), params=QUICK | {"min_ratio": 0.8})

    job = train(api, request | {"frontier": True})

    candidates = job["candidates"]
    goals = [{"min_ratio": ratio} for ratio in (0.95, 0.9, 0.8, 0.7)]
    assert [candidate["goal"] for candidate in candidates] == [*goals, None]
    assert [candidate["version"] for candidate in candidates] == [1, 2, 3, 4, 5]
    assert job["version"] == deployment_of(api, job)["live"] == 3
    plain = candidates[-1]["metrics"]
    assert candidates[0]["metrics"]["p_rule"]["value"] > plain["p_rule"]["value"]
    for candidate in candidates:
        version = version_of(api, job, candidate["version"])
        assert candidate["metrics"] == version["evaluation"]["metrics"]
        assert version["fairness_cost"] == candidate["fairness_cost"]
        assert version["fairness_cost"]["plain"]["accuracy"] == plain["accuracy"]["value"]

    alone = version_of(api, train(api, request))
    own = version_of(api, job)
    for field in ("onnx_sha256", "fairness_cost", "changes"):
        assert alone[field] == own[field]


@on_sqlite
@pytest.mark.parametrize(
    ("params", "thresholds", "own"),
    [
        ({}, [0.1, 0.3], 1),
        ({"covariance_threshold": 0.3}, [0.1, 0.3], 2),
        ({"covariance_threshold": 0.2}, [0.2, 0.1, 0.3], 1),
    ],
)
def test_a_listed_frontier_always_has_the_jobs_own_goal(api, params, thresholds, own):
    linear = {"algorithm": "demographic_parity_linear", "params": params, "frontier": [0.1, 0.3]}

    job = train(api, lending_job(upload_lending(api, 500), **linear))

    goals = [candidate["goal"] for candidate in job["candidates"]]
    assert goals == [*({"covariance_threshold": value} for value in thresholds), None]
    assert job["version"] == own
