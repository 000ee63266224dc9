"""Checks what `fit` is given and turns it into arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fagtb.boosting.cells import Cells
from fagtb.boosting.params import BoostingParams, RegressorParams, TreeParams
from fagtb.boosting.sensitive import check_cells, read_cells
from fagtb.boosting.target import NumericTarget, check_exposure, check_labels
from fagtb.containers import as_labels, as_numbers, column_positions, labels_of
from fagtb.errors import InputError, show, show_all, unknown_column
from fagtb.model.encoder import Encoder
from fagtb.model.features import Feature, infer_features
from fagtb.values import label_index

_TINY_TABLE_ROWS = 50


@dataclass(frozen=True)
class TrainingData:
    """Rows ready to boost on. Labels are flags or, with a `target`, numbers on its scale."""

    matrix: NDArray[np.floating[Any]]
    features: tuple[Feature, ...]
    monotone: tuple[int, ...]
    labels: NDArray[Any]
    cells: Cells
    weights: NDArray[np.float64] | None
    # Of the negative and the positive label.
    class_weights: NDArray[np.float64] = field(default_factory=lambda: np.ones(2))
    target: NumericTarget | None = None

    def take(self, rows: Any) -> "TrainingData":
        return replace(
            self,
            matrix=self.matrix[rows],
            labels=self.labels[rows],
            cells=self.cells.take(rows),
            weights=None if self.weights is None else self.weights[rows],
        )


def column_names(wanted: Sequence[str | int] | None, table: pd.DataFrame, role: str) -> list[str]:
    """Resolve columns given by name or by position."""
    # A column without a name also answers to the one that it was given, such as x0.
    names = list(table.columns)
    by_number = labels_of(table)
    return [
        column
        if isinstance(column, str) and column in names
        else names[column_positions(column, by_number, role)[0]]
        for column in wanted or ()
    ]


def read_labels(y: Any, pos_label: object) -> tuple[NDArray[Any], int, NDArray[np.bool_]]:
    """The two classes in order, which of them is positive, and whether each row is."""
    values = as_labels(y)
    found = pd.unique(values)
    if len(found) > 2:
        continuous = found.dtype.kind == "f" and (found % 1 != 0).any()
        raise InputError(
            f"Only binary classification is supported. y has {len(found)} "
            f"{'continuous ' * int(continuous)}values: {show_all(found)}"
        )
    if len(found) < 2:
        raise InputError(f"y has one class, {show_all(found)}; training needs two")
    try:
        classes = np.sort(found)
    except TypeError:
        raise InputError(f"y mixes labels of different types: {show_all(found)}") from None
    positive = 1 if pos_label is None else label_index(pos_label, classes.tolist(), "pos_label")
    return classes, positive, values == classes[positive]


def read_training_data(
    table: pd.DataFrame,
    y: Any,
    sensitive_features: Any,
    sample_weight: Any,
    params: BoostingParams,
) -> tuple[TrainingData, NDArray[Any], Any]:
    """The training data, the two classes and the positive one."""
    _check_not_empty(table)
    classes, positive, labels = read_labels(y, params.pos_label)
    _check_length("y", labels, len(table))
    weights = _read_weights(sample_weight, len(table))
    if weights is not None and not 0 < labels[weights > 0].mean() < 1:
        raise InputError("the rows with a sample_weight above zero hold only one class")
    data = _read_rows(table, labels, sensitive_features, weights, params)
    class_weights = _read_class_weights(params, classes, positive, data.labels, data.weights)
    return replace(data, class_weights=class_weights), classes, classes.tolist()[positive]


def read_numeric_data(
    table: pd.DataFrame,
    y: Any,
    sensitive_features: Any,
    sample_weight: Any,
    exposure: Any,
    params: RegressorParams,
) -> TrainingData:
    _check_not_empty(table)
    labels, weights = read_numbers(y, exposure, sample_weight, len(table), params)
    data = _read_rows(table, labels, sensitive_features, weights, params)
    target = NumericTarget.of(data.labels, data.weights, params)
    return replace(data, labels=target.scaled(data.labels), target=target)


def read_numbers(
    y: Any, exposure: Any, sample_weight: Any, rows: int, params: RegressorParams | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]:
    """Labels per unit of exposure, and weights that count each unit. `params` are to take them."""
    if (labels := as_labels(y)).dtype.kind == "c":
        raise InputError("Complex data not supported: y must hold real numbers")
    labels = as_numbers(labels, "y")
    _check_length("y", labels, rows)
    weights = _read_weights(sample_weight, rows)
    if params is not None:
        check_labels(labels, params, weights)
    if exposure is None:
        return labels, weights
    units = _per_row(exposure, rows, "exposure")
    check_exposure(units, labels)
    return labels / units, units if weights is None else units * weights


def _check_not_empty(table: pd.DataFrame) -> None:
    if 0 in table.shape:
        empty = "sample" if len(table) == 0 else "feature"
        raise InputError(
            f"X has 0 {empty}(s) (shape={table.shape}) while a minimum of 1 is required."
        )


def _read_rows(
    table: pd.DataFrame,
    labels: NDArray[Any],
    sensitive_features: Any,
    weights: NDArray[np.float64] | None,
    params: TreeParams,
) -> TrainingData:
    sensitive_cols = column_names(params.sensitive_cols, table, "sensitive column")
    if sensitive_cols:
        if sensitive_features is not None:
            raise InputError("give sensitive_cols or sensitive_features, not both")
        sensitive_features = table[sensitive_cols]
    inputs = table.drop(columns=sensitive_cols) if sensitive_cols else table
    codes = column_names(params.categorical_features, table, "categorical column")
    features = infer_features(inputs, [name for name in codes if name not in sensitive_cols])
    matrix = _training_matrix(inputs, features)
    monotone = _read_monotone(params, list(table.columns), features)

    positive = labels if labels.dtype == bool else np.zeros(len(labels), dtype=bool)
    cells, group_names = read_cells(sensitive_features, positive, weights, params.constraint)
    data = TrainingData(matrix, features, monotone, labels, cells, weights)
    if weights is not None and not weights.all():
        data = data.take(weights > 0)
    if not any(_varies(column) for column in data.matrix.T):
        alone = "X has 1 sample, and " * (len(table) == 1)
        raise InputError(
            f"{alone}every input column is constant, so there is nothing to learn from"
        )
    if params.constraint is not None:
        check_cells(data.cells, group_names, params.constraint)
    elif len(data.labels) < _TINY_TABLE_ROWS and not (
        params.num_leaves or params.max_depth or params.min_samples_leaf
    ):
        data = _merge_repeats(data)
    return data


def _merge_repeats(data: TrainingData) -> TrainingData:
    """Sort the rows and turn repeats into weights.

    In a tiny table many splits tie and rounding picks one, so without this a row given twice and
    a row of weight 2 would lead to different models.
    """
    rows = np.column_stack([data.cells.codes, data.labels, data.matrix])
    _, first, inverse = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    weights = np.bincount(inverse, data.weights).astype(np.float64)
    return replace(data.take(first), weights=weights)


def _training_matrix(inputs: pd.DataFrame, features: Sequence[Feature]) -> NDArray[Any]:
    encoder = Encoder(features)
    if encoder.is_encoded(inputs) and set(inputs.dtypes) == {np.dtype(np.float32)}:
        return np.asarray(inputs.to_numpy())
    return encoder.matrix(inputs)


def _varies(column: NDArray[Any]) -> bool:
    return bool((column != column[0]).any() and not np.isnan(column).all())


def _check_length(name: str, values: NDArray[Any], rows: int) -> None:
    if values.shape != (rows,):
        raise InputError(f"X has {rows} rows, but {name} has shape {values.shape}")


def _per_row(values: Any, rows: int, name: str) -> NDArray[np.float64]:
    numbers = as_numbers([values] * rows if np.isscalar(values) else values, name)
    _check_length(name, numbers, rows)
    return numbers


def _read_weights(sample_weight: Any, rows: int) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    weights = _per_row(sample_weight, rows, "sample_weight")
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise InputError("sample_weight must be finite and not negative")
    if not weights.any():
        raise InputError("every sample_weight is zero")
    return weights


def _read_class_weights(
    params: BoostingParams,
    classes: NDArray[Any],
    positive: int,
    labels: NDArray[np.bool_],
    weights: NDArray[np.float64] | None,
) -> NDArray[np.float64]:
    if params.class_weight == "balanced":
        totals = np.bincount(labels, weights)
        return np.asarray(totals.sum() / (2 * totals))
    by_label = np.ones(2)
    for label, weight in (params.class_weight or {}).items():
        by_label[int(label_index(label, classes.tolist(), "class_weight key") == positive)] = weight
    return by_label


def _read_monotone(
    params: TreeParams, columns: list[str], features: Sequence[Feature]
) -> tuple[int, ...]:
    names = [feature.name for feature in features]
    directions = params.monotone_constraints or {}
    if isinstance(directions, list):
        if len(directions) not in (len(columns), len(names)):
            raise InputError(
                f"monotone_constraints has {len(directions)} entries for {len(names)} features"
            )
        listed = columns if len(directions) == len(columns) else names
        directions = {name: sign for name, sign in zip(listed, directions, strict=True) if sign}
    for name in directions:
        if name not in names:
            raise unknown_column(name, names, "monotone_constraints: feature")
        if directions[name] and not features[names.index(name)].is_ordered:
            raise InputError(
                f"monotone_constraints: {show(name)} holds categories, which have no order"
            )
    return tuple(directions.get(name, 0) for name in names)
