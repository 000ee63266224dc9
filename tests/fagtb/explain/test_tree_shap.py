import tracemalloc
from itertools import combinations
from math import comb

import lightgbm
import numpy as np
import pytest

from fagtb.explain.tree_shap import TreeShap
from tests.support.trees import ensemble_of, from_lightgbm, leaf, random_model, split


def expected_score(ensemble, row, known):
    """The mean log-odds when only the `known` features are given, by walking every tree."""

    def visit(node):
        feature, left, right = ensemble.feature[node], ensemble.left[node], ensemble.right[node]
        if feature < 0:
            return ensemble.value[node]
        if feature not in known:
            both = ensemble.count[left] * visit(left) + ensemble.count[right] * visit(right)
            return both / ensemble.count[node]
        value = float(np.float32(row[feature])) if ensemble.float32_inputs else row[feature]
        if np.isnan(value):
            goes_left = ensemble.missing_left[node]
        elif ensemble.is_categorical[node]:
            goes_left = value in ensemble.left_categories(node)
        else:
            goes_left = value <= ensemble.threshold[node]
        return visit(left if goes_left else right)

    return ensemble.base_score + ensemble.gammas @ [visit(root) for root in ensemble.roots]


def shapley_values(ensemble, row):
    count = len(row)
    subsets = [frozenset(s) for size in range(count + 1) for s in combinations(range(count), size)]
    worth = {subset: expected_score(ensemble, row, subset) for subset in subsets}
    return [
        sum(
            (worth[s | {i}] - worth[s]) / (count * comb(count - 1, len(s)))
            for s in subsets
            if i not in s
        )
        for i in range(count)
    ]


@pytest.mark.parametrize("seed", range(6))
def test_contributions_are_the_shapley_values(seed):
    ensemble, _, rows = random_model(seed, depth=6, trees=4, float32_inputs=seed % 2 == 1)
    shap = TreeShap(ensemble, 4)
    contributions = shap.contributions(rows)
    expected = [shapley_values(ensemble, row) for row in rows[:8]]
    np.testing.assert_allclose(contributions[:8], expected, atol=1e-12)
    assert shap.base_value == pytest.approx(expected_score(ensemble, rows[0], ()))
    totals = shap.base_value + contributions.sum(axis=1)
    np.testing.assert_allclose(totals, ensemble.raw_scores(rows), atol=1e-12)


@pytest.fixture(scope="module")
def booster_and_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 25))
    X[:, 0] = random.integers(80, size=4000)
    y = np.sin(X[:, 0]) + X[:, 1:].sum(axis=1) / 3 + X[:, 2] * X[:, 3] > 0
    X[:, :5][random.random((4000, 5)) < 0.1] = np.nan
    settings = {"objective": "binary", "num_leaves": 150, "min_data_in_leaf": 3, "num_threads": 1}
    data = lightgbm.Dataset(X, y, categorical_feature=[0], params={"verbosity": -1})
    return lightgbm.train(settings | {"verbosity": -1}, data, 15), X


@pytest.mark.slow
def test_contributions_equal_lightgbms_own(booster_and_rows):
    booster, X = booster_and_rows
    rows = X[:300].copy()
    rows[::3, 7] = np.nan
    theirs = booster.predict(rows, pred_contrib=True, num_threads=1)
    shap = TreeShap(from_lightgbm(booster), X.shape[1])
    np.testing.assert_allclose(shap.contributions(rows), theirs[:, :-1], rtol=0, atol=1e-11)
    assert shap.base_value == pytest.approx(theirs[0, -1], abs=1e-11)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_rows(booster_and_rows):
    booster, X = booster_and_rows
    shap = TreeShap(from_lightgbm(booster), X.shape[1])
    peaks = []
    for rows in (200, 1600):
        tracemalloc.start()
        shap.contributions(X[:rows])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize("trees", [[], [leaf(0.5)]])
def test_an_ensemble_without_splits_has_only_a_base_value(trees):
    shap = TreeShap(ensemble_of(trees, base_score=1.0), 2)
    assert shap.base_value == 1 + len(trees) / 2
    assert shap.contributions(np.ones((3, 2))).tolist() == [[0, 0]] * 3


def test_a_leaf_that_no_training_row_reached():
    inner = split(1, 0.0, leaf(3.0, count=0), leaf(1.0, count=4))
    ensemble = ensemble_of([split(0, 0.0, inner, leaf(-1.0, count=6))])
    rows = np.array([[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0]])
    expected = [shapley_values(ensemble, row) for row in rows]
    np.testing.assert_allclose(TreeShap(ensemble, 2).contributions(rows), expected, atol=1e-12)
