"""A pipeline's last step as nodes. Trees are copied exactly, in float64 and with the way that
missing values take, which the usual converters lose."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.base import is_classifier

from fagtb.boosting.sklearn_learners import read_tree
from fagtb.client.conversion.graph import Column, Graph
from fagtb.client.conversion.libraries import by_onnxmltools, by_skl2onnx
from fagtb.client.conversion.transformers import encoded_columns
from fagtb.export.graph import add_trees, rounded_to_float32
from fagtb.importing.lightgbm_model import read_trees
from fagtb.model.ensemble import LEAF, Ensemble

_FORESTS = (
    *(tree.DecisionTreeClassifier, tree.DecisionTreeRegressor),
    *(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
    *(ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
)
_HISTOGRAMS = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
_LOG_LINKED = ("poisson", "gamma", "tweedie")


def is_from(model: object, library: str) -> bool:
    """Without importing the library."""
    return any(base.__module__.partition(".")[0] == library for base in type(model).__mro__)


def predict(graph: Graph, model: Any, columns: list[Column], probe: Any) -> str:
    """A regressor's prediction, or the probability of a classifier's second class.

    `probe` is a row as the model gets it.
    """
    if isinstance(model, _FORESTS):
        matrix = rounded_to_float32(graph, graph.matrix(columns))
        return _sum(graph, matrix, _forest(model), "identity")
    if isinstance(model, _HISTOGRAMS):
        matrix = graph.matrix(_histogram_inputs(graph, model, columns))
        return _sum(graph, matrix, _histogram_trees(model), _link(model, model.loss))
    if is_from(model, "lightgbm"):
        trees = read_trees(model.booster_.model_to_string())
        matrix = graph.matrix(_lightgbm_inputs(graph, model.booster_, columns, probe))
        return _sum(graph, matrix, trees, _link(model, model.objective_))
    if is_from(model, "xgboost"):
        scores = by_onnxmltools(graph, model, graph.matrix(columns), sparse.issparse(probe))
    else:
        scores = by_skl2onnx(graph, model, columns)
    if is_classifier(model):
        return graph.add("Gather", scores, graph.constant([1]), axis=1)
    return graph.add("Reshape", scores, graph.constant([-1, 1]))


def _link(model: Any, loss: object) -> str:
    return "logit" if is_classifier(model) else "log" if loss in _LOG_LINKED else "identity"


def _sum(graph: Graph, matrix: str, trees: Ensemble, link: str) -> str:
    # A split between all numbers and the missing ones has an infinite threshold.
    trees = replace(trees, threshold=np.nan_to_num(trees.threshold))
    return graph.inverse_link(link, add_trees(graph, matrix, trees))


def _forest(model: Any) -> Ensemble:
    members = [each.tree_ for each in getattr(model, "estimators_", [model])]
    trees = [read_tree(each) | {"value": each.value[:, 0, -1]} for each in members]
    return Ensemble.join(0, [1 / len(trees)] * len(trees), trees)


def _lightgbm_inputs(graph: Graph, booster: Any, columns: list[Column], probe: Any) -> list[Column]:
    """A DataFrame's categories become the codes that they had in the fit."""
    kinds = enumerate(getattr(probe, "dtypes", ()))
    places = (at for at, kind in kinds if kind == "category")
    coded = list(columns)
    for at, known in zip(places, booster.pandas_categorical or (), strict=False):
        codes = {value: code for code, value in enumerate(known)}
        coded[at] = Column(graph.mapped(columns[at], codes, np.nan), columns[at].name)
    return coded


def _histogram_inputs(graph: Graph, model: Any, columns: list[Column]) -> list[Column]:
    """The model codes its categorical columns, and puts them first."""
    if model.is_categorical_ is None:
        return columns
    pairs = list(zip(columns, model.is_categorical_, strict=True))
    encoder = model._preprocessor.named_transformers_["encoder"]
    coded = encoded_columns(graph, encoder, [column for column, is_coded in pairs if is_coded])
    return coded + [column for column, is_coded in pairs if not is_coded]


def _histogram_trees(model: Any) -> Ensemble:
    trees = []
    for (predictor,) in model._predictors:
        nodes = predictor.nodes
        is_set = (nodes["is_categorical"] == 1) & (nodes["is_leaf"] == 0)
        words = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][is_set]].astype("<u4")
        members = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")
        counts = np.zeros(len(nodes))
        counts[is_set] = members.sum(axis=1)
        trees.append(
            {name: nodes[name] for name in ("left", "right", "value", "count")}
            | {
                "feature": np.where(nodes["is_leaf"], LEAF, nodes["feature_idx"]),
                "threshold": nodes["num_threshold"],
                "missing_left": nodes["missing_go_to_left"],
                "is_categorical": is_set,
                "category_counts": counts,
                "category_codes": members.nonzero()[1],
            }
        )
    return Ensemble.join(model._baseline_prediction.item(), [1] * len(trees), trees)
