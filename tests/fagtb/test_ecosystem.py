"""Our estimators in the hands of SHAP and of scikit-learn's metadata routing."""

import numpy as np
import pytest
import sklearn
from sklearn.model_selection import cross_validate

from fagtb import DemographicParityClassifier, FAGTBClassifier
from fagtb.datasets import make_lending

TABLE = make_lending(300, random_state=0)
NUMBERS = ["income", "debt_ratio", "credit_score"]
TREES = {"constraint": None, "n_estimators": 5, "learning_rate": 0.5, "n_jobs": 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "columns"),
    [
        (FAGTBClassifier(sensitive_cols="sex", **TREES), [*NUMBERS, "region", "sex"]),
        (DemographicParityClassifier(0.05, "sex"), [*NUMBERS, "sex"]),
    ],
    ids=["trees", "linear"],
)
def test_shap_explains_a_model_fitted_on_a_frame(model, columns):
    import shap

    X = TABLE[columns]
    model.fit(X, TABLE["approved"])
    explainer = shap.KernelExplainer(model.predict_proba, X[:10])
    values = explainer.shap_values(X[10:13], silent=True)
    totals = values.sum(axis=1) + explainer.expected_value
    np.testing.assert_allclose(totals, model.predict_proba(X[10:13]), atol=1e-9)
    assert abs(values[:, :-1]).max() > 0.01
    assert abs(values[:, -1]).max() < 1e-9
    assert list(model.feature_names_in_) == columns
    if hasattr(model, "coef_"):
        inputs = X.iloc[:10, model.input_col_idx_]
        explained = shap.LinearExplainer(model, inputs)(inputs)
        log_odds = explained.values.sum(axis=1) + explained.base_values
        np.testing.assert_allclose(log_odds, model.decision_function(X[:10]))


@pytest.mark.parametrize(
    ("base", "params"),
    [(FAGTBClassifier, TREES), (DemographicParityClassifier, {"covariance_threshold": 0.05})],
)
def test_groups_are_routed_to_a_subclass_whose_fit_has_no_progress(base, params):
    class Subclass(base):
        def fit(self, X, y, sensitive_features=None):
            self.groups_seen_ = len(sensitive_features)
            return super().fit(X, y, sensitive_features=sensitive_features)

    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_validate(
            Subclass(**params),
            TABLE[NUMBERS],
            TABLE["approved"],
            cv=2,
            params={"sensitive_features": TABLE["sex"]},
            return_estimator=True,
        )
    assert [model.groups_seen_ for model in found["estimator"]] == [150, 150]
