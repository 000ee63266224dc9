import json

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks import monitor_simulation as simulation
from benchmarks.monitor_simulation import DROPPED, EQUAL, FAIR, P_RULE, UNEQUAL, traffic
from fagtb.errors import InputError, LimitError
from fagtb.metrics import betting
from fagtb.metrics.rule import Rule
from fagtb.metrics.sequential import MAX_MONITORED_GROUPS, SequentialTest

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def test():
    return SequentialTest(P_RULE, ["group"])


@pytest.mark.parametrize("rule", [P_RULE, Rule("fnr_difference", 0.1), Rule("p_rule", 1)])
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.slow
def test_no_bet_gains_on_average_at_the_threshold(rng, rule, direction):
    """The guarantee rests on this, so it is summed exactly over every result of a block."""
    for _ in range(30):
        rows, rate_b = rng.choice([1, 3, 20, 60], 2), rng.uniform(0.11, 1)
        rates = np.array([rule.slope * rate_b - rule.slack, rate_b])
        hits = np.indices(rows + 1).reshape(2, -1).T
        counts = np.stack([np.broadcast_to(rows, hits.shape), hits], axis=1).astype(float)
        recent = np.broadcast_to([[50, 50], rng.choice([0, 10, 30, 50], 2)], counts.shape)
        returns = betting.log_returns(rule, counts, recent, np.full((2, 2), direction))[:, 0, 1]
        assert (binom.pmf(hits, rows, rates).prod(axis=1) @ np.exp(returns)).max() <= 1 + 1e-9


def test_allowances_never_sum_to_more_than_one():
    assert np.exp(betting.log_allowance(np.arange(10**6))).sum() < 1


@pytest.mark.parametrize("scenario", simulation.AT_THE_THRESHOLD.values())
@pytest.mark.slow
def test_few_false_alarms_at_the_threshold(rng, scenario):
    alarms = [simulation.first_alarm(rng, *scenario, rows=30_000) for _ in range(60)]
    assert np.isfinite(alarms).mean() <= 0.05


@pytest.mark.parametrize(("fair_rows", "most_rows_a_group"), [(0, 1500), (100_000, 3000)])
@pytest.mark.slow
def test_a_drop_is_caught_soon(rng, fair_rows, most_rows_a_group):
    delays = [simulation.delay(rng, EQUAL, FAIR, DROPPED, fair_rows, 500) for _ in range(31)]
    assert np.median(delays) / 2 <= most_rows_a_group


def test_it_fires_resolves_and_fires_again(rng, test):
    assert test.status == "no_data"
    for rates, status in ((FAIR, "ok"), (DROPPED, "firing"), (FAIR, "ok"), (DROPPED, "firing")):
        before = test.status == "firing"
        changes = test.observe(*traffic(rng, 40_000, UNEQUAL, rates))
        assert test.status == status
        assert [change.firing for change in changes] == [not before] * (
            before != (status == "firing")
        )
    assert test.breaches == [{"lower": {"group": "g0"}, "higher": {"group": "g1"}}]
    assert test.summary == (
        "The selection rate is lower for g0 than for g1, with a ratio below the minimum of 0.8."
    )


def test_it_keeps_firing_while_any_pair_is_in_breach(rng, test):
    shares = (0.3, 0.3, 0.4)
    test.observe(*traffic(rng, 10_000, shares, (0.2, 0.2, 0.5)))
    assert len(test.breaches) == 2
    assert test.observe(*traffic(rng, 20_000, shares, (0.2, 0.5, 0.5))) == []
    assert {pair["lower"]["group"] for pair in test.breaches} == {"g0"}


@pytest.mark.parametrize("look", [7, 1000])
@pytest.mark.slow
def test_the_answer_does_not_depend_on_looks_or_restarts(rng, test, look):
    phases = [((0.5, 0.5), FAIR), ((0.4, 0.4, 0.2), (0.6, 0.6, 0.1)), ((0.4, 0.4, 0.2), (0.5,) * 3)]
    parts = [traffic(rng, 3000, *phase) for phase in phases]
    groups = [group for part in parts for group in part[0]]
    decisions = np.concatenate([part[1] for part in parts])
    expected = test.observe(groups, decisions)
    assert [change.firing for change in expected] == [True, False]
    assert [{pair["lower"]["group"] for pair in c.breaches} for c in expected] == [{"g2"}, set()]

    state, changes = None, []
    for start in range(0, len(groups), look):
        resumed = SequentialTest(P_RULE, ["group"], state)
        changes += resumed.observe(groups[start : start + look], decisions[start : start + look])
        state = json.loads(json.dumps(resumed.to_json(), allow_nan=False))
    assert changes == expected
    assert np.exp(state["wealth"]) == pytest.approx(np.exp(test.to_json()["wealth"]))
    assert len(json.dumps(state)) < 2500


