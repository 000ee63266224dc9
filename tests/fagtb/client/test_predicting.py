"""Tables in and out."""

from datetime import date
from decimal import Decimal

import httpx
import numpy as np
import pandas as pd
import pytest

from fagtb import Client, FagtbWarning, InputError
from fagtb.client import ServiceError
from fagtb.datasets import make_lending
from tests.support.models import register, unique_name

ROWS = make_lending(130, random_state=5).drop(columns="approved")


def test_answers_are_the_local_models_on_any_index(client, live_model):
    rows = ROWS.astype({"age": "Int64", "occupation": "category", "debt_ratio": "float32"})
    rows = rows.astype({"income": "double[pyarrow]", "region": object})
    rows.loc[::7, ["age", "occupation", "income", "region"]] = None
    rows.index = pd.MultiIndex.from_arrays([np.arange(130) % 3, ["a"] * 130], names=["score", None])

    answers = client.predict(live_model, rows, explain=True)
    local = client.pull(live_model).explain(rows)
    assert list(answers)[:4] == ["prediction_id", "decision", "score", "version"]
    pd.testing.assert_frame_equal(answers.drop(columns=["prediction_id", "version"]), local)
    assert answers["reason_1"].notna().any()

    none = client.predict(live_model, rows[:0])
    assert (none.shape, none.index.names) == ((0, 4), ["score", None])


def test_one_row_of_a_table_is_a_table(client, live_model):
    at = ROWS["years_employed"].isna().idxmax()
    answer = client.predict(live_model, ROWS.loc[at])
    assert answer["score"].to_dict() == {at: client.pull(live_model).score(ROWS)[at]}


def test_the_index_can_hold_the_ids(client, live_model):
    rows = ROWS[:3].set_axis(pd.Index([7, 2**60 + 1, 9], name="prediction_id"))
    answers = client.predict(live_model, rows)
    assert answers["prediction_id"].tolist() == ["7", str(2**60 + 1), "9"]

    outcomes = pd.DataFrame({"outcome": ["yes", "no"]}, pd.Index([7, 8], name="prediction_id"))
    with pytest.warns(FagtbWarning, match="log lacks their ids: '8'"):
        client.outcomes(live_model, outcomes)
    assert client.predictions(live_model, labeled=True)["prediction_id"].tolist() == ["7"]


def test_each_type_keeps_its_meaning(client):
    columns = {
        "day": ([date(2024, 2, 1), None], "date", "2024-02-01"),
        "zoned": (pd.to_datetime(["2024-02-01 01:00+02:00", None]), "date", "2024-01-31T23:00:00Z"),
        "count": (pd.array([2**60 + 1, None], "Int64"), "integer", 2**60 + 1),
        "flag": (pd.array([True, None], "boolean"), "boolean", True),
        "money": ([Decimal("1.50"), None], "number", 1.5),
        "zip": (["01234", np.nan], "text", "01234"),
        "country": (pd.Categorical(["NA", None]), "text", "NA"),
        "code": (pd.Categorical([7, None]), "integer", 7),
        "band": (pd.cut([30, np.nan], [25, 60]), "text", "(25, 60]"),
        "month": (pd.PeriodIndex(["2024-02", None], freq="M"), "text", "2024-02"),
    }
    data = client.upload(pd.DataFrame({name: each[0] for name, each in columns.items()}))
    found = data.to_frame().set_index("name")
    for name, (_, kind, first) in columns.items():
        assert (found.loc[name, "type"], found.loc[name, "missing"]) == (kind, 1), name
        assert str(data["preview"][0][name]).startswith(str(first)), name


def test_mixed_values_and_times_reach_the_log(client):
    client.declare(name := unique_name(), sensitive=["band"], segments=["site"])
    times = pd.to_datetime(["2024-03-01 00:30", "2024-03-01 02:00"]).tz_localize("Europe/Paris")
    rows = pd.DataFrame({"score": 0.5, "band": [1, "A:1"], "site": "x", "timestamp": times})
    client.log(name, rows)
    assert client.predictions(name)["band"].tolist() == ["1", "A:1"]
    assert client.fairness(name, since=date(2024, 3, 1)).rows == 1
    assert client.fairness(name, since=times[0], where={"band": ["A:1"]}).rows == 1


class FailsAfterOneBatch(httpx.HTTPTransport):
    logged = 0

    def handle_request(self, request):
        if self.logged:
            raise httpx.ConnectError("refused")
        response = super().handle_request(request)
        self.logged += request.url.params["log"] == "true" and response.status_code == 200
        return response


def test_a_table_past_the_limits_is_split(sqlite_site, capsys, monkeypatch):
    key = "k" * 24
    url = sqlite_site.serve(max_batch_records=50, admin_key=key).url
    name = register(sqlite_site.platform())
    with pytest.raises(ServiceError, match="set FAGTB_KEY"):
        Client(url, key="").models()
    monkeypatch.setenv("FAGTB_KEY", key + "\n")
    client = Client(url, progress=True)

    spoiled = ROWS.astype({"age": object})
    spoiled.loc[100, "age"] = "old"
    with pytest.raises(InputError, match=r"row 5\b.*'old'.*row 1 here is the table's row 97"):
        client.predict(name, spoiled)
    assert client.predictions(name).empty

    with pytest.warns(FagtbWarning, match="ignored: 'extra'") as warned:
        answers = client.predict(name, ROWS.assign(extra=1))
    assert len(warned) == 1
    assert "100% 130 rows" in capsys.readouterr().err
    assert (answers["score"] == client.pull(name).score(ROWS)).all()
    assert len(client.predictions(name)) == 130

    with pytest.raises(ServiceError, match="first 32 rows were answered") as caught:
        Client(url, transport=FailsAfterOneBatch(), retries=0).predict(name, ROWS)
    assert caught.value.answers.index.equals(ROWS.index[:32])
