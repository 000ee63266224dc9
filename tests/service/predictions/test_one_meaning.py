"""A value means the same as JSON, in a file and in a tensor."""

import numpy as np
import pandas as pd
import pytest

from fagtb.training.pipeline import train_model
from fagtb.training.spec import TrainingSpec
from tests.support.models import register


@pytest.fixture
def backend():
    return "sqlite"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    random = np.random.default_rng(0)
    insured, veteran = random.random((2, 600)) < 0.5
    table = pd.DataFrame(
        {"insured": insured, "age": random.uniform(18, 80, 600), "veteran": veteran}
    )
    table["approved"] = random.random(600) < 0.2 + 0.6 * insured
    path = tmp_path_factory.mktemp("flags") / "rows.parquet"
    table.to_parquet(path)
    params = {"constraint": None, "n_estimators": 10, "early_stopping": False, "n_jobs": 1}
    spec = TrainingSpec(label="approved", positive_label=True, sensitive=["veteran"], params=params)
    return train_model(path, spec, plain_baseline=False)


def as_json(api, name, records):
    reply = api.post(f"/models/{name}/predict", json={"records": records}).json()
    return [prediction["score"] for prediction in reply["predictions"]], "".join(reply["warnings"])


def as_file(api, name, records):
    content = pd.DataFrame(records, dtype=object).to_csv(index=False)
    reply = api.post(f"/models/{name}/predict", content=content).json()
    return [prediction["score"] for prediction in reply["predictions"]], "".join(reply["warnings"])


def as_tensors(api, name, records):
    datatypes = {bool: "BOOL", int: "INT64", float: "FP64", str: "BYTES"}
    inputs = [
        {
            "name": column,
            "datatype": datatypes[type(first)],
            "shape": [len(records)],
            "data": [record[column] for record in records],
        }
        for column, first in records[0].items()
    ]
    reply = api.post(f"/v2/models/{name}/infer", json={"inputs": inputs}).json()
    return reply["outputs"][0]["data"], reply.get("parameters", {}).get("warnings", "")


ROUTES = (as_json, as_file, as_tensors)
SPELLINGS = [(True, False), (1, 0), (1.0, 0.0), ("1", "0"), ("TRUE", "false")]


def test_true_is_one_as_an_input_and_as_a_group(api, platform, trained):
    name = register(platform, trained)
    results = [
        send(api, name, [{"insured": flag, "age": 40, "veteran": flag} for flag in flags])
        for send in ROUTES
        for flags in SPELLINGS
    ]

    (insured, uninsured), _ = results[0]
    assert insured > uninsured
    assert results == [([insured, uninsured], "")] * len(results)
    groups = api.get("/fairness", params={"model": name}).json()["groups"]
    assert [group["rows"] for group in groups] == [len(results)] * 2


@pytest.mark.parametrize("send", ROUTES)
@pytest.mark.parametrize("ages", [[-5], [40, 4000]])
def test_a_number_far_outside_training_is_scored_with_a_warning(api, platform, trained, send, ages):
    records = [{"insured": True, "age": age} for age in ages]
    scores, warnings = send(api, register(platform, trained), records)
    assert len(scores) == len(ages)
    assert "'age'" in warnings
    assert str(ages[-1]) in warnings.replace(",", "")
