"""The steps that skl2onnx and onnxmltools convert."""

import copy
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from skl2onnx import to_onnx
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, StringTensorType
from sklearn.base import is_classifier

from fagtb.client.conversion.graph import Column, Graph
from fagtb.errors import InputError
from fagtb.export.graph import OPSET
from fagtb.scoring.session import open_session

_OPSETS = {"": OPSET, "ai.onnx.ml": 3}
_TYPES = {np.float64: DoubleTensorType, np.float32: FloatTensorType}


def by_skl2onnx(graph: Graph, step: Any, columns: Sequence[Column]) -> str:
    """A step's last output. It computes in float64, where its converter can."""
    members = [step, *step.get_params().values()]
    # These round their inputs to float32, and in float64 skl2onnx can loop forever on them.
    has_trees = any(type(m).__module__.startswith(("sklearn.tree", "sklearn.ens")) for m in members)
    options = {id(step): {"zipmap": False}} if is_classifier(step) else None
    # Ours take an input a column: they read text, and leave their sensitive columns unread.
    is_ours = type(step).__module__.startswith("fagtb.")
    for dtype in (np.float32,) if has_trees else _TYPES:
        inputs = [
            (group[0].tensor, StringTensorType([None, 1]))
            if is_ours and group[0].kind == "text"
            else (graph.cast(graph.matrix(group), dtype), _TYPES[dtype]([None, len(group)]))
            for group in ([[column] for column in columns] if is_ours else [columns])
        ]
        types = [(f"input_{at}", kind) for at, (_, kind) in enumerate(inputs)]
        try:
            with warnings.catch_warnings(action="ignore"):
                part = to_onnx(step, initial_types=types, options=options, target_opset=_OPSETS)
            open_session(part.SerializeToString())
        except Exception as error:  # converters raise every kind
            failure = error
        else:
            return graph.include(part, [tensor for tensor, _ in inputs])
    raise cannot_convert(step, failure) from failure


def by_onnxmltools(graph: Graph, model: Any, matrix: str, is_sparse: bool) -> str:
    """An XGBoost model's last output."""
    try:
        from onnxmltools import convert_xgboost
        from onnxmltools.convert.common import data_types
    except ImportError:
        raise InputError("converting XGBoost needs onnxmltools: pip install onnxmltools") from None

    model = copy.deepcopy(model)
    booster = model.get_booster()
    if "c" in (booster.feature_types or ()):
        raise cannot_convert(model, "its categorical splits have no converter; one-hot encode them")
    # The converter knows columns only by their positions.
    booster.feature_names = booster.feature_types = None
    types = [("input", data_types.FloatTensorType([None, booster.num_features()]))]
    try:
        part = convert_xgboost(model, initial_types=types)
    except Exception as error:
        raise cannot_convert(model, error) from error
    # To XGBoost, what a sparse matrix leaves out is missing, not 0.
    for missing in {0.0 if is_sparse else np.nan, float(model.missing)}:
        if not np.isnan(missing):
            is_missing = graph.add("Equal", matrix, graph.constant(missing))
            matrix = graph.add("Where", is_missing, graph.constant(np.nan), matrix)
    return graph.include(part, [graph.cast(matrix, np.float32)])


def cannot_convert(step: Any, cause: object) -> InputError:
    reason = " ".join(str(cause).split()).partition(". ")[0][:300]
    return InputError(
        f"{type(step).__name__} cannot be converted to ONNX ({reason}). Replace that step, or "
        "keep serving the model where it is, and monitor it with `declare` and `log`"
    )
