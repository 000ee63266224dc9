import json
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from scipy.special import expit

from fagtb import FAGTBClassifier, FagtbWarning, InputError
from fagtb.export.graph import ensemble_to_onnx
from fagtb.model.encoder import Encoder
from fagtb.model.features import Feature
from fagtb.scoring.session import OnnxSession
from tests.support.trees import ensemble_of, leaf, random_model, split


def run_plainly(graph, table):
    """Score with onnxruntime alone, as docs/onnx.md tells users to."""
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    feed = {
        given.name: table[[given.name]].to_numpy(float)
        if given.type == "tensor(double)"
        else table[[given.name]].fillna("").to_numpy(object)
        for given in session.get_inputs()
    }
    return session.run(None, feed)[0][:, 0]


def plain_model(table, labels, **params):
    settings = {"constraint": None, "n_estimators": 20, "learning_rate": 0.5, "n_jobs": 1}
    return FAGTBClassifier(**settings, **params, random_state=0).fit(table, labels)


def uses_sets(graph):
    trees = next(node for node in graph.graph.node if node.op_type == "TreeEnsemble")
    return any(attribute.name == "membership_values" for attribute in trees.attribute)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("shape", "as_sets"),
    [
        ({}, False),
        ({"float32_inputs": True}, False),
        ({"categories": 70, "trees": 250}, True),
        ({"categories": 70, "trees": 250, "float32_inputs": True}, True),
    ],
)
@pytest.mark.slow
def test_random_ensembles_score_as_their_graphs(seed, shape, as_sets):
    ensemble, features, rows = random_model(seed, **shape)
    graph = ensemble_to_onnx(ensemble, features)
    onnx.checker.check_model(graph, full_check=True)
    assert uses_sets(graph) == as_sets
    scorer = OnnxSession(graph.SerializeToString(), features)
    scores = scorer.scores(Encoder(features).columns_of_matrix(rows))
    np.testing.assert_allclose(scores, expit(ensemble.raw_scores(rows)), rtol=0, atol=1e-13)


@pytest.mark.parametrize(
    ("trees", "log_odds"),
    [
        ([], [0.25, 0.25]),
        ([leaf(1.0), leaf(0.5)], [1.75, 1.75]),
        ([leaf(1.0), split(0, 0.0, leaf(-2.0), leaf(2.0)), leaf(0.5)], [-0.25, 3.75]),
    ],
)
def test_no_trees_and_single_leaves(trees, log_odds):
    features = [Feature("x", "number"), Feature("unused", "category", ("a",))]
    graph = ensemble_to_onnx(ensemble_of(trees, base_score=0.25), features)
    table = pd.DataFrame({"x": [0.0, 1.0], "unused": ["a", "b"]})
    np.testing.assert_allclose(run_plainly(graph, table), expit(log_odds), atol=1e-15)


def test_a_score_that_lands_on_the_threshold_is_rounded_as_in_the_model():
    # In another order, these sum to just under zero.
    trees = [split(0, 0.0, leaf(value), leaf(1.0)) for value in (0.1, 4.0, -4.2)]
    ensemble, features = ensemble_of(trees, base_score=0.1), [Feature("x", "number")]
    scorer = OnnxSession(ensemble_to_onnx(ensemble, features).SerializeToString(), features)
    assert scorer.scores([np.zeros(1)])[0] == expit(ensemble.raw_scores(np.zeros((1, 1))))[0] == 0.5


def test_a_split_between_16777216_and_16777217_separates_them():
    table = pd.DataFrame({"x": np.repeat([16777216, 16777217], 100)})
    model = plain_model(table, np.repeat([0, 1], 100))
    low, high = run_plainly(model.to_onnx(), table.iloc[[0, -1]])
    assert low < 0.1
    assert high > 0.9


def test_cart_rounds_its_inputs_to_float32_as_scikit_learn_does():
    table = pd.DataFrame({"x": np.repeat([1.0, 2.0], 100)})
    model = plain_model(table, np.repeat([0, 1], 100), weak_learner="cart")
    # The first is above the threshold of 1.5 as a double, and equal to it as a float.
    probe = pd.DataFrame({"x": [1.5 + 1e-9, 1.5 + 1e-6, 1e300]})
    scores = run_plainly(model.to_onnx(), probe)
    assert (scores > 0.5).tolist() == [False, True, True]
    np.testing.assert_allclose(scores, model.predict_proba(probe)[:, 1], atol=1e-12)


