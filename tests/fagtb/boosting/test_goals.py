"""Goals hold on fresh rows from the same population."""

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_ratio
from scipy.optimize import linprog
from scipy.special import expit

from benchmarks import protocol
from fagtb import FAGTBClassifier, FagtbWarning
from fagtb.datasets import make_grouped
from fagtb.model.encoder import Encoder
from fagtb.model.features import infer_features
from tests.real_data import data_file

pytestmark = pytest.mark.slow

FRESH_ROWS = 60_000


def fit_and_decide(rows, shape=None, weights=None, sample=0, **settings):
    train = make_grouped(rows, sample, **shape or {})
    fresh = make_grouped(FRESH_ROWS, 1, **shape or {})
    model = FAGTBClassifier(**{"sensitive_cols": "group", "random_state": 0, **settings})
    model.fit(train.drop(columns="label"), train.label, sample_weight=weights and weights(train))
    return fresh.assign(decision=model.predict(fresh))


def p_rule(rows, by="group"):
    rates = rows.groupby(by).decision.mean()
    return rates.min() / rates.max()


def gap(rows, label):
    return np.ptp(rows[rows.label == label].groupby("group").decision.mean())


def accuracy(rows):
    return (rows.decision == rows.label).mean()


def test_each_goal_is_met_and_not_overshot():
    plain = fit_and_decide(20_000, constraint=None)
    loose, strict = (fit_and_decide(20_000, min_ratio=ratio) for ratio in (0.6, 0.9))
    assert p_rule(plain) < 0.4
    assert 0.57 < p_rule(loose) < 0.7
    assert 0.87 < p_rule(strict) < 0.98
    assert accuracy(plain) > accuracy(loose) > accuracy(strict) > accuracy(plain) - 0.025


def test_a_ratio_is_reached_as_the_best_possible_rule_reaches_it():
    def population(rows, seed):
        X = np.random.default_rng(seed).normal(size=(rows, 2))
        return X, expit(0.8 * X[:, 0] - 0.4), expit(1.2 * X[:, 0] + X[:, 1])

    X, *chances = population(120_000, 0)
    y, group = np.random.default_rng(1).random((2, len(X))) < chances
    model = FAGTBClassifier(min_ratio=0.7, n_estimators=100, random_state=0)
    model.fit(X, y, sensitive_features=group)

    X, positive, favoured = population(5000, 2)
    decisions, gains = model.predict(X), (2 * positive - 1) / len(X)
    higher, lower = favoured / favoured.sum(), (1 - favoured) / (1 - favoured).sum()
    ratio = (lower @ decisions) / (higher @ decisions)
    best = linprog(-gains, A_ub=[ratio * higher - lower], b_ub=[0], bounds=(0, 1)).x
    assert ratio == pytest.approx(0.7, abs=0.04)
    assert gains @ decisions > gains @ best - 0.0035
    assert decisions.mean() == pytest.approx(best.mean(), abs=0.04)


def test_equalized_odds_closes_both_gaps():
    rows = fit_and_decide(20_000, constraint="equalized_odds")
    assert max(gap(rows, 0), gap(rows, 1)) < 0.04
    assert accuracy(rows) > 0.755


def test_error_gaps_that_small_groups_cannot_show_do_not_cost_the_accuracy():
    def mean_accuracy(constraint):
        fits = (
            fit_and_decide(10_000, {"n_groups": 5}, sample=s, constraint=constraint) for s in (0, 2)
        )
        return np.mean([accuracy(rows) for rows in fits])

    assert mean_accuracy("equalized_odds") > mean_accuracy(None) - 0.03


def test_equal_opportunity_closes_the_fnr_gap_to_the_goal():
    rows = fit_and_decide(20_000, constraint="equal_opportunity", max_gap=0.1)
    assert 0.04 < gap(rows, 1) < 0.12


