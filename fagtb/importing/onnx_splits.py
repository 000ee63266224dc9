"""The trees in one of ONNX's tree operators."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

TREE_OPERATORS = ("TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor")
_MODES = ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER")
_COMPARE = (np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal, np.isin)


class Test(NamedTuple):
    """What a split asks of one column of the operator's input."""

    column: int
    mode: int
    against: Any
    missing_passes: bool | NDArray[np.bool_]

    @property
    def is_threshold(self) -> bool:
        return self.mode < _MODES.index("EQ")

    def passes(self, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        passed: NDArray[np.bool_] = _COMPARE[self.mode](values, self.against)
        return passed | (np.isnan(values) & self.missing_passes)


class Forest(NamedTuple):
    """A node is a key of `splits`, with its children where it passes and fails, or else a leaf."""

    roots: list[Hashable]
    splits: dict[Hashable, tuple[Test, Hashable, Hashable]]
    leaves: Mapping[Hashable, float]


def read_forest(node: onnx.NodeProto) -> Forest:
    fields = {}
    for attribute in node.attribute:
        value = helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            value = numpy_helper.to_array(value).tolist()
        fields[attribute.name.removesuffix("_as_tensor")] = value
    columns = fields["nodes_featureids"]
    fields.setdefault("nodes_missing_value_tracks_true", [0] * len(columns))
    return _by_position(fields) if node.op_type == "TreeEnsemble" else _by_id(fields)


def _nodes(fields: Mapping[str, Any], *more: str) -> Any:
    names = ("featureids", "modes", "missing_value_tracks_true", "truenodeids", "falsenodeids")
    return zip(*(fields[f"nodes_{name}"] for name in (*names, *more)), strict=True)


def _by_id(fields: Mapping[str, Any]) -> Forest:
    roots: dict[int, Hashable] = {}
    splits: dict[Hashable, tuple[Test, Hashable, Hashable]] = {}
    for column, mode, missing, yes, no, against, tree, own in _nodes(
        fields, "values", "treeids", "nodeids"
    ):
        roots.setdefault(tree, (tree, own))
        if mode != b"LEAF":
            kind = _MODES.index(mode.decode().removeprefix("BRANCH_"))
            splits[tree, own] = Test(column, kind, against, bool(missing)), (tree, yes), (tree, no)
    side = "class" if "class_ids" in fields else "target"
    parts = [fields[f"{side}_{name}"] for name in ("treeids", "nodeids", "ids", "weights")]
    leaves: dict[Hashable, float] = defaultdict(float)
    last = max(parts[2])
    # With a weight for each of two classes, the log-odds are their difference.
    for tree, own, target, weight in zip(*parts, strict=True):
        leaves[tree, own] += weight if target == last else -weight
    return Forest(list(roots.values()), splits, leaves)


def _by_position(fields: Mapping[str, Any]) -> Forest:
    members = iter(fields.get("membership_values", ()))
    splits: dict[Hashable, tuple[Test, Hashable, Hashable]] = {}
    nodes = _nodes(fields, "splits", "trueleafs", "falseleafs")
    for own, (column, mode, missing, yes, no, against, yes_ends, no_ends) in enumerate(nodes):
        if _MODES[mode] == "MEMBER":
            # NaN ends each set.
            against = tuple(takewhile(math.isfinite, members))
        splits[0, own] = Test(column, mode, against, bool(missing)), (yes_ends, yes), (no_ends, no)
    leaves: dict[Hashable, float] = {(1, own): w for own, w in enumerate(fields["leaf_weights"])}
    return Forest([(0, root) for root in fields["tree_roots"]], splits, leaves)
