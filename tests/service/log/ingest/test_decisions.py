import gzip
import io
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from service.log.tables import cohorts, counts
from tests.real_data import data_file
from tests.support.log import (
    assert_counts_match_rows,
    declare,
    erase,
    log_here,
    logged,
    send,
    stored,
)
from tests.support.models import register

RECORD = {
    "prediction_id": "a",
    "timestamp": "2024-03-01T10:00:00Z",
    "decision": 1,
    "score": 0.7,
    "outcome": 0,
    "sex": "F",
}


def test_the_compas_file_loads_as_it_is_and_gives_propublicas_table(api):
    name = declare(api, sensitive=["race", "sex", "age_cat"])
    answer = send(api, name, "log", data_file("compas_decisions.csv").read_bytes())
    assert answer == {"logged": 7214, "repeated": 0, "erased": 0, "warnings": []}
    report = api.get("/fairness", params={"model": name, "by": "race"}).json()
    rates = {
        group["group"]["race"]: (round(group["fpr"]["value"], 4), round(group["fnr"]["value"], 4))
        for group in report["groups"]
    }
    assert rates["African-American"] == (0.4485, 0.2799)
    assert rates["Caucasian"] == (0.2345, 0.4772)


def test_records_and_every_kind_of_file_give_the_same_log(api):
    frame = pd.DataFrame(
        {
            "Case": ["007", "7", "x/y"],
            "When": ["2024-03-01T12:00:00+02:00", "2024-03-02T00:00:00Z", "2024-03-03T00:00:00Z"],
            "Promoted": ["Yes", " no ", "WITHDREW"],
            "score": [0.25, None, -3.5],
            " SEX": ["F", "f", "declined"],
            "age": [24, 25, None],
            "site": ["1.50", "01", "1"],
            "notes": ["not", "stored", "anywhere"],
        }
    )
    workbook = io.BytesIO()
    frame.to_excel(workbook, index=False)
    bodies = [
        {"content": f'{{"records": {frame.to_json(orient="records")}}}'},
        {"content": frame.to_csv(index=False)},
        {"content": gzip.compress(frame.to_csv(index=False, sep="\t").encode())},
        {"content": frame.to_json(orient="records", lines=True)},
        {"content": frame.to_parquet()},
        {"files": {"file": ("log.xlsx", workbook.getvalue())}},
    ]
    for body in bodies:
        name = declare(
            api,
            positive_label="yes",
            negative_labels=["no", "withdrew"],
            sensitive=["sex", {"column": "age", "bins": [25]}],
            segments=["site"],
            unknown_values=["Declined"],
            columns={"prediction_id": "Case", "timestamp": "When", "decision": "Promoted"},
        )
        answer = api.post(f"/models/{name}/log", **body).json()
        assert answer["warnings"] == ["these columns were ignored: 'notes'"]
        fields = ("prediction_id", "timestamp", "decision", "score")
        assert [
            (*map(row.get, fields), *row["groups"].values(), row["segments"]["site"])
            for row in logged(api, name)
        ] == [
            ("007", "2024-03-01T10:00:00Z", "yes", 0.25, "F", "<25", "1.50"),
            ("7", "2024-03-02T00:00:00Z", "no", None, "F", ">=25", "01"),
            ("x/y", "2024-03-03T00:00:00Z", "withdrew", -3.5, None, None, "1"),
        ]


@pytest.mark.parametrize(
    ("labels", "spellings"),
    [((1, 0), ("1.0", "0")), ((True, False), ("TRUE", "false")), (("007", "7"), ("007", "7"))],
)
def test_labels_are_read_in_any_spelling_and_returned_in_their_own(api, labels, spellings):
    name = declare(api, positive_label=labels[0], negative_labels=[labels[1]])
    send(api, name, "log", [{"decision": spelling} for spelling in spellings])
    send(api, name, "log", "decision,sex\n" + "".join(f"{s},F\n" for s in spellings))
    decisions = [row["decision"] for row in logged(api, name)]
    assert [(type(d), d) for d in decisions] == [(type(label), label) for label in labels] * 2


def test_a_model_without_labels_takes_only_scores(api):
    name = declare(api, positive_label=None, negative_labels=[])
    send(api, name, "log", [{"score": 640, "sex": "F"}, {"score": "-1.5e3"}])
    assert [(r["score"], r["decision"]) for r in logged(api, name)] == [(640, None), (-1500, None)]
    assert "without labels" in send(api, name, "log", [{"decision": 1}], 422)["detail"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"decision": "maybe"}, "'maybe' is not a label; expected one of 1, 0"),
        ({"outcome": [1]}, "'outcome'"),
        ({"decision": None, "score": None}, "neither 'decision' nor 'score'"),
        ({"score": True}, "finite number"),
        ({"score": "inf"}, "'score'"),
        ({"timestamp": "01/02/2024"}, "day or the month"),
        ({"timestamp": 1709287200}, "expected a time"),
        ({"timestamp": "0001-01-01T00:00:00+14:00"}, "not a time"),
        ({"prediction_id": " "}, "not blank"),
        ({"prediction_id": "a\0"}, "'prediction_id'"),
    ],
)
def test_one_bad_record_is_named_and_nothing_is_stored(api, platform, change, cause):
    name = declare(api)
    detail = send(api, name, "log", [RECORD, RECORD | {"prediction_id": "b"} | change], 422)[
        "detail"
    ]
    assert "records[1]" in detail
    assert cause in detail
    assert stored(platform, name) == stored(platform, name, cohorts) == []


