"""Each comparison method lowers the measure of unfairness that its authors define."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from scipy.optimize import approx_fprime
from scipy.stats import ks_2samp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score, roc_auc_score

from benchmarks.paper.catalog import METHODS
from benchmarks.paper.methods import feldman, kamishima, logistic, networks, zafar_dm
from benchmarks.paper.rows import split_rows
from fagtb.datasets import make_car_insurance


@pytest.fixture(scope="module")
def rows():
    table = make_car_insurance(6000, random_state=0)
    return split_rows(table[["color", "age"]], table["claim"].to_numpy(), table["gender"], 0)


def unseen_scores(name, rows, constraint, strength):
    training, test = rows
    return METHODS[name].fit(training, constraint, strength, 0)(test)


def accuracy(test, scores):
    return np.mean((scores >= 0.5) == test.labels)


def leak(test, scores, constraint):
    """How far above chance the score tells the groups apart; within each label for odds."""
    everyone = np.ones(len(test), bool)
    parts = [test.labels == 0, test.labels == 1] if constraint == "equalized_odds" else [everyone]
    return max(abs(roc_auc_score(test.groups[part], scores[part]) - 0.5) for part in parts)


def log_odds(scores):
    return np.log(scores / (1 - scores))


@pytest.fixture(scope="module")
def standard_scores(rows):
    return unseen_scores("Standard NN", rows, None, 0)


def test_the_standard_network_learns_the_label_and_the_bias(rows, standard_scores):
    assert accuracy(rows[1], standard_scores) > 0.77
    assert leak(rows[1], standard_scores, "demographic_parity") > 0.12
    assert leak(rows[1], standard_scores, "equalized_odds") > 0.12


@pytest.mark.parametrize("constraint", ["demographic_parity", "equalized_odds"])
@pytest.mark.parametrize("name", ["Wadsworth 2018", "Zhang 2018"])
@pytest.mark.slow
def test_adversarial_networks_hide_the_group(rows, standard_scores, name, constraint):
    scores = unseen_scores(name, rows, constraint, 10)
    assert leak(rows[1], scores, constraint) < leak(rows[1], standard_scores, constraint) / 2
    assert accuracy(rows[1], scores) > 0.68


def test_zhangs_step_never_helps_the_adversary():
    random = torch.Generator().manual_seed(0)
    helped_without_projection = 0
    for label_gradient, adversary_gradient in torch.randn(50, 2, 20, generator=random):
        # A step goes against the gradient, and helps if it lowers the adversary's loss.
        step = -networks.project_and_oppose(label_gradient, adversary_gradient, 0.01)
        assert float(step @ adversary_gradient) == pytest.approx(
            0.01 * float(adversary_gradient @ adversary_gradient), abs=1e-4
        )
        step = -networks.oppose(label_gradient, adversary_gradient, 0.01)
        helped_without_projection += bool(step @ adversary_gradient < 0)
    assert helped_without_projection > 10


def test_zafar_di_lowers_the_covariance_of_group_and_logit(rows):
    dial, test = METHODS["Zafar-DI"].dial, rows[1]
    weak, strong = (
        unseen_scores("Zafar-DI", rows, "demographic_parity", dial.at(end)) for end in (0, 1)
    )
    before, after = (abs(np.cov(test.groups, log_odds(s))[0, 1]) for s in (weak, strong))
    assert after < before / 5
    assert accuracy(test, strong) > 0.68


@pytest.mark.parametrize("label", [0, 1])
def test_zafar_dm_lowers_the_covariance_of_group_and_error(rows, label):
    test = rows[1]
    members = test.labels == label

    def covariance(strength):
        logits = log_odds(unseen_scores("Zafar-DM", rows, "equalized_odds", strength))
        errors = np.minimum(0, (2 * label - 1) * logits[members])
        return abs(np.cov(test.groups[members], errors)[0, 1])

    assert covariance(1000) < covariance(0) / 3


def test_kamishima_lowers_the_information_that_decisions_carry_about_the_group():
    # Its model for each group already undoes a mere proxy, so here the labels themselves differ.
    table = make_car_insurance(6000, random_state=0)
    labels = (table["claim"] | (table["gender"] & (table["age"] > 37))).to_numpy()
    rows = split_rows(table[["color", "age"]], labels, table["gender"], 0)
    before, after = (
        mutual_info_score(rows[1].groups, unseen_scores("Kamishima", rows, None, eta) >= 0.5)
        for eta in (0, 100)
    )
    assert after < before / 5


def test_the_prejudice_index_of_sure_decisions_is_their_mutual_information(rows):
    test = rows[1]
    decisions = test.table["color"].to_numpy()
    index, _ = kamishima.prejudice_index(test.groups, np.where(decisions, 40.0, -40.0))
    assert index == pytest.approx(mutual_info_score(test.groups, decisions))


def test_penalty_gradients_match_finite_differences(rows):
    few = rows[1].take(np.arange(60))
    logits = np.random.default_rng(0).normal(size=60)
    for penalty in (
        partial(kamishima.prejudice_index, few.groups),
        partial(zafar_dm.squared_covariances, few),
    ):
        numeric = approx_fprime(logits, lambda point, penalty=penalty: penalty(point)[0], 1e-6)
        np.testing.assert_allclose(penalty(logits)[1], numeric, rtol=1e-3, atol=1e-9)


def test_the_solver_without_a_penalty_is_logistic_regression(rows):
    design, labels = logistic.with_intercept(rows[0].matrix), rows[0].labels
    oracle = LogisticRegression(fit_intercept=False, tol=1e-8).fit(design, labels)
    np.testing.assert_allclose(logistic.solve(design, labels), oracle.coef_[0], atol=2e-3)


def test_feldmans_repair_equalises_columns_and_keeps_ranks_within_a_group(rows):
    training, test = (
        replace(part, matrix=part.matrix + np.outer(part.groups, [0, 2])) for part in rows
    )
    np.testing.assert_array_equal(feldman.Repair(training, 0, 0)(test), test.matrix)
    repaired = feldman.Repair(training, 1, 0)(test).round(9)
    men = test.groups == 1
    for column in (0, 1):
        assert ks_2samp(test.matrix[men, column], test.matrix[~men, column]).statistic > 0.4
        assert ks_2samp(repaired[men, column], repaired[~men, column]).statistic < 0.08
    by_age = test.matrix[men, 1].argsort()
    assert np.all(np.diff(repaired[men, 1][by_age]) >= 0)


def test_feldmans_classifier_hides_the_group(rows):
    before, after = (unseen_scores("Feldman", rows, None, level) for level in (0, 1))
    constraint = "demographic_parity"
    assert leak(rows[1], after, constraint) < leak(rows[1], before, constraint) / 3


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
@pytest.mark.slow
def test_predictions_read_no_label_and_the_group_only_where_the_page_says(rows, method):
    training, test = rows
    constraint = method.goals[0].constraint if method.goals else None
    strength = method.dial.at(0.5) if method.dial else 0
    score = method.fit(training.take(np.arange(1000)), constraint, strength, 0)
    np.testing.assert_array_equal(score(replace(test, labels=1 - test.labels)), score(test))
    reads_group = not np.array_equal(score(replace(test, groups=1 - test.groups)), score(test))
    assert reads_group == method.needs_group
