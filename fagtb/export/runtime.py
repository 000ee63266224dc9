"""Scoring with an exported graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from fagtb.errors import InputError, show
from fagtb.tables.encoding import Feature, category_text
from fagtb.values import find_column, value_key, value_text

# One 1-D array a feature: float64 with NaN for missing, or `str` objects with "" for missing.
Columns = Sequence[NDArray[Any]]

# Keeps the graph's intermediate matrix small, however large the batch.
_ROWS_A_RUN = 1024
_FLAGS: dict[str | None, str] = {"true": "true", "1": "true", "false": "false", "0": "false"}


class OnnxScorer:
    """Runs a served graph. Safe to share between threads."""

    def __init__(self, graph: bytes, features: Sequence[Feature]) -> None:
        options = onnxruntime.SessionOptions()
        # More threads would make a row's score depend on its batch, and spin while idle.
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # An arena keeps its largest batch's memory for as long as the model is loaded.
        options.enable_cpu_mem_arena = False
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [feature.name for feature in features]
        self._outputs = [self._session.get_outputs()[0].name]

    def scores(self, columns: Columns) -> NDArray[np.float64]:
        """The positive label's score for each row."""
        scores = np.empty(len(columns[0]))
        for start in range(0, len(scores), _ROWS_A_RUN):
            rows = slice(start, start + _ROWS_A_RUN)
            feed = {name: c[rows, None] for name, c in zip(self._inputs, columns, strict=True)}
            scores[rows] = self._session.run(self._outputs, feed)[0][:, 0]
        return scores


def table_columns(table: Any, features: Sequence[Feature]) -> list[NDArray[Any]]:
    """The features' columns of a pyarrow table or record batch, as the graph takes them."""
    columns = []
    for feature in features:
        name = find_column(feature.name, table.schema.names)
        if name is None:
            raise InputError(f"the table lacks the feature {show(feature.name)}")
        convert = _number_column if feature.type == "number" else _category_column
        columns.append(convert(table.column(name), feature))
    return columns


def _number_column(column: Any, feature: Feature) -> NDArray[np.float64]:
    import pyarrow as pa

    try:
        numbers = column.cast(pa.float64(), safe=False)
    except pa.ArrowException as error:
        raise InputError(f"the feature {show(feature.name)} needs numbers: {error}") from None
    return np.asarray(numbers.to_numpy(zero_copy_only=False), dtype=np.float64)


def _category_column(column: Any, feature: Feature) -> NDArray[np.object_]:
    import pyarrow.compute as pc

    distinct = pc.unique(column)
    known = set(feature.categories)
    texts = np.array([_category(value, feature, known) for value in distinct.to_pylist()], object)
    positions = pc.index_in(column, value_set=distinct).to_numpy(zero_copy_only=False)
    rows: NDArray[np.object_] = texts[positions]
    return rows


def _category(value: object, feature: Feature, known: set[str]) -> str:
    """A column that is read as text still holds the codes and flags of training: 7.0 and TRUE."""
    text = category_text(value) or ""
    if text in known:
        return text
    if feature.is_ordered:
        return _FLAGS.get(value_key(text), text)
    return value_text(text) or ""


def unseen_categories(columns: Columns, features: Sequence[Feature]) -> dict[str, set[str]]:
    """By feature, the texts that the model does not know and so scores as missing."""
    unseen = {
        feature.name: set(column).difference(feature.categories, [""])
        for column, feature in zip(columns, features, strict=True)
        if feature.type == "category"
    }
    return {name: texts for name, texts in unseen.items() if texts}


def columns_to_matrix(columns: Columns, features: Sequence[Feature]) -> NDArray[np.float64]:
    """The numbers that the graph sees: a category's index, and NaN if missing or unseen."""
    matrix = np.empty((len(columns[0]), len(features)))
    for position, (column, feature) in enumerate(zip(columns, features, strict=True)):
        if feature.type == "number":
            matrix[:, position] = column
        else:
            codes = {category: code for code, category in enumerate(feature.categories)}
            matrix[:, position] = [codes.get(text, np.nan) for text in column]
    return matrix


def matrix_to_columns(
    matrix: NDArray[np.float64], features: Sequence[Feature]
) -> list[NDArray[Any]]:
    """The graph's inputs for rows that are already encoded."""
    columns: list[NDArray[Any]] = []
    for values, feature in zip(matrix.T, features, strict=True):
        if feature.type == "number":
            columns.append(np.ascontiguousarray(values))
        else:
            texts = np.array([*feature.categories, ""], dtype=object)
            columns.append(texts[np.nan_to_num(values, nan=-1).astype(np.intp)])
    return columns
