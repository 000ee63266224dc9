import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fagtb import FAGTBClassifier, FAGTBRegressor
from fagtb.datasets import make_grouped

TABLE = make_grouped(900, 0)
X, Y, S = TABLE.select_dtypes(float), TABLE.label, TABLE.group


@pytest.mark.filterwarnings("ignore::fagtb.FagtbWarning")
@parametrize_with_checks([FAGTBClassifier(None), FAGTBRegressor(None)])
@pytest.mark.slow
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Without it, one check skips itself.
    check(estimator)


def small_model():
    return FAGTBClassifier(n_estimators=15, random_state=0)


@pytest.mark.parametrize("routing", [True, False])
@pytest.mark.slow
def test_each_fold_of_a_pipeline_gets_its_own_rows_groups(routing):
    pipeline = make_pipeline(StandardScaler(), small_model())
    folds = list(KFold(2, shuffle=True, random_state=0).split(X))
    name = "sensitive_features" if routing else "fagtbclassifier__sensitive_features"
    with sklearn.config_context(enable_metadata_routing=routing):
        fitted = cross_validate(pipeline, X, Y, cv=folds, params={name: S}, return_estimator=True)
    for (train, _), found in zip(folds, fitted["estimator"], strict=True):
        scaler = StandardScaler().fit(X.iloc[train])
        direct = small_model().fit(
            scaler.transform(X.iloc[train]), Y[train], sensitive_features=S[train]
        )
        assert_array_equal(found.predict_proba(X), direct.predict_proba(scaler.transform(X)))


def test_grid_search_routes_groups_and_weights():
    weights = np.random.default_rng(0).uniform(0.5, 2, len(Y))
    with sklearn.config_context(enable_metadata_routing=True):
        model = small_model().set_fit_request(sensitive_features=True, sample_weight=True)
        model.set_score_request(sample_weight=False)
        search = GridSearchCV(
            model, {"min_ratio": np.array([0.5, 0.95])}, cv=2, error_score="raise"
        )
        search.fit(X, Y, sensitive_features=S, sample_weight=weights)
    direct = clone(search.best_estimator_).fit(X, Y, sensitive_features=S, sample_weight=weights)
    assert_array_equal(search.predict_proba(X), direct.predict_proba(X))
    assert len(set(search.cv_results_["mean_test_score"])) == 2
