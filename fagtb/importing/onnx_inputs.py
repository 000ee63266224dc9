"""A graph from outside, behind nodes that feed it from one input a column."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, compose, helper, numpy_helper

from fagtb.errors import InputError, show, show_all
from fagtb.export.nodes import ML_DOMAIN, Nodes, free_prefix
from fagtb.importing.columns import column_named, listed_columns, numeric_feature, stated_categories
from fagtb.importing.options import ImportOptions
from fagtb.importing.safety import subgraphs
from fagtb.model.encoder import Columns
from fagtb.model.features import Feature, infer_features
from fagtb.scoring.session import open_session, run_session

_FRACTIONAL = (TensorProto.DOUBLE, TensorProto.FLOAT, TensorProto.FLOAT16)
_TEXT_TABLES = ("cats_strings", "keys_strings", "classes_strings")


class AdaptedGraph:
    """`nodes` takes whatever is to follow the graph. `checks` are 0 for a row that it can take."""

    def __init__(self, source: onnx.ModelProto, options: ImportOptions, table: Any) -> None:
        constants = {tensor.name for tensor in source.graph.initializer}
        inputs = [each for each in source.graph.input if each.name not in constants]
        columns = _columns(inputs, options, table)
        prefix = free_prefix(table.columns)
        self.prefix = f"{prefix}source_"
        self.source = compose.add_prefix(source, self.prefix)
        self.nodes = Nodes(prefix)
        self.checks: list[str] = []
        self.features: tuple[Feature, ...] = ()
        categories = stated_categories(options, table)
        fed = {
            self.prefix + each.name: self._feed(each, names, table, categories)
            for each, names in zip(inputs, columns, strict=True)
        }
        self._before = len(self.nodes.nodes)
        self._joints = [helper.make_node("Identity", [ours], [own]) for own, ours in fed.items()]
        self._learn_categories()

    def model(self, outputs: Sequence[str]) -> onnx.ModelProto:
        """The part of the whole that these tensors need."""
        ours = [
            helper.make_node(n.op_type, n.inputs, [n.output], domain=n.domain, **n.attributes)
            for n in self.nodes.nodes
        ]
        whole = [
            *ours[: self._before],
            *self._joints,
            *self.source.graph.node,
            *ours[self._before :],
        ]
        needed, kept = set(outputs), []
        for node in reversed(whole):
            if needed.intersection(filter(None, node.output)):
                needed.update(_read_by(node))
                kept.append(node)
        constants = [numpy_helper.from_array(v, name) for name, v in self.nodes.constants.items()]
        types = {"number": TensorProto.DOUBLE, "category": TensorProto.STRING}
        graph = helper.make_graph(
            kept[::-1],
            "fagtb",
            [helper.make_tensor_value_info(f.name, types[f.type], ["N", 1]) for f in self.features],
            list(map(helper.make_empty_tensor_value_info, outputs)),
            [each for each in (*constants, *self.source.graph.initializer) if each.name in needed],
        )
        versions = {"": 13, ML_DOMAIN: 1} | {
            each.domain.removesuffix("ai.onnx"): each.version
            for each in self.source.opset_import
            if each.domain in ("", "ai.onnx", ML_DOMAIN)
        }
        opsets = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def probe(self, tensor: str) -> Callable[[Columns], NDArray[Any]]:
        """A function that gives one of the graph's tensors for some rows."""
        session = open_session(self.model([tensor]).SerializeToString())
        names = [feature.name for feature in self.features]
        return lambda columns: run_session(session, names, columns)

    def _feed(
        self, own: onnx.ValueInfoProto, names: list[str], table: Any, categories: dict[str, Any]
    ) -> str:
        nodes, kind, parts = self.nodes, own.type.tensor_type.elem_type, []
        for name in names:
            if kind == TensorProto.STRING:
                seen = infer_features(table[[name]], [name])[0].categories
                feature, part = Feature(name, "category", seen), name
            else:
                feature = numeric_feature(name, table, categories.get(name))
                part = self._codes(feature) if feature.type == "category" else name
            self.features += (feature,)
            parts.append(part)
        exact = nodes.add("Concat", *parts, axis=1)
        fed = exact if kind == TensorProto.STRING else nodes.add("Cast", exact, to=kind)
        if kind not in (TensorProto.STRING, *_FRACTIONAL):
            # A cast would turn a fraction or a missing value into another number, in silence.
            lost = nodes.add("Sub", exact, nodes.add("Cast", fed, to=TensorProto.DOUBLE))
            undefined = nodes.add("Sqrt", nodes.add("Neg", nodes.add("Abs", lost)))
            self.checks.append(
                nodes.add("MatMul", undefined, nodes.constant(np.ones((len(names), 1))))
            )
        is_flat = len(own.type.tensor_type.shape.dim) == 1
        return nodes.add("Reshape", fed, nodes.constant([-1])) if is_flat else fed

    def _codes(self, feature: Feature) -> str:
        size = len(feature.categories)
        places = self.nodes.add(
            "CategoryMapper",
            feature.name,
            domain=ML_DOMAIN,
            cats_strings=feature.categories,
            cats_int64s=list(range(size)),
            default_int64=size,
        )
        return self.nodes.add("Gather", self.nodes.constant([*range(size), np.nan]), places)

    def _learn_categories(self) -> None:
        """Feed each text input its own name, and see which of the graph's tables it reaches."""
        marked = [
            np.array([f.name], object) if f.type == "category" else np.zeros(1)
            for f in self.features
        ]
        known: dict[str, set[str]] = {}
        for node in self.source.graph.node:
            if texts := [
                s.decode() for a in node.attribute if a.name in _TEXT_TABLES for s in a.strings
            ]:
                try:
                    reached = self.probe(node.input[0])(marked).ravel().tolist()
                except InputError:
                    continue
                for name in reached:
                    known.setdefault(name, set()).update(filter(None, texts))
        self.features = tuple(
            replace(each, categories=tuple(sorted(known[each.name])))
            if each.name in known
            else each
            for each in self.features
        )


