import pytest

from tests.support.log import assert_counts_match_rows, declare, logged, send
from tests.support.models import lending_model, lending_records, register


@pytest.fixture
def name(api):
    name = declare(api, positive_label=">50K", negative_labels=["<=50K"], sensitive=["sex", "race"])
    records = [{"prediction_id": i, "decision": ">50K", "score": 0.5, "sex": "F"} for i in "ab"]
    send(api, name, "log", records)
    return name


def state(api, name):
    return [(row["outcome"], *row["groups"].values()) for row in logged(api, name)]


def test_an_absent_field_keeps_its_value_and_null_clears_it(api, platform, name):
    steps = [
        ({"outcome": " >50k"}, (">50K", "F", None)),
        ({"RACE": "Asian"}, (">50K", "F", "Asian")),
        ({"outcome": "<=50K", "sex": None}, ("<=50K", None, "Asian")),
        ({}, ("<=50K", None, "Asian")),
        ({"outcome": None, "sex": "f"}, (None, "F", "Asian")),
    ]
    for fields, expected in steps:
        send(api, name, "outcomes", [{"prediction_id": "a", **fields}, {"prediction_id": "b"}])
        assert state(api, name) == [expected, (None, "F", None)]
        assert_counts_match_rows(platform, name)


def test_the_same_outcomes_sent_twice_change_nothing(api, name):
    records = [{"prediction_id": i, "outcome": ">50K", "sex": "f"} for i in ("a", "absent")]
    first = send(api, name, "outcomes", records)
    assert (first["updated"], first["changed"], first["unknown_ids"]) == (1, 1, ["absent"])
    before = logged(api, name)
    assert [row["updated_at"] is None for row in before] == [False, True]
    assert send(api, name, "outcomes", records) == first | {"changed": 0}
    assert logged(api, name) == before


def test_of_two_records_for_one_id_the_later_wins(api, name):
    first = {"prediction_id": "a", "outcome": ">50K", "race": "Asian"}
    send(api, name, "outcomes", [first, {"prediction_id": "a", "outcome": "<=50K"}])
    assert state(api, name)[0] == ("<=50K", "F", "Asian")


def test_a_files_empty_cells_clear_values_only_when_asked(api, name):
    send(api, name, "outcomes", "prediction_id,outcome,race\na,>50K,\nb,>50K,Asian\n")
    file = "prediction_id,outcome,sex\na,,M\nb,<=50K,\n"
    (warning,) = send(api, name, "outcomes", file)["warnings"]
    assert "2 predictions" in warning
    assert state(api, name) == [(">50K", "M", None), ("<=50K", "F", "Asian")]
    send(api, name, "outcomes", file, params={"blanks": "clear"})
    assert state(api, name) == [(None, "M", None), ("<=50K", None, "Asian")]


def test_a_file_may_respell_the_id_column_and_whole_numbers_in_it(api):
    name = declare(api)
    send(api, name, "log", [{"prediction_id": i, "decision": 1} for i in (17, "7", "7.0")])
    answer = send(api, name, "outcomes", "Prediction Id,Outcome\n17.0,1.0\n7.0,0.0\n8.0,1.0\n")
    assert answer["unknown_ids"] == ["8.0"]
    assert [row["outcome"] for row in logged(api, name)] == [1, None, 0]


def test_a_bad_record_is_named_and_changes_nothing(api, name):
    good = {"prediction_id": "a", "outcome": ">50K"}
    for records, cause in [
        (
            [good, good | {"outcome": ">50K."}],
            "'>50K.' is not a label; expected one of '>50K', '<=",
        ),
        ([good, {"outcome": ">50K"}], "records[1] has no 'prediction_id'"),
        ([{"prediction_id": "a", "income": ">50K"}], "need the column 'outcome'"),
        ("id,outcome\na,>50K\n", "need the column 'prediction_id'"),
    ]:
        assert cause in send(api, name, "outcomes", records, 422)["detail"]
    assert state(api, name) == [(None, "F", None)] * 2


def test_outcomes_move_the_shadows_counts_too(api, platform):
    name = register(platform, lending_model(), lending_model())
    api.put(f"/models/{name}/deployment", json={"live": 1, "shadow": 2}).raise_for_status()
    answers = send(api, name, "predict", lending_records(20))["predictions"]
    records = [{"prediction_id": each["prediction_id"], "outcome": "yes"} for each in answers[:7]]
    send(api, name, "outcomes", records)
    for role in ("served", "shadow"):
        assert api.get("/fairness", params={"model": name, "role": role}).json()["labeled"] == 7
    assert_counts_match_rows(platform, name)
