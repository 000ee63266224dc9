import gzip
import hashlib
import io

import numpy as np
import pandas as pd
import psutil
import pytest

from fagtb.datasets import make_lending
from tests.support.jobs import upload, upload_lending

on_one_database = pytest.mark.parametrize("backend", ["sqlite"])

SAVED_IN_GERMANY = (
    "Anträge 2024\n\n"
    "Ort;Betrag;PLZ;Datum;bewilligt\n"
    "Köln;1.234,50;01067;31.01.2024;ja\n"
    "Köln;17,25;50667;01.02.2024;nein\n"
    "Bonn;;53111;02.02.2024;ja\n"
).encode("cp1252")


def test_the_reply_describes_the_file_and_can_be_read_again(api):
    reply = api.post("/datasets", files={"file": ("anträge.csv", SAVED_IN_GERMANY)})

    assert reply.status_code == 201
    dataset = reply.json()
    assert dataset["name"] == "anträge.csv"
    assert dataset["sha256"] == hashlib.sha256(SAVED_IN_GERMANY).hexdigest()
    assert (dataset["rows"], dataset["bytes"]) == (3, len(SAVED_IN_GERMANY))
    assert [(c["name"], c["type"], c["missing"], c["distinct"]) for c in dataset["columns"]] == [
        ("Ort", "text", 0, 2),
        ("Betrag", "number", 1, 2),
        ("PLZ", "text", 0, 3),
        ("Datum", "date", 0, 3),
        ("bewilligt", "text", 0, 2),
    ]
    assert dataset["columns"][0]["commonest"] == [
        {"value": "Köln", "rows": 2},
        {"value": "Bonn", "rows": 1},
    ]
    assert dataset["preview"][0] == {
        "Ort": "Köln",
        "Betrag": 1234.5,
        "PLZ": "01067",
        "Datum": "2024-01-31T00:00:00Z",
        "bewilligt": "ja",
    }
    assert (dataset["read_as"]["format"], dataset["read_as"]["delimiter"]) == ("csv", ";")
    assert api.get(f"/datasets/{dataset['id']}").json() == dataset


@on_one_database
def test_a_large_file_is_stored_as_it_was_sent_and_counted_exactly(api, platform):
    table = make_lending(150_000, random_state=0)
    dataset = api.get(f"/datasets/{upload(api, table)}").json()

    with platform.blobs.local_file(f"datasets/{dataset['id']}.parquet", None) as path:
        pd.testing.assert_frame_equal(pd.read_parquet(path), table, check_dtype=False)
    for column in dataset["columns"]:
        counts = table[column["name"]].value_counts()
        assert column["distinct"] == (len(counts) if len(counts) <= 1000 else None)
        expected = [] if column["distinct"] is None else counts.tolist()[:20]
        assert [entry["rows"] for entry in column["commonest"]] == expected
        assert all(counts[entry["value"]] == entry["rows"] for entry in column["commonest"])
    assert None in [column["distinct"] for column in dataset["columns"]]
    assert len(dataset["preview"]) == 10

    ranked = api.get(f"/datasets/{dataset['id']}/proxies", params={"sensitive": "sex"}).json()
    assert ranked["proxies"][0]["column"] == "occupation"


@on_one_database
def test_every_format_gives_the_same_dataset(api):
    table = make_lending(50, random_state=0)
    workbook = io.BytesIO()
    table.to_excel(workbook, index=False)
    files = [
        table.to_csv(index=False).encode(),
        gzip.compress(table.to_csv(index=False, sep="\t").encode()),
        table.to_parquet(),
        workbook.getvalue(),
        table.to_json(orient="records", lines=True).encode(),
        b'{"records": %s}' % table.to_json(orient="records").encode(),
    ]

    datasets = [api.get(f"/datasets/{upload(api, file)}").json() for file in files]

    for dataset in datasets:
        assert (dataset["rows"], dataset["preview"]) == (50, datasets[0]["preview"])


@on_one_database
def test_options_and_a_name_come_from_the_query(api):
    dataset_id = upload(api, b"code,n\n1,?\n2,4\n", text_columns="code", missing="?", name="a\x1bb")

    dataset = api.get(f"/datasets/{dataset_id}").json()
    assert dataset["name"] == "ab"
    assert dataset["preview"] == [{"code": "1", "n": None}, {"code": "2", "n": 4}]


@on_one_database
def test_values_are_counted_as_labels_are_and_near_misses_are_named(api):
    content = b"paid,n\nYES,1\nyes,2\nyes,3\nno,4\nno,5\nno.,6\n"

    dataset = api.post("/datasets", content=content).json()

    commonest = [(entry["value"], entry["rows"]) for entry in dataset["columns"][0]["commonest"]]
    assert commonest == [("yes", 3), ("no", 2), ("no.", 1)]
    assert dataset["warnings"] == [
        "column 'paid' has both 'no' and 'no.', which count as different values"
    ]


def test_awkward_values_are_stored_and_shown(api):
    table = pd.DataFrame({"big": [2**63 - 1, 1], "text": ["x" * 5000, "a\nb"], "none": np.nan})
    table["far"] = [np.inf, 1.0]

    dataset = api.get(f"/datasets/{upload(api, table.to_parquet())}").json()

    assert dataset["preview"][0] == {
        "big": 2**63 - 1,
        "text": "x" * 255 + "…",
        "none": None,
        "far": "inf",
    }
    assert [column["distinct"] for column in dataset["columns"]] == [2, None, 0, 2]


