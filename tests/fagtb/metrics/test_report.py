import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, precision_score

from fagtb import InputError, fairness_report
from fagtb.errors import LimitError
from fagtb.metrics.counts import MAX_GROUPS, Cell
from fagtb.metrics.report import ReportOptions, report_from_cells
from tests.real_data import data_file
from tests.reports import cells_of, report_of, values

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_three_small_groups_are_inconclusive():
    report = report_of({"a": (5, 10), "b": (8, 10), "c": (2, 10)})
    assert values(report, "impact_ratio") == [0.625, 1, 0.25]
    p_rule = report["metrics"]["p_rule"]
    assert (p_rule["value"], p_rule["verdict"]) == (0.25, "inconclusive")
    # The same pair alone is a breach: the adjustment for three pairs makes the difference.
    assert report_of({"b": (8, 10), "c": (2, 10)})["metrics"]["p_rule"]["verdict"] == "breach"


def test_a_tiny_group_does_not_hide_a_breach():
    report = report_of({"a": (500, 1000), "b": (250, 1000), "c": (0, 3)})
    p_rule = report["metrics"]["p_rule"]
    assert (p_rule["verdict"], p_rule["lowest"]) == ("breach", {"group": "c"})
    assert p_rule["summary"].endswith("below the minimum of 0.8, best shown by b against a.")


def test_min_share_excludes_from_ratios_only():
    counts = {"a": (300, 600), "b": (156, 390), "c": (10, 10)}
    assert values(report_of(counts), "impact_ratio") == [0.5, 0.4, 1]
    assert values(report_of(counts, min_share=0.01), "impact_ratio") == [0.5, 0.4, 1]
    report = report_of(counts, min_share=0.02)
    assert values(report, "impact_ratio") == [1, 0.8, None]
    assert values(report, "selection_rate") == [0.5, 0.4, 1]
    assert [group["excluded"] for group in report["groups"]] == [False, False, True]
    assert report["metrics"]["p_rule"]["value"] == 0.8


def test_intersections_show_what_single_columns_hide():
    table = pd.DataFrame({"sex": np.repeat(list("FFMM"), 10), "age": np.repeat(list("yoyo"), 10)})
    decisions = np.concatenate([np.arange(10) < selected for selected in (8, 2, 2, 8)])
    for by, expected in ((["sex"], 1), (["age"], 1), (["sex", "age"], 0.25)):
        report = fairness_report(decisions, sensitive_features=table[by])
        assert report["metrics"]["p_rule"]["value"] == expected


def test_a_group_with_no_selections_is_listed():
    report = report_of({"a": (20, 50), "b": (20, 50), "c": (0, 3)})
    expected = {"value": 0, "low": 0, "high": 0.5615}
    assert report["groups"][2]["selection_rate"] == pytest.approx(expected, abs=5e-5)
    assert report["metrics"]["p_rule"]["verdict"] == "inconclusive"


@pytest.mark.parametrize("counts", [{}, {"a": (3, 10)}])
def test_fewer_than_two_groups_give_reasons(counts):
    report = report_of(counts)
    assert all(m["value"] is None and m["reason"] for m in report["metrics"].values())
    assert report["metrics"]["p_rule"]["verdict"] == "undefined"
    assert 1 not in values(report, "impact_ratio")


def test_nobody_selected():
    metrics = report_of({"a": (0, 6), "b": (0, 4)})["metrics"]
    assert metrics["demographic_parity_difference"]["value"] == 0
    assert metrics["p_rule"]["reason"] == "the selection rate is 0 in every group"


def test_thresholds_are_compared_exactly():
    p_rule = report_of({"a": (2, 3), "b": (5, 6)})["metrics"]["p_rule"]
    assert (p_rule["value"], p_rule["met"], p_rule["verdict"]) == (0.8, True, "inconclusive")
    gap = report_of({"a": (8, 10), "b": (7, 10)})["metrics"]["demographic_parity_difference"]
    assert (gap["value"], gap["met"]) == (0.1, True)


