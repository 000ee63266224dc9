"""The inputs, output and metadata that every served graph has."""

from collections.abc import Sequence
from typing import Literal

import onnx

from fagtb.export.graph import declare_interface, ensemble_to_onnx
from fagtb.model.ensemble import Ensemble
from fagtb.model.features import Feature
from fagtb.model.task import Link, Regression, Task


def as_served(graph: onnx.ModelProto, features: Sequence[Feature], task: Task) -> bytes:
    threshold = 0.0 if isinstance(task, Regression) else task.threshold
    declare_interface(graph, features, threshold, task.labels or None, _link(task))
    return bytes(graph.SerializeToString())


def export(trees: Ensemble, features: Sequence[Feature], task: Task) -> bytes:
    if not trees.fits(len(features)):
        raise ValueError("a tree splits on a feature that the model lacks")
    return as_served(ensemble_to_onnx(trees, features, link=_link(task)), features, task)


def _link(task: Task) -> Link | Literal["logit"]:
    return task.link if isinstance(task, Regression) else "logit"
