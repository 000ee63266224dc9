import io
import json

import pandas as pd
import pyarrow.parquet as pq
import pytest

from fagtb.scoring.scorer import Model
from service.log.media import accepted_format
from tests.support.models import lending_model, lending_records, register
from tests.support.variants import regression_model

PARQUET = "application/vnd.apache.parquet"


def ask(api, name, records, accept, **options):
    reply = api.post(
        f"/models/{name}/predict",
        json={"records": records},
        headers={"Accept": accept},
        params=options,
    )
    assert reply.headers["Content-Type"].startswith(accept), reply.text
    return reply


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_table_holds_what_json_does(api, platform):
    name = register(platform)
    records = [r | {"prediction_id": f"=1+{at}"} for at, r in enumerate(lending_records(20))]
    expected = pd.DataFrame(ask(api, name, records, "application/json").json()["predictions"])

    as_csv = pd.read_csv(io.BytesIO(ask(api, name, records, "text/csv").content))
    explained = pd.read_parquet(io.BytesIO(ask(api, name, records, PARQUET, explain=True).content))

    guarded = expected.assign(prediction_id="'" + expected["prediction_id"])
    pd.testing.assert_frame_equal(as_csv, guarded)
    pd.testing.assert_frame_equal(explained[list(expected)], expected)
    local = Model(lending_model()).explain(pd.DataFrame(records))
    served = explained.drop(columns=["prediction_id", "version"])
    pd.testing.assert_frame_equal(served.fillna(""), local.fillna(""), check_dtype=False)


@pytest.mark.parametrize("backend", ["sqlite"])
def test_no_warning_is_lost(api, platform):
    name = register(platform, regression_model())
    odd = {"income": 1e12, "age": 900, "debt_ratio": 70, "region": "orbit", "Hobby\r\n": 1}
    records = [lending_records(1)[0] | odd]
    warnings = ask(api, name, records, "application/json").json()["warnings"]

    as_csv = ask(api, name, records, "text/csv")
    as_parquet = pq.read_table(io.BytesIO(ask(api, name, records, PARQUET).content))

    headers = as_csv.headers.get_list("Fagtb-Warning")
    assert len(warnings) == 5
    assert [header.encode().decode("unicode_escape") for header in headers] == warnings
    assert json.loads(as_parquet.schema.metadata[b"fagtb.warnings"]) == warnings
    assert as_parquet["decision"].to_pylist() == [None]


@pytest.mark.parametrize(
    ("accept", "format"),
    [
        ("Text/CSV; charset=utf-8", "csv"),
        ("*/*, text/csv", "csv"),
        ("application/json, text/csv", None),
        (f"application/json;q=0.5, {PARQUET}", "parquet"),
        ("text/csv;q=0", None),
        ("text/html,*/*;q=0.8", None),
    ],
)
def test_accept_chooses_the_format(accept, format):
    assert accepted_format(accept) == format