def test_known_intervals_are_folded():
    report = report_of({"a": (30, 100), "b": (50, 100)})
    ratio, gap = (report["metrics"][m] for m in ("p_rule", "demographic_parity_difference"))
    assert (ratio["low"], ratio["high"]) == pytest.approx((0.4165, 0.8523), abs=5e-5)
    assert (gap["low"], gap["high"]) == pytest.approx((0.0642, 0.3258), abs=5e-5)
    assert report["groups"][0]["impact_ratio"] == {k: ratio[k] for k in ("value", "low", "high")}


@pytest.mark.parametrize(
    ("selected", "verdict", "finding"),
    [
        (2000, "breach", "That is clearly below the minimum of 0.8."),
        (4900, "within", "Every pair of groups is clearly above the minimum of 0.8."),
        (4000, "inconclusive", "whether the true figure is above the minimum of 0.8."),
    ],
)
def test_verdicts_come_with_a_sentence(selected, verdict, finding):
    metrics = report_of({"F": (selected, 10_000), "M": (5000, 10_000)})["metrics"]
    assert metrics["p_rule"]["verdict"] == verdict
    assert metrics["demographic_parity_difference"]["verdict"] == verdict
    summary = metrics["p_rule"]["summary"]
    assert summary.startswith(f"The selection rate is {selected / 100}% for F and 50.0% for M")
    assert summary.endswith(finding)


@pytest.mark.parametrize("missing", [None, np.nan, " ", pd.NA])
def test_unknown_groups_are_counted_apart(missing):
    report = fairness_report([1, 0, 1, 1, 0], sensitive_features=["a", "a", "b", "b", missing])
    assert (report["rows"], report["unknown_group"], len(report["groups"])) == (5, 1, 2)
    assert report["metrics"]["p_rule"]["value"] == 0.5


def test_cells_are_merged_by_letter_case_and_bins_are_in_order():
    counts = {">=60": (1, 2), "Male": (1, 4), "[25, 60)": (1, 2), "MALE": (3, 4), "<25": (1, 2)}
    report = report_of(counts | {"gone": (0, 0)})
    assert [(group["group"]["group"], group["rows"]) for group in report["groups"]] == [
        ("<25", 2),
        ("[25, 60)", 2),
        (">=60", 2),
        ("Male", 8),
    ]


@pytest.mark.parametrize(
    "reference",
    [
        "f,old",
        "sex:F,age:old",
        "age=old, sex=F",
        "F / old",
        ("F", "old"),
        {"age": "old", "sex": "F"},
    ],
)
def test_reference_names_an_intersection(reference):
    groups = {"sex": list("FFMM"), "age": ["old"] * 4}
    report = fairness_report([1, 0, 1, 1], sensitive_features=groups, reference=reference)
    assert values(report, "impact_ratio") == [1, 2]
    assert report["metrics"]["p_rule"]["value"] == 0.5


def test_an_absent_reference():
    counts = {"a, b": (1, 2), "c": (0, 2)}
    assert values(report_of(counts, reference="A, B"), "impact_ratio") == [1, 0]
    assert values(report_of(counts, reference="c"), "impact_ratio") == [None, None]
    with pytest.raises(InputError, match="reference 'z' is not a group"):
        report_of(counts, reference="z")
    options = ReportOptions(reference="z")
    period = report_from_cells(cells_of(counts), ["group"], options, require_reference=False)
    assert values(period, "impact_ratio") == [None, None]


def test_a_group_without_positive_outcomes():
    report = fairness_report([1, 0, 1, 0], sensitive_features=list("aabb"), y_true=[1, 1, 0, 0])
    assert values(report, "tpr") == [0.5, None]
    assert report["metrics"]["equal_opportunity"]["reason"] == (
        "for b, there are no positive outcomes"
    )


@pytest.mark.parametrize(("missed", "verdict"), [(5000, "inconclusive"), (50_000, "breach")])
def test_a_group_without_the_rate_prevents_within_but_not_breach(missed, verdict):
    cells = [Cell((name,), 1, 1, 5000) for name in "ab"]
    cells += [Cell(("a",), 0, 1, 5000), Cell(("b",), 0, 1, missed), Cell(("c",), 0, 0, 9)]
    metric = report_from_cells(cells, ["g"])["metrics"]["equal_opportunity"]
    assert (metric["verdict"], metric["left_out"]) == (verdict, [{"g": "c"}])


