"""The sequential test on values without a range, and on groups that are probabilities."""

import json
from itertools import product

import numpy as np
import pytest

from benchmarks.monitor_simulation import (
    ERROR_GAP,
    ESTIMATED,
    P_RULE,
    PRICE_RATIO,
    STANDARDIZED,
    estimated_alarm,
)
from benchmarks.monitor_traffic import claims, price_ratio, standardized_gap, surnames
from fagtb.metrics import weighted_betting
from fagtb.metrics.rule import Rule
from fagtb.metrics.sequential import SequentialTest
from fagtb.metrics.sequential_probabilities import ProbabilityTest

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def states(changes):
    return [change.firing for change in changes]


@pytest.mark.parametrize("rule", [P_RULE, Rule("demographic_parity_difference", 0.1)])
@pytest.mark.parametrize("direction", [1, -1])
def test_no_bet_on_probabilities_gains_on_average_at_the_threshold(rng, rule, direction):
    """Summed exactly over every result of a block, with weights from least squares."""
    for _ in range(3):
        chances, higher = rng.dirichlet([0.5, 0.5], 7), rng.uniform(0.2, 1)
        means = chances @ [rule.slope * higher - rule.slack, higher]
        scale = weighted_betting.recent_scale(rule, np.array([[9, 9, rng.random(), 0.1, 0, 1]]))
        weights, directions, total = np.linalg.pinv(chances).T, np.full((2, 2), direction), 0
        for hits in map(np.array, product((0.0, 1.0), repeat=7)):
            returns = weighted_betting.log_returns(rule, weights, hits, scale, directions)[0, 1]
            total += np.where(hits, means, 1 - means).prod() * np.exp(returns)
        assert total.max() <= 1 + 1e-9


@pytest.mark.parametrize(
    "name",
    [
        "price ratio 0.8, sigma 1",
        "standardized gap 0.2, sigma 1",
        "error gap 20, claims by 5%",
        "the same, 20 areas",
        "the same, 3,000 areas",
    ],
)
@pytest.mark.slow
def test_it_is_quiet_at_the_threshold_and_catches_a_breach(rng, name):
    rule, draw, _, breach = ESTIMATED[name]
    alarms = [estimated_alarm(rng, rule, draw, 10_000, 0, rule.limit, 0) for _ in range(20)]
    assert np.isfinite(alarms).mean() <= 0.05
    assert np.isfinite(estimated_alarm(rng, rule, draw, 60_000, 0, breach, 0))


def test_areas_keep_a_fair_model_from_firing(rng):
    drawn = surnames(rng, 30_000, 1, 1, 0, areas=20, signal=0.8)
    rule = Rule("p_rule", 0.9)
    for areas, status in ((drawn["areas"], "ok"), (0 * drawn["areas"], "firing")):
        test = ProbabilityTest(rule, "race", ["a", "b"])
        test.observe_probabilities(**drawn | {"areas": areas})
        assert test.status == status


@pytest.mark.parametrize("unit", [1e-6, 1e9])
def test_prices_fire_and_resolve_at_the_same_rows_in_any_unit(rng, unit):
    drawn = standardized_gap(rng, 12_000, 0.8, 0, 3000, sigma=0.5)
    expected, scaled = (
        SequentialTest(STANDARDIZED, ["g"]).observe(drawn["groups"], scores=drawn["scores"] * by)
        for by in (1, unit)
    )
    assert (states(expected), scaled) == ([True, False], expected)
    assert "0.2 standard deviations" in expected[0].summary


@pytest.mark.parametrize("wild", [1e9, -1e300])
def test_one_wild_price_raises_no_alarm_and_is_forgotten(rng, wild):
    drawn = price_ratio(rng, 14_000, 1, 0.5, 8000, sigma=0.5)
    drawn["scores"][[50, 2500]] = wild
    (change,) = SequentialTest(PRICE_RATIO, ["g"]).observe(**drawn)
    assert 8000 < change.rows < 11_000


@pytest.mark.parametrize("rule", [P_RULE, PRICE_RATIO])
def test_rows_of_one_group_alone_do_not_keep_it_ok(rule):
    test, pair = SequentialTest(rule, ["g"]), [("a",), ("b",)]
    for groups, status in ((pair * 50, "ok"), (pair[:1] * 15_000, "no_data"), (pair * 50, "ok")):
        test.observe(groups, np.ones(len(groups)), scores=np.ones(len(groups)))
        assert test.status == status


def test_it_says_when_it_cannot_judge(rng):
    # Until a claim is seen, a dearer group's errors look larger than the other's.
    drawn, test = claims(rng, 3000, 0, 0, 0, frequency=1e-9), SequentialTest(ERROR_GAP, ["g"])
    assert (test.observe(**drawn), test.status) == ([], "no_data")
    assert "other than 0" in test.summary

    test = SequentialTest(PRICE_RATIO, ["g"])
    assert test.observe(drawn["groups"], scores=-drawn["scores"]) == []
    assert (test.status, "positive means" in test.summary) == ("no_data", True)

    test = ProbabilityTest(P_RULE, "race", ["a", "b"])
    test.observe_probabilities(**surnames(rng, 2000, 1, 1, 0, areas=1))
    assert (test.status, test.unjudged) == ("ok", {})
    test.observe_probabilities(**surnames(rng, 2000, 1, 1, 0, areas=1, signal=0))
    assert (test.status, list(test.unjudged)) == ("no_data", [("a",), ("b",)])


@pytest.mark.parametrize("by_probabilities", [False, True])
def test_the_answer_does_not_depend_on_looks_or_restarts(rng, by_probabilities):
    def look(state, rows):
        if by_probabilities:
            test = ProbabilityTest(P_RULE, "race", ["a", "b"], state)
            changes = test.observe_probabilities(**rows)
        else:
            test = SequentialTest(ERROR_GAP, ["g"], state)
            changes = test.observe(**rows)
        return json.loads(json.dumps(test.to_json(), allow_nan=False)), changes

    drawn = claims(rng, 9000, 900, 0, 2500, frequency=0.5)
    if by_probabilities:
        drawn = surnames(rng, 9000, 0.1, 1.2, 3000, areas=20, signal=3)
    drawn["times"] = np.arange(9000)
    state, changes = None, []
    for start in range(0, 9000, 170):
        state, some = look(state, {name: rows[start : start + 170] for name, rows in drawn.items()})
        changes += some
    assert (state, changes) == look(None, drawn)
    assert changes[0].firing