def _read_by(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for subgraph in subgraphs(node):
        for inner in subgraph.node:
            yield from _read_by(inner)


def _width(own: onnx.ValueInfoProto) -> int | None:
    tensor = own.type.tensor_type
    if not own.type.HasField("tensor_type") or len(tensor.shape.dim) > 2:
        raise InputError(f"the graph's input {show(own.name)} is neither a column nor a matrix")
    return (
        1
        if len(tensor.shape.dim) == 1
        else (tensor.shape.dim or None) and (tensor.shape.dim[1].dim_value or None)
    )


def _columns(
    inputs: list[onnx.ValueInfoProto], options: ImportOptions, table: Any
) -> list[list[str]]:
    """Each input's columns: the one of its name, or else the next of `features`."""
    widths = [_width(each) for each in inputs]
    named = {
        each.name: found
        for each, width in zip(inputs, widths, strict=True)
        if width in (1, None) and (found := column_named(each.name, table))
    }
    listed = listed_columns(options, table)
    rest = [name for name in listed or () if name not in named.values()]
    unnamed = {
        each.name: w for each, w in zip(inputs, widths, strict=True) if each.name not in named
    }
    if list(unnamed.values()) == [None] and rest:
        unnamed = dict.fromkeys(unnamed, len(rest))
    needed = sum(width or 1 for width in unnamed.values())
    if needed != len(rest) or not inputs or len(set(named.values())) < len(named):
        has = "" if listed is None else f"; it leaves {len(rest)} for them"
        raise InputError(
            f"the dataset has no column named like the graph's input {show_all(unnamed)}, of "
            f"{needed} columns; set features in spec to the columns in the graph's order{has}"
            if unnamed
            else f"features in spec is not what the graph reads: {show_all(named.values(), 30)}"
        )
    left = iter(rest)
    return [
        [named[each.name]]
        if each.name in named
        else [next(left) for _ in range(unnamed[each.name] or 1)]
        for each in inputs
    ]