def test_a_missing_outcome_is_not_negative():
    report = fairness_report([1, 1, 0], sensitive_features=list("aaa"), y_true=[0, None, 0])
    assert (values(report, "fpr"), report["labeled"]) == ([0.5], 2)
    assert report["groups"][0]["outcome_coverage"] == {
        "all": 2 / 3,
        "positive_decisions": 0.5,
        "negative_decisions": 1,
    }


def with_coverage(name, negatives_labeled, rows=100):
    return [
        *(Cell((name,), 1, outcome, rows / 2) for outcome in (0, 1)),
        *(Cell((name,), 0, outcome, negatives_labeled / 2) for outcome in (0, 1)),
        Cell((name,), 0, -1, rows - negatives_labeled),
    ]


@pytest.mark.parametrize(
    ("labeled", "reason"), [(0, "only for positive decisions"), (48, "48.0% of negative ones")]
)
def test_selective_outcomes_refuse_error_rates(labeled, reason):
    report = report_from_cells(with_coverage("a", labeled) + with_coverage("b", labeled), ["g"])
    for figure in ("tpr", "fpr", "fnr", "accuracy"):
        assert reason in report["groups"][0][figure]["reason"]
    for metric in ("fpr_difference", "fnr_difference", "equal_opportunity", "accuracy"):
        assert reason in report["metrics"][metric]["reason"]
    assert values(report, "precision") == [0.5, 0.5]


def test_selective_outcomes_in_one_group_but_not_by_chance():
    cells = with_coverage("a", 900, 900) + with_coverage("b", 0) + with_coverage("c", 0, 2)
    report = report_from_cells(cells, ["g"])
    assert values(report, "tpr") == [0.5, None, 1]
    assert "in one group" in report["metrics"]["accuracy"]["reason"]


@pytest.mark.parametrize(
    ("labels", "positive"),
    [(["y", "n"], None), (["007", "7"], "007"), ([True, False], None), ([" Hired", "no"], "hired")],
)
def test_labels(labels, positive):
    report = fairness_report(labels, sensitive_features=["a", "b"], pos_label=positive)
    assert values(report, "selection_rate") == [1, 0]
    assert report["metrics"]["demographic_parity_difference"]["value"] == 1
    assert repr(report["positive_label"]) == repr(labels[0])


def test_boolean_decisions_go_with_numeric_outcomes():
    report = fairness_report([True, False], sensitive_features=["a", "b"], y_true=[1.0, 1.0])
    assert report["metrics"]["accuracy"]["value"] == 0.5


def test_several_negative_labels():
    arguments = {"sensitive_features": list("aaaa"), "pos_label": "x", "neg_labels": ["y", "z"]}
    assert values(fairness_report(list("xyzz"), **arguments), "selection_rate") == [0.25]
    with pytest.raises(InputError, match="'w' is not a label; expected one of 'x', 'y', 'z'"):
        fairness_report(list("xyzw"), **arguments)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y_pred": [">50K", "<=50K"]}, "pass pos_label"),
        ({"y_pred": ["a", "b"], "pos_label": "c"}, "'c' is not one of 'a', 'b'"),
        ({"y_pred": [">50K", "<=50K"], "y_true": [">50K.", None], "pos_label": ">50K"}, ">50K\\."),
        ({"y_pred": [0.2, 0.7], "y_true": [0, 1]}, "pass scores as scores="),
        ({"y_pred": None}, "y_pred, scores or both"),
        ({"y_true": [1]}, "y_true has 1 rows"),
        ({"sensitive_features": ["a"]}, "sensitive_features has 1 rows"),
        ({"scores": [[0.1, 0.9], [0.2, 0.8]]}, "scores must be one column"),
        ({"scores": [0, np.inf]}, "position 1"),
        ({"scores": [0, "high"]}, "scores must hold numbers"),
        ({"sample_weight": [1, -1]}, "position 1 holds -1"),
        ({"sample_weight": [np.nan, 1]}, "position 0 holds nan"),
        ({"min_ratio": 80}, "min_ratio must be a number from 0 to 1"),
        ({"max_gap": np.nan}, "max_gap"),
    ],
)
def test_bad_input_names_its_cause(changes, message):
    with pytest.raises(InputError, match=message):
        fairness_report(**{"y_pred": [1, 0], "sensitive_features": ["a", "b"]} | changes)


