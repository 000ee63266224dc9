import pickle

import numpy as np
import pytest
import sklearn
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ks_2samp
from sklearn.linear_model import Ridge
from sklearn.metrics import d2_tweedie_score, r2_score
from sklearn.model_selection import KFold, cross_validate
from sklearn.neighbors import KNeighborsRegressor

from benchmarks import protocol
from fagtb import FAGTBClassifier, FAGTBRegressor, FagtbWarning, InputError, load_model
from fagtb.datasets import make_pricing
from fagtb.model.encoder import Encoder
from tests.real_data import data_file

TRAIN, FRESH = make_pricing(4000, 0), make_pricing(20_000, 1)
INPUTS = ["age", "region", "vehicle", "annual_km", "engine_kw", "penalty_points"]
X, Y, S = TRAIN[INPUTS], TRAIN.premium, TRAIN.sex
MEN = (FRESH.sex == "male").to_numpy()
LABELS = {
    "squared_error": "premium",
    "gamma": "premium",
    "poisson": "claims",
    "tweedie": "claim_cost",
}
POWERS = {"squared_error": 0, "poisson": 1, "tweedie": 1.5, "gamma": 2}


def fit(y=Y, exposure=None, **params):
    model = FAGTBRegressor(random_state=0, **params)
    return model.fit(X, y, sensitive_features=S, exposure=exposure)


def mean_gap(predicted):
    return abs(predicted[MEN].mean() - predicted[~MEN].mean()) / FRESH.premium.std()


def ks(predicted):
    return ks_2samp(predicted[MEN], predicted[~MEN]).statistic


@pytest.fixture(scope="module")
def plain():
    return fit(constraint=None)


@pytest.fixture(scope="module")
def priced():
    return fit(loss="gamma", min_ratio=0.9, lower_is_better=True, n_estimators=40)


@pytest.mark.parametrize("exposed", [False, True])
@pytest.mark.parametrize("loss", LABELS)
def test_plain_boosting_equals_lightgbm(loss, exposed):
    sizes = {"n_estimators": 20, "num_leaves": 12}
    y, exposure = TRAIN[LABELS[loss]], TRAIN.exposure if exposed else None
    ours = fit(y, exposure, constraint=None, loss=loss, **sizes)
    encode = Encoder(ours.features_).matrix
    theirs = LGBMRegressor(objective=loss.replace("squared_error", "l2"), **sizes, verbose=-1)
    theirs.set_params(n_jobs=1).fit(
        encode(X), y / exposure if exposed else y, exposure, categorical_feature=[1, 2]
    )
    assert_allclose(ours.predict(FRESH), theirs.predict(encode(FRESH)), rtol=1e-5)


def test_poissons_exposure_is_an_offset():
    sizes = {"n_estimators": 20, "num_leaves": 12}
    ours = fit(TRAIN.claims, TRAIN.exposure, constraint=None, loss="poisson", **sizes)
    encode, rate = Encoder(ours.features_).matrix, TRAIN.claims.sum() / TRAIN.exposure.sum()
    theirs = LGBMRegressor(objective="poisson", **sizes, n_jobs=1, verbose=-1).fit(
        encode(X),
        TRAIN.claims,
        init_score=np.log(rate * TRAIN.exposure),
        categorical_feature=[1, 2],
    )
    assert_allclose(ours.predict(FRESH), rate * theirs.predict(encode(FRESH)), rtol=1e-5)


@pytest.mark.parametrize("loss", LABELS)
def test_the_history_holds_the_deviance_explained(loss):
    y = TRAIN[LABELS[loss]]
    model = fit(y, constraint=None, loss=loss, n_estimators=15)
    expected = d2_tweedie_score(y, model.predict(X), power=POWERS[loss])
    assert model.history_["deviance_explained"][-1] == pytest.approx(expected)


def test_the_default_closes_the_gap_between_means_and_keeps_predicting(plain):
    model = fit()
    predicted = model.predict(FRESH)
    assert mean_gap(plain.predict(FRESH)) > 0.5
    assert 0.005 < mean_gap(predicted) < 0.08
    assert r2_score(FRESH.premium, predicted) > 0.5
    assert predicted.mean() == pytest.approx(Y.mean(), rel=0.02)
    assert model.goal_status_ == "met"
    assert plain.goal_status_ is None


def test_a_ks_goal_draws_the_distributions_together(plain):
    predicted = fit(max_ks=0.05).predict(FRESH)
    assert ks(plain.predict(FRESH)) > 0.25
    assert ks(predicted) < 0.1
    assert r2_score(FRESH.premium, predicted) > 0.5


