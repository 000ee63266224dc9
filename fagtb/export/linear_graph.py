"""The served graph of a linear model, exported through skl2onnx."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from skl2onnx import to_onnx
from skl2onnx.common.data_types import DoubleTensorType, StringTensorType

from fagtb.export.graph import OPSET, declare_interface
from fagtb.export.nodes import free_prefix
from fagtb.model.features import Feature
from fagtb.values import Label


def pipeline_to_onnx(
    pipeline: Any, features: Sequence[Feature], *, threshold: float, labels: Sequence[Label]
) -> onnx.ModelProto:
    """A `DesignMatrix` and a binary classifier, with the inputs and output of the trees' graph."""
    types = {"number": DoubleTensorType, "category": StringTensorType}
    # skl2onnx rewrites names that are not identifiers, so the columns get theirs afterwards.
    inputs = [(f"x{i}", types[feature.type]([None, 1])) for i, feature in enumerate(features)]
    model: onnx.ModelProto = to_onnx(
        pipeline,
        initial_types=inputs,
        target_opset={"": OPSET, "ai.onnx.ml": 3},
        options={id(pipeline[-1]): {"zipmap": False}},
        name="fagtb",
    )
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(np.array([1], dtype=np.int64), "positive"))
    graph.node.append(helper.make_node("Gather", ["probabilities", "positive"], ["score"], axis=1))
    _drop_unused(graph)

    prefix = free_prefix(feature.name for feature in features)
    columns = {name: feature.name for (name, _), feature in zip(inputs, features, strict=True)}
    for node in graph.node:
        node.input[:] = [columns.get(name, prefix + name) for name in node.input]
        node.output[:] = [prefix + name for name in node.output]
    for constant in graph.initializer:
        constant.name = prefix + constant.name
    declare_interface(model, features, threshold, labels)
    return model


def _drop_unused(graph: onnx.GraphProto) -> None:
    """Keep only what the last node needs, which leaves out the predicted label."""
    needed = set(graph.node[-1].output)
    for position in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[position].output):
            del graph.node[position]
        else:
            needed.update(graph.node[position].input)
    for position in reversed(range(len(graph.initializer))):
        if graph.initializer[position].name not in needed:
            del graph.initializer[position]
    del graph.value_info[:]
