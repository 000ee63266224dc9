"""Inside scikit-learn's wrappers, our estimators convert to the same results or not at all."""

import numpy as np
import onnxruntime
import pytest
from skl2onnx import to_onnx
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fagtb import DemographicParityClassifier, FAGTBClassifier, InformationFilter, InputError

RANDOM = np.random.default_rng(0)
X = (3 * RANDOM.normal(size=(300, 3))).astype(np.float32)
ODDS = X[:, 0] + X[:, 2] + 3 * RANDOM.normal(size=300)
TWO, THREE = np.digitize(ODDS, [0]), np.digitize(ODDS, [-2, 2])
LINEAR = DemographicParityClassifier(0.1, [1])
TREES = FAGTBClassifier(
    None, n_estimators=3, learning_rate=0.5, threshold=0.35, n_jobs=1, random_state=0
)


def calibrated(model, **options):
    return CalibratedClassifierCV(model, cv=2, **options)


def searched(model):
    return GridSearchCV(make_pipeline(StandardScaler(), model), {}, cv=2)


def voting(model, how):
    return VotingClassifier(
        [("a", model), ("b", clone(model))], voting=how, flatten_transform=False
    )


def stacked(model, **options):
    return StackingClassifier([("ours", model)], cv=2, **options)


def bagged(model):
    return BaggingClassifier(model, 2, random_state=0)


def assert_same(model, y, rows=X):
    graph = to_onnx(model.fit(rows, y), rows[:1], options={"zipmap": False})
    labels, scores = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": rows})
    np.testing.assert_allclose(scores, model.predict_proba(rows), rtol=0, atol=1e-6)
    assert labels.tolist() == model.predict(rows).tolist()


WRAPPERS = {
    "calibrated": calibrated,
    "calibrated search": lambda model: calibrated(searched(model)),
    "search of a calibrator": lambda model: searched(calibrated(model)),
    "calibrated bag": lambda model: calibrated(bagged(model)),
    "vote": lambda model: voting(model, "soft"),
    "stack": lambda model: stacked(model, passthrough=True),
    "one against the rest": OneVsRestClassifier,
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize(
    ("model", "y"), [(LINEAR, TWO), (LINEAR, THREE), (TREES, TWO)], ids=["two", "three", "trees"]
)
@pytest.mark.slow
def test_the_graph_gives_the_wrapper_s_results(wrapper, model, y):
    assert_same(WRAPPERS[wrapper](clone(model)), y)


def test_the_filter_does_not_round_whole_numbers():
    pipeline = make_pipeline(InformationFilter(1), clone(LINEAR))
    assert_same(pipeline, TWO, X.astype(np.int64))


def test_raw_scores_are_the_log_odds():
    model = clone(LINEAR).fit(X, TWO)
    graph = to_onnx(model, X[:1], options={"zipmap": False, "raw_scores": True})
    _, scores = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": X})
    np.testing.assert_allclose(scores[:, 1], model.decision_function(X), atol=1e-6)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (calibrated(LINEAR, method="isotonic"), "not exact"),
        (calibrated(make_pipeline(InformationFilter(1), LogisticRegression())), "log-odds"),
        (calibrated(bagged(make_pipeline(LINEAR))), "log-odds"),
        (stacked(LINEAR, stack_method="decision_function"), "stack_method"),
        (stacked(LogisticRegression(), final_estimator=TREES), "final estimator's threshold"),
        (voting(TREES, "hard"), "hard vote"),
        (TunedThresholdClassifierCV(LINEAR, cv=2), "best_threshold_"),
        (
            AdaBoostClassifier(DemographicParityClassifier(None, penalty=None), n_estimators=2),
            "two classes",
        ),
        (OneVsOneClassifier(LINEAR), "other scores"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.slow
def test_a_wrapper_that_would_give_other_results_is_refused(model, cause):
    fitted = clone(model).fit(X, TWO)
    with pytest.raises(InputError, match=cause):
        to_onnx(fitted, X[:1])


@pytest.mark.parametrize("wrapper", ["calibrated", "calibrated search", "stack"])
def test_scores_are_never_given_as_whole_numbers(wrapper):
    fitted = WRAPPERS[wrapper](LINEAR).fit(X, TWO)
    with pytest.raises(InputError, match="declare these as floats"):
        to_onnx(fitted, X[:1].astype(np.int64))
