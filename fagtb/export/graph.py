"""One float64 graph from raw columns to score, which onnxruntime runs with none of our code."""

import json
from collections.abc import Sequence
from typing import Literal

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from fagtb.errors import InputError
from fagtb.export.nodes import ML_DOMAIN, Nodes, free_prefix
from fagtb.export.splits import Splits, coded_splits, ranked_splits
from fagtb.model.ensemble import Ensemble
from fagtb.model.features import Feature
from fagtb.model.task import Link
from fagtb.values import Label
from fagtb.version import __version__

IR_VERSION = 10
OPSET = 21
_ML_OPSET = 5
_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6
# Rank columns cost memory by the row, and their tables by the category; past these, use sets.
_MAX_RANK_COLUMNS = 512
_MAX_TABLE_CELLS = 250_000


def ensemble_to_onnx(
    ensemble: Ensemble,
    features: Sequence[Feature],
    *,
    threshold: float = 0.5,
    labels: Sequence[Label] | None = None,
    link: Link | Literal["logit"] = "logit",
) -> onnx.ModelProto:
    """The ensemble's graph. `labels` is (negative, positive), for a classifier's metadata."""
    names = [feature.name for feature in features]
    nodes = Nodes(free_prefix(names))
    most_categories = max(len(feature.categories) for feature in features)
    max_columns = min(_MAX_RANK_COLUMNS, _MAX_TABLE_CELLS // (most_categories + 1))
    ranked = ranked_splits(ensemble, features, max_columns)
    splits = ranked or coded_splits(ensemble, features)

    matrix = splits.matrix(nodes, names, features)
    if ensemble.float32_inputs:
        matrix = rounded_to_float32(nodes, matrix)
    nodes.inverse_link(link, _add_trees(nodes, matrix, ensemble, splits, as_sets=ranked is None))

    graph = helper.make_graph(
        nodes.protos(),
        "fagtb",
        inputs=[],
        outputs=[],
        initializer=[numpy_helper.from_array(v, name) for name, v in nodes.constants.items()],
    )
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(ML_DOMAIN, _ML_OPSET)]
    model = helper.make_model(graph, opset_imports=opsets)
    declare_interface(model, features, threshold, labels, link)
    return model


def add_trees(nodes: Nodes, matrix: str, ensemble: Ensemble) -> str:
    """The raw scores of a float64 matrix with a column a feature, and codes for categories."""
    return _add_trees(nodes, matrix, ensemble, coded_splits(ensemble, ()), as_sets=True)


def rounded_to_float32(nodes: Nodes, matrix: str) -> str:
    return nodes.add("Cast", nodes.add("Cast", matrix, to=TensorProto.FLOAT), to=TensorProto.DOUBLE)


def declare_interface(
    model: onnx.ModelProto,
    features: Sequence[Feature],
    threshold: float,
    labels: Sequence[Label] | None,
    link: Link | Literal["logit"] = "logit",
) -> None:
    """Give a graph the inputs, output and metadata of every served one; its last node scores."""
    names = {feature.name for feature in features}
    if "" in names:
        raise InputError("ONNX cannot name an input after a column whose name is empty")
    output = "score"
    while output in names:
        output += "_"
    model.graph.node[-1].output[0] = output
    types = {"number": TensorProto.DOUBLE, "category": TensorProto.STRING}
    del model.graph.input[:], model.graph.output[:]
    model.graph.input.extend(
        helper.make_tensor_value_info(feature.name, types[feature.type], ["N", 1])
        for feature in features
    )
    model.graph.output.append(helper.make_tensor_value_info(output, TensorProto.DOUBLE, ["N", 1]))

    metadata: dict[str, object] = {"threshold": float(threshold)}
    model.doc_string = "The decision is the positive label when score >= threshold."
    if link != "logit":
        metadata = {"task": "regression", "link": link}
        model.doc_string = "The score is the label's expected value, for one unit of exposure."
    if labels is not None:
        negative, positive = labels
        metadata |= {"positive_label": positive, "negative_label": negative}
    helper.set_model_props(
        model, {key: json.dumps(v, default=_plain) for key, v in metadata.items()}
    )
    model.ir_version = IR_VERSION
    model.producer_name, model.producer_version = "fagtb", __version__


def _plain(label: object) -> object:
    return label.item() if isinstance(label, np.generic) else str(label)


def _add_trees(nodes: Nodes, matrix: str, ensemble: Ensemble, splits: Splits, as_sets: bool) -> str:
    is_leaf = ensemble.feature < 0
    inner = np.flatnonzero(~is_leaf)
    position = np.where(is_leaf, np.cumsum(is_leaf), np.cumsum(~is_leaf)) - 1
    scores = ensemble.leaf_scores()
    is_stump = is_leaf[ensemble.roots]
    is_set = ensemble.is_categorical[inner] & as_sets

    # The operator has no base score and needs a split in every tree. So the base score, plus any
    # tree that is only a leaf, is a tree whose two branches lead to one leaf. It is summed first,
    # as in the native model, so that the two round alike.
    constant, base = (
        int(is_leaf.sum()),
        ensemble.base_score + scores[ensemble.roots[is_stump]].sum(),
    )
    attributes = {
        "tree_roots": [len(inner), *position[ensemble.roots[~is_stump]].tolist()],
        "nodes_featureids": [*splits.column[inner].tolist(), 0],
        "nodes_missing_value_tracks_true": [*ensemble.missing_left[inner].astype(int).tolist(), 0],
        "nodes_truenodeids": [*position[splits.left[inner]].tolist(), constant],
        "nodes_falsenodeids": [*position[splits.right[inner]].tolist(), constant],
        "nodes_trueleafs": [*is_leaf[splits.left[inner]].astype(int).tolist(), 1],
        "nodes_falseleafs": [*is_leaf[splits.right[inner]].astype(int).tolist(), 1],
        "leaf_targetids": [0] * (constant + 1),
    }
    modes = np.append(np.where(is_set, _BRANCH_MEMBER, _BRANCH_LEQ), _BRANCH_LEQ)
    tensors = {
        "nodes_modes": modes.astype(np.uint8),
        "nodes_splits": np.append(np.where(is_set, 0.0, splits.threshold[inner]), 0.0),
        "leaf_weights": np.append(scores[is_leaf], base),
    }
    if is_set.any():
        # NaN ends each set; -1, which is no category's code, keeps a set from being empty.
        sets = (ensemble.left_categories(node) for node in inner[is_set])
        tensors["membership_values"] = np.concatenate(
            [np.append(codes if len(codes) else -1, np.nan) for codes in sets]
        )
    return nodes.add(
        "TreeEnsemble",
        matrix,
        domain=ML_DOMAIN,
        n_targets=1,
        **attributes,
        **{name: numpy_helper.from_array(values) for name, values in tensors.items()},
    )
