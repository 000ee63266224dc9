"""Models from elsewhere, through a real server and worker."""

import json
import pickle

import numpy as np
import pytest
from onnx import helper
from sklearn.linear_model import LogisticRegression

from fagtb import load_model
from tests.support.foreign import (
    fit_lightgbm,
    fit_pipeline,
    hand_made,
    lending,
    pipeline_graph,
    with_categories,
)
from tests.support.jobs import finished, lending_job, submit, succeeded, train, upload
from tests.support.models import unique_name
from tests.support.processes import wait_for

ROLES = {"label": "approved", "positive_label": "yes", "sensitive": ["sex"]}
NEW = lending(2, 300)
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


def send(api, name, content, headers=None, **spec):
    files = {"file": ("model", content)} if content is not None else None
    data = {"spec": json.dumps(spec)}
    return api.post(f"/models/{name}/versions", data=data, files=files, headers=headers)


def imported(api, name, content, **spec):
    reply = send(api, name, content, **spec)
    assert reply.status_code == 202, reply.text
    return finished(api, reply.json()["id"])


def card_of(api, job):
    assert job["status"] == "succeeded", job["error"]
    return api.get(f"/models/{job['model']}/versions/{job['version']}").json()


def predict(api, name, table, **query):
    return api.post(f"/models/{name}/predict", content=table.to_csv(index=False), params=query)


def scores(reply):
    assert reply.status_code == 200, reply.text
    return [each["score"] for each in reply.json()["predictions"]]


def test_lightgbm_is_served_explained_and_logged_and_leaves_as_it_came(api, platform, tmp_path):
    booster, name, dataset = fit_lightgbm(), unique_name(), upload(api, lending(1))
    text, key = booster.model_to_string().encode(), {"Idempotency-Key": name}
    spec = ROLES | {"dataset": dataset, "selection_rate": 0.4, "params": {"min_ratio": 0.3}}
    job = imported(api, name, text, headers=key, **spec)
    assert send(api, name, text, key, **spec).json()["id"] == job["id"]
    assert send(api, name, text + b"\n", key, **spec).status_code == 409
    card = card_of(api, job)
    assert (job["kind"], job["deployed"], card["origin"]["format"]) == ("import", True, "lightgbm")
    assert card["evaluation"]["performance"]["selection_rate"]["value"] == pytest.approx(0.4)
    assert (card["evaluation"]["rows"], card["evaluation"]["goal_status"]) == (1500, "confirmed")

    reply = predict(api, name, NEW, explain=True)
    assert scores(reply) == pytest.approx(booster.predict(with_categories(NEW)), abs=1e-12)
    declined = next(each for each in reply.json()["predictions"] if each["decision"] == "no")
    assert declined["reasons"]
    assert api.get("/fairness", params={"model": name}).json()["rows"] == len(NEW)

    (path := tmp_path / "out.fagtb").write_bytes(api.get(f"/models/{name}/versions/1/file").content)
    assert load_model(path).score(NEW).tolist() == scores(reply)
    again = imported(api, other := unique_name(), path.read_bytes(), dataset=dataset, **ROLES)
    assert scores(predict(api, other, NEW)) == scores(reply)
    copy = card_of(api, again)
    assert [copy[n] for n in ("threshold", "goal")] == [card[n] for n in ("threshold", "goal")]
    wait_for(lambda: not platform.blobs.keys("uploads"))


@on_sqlite
def test_a_graph_without_reasons_is_compared_and_fails_alone(api):
    pipeline, name = fit_pipeline(LogisticRegression(), unknown="error"), unique_name()
    dataset = upload(api, lending(1))
    card = card_of(api, imported(api, name, pipeline_graph(pipeline), dataset=dataset, **ROLES))
    assert (card["has_reasons"], card["goal"]) == (False, None)
    assert any("has no reasons" in warning for warning in card["warnings"])
    expected = pytest.approx(pipeline.predict_proba(NEW)[:, 1], abs=1e-5)
    assert scores(predict(api, name, NEW)) == expected

    unexplained = predict(api, name, NEW, explain=True)
    assert (unexplained.status_code, "has no reasons" in unexplained.text) == (422, True)
    failed = predict(api, name, NEW.assign(region="moon"))
    assert (failed.status_code, "graph failed" in failed.text) == (422, True)
    assert api.get("/fairness", params={"model": name}).json()["rows"] == len(NEW)

    request = {"model": name, "like": 1, "baseline": 1, "params": {"n_estimators": 40}}
    challenger = card_of(api, train(api, request | {"dataset": upload(api, lending())}))
    assert challenger["goal"] == {"metric": "p_rule", "min_ratio": 0.9}
    assert {each["name"] for each in challenger["input_schema"]} == set(pipeline.feature_names_in_)
    assert challenger["changes"]["drivers"]
    comparison = {"model": name, "versions": [1, 2], "dataset": dataset}
    job = succeeded(api, submit(api, comparison, "/jobs/comparison"))
    assert job["comparison"][0]["evaluation"]["metrics"] == card["evaluation"]["metrics"]
    assert not any("optimistic" in warning for warning in job["warnings"])
    assert "imported" in api.get(f"/jobs/{job['id']}/result").text


