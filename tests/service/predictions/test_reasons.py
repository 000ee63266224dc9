"""One decision has the same reasons when it is made, later from the log, and in bulk."""

import io

import pandas as pd
import pytest

from fagtb.datasets import make_lending
from tests.support import jobs
from tests.support.log import declare, erase, send
from tests.support.models import lending_model, lending_records, register

DEBT = {"code": "R04", "text": "=Debt is high for the income"}


def past(api, name, prediction_id, status=200, **query):
    reply = api.get(f"/models/{name}/predictions/{prediction_id}", params=query)
    assert reply.status_code == status, reply.text
    return reply.json()


def finished(api, request, route="/jobs"):
    job = jobs.wait_for_job(api, jobs.submit(api, request, route), lambda job: job["finished_at"])
    assert job["status"] == "succeeded", job["error"]
    return job


def test_the_users_codes_reach_predictions_the_log_and_scoring_jobs(api):
    codes = {"Debt_Ratio": DEBT, "income": DEBT}
    request = jobs.lending_job(jobs.upload_lending(api), reason_codes=codes, deploy=True)
    name, records = finished(api, request)["model"], lending_records(40)
    answers = send(api, name, "predict", records, params={"explain": True})["predictions"]

    reasons = [(r, row) for a, row in zip(answers, records, strict=True) for r in a["reasons"]]
    assert all(reason["value"] == row[reason["feature"]] for reason, row in reasons)
    coded = [reason for reason, _ in reasons if reason["feature"] in ("debt_ratio", "income")]
    assert {(reason["code"], reason["text"]) for reason in coded} == {tuple(DEBT.values())}
    refused = next(answer for answer in answers if answer["reasons"])
    assert past(api, name, refused["prediction_id"], explain=True)["reasons"] == refused["reasons"]

    dataset = jobs.upload(api, make_lending(40, random_state=1))
    job = finished(api, {"dataset": dataset, "model": name, "explain": True}, "/jobs/scoring")
    table = pd.read_csv(io.BytesIO(api.get(job["result"]["url"]).content), keep_default_na=False)
    firsts = [(answer["reasons"] or [{}])[0] for answer in answers]
    assert list(table["reason_1"]) == [first.get("feature", "") for first in firsts]
    assert list(table["reason_1_code"]) == [first.get("code", "") for first in firsts]
    assert set(table["reason_1_text"]) == {"", f"'{DEBT['text']}"}


def test_a_past_decision_is_explained_by_the_version_that_made_it(api, platform):
    name = register(platform, lending_model(), lending_model(trees=5))
    then = send(api, name, "predict", lending_records(20), params={"explain": True})["predictions"]
    api.put(f"/models/{name}/deployment", json={"live": 2}).raise_for_status()
    refused = next(answer for answer in then if answer["reasons"])
    later = past(api, name, refused["prediction_id"], explain=True)
    assert later["contributions"] == pytest.approx(refused["contributions"])
    assert (later["version"], later["reasons"]) == (1, refused["reasons"])
    assert "reasons" not in past(api, name, refused["prediction_id"])

    erase(api, name, [refused["prediction_id"]])
    assert "erased" in past(api, name, refused["prediction_id"], 404, explain=True)["detail"]


def test_a_decision_logged_without_its_inputs_has_no_reasons(sqlite_site, open_bench):
    bench = open_bench(sqlite_site, log_features=False)
    name = register(bench.platform)
    send(bench.api, name, "predict", [lending_records(1)[0] | {"prediction_id": "a"}])
    assert "FAGTB_LOG_FEATURES" in past(bench.api, name, "a", 409, explain=True)["detail"]


def test_a_decision_made_elsewhere_has_no_reasons(api):
    send(api, name := declare(api), "log", [{"prediction_id": "a", "decision": 0}])
    assert "served elsewhere" in past(api, name, "a", 409, explain=True)["detail"]


@pytest.mark.parametrize(
    ("codes", "cause"),
    [({"debt": DEBT}, "'debt'"), ({"age": DEBT, "income": DEBT | {"text": "other"}}, "R04")],
)
def test_codes_that_cannot_be_meant_are_refused(api, codes, cause):
    reply = api.post("/jobs", json=jobs.lending_job(jobs.upload_lending(api), reason_codes=codes))
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]