def test_a_change_in_the_mix_and_in_everyones_rate_is_no_breach(rng, test):
    for _ in range(30):
        assert not test.observe(*traffic(rng, 1000, (0.9, 0.1), (0.1, 0.1)))
        assert not test.observe(*traffic(rng, 1000, (0.1, 0.9), (0.7, 0.7)))


@pytest.mark.parametrize(("selected", "status"), [(1000, "ok"), (500, "firing")])
@pytest.mark.parametrize("times", [[0] * 4000, [0] * 2000 + [1] * 2000])
def test_rows_of_one_moment_may_be_sorted(test, selected, status, times):
    decisions = np.concatenate([np.arange(2000) < selected, np.arange(2000) >= 1000])
    changes = test.observe([("a",)] * 2000 + [("b",)] * 2000, decisions, times=times)
    assert (test.status, len(changes)) == (status, status == "firing")


@pytest.mark.parametrize(
    ("metric", "lower"),
    [
        ("equal_opportunity", "g0"),
        ("fnr_difference", "g1"),
        ("fpr_difference", None),
        ("mean_score_difference", "g0"),
    ],
)
def test_each_metric_counts_its_own_rows(rng, metric, lower):
    groups, decisions = traffic(rng, 8000, UNEQUAL, (0.3, 0.7))
    outcomes = rng.integers(-1, 2, 8000)
    decisions = np.where(outcomes == 0, rng.integers(2, size=8000), decisions)
    test = SequentialTest(Rule(metric, score_range=(300, 850)), ["group"])
    test.observe(groups, decisions, outcomes=outcomes, scores=350 + 450 * decisions)
    assert [pair["lower"]["group"] for pair in test.breaches] == [lower] * bool(lower)


def test_one_group_and_unknown_groups_are_no_data(test):
    test.observe([], [])
    test.observe([("a",), ("A",), None] * 9000, [1, 0, 0] * 9000)
    assert test.status == "no_data"
    assert len(test.to_json()["waiting_codes"]) < 5000


def test_forgetting_a_group_leaves_the_others_as_they_were(rng, test):
    test.observe(*traffic(rng, 5050, (0.3, 0.3, 0.4), (0.5, 0.2, 0.5)))
    before, gone = test.to_json(), test.groups.index(("g0",))
    test.keep([("G1",), ("g2",)])
    after = SequentialTest(P_RULE, ["group"], test.to_json())
    assert after.breaches == [{"lower": {"group": "g1"}, "higher": {"group": "g2"}}]
    wealth = np.delete(np.delete(np.reshape(before["wealth"], (3, 3, -1)), gone, 0), gone, 1)
    assert after.to_json()["wealth"] == wealth.ravel().tolist()
    waiting = [before["groups"][code] for code in before["waiting_codes"] if code != gone]
    assert [list(after.groups[code]) for code in after.to_json()["waiting_codes"]] == waiting


def test_groups_that_come_back_get_no_fresh_allowance(rng, test):
    test.observe(*traffic(rng, 5000, EQUAL, FAIR))
    test.keep([])
    resumed = SequentialTest(P_RULE, ["group"], test.to_json())
    resumed.observe(*traffic(rng, 100, EQUAL, FAIR))
    assert resumed.to_json()["age"] == [51] * 4


def test_too_many_groups_leave_the_state_alone(test):
    groups = [(str(number),) for number in range(MAX_MONITORED_GROUPS + 1)]
    with pytest.raises(LimitError, match="201 groups"):
        test.observe(groups, [1] * len(groups))
    assert test.to_json()["groups"] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("accuracy",), "'accuracy' is not one of"),
        (("p_rule", 0), "above 0"),
        (("fpr_difference", 1), "under 1"),
        (("mean_score_difference", 0.1, (1, 1)), "score_range"),
    ],
)
def test_bad_rules(arguments, message):
    with pytest.raises(InputError, match=message):
        Rule(*arguments)


def test_a_score_outside_the_range_is_refused():
    with pytest.raises(InputError, match=r"700\.0 is outside score_range 0 to 1"):
        SequentialTest(Rule("mean_score_difference"), ["g"]).observe([("a",)], scores=[700])
