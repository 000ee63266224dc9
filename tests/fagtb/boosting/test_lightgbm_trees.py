"""With no constraint, the model is LightGBM's."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose

from fagtb import FAGTBClassifier
from fagtb.datasets import make_grouped
from fagtb.model.encoder import Encoder


def with_gaps(rows, seed, columns):
    table = make_grouped(rows, seed, n_categories=40).drop(columns="group")
    for offset, column in enumerate(columns):
        table.loc[offset::7, column] = None
    return table.drop(columns="label"), table.label


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_depth": 3, "learning_rate": 0.3},
        {"class_weight": "balanced"},
        {"class_weight": {0: 1, 1: 4}},
        {"monotone_constraints": [1, 0, -1, 0, 0, 0, 0, 0, 0]},
        {"weighted": True},
    ],
)
@pytest.mark.slow
def test_plain_boosting_equals_lightgbm(settings):
    X, y = with_gaps(3000, 0, ["skill_0", "district"])
    settings = {"n_estimators": 25, "num_leaves": 12, **settings}
    weights = (
        np.random.default_rng(0).integers(1, 4, len(y)) if settings.pop("weighted", 0) else None
    )
    ours = FAGTBClassifier(None, **settings).fit(X, y, sample_weight=weights)
    theirs = LGBMClassifier(**settings, n_jobs=1, verbose=-1).fit(
        Encoder(ours.features_).matrix(X), y, sample_weight=weights, categorical_feature=[8]
    )
    # skill_1 had no missing values in training, which LightGBM routes in another way.
    fresh, _ = with_gaps(2000, 1, ["skill_0", "district", "skill_1"])
    expected = theirs.predict_proba(Encoder(ours.features_).matrix(fresh))
    assert ours.ensemble_.is_categorical.any()
    assert_allclose(ours.predict_proba(fresh), expected, atol=1e-6)


@pytest.mark.parametrize("weak_learner", [None, "cart"])
def test_missing_values_get_a_branch_of_their_own(weak_learner):
    X = pd.DataFrame({"a:b": np.repeat([1, 2, 8, 9, np.nan, np.nan], 50)})
    y = np.repeat([0, 0, 1, 1, 0, 0], 50)
    model = FAGTBClassifier(None, weak_learner=weak_learner, n_estimators=20).fit(X, y)
    assert model.score(X, y) == 1


def test_whole_numbers_beyond_float32_are_told_apart():
    X, y = np.repeat([[16777216], [16777217]], 50, axis=0), np.repeat([0, 1], 50)
    assert FAGTBClassifier(None, n_estimators=5).fit(X, y).score(X, y) == 1


def test_node_counts_add_up():
    X, y = with_gaps(1000, 0, ["skill_0"])
    trees = FAGTBClassifier(None, n_estimators=10).fit(X, y).ensemble_
    splits = trees.feature >= 0
    assert (trees.count[trees.roots] == 1000).all()
    assert (
        trees.count[splits] == (trees.count[trees.left] + trees.count[trees.right])[splits]
    ).all()


def test_rounds_without_a_split_still_count():
    X, y = with_gaps(100, 0, [])
    with pytest.warns(UserWarning, match="same decision"):
        model = FAGTBClassifier(None, n_estimators=4, min_samples_leaf=90).fit(X, y)
    assert model.n_estimators_ == 4
    assert_allclose(model.predict_proba(X)[:, 1], y.mean())
