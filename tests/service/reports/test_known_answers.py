"""Small logs with known answers, through the routes."""

import pytest

from tests.real_data import data_file
from tests.reports import values
from tests.support.decisions import counted, model_with, report
from tests.support.log import declare, send


def report_on(api, records, **query):
    return report(api, model_with(api, records), **query)


@pytest.mark.parametrize(
    ("groups", "ratios", "p_rule", "verdict"),
    [
        ({"a": (5, 10), "b": (8, 10), "c": (2, 10)}, [0.625, 1, 0.25], 0.25, "inconclusive"),
        ({"a": (500, 1000), "b": (250, 1000), "c": (0, 3)}, [1, 0.5, 0], 0, "breach"),
        ({"a": (20, 50), "b": (20, 50), "c": (0, 3)}, [1, 1, 0], 0, "inconclusive"),
        ({"a": (2, 3), "b": (5, 6)}, [0.8, 1], 0.8, "inconclusive"),
        ({"a": (0, 6), "b": (0, 4)}, [None, None], None, "undefined"),
        ({"a": (3, 6)}, [None], None, "undefined"),
    ],
)
def test_ratios_and_verdicts(api, groups, ratios, p_rule, verdict):
    found = report_on(api, counted(**groups))
    assert values(found, "impact_ratio") == ratios
    assert found["metrics"]["p_rule"]["value"] == p_rule
    assert found["metrics"]["p_rule"]["verdict"] == verdict


def test_an_empty_log_has_reasons_for_metrics(api):
    found = report(api, declare(api), audit=True, interval="day")
    assert (found["rows"], found["groups"], found["series"]) == (0, [], [])
    assert found["median_score"] is None
    assert all(each["value"] is None and each["reason"] for each in found["metrics"].values())


def test_small_groups_are_excluded_and_still_shown(api):
    name = model_with(api, counted(a=(300, 600), b=(156, 390), c=(10, 10)))
    assert values(report(api, name), "impact_ratio") == [0.5, 0.4, 1]
    found = report(api, name, min_share=0.02)
    assert values(found, "impact_ratio") == [1, 0.8, None]
    assert [group["excluded"] for group in found["groups"]] == [False, False, True]
    assert values(found, "selection_rate")[2] == 1


def test_thresholds_and_reference_can_be_chosen(api):
    name = model_with(api, counted(a=(30, 100), b=(50, 100)))
    found = report(api, name, audit=True)
    low = found["groups"][0]
    assert low["impact_ratio"] == pytest.approx(
        {"value": 0.6, "low": 0.4165, "high": 0.8523}, abs=1e-4
    )
    assert (low["shortfall"], low["p_value"]) == (10, pytest.approx(0.00594, abs=1e-5))
    assert values(report(api, name, reference="A"), "impact_ratio") == [1, pytest.approx(5 / 3)]
    metrics = report(api, name, min_ratio=0.9, max_gap=0.4)["metrics"]
    assert metrics["p_rule"]["verdict"] == "breach"
    assert metrics["demographic_parity_difference"]["verdict"] == "within"


def test_an_intersection_shows_what_each_column_hides(api):
    young = [record | {"age": "young"} for record in counted(F=(8, 10), M=(2, 10))]
    old = [record | {"age": "old"} for record in counted(F=(2, 10), M=(8, 10))]
    name = model_with(api, young + old, sensitive=["sex", "age"])
    groupings = ["sex", "age", ["age", "sex"], []]
    p_rules = [report(api, name, by=by)["metrics"]["p_rule"]["value"] for by in groupings]
    assert p_rules == [1, 1, 0.25, 0.25]
    assert values(report(api, name, by="sex", where="age:OLD"), "selection_rate") == [0.2, 0.8]


def test_an_unknown_group_is_counted_and_not_compared(api):
    found = report_on(api, [*counted(a=(1, 2), b=(2, 2)), {"sex": None, "decision": 0}])
    assert (found["rows"], found["unknown_group"], len(found["groups"])) == (5, 1, 2)
    assert found["metrics"]["p_rule"]["value"] == 0.5


def test_error_rates_need_the_right_outcomes(api):
    def labeled(*rows):
        records = [dict(zip(("sex", "decision", "outcome"), row, strict=True)) for row in rows]
        return report_on(api, records)

    assert values(labeled(("a", 1, 0), ("a", 1, None), ("a", 0, 0)), "fpr") == [0.5]
    found = labeled(("a", 1, 1), ("a", 0, 0), ("b", 1, 0), ("b", 0, 0))
    assert values(found, "tpr") == [1, None]
    assert found["metrics"]["equal_opportunity"]["value"] is None
    found = labeled(("a", 1, 1), ("a", 1, 0), ("a", 0, None), ("b", 1, 1), ("b", 0, None))
    for rate in ("tpr", "fpr", "fnr"):
        assert all("only for positive" in group[rate]["reason"] for group in found["groups"])


def test_repeated_outcomes_count_once_and_a_correction_replaces(api):
    records = [r | {"prediction_id": str(n)} for n, r in enumerate(counted(a=(2, 4)))]
    name = model_with(api, records)
    outcomes = [{"prediction_id": str(n), "outcome": 1} for n in range(4)]
    for _ in range(2):
        send(api, name, "outcomes", outcomes)
        assert (report(api, name)["labeled"], values(report(api, name), "tpr")) == (4, [0.5])
    send(api, name, "outcomes", [{"prediction_id": "3", "outcome": 0}])
    assert (report(api, name)["labeled"], values(report(api, name), "tpr")) == (4, [2 / 3])


@pytest.mark.parametrize(("yes", "no"), [("y", "n"), ("007", "7")])
def test_labels_keep_their_spelling(api, yes, no):
    records = [{"sex": "a", "decision": yes}, {"sex": "b", "decision": no}]
    found = report(api, model_with(api, records, positive_label=yes, negative_labels=[no]))
    assert found["positive_label"] == yes
    assert found["metrics"]["demographic_parity_difference"]["value"] == 1


def test_the_median_includes_rows_of_unknown_group(api):
    scores = {"a": (0.9, 0.7, 0.5), "b": (0.8, 0.5, 0.2), None: (0.95,)}
    records = [{"sex": sex, "score": score} for sex, some in scores.items() for score in some]
    name = model_with(api, records, positive_label=None, negative_labels=[])
    found = report(api, name, audit=True)
    assert (found["median_score"], values(found, "scoring_rate")) == (0.7, [1 / 3, 1 / 3])
    assert found["metrics"]["mean_score_difference"]["value"] == pytest.approx(0.2)


def test_compas_gives_propublicas_table(api):
    content = data_file("compas_decisions.csv").read_bytes()
    found = report(api, model_with(api, content, sensitive=["race", "sex"]), by="race")
    table = {
        group["group"]["race"]: [round(100 * group[rate]["value"], 2) for rate in ("fpr", "fnr")]
        for group in found["groups"]
    }
    assert found["rows"] == 7214
    assert (table["African-American"], table["Caucasian"]) == ([44.85, 27.99], [23.45, 47.72])
