import io

import numpy as np
import pandas as pd
import pytest

from service.log.query.cells import read_cells
from service.log.query.feed import read_latest
from service.log.query.scope import resolve_scope
from service.platform import clock
from service.registry.store import get_model
from tests.support.log import assert_counts_match_rows, declare, logged, send
from tests.support.models import lending_records, register, unique_name
from tests.support.variants import regression_model


def read(platform, name, query=read_cells, **narrowed):
    with platform.database.read() as connection:
        return query(connection, resolve_scope(connection, get_model(connection, name), **narrowed))


def outcome_sums(cells):
    return np.sum([cell[-4:] for cell in cells], axis=0).tolist()


def test_a_served_regression_has_scores_and_no_decisions(api, platform):
    name = register(platform, *[regression_model()] * 3)
    roles = {"live": 1, "canary": {"version": 2, "share": 0.5}, "shadow": 3}
    api.put(f"/models/{name}/deployment", json=roles).raise_for_status()
    records = [r | {"prediction_id": f"p{at}"} for at, r in enumerate(lending_records(40))]

    answers = send(api, name, "predict", records)["predictions"]
    assert {(a["decision"], a["version"]) for a in answers} == {(None, 1), (None, 2)}
    assert send(api, name, "predict", records[:1])["predictions"] == answers[:1]
    send(api, name, "outcomes", [{"prediction_id": "p0", "outcome": 2.5}])

    first, score = logged(api, name, labeled=True)[0], answers[0]["score"]
    assert (first["decision"], first["outcome"]) == (None, 2.5)
    assert first["shadow"] == {"version": 3, "decision": None, "score": score}
    for role in ("served", "shadow"):
        expected = [2.5, 6.25, score - 2.5, (score - 2.5) ** 2]
        assert outcome_sums(read(platform, name, role=role)) == pytest.approx(expected)
    tensors = [
        {"name": column, "datatype": "BYTES", "shape": [1], "data": [value]}
        for column, value in records[0].items()
    ]
    outputs = api.post(f"/v2/models/{name}/infer", json={"inputs": tensors}).json()["outputs"]
    assert [output["data"] for output in outputs[:2]] == [[score], [""]]


def test_an_exposure_that_comes_with_a_prediction_divides_its_later_outcome(api, platform):
    name = register(platform, regression_model(exposure="years"))
    first, second = (r | {"prediction_id": f"p{at}"} for at, r in enumerate(lending_records(2)))
    refusal = send(api, name, "predict", [first, second | {"years": 0}], 422)["detail"]
    assert refusal == "records[1], 'years': expected an exposure above 0, got 0"

    assert send(api, name, "predict", [first | {"Years": 0.25}, second])["warnings"] == []
    assert send(api, name, "outcomes", [{"prediction_id": "p0", "outcome": 2}])["warnings"] == []

    assert [row.get("exposure") for row in logged(api, name)] == [0.25, None]
    assert outcome_sums(read(platform, name))[0] == 8
    (warning,) = api.get("/fairness", params={"model": name}).json()["warnings"]
    assert warning.startswith("means are per unit of 'years', but count each row once")


def test_outcomes_are_counted_per_unit_of_exposure_and_can_be_corrected(api, platform):
    name = declare(api, task="regression", exposure="years")
    at = {"sex": "F", "score": 2.0, "timestamp": "2024-05-01T12:00:00Z"}
    records = [
        at | {"prediction_id": "a", "outcome": 3, "years": 2},
        at | {"prediction_id": "b", "outcome": "4"},
        at | {"prediction_id": "c", "years": 0.5},
    ]
    (warning,) = send(api, name, "log", records)["warnings"]
    assert warning.startswith("1 of the outcomes came without an exposure")
    assert send(api, name, "log", records)["repeated"] == 3
    send(api, name, "log", [records[0] | {"outcome": 3.5}], 409)

    late = [{"prediction_id": "c", "outcome": 1e15}, {"prediction_id": "b", "years": 8}]
    assert send(api, name, "outcomes", late)["warnings"] == []
    assert send(api, name, "outcomes", "prediction_id,outcome\nc,3\na,\n")["changed"] == 1

    rates = np.array([1.5, 0.5, 6.0])
    expected = [rates.sum(), (rates**2).sum(), (2 - rates).sum(), ((2 - rates) ** 2).sum()]
    noon = clock.to_micros(pd.Timestamp(at["timestamp"]).to_pydatetime())
    for window in ({}, {"since": noon - 1, "until": noon + 1}):
        assert outcome_sums(read(platform, name, **window)) == pytest.approx(expected)
    fed = read(platform, name, lambda c, scope: read_latest(c, scope, list(scope.groups), True, 9))
    assert sorted(fed["outcome_value"]) == sorted(rates)

    export = api.get(f"/models/{name}/predictions?format=csv").content
    table = pd.read_csv(io.BytesIO(export))
    assert table[["outcome", "years"]].to_numpy().tolist() == [[3, 2], [4, 8], [3, 0.5]]
    assert send(api, name, "outcomes", export)["changed"] == 0
    send(api, name, "outcomes", [{"prediction_id": "a", "outcome": None}])
    assert [row["outcome"] for row in logged(api, name)] == [None, 4, 3]
    assert_counts_match_rows(platform, name)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"outcome": "high"}, "'outcome' needs a number"),
        ({"outcome": True}, "'outcome': expected a finite number"),
        ({"outcome": 1e200}, "'outcome': expected a number within"),
        ({"years": 0}, "'years': expected an exposure above 0"),
        ({"years": -1}, "'years': expected an exposure above 0"),
        ({"score": None}, "has no 'score'"),
        ({"decision": 1}, "is a regression, and has no labels"),
    ],
)
@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_bad_number_is_named_and_nothing_is_stored(api, fields, message):
    name = declare(api, task="regression", exposure="years")
    detail = send(api, name, "log", [{"score": 1}, {"score": 1} | fields], 422)["detail"]
    assert detail.startswith("records[1]")
    assert message in detail
    assert logged(api, name) == []


@pytest.mark.parametrize("backend", ["sqlite"])
def test_what_a_declaration_may_say_of_its_task(api):
    def put(name, **definition):
        return api.put(f"/models/{name}", json={"sensitive": ["sex"]} | definition)

    prices, labels = unique_name(), {"positive_label": 1, "negative_labels": [0]}
    assert put(prices).json()["task"] == "classification"
    refusal = send(api, prices, "log", [{"score": 1, "outcome": 7}], 422)
    assert '"task": "regression"' in refusal["detail"]
    assert put(prices, lower_is_better=True).json()["task"] == "regression"
    later = put(prices, segments=["site"]).json()
    assert (later["task"], later["lower_is_better"]) == ("regression", True)
    for change in ({"exposure": "years"}, {"task": "classification"}, labels):
        assert put(prices, **change).status_code == 409
    assert put(declare(api), task="regression").status_code == 409
    for mixed in ({"task": "regression"}, {"lower_is_better": True}):
        assert put(unique_name(), **labels, **mixed).status_code == 422
