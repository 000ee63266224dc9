"""Reports on models trained here: versions, shadows, scores and drift."""

from collections import Counter

import numpy as np
import pytest

from tests.support.log import logged_rows
from tests.support.models import lending_model, lending_records, register


@pytest.fixture
def rollout(api, platform):
    """300 rows served by version 1 alone, then 500 with version 2 in its shadow."""
    name = register(platform, lending_model(), lending_model(trees=3))
    records = lending_records(800)
    api.post(f"/models/{name}/predict", json={"records": records[:300]}).raise_for_status()
    api.put(f"/models/{name}/deployment", json={"live": 1, "shadow": 2}).raise_for_status()
    api.post(f"/models/{name}/predict", json={"records": records[300:]}).raise_for_status()
    return name, records, logged_rows(platform, name)


def selected(report):
    return Counter({group["group"]["sex"]: group["selected"] for group in report["groups"]})


@pytest.mark.parametrize("partial_day", [False, True])
def test_served_and_shadow_decisions_are_counted_apart(api, rollout, partial_day):
    name, records, rows = rollout
    pairs = list(zip(records, rows, strict=True))
    query = {"model": name}
    if partial_day:
        query["since"] = f"{np.datetime64(rows[0].decided_at, 'us')}Z"

    served = api.get("/fairness", params=query | {"audit": True}).json()
    assert served["rows"] == 800
    assert selected(served) == Counter(record["sex"] for record, row in pairs if row.decision)
    assert served["median_score"] == np.median([row.score for row in rows])

    shadow = api.get("/fairness", params=query | {"role": "shadow", "audit": True}).json()
    assert shadow["rows"] == 500
    assert selected(shadow) == Counter(r["sex"] for r, row in pairs if row.shadow_decision)
    assert shadow["median_score"] == np.median([row.shadow_score for row in rows[300:]])
    assert api.get("/fairness", params=query | {"version": 2}).json()["rows"] == 0

    compared = api.get("/fairness/versions", params=query).json()["versions"]
    assert [(v["version"], v["role"], v["deployed"]) for v in compared] == [
        (1, "served", "live"),
        (2, "shadow", "shadow"),
    ]
    assert [selected(version) for version in compared] == [selected(served), selected(shadow)]
    assert sum(p["rows"] for p in series(api, query | {"role": "shadow"})) == 500


def series(api, query):
    return api.get("/fairness", params=query | {"interval": "hour"}).json()["series"]
