import numpy as np
import pytest
from scipy.stats import ttest_ind

from benchmarks.causes import Population, false_flags, lending, ranked_first
from fagtb.metrics.causes import gap_between, share_gap


def test_the_whole_gaps_interval_is_welchs_in_large_groups():
    rng = np.random.default_rng(0)
    lower, higher = rng.normal(0, 1, (2000, 3)), rng.normal([0.1, -0.5, 0], 1, (3000, 3))
    shared = share_gap(["a", "b", "c"], gap_between(lower, higher))
    welch = ttest_ind(higher.sum(axis=1), lower.sum(axis=1), equal_var=False)
    assert shared["interval"] == pytest.approx(list(welch.confidence_interval()), abs=0.002)
    assert [(each["input"], each["clear"]) for each in shared["inputs"]] == [
        ("b", True),
        ("a", True),
        ("c", False),
    ]


def test_a_constant_contribution_is_no_cause():
    lower, higher = np.full((37, 1), 0.1), np.full((1001, 1), 0.1)
    assert not share_gap(["a"], gap_between(lower, higher))["inputs"][0]["clear"]


@pytest.mark.slow
def test_the_shifted_input_ranks_first_and_chance_is_seldom_flagged():
    population = Population(*lending(), trees=30)
    for name in ("credit_score", "debt_ratio"):
        found = ranked_first(population, population.scorer.encoder.names.index(name), 20)
        assert min(found["causes"], found["drift"]) >= 0.95
    assert false_flags(population, 100) <= 0.05
