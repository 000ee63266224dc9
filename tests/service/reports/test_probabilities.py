"""Every report on groups that are known only as probabilities."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from fagtb import GroupProbabilities, fairness_report
from tests.reports import assert_same_figures, values
from tests.support.decisions import model_with, report
from tests.support.log import send
from tests.support.models import lending_records, register
from tests.support.variants import with_card

SEX = {"name": "gender", "probabilities": {"female": "p_f", "male": "p_m"}, "area": "region"}


def with_probabilities(records, seed=0):
    """Calibrated ones, from a signal that has no other bearing on the rows."""
    table = pd.DataFrame(records)
    signal = np.random.default_rng(seed).normal(np.where(table.sex == "female", 1.0, -1.0))
    table["p_f"] = 1 / (1 + 0.55 / 0.45 * np.exp(-2 * signal))
    return table.assign(p_m=1 - table.p_f)


def test_a_known_answer(api):
    records = [
        {"p_f": p, "p_m": 1 - p, "decision": int(row < selected)}
        for p, selected in ((0.75, 2), (0.25, 4))
        for row in range(8)
    ]
    found = report(api, model_with(api, records, sensitive=[SEX | {"area": None}]))
    assert values(found, "selection_rate") == pytest.approx([1 / 8, 5 / 8])
    assert values(found, "weighted_selection_rate") == pytest.approx([5 / 16, 7 / 16])
    assert "calibrated" in found["probabilities"]["assumes"][0]


def test_every_route_reads_a_log_with_probabilities_or_says_why_not(api):
    table = with_probabilities(lending_records(1500))
    table.loc[:20, ["p_f", "p_m"]] = np.nan
    table["score"] = table.income.rank(pct=True)
    table["decision"], table["outcome"] = (table.score > 0.4) * 1, (table.credit_score > 680) * 1
    table["timestamp"] = np.repeat(["2024-05-01T12:00:00Z", "2024-05-02T12:00:00Z"], 750)
    definition = {"sensitive": [SEX, "occupation"], "features": ["income"]}
    name = model_with(api, table.to_csv(index=False), **definition)

    def expected(rows, **options):
        shares = rows[["p_f", "p_m"]].set_axis(["female", "male"], axis=1)
        groups = GroupProbabilities(shares, rows.region, name="gender")
        columns = {"y_true": rows.outcome, "scores": rows.score}
        return fairness_report(rows.decision, sensitive_features=groups, **columns, **options)

    found = report(api, name, by="gender", audit=True, interval="hour")
    for ours, theirs in [
        (found, expected(table, audit=True)),
        (found["series"][1], expected(table[750:])),
    ]:
        assert_same_figures({field: ours[field] for field in theirs}, theirs)
    assert "see by=gender" in report(api, name)["warnings"][0]
    page = api.get("/fairness/audit", params={"model": name, "given": "income:50000"}).text
    assert found["probabilities"]["assumes"][0] in page

    scores = report(api, name, "/scores", by="gender")
    assert (scores["rows"], scores["groups"]) == (1500, [])
    drift = report(
        api, name, "/drift", by="gender", since="2024-05-02", baseline_since="2024-05-01"
    )
    assert (drift["rows"], drift["groups"], drift["group_mix"]["value"]) == (750, [], None)
    assert drift["inputs"][0]["value"] < 0.1
    for route, query in [("/segments", {}), ("", {"given": "occupation"})]:
        refusal = report(api, name, route, 422, by="gender", **query)
        assert "known only as probabilities" in refusal["detail"]


def test_causes_are_estimated_and_a_shadows_outcomes_are_withheld(api, platform):
    name = register(platform, *[with_card(sensitive=[SEX], segments=[])] * 2)
    api.put(f"/models/{name}/deployment", json={"live": 1, "shadow": 2}).raise_for_status()
    table = with_probabilities(lending_records(2000))
    records = table.replace(np.nan, None).to_dict("records")
    answers = pd.DataFrame(send(api, name, "predict", records)["predictions"])

    found = report(api, name, "/causes")
    assert found["pair"] == [{"gender": "female"}, {"gender": "male"}]
    assert (found["inputs"][0]["input"], found["inputs"][0]["clear"]) == ("income", True)
    assert sum(each["contribution"] for each in found["inputs"]) == pytest.approx(found["gap"])
    true_gap = logit(answers.score).groupby(table.sex).mean().diff().iloc[-1]
    assert found["interval"][0] < true_gap < found["interval"][1]
    assert report(api, name, "/drift")["scores"]["verdict"] != "shifted"

    approved = answers.prediction_id[answers.decision == "yes"]
    send(api, name, "outcomes", [{"prediction_id": id_, "outcome": "yes"} for id_ in approved])
    served, shadow = report(api, name, "/versions")["versions"]
    assert values(shadow, "selection_rate") == pytest.approx(values(served, "selection_rate"))
    assert "the live model chose" in shadow["groups"][0]["precision"]["reason"]
