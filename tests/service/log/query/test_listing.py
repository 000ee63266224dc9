import csv
import io
import json
from urllib.parse import quote

import pyarrow.parquet as pq
import pytest

from service.log import export
from service.log.schemas import LogQuery
from tests.support.log import declare, logged, send
from tests.support.models import lending_model, lending_records, register

RECORDS = [
    {
        "prediction_id": f"p{at}",
        "timestamp": f"2024-03-0{4 - at // 3}T00:00:00Z",
        "decision": at % 2,
        "score": at / 7,
        "outcome": [None, 0, 1][at % 3],
        "sex": "FM"[at > 5],
    }
    for at in range(10)
]


@pytest.fixture
def name(api):
    name = declare(api)
    send(api, name, "log", RECORDS)
    return name


def numbers(rows):
    return [int(row["prediction_id"][1:]) for row in rows]


def download(api, name, format, **query):
    response = api.get(f"/models/{name}/predictions", params={"format": format, **query})
    assert response.status_code == 200, response.text
    return response.content


@pytest.mark.parametrize("order", ["oldest", "newest"])
def test_pages_give_each_row_once_in_the_order_of_the_decisions(api, name, order):
    query, seen = {"limit": 2, "order": order, "until": "2024-03-04"}, []
    while query.get("cursor", True):
        page = api.get(f"/models/{name}/predictions", params=query).json()
        seen += numbers(page["items"])
        query["cursor"] = page["next_cursor"]
    assert seen == [9, 6, 7, 8, 3, 4, 5][:: 1 if order == "oldest" else -1]


def test_filters(api, name):
    for query, expected in [
        ({"since": "2024-03-02", "until": "2024-03-03"}, [6, 7, 8]),
        ({"where": "sex:m", "decision": "1"}, [9, 7]),
        ({"outcome": "0"}, [7, 4, 1]),
        ({"labeled": "false"}, [9, 6, 3, 0]),
        ({"where": "sex:nobody"}, []),
    ]:
        assert numbers(logged(api, name, **query)) == expected
        lines = download(api, name, "jsonl", **query).splitlines()
        assert numbers(map(json.loads, lines)) == expected


def test_a_bad_query_is_refused(api, name):
    for query in ("cursor=x", "decision=2", "where=age:3", "since=soon", "sinse=2024-01-01"):
        for format in ("json", "csv")[: 1 if "cursor" in query else 2]:
            response = api.get(f"/models/{name}/predictions?{query}&format={format}")
            assert response.status_code == 422
            assert query.partition("=")[0] in response.json()["detail"]


def test_any_id_can_be_looked_up(api):
    name, ids = declare(api), ["2024/03/7", "a b?c#d%", "Zürich", 'q"\\', "end/"]
    send(api, name, "log", [{"prediction_id": i, "decision": 1} for i in ids])
    for prediction_id in ids:
        for escaped in (quote(prediction_id), quote(prediction_id, safe="")):
            found = api.get(f"/models/{name}/predictions/{escaped}").json()
            assert found["prediction_id"] == prediction_id
    assert api.get(f"/models/{name}/predictions/2024").status_code == 404


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_an_export_loads_into_another_model_unchanged(api, name, format):
    hostile = {"prediction_id": "=1+1", "decision": 1, "score": -2, "sex": '@cmd,"x"\ny'}
    send(api, name, "log", [hostile])
    copy = declare(api, columns={"decision": "Promoted"})
    send(api, copy, "log", download(api, name, format))
    assert logged(api, copy) == logged(api, name)


def test_no_cell_of_a_csv_export_is_a_formula(api):
    name = declare(api, positive_label="+yes", negative_labels=["-no"], sensitive=["=sex"])
    send(api, name, "log", [{"prediction_id": "=1", "decision": "+yes", "score": -2, "=sex": "@F"}])
    response = api.get(f"/models/{name}/predictions", headers={"Accept": "text/csv"})
    header, row = csv.reader(io.StringIO(response.text))
    assert header == ["prediction_id", "timestamp", "decision", "score", "outcome", "'=sex"]
    assert row[:1] + row[2:] == ["'=1", "'+yes", "-2", "", "'@F"]


def test_an_empty_export_still_has_its_columns(api):
    name = declare(api, positive_label=None, negative_labels=[])
    table = pq.read_table(io.BytesIO(download(api, name, "parquet")))
    assert (table.num_rows, table.column_names[-1]) == (0, "sex")
    assert download(api, name, "csv").count(b"\n") == 1


def test_an_export_streams_and_leaves_out_rows_logged_meanwhile(api, platform, name, monkeypatch):
    monkeypatch.setattr(export, "_CELLS_PER_READ", 1)
    monkeypatch.setattr("fagtb.tables.writer._ROW_GROUP_BYTES", 1)
    send(api, name, "log", [{"decision": 1}] * 25)
    chunks = export.export_log(platform.database, name, LogQuery(), "parquet")
    first = next(chunks)
    send(api, name, "log", [{"decision": 0}])
    file = pq.ParquetFile(io.BytesIO(first + b"".join(chunks)))
    assert file.num_row_groups == 4
    ids = [row["prediction_id"] for row in logged(api, name)]
    assert file.read()["prediction_id"].to_pylist() == ids[:35]


def test_features_come_back_by_name_whichever_version_took_them(api, platform):
    name = register(platform, lending_model(), lending_model(exclude=("age",)))
    api.put(f"/models/{name}/deployment", json={"live": 1, "shadow": 2}).raise_for_status()
    first, second = lending_records(2)
    first |= {"region": None}
    (answer,) = send(api, name, "predict", [first])["predictions"]
    send(api, name, "predict", [second], params={"version": 2})
    one, two = logged(api, name)
    assert one.items() >= answer.items()
    assert one["features"] | one["groups"] == first
    assert two["features"] | two["groups"] | {"age": second["age"]} == second
    assert (one["shadow"]["version"], two["shadow"]) == (2, None)
    assert logged(api, name, version=2) == [two]

    flat = pq.read_table(io.BytesIO(download(api, name, "parquet"))).to_pylist()
    assert [row["age"] for row in flat] == [first["age"], None]
    assert [row["feature.region"] for row in flat] == [None, second["region"]]
    assert [row["shadow_decision"] for row in flat] == [one["shadow"]["decision"], None]
    assert [row["sex"] for row in flat] == [first["sex"], second["sex"]]
