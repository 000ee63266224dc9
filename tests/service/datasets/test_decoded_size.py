"""Small files that unpack to gigabytes, sent to a real server by every route that takes one."""

import gzip
import json
from functools import cache

import numpy as np
import psutil
import pyarrow as pa
import pytest

from tests.support.log import declare
from tests.support.models import lending_records, register
from tests.table_files import csv_text, parquet_bytes, xls_bytes, xlsx_with_shared_strings

ROWS, LONG = 20_000, "x" * 32_000


def repeated(texts, rows=ROWS):
    return pa.DictionaryArray.from_arrays(np.arange(rows, dtype=np.int32) % len(texts), texts)


@cache
def packed_files():
    many = repeated([f"{n}{LONG}" for n in range(200)])
    lists = pa.ListArray.from_arrays(np.arange(ROWS + 1, dtype=np.int32), repeated([LONG]))
    plainly = {"compression": "zstd", "store_schema": False}
    prefixes = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    shared = pa.chunked_array([pa.array([LONG] * 100)] * (ROWS // 100))
    keys = json.dumps(dict.fromkeys(map(str, range(2000)), 1))
    return {
        "two categories": parquet_bytes({"sex": repeated([LONG, LONG + "y"])}),
        "a large dictionary": parquet_bytes(
            {"sex": many}, dictionary_pagesize_limit=2**24, **plainly
        ),
        "one long text": parquet_bytes({"sex": repeated([LONG * 300])}, **plainly),
        "shared prefixes": parquet_bytes({"sex": shared}, **prefixes, **plainly),
        "gzip": gzip.compress(b"sex,n\n") + gzip.compress(f"{LONG},1\n".encode() * 500) * 600,
        "xlsx texts": xlsx_with_shared_strings(["sex", LONG], [0] + [1] * ROWS),
        "xls texts": xls_bytes(data=[["sex"], *[[LONG]] * ROWS]),
        "xls far cell": xls_bytes(data={(0, 0): "sex", (65_535, 255): 1}),
        "absent keys": (keys + "\n{}" * 1_000_000).encode(),
        "lists": parquet_bytes({"other": lists}, **plainly),
    }


def peak_bytes(process):
    """Linux records the peak; elsewhere the present size has to do."""
    try:
        with open(f"/proc/{process.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024
    except FileNotFoundError:
        return process.memory_info().rss


def test_each_is_refused_and_no_process_grows(sqlite_site):
    server = sqlite_site.serve()
    api, served = server.client, f"/models/{register(sqlite_site.platform())}"
    uploads = {
        "/datasets": ["two categories", "a large dictionary", "one long text", "xlsx texts"],
        f"/models/{declare(api)}/log": ["two categories", "gzip", "absent keys"],
        f"{served}/outcomes": ["two categories", "xls texts"],
        f"{served}/predict": list(packed_files()),
    }
    for route, names in uploads.items():
        for name in names:
            assert len(packed_files()[name]) < 2**24
            reply = api.post(route, content=packed_files()[name])
            assert reply.status_code == 413, (name, route, reply.text[:300])
            assert "limit" in reply.json()["detail"]
    parent = psutil.Process(server.process.pid)
    assert max(map(peak_bytes, [parent, *parent.children(recursive=True)])) < 10**9


@pytest.mark.parametrize("backend", ["sqlite"])
def test_the_limit_is_named_and_a_well_packed_file_below_it_is_scored(api, platform):
    route, [record] = f"/models/{register(platform)}/predict", lending_records(1)
    content = packed_files()["two categories"]
    assert "FAGTB_MAX_JSON_BYTES" in api.post(route, content=content).json()["detail"]
    assert "FAGTB_MAX_EXPANSION" in api.post("/datasets", content=content).json()["detail"]

    content = parquet_bytes(pa.Table.from_pylist([record | {"note": LONG}] * 100))
    assert len(api.post(route, content=content).json()["predictions"]) == 100


@pytest.mark.parametrize("backend", ["sqlite"])
def test_the_options_for_a_layout_reach_datasets_and_predictions(api, platform):
    route, records = f"/models/{register(platform)}/predict", lending_records(5)
    rows = [list(records[0]), *(record.values() for record in records)]
    content = csv_text([[f"X{n}" for n in range(len(rows[0]))], *rows, ["Five in all"]])
    refusal = api.post(route, content=content, params={"skip_footer": 1})
    assert "header_row to 2" in refusal.json()["detail"]

    options = {"skip_rows": 1, "skip_footer": 1, "latest_year": 2010}
    replies = api.post(route, content=content, params=options), api.post(route, json=records)
    from_file, from_json = ([p["score"] for p in each.json()["predictions"]] for each in replies)
    assert from_file == from_json
    dataset = api.post("/datasets", content=content, params=options).json()
    assert (dataset["rows"], dataset["read_as"] | options) == (5, dataset["read_as"])
