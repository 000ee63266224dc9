"""An ONNX graph from any converter, as a graph with the interface of our own."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper

from fagtb.errors import GraphError, InputError, show, show_all
from fagtb.importing.interface import as_served
from fagtb.importing.onnx_inputs import AdaptedGraph
from fagtb.importing.onnx_trees import recover_trees
from fagtb.importing.options import DEFAULT_THRESHOLD, Foreign, ImportOptions
from fagtb.importing.safety import load_graph
from fagtb.importing.trial import TOLERANCE, try_graph
from fagtb.model.archive import SavedModel
from fagtb.model.encoder import Columns, Encoder
from fagtb.model.task import Classification, Regression, Task
from fagtb.model.terms import Opaque
from fagtb.scoring.session import OnnxSession
from fagtb.values import Label, Labels

_FRACTIONAL = (TensorProto.DOUBLE, TensorProto.FLOAT, TensorProto.FLOAT16)
_UNBOUNDED = ("Gemm", "MatMul")


class _Output(NamedTuple):
    tensor: str
    classes: list[Label]


def read_onnx(content: bytes, options: ImportOptions, table: Any, labels: Labels | None) -> Foreign:
    source = load_graph(content)
    graph = AdaptedGraph(source, options, table)
    columns, warnings = Encoder(graph.features).columns(table), list[str]()
    output = _choose_output(graph, options)
    values = _values(graph, output.tensor, columns)

    nodes, width = graph.nodes, values.shape[1]
    cast = nodes.add("Cast", output.tensor, to=TensorProto.DOUBLE)
    score = nodes.add("Reshape", cast, nodes.constant([-1, width]))
    stated = {each.key: each.value for each in source.metadata_props}
    tasks: list[Task]
    if labels is None:
        if width > 1 or output.classes:
            raise InputError("the graph is a classifier's, so spec needs positive_label")
        tasks = [Regression("identity", 0.0), Regression("log", 0.0)]
    else:
        ours = source.producer_name == "fagtb"
        classes = [
            json.loads(stated[f"{side}_label"])
            for side in ("negative", "positive")
            if ours and f"{side}_label" in stated
        ]
        classes = classes or output.classes
        if len(classes) != max(width, 2):
            classes = list(range(max(width, 2)))
        logits = _gives_logits(graph, output.tensor, values, options, warnings)
        score = _probability(graph, score, width, options.positive_place(classes, labels), logits)
        threshold = float(stated.get("threshold", DEFAULT_THRESHOLD)) if ours else DEFAULT_THRESHOLD
        tasks = [Classification(labels.negatives[0], labels.positive, threshold)]
    for check in graph.checks:
        score = nodes.add("Add", score, check)

    served = as_served(graph.model([nodes.add("Identity", score)]), graph.features, tasks[0])
    parity = try_graph(served, graph.features, columns)
    score_rows = OnnxSession(served, graph.features).scores
    recovered = recover_trees(graph, columns, score_rows, tasks)
    features, task, terms = recovered or (graph.features, tasks[0], Opaque())
    saved = SavedModel(features, task, terms, np.zeros(len(features)), served, None)
    return Foreign("onnx", saved, parity, warnings)


def _choose_output(graph: AdaptedGraph, options: ImportOptions) -> _Output:
    """Labels are whole numbers or text, so a score is among the other outputs."""
    nodes = graph.source.graph.node
    makers = {name: node for node in nodes for name in node.output}
    classifiers = [classes for node in nodes if (classes := _classes(node))]
    found = {}
    for each in graph.source.graph.output:
        name, maker = each.name.removeprefix(graph.prefix), makers.get(each.name)
        while maker is not None and maker.op_type == "Identity":
            maker = makers.get(maker.input[0])
        if maker is not None and maker.op_type == "ZipMap":
            found[name] = _Output(maker.input[0], _classes(maker))
        elif each.type.tensor_type.elem_type in _FRACTIONAL:
            found[name] = _Output(each.name, classifiers[-1] if classifiers else [])
    if not found:
        raise InputError("the graph gives only labels; export it with probabilities or logits")
    if options.output in found or (options.output is None and len(found) == 1):
        return found[options.output or next(iter(found))]
    raise InputError(
        f"the graph's outputs that could be the score are {show_all(found)}; set output in spec "
        "to one of them"
    )


def _classes(node: onnx.NodeProto) -> list[Label]:
    lists = (
        helper.get_attribute_value(a) for a in node.attribute if a.name.startswith("classlabels")
    )
    return [each.decode() if isinstance(each, bytes) else each for found in lists for each in found]


def _values(graph: AdaptedGraph, tensor: str, columns: Columns) -> Any:
    """(rows, classes)."""
    rows, probe = len(columns[0]), graph.probe(tensor)
    probe([column[:1] for column in columns])
    try:
        values = probe(columns)
        if values.shape[:1] != (rows,) or not values.size:
            raise GraphError(
                f"the graph's output has the shape {show(values.shape)} for {rows} rows"
            )
    except GraphError as error:
        raise InputError(
            f"{error}. It must score all the dataset's rows, any number at once; a torch export "
            "needs a dynamic batch size"
        ) from None
    return values.reshape(rows, -1)


def _gives_logits(
    graph: AdaptedGraph, tensor: str, values: Any, options: ImportOptions, warnings: list[str]
) -> bool:
    values = values[np.isfinite(values).all(axis=1)].astype(np.float64)
    fits = bool(((values >= -TOLERANCE) & (values <= 1 + TOLERANCE)).all())
    if values.shape[1] > 1:
        fits &= bool(np.allclose(values.sum(axis=1), 1, atol=1e-2))
    if options.logits is not None:
        if not (options.logits or fits):
            raise InputError("logits in spec is false, but the graph's output is no probability")
        return options.logits
    is_linear = any(tensor in n.output and n.op_type in _UNBOUNDED for n in graph.source.graph.node)
    # A regression on labels of 0 and 1 strays only a little past them.
    is_near = bool(((values > -0.5) & (values < 1.5)).all()) and values.shape[1] == 1
    if is_near and (is_linear or not fits):
        raise InputError(
            "it is unclear whether the graph gives probabilities or log-odds; set logits in spec"
        )
    if not fits:
        warnings.append(
            "the graph's output is no probability, so it is taken as log-odds; set logits in spec "
            "to true to confirm that"
        )
    return not fits


def _probability(graph: AdaptedGraph, values: str, width: int, place: int, logits: bool) -> str:
    nodes = graph.nodes

    def weighted(weights: Sequence[float]) -> str:
        return nodes.add("MatMul", values, nodes.constant(np.array(weights, float)[:, None]))

    def at_least_zero(number: str) -> str:
        # Unlike Max and Clip, this keeps NaN in every version of ONNX.
        return nodes.add(
            "Div", nodes.add("Add", number, nodes.add("Abs", number)), nodes.constant(2.0)
        )

    if logits:
        if width > 2:
            raise InputError(f"the graph gives {width} logits; end it with a Softmax")
        sign = 1 if place else -1
        return nodes.sigmoid(weighted([-sign, sign][-width:]))
    one = nodes.constant(1.0)
    if width > 1:
        values = weighted(np.eye(width)[place].tolist())
    elif not place:
        values = nodes.add("Sub", one, values)
    # float32 sums stray a little past 0 and 1.
    return nodes.add("Sub", one, at_least_zero(nodes.add("Sub", one, at_least_zero(values))))
