"""What must not change a verdict, and where an interval may lie."""

import numpy as np
import pytest
from scipy.special import expit

from fagtb import fairness_report
from fagtb.metrics.counts import UNIT_RANGE, Cell
from fagtb.metrics.report import ReportOptions, report_from_cells, reports_from_parts
from tests.reports import assert_same_figures, cells_of, report_of, values

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def verdicts(report):
    return {name: metric.get("verdict") for name, metric in report["metrics"].items()}


def test_the_scoring_ratio_has_a_verdict():
    scores = expit(np.random.default_rng(0).normal(np.repeat([-3, -3.6], 10_000)))
    groups = np.repeat(["a", "b"], 10_000)
    report = fairness_report(None, sensitive_features=groups, scores=scores, audit=True)
    ratio = report["metrics"]["scoring_impact_ratio"]
    assert (
        ratio["value"] == values(report, "scoring_impact_ratio")[1] == pytest.approx(0.62, abs=0.02)
    )
    assert (ratio["verdict"], ratio["lowest"]) == ("breach", {"group": "b"})


@pytest.mark.parametrize(
    ("gap", "rows", "verdict"),
    [(0.0038, 4000, "breach"), (0, 4000, "within"), (0.002, 60, "inconclusive")],
)
def test_a_verdict_is_the_same_in_any_unit(gap, rows, verdict):
    groups = np.arange(rows) % 2
    rates = np.random.default_rng(0).normal(0.045 + gap * groups, 0.01)
    as_fractions, *others = (
        verdicts(fairness_report(None, sensitive_features=groups, scores=scores, audit=True))
        for scores in (rates, 100 * rates, 1e4 * rates, rates / 12, 1 + rates, 1e-9 * rates - 1e-8)
    )
    assert as_fractions["mean_score_difference"] == verdict
    assert others == [as_fractions] * 5


@pytest.mark.parametrize(("least", "most"), [(0, 1), (0, 100), (300, 850), (-5, -1)])
def test_intervals_stay_within_the_scores_range(least, most):
    unit = np.append(np.random.default_rng(0).beta(2, 5, 2000), [0.05, 0.95])
    groups = [*"abcd" * 500, "e", "e"]
    report = fairness_report(None, sensitive_features=groups, scores=least + (most - least) * unit)
    mean, gap = report["groups"][-1]["mean_score"], report["metrics"]["mean_score_difference"]
    assert least <= mean["low"] < mean["value"] < mean["high"] <= most
    assert 0.9 * (most - least) < gap["high"] <= most - least
    assert gap["verdict"] == "inconclusive"


def test_a_range_that_the_counts_contradict_is_not_used():
    cells = [Cell(("a",), -1, -1, 2, 2, 1000, 580_000), Cell(("b",), -1, -1, 2, 2, 1, 0.58)]
    report = report_from_cells(cells, ["g"], score_range=UNIT_RANGE)
    assert report == report_from_cells(cells, ["g"])


def test_blank_decisions_are_left_out_or_not_selected():
    decisions = [1] * 400 + [0] * 600 + [1] * 200 + [0] * 300 + [None] * 500
    groups = ["a"] * 1000 + ["b"] * 1000
    left_out = fairness_report(decisions, sensitive_features=groups)
    assert left_out["metrics"]["p_rule"]["value"] == 1
    assert left_out["groups"][1]["denominators"]["selection_rate"] == 500
    counted = fairness_report(decisions, sensitive_features=groups, blank_as_negative=True)
    assert counted["metrics"]["p_rule"]["value"] == 0.5
    assert counted == fairness_report([d or 0 for d in decisions], sensitive_features=groups)
    scored = fairness_report(
        None, sensitive_features=groups, scores=range(2000), blank_as_negative=True
    )
    assert verdicts(scored)["demographic_parity_difference"] == "undefined"


def test_each_rate_has_its_denominator():
    rows = {(1, 1): 1, (1, 0): 2, (0, 1): 4, (0, 0): 8, (1, -1): 16, (-1, 1): 32}
    (group,) = report_from_cells([Cell(("a",), *key, n) for key, n in rows.items()], ["g"])[
        "groups"
    ]
    expected = {"selection_rate": 31, "tpr": 5, "fpr": 10, "fnr": 5, "precision": 3, "accuracy": 15}
    assert group["denominators"] == expected


