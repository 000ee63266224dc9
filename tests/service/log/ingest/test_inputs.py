import io

import pandas as pd
import pytest

from tests.support.log import declare, erase, log_here, logged, send

FILE = """\
prediction_id,decision,sex,Income,zip,owner,opened
a,1,F,"52,000.5",02139,yes,03/04/2021
b,0,M,,10001,no,13/04/2021
"""
INPUTS = ["income", "zip", "owner", "opened"]


def redeclare(api, name, **definition):
    fixed = {"positive_label": 1, "negative_labels": [0], "sensitive": ["sex"]}
    return api.put(f"/models/{name}", json=fixed | definition)


def test_inputs_take_the_type_of_their_first_values_in_files_and_records_alike(api):
    name = declare(api, features=[*INPUTS, "sex"])
    send(api, name, "log", [{"decision": 1, "income": "high"}, {"decision": 7}], 422)
    assert send(api, name, "log", FILE)["warnings"] == []
    late = {"prediction_id": "c", "decision": 1, "income": "lots", "zip": 60601, "owner": "yes"}
    warnings = " ".join(send(api, name, "log", [late])["warnings"])

    assert "'income' could not be read in 1 of the records" in warnings
    assert "no record has the input 'opened', 'sex'" in warnings
    assert [list(row["features"].values()) for row in logged(api, name)] == [
        [52000.5, "02139", "yes", "03/04/2021", "F"],
        [None, "10001", "no", "13/04/2021", "M"],
        [None, "60601", "yes", None, None],
    ]
    assert send(api, name, "log", FILE)["repeated"] == 2
    assert "other inputs" in send(api, name, "log", FILE.replace("yes", "no"), 409)["detail"]
    erase(api, name, ["a"], "groups")
    assert logged(api, name)[0]["features"]["sex"] is None
    assert send(api, name, "log", FILE)["repeated"] == 2


@pytest.mark.parametrize("backend", ["sqlite"])
def test_an_input_can_be_added_or_retyped_later(api):
    name = declare(api, features=["grade"])
    send(api, name, "log", [{"decision": 1, "grade": 3}])
    changed = redeclare(api, name, features=["age", "Grade"], feature_types={"Grade": "category"})
    assert changed.json()["features"] == ["grade", "age"]
    send(api, name, "log", [{"decision": 1, "grade": "4+", "age": 30}])

    export = api.get(f"/models/{name}/predictions?format=parquet").content
    table = pd.read_parquet(io.BytesIO(export))[["grade", "age"]]
    assert table.fillna(-1).to_numpy().tolist() == [["3", -1], ["4+", 30]]
    for definition in ({"features": ["score"]}, {"feature_types": {"height": "number"}}):
        assert redeclare(api, name, **definition).status_code == 422


@pytest.mark.parametrize("backend", ["sqlite"])
def test_inputs_are_not_kept_where_the_operator_says_so(api, platform, monkeypatch):
    name = declare(api, features=["income"])
    monkeypatch.setitem(platform.settings.__dict__, "log_features", False)
    log_here(platform, name, [{"decision": 1, "income": 5}])
    assert logged(api, name)[0]["features"] is None
