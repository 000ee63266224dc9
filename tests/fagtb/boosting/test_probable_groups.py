import numpy as np
import pytest
from fairlearn.metrics import demographic_parity_ratio
from numpy.testing import assert_allclose

from benchmarks import protocol
from benchmarks.regression import simulated_probabilities
from fagtb import FAGTBClassifier, FAGTBRegressor, GroupProbabilities, InputError
from fagtb.datasets import make_lending, make_pricing
from tests.real_data import data_file

LOANS = make_lending(1500, 0)
X, Y = LOANS.drop(columns=["sex", "approved"]), LOANS.approved


def probably(members):
    chances = simulated_probabilities(members.to_numpy(), 0)
    return GroupProbabilities({"members": chances, "others": 1 - chances})


def test_the_true_p_rule_on_adult_is_near_the_goal():
    data_file("adult.csv")
    inputs, y, s = protocol.load("adult")
    train, test = protocol.split(len(y), 0)
    model = FAGTBClassifier(min_ratio=0.9, random_state=0)
    model.fit(inputs.iloc[train], y[train], sensitive_features=probably(s.iloc[train] == "Male"))
    decisions = model.predict(inputs.iloc[test])
    assert demographic_parity_ratio(y[test], decisions, sensitive_features=s.iloc[test]) >= 0.87
    assert (decisions == y[test]).mean() > 0.84


def test_the_true_ratio_of_prices_is_near_the_goal():
    train, fresh = make_pricing(6000, 0), make_pricing(20_000, 1)
    inputs = train.drop(columns=["sex", "exposure", "claims", "claim_cost", "premium"])
    model = FAGTBRegressor(loss="gamma", min_ratio=0.95, n_estimators=60, random_state=0)
    model.fit(inputs, train.premium, sensitive_features=probably(train.sex == "male"))
    means = fresh.assign(price=model.predict(fresh)).groupby("sex").price.mean()
    assert means.min() / means.max() > 0.93
    assert model.score(fresh, fresh.premium) > 0.4


def test_certain_probabilities_train_the_model_of_known_groups():
    """Without folds, since those are dealt by group; the order sets the adversary's start."""
    certain = GroupProbabilities({sex: (LOANS.sex == sex) * 1.0 for sex in LOANS.sex.unique()})
    model = FAGTBClassifier(adversary_weight=3, n_estimators=15, random_state=0)
    known, probable = (
        model.fit(X, Y, sensitive_features=groups).predict_proba(X)
        for groups in (LOANS.sex, certain)
    )
    assert_allclose(probable, known, atol=1e-4)


def test_probabilities_that_say_nothing_are_refused():
    groups = GroupProbabilities(np.full((len(Y), 2), 0.5))
    with pytest.raises(InputError, match="the probabilities say too little"):
        FAGTBClassifier().fit(X, Y, sensitive_features=groups)
