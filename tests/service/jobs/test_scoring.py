import io
import json
import math

import pandas as pd
import pytest

from fagtb.datasets import make_lending
from tests.support.jobs import finished, submit, succeeded, upload, upload_lending
from tests.support.models import lending_model, register

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


def score(api, **request):
    return succeeded(api, submit(api, request, "/jobs/scoring"))


def predict(api, model, table, **options):
    records = json.loads(table.to_json(orient="records"))
    reply = api.post(f"/models/{model}/predict", json={"records": records}, params=options)
    return pd.DataFrame(reply.json()["predictions"])


@pytest.mark.parametrize(("backend", "format"), [("sqlite", "csv"), ("postgresql", "parquet")])
def test_a_dataset_gets_the_scores_of_predict_and_is_not_logged(api, platform, format):
    model = register(platform)
    table = make_lending(19_000, random_state=1)
    table["prediction_id"] = [f"{row:06}" for row in range(len(table))]
    table.loc[[5, 6, 18_990], "occupation"] = ["CARE", None, "astronaut"]
    dataset = upload(api, table.rename(columns={"income": "Income"}), text_columns="years_employed")

    job = score(api, dataset=dataset, model=model, format=format)

    assert (job["kind"], job["version"], job["result"]["rows"]) == ("scoring", 1, 19_000)
    # Among ten times the training rows, some amount lies far outside their range.
    [warning] = [text for text in job["warnings"] if "far outside" not in text]
    assert "'astronaut'" in warning
    file = io.BytesIO(api.get(job["result"]["url"]).content)
    if format == "csv":
        scored = pd.read_csv(file, dtype={"prediction_id": str})
    else:
        scored = pd.read_parquet(file)
    assert scored.pop("row").tolist() == list(range(1, 19_001))
    expected = predict(api, model, table, log=False)
    pd.testing.assert_frame_equal(scored, expected, check_exact=True)
    assert api.get("/fairness", params={"model": model}).json()["rows"] == 0

    assert platform.blobs.keys(f"scores/{job['id']}")
    assert api.delete(f"/jobs/{job['id']}").status_code == 204
    assert platform.blobs.keys(f"scores/{job['id']}") == []


@on_sqlite
def test_a_chosen_version_scores_and_kept_text_is_no_formula(api, platform):
    model = register(platform, lending_model(), lending_model(trees=5))
    table = make_lending(20, random_state=1).assign(note="=1+1")

    job = score(api, dataset=upload(api, table), model=model, version=2, keep=["Note", "age"])

    file = io.BytesIO(api.get(job["result"]["url"]).content)
    scored = pd.read_csv(file)
    assert list(scored) == ["row", "note", "age", "decision", "score", "version"]
    assert set(scored["note"]) == {"'=1+1"}
    assert scored["score"].tolist() == predict(api, model, table, version=2)["score"].tolist()

    [key] = platform.blobs.keys(f"scores/{job['id']}")
    platform.blobs.put_bytes(key, b"altered")
    assert api.get(job["result"]["url"]).json()["type"].endswith("damaged-file")


@on_sqlite
@pytest.mark.parametrize("value", ["plenty", math.inf])
def test_a_value_that_predict_would_refuse_fails_the_job_with_its_row(api, platform, value):
    table = make_lending(19_000, random_state=1).astype({"income": type(value)})
    table.loc[18_500, "income"] = value
    request = {"dataset": upload(api, table.to_parquet()), "model": register(platform)}

    job = finished(api, submit(api, request, "/jobs/scoring"))

    assert job["status"] == "failed"
    assert all(part in job["error"] for part in ("row 18501", "income", repr(value)))
    assert api.get(f"/jobs/{job['id']}/result").status_code == 409


@on_sqlite
def test_what_cannot_be_scored_is_refused_at_once(api, platform):
    table, withdrawn = make_lending(20, random_state=1), register(platform)
    api.put(f"/models/{withdrawn}/deployment", json={"live": None}).raise_for_status()
    request = {"dataset": upload_lending(api, 20), "model": register(platform)}
    faults = {
        "no model named": {"model": "nothing"},
        "no live version": {"model": withdrawn},
        "no version 9": {"version": 9},
        "lacks features of the model: 'age'": {"dataset": upload(api, table.drop(columns="age"))},
        "'age' needs numbers": {"dataset": upload(api, table.assign(age="2024-01-31"))},
        "keep: column 'shoe'": {"keep": ["shoe"]},
        "own column 'score'": {"dataset": upload(api, table.assign(Score=1)), "keep": ["Score"]},
    }

    for cause, fields in faults.items():
        reply = api.post("/jobs/scoring", json=request | fields)
        assert reply.status_code == 422
        assert cause in reply.json()["detail"]