def test_the_history_holds_the_ks_distance_of_scores_that_barely_vary():
    model = fit(constraint=None, n_estimators=5, learning_rate=0.001)
    predicted = model.predict(X)
    expected = ks_2samp(predicted[S == "male"], predicted[S != "male"]).statistic
    assert model.history_["ks_distance"][-1] == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize(
    ("goal", "least_r2", "most"), [("max_mean_gap", 0.030, 0.06), ("max_ks", 0.022, 0.075)]
)
def test_goals_hold_on_law_school_grades(goal, least_r2, most):
    """Its three inputs take few values, so scores tie, and they explain little."""
    data_file("law.csv")
    inputs, y, s = protocol.load_numeric("law")
    tested, predictions = [], []
    for seed in range(3):
        train, test = protocol.split(len(y), seed)
        model = FAGTBRegressor(**{goal: 0.05}, random_state=seed)
        model.fit(inputs.iloc[train], y[train], sensitive_features=s.iloc[train])
        assert model.goal_status_ == "met"
        tested.extend(test)
        predictions.extend(model.predict(inputs.iloc[test]))
    predicted, is_white = np.array(predictions), s.to_numpy()[tested] == "white"
    white, other = predicted[is_white], predicted[~is_white]
    gap = abs(white.mean() - other.mean()) / y[tested].std()
    assert (ks_2samp(white, other).statistic if goal == "max_ks" else gap) <= most
    assert r2_score(y[tested], predicted) >= least_r2


@pytest.mark.filterwarnings("ignore::fagtb.FagtbWarning")
@pytest.mark.parametrize("params", [{"constraint": None}, {"min_ratio": 0.9, "n_estimators": 30}])
def test_predictions_sum_to_the_claims_under_a_log_link(params):
    model = fit(TRAIN.claim_cost, TRAIN.exposure, loss="tweedie", **params)
    assert model.predict(X) @ TRAIN.exposure == pytest.approx(TRAIN.claim_cost.sum(), rel=1e-4)


def test_a_ratio_is_of_rates_when_exposure_differs_by_group():
    """Men are insured for half as long here, so their counts are the lower ones."""
    exposure = np.where(S == "male", 5.0, 10.0)
    claims = np.random.default_rng(0).poisson(exposure * Y / 2000)
    model = fit(claims, exposure, loss="poisson", min_ratio=0.9)
    predicted = model.predict(FRESH)
    assert 0.88 < predicted[~MEN].mean() / predicted[MEN].mean() < 0.95
    assert model.predict(X) @ exposure == pytest.approx(claims.sum(), rel=0.02)


def test_the_adversary_alone_narrows_the_gap_as_its_weight_grows(plain):
    fits = (fit(adversary_weight=weight, n_estimators=60) for weight in (1, 10))
    light, heavy = (ks(model.predict(FRESH)) for model in fits)
    assert heavy < 0.6 * light < 0.6 * ks(plain.predict(FRESH))


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e10)])
def test_the_labels_unit_does_not_matter(factor, offset):
    usual, other = (fit(y, n_estimators=15).predict(X) for y in (Y, factor * Y + offset))
    assert_allclose((other - offset) / factor, usual, rtol=0.01)


def test_a_goal_that_only_shrinking_can_meet_is_trivial():
    rng = np.random.default_rng(0)
    group = rng.random(3000) < 0.5
    y = group + rng.normal(0, 0.5, 3000)
    with pytest.warns(FagtbWarning, match="fair only trivially.*shrunk toward the mean"):
        model = FAGTBRegressor(random_state=0).fit(group[:, None], y, sensitive_features=group)
    assert model.goal_status_ == "trivial"


def test_a_missed_goal_is_named():
    with pytest.warns(FagtbWarning, match=r"reached 0\.\d+ against max_ks=0.0"):
        assert fit(max_ks=0, n_estimators=4, learning_rate=0.5).goal_status_ == "missed"


@pytest.mark.parametrize("learner", ["cart", Ridge(), KNeighborsRegressor(40)])
def test_other_learners_and_line_search(learner):
    numbers = X.select_dtypes("number")[:1000]
    model = FAGTBRegressor(
        loss="gamma", max_mean_gap=0.3, weak_learner=learner, line_search=True, n_estimators=12
    )
    numbers = (numbers - numbers.mean()) / numbers.std()
    model.fit(numbers, Y[:1000], sensitive_features=S[:1000])
    assert model.score(numbers, Y[:1000]) > 0.25


