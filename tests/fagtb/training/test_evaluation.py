import numpy as np
import pytest

from fagtb.groups import encode_groups
from fagtb.model.task import Classification
from fagtb.training.evaluation import evaluate
from fagtb.training.rows import split_rows
from fagtb.training.targets import Targets

RATIO = {"metric": "p_rule", "min_ratio": 0.8}


def judged(a, b, goal, outcomes=(0, 1), weights=None):
    """`a` and `b` are each group's (selected, rows)."""
    outcomes = np.resize(outcomes, a[1] + b[1]).astype(np.int8)
    decisions = np.concatenate([np.arange(rows) < selected for selected, rows in (a, b)])
    scores = decisions / 2 + outcomes / 4
    groups = encode_groups(np.repeat(["a", "b"], [a[1], b[1]]))
    targets = Targets(outcomes, groups, weights)
    return evaluate(scores, Classification("no", "yes", 0.5), targets, goal)


@pytest.mark.parametrize(
    ("a", "b", "goal", "met", "verdict", "words"),
    [
        ((2, 3), (5, 6), RATIO, True, "inconclusive", "too few held-out rows: 'a', 'b'"),
        ((20, 30), (50, 60), RATIO, True, "inconclusive", "is met, though"),
        ((500, 1000), (500, 1000), RATIO, True, "within", "is met: "),
        ((7, 20), (10, 20), RATIO, False, "inconclusive", "0.8) is missed, though"),
        ((250, 1000), (500, 1000), RATIO, False, "breach", "the p-rule is 0.500 (95% interval"),
        ((250, 1000), (500, 1000), None, None, None, "No fairness goal"),
        ((250, 1000), (500, 1000), {"metric": "fnr", "max_gap": 0.4}, True, "within", "FNR gap"),
        ((250, 1000), (500, 1000), {"metric": "fpr_fnr", "max_gap": 0.1}, False, "breach", "FPR"),
    ],
)
def test_the_goal_is_judged_by_its_estimate_and_by_its_interval(a, b, goal, met, verdict, words):
    evaluation = judged(a, b, goal)
    assert (evaluation["goal_met"], evaluation["goal_verdict"]) == (met, verdict)
    assert words in evaluation["goal_summary"]
    assert not evaluation["single_decision"]


@pytest.mark.parametrize("selected", [0, 1000])
@pytest.mark.parametrize("goal", [RATIO, {"metric": "fpr_fnr", "max_gap": 0.1}])
def test_one_decision_for_everyone_never_meets_a_goal(selected, goal):
    evaluation = judged((selected, 1000), (selected, 1000), goal)
    assert evaluation["single_decision"]
    assert (evaluation["goal_met"], evaluation["goal_verdict"]) == (False, "breach")
    assert "same decision" in evaluation["goal_summary"]


def test_almost_one_decision_is_trivial_though_the_figure_is_met():
    evaluation = judged((5, 1000), (5, 1000), RATIO)
    assert (evaluation["goal_met"], evaluation["goal_status"]) == (True, "trivial")
    assert "almost nobody (0.5% of rows)" in evaluation["goal_summary"]


def test_amounts_as_weights_never_narrow_an_interval():
    amounts = np.random.default_rng(0).integers(50_000, 500_000, 600).astype(float)
    plain, weighted = (judged((150, 300), (140, 300), RATIO, weights=w) for w in (None, amounts))
    rates = [each["groups"][0]["selection_rate"] for each in (plain, weighted)]
    assert rates[1]["high"] - rates[1]["low"] > rates[0]["high"] - rates[0]["low"]
    assert weighted["rows"] == pytest.approx(600)


def test_a_goal_that_cannot_be_measured_is_not_called_met():
    evaluation = judged((5, 10), (5, 10), {"metric": "fpr_fnr", "max_gap": 0.1}, outcomes=[0])
    assert (evaluation["goal_met"], evaluation["goal_verdict"]) == (None, "undefined")
    assert "cannot be checked" in evaluation["goal_summary"]


def test_the_split_keeps_the_mix_and_leaves_training_every_group():
    random = np.random.default_rng(0)
    names = np.array([*random.choice(["a", "b", ""], 997, p=[0.7, 0.2, 0.1]), "x", "y", "z"])
    outcomes = (random.random(1000) < 0.1).astype(np.int8)
    targets = Targets(outcomes, encode_groups(names), None)
    training, held_out = split_rows(targets, seed=3)
    assert sorted([*training, *held_out]) == list(range(1000))
    assert len(held_out) == 200
    assert set(names[training]) == set(names)
    for name in ("a", "b", ""):
        positives = (names == name) & (outcomes == 1)
        assert abs(positives[held_out].sum() - positives.sum() / 5) < 1.5
    assert split_rows(targets, seed=4)[1].tolist() != held_out.tolist()