@pytest.mark.parametrize("weak_learner", [None, "cart"])
@pytest.mark.parametrize("rows", [6, 4], ids=["nan in training", "no nan in training"])
def test_nan_goes_where_the_model_sends_it(weak_learner, rows):
    x, y = [1, 2, 8, 9, np.nan, np.nan], [0, 0, 1, 1, 0, 0]
    table = pd.DataFrame({"x": np.repeat(x[:rows], 50)})
    model = plain_model(table, np.repeat(y[:rows], 50), weak_learner=weak_learner)
    probe = pd.DataFrame({"x": x})
    scores = run_plainly(model.to_onnx(), probe)
    np.testing.assert_allclose(scores, model.predict_proba(probe)[:, 1], atol=1e-12)
    assert (scores[:rows] > 0.5).tolist() == y[:rows]


def test_awkward_categories_score_as_in_the_model_and_an_unseen_one_as_missing():
    texts = ["None", "nan", "NA", "", "Zürich"]
    rates = np.repeat([0.1, 0.9, 0.3, 0.5, 0.7], 400)
    labels = np.random.default_rng(0).random(len(rates)) < rates
    model = plain_model(pd.DataFrame({"city": np.repeat(texts, 400)}), labels)
    probe = pd.DataFrame({"city": [*texts, "Bern"]})
    with pytest.warns(FagtbWarning, match="Bern"):
        native = model.predict_proba(probe)[:, 1]
    scores = run_plainly(model.to_onnx(), probe)
    np.testing.assert_allclose(scores, native, atol=1e-12)
    assert len(set(scores[:5])) == 5
    assert scores[5] == scores[3]


def test_columns_may_have_the_names_of_the_graphs_own_tensors():
    ensemble, features, rows = random_model(0)
    ordinary = ensemble_to_onnx(ensemble, features).graph
    internal = [ordinary.node[0].output[0], ordinary.initializer[0].name]
    for names in (["score", "score_", *internal], ["a:b", "größe in €", "N", "fagtb__Concat_4"]):
        renamed = [Feature(n, f.type, f.categories) for n, f in zip(names, features, strict=True)]
        graph = ensemble_to_onnx(ensemble, renamed)
        onnx.checker.check_model(graph, full_check=True)
        assert [given.name for given in graph.graph.input] == names
        table = pd.DataFrame(
            dict(zip(names, Encoder(features).columns_of_matrix(rows), strict=True))
        )
        np.testing.assert_allclose(run_plainly(graph, table), expit(ensemble.raw_scores(rows)))


def test_an_empty_column_name_is_refused():
    with pytest.raises(InputError, match="name is empty"):
        ensemble_to_onnx(ensemble_of([]), [Feature("", "number")])


def test_the_metadata_holds_the_threshold_and_the_labels():
    table = pd.DataFrame({"x": np.arange(100.0)})
    model = plain_model(table, np.repeat(["007", "7"], 50), threshold=0.3, pos_label="007")
    graph = model.to_onnx()
    assert {entry.key: json.loads(entry.value) for entry in graph.metadata_props} == {
        "threshold": 0.3,
        "positive_label": "007",
        "negative_label": "7",
    }
    assert [output.name for output in graph.graph.output] == ["score"]
    assert run_plainly(graph, table)[0] > 0.9


@pytest.mark.slow
def test_a_row_scores_the_same_alone_in_a_batch_and_in_a_new_process(tmp_path):
    ensemble, features, rows = random_model(1, trees=100)
    graph = ensemble_to_onnx(ensemble, features).SerializeToString()
    scorer = OnnxSession(graph, features)
    alone = [scorer.scores(Encoder(features).columns_of_matrix(row[None]))[0] for row in rows]
    for size in range(1, 41):
        assert (
            scorer.scores(Encoder(features).columns_of_matrix(rows[-size:])).tolist()
            == alone[-size:]
        )
    assert (
        scorer.scores(Encoder(features).columns_of_matrix(np.tile(rows, (11, 1)))).tolist()
        == alone * 11
    )

    (tmp_path / "model.onnx").write_bytes(graph)
    script = (
        "import onnxruntime; session = onnxruntime.InferenceSession('model.onnx');"
        "print(session.run(None, dict(a=[[0.5]], b=[['c1']], c=[[-1.0]], d=[['']]))[0].item())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    row = np.array([[0.5, 1, -1.0, np.nan]])
    assert float(printed) == scorer.scores(Encoder(features).columns_of_matrix(row))[0]
