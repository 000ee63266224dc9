import json

import numpy as np
import pandas as pd
import pytest

from fagtb.datasets import make_lending
from service.datasets.store import get_dataset
from service.platform.exceptions import Unavailable
from service.predictions import retraining
from tests.service.predictions.test_rollouts import EXTRA, narrow_model
from tests.support.jobs import lending_job, train, upload
from tests.support.log import declare, erase, send
from tests.support.models import lending_model, lending_records, register
from tests.support.variants import RACE, regression_model


def from_log(api, model, status=201, **window):
    reply = api.post("/datasets/from-log", json={"model": model, **window})
    assert reply.status_code == status, reply.text
    return reply.json()


def rows_of(platform, dataset):
    with get_dataset(platform, dataset["id"]).local_file(platform.blobs) as path:
        return pd.read_parquet(path)


@pytest.mark.parametrize("backend", ["sqlite"])
def test_like_trains_the_next_version_from_the_log(api, platform):
    table = make_lending(600, random_state=0)
    table = table.assign(
        opened="31/01/2021",
        owner=table["income"] > 50_000,
        branch=np.arange(600) % 3,
        applicant=[f"A{at}" for at in range(600)],
        weight=2,
    )
    sensitive = [{"column": "age", "bins": [40]}, {"column": "region", "merge": {"x": ["east"]}}]
    job = lending_job(
        upload(api, table.to_csv(index=False, sep=";", decimal=",").encode()),
        sensitive=sensitive,
        exclude=["applicant", "sex"],
        categorical=["branch"],
        sample_weight="weight",
        params={"n_estimators": 5, "constraint": None, "monotone_constraints": {"owner": 1}},
    )
    name = train(api, job)["model"]
    sent = table.rename(columns={"applicant": "prediction_id", "approved": "outcome"})
    send(api, name, "predict", sent.to_csv(index=False, sep=";", decimal=","))
    send(api, name, "outcomes", sent[["prediction_id", "outcome"]][:500].to_csv(index=False))
    erase(api, name, ["A0"])

    dataset = from_log(api, name)

    expected = table.assign(
        branch=table["branch"].astype(str),
        age=np.where(table["age"] < 40, "<40", ">=40"),
        region=table["region"].replace("east", "x"),
        weight=1,
    )[1:500].reset_index(drop=True)
    found = rows_of(platform, dataset)
    assert found[["applicant", "sex"]].isna().all(axis=None)
    kept = table.columns.drop(["applicant", "sex", "opened"])
    assert set(found) == {*kept, "applicant", "sex"}
    pd.testing.assert_frame_equal(found[kept], expected[kept], check_dtype=False)
    assert not any("selective" in warning for warning in dataset["warnings"])

    assert train(api, {"model": name, "like": 1, "dataset": dataset["id"]})["version"] == 2
    old, new = api.get(f"/models/{name}/versions").json()["items"]
    kinds = [
        [(f["name"], f["type"], f.get("categories")) for f in v["input_schema"]] for v in (old, new)
    ]
    assert kinds[0] == kinds[1]
    # Callers go on sending decimal commas.
    record = json.loads(table[:1].to_json(orient="records"))[0] | {"prediction_id": "new"}
    send(api, name, "predict?version=2", [record | {"debt_ratio": "1,250"}])
    assert api.get(f"/models/{name}/predictions/new").json()["features"]["debt_ratio"] == 1.25


def test_an_erasure_names_the_datasets_that_hold_a_row(api, platform):
    name = declare(api, features=["income"], columns={"outcome": "repaid"})
    records = [
        {"prediction_id": at, "timestamp": f"2024-0{1 + at % 2}-01", "decision": int(at < 40)}
        | {"income": at, "sex": "F", "repaid": at % 2 if at < 40 else None}
        for at in range(80)
    ]
    send(api, name, "log", records)
    january, whole = from_log(api, name, until="2024-02-01"), from_log(api, name)

    assert (january["rows"], whole["rows"]) == (20, 40)
    assert list(rows_of(platform, whole)) == ["income", "sex", "repaid"]
    assert "40 of 40 approved rows have one, and 0 of 40 refused" in whole["warnings"][0]
    assert erase(api, name, [79])["datasets"] == []
    assert erase(api, name, [1], "groups")["datasets"] == [whole["id"]]
    assert erase(api, name, [2])["datasets"] == sorted([january["id"], whole["id"]])
    api.delete(f"/datasets/{whole['id']}").raise_for_status()
    again = erase(api, name, [2])
    assert again["datasets"] == [january["id"]]
    assert january["id"] in again["warnings"][0]
    later = rows_of(platform, from_log(api, name)).set_index("income")
    assert 2 not in later.index
    assert pd.isna(later["sex"][1])
    assert "no row there" in from_log(api, name, 422, since="2025-01-01")["detail"]
    assert "since: expected a date" in from_log(api, name, 422, since=2025)["detail"]
    assert "features" in from_log(api, declare(api), 409)["detail"]


@pytest.mark.parametrize("backend", ["sqlite"])
def test_the_columns_are_one_versions_whichever_made_the_rows(api, platform):
    name = register(platform, narrow_model(), lending_model())
    for version, record in enumerate(lending_records(2), 1):
        send(api, name, f"predict?version={version}", [record | {"prediction_id": version}])
        send(api, name, "outcomes", [{"prediction_id": version, "outcome": "yes"}])

    assert rows_of(platform, from_log(api, name))[EXTRA].isna().tolist() == [True, True]
    wide = from_log(api, name, like=2)
    assert rows_of(platform, wide)[EXTRA].isna().tolist() == [True, False]
    assert wide["warnings"] == [f"1 rows lack '{EXTRA}': version 1 did not take it"]
    assert "no version 3" in from_log(api, name, 422, like=3)["detail"]


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_regression_with_probabilities_and_a_row_erased_meanwhile(api, platform, monkeypatch):
    roles = {"label": "claims", "exposure": "years", "sensitive": [RACE]}
    dated = {"columns": {"income": {"type": "date"}}}
    name = register(platform, regression_model(**roles, read_as=dated))
    shares = {"p_a": 0.33, "p_b": 0.33, "p_c": 0.33, "county": "017"}
    records = [r | {"prediction_id": at} for at, r in enumerate(lending_records(2))]
    send(api, name, "predict", [records[0] | shares | {"income": "2021-03-04"}, records[1]])
    late = [{"prediction_id": 0, "outcome": 3, "years": 0.7}, {"prediction_id": 1, "outcome": 0}]
    send(api, name, "outcomes", late)

    found = rows_of(platform, from_log(api, name))
    assert found["income"][0] == pd.Timestamp("2021-03-04", tz="UTC")
    found = found[["claims", "years", *shares]]
    assert found.iloc[0].to_dict() == {"claims": 3, "years": 0.7, **shares}
    assert found.iloc[1].dropna().to_dict() == {"claims": 0, "years": 1}

    def erase_first(work, *arguments):
        erase(api, name, [1])
        return work(*arguments)

    monkeypatch.setattr(retraining, "offload", erase_first)
    before = api.get("/datasets").json()
    with pytest.raises(Unavailable, match="erased while"):
        retraining.dataset_from_log(retraining.LogWindow(model=name), platform, "test")
    assert api.get("/datasets").json() == before
