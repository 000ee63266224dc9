import json

import numpy as np
import pandas as pd
import pytest
import torch
from fairlearn import metrics
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fagtb import FAGTBClassifier, FagtbWarning, InputError
from fagtb.boosting.params import BoostingParams
from fagtb.datasets import make_grouped

TABLE = make_grouped(1200, 0)
X, Y, S = TABLE.drop(columns=["group", "label"]), TABLE.label, TABLE.group
NUMBERS = X.drop(columns="district")


def fit(X=X, y=Y, s=S, weights=None, **settings):
    model = FAGTBClassifier(**{"n_estimators": 20, "random_state": 0, **settings})
    return model.fit(X, y, sensitive_features=s, sample_weight=weights)


@pytest.fixture(scope="module")
def model():
    return fit()


def test_python_and_http_share_their_parameters_and_defaults():
    assert FAGTBClassifier().get_params() == BoostingParams().model_dump()


@pytest.mark.parametrize(
    ("settings", "goal"),
    [
        ({}, {"metric": "p_rule", "min_ratio": 0.9}),
        ({"constraint": "equalized_odds"}, {"metric": "fpr_fnr", "max_gap": 0.02}),
        ({"constraint": "equal_opportunity", "max_gap": 0}, {"metric": "fnr", "max_gap": 0}),
        ({"adversary_weight": 1, "min_ratio": 0.8}, {"metric": "p_rule", "min_ratio": 0.8}),
        ({"adversary_weight": 1}, None),
        ({"constraint": None}, None),
    ],
)
def test_the_goal_follows_from_the_parameters(settings, goal):
    assert BoostingParams.parse(settings).goal == goal


@pytest.mark.parametrize(
    "groups",
    [(S == "g0").astype("int8"), S.astype("category"), S.to_numpy(), list(S), S.to_frame()],
)
@pytest.mark.slow
def test_the_type_of_the_groups_does_not_matter(model, groups):
    assert_array_equal(fit(s=groups).predict_proba(X), model.predict_proba(X))


def test_the_seed_decides_the_model_and_threads_do_not(model):
    assert_allclose(fit(n_jobs=2).predict_proba(X), model.predict_proba(X), atol=1e-9)
    assert not np.allclose(fit(random_state=1).predict_proba(X), model.predict_proba(X))


def test_a_fit_leaves_torch_as_it_found_it(model):
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    with torch.no_grad():
        assert_array_equal(fit().predict_proba(X), model.predict_proba(X))
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)


def test_a_row_scores_the_same_alone_and_in_a_batch(model):
    alone = np.vstack([model.predict_proba(X[row : row + 1]) for row in range(10)])
    assert_array_equal(alone, model.predict_proba(X)[:10])
    assert model.predict(X[:0]).shape == (0,)


def test_sensitive_columns_are_never_inputs(model):
    table = TABLE.drop(columns="label")
    by_name = fit(table, s=None, sensitive_cols=["group"])
    for rows in (X, table, table.assign(group="g0").iloc[:, ::-1], table.to_numpy()):
        assert_array_equal(by_name.predict_proba(rows), model.predict_proba(X))

    array = np.column_stack([S == "g0", NUMBERS])
    by_position = fit(array, s=None, sensitive_cols=[0])
    for rows in (array, array[:, 1:]):
        assert_array_equal(by_position.predict_proba(rows), fit(NUMBERS).predict_proba(NUMBERS))


def test_pos_label_chooses_whose_rate_is_compared(model):
    flipped = fit(y=np.where(Y, "a", "b"), pos_label="a")
    assert flipped.classes_.tolist() == ["a", "b"]
    assert_array_equal(flipped.predict_proba(X)[:, 0], model.predict_proba(X)[:, 1])
    assert_array_equal(flipped.predict(X) == "a", model.predict(X) == 1)


def test_unseen_categories_count_as_missing(model):
    with pytest.warns(FagtbWarning, match="'district'.*'nowhere'"):
        unseen = model.predict_proba(X.assign(district="nowhere"))
    assert_array_equal(unseen, model.predict_proba(X.assign(district=None)))


def test_columns_of_codes_can_be_categories(model):
    coded = X.assign(district=X.district.str[1:].astype(int))
    found = fit(coded, categorical_features=["district"])
    assert_array_equal(found.predict_proba(coded), model.predict_proba(X))


@pytest.mark.parametrize("settings", [{}, {"line_search": True}, {"weak_learner": "cart"}])
@pytest.mark.slow
def test_monotone_constraints_hold(settings):
    model = fit(monotone_constraints={"skill_0": 1, "skill_3": -1}, **settings)
    for column, sign in (("skill_0", 1), ("skill_3", -1)):
        curves = [model.predict_proba(X[:100].assign(**{column: x}))[:, 1] for x in np.r_[-3:3:20j]]
        assert (sign * np.diff(curves, axis=0) >= 0).all()
        assert np.ptp(curves, axis=0).max() > 0 or sign < 0


def test_rows_without_weight_are_ignored():
    kept = np.arange(len(Y)) % 3 > 0
    weighted = fit(y=Y.where(kept, 1), weights=kept * 5.0, s=S.where(kept, S[kept].iloc[0]))
    assert_allclose(weighted.predict_proba(X), fit(X[kept], Y[kept], S[kept]).predict_proba(X))


def test_the_scale_of_the_weights_does_not_matter():
    tiny = fit(constraint=None, weights=np.full(len(Y), 2.0**-20))
    assert_allclose(tiny.predict_proba(X), fit(constraint=None).predict_proba(X))


