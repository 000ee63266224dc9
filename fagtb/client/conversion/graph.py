"""A graph under construction: our own nodes, with other converters' graphs between them."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper

from fagtb.errors import InputError, show
from fagtb.export.graph import OPSET
from fagtb.export.nodes import ML_DOMAIN, Nodes
from fagtb.values import clean_text, value_text

FLAGS = {"false": 0.0, "true": 1.0}


class Column(NamedTuple):
    """One of the `width` columns of a tensor: float64, or else text with "" for missing."""

    tensor: str
    name: str
    kind: str = "number"  # or "text", or "flag", which is text too
    place: int = 0
    width: int = 1


class Graph(Nodes):
    def __init__(self, prefix: str) -> None:
        super().__init__(prefix)
        self._parts: list[onnx.ModelProto] = []

    def columns(self, tensor: str, width: int) -> list[Column]:
        return [Column(tensor, f"x{at}", "number", at, width) for at in range(width)]

    def matrix(self, columns: Sequence[Column]) -> str:
        """The columns side by side, as float64."""
        parts = []
        for tensor, run in groupby(map(self.as_number, columns), lambda column: column.tensor):
            members = list(run)
            places = [column.place for column in members]
            is_whole = places == list(range(members[0].width))
            parts.append(
                tensor if is_whole else self.add("Gather", tensor, self.constant(places), axis=1)
            )
        return parts[0] if len(parts) == 1 else self.add("Concat", *parts, axis=1)

    def as_number(self, column: Column) -> Column:
        if column.kind == "text":
            raise InputError(
                f"{show(column.name)} holds text, but reaches a step that converts only for "
                "numbers; push a pipeline that encodes it before that step"
            )
        if column.kind == "flag":
            return Column(self.mapped(column, FLAGS, np.nan), column.name)
        return column

    def mapped(self, column: Column, table: Mapping[Any, float], default: float) -> str:
        """Each value's entry in the table, whose key for a missing value is None or NaN."""
        if column.kind == "number":
            numbers = [np.nan if value_text(key) is None else float(key) for key in table]
            source, keys = self.matrix([column]), {"keys_tensor": _tensor(numbers)}
        else:
            # The service trims text as it reads it.
            texts = [clean_text(k) if isinstance(k, str) else value_text(k) or "" for k in table]
            source, keys = column.tensor, {"keys_strings": texts}  # type: ignore[dict-item]
        values = {"values_tensor": _tensor([*table.values()]), "default_tensor": _tensor([default])}
        return self.add("LabelEncoder", source, domain=ML_DOMAIN, **keys, **values)

    def cast(self, tensor: str, dtype: type = np.float64) -> str:
        return self.add("Cast", tensor, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def include(self, part: onnx.ModelProto, feeds: Sequence[str]) -> str:
        """Add another graph, fed with these tensors. Returns its last output, as float64."""
        part = compose.add_prefix(part, f"{self._prefix}part_{len(self._parts)}_")
        part.graph.node.extend(
            helper.make_node("Identity", [fed], [own.name])
            for fed, own in zip(feeds, part.graph.input, strict=True)
        )
        self._parts.append(part)
        return self.cast(part.graph.output[-1].name)

    def model(self, score: str) -> tuple[onnx.ModelProto, set[str]]:
        """All that the score needs, without inputs or outputs, and the tensors that it reads."""
        nodes = [*self.protos(), *(node for part in self._parts for node in part.graph.node)]
        makers = {name: node for node in nodes for name in node.output}
        ordered, read = list[onnx.NodeProto](), set[str]()

        def visit(tensor: str) -> None:
            if tensor not in read:
                read.add(tensor)
                if node := makers.get(tensor):
                    read.update(node.output)
                    for name in filter(None, node.input):
                        visit(name)
                    ordered.append(node)

        visit(score)
        constants = [numpy_helper.from_array(v, name) for name, v in self.constants.items()]
        constants += [each for part in self._parts for each in part.graph.initializer]
        graph = helper.make_graph(
            ordered, "fagtb", [], [], [c for c in constants if c.name in read]
        )
        # Version 5 has our tree operator, and no longer has those of other converters.
        ml_version = 5 if any(node.op_type == "TreeEnsemble" for node in ordered) else 4
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(ML_DOMAIN, ml_version)]
        return helper.make_model(graph, opset_imports=opsets), read


def _tensor(numbers: Sequence[float]) -> TensorProto:
    return numpy_helper.from_array(np.array(numbers, np.float64))
