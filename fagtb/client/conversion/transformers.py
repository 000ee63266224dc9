"""A pipeline's preprocessing as nodes.

skl2onnx encodes and imputes in float32, which sends rows down other branches of a tree, and it
cannot impute text. So these steps, and the routing of columns, are written here in float64.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder

from fagtb.client.conversion.graph import Column, Graph
from fagtb.client.conversion.libraries import by_skl2onnx, cannot_convert
from fagtb.errors import InputError, show, show_all
from fagtb.values import value_text

_UNSEEN_TEXT, _UNSEEN_NUMBER = "\0unseen", -(2**31) + 1


def transform(graph: Graph, step: Any, columns: list[Column]) -> list[Column]:
    """The columns that a fitted step makes of these."""
    if step is None or isinstance(step, str):
        return [] if step == "drop" else columns
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            columns = transform(graph, inner, columns)
        return columns
    if isinstance(step, ColumnTransformer | FeatureUnion):
        return _side_by_side(graph, step, columns)
    if isinstance(step, SimpleImputer):
        return _imputed(graph, step, columns)
    if isinstance(step, OneHotEncoder | OrdinalEncoder | TargetEncoder):
        return encoded_columns(graph, step, columns)
    if isinstance(step, FunctionTransformer):
        return _function_of(graph, step, columns)
    result = by_skl2onnx(graph, step, columns)
    return graph.columns(result, len(step.get_feature_names_out()))


def _side_by_side(graph: Graph, step: Any, columns: list[Column]) -> list[Column]:
    if isinstance(step, FeatureUnion):
        branches = [(name, inner, columns) for name, inner in step.transformer_list]
    else:
        places = step._transformer_to_input_indices
        branches = [
            (name, inner, [columns[at] for at in places[name]])
            for name, inner, _ in step.transformers_
        ]
    made = []
    for name, inner, own in branches:
        part = transform(graph, inner, own) if own else []
        if part and (weight := (step.transformer_weights or {}).get(name)) is not None:
            weighted = graph.add("Mul", graph.matrix(part), graph.constant(float(weight)))
            part = graph.columns(weighted, len(part))
        made += part
    return made


def _imputed(graph: Graph, step: Any, columns: list[Column]) -> list[Column]:
    filled, indicators = [], []
    marker = step.missing_values if value_text(step.missing_values) else None
    for column, fill in zip(columns, step.statistics_, strict=True):
        if column.kind == "number":
            values, filler = graph.matrix([column]), graph.constant(float(fill))
            absent = graph.add("IsNaN", values)
            if marker is not None:
                absent = graph.add("Equal", values, graph.constant(float(marker)))
        else:
            text = value_text(bool(fill) if column.kind == "flag" else fill) or ""
            values, filler = column.tensor, graph.constant(np.array(text, object))
            blank = graph.constant(np.array(value_text(marker) or "", object))
            absent = graph.add("Equal", values, blank)
        # A column that was empty in the fit is dropped.
        if step.strategy == "constant" or not pd.isna(fill):
            result = graph.add("Where", absent, filler, values)
            filled.append(Column(result, column.name, column.kind))
        indicators.append(Column(graph.cast(absent), column.name))
    return filled + [
        indicators[at] for at in (step.indicator_.features_ if step.indicator_ else ())
    ]


def encoded_columns(graph: Graph, step: Any, columns: list[Column]) -> list[Column]:
    """The encoder is asked what it makes of each category, so its options need no code here."""
    is_one_hot = isinstance(step, OneHotEncoder)
    widths = step._n_features_outs if is_one_hot else [1] * len(columns)
    made: list[Column] = []
    for at, (column, width) in enumerate(zip(columns, widths, strict=True)):
        known = list(step.categories_[at])
        has_text = any(isinstance(each, str) for each in known)
        if has_text != (column.kind == "text") and any(map(value_text, known)):
            raise InputError(
                f"the model knows {show(column.name)} as {show_all(known, 3)}, but the rows hold "
                f"{'numbers' if has_text else 'text'} there; give them the types of the fit"
            )
        if column.kind == "flag":
            column = graph.as_number(column)
        unseen = _UNSEEN_TEXT if has_text else _UNSEEN_NUMBER
        refuses = step.get_params().get("handle_unknown") == "error"
        rows = _encode(step, at, known + [unseen] * (not refuses))[:, len(made) : len(made) + width]
        # One-hot codes count from 1, and 0 is no column at all.
        codes = (rows @ np.arange(1.0, width + 1)).tolist()
        default = np.nan if refuses else codes.pop()
        result = graph.mapped(column, dict(zip(known, codes, strict=True)), default)
        if is_one_hot:
            hot = graph.cast(graph.add("Equal", result, graph.constant(np.arange(1.0, width + 1))))
            # What the encoder refuses becomes NaN.
            result = graph.add("Add", hot, graph.add("Sub", result, result)) if refuses else hot
        made += graph.columns(result, width)
    return made


def _encode(step: Any, position: int, values: list[Any]) -> Any:
    """The encoder's rows for these values of one column, beside any value of the others."""
    columns = [
        pd.Series(values if at == position else [known[0]] * len(values), dtype=object)
        for at, known in enumerate(step.categories_)
    ]
    typed = [
        column if known.dtype.kind in "OU" else column.astype(float)
        for column, known in zip(columns, step.categories_, strict=True)
    ]
    with warnings.catch_warnings(action="ignore"):
        encoded = step.transform(pd.concat(typed, axis=1))
    return sparse.csr_array(encoded if sparse.issparse(encoded) else np.asarray(encoded, float))


def _function_of(graph: Graph, step: Any, columns: list[Column]) -> list[Column]:
    if step.func is None:
        return columns
    if step.func not in (np.log, np.log1p, np.sqrt):
        raise cannot_convert(step, "only NumPy's log, log1p and sqrt are known")
    values = graph.matrix(columns)
    if step.func is np.log1p:
        values = graph.add("Add", values, graph.constant(1.0))
    return graph.columns(graph.add("Sqrt" if step.func is np.sqrt else "Log", values), len(columns))
