from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_ratio, equalized_odds_difference

from benchmarks.paper import trial
from benchmarks.paper.rows import Rows, count
from benchmarks.paper.tuning import ODDS, PARITY, Dial, tune

DIAL = Dial("shift", 0, 1)


@pytest.fixture(scope="module")
def rows():
    """Scores are uniform on 0..1, less 0.3 in group 0: selection rates of 0.2 and 0.5."""
    random = np.random.default_rng(0)
    groups = random.integers(0, 2, 60_000)
    scores = random.random(len(groups)) - 0.3 * (groups == 0)
    labels = (scores + random.normal(0, 0.1, len(groups)) >= 0.5).astype(int)
    return Rows(pd.DataFrame(index=range(len(groups))), scores[:, None], labels, groups)


def lifting(most):
    """A method that lifts group 0's scores by `most` at full strength."""
    return lambda _, strength: lambda new: new.matrix[:, 0] + most * strength * (new.groups == 0)


@pytest.mark.parametrize("most", [0.3, 0.8])
def test_the_weakest_strength_that_meets_the_goal_is_found_even_past_an_overshoot(rows, most):
    # A p-rule of 0.9 needs a rate of 0.45, so a lift of 0.25.
    strength, cut_off = tune(lifting(most), DIAL, PARITY, rows)
    assert most * strength == pytest.approx(0.25, abs=0.012)
    assert cut_off == 0.5


def test_a_goal_out_of_reach_gets_the_closest_strength(rows):
    assert tune(lifting(0.1), DIAL, PARITY, rows) == (0.9375, 0.5)


def test_a_lower_cut_off_makes_up_for_a_strength_that_falls_just_short(rows):
    # The rates differ by 0.06 at best, which is a p-rule of 0.9 once the higher one is 0.6.
    setting = tune(lifting(0.24 / 0.9375), DIAL, PARITY, rows)
    assert setting == pytest.approx((0.9375, 0.4), abs=0.07)
    assert setting.cut_off < 0.47


def test_a_gap_that_overshoots_and_comes_back_is_followed_to_the_strong_end():
    random = np.random.default_rng(0)
    groups, labels = random.integers(0, 2, (2, 60_000))
    scores = random.random(len(groups)) + 0.4 * labels - 0.2
    rows = Rows(pd.DataFrame(index=range(len(groups))), scores[:, None], labels, groups)

    def fit(_, strength):
        fpr_gap = np.interp(strength, [0, 0.5], [0.1, 0])
        tpr_gap = np.interp(strength, [0, 0.1, 0.5, 0.75], [0.05, -0.1, -0.1, 0])
        return lambda new: new.matrix[:, 0] + new.groups * np.where(new.labels, tpr_gap, fpr_gap)

    assert tune(fit, DIAL, ODDS, rows).strength == pytest.approx(0.7, abs=0.03)


def test_a_model_that_is_already_fair_is_left_alone(rows):
    fair = replace(rows, groups=np.arange(len(rows)) % 2)
    assert tune(lifting(0.3), DIAL, PARITY, fair).strength == 0


def test_one_decision_for_everyone_is_never_chosen(rows):
    def collapsing(fitting, strength):
        return lifting(0.1)(fitting, strength) if strength < 0.6 else lambda new: np.ones(len(new))

    assert 0.5 <= tune(collapsing, DIAL, PARITY, rows).strength < 0.6


@pytest.mark.slow
def test_disparities_agree_with_fairlearn(rows):
    scores = rows.matrix[:, 0]
    counts, arguments = count(rows, scores), (rows.labels, scores >= 0.5)
    assert 1 - abs(PARITY.disparities(counts)[0]) == pytest.approx(
        demographic_parity_ratio(*arguments, sensitive_features=rows.groups)
    )
    assert abs(ODDS.disparities(counts)).max() == pytest.approx(
        equalized_odds_difference(*arguments, sensitive_features=rows.groups)
    )


def test_test_rows_are_scored_once_and_no_model_is_scored_on_rows_it_fitted(rows, monkeypatch):
    training, test = rows.take(np.arange(900)), rows.take(np.arange(900, 1200))
    monkeypatch.setattr(trial, "load_split", lambda dataset, seed: (training, test))
    calls = []

    def fit(fitting, constraint, strength, seed):
        def score(new):
            calls.append((set(fitting.table.index), set(new.table.index)))
            return lifting(0.3)(fitting, strength)(new)

        return score

    trial.run_trial(trial.Method("spy", fit, (), DIAL), PARITY, "any", 0)
    *probes, final = calls
    assert len(probes) > 1
    assert all(max(fitted | scored) < 900 and not fitted & scored for fitted, scored in probes)
    assert final == (set(range(900)), set(range(900, 1200)))
