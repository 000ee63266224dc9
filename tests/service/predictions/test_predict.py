import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from service.log.cohorts import read_cohorts
from tests.support.models import lending_model, lending_records, register
from tests.support.stored_log import counted_rows, logged_rows

RECORDS = lending_records(100)
SCHEMA = lending_model().card["input_schema"]
NUMBER = next(feature["name"] for feature in SCHEMA if feature["type"] == "number")
CATEGORY = next(f["name"] for f in SCHEMA if f["type"] == "category" and f["name"] != "region")


@pytest.fixture
def name(platform):
    return register(platform)


def post(api, name, records, **params):
    return api.post(f"/models/{name}/predict", json={"records": records}, params=params)


def answers(api, name, records, **params):
    response = post(api, name, records, **params)
    assert response.status_code == 200, response.text
    return response.json()["predictions"]


def scores(predictions):
    return [prediction["score"] for prediction in predictions]


def test_answers_are_those_of_the_downloaded_graph_and_are_logged(api, platform, name):
    predictions = answers(api, name, RECORDS)

    table = pd.DataFrame(RECORDS)
    feed = {
        f["name"]: table[[f["name"]]].to_numpy(float)
        if f["type"] == "number"
        else table[[f["name"]]].fillna("").to_numpy(object)
        for f in api.get(f"/models/{name}/versions/1").json()["input_schema"]
    }
    session = onnxruntime.InferenceSession(api.get(f"/models/{name}/versions/1/onnx").content)
    expected = session.run(None, feed)[0].ravel()
    np.testing.assert_allclose(scores(predictions), expected, rtol=0, atol=1e-12)
    assert [p["decision"] for p in predictions] == ["yes" if s >= 0.5 else "no" for s in expected]
    assert [(row.prediction_id, row.score, row.version) for row in logged_rows(platform, name)] == [
        (p["prediction_id"], p["score"], 1) for p in predictions
    ]
    assert counted_rows(platform, name) == len(RECORDS)


def test_concurrent_callers_get_their_own_scores_and_their_own_errors(api, platform, name):
    together = scores(answers(api, name, RECORDS, log=False))
    sent = [
        record | {NUMBER: "much"} if at % 10 == 0 else record for at, record in enumerate(RECORDS)
    ]

    with ThreadPoolExecutor(16) as pool:
        responses = list(pool.map(lambda record: post(api, name, [record]), sent))

    for at, response in enumerate(responses):
        if at % 10 == 0:
            assert response.status_code == 422
        else:
            assert scores(response.json()["predictions"]) == [together[at]]
    assert len(logged_rows(platform, name)) == counted_rows(platform, name) == 90


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({NUMBER: "much"}, [NUMBER, "much"]),
        ({NUMBER: True}, [NUMBER, "True"]),
        ({NUMBER: [1]}, [NUMBER, "[1]"]),
        ({CATEGORY: {"a": 1}}, [CATEGORY, "category"]),
        ({CATEGORY: 7}, [CATEGORY, "7"]),
        ({"prediction_id": " "}, ["prediction_id"]),
    ],
)
def test_a_bad_value_is_named_and_nothing_of_its_batch_is_logged(
    api, platform, name, change, named
):
    response = post(api, name, [RECORDS[0], RECORDS[1] | change])

    assert response.status_code == 422
    assert response.headers["content-type"] == "application/problem+json"
    assert all(part in response.json()["detail"] for part in ["records[1]", *named])
    assert logged_rows(platform, name) == []


def test_a_decision_is_never_refused_over_a_group(api, platform, name):
    junk = [["female"], "a\0b", "x" * 300, *(f"customer {number}" for number in range(250))]
    reply = post(api, name, [RECORDS[0] | {"sex": value} for value in junk]).json()

    assert scores(reply["predictions"]) == scores(answers(api, name, RECORDS[:1])) * len(junk)
    assert ["'sex'" in warning for warning in reply["warnings"]] == [True, True]
    assert post(api, name, [RECORDS[0] | {"sex": "one more"}]).json()["warnings"]
    assert counted_rows(platform, name) == len(junk) + 2


def test_an_absent_feature_is_refused_but_null_is_a_missing_value(api, name):
    absent = {column: value for column, value in RECORDS[0].items() if column != NUMBER}
    response = post(api, name, [absent])
    assert response.status_code == 422
    assert NUMBER in response.json()["detail"]
    assert 0 < answers(api, name, [absent | {NUMBER: None}])[0]["score"] < 1


def test_an_unseen_category_counts_as_missing_and_other_columns_are_not_stored(api, platform, name):
    reply = post(api, name, [RECORDS[0] | {CATEGORY: "Zürich", "notes": "secret"}]).json()

    assert scores(reply["predictions"]) == scores(
        answers(api, name, [RECORDS[0] | {CATEGORY: None}])
    )
    assert "notes" in reply["warnings"][0]
    assert "Zürich" in reply["warnings"][1]
    assert "secret" not in str(logged_rows(platform, name))


def test_spellings_of_headers_numbers_and_categories_give_the_same_score(api, name):
    record = next(r for r in RECORDS if r[NUMBER] is not None and r[CATEGORY])
    respelt = record | {NUMBER: f" {record[NUMBER]} ", CATEGORY: f" {record[CATEGORY].upper()} "}
    reply = post(api, name, [record, {column.upper(): value for column, value in respelt.items()}])

    first, second = scores(reply.json()["predictions"])
    assert first == second
    assert reply.json()["warnings"] == []


