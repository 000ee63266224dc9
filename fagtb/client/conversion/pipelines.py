"""A scikit-learn estimator, with all that is around it, as one graph on the raw columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from fagtb.client.conversion.graph import Column, Graph
from fagtb.client.conversion.predictors import predict
from fagtb.client.conversion.transformers import transform
from fagtb.export.graph import declare_interface
from fagtb.export.nodes import free_prefix
from fagtb.importing.options import DEFAULT_THRESHOLD
from fagtb.model.features import Feature, numbers_of

_METHODS = ("sigmoid", "isotonic")


def pipeline_graph(model: Any, rows: pd.DataFrame, given: Any) -> bytes:
    """`rows` has the model's columns under the table's names, and `given` as the model takes it."""
    graph = Graph(free_prefix(rows.columns))
    inputs = [Column(name, name, _kind(column)) for name, column in rows.items()]
    whole, read = graph.model(graph.add("Identity", _score(graph, model, inputs, given[:1])))
    features = [
        Feature(each.name, "number" if each.kind == "number" else "category")
        for each in inputs
        if each.name in read
    ]
    if is_classifier(model):
        declare_interface(whole, features, DEFAULT_THRESHOLD, model.classes_.tolist())
    else:
        declare_interface(whole, features, 0, None, "identity")
    return bytes(whole.SerializeToString())


def _score(graph: Graph, model: Any, columns: list[Column], probe: Any) -> str:
    *outer, last = layers(model)
    for layer in outer:
        for _, step in layer.steps[:-1] if isinstance(layer, Pipeline) else ():
            # A sampler acts only in the fit.
            if step not in (None, "passthrough") and not hasattr(step, "fit_resample"):
                columns, probe = transform(graph, step, columns), step.transform(probe)
    folds = getattr(last, "calibrated_classifiers_", ())
    if not (folds and hasattr(folds[0].estimator, "predict_proba") and last.method in _METHODS):
        return predict(graph, last, columns, probe)
    parts = [
        _calibrated(graph, fold, _score(graph, fold.estimator, columns, probe)) for fold in folds
    ]
    return graph.add("Div", graph.add("Sum", *parts), graph.constant(float(len(parts))))


def _calibrated(graph: Graph, fold: Any, score: str) -> str:
    add, constant, (curve,) = graph.add, graph.constant, fold.calibrators
    if hasattr(fold.estimator, "decision_function"):
        score = add("Log", add("Div", score, add("Sub", constant(1.0), score)))
    if fold.method == "sigmoid":
        slope, shift = constant(-float(curve.a_)), constant(-float(curve.b_))
        return graph.sigmoid(add("Add", add("Mul", score, slope), shift))
    # Each of the curve's segments adds its rise, in the share that the score has passed.
    x, y = (np.asarray(each, float) for each in (curve.X_thresholds_, curve.y_thresholds_))
    passed = add("Div", add("Sub", score, constant(x[:-1])), constant(np.diff(x)))
    shares = add("Clip", passed, constant(0.0), constant(1.0))
    return add("Add", add("MatMul", shares, constant(np.diff(y)[:, None])), constant(y[0]))


def layers(model: Any) -> Iterator[Any]:
    """The model, and each estimator within it that gives its scores."""
    yield model
    if isinstance(model, FrozenEstimator):
        yield from layers(model.estimator)
    elif isinstance(model, Pipeline):
        yield from layers(model.steps[-1][1])
    elif isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        yield from layers(getattr(model, "estimator_", model.estimator))
    elif hasattr(model, "best_estimator_"):
        yield from layers(model.best_estimator_)


def _kind(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(column.cat.categories)
    if column.dtype.kind == "b":
        return "flag"
    return "text" if numbers_of(column) is None else "number"
