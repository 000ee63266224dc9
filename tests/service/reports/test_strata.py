"""Like with like: `given` a segment or a logged input."""

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

from fagtb import fairness_report
from service.reports.schemas import FairnessReport
from tests.real_data import data_file
from tests.reports import assert_same_figures
from tests.support.decisions import model_with, report
from tests.support.log import send
from tests.support.models import lending_model, lending_records, register


def rows_by_stratum(found):
    strata = found["conditional"]["strata"]
    return {tuple(each["stratum"].values()): each["rows"] for each in strata}


@pytest.mark.parametrize("role", ["segments", "features"])
def test_berkeleys_gap_closes_within_departments(api, role):
    labels = {"positive_label": "Admitted", "negative_labels": ["Rejected"]}
    name = model_with(
        api, data_file("berkeley.csv").read_bytes(), **labels, **{role: ["department"]}
    )
    found = report(api, name, given="department", reference="Male")
    TypeAdapter(FairnessReport).validate_python(found, extra="forbid")
    assert found["metrics"]["p_rule"]["value"] == pytest.approx(0.6818, abs=5e-5)
    assert found["conditional"]["p_rule"]["value"] == pytest.approx(0.9449, abs=5e-5)
    assert found["conditional"]["groups"][0]["impact_ratio"] == pytest.approx(
        {"value": 1.0583, "low": 0.9704, "high": 1.1541}, abs=5e-5
    )
    page = api.get("/fairness/audit", params={"model": name, "given": "department"})
    assert "0.945" in page.text


def test_bands_of_an_input_that_versions_hold_in_different_places(api, platform):
    name = register(platform, lending_model(), lending_model(trees=3, exclude=("age",)))
    records = lending_records(900)
    records[0]["occupation"] = "zero\0"
    answers = send(api, name, "predict", records[:100], params={"version": 2})["predictions"]
    answers += send(api, name, "predict", records[100:])["predictions"]
    table = pd.DataFrame(records).join(pd.DataFrame(answers))

    found = report(api, name, given=["Years_Employed:0.8,5", "region"])
    names = ["<0.8", "[0.8, 5)", ">=5"]
    bands = pd.cut(table.years_employed, [-np.inf, 0.8, 5, np.inf], right=False, labels=names)
    expected = fairness_report(
        table.decision,
        sensitive_features=table.sex,
        scores=table.score,
        max_score_gap=0.1,
        given=pd.DataFrame({"years_employed": bands, "region": table.region}),
    )
    assert (table.years_employed == 0.8).any()
    assert_same_figures(found["conditional"], expected["conditional"])

    assert (
        "100 of the 900 rows were logged without 'age'"
        in (report(api, name, given="age:40")["warnings"][0])
    )
    assert "100 of the 100 rows" in report(api, name, status=422, given="age", version=2)["detail"]


def test_any_text_is_a_stratum_and_an_input_declared_later_is_not_taken_for_missing(api):
    texts = ['a "b", c', "é€", "back\\u0000slash", "Home", "home", None]
    records = [{"sex": s, "decision": 1, "product": t, "term": 36} for s in "ab" for t in texts]
    name = model_with(api, records, features=["product"])
    found = rows_by_stratum(report(api, name, given="product"))
    assert sorted(found.values()) == [2, 2, 2, 2, 4]
    assert {('a "b", c',), ("back\\u0000slash",), (None,)} < found.keys()

    definition = {"positive_label": 1, "negative_labels": [0], "sensitive": ["sex"]}
    api.put(f"/models/{name}", json=definition | {"features": ["term"]}).raise_for_status()
    send(api, name, "log", records * 5)
    assert rows_by_stratum(report(api, name, given="term")) == {("36",): 60}


def test_what_cannot_be_given_is_refused(api):
    records = [{"sex": "a", "decision": 1, "ltv": n / 7, "product": "x"} for n in range(1100)]
    name = model_with(api, records, features=["ltv", "product"])
    assert "put numbers in bands" in report(api, name, status=413, given="ltv")["detail"]
    for given, words in [
        ("ltv:0.9,0.8", "must be finite and rising"),
        ("ltv:high", "'ltv', 'product'"),
        ("product:1", "is a category"),
        ("sex", "what the groups are formed by"),
        (["ltv:1", "ltv:2"], "each column once"),
    ]:
        assert words in report(api, name, status=422, given=given)["detail"]
