import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.linear_model import LogisticRegression

from fagtb import FAGTBClassifier, InputError, fairness_report
from fagtb.plots import FrontierDisplay, GroupRateDisplay, ScoreDisplay, TrainingCurveDisplay
from tests.reports import report_of

matplotlib.use("agg")

RNG = np.random.default_rng(0)
GROUPS = RNG.choice(["_a", r"$\b or $c"], 400)
X = RNG.normal(size=(400, 2)) + (GROUPS == "_a")[:, None]
Y = np.where(X.sum(axis=1) + RNG.normal(size=400) > 1, "hire", "reject")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def model():
    model = FAGTBClassifier(constraint=None, n_estimators=8, pos_label="hire", n_jobs=1)
    return model.fit(X, Y, sensitive_features=GROUPS)


def test_training_curves_are_the_history(model):
    accuracy, p_rule = TrainingCurveDisplay.from_estimator(model).ax_.lines
    assert accuracy.get_ydata().tolist() == model.history_["accuracy"]
    assert p_rule.get_label() == "p-rule"


@pytest.mark.parametrize(
    ("metric", "expected"),
    [("p_rule", [[0.9, 0.8], [0.4, 0.9]]), ("fpr_difference", [[0.4, 0.9]])],
)
def test_the_frontier_joins_the_models_that_none_beats(metric, expected):
    def report(*values):
        figures = ({"value": value, "low": value - 0.1, "high": value + 0.1} for value in values)
        return {"metrics": dict(zip((metric, "accuracy"), figures, strict=True))}

    reports = {"plain": report(0.4, 0.9), "beaten": report(0.6, 0.7), "fair": report(0.9, 0.8)}
    ax = FrontierDisplay.from_reports(reports, metric=metric).ax_
    assert ax.lines[0].get_xydata().tolist() == expected
    assert [text.get_text() for text in ax.texts] == list(reports)


def test_a_frontier_of_any_classifiers(model):
    models = {"trees": model, "linear": LogisticRegression().fit(X, Y)}
    display = FrontierDisplay.from_estimators(
        models, X, Y, sensitive_features=GROUPS, pos_label="hire"
    )
    accuracies = [text.xy[1] for text in display.ax_.texts]
    assert accuracies == pytest.approx([each.score(X, Y) for each in models.values()])


def test_scores_are_those_of_the_positive_label_and_names_stay_text(model):
    display = ScoreDisplay.from_estimator(model, X, sensitive_features=GROUPS)
    display.figure_.canvas.draw()
    scores = model.predict_proba(X[GROUPS == "_a"])[:, 0]
    expected = np.histogram(scores, 20, (0, 1))[0] / len(scores)
    assert display.ax_.patches[-1].get_data().values == pytest.approx(expected)
    assert display.ax_.get_legend().get_texts()[1].get_text() == "_a"


def test_rates_are_drawn_with_their_intervals_on_the_given_axes(model):
    _, ax = pyplot.subplots()
    display = GroupRateDisplay.from_estimator(
        model, X, Y, sensitive_features=GROUPS, rates=["fpr", "fnr"], ax=ax
    )
    report = fairness_report(
        model.predict(X), sensitive_features=GROUPS, y_true=Y, pos_label="hire"
    )
    fnr = report["groups"][1]["fnr"]
    points, _, (bars,) = ax.containers[1]
    assert display.ax_ is ax
    assert points.get_xdata()[1] == fnr["value"]
    assert bars.get_segments()[1][:, 0] == pytest.approx([fnr["low"], fnr["high"]])


def test_an_undefined_rate_has_no_mark():
    report = report_of({"a": (30, 100), "b": (1, 1), "c": (60, 100)}, min_share=0.1)
    points = GroupRateDisplay.from_report(report, rates="impact_ratio").ax_.lines[0]
    np.testing.assert_array_equal(np.asarray(points.get_xdata(), float), [0.5, np.nan, 1])


def test_bad_input_names_its_cause():
    report = report_of({"a": (3, 10), "b": (5, 10)})
    with pytest.raises(InputError, match="'recall' cannot be drawn"):
        GroupRateDisplay.from_report(report, rates=["recall"])
    with pytest.raises(InputError, match="'m' has no accuracy: no decision has an outcome"):
        FrontierDisplay.from_reports({"m": report})
    with pytest.raises(InputError, match="fitted FAGTBClassifier"):
        TrainingCurveDisplay.from_estimator(FAGTBClassifier())


@pytest.mark.slow
def test_without_matplotlib_the_error_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; import fagtb.plots"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'fagtb[plot]'" in result.stderr
