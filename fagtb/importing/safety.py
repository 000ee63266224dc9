"""What a graph from outside may not hold. The rest is bounded by running it under caps."""

from collections.abc import Iterator
from typing import Any

import onnx
from google.protobuf.message import DecodeError, Message
from onnx import inliner

from fagtb.errors import InputError, show

_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_NO_VALUES = ("Shape", "Size")
# The inputs that set how much an operator allocates or does. A row's values must not reach them,
# or a row that no check tried could take all the memory.
_SIZING = {
    **dict.fromkeys(("ConstantOfShape", "If"), slice(0, 1)),
    **dict.fromkeys(
        ("BlackmanWindow", "HammingWindow", "HannWindow", "MelWeightMatrix", "Range"),
        slice(0, None),
    ),
    **dict.fromkeys(
        ("AffineGrid", "CenterCropPad", "Expand", "OneHot", "Pad", "Tile", "TopK"), slice(1, 2)
    ),
    **dict.fromkeys(("Col2Im", "DFT", "Resize", "Slice", "STFT", "Upsample"), slice(1, None)),
    **dict.fromkeys(("Reshape", "Split", "SplitToSequence"), slice(1, 2)),
    "MaxUnpool": slice(2, 3),
}


def load_graph(content: bytes) -> onnx.ModelProto:
    """The graph with its functions inlined, if it holds nothing that is refused."""
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node:
        raise InputError(
            "the file is not a .fagtb file, an ONNX graph or LightGBM's text model, or it is cut "
            "short"
        )
    for part in _parts(model):
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location):
            raise InputError(
                "the graph keeps its weights in external data, which is never read; save it as "
                "one file, as torch.onnx.export does with external_data=False"
            )
    if model.functions:
        model = inliner.inline_local_functions(model)
    for part in _parts(model):
        if isinstance(part, onnx.NodeProto):
            _check_operator(part)
    constants = {tensor.name for tensor in model.graph.initializer}
    _check_sizes(model.graph, {each.name for each in model.graph.input} - constants)
    return model


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] * attribute.HasField("g")
        yield from attribute.graphs


def _parts(message: Message) -> Iterator[Any]:
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for child in [value] if isinstance(value, Message) else value:
                yield from _parts(child)


def _check_operator(node: onnx.NodeProto) -> None:
    domain = "" if node.domain == "ai.onnx" else node.domain
    if node.domain not in _DOMAINS or not onnx.defs.has(node.op_type, domain):
        raise InputError(
            f"the graph has the custom operator {show(node.op_type)} of {show(node.domain)}; only "
            "ONNX's standard operators are run"
        )
    if node.op_type == "Loop":
        raise InputError("the graph has a Loop, which may be an unbounded loop for some row")


def _check_sizes(graph: onnx.GraphProto, varying: set[str]) -> None:
    """`varying` gains the tensors whose values depend on a row's values."""
    known = {each.name for each in (*graph.input, *graph.initializer)}
    later = {name for node in graph.node for name in node.output} - known - {""}
    for node in graph.node:
        if later.intersection(node.input):
            raise InputError(f"the graph's nodes are out of order at {show(node.name)}")
        if varying.intersection(node.input[_SIZING.get(node.op_type, slice(0))]):
            raise InputError(
                f"a row's values decide how much work the graph's {node.op_type} does, so its "
                "time and memory have no bound"
            )
        inner = list(subgraphs(node))
        for subgraph in inner:
            _check_sizes(subgraph, varying | later | {each.name for each in subgraph.input})
        if inner or (node.op_type not in _NO_VALUES and varying.intersection(node.input)):
            varying.update(filter(None, node.output))
        later.difference_update(node.output)