@pytest.mark.parametrize(("groups", "rows"), [(1, 1), (5, 3), (100, 2), (100, 20), (2500, 1)])
def test_junk_groups_cannot_hide_a_narrow_breach(groups, rows):
    real = {"a": (500, 1000), "b": (355, 1000)}
    alone = report_of(real)["metrics"]["p_rule"]
    assert 0.78 < alone["high"] < 0.8
    junk = {f"id{n}": ((rows + n % 2) // 2, rows) for n in range(groups)}
    p_rule = report_of(real | junk)["metrics"]["p_rule"]
    assert (p_rule["verdict"], p_rule["high"]) == ("breach", alone["high"])
    assert p_rule["clearest_pair"] == alone["clearest_pair"]


def test_junk_scores_cannot_loosen_the_limit():
    scores = [*np.random.default_rng(0).normal([600, 640] * 1000, 50), *[1e9] * 20]
    groups = [*"ab" * 1000, *range(20)]
    report = fairness_report(None, sensitive_features=groups, scores=scores)
    gap = report["metrics"]["mean_score_difference"]
    assert (gap["verdict"], gap["threshold"]) == ("breach", pytest.approx(10.8, abs=0.3))


def test_many_tiny_groups_are_named_and_give_neither_a_breach_nor_a_pass():
    counts = {"a": (3000, 100_000), "b": (3000, 100_000)} | {f"id{n}": (1, 1) for n in range(2500)}
    report = report_of(counts)
    assert (report["rows"], len(report["groups"])) == (202_500, 2000)
    aside = report["set_aside"]
    assert (aside["count"], aside["rows"], len(aside["groups"])) == (2500, 2500, 2500)
    assert values(report, "impact_ratio")[:3] == [1, 1, None]
    p_rule = report["metrics"]["p_rule"]
    assert (p_rule["value"], p_rule["verdict"]) == (1, "inconclusive")
    assert "2,500 small groups are set aside" in p_rule["summary"]
    assert verdicts(report_of(counts, min_share=0.001))["p_rule"] == "within"
    assert values(report_of(counts, reference="id999"), "impact_ratio")[:2] == [0.03, 0.03]


@pytest.mark.parametrize("options", [{}, {"min_share": 0.1, "reference": "g1"}])
@pytest.mark.slow
def test_parts_together_equal_their_own_reports(options):
    rng, options = np.random.default_rng(0), ReportOptions(**options)

    def part():
        sizes = rng.choice([0, 2, 40, 900], rng.choice([0, 1, 3, 4, 40]), p=[0.1, 0.5, 0.2, 0.2])
        outcomes = rng.choice([1, 0.1, 0])
        cells = []
        for group, size in zip([None, *((f"g{n}",) for n in range(40))], sizes, strict=False):
            shares = np.array([1, 1, 1, outcomes, outcomes, 1])
            for cell, rows in enumerate(rng.multinomial(size, shares / shares.sum())):
                scores = rng.random(rows)
                sums = rows, rows, scores.sum(), scores @ scores
                cells.append(Cell(group, int(cell < 3), (1, 0, -1)[cell % 3], *sums))
        return cells

    parts = [part() for _ in range(40)]
    together = reports_from_parts(parts, ["g"], options, score_range=UNIT_RANGE)
    for found, cells in zip(together, parts, strict=True):
        alone = report_from_cells(
            cells, ["g"], options, require_reference=False, score_range=UNIT_RANGE
        )
        assert_same_figures(found, alone)


@pytest.mark.parametrize("rates", [(0.4, 0.4), (0.32, 0.4)])
@pytest.mark.slow
def test_intervals_beside_small_groups_cover_the_truth(rates):
    rng, sizes, runs = np.random.default_rng(0), [800, 800, 12, 20, 25], 2000
    drawn = rng.binomial(sizes, [*rates, *[0.4] * 3], (runs, len(sizes)))
    parts = [
        cells_of(dict(zip("abcde", zip(run, sizes, strict=True), strict=True))) for run in drawn
    ]
    ratios = [report["metrics"]["p_rule"] for report in reports_from_parts(parts, ["g"])]
    covered = np.mean([ratio["low"] <= rates[0] / rates[1] <= ratio["high"] for ratio in ratios])
    false_alarms = np.mean([ratio["verdict"] == "breach" for ratio in ratios])
    assert covered > 0.92
    assert false_alarms < 0.05