def test_history_is_what_fairlearn_computes():
    weights = np.random.default_rng(0).uniform(0.5, 2, len(Y))
    model = fit(weights=weights, constraint=None, threshold=0.4)
    last = {name: values[-1] for name, values in model.history_.items()}
    data = {"y_true": Y, "y_pred": model.predict(X), "sample_weight": weights}
    assert last == pytest.approx(
        {
            "round": 20,
            "log_loss": log_loss(Y, model.predict_proba(X), sample_weight=weights),
            "accuracy": model.score(X, Y, sample_weight=weights),
            "selection_rate": metrics.selection_rate(**data),
            "p_rule": metrics.demographic_parity_ratio(**data, sensitive_features=S),
            "fpr_difference": metrics.false_positive_rate_difference(**data, sensitive_features=S),
            "fnr_difference": metrics.false_negative_rate_difference(**data, sensitive_features=S),
        },
        abs=3e-4,
    )
    assert model.history_["p_rule"][0] is None
    json.dumps(model.history_, allow_nan=False)


@pytest.mark.slow
def test_the_number_of_trees_is_given_or_chosen():
    assert fit(n_estimators=130, early_stopping=False).n_estimators_ == 130
    stopped = fit(n_estimators=900, early_stopping=True)
    assert stopped.n_estimators_ == len(stopped.history_["round"]) < 400


@pytest.mark.parametrize("learner", [Ridge(), make_pipeline(StandardScaler(), Ridge())])
@pytest.mark.slow
def test_any_regressor_can_be_steered(learner):
    history = fit(NUMBERS, weak_learner=learner, learning_rate=0.3, n_estimators=25).history_
    assert history["p_rule"][-1] > 0.8
    assert history["accuracy"][-1] > 1.02 - Y.mean()


def test_progress_rises_to_one_and_can_abort_the_fit():
    fractions = []
    FAGTBClassifier(None).fit(X, Y, progress=fractions.append)
    assert fractions == sorted(fractions)
    assert 0 < fractions[0] < fractions[-1] == 1

    model = FAGTBClassifier()
    with pytest.raises(ZeroDivisionError):
        model.fit(X, Y, sensitive_features=S, progress=lambda _: 1 / 0)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_group_without_positive_labels_is_named_and_harmless():
    groups = S.mask((Y == 0) & (TABLE.index < 100), "newcomers")
    with pytest.warns(FagtbWarning, match="newcomers.* no positive labels"):
        model = fit(s=groups, constraint="equalized_odds")
    assert np.isfinite(model.predict_proba(X)).all()
    assert model.score(X, Y) > 1 - Y.mean()


def test_a_model_that_selects_nobody_says_so():
    with pytest.warns(FagtbWarning, match="same decision"):
        fit(threshold=0.999)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": Y.mask(Y.index < 5, 2)}, "3 values: 2, "),
        ({"y": ["yes"] * len(Y)}, "one class, 'yes'"),
        ({"y": Y.mask(Y.index == 7)}, "missing .* row 7"),
        ({"y": Y[1:]}, "1200 rows, but y"),
        ({"pos_label": "yes"}, "pos_label 'yes' is not one of the labels, 0, 1"),
        ({"class_weight": {2: 1.0}}, "class_weight key '2'"),
        ({"s": None}, "needs groups"),
        ({"s": ["a"] * len(Y)}, "at least two groups.*group=a"),
        ({"s": S[1:]}, "but sensitive_features"),
        ({"s": X.skill_0}, "1200 groups and the limit"),
        ({"s": None, "sensitive_cols": ["distrct"]}, "'distrct'.*did you mean 'district'"),
        ({"sensitive_cols": ["district"]}, "not both"),
        ({"X": pd.DataFrame({"a": 1, "b": "x", "c": None}, index=X.index)}, "constant"),
        ({"weights": -np.ones(len(Y))}, "not negative"),
        ({"monotone_constraints": {"district": 1}}, "'district' holds categories"),
        ({"monotone_constraints": {"skil_0": 1}}, "'skil_0'"),
        ({"monotone_constraints": [1]}, "1 entries for 9 features"),
        ({"monotone_constraints": {"skill_0": 1}, "weak_learner": Ridge()}, "cannot keep"),
        ({"weak_learner": KNeighborsRegressor(), "class_weight": "balanced"}, "no sample_weight"),
        ({"weak_learner": LogisticRegression()}, "must be a regressor"),
        ({"weak_learner": Ridge(), "X": X.mask(X == "d0")}, "Ridge failed.*NaN"),
        ({"weak_learner": Ridge(), "learning_rate": 100}, "diverged"),
        ({"weak_learner": "oak"}, "weak_learner='oak'"),
        ({"constraint": "parity"}, "constraint='parity'"),
        ({"min_ratio": 90}, "min_ratio=90"),
        ({"min_ratio": True}, "min_ratio=True"),
        ({"max_gap": 0.1}, "max_gap does not apply"),
        ({"constraint": None, "min_ratio": 0.9}, "min_ratio does not apply"),
        ({"threshold": 0.3, "selection_rate": 0.3}, "not both"),
        ({"learning_rate": float("nan")}, "learning_rate=nan"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        fit(**arguments)


def test_a_missing_feature_is_named(model):
    with pytest.raises(InputError, match="feature 'skill_0'"):
        model.predict(X.rename(columns={"skill_0": "other"}))
