import numpy as np
import pytest
from scipy.stats import fisher_exact

from fagtb import fairness_report
from fagtb.metrics.audit_figures import add_audit_figures, fisher_p_value, median, midpoint
from fagtb.metrics.counts import Cell
from fagtb.metrics.report import report_from_cells
from tests.reports import report_of, values

SCORES = [0.9, 0.7, 0.5, 0.8, 0.5, 0.2, 0.95]
GROUPS = [*"aaabbb", None]


def test_scoring_rates_are_strictly_above_the_median_of_all_rows():
    report = fairness_report(None, sensitive_features=GROUPS, scores=SCORES, audit=True)
    assert report["median_score"] == 0.7
    assert values(report, "scoring_rate") == [1 / 3, 1 / 3]
    assert values(report, "scoring_impact_ratio") == [1, 1]


def test_counts_and_a_median_give_what_arrays_give():
    cells = [
        Cell(group and (group,), -1, -1, 1, 1, score, score**2)
        for group, score in zip(GROUPS, SCORES, strict=True)
    ]
    above = [(("A",), 1), (("b",), 1), (None, 1)]
    from_counts = add_audit_figures(
        report_from_cells(cells, ["group"], score_range=(0, 1)), 0.7, above
    )
    assert from_counts == fairness_report(
        None, sensitive_features=GROUPS, scores=SCORES, audit=True
    )


def test_shortfall_and_fishers_test():
    report = add_audit_figures(report_of({"a": (30, 100), "b": (50, 100)}), None, [])
    lower, highest = report["groups"]
    assert (lower["shortfall"], lower["p_value"]) == (10, pytest.approx(0.00594, abs=5e-6))
    assert (highest["shortfall"], highest["p_value"]) == (0, None)
    assert lower["scoring_rate"] == {"value": None, "reason": "there are no scores"}


@pytest.mark.parametrize("size", [3, 30, 3000, 3_000_000])
def test_fishers_test_equals_scipys(size):
    rng = np.random.default_rng(size)
    for _ in range(40):
        rows = rng.choice([size, size // 3], 2)
        hits = rng.binomial(rows, rng.choice([0.01, 0.5, 0.501, 0.6, 1], 2))
        table = np.transpose([hits, rows - hits])
        expected = pytest.approx(fisher_exact(table).pvalue, rel=1e-6, abs=1e-280)
        assert fisher_p_value(*table.ravel().tolist()) == expected


def test_scoring_ratios_have_their_own_highest_group_unless_one_is_chosen():
    arguments = {"sensitive_features": list("aaabbb"), "scores": [1, 2, 9, 3, 8, 7], "audit": True}
    decisions = [1, 1, 1, 0, 0, 1]
    assert values(fairness_report(decisions, **arguments), "scoring_impact_ratio") == [0.5, 1]
    chosen = fairness_report(decisions, reference="a", **arguments)
    assert values(chosen, "scoring_impact_ratio") == [1, 2]


def test_the_weighted_median_is_that_of_repeated_rows():
    rng = np.random.default_rng(0)
    for size in range(1, 40):
        scores, weights = rng.integers(9, size=size) * 1.0, rng.integers(1, 4, size)
        assert median(scores, weights * 1.0) == np.median(np.repeat(scores, weights))
        assert median(scores, weights * 0.1) == np.median(np.repeat(scores, weights))


def test_the_midpoint_neither_overflows_nor_reaches_the_upper_score():
    assert midpoint(1.6e308, 1.7e308) == pytest.approx(1.65e308)
    below = np.nextafter(1.0, 2)
    assert midpoint(below, np.nextafter(below, 2)) == below
