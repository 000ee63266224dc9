"""Checks what `fit` is given and turns it into arrays."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fagtb.boosting.params import BoostingParams
from fagtb.containers import as_labels, as_numbers, column_positions, labels_of
from fagtb.errors import FagtbWarning, InputError, LimitError, show, show_all, unknown_column
from fagtb.groups import UNKNOWN, encode_groups
from fagtb.model.encoder import Encoder
from fagtb.model.features import Feature, infer_features
from fagtb.values import label_index

MAX_GROUPS = 500
_FEW_ROWS = 30
_TINY_TABLE_ROWS = 50


@dataclass(frozen=True)
class TrainingData:
    """Rows ready to boost on. A row's cell is 2 · group + label; the last group is "unknown"."""

    matrix: NDArray[np.floating[Any]]
    features: tuple[Feature, ...]
    monotone: tuple[int, ...]
    labels: NDArray[np.bool_]
    cells: NDArray[np.int16]
    n_groups: int
    weights: NDArray[np.float64] | None
    class_weights: NDArray[np.float64]  # of the negative and the positive label

    def cell_sums(self, values: NDArray[Any] | None, rows: Any = slice(None)) -> NDArray[Any]:
        """Sums of per-row values (counts for None) over some rows, by group and label."""
        chosen = None if values is None else values[rows]
        return np.bincount(self.cells[rows], chosen, 2 * self.n_groups + 2).reshape(-1, 2)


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
    if 0 in table.shape:
        empty = "sample" if len(table) == 0 else "feature"
        raise InputError(
            f"X has 0 {empty}(s) (shape={table.shape}) while a minimum of 1 is required."
        )
    sensitive_cols = column_names(params.sensitive_cols, table, "sensitive column")
    if sensitive_cols:
        if sensitive_features is not None:
            raise InputError("give sensitive_cols or sensitive_features, not both")
        sensitive_features = table[sensitive_cols]
    inputs = table.drop(columns=sensitive_cols) if sensitive_cols else table
    codes = column_names(params.categorical_features, table, "categorical column")
    features = infer_features(inputs, [name for name in codes if name not in sensitive_cols])
    matrix = _training_matrix(inputs, features)

    classes, positive, labels = read_labels(y, params.pos_label)
    _check_length("y", labels, len(table))
    weights = _read_weights(sample_weight, len(table))
    groups, group_names = _read_groups(sensitive_features, len(table), params)
    if weights is not None and not weights.all():
        kept = weights > 0
        matrix, labels, groups, weights = matrix[kept], labels[kept], groups[kept], weights[kept]
        if labels.all() or not labels.any():
            raise InputError("the rows with a sample_weight above zero hold only one class")
    if not any(_varies(column) for column in matrix.T):
        raise InputError("every input column is constant, so there is nothing to learn from")

    data = TrainingData(
        matrix=matrix,
        features=features,
        monotone=_read_monotone(params, list(table.columns), features),
        labels=labels,
        cells=(2 * groups + labels).astype(np.int16),
        n_groups=len(group_names),
        weights=weights,
        class_weights=_read_class_weights(params, classes, positive, labels, weights),
    )
    if params.constraint is not None:
        _check_cells(data.cell_sums(None)[:-1], group_names, params.constraint)
    elif len(labels) < _TINY_TABLE_ROWS and not (
        params.num_leaves or params.max_depth or params.min_samples_leaf
    ):
        data = _merge_repeats(data)
    return data, classes, classes.tolist()[positive]


def _merge_repeats(data: TrainingData) -> TrainingData:
    """Sort the rows and turn repeats into weights.

    In a tiny table many splits tie and rounding picks one, so without this a row given twice and
    a row of weight 2 would lead to different models.
    """
    rows = np.column_stack([data.cells, data.matrix])
    _, first, inverse = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    weights = np.bincount(inverse, data.weights).astype(np.float64)
    matrix, labels, cells = data.matrix[first], data.labels[first], data.cells[first]
    return replace(data, matrix=matrix, labels=labels, cells=cells, weights=weights)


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


def _read_weights(sample_weight: Any, rows: int) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    repeated = [sample_weight] * rows if np.isscalar(sample_weight) else sample_weight
    weights = as_numbers(repeated, "sample_weight")
    _check_length("sample_weight", weights, rows)
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise InputError("sample_weight must be finite and not negative")
    if not weights.any():
        raise InputError("every sample_weight is zero")
    return weights


def _read_groups(
    sensitive_features: Any, rows: int, params: BoostingParams
) -> tuple[NDArray[np.int32], list[str]]:
    if sensitive_features is None:
        if params.constraint is not None:
            raise InputError(
                f"constraint={show(params.constraint)} needs groups: pass sensitive_features to "
                "fit or set sensitive_cols (or set constraint=None for plain boosting)"
            )
        return np.zeros(rows, dtype=np.int32), []
    groups = encode_groups(sensitive_features)
    _check_length("sensitive_features", groups.codes, rows)
    count = len(groups.values)
    if count > MAX_GROUPS:
        raise LimitError(
            f"{show_all(groups.columns)} gives {count} groups and the limit is {MAX_GROUPS}; "
            "put a column of numbers into bins first"
        )
    names = [groups.name(code) for code in range(count)]
    return np.where(groups.codes == UNKNOWN, count, groups.codes), names


def _check_cells(rows: NDArray[Any], names: list[str], constraint: str) -> None:
    present = [name for name, count in zip(names, rows.sum(axis=1), strict=True) if count]
    if len(present) < 2:
        found = f"only {show(present[0])}" if present else "none"
        raise InputError(f"fairness needs at least two groups, and the rows have {found}")
    compared = {
        "demographic_parity": {"rows": rows.sum(axis=1)},
        "equalized_odds": {"positive labels": rows[:, 1], "negative labels": rows[:, 0]},
        "equal_opportunity": {"positive labels": rows[:, 1]},
    }[constraint]
    for what, counts in compared.items():
        for affected, problem in (
            (counts == 0, f"no {what}, so that rate is undefined and is not constrained"),
            (
                (counts > 0) & (counts < _FEW_ROWS),
                f"fewer than {_FEW_ROWS} {what}, too few for fairness to hold on new rows",
            ),
        ):
            if affected.any():
                listed = show_all(names[code] for code in np.flatnonzero(affected))
                warnings.warn(f"group {listed} has {problem}", FagtbWarning, stacklevel=4)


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
    params: BoostingParams, columns: list[str], features: Sequence[Feature]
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
