"""Reports on models trained here: versions, shadows, scores and drift."""

from collections import Counter

import numpy as np
import pytest
from pydantic import TypeAdapter

from service.reports import schemas
from tests.reports import values
from tests.support.decisions import report
from tests.support.log import send, stored
from tests.support.models import lending_model, lending_records, register
from tests.support.variants import brittle_model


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


@pytest.mark.parametrize("shadow_from", [0, 1000])
def test_a_shadow_is_not_judged_on_outcomes_that_the_live_model_selected(
    api, platform, shadow_from
):
    # Without income, the shadow selects other people, so its own decisions look evenly covered.
    name = register(platform, lending_model(), lending_model(trees=3, exclude=("income",)))
    records = [r | {"prediction_id": str(n)} for n, r in enumerate(lending_records(1300))]
    if shadow_from:
        send(api, name, "predict", records[:shadow_from])
    api.put(f"/models/{name}/deployment", json={"live": 1, "shadow": 2}).raise_for_status()
    send(api, name, "predict", records[shadow_from:])
    rows = stored(platform, name)

    def label(some):
        outcomes = [
            {"prediction_id": row.prediction_id, "outcome": "yes" if row.seq % 3 else "no"}
            for row in some
        ]
        send(api, name, "outcomes", outcomes)

    label(row for row in rows if row.decision or row.shadow_version is None)
    shadow = report(api, name, role="shadow", interval="hour")
    served, compared = report(api, name, "/versions")["versions"]
    for found in (shadow, shadow["series"][-1], compared):
        for rate in ("precision", "fnr", "fpr", "accuracy"):
            assert all("live model chose" in group[rate]["reason"] for group in found["groups"])
        assert found["metrics"]["fnr_difference"]["verdict"] == "undefined"
        assert found["metrics"]["p_rule"]["value"] > 0
    assert all(values(served, "precision"))
    scores = report(api, name, "/scores", role="shadow")
    assert (scores["calibration"], "withheld" in scores["warnings"][0]) == ([], True)
    search = report(api, name, "/segments", role="shadow", metric="fnr_difference")
    assert "live model chose" in search["summary"]

    label(rows)
    assert all(values(report(api, name, role="shadow"), "precision"))
    assert report(api, name, "/scores", role="shadow")["calibration"]


def test_rows_that_a_shadow_could_not_score_are_shown_by_group(api, platform):
    name = register(platform, lending_model(), brittle_model("income"))
    api.put(f"/models/{name}/deployment", json={"live": 1, "shadow": 2}).raise_for_status()
    records = [r | {"income": None} if r["sex"] == "female" else r for r in lending_records(40)]
    for sex in ("male", "female"):
        send(api, name, "predict", [record for record in records if record["sex"] == sex])
    women = sum(record["sex"] == "female" for record in records)
    for route, query in [("", {"role": "shadow"}), ("/versions", {})]:
        (warning,) = report(api, name, route, **query)["warnings"]
        assert warning.endswith(
            f"(its graph failed), which its figures leave out: {women} of female"
        )
