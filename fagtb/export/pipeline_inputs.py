"""The columns that skl2onnx hands to one of our converters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto

from fagtb.errors import InputError, show_all
from fagtb.export.nodes import Nodes
from fagtb.model.features import Feature


class PipelineInputs:
    """One matrix, or a tensor for each column of a DataFrame, seen as an estimator's columns."""

    def __init__(self, nodes: Nodes, variables: Sequence[Any], model: Any) -> None:
        self._nodes = nodes
        width = model.n_features_in_
        self.names = list(getattr(model, "feature_names_in_", (f"x{i}" for i in range(width))))
        by_name = {variable.raw_name: (variable, 0) for variable in variables}
        self._places: dict[int, tuple[Any, int]]
        if set(by_name) <= set(self.names) and all(_width(v, 1) == 1 for v in variables):
            self._places = {i: by_name[n] for i, n in enumerate(self.names) if n in by_name}
            return
        unstated = width if len(variables) == 1 else 1
        places = [(v, i) for v in variables for i in range(_width(v, unstated))]
        if len(places) != width:
            raise InputError(
                f"{type(model).__name__} was fitted on {width} columns, but the graph gives it "
                f"{len(places)}"
            )
        self._places = dict(enumerate(places))

    def numbers(self, positions: Sequence[int]) -> str:
        """These columns as one float64 matrix."""
        places = [self._place(position) for position in positions]
        if texts := [self.names[p] for p in positions if _is_text(self._place(p)[0])]:
            raise InputError(f"{show_all(texts)} must be declared as numbers, not as strings")
        runs: list[tuple[Any, list[int]]] = []
        for variable, index in places:
            if not runs or runs[-1][0] is not variable:
                runs.append((variable, []))
            runs[-1][1].append(index)
        parts = []
        for variable, indices in runs:
            part = self._gather(variable, indices)
            is_double = _element_type(variable) == TensorProto.DOUBLE
            parts.append(
                part if is_double else self._nodes.add("Cast", part, to=TensorProto.DOUBLE)
            )
        return parts[0] if len(parts) == 1 else self._nodes.add("Concat", *parts, axis=1)

    def feature(self, position: int, feature: Feature) -> str:
        """One column as the served graph takes it: float64, or a category's text."""
        nodes, (variable, index) = self._nodes, self._place(position)
        if feature.type == "number":
            return self.numbers([position])
        if _is_text(variable):
            return self._gather(variable, [index])
        # Codes and flags arrive as numbers. The first entry, which equals nothing, is "missing".
        codes = np.array([np.nan, *map(_code, feature.categories)])
        if _element_type(variable) == TensorProto.FLOAT:
            codes = codes.astype(np.float32).astype(np.float64)
        equal = nodes.add("Equal", self.numbers([position]), nodes.constant(codes))
        found = nodes.add("ArgMax", nodes.add("Cast", equal, to=TensorProto.FLOAT), axis=1)
        return nodes.add(
            "Gather", nodes.constant(np.array(["", *feature.categories], object)), found
        )

    def _place(self, position: int) -> tuple[Any, int]:
        if position not in self._places:
            raise InputError(f"the graph has no input for {show_all([self.names[position]])}")
        return self._places[position]

    def _gather(self, variable: Any, indices: list[int]) -> str:
        if indices == list(range(_width(variable, -1))):
            return str(variable.onnx_name)
        chosen = self._nodes.constant(np.array(indices, dtype=np.int64))
        return self._nodes.add("Gather", variable.onnx_name, chosen, axis=1)


def _width(variable: Any, unstated: int) -> int:
    shape = variable.type.shape
    return shape[1] if len(shape) == 2 and isinstance(shape[1], int) else unstated


def _element_type(variable: Any) -> int:
    return int(variable.type.to_onnx_type().tensor_type.elem_type)


def _is_text(variable: Any) -> bool:
    return _element_type(variable) == TensorProto.STRING


def _code(category: str) -> float:
    try:
        return float({"false": 0, "true": 1}.get(category, category))
    except ValueError:
        return np.nan
