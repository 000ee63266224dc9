"""Reports on models trained here: versions, shadows, scores and drift."""

from collections import Counter

import numpy as np
import pytest
from pydantic import TypeAdapter

from service.reports import schemas
from tests.support.decisions import report
from tests.support.log import stored
from tests.support.models import lending_model, lending_records, register


@pytest.fixture
def rollout(api, platform):
    """300 rows served by version 1 alone, then 500 with version 2 in its shadow."""
    name = register(platform, lending_model(), lending_model(trees=3))
    records = lending_records(800)
    api.post(f"/models/{name}/predict", json={"records": records[:300]}).raise_for_status()
    api.put(f"/models/{name}/deployment", json={"live": 1, "shadow": 2}).raise_for_status()
    api.post(f"/models/{name}/predict", json={"records": records[300:]}).raise_for_status()
    return name, records, stored(platform, name)


def selected(report):
    return Counter({group["group"]["sex"]: group["selected"] for group in report["groups"]})


@pytest.mark.parametrize("partial_day", [False, True])
def test_served_and_shadow_decisions_are_counted_apart(api, rollout, partial_day):
    name, records, rows = rollout
    pairs = list(zip(records, rows, strict=True))
    window = {"since": str(np.datetime64(rows[0].decided_at, "us"))} if partial_day else {}

    served = report(api, name, audit=True, **window)
    assert served["rows"] == 800
    assert selected(served) == Counter(record["sex"] for record, row in pairs if row.decision)
    assert served["median_score"] == np.median([row.score for row in rows])

    shadow = report(api, name, role="shadow", audit=True, interval="hour", **window)
    assert shadow["rows"] == sum(period["rows"] for period in shadow["series"]) == 500
    assert selected(shadow) == Counter(r["sex"] for r, row in pairs if row.shadow_decision)
    assert shadow["median_score"] == np.median([row.shadow_score for row in rows[300:]])
    assert report(api, name, version=2, **window)["rows"] == 0

    compared = report(api, name, "/versions", **window)
    TypeAdapter(schemas.VersionComparison).validate_python(compared, extra="forbid")
    assert [
        (v["version"], v["role"], v["deployed"], selected(v)) for v in compared["versions"]
    ] == [
        (1, "served", "live", selected(served)),
        (2, "shadow", "shadow", selected(shadow)),
    ]


def test_drift_follows_the_mix_of_groups_and_the_scores(api, platform):
    def drift_of(records):
        name = register(platform)
        api.post(f"/models/{name}/predict", json={"records": records}).raise_for_status()
        return TypeAdapter(schemas.DriftReport).validate_python(
            report(api, name, "/drift"), extra="forbid"
        )

    records = lending_records(1500)
    alike = drift_of(records)
    assert (alike["version"], alike["rows"], alike["training_rows"]) == (1, 1500, 400)
    assert "shifted" not in (alike["group_mix"]["verdict"], alike["scores"]["verdict"])
    one_sex = [record for record in records if record["sex"] == records[0]["sex"]]
    assert drift_of(one_sex)["group_mix"]["verdict"] == "shifted"
    richest = sorted(records, key=lambda record: record["income"] or 0)[-400:]
    assert drift_of(richest)["scores"]["verdict"] == "shifted"
    assert report(api, register(platform), "/drift")["scores"]["verdict"] == "undefined"
