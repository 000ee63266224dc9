"""Collecting ONNX nodes under names that cannot collide with a user's columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import NodeProto, helper

ML_DOMAIN = "ai.onnx.ml"


@dataclass(frozen=True)
class Node:
    op_type: str
    inputs: Sequence[str]
    output: str
    domain: str
    attributes: dict[str, Any]


class Nodes:
    """Nodes and constants in the order of their use, for a graph of ours or for skl2onnx's."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.nodes: list[Node] = []
        self.constants: dict[str, NDArray[Any]] = {}

    def add(self, op_type: str, *inputs: str, domain: str = "", **attributes: Any) -> str:
        """Append a node and return the name of its output."""
        output = f"{self._prefix}{op_type}_{len(self.nodes)}"
        self.nodes.append(Node(op_type, inputs, output, domain, attributes))
        return output

    def constant(self, values: ArrayLike) -> str:
        name = f"{self._prefix}constant_{len(self.constants)}"
        self.constants[name] = np.asarray(values)
        return name

    def protos(self) -> list[NodeProto]:
        return [
            helper.make_node(n.op_type, n.inputs, [n.output], domain=n.domain, **n.attributes)
            for n in self.nodes
        ]

    def sigmoid(self, log_odds: str) -> str:
        """1 / (1 + e^-x), to the same last bit wherever a row is in its batch.

        onnxruntime's Sigmoid and Exp round a batch's last rows differently from the rest.
        """
        one = self.constant(1.0)
        odds_against = self.add("Pow", self.constant(np.exp(-1.0)), log_odds)
        return self.add("Div", one, self.add("Add", one, odds_against))

    def inverse_link(self, link: str, raw_scores: str) -> str:
        if link == "log":
            # Not Exp, for the reason that `sigmoid` gives.
            return self.add("Pow", self.constant(np.e), raw_scores)
        return self.sigmoid(raw_scores) if link == "logit" else raw_scores

    def look_up(self, texts: str, categories: Sequence[str], table: NDArray[Any]) -> str:
        """Each text's row of `table`, whose last row serves missing and unseen texts."""
        codes = self.add(
            "LabelEncoder",
            texts,
            domain=ML_DOMAIN,
            keys_strings=[*categories, ""],
            values_int64s=list(range(len(categories) + 1)),
            default_int64=len(categories),
        )
        return self.add("GatherND", self.constant(table), codes)


def free_prefix(taken: Iterable[str]) -> str:
    """A prefix with which none of the names starts."""
    names, prefix = list(taken), "fagtb_"
    while any(name.startswith(prefix) for name in names):
        prefix += "_"
    return prefix
