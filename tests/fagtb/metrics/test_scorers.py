from types import SimpleNamespace

import fairlearn.metrics
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fagtb import FagtbWarning, InputError, equal_opportunity_score, p_percent_score
from fagtb.metrics.scorers import bootstrap_means, mean_difference

GUIDE = pd.DataFrame({"x1": [1, 0, 1, 0, 1, 0, 1, 1], "x2": [0, 0, 0, 0, 0, 1, 1, 1]})


def predicting(labels):
    return SimpleNamespace(predict=lambda _: np.array(labels))


def test_the_guides_p_percent_score():
    model = LogisticRegression().fit(GUIDE, [1, 1, 1, 0, 1, 0, 0, 0])
    with pytest.warns(RuntimeWarning, match="x2=1 has no positive prediction"):
        assert p_percent_score(sensitive_column="x2")(model, GUIDE) == 0


def test_the_guides_equal_opportunity_scores():
    y, score = pd.Series([1, 1, 1, 0, 1, 0, 0, 1]), equal_opportunity_score(sensitive_column="x2")
    assert score(predicting([1, 0, 1, 0, 1, 0, 1, 1]), GUIDE, y) == 0.75
    assert score(predicting([1, 0, 1, 0, 1, 0, 0, 1]), GUIDE, y) == 0.75
    with pytest.warns(FagtbWarning):
        assert score(predicting([1, 0, 1, 0, 1, 0, 0, 0]), GUIDE, y) == 0.0


@pytest.mark.parametrize("column", ["race", 1, ["sex", "race"]])
def test_scores_equal_fairlearns_for_any_groups_and_labels(column):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"sex": random.integers(2, size=500), "race": random.choice([*"abc"], 500)})
    truth, predicted = random.choice(["yes", "no"], (2, 500))
    groups = X["race" if column == 1 else column]
    pair = truth == "yes", predicted == "yes"
    table = X.to_numpy() if column == 1 else X
    assert p_percent_score(column, "yes")(predicting(predicted), table) == pytest.approx(
        fairlearn.metrics.demographic_parity_ratio(*pair, sensitive_features=groups)
    )
    score = equal_opportunity_score(column, "yes")(predicting(predicted), table, truth)
    assert score == pytest.approx(
        fairlearn.metrics.equal_opportunity_ratio(*pair, sensitive_features=groups)
    )


def test_an_undefined_score_is_zero_with_its_cause():
    everyone = predicting([1] * 8)
    with pytest.warns(FagtbWarning, match="x2=1 has no positive true label"):
        assert equal_opportunity_score("x2")(everyone, GUIDE, 1 - GUIDE["x2"]) == 0
    with pytest.warns(FagtbWarning, match="fewer than two groups"):
        assert p_percent_score("x2")(everyone, GUIDE.assign(x2=0)) == 0


def test_bad_input_is_named():
    model = LogisticRegression().fit(GUIDE, ["yes", "no"] * 4)
    with pytest.raises(InputError, match="positive_target 1 is not one of"):
        p_percent_score("x2")(model, GUIDE)
    with pytest.raises(InputError, match="'x3' is not in the table"):
        p_percent_score("x3", "yes")(model, GUIDE)
    with pytest.raises(InputError, match="continuous"):
        p_percent_score("x2", "yes")(model, GUIDE.assign(x2=np.linspace(0, 1, 8)))
    with pytest.raises(InputError, match="needs y_true"):
        equal_opportunity_score("x2", "yes")(model, GUIDE)
    with pytest.raises(InputError, match="selector"):
        mean_difference([1.0, 2.0], [True, True])


def test_the_regression_measure_and_its_bootstrap():
    assert mean_difference([1.0, 3.0, 7.0, 9.0], [1, 1, 0, 0]) == 6
    selector = np.arange(1000) < 400
    predictions = np.random.default_rng(0).normal(size=1000) * 2 - selector
    for k, sizes in ((25, [25, 25]), (None, [400, 600])):
        differences = bootstrap_means(predictions, selector, k=k, random_state=0)
        error = np.sqrt(sum(4 / size for size in sizes))
        assert differences.shape == (2500,)
        assert differences.std() == pytest.approx(error, rel=0.1)
        assert -differences.mean() == pytest.approx(
            mean_difference(predictions, selector), abs=0.04
        )