@on_sqlite
def test_a_new_cut_off_is_judged_on_the_rows_that_training_held_out(api):
    job = train(api, lending_job(upload(api, lending()), deploy=True))
    name, first = job["model"], card_of(api, job)
    second = card_of(api, imported(api, name, None, from_version=1, threshold=0.6, deploy=True))
    assert (second["threshold"], second["origin"]) == (0.6, {"format": "version", "version": 1})
    kept = ("goal", "training_rows", "data_hash", "input_schema", "algorithm", "history")
    assert [second[name] for name in kept] == [first[name] for name in kept]
    was, now = (card["evaluation"] for card in (first, second))
    assert (now["rows"], now["performance"]["auc"]) == (was["rows"], was["performance"]["auc"])
    assert now["selected"] < was["selected"]
    answers = predict(api, name, NEW).json()["predictions"]
    assert all((each["decision"] == "yes") == (each["score"] >= 0.6) for each in answers)

    other_groups = send(api, name, None, from_version=2, threshold=0.7, sensitive=["region"])
    assert "give a dataset that it has not seen" in other_groups.json()["detail"]


@on_sqlite
def test_a_bad_request_is_refused_at_once(api):
    spec = ROLES | {"dataset": upload(api, lending(1))}
    for content, fields, message in [
        (None, spec, "send either"),
        (b"x", spec | {"from_version": 1}, "send either"),
        (None, {"from_version": 1}, "from_version: there is no model"),
        (b"x", ROLES, "dataset: required"),
        (b"x", spec | {"label": "aproved"}, "did you mean 'approved'"),
        (b"x", spec | {"threshold": 0.5, "selection_rate": 0.5}, "not both"),
        (b"x", spec | {"params": {"n_estimators": 5}}, "nothing is trained"),
        (b"x", spec | {"treshold": 0.5}, "treshold"),
    ]:
        reply = send(api, unique_name(), content, **fields)
        assert (reply.status_code, message in reply.json()["detail"]) == (422, True), reply.text


@on_sqlite
def test_a_regression_comes_in_and_goes_out(api):
    booster, name = fit_lightgbm(y=lending()["late_payments"], objective="poisson"), unique_name()
    spec = {"dataset": upload(api, lending(1)), "label": "late_payments", "sensitive": ["sex"]}
    text, goal = booster.model_to_string().encode(), {"params": {"min_ratio": 0.5}}
    card = card_of(api, imported(api, name, text, lower_is_better=True, **spec, **goal))
    expected = booster.predict(with_categories(NEW))
    assert (card["link"], card["goal"]["metric"]) == ("log", "mean_score_ratio")
    reply = predict(api, name, NEW, explain=True)
    assert scores(reply) == pytest.approx(expected, rel=1e-12)
    has_reasons = [bool(each["reasons"]) for each in reply.json()["predictions"]]
    assert has_reasons == (expected > card["typical_score"]).tolist()

    file = api.get(f"/models/{name}/versions/1/file").content
    copy = card_of(api, imported(api, unique_name(), file, **spec))
    kept = ("typical_score", "lower_is_better", "goal", "evaluation")
    assert [copy[field] for field in kept] == [card[field] for field in kept]
    forgotten = send(api, name, text, **spec | {"label": "approved"})
    assert "positive_label: required" in forgotten.json()["detail"]


def _heavy(size, rounds):
    """Multiplies matrices of zeros whose size depends on the batch, and so on no row's values."""
    nodes = [
        helper.make_node("ReduceMean", ["debt_ratio"], ["mean"]),
        helper.make_node("Expand", ["mean", "size"], ["0"]),
        *(helper.make_node("MatMul", [f"{at}", "0"], [f"{at + 1}"]) for at in range(rounds)),
        helper.make_node("ReduceMin", [f"{rounds}"], ["least"]),
        helper.make_node("Add", ["debt_ratio", "least"], ["y"]),
    ]
    return hand_made(nodes, {"size": np.array([size, size])}).SerializeToString()


def test_a_bad_file_fails_its_job_and_leaves_nothing(sqlite_site):
    caps = {"max_model_check_seconds": 2, "max_model_check_bytes": 2**29, "max_model_bytes": 10**6}
    api, platform = sqlite_site.serve(workers=1, **caps).client, sqlite_site.platform()
    spec = ROLES | {"dataset": upload(api, lending(1))}
    reversed_model = fit_lightgbm(y=lending()["approved"] == "no").model_to_string().encode()
    for content, message in [
        (pickle.dumps(LogisticRegression()), "is a pickle"),
        (_heavy(30_000, 1), "FAGTB_MAX_MODEL_CHECK_BYTES"),
        (_heavy(3000, 500), "FAGTB_MAX_MODEL_CHECK_SECONDS"),
        (reversed_model, "set positive_class in spec"),
    ]:
        job = imported(api, "loans", content, **spec)
        assert (job["status"], message in job["error"]) == ("failed", True), job["error"]
    assert send(api, "loans", bytes(10**6), **spec).status_code == 413
    assert api.get("/models").json()["items"] == []
    wait_for(lambda: len(platform.blobs.keys()) == 1)
