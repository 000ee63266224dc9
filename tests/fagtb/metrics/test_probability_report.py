"""The linear estimate: known answers, outside oracles and a small simulation."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from benchmarks.probabilities import SCENARIOS, Scenario, draw, measure
from fagtb import GroupProbabilities, fairness_report
from fagtb.metrics.linear_weights import linear_weights
from fagtb.metrics.probability_cells import probability_cells, row_sums
from fagtb.metrics.report import ReportOptions, report_from_probability_cells
from tests.reports import assert_same_figures, values


def two(p, areas=None):
    return GroupProbabilities({"a": np.asarray(p), "b": 1 - np.asarray(p)}, areas)


@pytest.fixture(scope="module")
def sample():
    return draw(Scenario(5, (0.3, 0.3, 0.4), area_effect=2), 3000, 0)


def test_the_known_answer():
    decisions = [1] * 2 + [0] * 6 + [1] * 4 + [0] * 4
    report = fairness_report(decisions, sensitive_features=two([0.75] * 8 + [0.25] * 8))
    assert [group["group"] for group in report["groups"]] == [{"group": "a"}, {"group": "b"}]
    assert values(report, "selection_rate") == pytest.approx([1 / 8, 5 / 8])
    assert values(report, "weighted_selection_rate") == pytest.approx([5 / 16, 7 / 16])
    assert [(group["rows"], group["selected"]) for group in report["groups"]] == [(8, 1), (8, 5)]
    assert report["metrics"]["p_rule"]["verdict"] == "inconclusive"
    assert "calibrated" in report["probabilities"]["assumes"][0]
    assert "give the area" in report["probabilities"]["assumes"][-1]


def test_rows_without_an_area_are_counted_in_what_is_assumed():
    def assumed(areas):
        report = fairness_report([0, 1] * 20, sensitive_features=two([0.9, 0.2] * 20, areas))
        return report["probabilities"]["assumes"][2:]

    assert assumed(["north"] * 30 + ["south"] * 10) == []
    (blank,) = assumed(["north"] * 30 + [None] * 10)
    assert blank.startswith("The rows that have no area, 25% of them")


@pytest.mark.parametrize("kind", ["labels", "weights", "amounts"])
def test_certain_probabilities_give_the_report_of_known_groups(sample, kind):
    random = np.random.default_rng(1)
    names = np.array(["z", "a", "m"])
    known = np.where(random.random(3000) < 0.05, None, names[sample.members])
    certain = pd.DataFrame({name: known == name for name in names}, dtype=float)
    certain[pd.isna(known)] = np.nan
    decisions, options = sample.decisions, {"y_true": sample.outcomes, "scores": sample.scores}
    if kind == "weights":
        options["sample_weight"] = random.uniform(0.8, 1.2, 3000)
    if kind == "amounts":
        decisions = None
        options |= {"y_true": random.gamma(5, size=3000), "exposure": random.uniform(1, 2, 3000)}
    groups = GroupProbabilities(certain, sample.groups.areas)
    report = fairness_report(decisions, sensitive_features=groups, **options)
    del report["probabilities"]
    for group in report["groups"]:
        assert group.pop("weighted_selection_rate") == group["selection_rate"]
        assert group.pop("information") == pytest.approx(1)
    assert_same_figures(report, fairness_report(decisions, sensitive_features=known, **options))


def test_one_area_is_least_squares_with_its_robust_errors():
    sample = draw(Scenario(effect=0.3), 4000, 1)
    report = fairness_report(None, scores=sample.scores, sensitive_features=sample.groups)
    fit = sm.OLS(sample.scores, sample.groups.matrix).fit(cov_type="HC1")
    assert values(report, "mean_score") == pytest.approx(fit.params)
    widths = [
        group["mean_score"]["high"] - group["mean_score"]["low"] for group in report["groups"]
    ]
    assert widths == pytest.approx(np.ptp(fit.conf_int(), axis=1), rel=0.03)
    gap = report["metrics"]["mean_score_difference"]
    assert gap["high"] - gap["value"] == pytest.approx(
        1.96 * fit.t_test([1, -1]).sd.item(), rel=0.03
    )


def test_large_areas_are_each_their_own_regression():
    random = np.random.default_rng(2)
    areas = random.integers(3, size=3000)
    groups = two(random.beta(1 + areas / 2, 1), areas)
    decisions = random.random(3000) < 0.2 + 0.2 * areas * groups.matrix[:, 0]
    totals = 0
    for area in range(3):
        shares, chosen = groups.matrix[areas == area], decisions[areas == area]
        totals += shares.sum(axis=0) * sm.OLS(chosen * 1.0, shares).fit().params
    report = fairness_report(decisions, sensitive_features=groups)
    assert values(report, "selection_rate") == pytest.approx(totals / groups.matrix.sum(axis=0))
    assert report["probabilities"]["areas"] == 3


def test_row_weights_give_the_reports_own_figures():
    sample = draw(Scenario(800, area_effect=2), 4000, 3)
    counts = np.random.default_rng(3).integers(1, 3, 4000)
    weights = linear_weights(sample.groups, counts * 1.0).weights * counts[:, None]
    report = fairness_report(
        sample.decisions,
        y_true=sample.outcomes,
        sensitive_features=sample.groups,
        sample_weight=counts / 7,
    )
    rates = sample.decisions @ weights / weights.sum(axis=0)
    assert values(report, "selection_rate") == pytest.approx(rates)
    hits = (sample.decisions & sample.outcomes) @ weights
    assert values(report, "tpr") == pytest.approx(hits / (sample.outcomes @ weights))


@pytest.mark.parametrize("regression", [False, True])
def test_cells_add_and_subtract_and_do_not_grow_with_the_rows(sample, regression):
    matrix, scores = sample.groups.matrix.copy(), sample.scores.copy()
    matrix[::50], scores[::7] = np.nan, np.nan
    areas = sample.groups.areas
    numbers = np.where(sample.outcomes, 2 * sample.scores, np.nan) if regression else None
    decisions = np.full(3000, -1) if regression else sample.decisions

    def cells(rows):
        columns = matrix[rows], areas[rows].tolist(), decisions[rows], sample.outcomes[rows]
        return probability_cells(*columns, scores[rows], numbers[rows] if regression else None)

    everything = cells(slice(None))
    assert len(everything) <= 6 * 4
    total = row_sums(matrix, scores, numbers).sum(axis=0)
    assert sum(cell.sums for cell in everything) == pytest.approx(total)
    erased = [cell._replace(rows=-cell.rows, sums=-cell.sums) for cell in cells(slice(2000, None))]
    report = report_from_probability_cells(
        everything + erased,
        "group",
        sample.groups.names,
        ReportOptions(regression=regression),
        positive_label=None if regression else True,
        score_range=(np.nanmin(scores[:2000]), np.nanmax(scores[:2000])),
    )
    expected = fairness_report(
        None if regression else decisions[:2000],
        y_true=(numbers if regression else sample.outcomes)[:2000],
        scores=scores[:2000],
        sensitive_features=GroupProbabilities(matrix[:2000], areas[:2000]),
    )
    assert_same_figures(report, expected)
    assert (report["rows"], report["unknown_group"]) == (2000, 40)
    assert sum(group["rows"] for group in report["groups"]) == 1960
    assert all(isinstance(report[name], int) for name in ("rows", "decided", "labeled", "scored"))


@pytest.mark.parametrize("case", ["constant", "weak", "area alone", "one row an area"])
def test_probabilities_that_say_too_little_give_no_estimate(case):
    random = np.random.default_rng(4)
    areas = random.integers(20, size=5000)
    groups = {
        "constant": two(np.full(5000, 0.3)),
        "weak": two(random.uniform(0.25, 0.35, 5000)),
        "area alone": two(areas / 20, areas),
        "one row an area": two(random.random(5000), np.arange(5000)),
    }[case]
    report = fairness_report(random.random(5000) < 0.5, sensitive_features=groups, audit=True)
    assert report["metrics"]["p_rule"]["verdict"] == "undefined"
    assert "say too little" in report["metrics"]["p_rule"]["reason"]
    assert values(report, "selection_rate") == [None, None]
    assert values(report, "weighted_selection_rate") == pytest.approx([0.5, 0.5], abs=0.03)
    assert [group["shortfall"] for group in report["groups"]] == [None, None]
    assert not linear_weights(groups).usable.any()


def test_one_group_that_cannot_be_estimated_keeps_the_verdict_from_within():
    random = np.random.default_rng(5)
    p, rare = random.beta(0.3, 0.3, 20_000), random.uniform(0, 0.02, 20_000)
    groups = GroupProbabilities({"a": p * (1 - rare), "b": (1 - p) * (1 - rare), "mixed": rare})
    decisions = random.random(20_000) < 0.5
    metric = fairness_report(decisions, sensitive_features=groups)["metrics"]["p_rule"]
    assert (metric["verdict"], metric["left_out"]) == ("inconclusive", [{"group": "mixed"}])
    judged = fairness_report(decisions, sensitive_features=groups, min_share=0.02)
    assert judged["metrics"]["p_rule"]["verdict"] == "within"


def test_an_impossible_estimate_is_withheld():
    p = np.random.default_rng(6).uniform(0.2, 0.8, 2000)
    report = fairness_report(p < 0.4, sensitive_features=two(p))
    assert "clearly out of range" in report["groups"][0]["selection_rate"]["reason"]
    assert report["metrics"]["p_rule"]["verdict"] == "undefined"


def test_selective_outcomes_withhold_error_rates(sample):
    outcomes = np.where(sample.decisions, sample.outcomes, np.nan)
    report = fairness_report(sample.decisions, y_true=outcomes, sensitive_features=sample.groups)
    assert "selective" in report["metrics"]["fnr_difference"]["reason"]
    assert values(report, "precision") == pytest.approx([0.8] * 3, abs=0.12)


def test_an_audit_estimates_scoring_rates(sample):
    report = fairness_report(
        None, scores=sample.scores, sensitive_features=sample.groups, audit=True
    )
    above = sample.scores > np.median(sample.scores)
    direct = fairness_report(above, sensitive_features=sample.groups)
    assert values(report, "scoring_rate") == pytest.approx(values(direct, "selection_rate"))
    assert report["metrics"]["scoring_impact_ratio"]["summary"].startswith("The scoring rate is")


@pytest.mark.parametrize("seed", range(12))
def test_odd_small_tables_give_finite_json(seed):
    random, rows = np.random.default_rng(seed), (0, 1, 2, 3, 7, 40)[seed % 6]
    matrix = random.dirichlet([0.3] * 3, rows)
    matrix[random.random(rows) < 0.2] = np.nan
    scores = random.choice([0.0, 1.0, np.nan, 1e200 if seed % 4 == 0 else -3.0], rows)
    labels = {"y_true": random.integers(2, size=rows), "regression": seed >= 6}
    report = fairness_report(
        None if seed >= 6 else random.integers(2, size=rows),
        scores=scores,
        sensitive_features=GroupProbabilities(matrix, random.integers(3, size=rows)),
        audit=True,
        **labels,
    )
    assert json.loads(json.dumps(report, allow_nan=False))["rows"] == rows
    assert report["metrics"]["p_rule"]["verdict"] != "within"


@pytest.mark.parametrize("name", ["20 areas that are an input", "3,000 areas that are an input"])
def test_the_p_rule_is_unbiased_and_covered_where_weighting_is_not(name):
    figures = measure(SCENARIOS[name], rows=6000, runs=40)
    assert abs(figures["bias"]) < 0.02
    assert figures["bias if weighted"] > 0.1
    assert min(share for key, share in figures.items() if "covered" in key) >= 0.85