@pytest.mark.parametrize(
    ("rows", "shape", "settings", "lowest"),
    [
        (1000, {}, {}, 0.75),
        (10_000, {"n_categories": 500}, {}, 0.85),
        (150_000, {"n_groups": 14}, {"n_estimators": 60, "min_ratio": 0.7}, 0.68),
        (20_000, {}, {"threshold": 0.2, "n_estimators": 60}, 0.87),
        (20_000, {}, {"class_weight": "balanced", "n_estimators": 60}, 0.87),
        (8000, {}, {"line_search": True, "n_estimators": 40}, 0.82),
        (8000, {}, {"adversary": "logistic", "adversary_weight": 1, "min_ratio": 0.9}, 0.84),
    ],
)
def test_the_p_rule_holds_across_tables_and_settings(rows, shape, settings, lowest):
    fresh = fit_and_decide(rows, shape, **settings)
    assert p_rule(fresh) > lowest
    assert 0.1 < fresh.decision.mean() < 0.7
    hits = fresh.groupby("decision").label.mean()
    assert hits[1] > 2 * hits[0]


def test_a_selection_rate_is_kept_with_rare_positives():
    rows = fit_and_decide(40_000, {"positive_rate": 0.02}, selection_rate=0.1)
    assert rows.decision.mean() == pytest.approx(0.1, abs=0.01)
    assert p_rule(rows) > 0.85
    assert rows[rows.label == 1].decision.mean() > 0.3


def test_the_goal_holds_in_the_weighted_population():
    def weights(table):
        return np.where((table.group == "g0") & (table.skill_0 < 0), 4.0, 1.0)

    # One training sample moves the ratio by about 0.03; ignoring the weights gives 0.5.
    fits = (fit_and_decide(20_000, weights=weights, sample=s, n_estimators=80) for s in (0, 2, 3))
    rows = pd.concat(fits, ignore_index=True)
    ratio = demographic_parity_ratio(
        rows.label, rows.decision, sensitive_features=rows.group, sample_weight=weights(rows)
    )
    assert ratio > 0.85


def test_the_goal_holds_across_intersections_with_some_groups_unknown():
    def sample(rows, seed):
        rng = np.random.default_rng(seed)
        a, b = rng.integers(0, 2, (2, rows))
        x = rng.normal(0, 1, (3, rows)) + np.outer([1, 2, 0], a ^ b)
        label = x[0] + x[2] + rng.normal(0, 0.5, rows) > 0.5
        return pd.DataFrame({"a": a, "b": b, "u": x[0], "v": x[1], "w": x[2], "label": label})

    train, fresh = sample(15_000, 0), sample(FRESH_ROWS, 1)
    train["a"] = train.a.mask(train.index % 10 == 0)

    def decide(columns):
        model = FAGTBClassifier(n_estimators=60, random_state=0)
        model.fit(train[["u", "v", "w"]], train.label, sensitive_features=train[columns])
        return fresh.assign(decision=model.predict(fresh))

    assert p_rule(decide(["b"]), ["a", "b"]) < 0.7
    assert p_rule(decide(["a", "b"]), ["a", "b"]) > 0.87


@pytest.mark.parametrize("constraint", ["demographic_parity", "equalized_odds"])
def test_one_decision_for_everyone_is_never_the_answer(constraint):
    # The only input is the group itself, so no model that decides anything can be fair.
    rng = np.random.default_rng(0)
    group = rng.random(2000) < 0.3
    y = rng.random(2000) < np.where(group, 0.7, 0.1)
    with pytest.warns(FagtbWarning, match="training reached"):
        model = FAGTBClassifier(constraint, random_state=0).fit(
            group[:, None], y, sensitive_features=group
        )
    assert set(model.predict(group[:, None])) == {False, True}


def test_adult_is_fair_and_accurate_with_default_settings():
    data_file("adult.csv")
    X, y, s = protocol.load("adult")
    train, test = protocol.split(len(y), 0)
    model = FAGTBClassifier(random_state=0)
    decisions = model.fit(X.iloc[train], y[train], sensitive_features=s.iloc[train]).predict(
        X.iloc[test]
    )
    assert (decisions == y[test]).mean() > 0.84
    assert demographic_parity_ratio(y[test], decisions, sensitive_features=s.iloc[test]) > 0.84


def test_steering_does_not_swing_when_trees_can_single_out_a_group():
    # In Adult, "Wife" gives the group away, and those rows crowd the cut-off.
    data_file("adult.csv")
    X, y, s = protocol.load("adult")
    model = FAGTBClassifier("equalized_odds", n_estimators=120, num_leaves=31, random_state=1)
    train, _ = protocol.split(len(y), 0)
    model.fit(
        Encoder(infer_features(X)).matrix(X)[train], y[train], sensitive_features=s.iloc[train]
    )
    assert np.mean(model.history_["fnr_difference"][-40:]) < 0.04
