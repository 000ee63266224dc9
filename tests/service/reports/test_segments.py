"""The search for hidden segments over the log."""

import numpy as np
from pydantic import TypeAdapter

from service.reports.schemas import SegmentReport
from tests.support.decisions import drawn, model_with, report
from tests.support.log import send
from tests.support.models import lending_model, lending_records, register


def test_a_planted_segment_of_logged_features_is_found_in_a_sample(bench, monkeypatch):
    monkeypatch.setattr("service.reports.segments._MOST_ROWS", 3000)
    api, name = (
        bench.api,
        register(bench.platform, lending_model(), lending_model(exclude=("age",))),
    )
    api.put(f"/models/{name}/deployment", json={"live": 2}).raise_for_status()
    records = [r | {"prediction_id": str(n)} for n, r in enumerate(lending_records(5000))]
    answers = send(api, name, "predict", records[:2500])["predictions"]
    api.put(f"/models/{name}/deployment", json={"live": 1}).raise_for_status()
    answers += send(api, name, "predict", records[2500:])["predictions"]

    # Groups are dealt after the decisions: at random, or against one group in one region.
    random, region = np.random.default_rng(0), records[0]["region"]
    for bias, expected in ((0, []), (0.4, [{"feature": "region", "equals": region}])):
        groups = []
        for record, answer in zip(records, answers, strict=True):
            lean = bias * (record["region"] == region) * (1 if answer["decision"] == "no" else -1)
            sex = "a" if random.random() < 0.5 + lean else "b"
            groups.append({"prediction_id": record["prediction_id"], "sex": sex})
        send(api, name, "outcomes", groups)
        found = report(api, name, "/segments")
        TypeAdapter(SegmentReport).validate_python(found, extra="forbid")
        assert [segment["conditions"][0] for segment in found["segments"][:1]] == expected
    assert found["rows"] == 5000
    assert 2900 < found["search_rows"] + found["confirmation_rows"] <= 3000
    assert "income" in found["searched"]
    assert "age" not in found["searched"]


def test_declared_segments_are_searched_for_a_model_served_elsewhere(api):
    north = [record | {"region": "north"} for record in drawn(1500, 1, a=0.2, b=0.6)]
    south = [record | {"region": "south"} for record in drawn(1500, 2, a=0.6, b=0.2)]
    name = model_with(api, north + south, segments=["region"])
    assert report(api, name)["metrics"]["p_rule"]["verdict"] == "within"
    found = report(api, name, "/segments")
    lowest = {each["description"]: each["disparity"]["lowest"] for each in found["segments"]}
    assert lowest == {"region is north": {"sex": "a"}, "region is south": {"sex": "b"}}
    assert "no decision has" in report(api, name, "/segments", metric="fnr_difference")["summary"]
    report(api, name, "/segments", status=422, metric="mean_score_difference")


def test_a_log_without_features_says_so(sqlite_site, open_bench):
    bench = open_bench(sqlite_site, log_features=False)
    name = register(bench.platform)
    assert "Nothing could be searched" in report(bench.api, name, "/segments")["summary"]
    send(bench.api, name, "predict", lending_records(200))
    found = report(bench.api, name, "/segments")
    assert found["searched"] == ["region"]
    assert "FAGTB_LOG_FEATURES" in found["warnings"][0]
    external = model_with(bench.api, drawn(50, a=0.5, b=0.5))
    assert "holds no features" in report(bench.api, external, "/segments")["summary"]