def test_monotone_constraints_hold():
    model = fit(monotone_constraints={"engine_kw": 1}, n_estimators=30)
    assert (model.predict(X.assign(engine_kw=X.engine_kw + 20)) >= model.predict(X)).all()


def with_value(column, value):
    return column.astype(object).where(column.index != 7, value)


@pytest.mark.parametrize(
    ("params", "y", "exposure", "message"),
    [
        ({"loss": "poisson"}, with_value(Y, -1), None, 'y is -1 at row 7, but loss="poisson"'),
        ({"loss": "tweedie"}, -Y, None, r"at row 0 \(and 3,999 more\)"),
        ({"loss": "gamma"}, with_value(Y, 0), None, "y is 0 at row 7.*above zero"),
        ({"loss": "poisson"}, 0 * Y, None, "y is 0 in every row"),
        ({"min_ratio": 0.9}, with_value(Y, -5), None, "min_ratio takes no negative label"),
        ({}, with_value(Y, None), None, "y is missing"),
        ({}, with_value(Y, "high"), None, "y must hold numbers"),
        ({}, with_value(Y, 1e200), None, "under 1e150"),
        ({}, Y, with_value(TRAIN.exposure, 0), "exposure is 0 at row 7"),
        ({}, Y, with_value(TRAIN.exposure, -1), "exposure is -1 at row 7"),
        ({}, Y, with_value(TRAIN.exposure, None), "exposure is missing at row 7"),
        ({}, Y, [1, 2], "X has 4000 rows, but exposure"),
        ({"max_ks": 0.1, "min_ratio": 0.9}, Y, None, "one goal, not min_ratio and max_ks"),
        ({"constraint": None, "max_ks": 0.1}, Y, None, "max_ks does not apply"),
        ({"constraint": "equalized_odds"}, Y, None, "constraint="),
        ({"loss": "huber"}, Y, None, "loss="),
    ],
)
def test_bad_input_is_named(params, y, exposure, message):
    with pytest.raises(InputError, match=message):
        fit(y, exposure, **params)


def test_reasons_go_to_those_who_pay_more_and_contributions_sum_to_the_logarithm(priced):
    explained, predicted = priced.explain(X[:200]), priced.predict(X[:200])
    parts = explained.filter(like="contribution:")
    assert_allclose(np.exp(parts.sum(axis=1) + explained.base_value), predicted)
    assert priced.task_.typical == pytest.approx(priced.predict(X).mean(), rel=1e-5)
    has_reason = explained.reason_1.fillna("") != ""
    assert_array_equal(has_reason, predicted > priced.task_.typical)
    assert all(
        parts.loc[at, f"contribution:{name}"] > 0
        for at, name in explained.reason_1[has_reason].items()
    )


def test_a_saved_or_pickled_model_is_the_same_model(priced, plain, tmp_path):
    for model in (priced, plain):
        model.save(path := tmp_path / "model.fagtb")
        for again in (FAGTBRegressor.load(path), pickle.loads(pickle.dumps(model))):
            assert again.get_params() == model.get_params()
            assert (again.goal_status_, again.history_) == (model.goal_status_, model.history_)
            assert again.explain(X[:20]).equals(model.explain(X[:20]))
        served = load_model(path)
        assert_allclose(served.predict(FRESH), model.predict(FRESH), rtol=1e-12)
        assert served.explain(X[:20]).reason_1.equals(model.explain(X[:20]).reason_1)


def test_each_estimator_refuses_the_others_file(priced, tmp_path):
    priced.save(tmp_path / "price.fagtb")
    FAGTBClassifier(None, n_estimators=2).fit(X, Y.median() < Y).save(tmp_path / "class.fagtb")
    with pytest.raises(InputError, match=r"use FAGTBRegressor\.load"):
        FAGTBClassifier.load(tmp_path / "price.fagtb")
    with pytest.raises(InputError, match=r"use FAGTBClassifier\.load"):
        FAGTBRegressor.load(tmp_path / "class.fagtb")


def test_routing_hands_each_fold_its_groups_and_exposure():
    model, y, exposure = FAGTBRegressor(n_estimators=10, random_state=0), Y, TRAIN.exposure
    train, test = next(KFold(2).split(X))
    with sklearn.config_context(enable_metadata_routing=True):
        routed = {"sensitive_features": S, "exposure": exposure}
        found = cross_validate(model, X, y * exposure, cv=[(train, test)], params=routed)
    model.fit(X.iloc[train], y[train], sensitive_features=S[train], sample_weight=exposure[train])
    expected = r2_score(y[test], model.predict(X.iloc[test]), sample_weight=exposure[test])
    assert found["test_score"] == pytest.approx([expected], rel=1e-3)
