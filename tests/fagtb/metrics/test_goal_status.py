import numpy as np
import pytest

from fagtb.metrics.goal_status import goal_status

RATIO = {"metric": "p_rule", "min_ratio": 0.9}


def standing(*groups, goal=RATIO, **options):
    """Groups as (selected, rows), with outcomes that the decisions match in 9 rows of 10."""
    decisions = np.concatenate([np.arange(rows) < selected for selected, rows in groups])
    codes = np.repeat(np.arange(len(groups)), [rows for _, rows in groups])
    outcomes = decisions ^ (np.arange(len(codes)) % 10 == 0)
    return goal_status(decisions, decisions * 1.0, outcomes, codes, goal=goal, **options)


@pytest.mark.parametrize(
    ("groups", "status", "unchecked"),
    [
        ([(5000, 10_000), (4900, 10_000)], "confirmed", []),
        ([(50, 100), (45, 100)], "met", []),
        ([(100, 200), (87, 200)], "near", []),
        ([(100, 200), (86, 200)], "missed", []),
        ([(50_000, 100_000), (44_000, 100_000)], "missed", []),
        ([(20, 40), (15, 40)], "missed", []),
        ([(10, 1000), (10, 1000)], "trivial", []),
        ([(995, 1000), (995, 1000)], "trivial", []),
        ([(5000, 10_000), (5000, 10_000), (1, 4)], "met", [2]),
        ([(500, 1000), (400, 1000), (2, 4)], "missed", [2]),
        ([(500, 1000), (500, 1000), (0, 25)], "missed", []),
        ([(500, 1000), (2, 4)], None, [1]),
        ([(7, 20), (10, 20)], "missed", [0, 1]),
    ],
)
def test_each_status(groups, status, unchecked):
    assert standing(*groups)[:2] == (status, unchecked)


def test_a_group_without_rows_here_is_unchecked():
    assert standing((5000, 10_000), (5000, 10_000), group_count=3)[:2] == ("met", [2])


def test_a_lower_confidence_confirms_sooner():
    groups = (500, 1000), (485, 1000)
    found = [standing(*groups, confidence=level).status for level in (0.9, 0.99, None)]
    assert found == ["confirmed", "met", "met"]


@pytest.mark.parametrize("weight", [1e-6, 1000.0])
def test_the_scale_of_weights_changes_nothing(weight):
    assert standing((50, 100), (49, 100), weights=np.full(200, weight))[:2] == ("met", [])


def test_error_rates_are_judged_among_their_own_outcomes():
    outcomes, codes = np.tile([0, 1], 2000), np.repeat([0, 1], 2000)
    decisions = outcomes | (np.arange(4000) < 600)
    found = [
        goal_status(decisions, decisions * 1.0, outcomes, codes, goal=goal).status
        for goal in ({"metric": metric, "max_gap": 0.05} for metric in ("fnr", "fpr_fnr"))
    ]
    assert found == ["confirmed", "missed"]


def test_chance_is_trivial_and_a_rare_outcome_is_not():
    random = np.random.default_rng(0)
    scores, codes = random.random(20_000), random.integers(2, size=20_000)
    noise = goal_status(scores > 0.5, scores, random.random(20_000) > 0.5, codes, goal=RATIO)
    assert noise.status == "trivial"
    assert "chance" in noise.why_trivial
    assert goal_status(scores > 0.99, scores, scores > 0.99, codes, goal=None).status is None


@pytest.mark.slow
def test_a_goal_that_is_just_missed_is_seldom_confirmed():
    random = np.random.default_rng(1)
    draws = random.binomial(800, [0.5, 0.449], size=(300, 2))
    found = [standing((a, 800), (b, 800), confidence=0.9).status for a, b in draws]
    assert 0.03 < found.count("confirmed") / len(found) < 0.14