@pytest.mark.slow
def test_too_many_groups_are_refused():
    with pytest.raises(LimitError, match="50,001 groups"):
        report_of({f"g{i}": (1, 2) for i in range(MAX_GROUPS + 1)})


def test_the_worst_pair_is_found_among_hundreds_of_groups():
    counts = {f"{i}": (50_000, 100_000) for i in range(300)}
    assert report_of(counts)["metrics"]["p_rule"]["verdict"] == "within"
    metric = report_of(counts | {"299": (30_000, 100_000)})["metrics"]["p_rule"]
    assert (metric["verdict"], metric["lowest"]) == ("breach", {"group": "299"})
    metric = report_of(counts | {"298": (90_000, 100_000)})["metrics"]["p_rule"]
    assert metric["clearest_pair"][1] == {"group": "298"}


def test_whole_weights_are_repeated_rows():
    rows = pd.DataFrame({"y": [1, 0, 1, 0, 1], "g": list("aabbc"), "s": [4.0, 2, 3, 1, 9]})
    weights = [3, 1, 1, 3, 0]
    weighted, repeated = (
        fairness_report(t.y, sensitive_features=t.g, scores=t.s, sample_weight=w, audit=True)
        for t, w in ((rows, weights), (rows.loc[rows.index.repeat(weights)], None))
    )
    assert weighted["metrics"]["p_rule"]["value"] == 1 / 3
    assert weighted == repeated


@pytest.mark.parametrize("weight", [1e-4, 1000.5])
def test_fractional_weights_do_not_change_the_evidence(weight):
    arguments = {"y_pred": [1, 0, 1, 1] * 10, "sensitive_features": list("aabb") * 10}
    plain = fairness_report(**arguments)["metrics"]["p_rule"]
    scaled = fairness_report(**arguments, sample_weight=[weight] * 40)["metrics"]["p_rule"]
    assert (scaled["low"], scaled["high"]) == pytest.approx((plain["low"], plain["high"]))


@pytest.mark.parametrize(("shift", "verdict"), [(0, "within"), (0.5, "breach")])
@pytest.mark.parametrize("scale", [0.003, 100, 1e9])
def test_a_score_gap_is_judged_on_the_scores_own_scale(scale, shift, verdict):
    groups = np.arange(4000) % 2
    scores = scale * (np.random.default_rng(0).normal(size=4000) + shift * groups)
    metrics = fairness_report(None, sensitive_features=groups, scores=scores)["metrics"]
    gap = metrics["mean_score_difference"]
    assert gap["value"] == pytest.approx(abs(scores[::2].mean() - scores[1::2].mean()))
    assert gap["threshold"] == pytest.approx(0.2 * scores.std(), rel=0.01)
    assert gap["verdict"] == verdict
    assert metrics["p_rule"]["reason"] == "there are no decisions"


@pytest.mark.parametrize(
    ("scale", "options", "threshold"),
    [
        (1, {"max_score_gap": 0.1}, 0.1),
        (100, {"max_gap": 5}, 5),
        (100, {"max_score_gap": 0.5}, 0.5),
    ],
)
def test_a_score_threshold_in_the_scores_units(scale, options, threshold):
    scores = scale * np.array([0, 0.4, 0.5, 1])
    report = fairness_report(None, sensitive_features=list("aabb"), scores=scores, **options)
    assert report["metrics"]["mean_score_difference"]["threshold"] == threshold