@on_one_database
@pytest.mark.parametrize(
    ("content", "options", "status", "cause"),
    [
        (b"", {}, 422, "empty"),
        (b"a,b\n", {}, 422, "no rows"),
        (b"a,b\n1,2\n3,4,5,6\n7,8\n", {}, 422, "row 3"),
        (b"a,b\n" + b"1,2\n" * 200_000 + b"3,4,5,6\n", {}, 422, "row 200"),
        (make_lending(50, random_state=0).to_parquet()[:-100], {}, 422, "Parquet"),
        (b"a,b\n1,2\n", {"encoding": "klingon"}, 422, "klingon"),
        (
            b",".join(b"c%d" % n for n in range(2001)) + b"\n" + b"1," * 2000 + b"1\n",
            {},
            413,
            "2,000",
        ),
    ],
    ids=["empty", "header", "ragged", "large", "damaged", "option", "wide"],
)
def test_a_bad_file_is_refused_and_stores_nothing(api, platform, content, options, status, cause):
    before = api.get("/datasets").json(), platform.blobs.keys("datasets")

    reply = api.post("/datasets", content=content, params=options)

    assert reply.status_code == status
    assert cause in reply.json()["detail"]
    assert (api.get("/datasets").json(), platform.blobs.keys("datasets")) == before


def test_datasets_are_listed_newest_first(api):
    ids = [upload(api, b"a,b\n1,%d\n" % n) for n in range(3)]

    first = api.get("/datasets", params={"limit": 2}).json()
    second = api.get("/datasets", params={"limit": 1, "cursor": first["next_cursor"]}).json()

    assert [item["id"] for item in first["items"] + second["items"]] == ids[::-1]


def test_deleting_removes_the_file(api, platform):
    dataset = upload(api, b"a,b\n1,2\n")
    assert f"datasets/{dataset}.parquet" in platform.blobs.keys("datasets")

    assert api.delete(f"/datasets/{dataset}").status_code == 204

    assert f"datasets/{dataset}.parquet" not in platform.blobs.keys("datasets")
    assert api.get(f"/datasets/{dataset}").status_code == 404
    assert api.delete(f"/datasets/{dataset}").status_code == 404


@on_one_database
def test_groups_are_counted_as_a_job_would_make_them(api):
    table = make_lending(70_000, random_state=0).assign(day=pd.Timestamp("2024-01-01"))
    table["p"], table["q"] = table["debt_ratio"], 1 - table["debt_ratio"]
    table["age"] = table["age"].astype(object)
    table.loc[:1, "age"] = "not given"
    route = f"/datasets/{upload(api, table)}/groups"

    def sizes(*sensitive, **more):
        reply = api.post(route, json={"sensitive": sensitive, **more}).raise_for_status().json()
        found = {tuple(one["group"].values()): one["rows"] for one in reply["groups"]}
        return found, reply["unknown_group"]

    bands = {"column": "Age", "bins": [40]}
    known = table[2:]
    band = np.where(known["age"] < 40, "<40", ">=40")
    expected = known.groupby([band, "sex"]).size().to_dict()
    assert sizes(bands, "sex", unknown_values=["not given"]) == (expected, 2)
    merged = sizes({"column": "occupation", "merge": {"care": ["office"]}})[0]
    assert merged["care",] == table["occupation"].isin(["care", "office"]).sum()
    estimated = sizes({"name": "race", "probabilities": {"a": "p", "b": "q"}, "area": "region"})
    assert estimated == (pytest.approx({("a",): table["p"].sum(), ("b",): table["q"].sum()}), 0)
    for entry, cause in ((bands, "not given"), ("income", "1,000 groups"), ("sexx", "'sex'")):
        refused = api.post(route, json={"sensitive": [entry]})
        assert (refused.status_code, cause in refused.text) == (422, True), refused.text
    for odd in (["sex", "sex"], ["day"], [{"column": "day", "bins": [1]}]):
        assert api.post(route, json={"sensitive": odd}).status_code < 500


@on_one_database
def test_proxies_rank_what_reveals_the_group(api):
    route = f"/datasets/{upload_lending(api)}/proxies"

    proxies = api.get(route, params={"sensitive": "Sex"}).json()["proxies"]

    levels = {proxy["column"]: proxy["level"] for proxy in proxies}
    assert (levels["occupation"], levels["region"]) == ("strong", "none")
    assert "sex" not in levels
    misspelt = api.get(route, params={"sensitive": "sexx"})
    assert misspelt.status_code == 422
    assert "did you mean 'sex'" in misspelt.json()["detail"]


@on_one_database
def test_a_low_priority_child_reads_files_and_is_replaced_if_it_dies(server, api):
    upload(api, b"a,b\n1,2\n")
    children = psutil.Process(server.process.pid).children()
    readers = [child for child in children if "--process-name" in child.cmdline()]
    assert readers
    for reader in readers:
        assert reader.nice() >= min(psutil.Process().nice() + 10, 19)
        reader.kill()

    upload(api, b"a,b\n1,2\n")