def test_a_files_faults_are_named_by_row(api):
    name = declare(api)
    assert "data row 3" in send(api, name, "log", "decision,sex\n1,F\n0,F\n2,F\n", 422)["detail"]
    assert "'decision' or 'score'" in send(api, name, "log", "hired,sex\n1,F\n", 422)["detail"]
    assert "lacks 'sex'" in send(api, name, "log", "decision,gender\n1,F\n")["warnings"][1]


def test_only_a_declared_model_takes_a_log(api, platform):
    send(api, "absent", "log", [RECORD], 404)
    assert send(api, register(platform), "log", [RECORD], 409)["type"].endswith("wrong-model-kind")


def test_doubtful_times_are_logged_with_a_warning(api):
    records = [{"decision": 1}, {"decision": 1, "timestamp": "9999-12-31T23:59:59Z"}]
    absent, future = send(api, declare(api), "log", records)["warnings"]
    assert "1 of the records had no timestamp" in absent
    assert "future" in future


def test_a_repeated_id_counts_once(api, platform):
    name = declare(api)
    assert send(api, name, "log", [RECORD, RECORD])["logged"] == 1
    corrected = {"prediction_id": "a", "outcome": 1, "sex": "M"}
    send(api, name, "outcomes", [corrected])
    respelt = RECORD | {"decision": "1.0", "sex": "f", "timestamp": None}
    answer = send(api, name, "log", [RECORD, respelt, RECORD | corrected])
    assert (answer["logged"], answer["repeated"]) == (0, 3)
    (row,) = logged(api, name)
    assert (row["outcome"], row["groups"]) == (1, {"sex": "M"})
    assert_counts_match_rows(platform, name)


def test_a_repeated_id_with_other_content_is_a_conflict(api):
    name, other = declare(api), RECORD | {"prediction_id": "b"}
    send(api, name, "log", [RECORD])
    changes = {"decision": 0, "score": 0.71, "outcome": 1, "sex": "M", "timestamp": "2024-03-02"}
    for field, value in changes.items():
        for repeat in (RECORD, other):
            problem = send(api, name, "log", [other, repeat | {field: value}], 409)
            assert problem["type"].endswith("prediction-id-reused")
            assert problem["detail"].startswith("records[1]")
    assert len(logged(api, name)) == 1


def test_an_idempotency_key_makes_a_retry_count_once(api):
    name, key, records = declare(api), {"Idempotency-Key": "k"}, [{"decision": 1, "sex": "F"}]
    first = send(api, name, "log", records, headers=key)
    assert send(api, name, "log", [{"sex": "F", "decision": 1}], headers=key) == first
    send(api, name, "log", records * 2, 409, headers=key)
    assert len(logged(api, name)) == 1
    send(api, name, "log", records)
    assert len(logged(api, name)) == 2
    assert send(api, declare(api), "log", records * 2, headers=key)["logged"] == 2


def test_retries_that_reach_two_replicas_count_once(api, platform):
    name = declare(api)
    for attempt in range(5):
        named = [RECORD | {"prediction_id": f"{attempt}-{at}"} for at in range(50)]
        for records, key in ((named, None), ([{"decision": 0}] * 50, str(attempt))):
            with ThreadPoolExecutor() as pool:
                headers = {"Idempotency-Key": key} if key else {}
                served = pool.submit(send, api, name, "log", records, headers=headers)
                log_here(platform, name, records, key)
                served.result()
    assert len(stored(platform, name)) == 500
    assert_counts_match_rows(platform, name)


def test_huge_scores_spoil_no_sum_for_longer_than_they_stay(api, platform):
    name, largest = declare(api), sys.float_info.max
    scores = [largest, largest, -largest, 1e200, 1e100, -1e12, 5e-324, 1e-200, 0.5, 0.25]
    for at, score in enumerate(scores):
        send(api, name, "log", [RECORD | {"prediction_id": str(at), "score": score}])
    assert [row["score"] for row in logged(api, name)] == scores
    assert api.get("/fairness", params={"model": name}).status_code == 200
    for at in range(6):
        assert_counts_match_rows(platform, name)
        send(api, name, "outcomes", [{"prediction_id": str(at), "outcome": 1}])
        assert_counts_match_rows(platform, name)
        erase(api, name, [str(at)])
    (cell,) = stored(platform, name, counts)
    assert (cell.rows, cell.score_sum, cell.score_square_sum) == (4, 0.75, 0.3125)


def test_a_second_spelling_of_a_column_is_named_if_it_goes_unread(api):
    name = declare(api)
    assert send(api, name, "log", [{"decision": 1, "sex": "F", "Sex": "F"}])["warnings"] == []
    for sent in ([{"decision": 1, "sex": "F", "Sex": "M"}], "decision,sex,Sex\n1,F,M\n"):
        assert "'Sex'" in " ".join(send(api, name, "log", sent)["warnings"])
    assert {row["groups"]["sex"] for row in logged(api, name)} == {"F"}
    export = api.get(f"/models/{name}/predictions?format=csv&limit=1")
    assert "'limit'" in export.headers["Fagtb-Warning"]