def test_a_few_equal_scores_are_not_a_breach():
    report = fairness_report(None, sensitive_features=list("aab"), scores=[0.2, 0.2, 0.5])
    assert report["metrics"]["mean_score_difference"]["verdict"] == "inconclusive"


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.slow
def test_values_equal_fairlearns(weighted):
    rng = np.random.default_rng(1)
    groups = pd.DataFrame({"a": rng.choice(list("xyz"), 900), "b": rng.choice(list("uv"), 900)})
    truth, decisions = rng.integers(2, size=(2, 900))
    weights = rng.uniform(0.1, 3, 900) if weighted else np.ones(900)
    oracles = {
        "selection_rate": fairlearn.selection_rate,
        "tpr": fairlearn.true_positive_rate,
        "fpr": fairlearn.false_positive_rate,
        "fnr": fairlearn.false_negative_rate,
        "precision": precision_score,
        "accuracy": accuracy_score,
    }
    frame = fairlearn.MetricFrame(
        metrics=oracles,
        y_true=truth,
        y_pred=decisions,
        sensitive_features=groups,
        sample_params={name: {"sample_weight": weights} for name in oracles},
    )
    report = fairness_report(
        decisions, sensitive_features=groups, y_true=truth, sample_weight=weights
    )
    for name in oracles:
        assert values(report, name) == pytest.approx(list(frame.by_group[name]), abs=1e-12)
    expected = {
        "p_rule": frame.ratio()["selection_rate"],
        "demographic_parity_difference": frame.difference()["selection_rate"],
        "fpr_difference": frame.difference()["fpr"],
        "fnr_difference": frame.difference()["fnr"],
        "equal_opportunity": frame.ratio()["tpr"],
        "accuracy": frame.overall["accuracy"],
    }
    assert {name: report["metrics"][name]["value"] for name in expected} == pytest.approx(expected)


def test_compas_gives_propublicas_table():
    log = pd.read_csv(data_file("compas_decisions.csv"))
    report = fairness_report(log.decision, sensitive_features=log.race, y_true=log.outcome)
    table = {
        group["group"]["race"]: [round(100 * group[rate]["value"], 2) for rate in ("fpr", "fnr")]
        for group in report["groups"]
    }
    assert (table["African-American"], table["Caucasian"]) == ([44.85, 27.99], [23.45, 47.72])


@pytest.mark.parametrize(
    ("sizes", "rates"),
    [
        ((50, 50), (0.3, 0.3)),
        ((200, 900), (0.24, 0.3)),
        ((30, 100, 400, 999), (0.2, 0.5, 0.4, 0.5)),
    ],
)
@pytest.mark.slow
def test_folded_intervals_cover_the_truth(sizes, rates):
    rng, runs = np.random.default_rng(0), 300
    truths = {
        "p_rule": min(rates) / max(rates),
        "demographic_parity_difference": max(rates) - min(rates),
        "mean_score_difference": max(rates) - min(rates),
    }
    covered = dict.fromkeys(truths, 0)
    for _ in range(runs):
        cells = []
        for name, size, rate in zip("abcd", sizes, rates, strict=False):
            scores, selected = rng.beta(4 * rate, 4 * (1 - rate), size), rng.binomial(size, rate)
            cells += cells_of({name: (selected, size)})
            cells.append(Cell((name,), -1, -1, size, size, scores.sum(), scores @ scores))
        metrics = report_from_cells(cells, ["g"])["metrics"]
        for name, truth in truths.items():
            covered[name] += metrics[name]["low"] <= truth <= metrics[name]["high"]
    # Three standard errors below 95%.
    assert min(covered.values()) / runs > 0.912


label = st.sampled_from([0, 1, None])
row = st.tuples(
    st.sampled_from(["a", "b", "c", None]),
    label,
    label,
    st.none() | st.floats(allow_nan=False, allow_infinity=False),
    st.sampled_from([0, 1, 7]) | st.floats(0, 1e30),
)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(row, max_size=12), st.sampled_from([0, 0.2]))
@pytest.mark.slow
def test_any_rows_give_valid_json_with_values_inside_their_intervals(rows, min_share):
    groups, decisions, outcomes, scores, weights = ([row[i] for row in rows] for i in range(5))
    report = fairness_report(
        decisions,
        sensitive_features=groups,
        y_true=outcomes,
        scores=scores,
        sample_weight=weights,
        min_share=min_share,
        audit=True,
    )
    assert json.loads(json.dumps(report, allow_nan=False)) == report
    figures = [figure for group in report["groups"] for figure in group.values()]
    for figure in [*figures, *report["metrics"].values()]:
        if isinstance(figure, dict) and "value" in figure:
            assert figure.get("reason") or figure["low"] <= figure["value"] <= figure["high"]


@pytest.mark.slow
def test_the_engine_imports_nothing_heavy():
    code = (
        "import sys, fagtb.metrics.report;"
        "print({'pandas', 'sklearn', 'scipy.stats', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
