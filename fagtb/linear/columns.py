"""The tables that the linear estimators take, and where the sensitive columns are in them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from fagtb.containers import as_pandas, column_positions
from fagtb.model.frames import fitted_order

ColumnChoice = str | int | Sequence[str | int]


def read_table(estimator: Any, X: Any, *, reset: bool, y: Any = "no_validation") -> Any:
    """A DataFrame if X's columns have labels or text, else an array; checked against the fit's.

    With `reset`, the estimator records the columns.
    """
    labels: list[object] = []
    if not (hasattr(X, "toarray") or (type(X) is np.ndarray and X.dtype.kind not in "OUV")):
        X = as_pandas(X, "X")
        labels = list(X.columns) if X.ndim == 2 else []
    if np.ndim(X) != 2 or not labels:
        X = check_array(X, accept_sparse="csr", dtype=np.float64)
    elif None in labels:
        X = X.set_axis(range(len(labels)), axis=1)
    numbered = () if None in labels or all(isinstance(each, str) for each in labels) else labels
    if reset:
        estimator._column_labels = tuple(map(str, numbered))
    else:
        fitted = getattr(estimator, "_column_labels", ())
        if order := fitted_order(numbered, fitted, fitted):
            X = X.iloc[:, order]
    validate_data(estimator, X, y, reset=reset, skip_check_array=True)
    return X


def sensitive_positions(chosen: ColumnChoice | None, X: Any) -> list[int]:
    """Where the chosen columns are in what `read_table` gave."""
    labels = list(getattr(X, "columns", [None] * X.shape[1]))
    return column_positions(chosen, labels, "sensitive column")


def other_positions(positions: Sequence[int], estimator: Any) -> list[int]:
    return [position for position in range(estimator.n_features_in_) if position not in positions]
