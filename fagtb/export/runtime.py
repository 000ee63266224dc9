"""Scoring with an exported graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from fagtb.errors import InputError, show, show_all
from fagtb.tables.encoding import Feature
from fagtb.tables.matching import CategoryMatcher
from fagtb.values import find_column

# One 1-D array a feature: float64 with NaN for missing, or `str` objects with "" for missing.
Columns = Sequence[NDArray[Any]]

# Keeps the graph's intermediate matrix small, however large the batch.
_ROWS_A_RUN = 1024
_UNSEEN_EXAMPLES = 5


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
        rows = len(columns[0])
        if rows > _ROWS_A_RUN:
            parts = (slice(start, start + _ROWS_A_RUN) for start in range(0, rows, _ROWS_A_RUN))
            return np.concatenate([self.scores([c[part] for c in columns]) for part in parts])
        if rows == 0:
            return np.empty(0)
        feed = {name: column[:, None] for name, column in zip(self._inputs, columns, strict=True)}
        scores: NDArray[np.float64] = self._session.run(self._outputs, feed)[0]
        return scores.ravel()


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

    if hasattr(column.type, "value_type"):
        column = column.cast(column.type.value_type)
    distinct = pc.unique(column)
    match = CategoryMatcher(feature).match
    texts = np.array([match(value) for value in distinct.to_pylist()], dtype=object)
    positions = pc.index_in(column, value_set=distinct).to_numpy(zero_copy_only=False)
    rows: NDArray[np.object_] = texts[positions]
    return rows


class UnseenCategories:
    """Collects, over batches, the texts that a model does not know and so scores as missing."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._features = features
        self._examples: dict[str, list[str]] = {}

    def note(self, columns: Columns) -> None:
        for column, feature in zip(columns, self._features, strict=True):
            if feature.type == "category" and (new := set(column) - {"", *feature.categories}):
                seen = self._examples.get(feature.name, ())
                self._examples[feature.name] = sorted(new.union(seen))[:_UNSEEN_EXAMPLES]

    def warnings(self) -> list[str]:
        return [
            f"{show(name)} has values that training never saw, which count as missing, "
            f"such as {show_all(examples)}"
            for name, examples in self._examples.items()
        ]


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
