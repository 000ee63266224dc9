import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import minimize
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from fagtb import (
    DemographicParityClassifier,
    EqualOpportunityClassifier,
    InputError,
    equal_opportunity_score,
    p_percent_score,
)
from tests.real_data import data_file


def biased(seed=0, rows=300):
    """Columns 0 and 1 are sensitive: a flag and a number."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 6))
    X[:, 0] = random.random(rows) < 0.4
    X[:, 2] += 1.5 * X[:, 0]
    X[:, 3] += X[:, 1] + 2
    return X, (X[:, 2] + 0.5 * X[:, 3] - X[:, 4] + random.logistic(size=rows) > 1.5).astype(int)


def covariances(margins, attributes, counted=slice(None)):
    return (
        margins[counted] @ (attributes - attributes.mean(axis=0))[counted] / len(margins[counted])
    )


def objective(theta, inputs, y, order, C):
    margins = inputs @ theta[1:] + theta[0]
    norm = np.linalg.norm(theta[1:], order) / C if order else 0
    return (np.logaddexp(0, margins) - y * margins).sum() + norm


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("limit", [0, 0.05, 10])
@pytest.mark.parametrize(("penalty", "order"), [("l1", 1), ("l2", 2), (None, None)])
@pytest.mark.parametrize("among_positives", [False, True])
@pytest.mark.slow
def test_the_solution_is_the_one_that_a_general_solver_finds(
    among_positives, penalty, order, limit, seed
):
    X, y = biased(seed)
    options = {"sensitive_cols": [0, 1], "penalty": penalty, "C": 0.2}
    model = (
        EqualOpportunityClassifier(limit, 1, **options)
        if among_positives
        else DemographicParityClassifier(limit, **options)
    ).fit(X, y)
    counted = y == 1 if among_positives else slice(None)

    def room(theta):
        found = covariances(X[:, 2:] @ theta[1:] + theta[0], X[:, :2], counted)
        return np.concatenate([limit - found, limit + found]) if limit else found

    # As a difference of two vectors that are not negative, the weights have a smooth l1 norm.
    def theta_of(parts):
        return parts[:5] - parts[5:]

    def smooth(parts):
        if order != 1:
            return objective(theta_of(parts), X[:, 2:], y, order, 0.2) / 300
        norm = parts[1:5].sum() + parts[6:].sum()
        return (objective(theta_of(parts), X[:, 2:], y, None, 0.2) + norm / 0.2) / 300

    general = minimize(
        smooth,
        np.repeat([0.1, 0.0], 5),
        method="SLSQP",
        bounds=[(0, None)] * 10,
        constraints={"type": "ineq" if limit else "eq", "fun": lambda parts: room(theta_of(parts))},
        options={"ftol": 1e-13, "maxiter": 500},
    )
    theta = np.concatenate([model.intercept_, model.coef_[0]])
    assert np.abs(covariances(model.decision_function(X), X[:, :2], counted)).max() <= limit + 1e-9
    assert objective(theta, X[:, 2:], y, order, 0.2) / 300 == pytest.approx(general.fun, abs=1e-8)
    np.testing.assert_allclose(theta, theta_of(general.x), atol=1e-3)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_without_a_bound_or_a_penalty_it_is_logistic_regression(fit_intercept):
    X, y = biased()
    ours = DemographicParityClassifier(None, penalty=None, fit_intercept=fit_intercept).fit(X, y)
    theirs = LogisticRegression(C=np.inf, tol=1e-10, fit_intercept=fit_intercept).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    np.testing.assert_array_equal(ours.estimators_[0].coef_, ours.coef_)


@pytest.mark.parametrize(
    ("multi_class", "wrapper"), [("ovr", OneVsRestClassifier), ("ovo", OneVsOneClassifier)]
)
def test_more_classes_are_handled_as_scikit_learns_wrappers_do(multi_class, wrapper):
    X, _ = biased()
    y = np.digitize(X[:, 2] + X[:, 4] + np.random.default_rng(0).normal(size=300), [0, 1.5])
    ours = DemographicParityClassifier(0.1, [0], multi_class=multi_class, n_jobs=2).fit(X, y)
    theirs = wrapper(DemographicParityClassifier(0.1, [0])).fit(X, y)
    np.testing.assert_allclose(ours.coef_, [m.coef_[0] for m in theirs.estimators_], atol=1e-4)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


def test_awkward_columns_do_not_change_the_fit():
    X, y = biased()
    model = DemographicParityClassifier(0.05, [0], penalty=None)
    expected = model.fit(X, y).predict_proba(X)
    awkward = np.column_stack(
        [X * [1, 1e-8, 1, 1e8, 1, 1] + [0, 0, 1e7, 0, 0, 0], X[:, 4], [0.1] * 300]
    )
    for given in (awkward, sparse.csr_array(X)):
        np.testing.assert_allclose(model.fit(given, y).predict_proba(given), expected, atol=1e-5)


def test_separable_rows_get_finite_coefficients():
    X, _ = biased()
    model = DemographicParityClassifier(None, penalty=None).fit(X, X[:, 4] > 0)
    assert model.score(X, X[:, 4] > 0) == 1
    assert np.isfinite(model.coef_).all()


def test_labels_may_be_text_and_the_positive_one_may_sort_first():
    X, y = biased()
    expected = EqualOpportunityClassifier(0.01, 1, [0]).fit(X, y).predict(X)
    for negative, positive, target in (("no", "yes", "yes"), ("no", "yes", True), ("b", "a", "a")):
        model = EqualOpportunityClassifier(0.01, target, [0]).fit(
            X, np.where(y, positive, negative)
        )
        np.testing.assert_array_equal(model.predict(X) == positive, expected)


def test_groups_may_be_text_in_a_column_or_given_apart():
    X, y = biased()
    expected = DemographicParityClassifier(0.02, [0]).fit(X, y).coef_
    sex, table = np.where(X[:, 0], "F", "M"), pd.DataFrame(X[:, 1:], columns=[*"abcde"])
    in_table = DemographicParityClassifier(0.02, "sex").fit(table.assign(sex=sex), y)
    apart = DemographicParityClassifier(0.02).fit(table, y, sensitive_features=sex)
    np.testing.assert_allclose([in_table.coef_, apart.coef_], [expected, expected], atol=1e-6)


def test_a_bound_of_zero_equalises_every_known_groups_mean():
    X, y = biased()
    groups = np.array(["a", "b", "c", None])[np.digitize(X[:, 2], [0, 1, 2.5])]
    for model, counted in (
        (DemographicParityClassifier(0), y >= 0),
        (EqualOpportunityClassifier(0, 1, center_on="positives"), y == 1),
    ):
        margins = model.fit(X, y, sensitive_features=groups).decision_function(X)
        assert np.ptp([margins[counted & (groups == group)].mean() for group in "abc"]) < 1e-8
        assert margins.std() > 0.3


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (DemographicParityClassifier(0.1), "needs sensitive_cols"),
        (DemographicParityClassifier(0.1, "sx"), "'sx' is not in the table; did you mean 'sex'"),
        (DemographicParityClassifier(-1, "sex"), "covariance_threshold"),
        (DemographicParityClassifier(0.1, "sex", penalty="l3"), "penalty"),
        (DemographicParityClassifier(0.1, "sex", C=0), "C"),
        (EqualOpportunityClassifier(0.1, "yes", "sex"), "positive_target 'yes' is not one of"),
    ],
)
def test_bad_settings_are_named(model, message):
    X, y = biased()
    with pytest.raises(InputError, match=message):
        model.fit(pd.DataFrame(X, columns=["sex", *"abcde"]), y)


def test_too_few_steps_warn_and_still_keep_the_bound():
    X, y = biased()
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        model = DemographicParityClassifier(0.05, [0], max_iter=1).fit(X, y)
    assert abs(covariances(model.decision_function(X), X[:, 0])) <= 0.05


@pytest.mark.parametrize(
    "model",
    [
        DemographicParityClassifier(sensitive_cols="lstat", covariance_threshold=0.5),
        EqualOpportunityClassifier(
            sensitive_cols="lstat", covariance_threshold=0.5, positive_target=True
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:lstat=true has no positive prediction")
@pytest.mark.slow
def test_the_guides_grid_search(model):
    table = pd.read_csv(data_file("boston.csv"))
    y = table.pop("medv")
    table["lstat"] = table["lstat"] > table["lstat"].median()
    search = GridSearchCV(
        model,
        {"estimator__covariance_threshold": np.linspace(0.01, 1.0, 3)},
        cv=3,
        refit="accuracy_score",
        return_train_score=True,
        error_score="raise",
        scoring={
            "p_percent_score": p_percent_score("lstat"),
            "equal_opportunity_score": equal_opportunity_score("lstat"),
            "accuracy_score": make_scorer(accuracy_score),
        },
    ).fit(table, y > y.median())
    results = pd.DataFrame(search.cv_results_).set_index("param_estimator__covariance_threshold")
    strict, _, loose = results.to_dict("records")
    assert strict["mean_train_p_percent_score"] > loose["mean_train_p_percent_score"]
    assert search.best_estimator_.covariance_threshold in search.best_params_.values()
    assert strict["mean_train_accuracy_score"] < loose["mean_train_accuracy_score"]


def test_metadata_routing_gives_each_fit_its_own_groups():
    X, y = biased()
    pipeline = make_pipeline(StandardScaler(), DemographicParityClassifier(0))
    with config_context(enable_metadata_routing=True):
        options = {"cv": 2, "return_estimator": True, "return_indices": True}
        folds = cross_validate(pipeline, X, y, params={"sensitive_features": X[:, 0]}, **options)
    for model, rows in zip(folds["estimator"], folds["indices"]["train"], strict=True):
        assert abs(covariances(model.decision_function(X[rows]), X[rows, 0])) < 1e-9


@pytest.mark.slow
def test_it_solves_all_of_adult():
    table = pd.read_csv(data_file("adult.csv"))
    y, male = table.pop("income") == ">50K", table.pop("sex") == "Male"
    X = np.column_stack([male, StandardScaler().fit_transform(pd.get_dummies(table))])
    model = DemographicParityClassifier(0.1, [0]).fit(X, y)
    assert covariances(model.decision_function(X), X[:, 0]) == pytest.approx(0.1, abs=1e-8)
    assert model.score(X, y) > 0.83
    assert p_percent_score(0)(model, X) > 0.55


@pytest.mark.parametrize(
    "model",
    [
        DemographicParityClassifier(1.0, [0], train_sensitive_cols=True),
        EqualOpportunityClassifier(1.0, 1, [0], train_sensitive_cols=True),
    ],
)
@pytest.mark.slow
def test_they_pass_scikit_learns_checks(model):
    results = check_estimator(model, on_fail=None, on_skip=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