def test_group_values_are_trimmed_text_whatever_their_case_or_type(api, platform, name):
    trained = RECORDS[0]["sex"]
    values = [1, 1.0, " 1", "01", trained.swapcase(), trained, "", None]
    answers(api, name, [RECORDS[0] | {"sex": value} for value in values])

    rows = logged_rows(platform, name)
    with platform.database.read() as connection:
        cohorts = read_cohorts(connection, rows[0].model_id)
    logged = [cohorts[row.cohort_id].groups.get("sex") for row in rows]
    assert logged == ["1", "1", "1", "01", trained, trained, None, None]


def test_a_repeated_id_counts_once_and_other_features_under_it_are_a_conflict(api, platform, name):
    first, second = (RECORDS[at] | {"prediction_id": f"app-{at}"} for at in (0, 1))
    original = answers(api, name, [first])

    again = answers(api, name, [second, first, second, RECORDS[2]])
    assert again[1] == original[0]
    assert again[0] == again[2]
    assert counted_rows(platform, name) == 3

    for records in (
        [RECORDS[3], second | {"prediction_id": "app-0"}],
        [first | {"prediction_id": "new"}, second | {"prediction_id": "new"}],
    ):
        response = post(api, name, records)
        assert response.status_code == 409
        assert response.json()["type"].endswith("prediction-id-reused")
    assert len(logged_rows(platform, name)) == 3


def test_retries_that_race_each_other_count_once(api, platform, name):
    records = [record | {"prediction_id": str(at)} for at, record in enumerate(RECORDS)]
    batches = [records[start : start + size] for size in (5, 50) for start in range(0, 100, 10)] * 2

    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda batch: answers(api, name, batch), batches))

    logged = {row.prediction_id: row.score for row in logged_rows(platform, name)}
    assert all(logged[p["prediction_id"]] == p["score"] for reply in replies for p in reply)
    assert len(logged) == counted_rows(platform, name) == 100


@pytest.mark.parametrize("size", [2, 50])
def test_requests_with_one_idempotency_key_are_logged_once(api, platform, size):
    name = register(platform, lending_model(), lending_model(5))
    records = [RECORDS[0] | {"prediction_id": "mine"}, *RECORDS[1:size]]

    def send(records, key="k"):
        body, headers = {"records": records}, {"Idempotency-Key": key}
        return api.post(f"/models/{name}/predict", json=body, headers=headers)

    assert send([{}]).status_code == 422
    for sent, key in ((records, "k"), (records[1:], "no ids")):
        with ThreadPoolExecutor(6) as pool:
            first, *others = (reply.json() for reply in pool.map(send, [sent] * 6, [key] * 6))
        assert others == [first] * 5
    api.put(f"/models/{name}/deployment", json={"live": 2}).raise_for_status()
    assert send(records[1:], "no ids").json() == first
    for other in (records[:-1], [*records[:-1], records[-1] | {"sex": "other"}]):
        assert send(other).json()["type"].endswith("idempotency-key-reused")
    assert len(logged_rows(platform, name)) == counted_rows(platform, name) == 2 * size - 1


def test_files_and_unlabelled_json_are_read_like_records(api, name):
    expected = scores(answers(api, name, RECORDS))
    table, path = pd.DataFrame(RECORDS), f"/models/{name}/predict"
    body = json.dumps({"records": RECORDS}).encode()

    for response in (
        api.post(path, content=table.to_csv(index=False)),
        api.post(path, files={"file": ("a.csv", table.to_csv(index=False, sep=";", decimal=","))}),
        api.post(path, content=table.to_parquet()),
        api.post(path, content=body, headers={"Content-Type": "application/x-www-form-urlencoded"}),
        api.post(path, content=gzip.compress(body), headers={"Content-Encoding": "gzip"}),
    ):
        assert response.status_code == 200, response.text
        assert scores(response.json()["predictions"]) == expected


def test_explanations_add_up_to_the_score_and_only_adverse_decisions_have_reasons(api, name):
    records = [record | {"prediction_id": str(at)} for at, record in enumerate(RECORDS[:30])]
    explained = answers(api, name, records, explain=True)

    for prediction in explained:
        log_odds = prediction["base_value"] + sum(prediction["contributions"].values())
        assert 1 / (1 + np.exp(-log_odds)) == pytest.approx(prediction["score"], abs=1e-9)
        assert (1 <= len(prediction["reasons"]) <= 4) == (prediction["decision"] == "no")
    assert {prediction["decision"] for prediction in explained} == {"yes", "no"}
    assert answers(api, name, records, explain=True) == explained


def test_unknown_models_versions_and_options_are_named(api, name):
    assert post(api, "nobody", RECORDS[:1]).status_code == 404
    assert "no version 9" in post(api, name, RECORDS[:1], version=9).json()["detail"]
    assert "log" in post(api, name, RECORDS[:1], log="perhaps").json()["detail"]
    assert "explian" in post(api, name, RECORDS[:1], explian="true").json()["detail"]
    assert post(api, name, []).status_code == 422
