"""Whatever table a caller holds, as a DataFrame with a model's columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import InputError, show, show_all, unknown_column
from fagtb.values import find_column


@dataclass(frozen=True)
class Layout:
    """The columns that a model was fitted on, sensitive ones included."""

    columns: tuple[str, ...]
    named: bool = True

    def select(self, X: Any, inputs: Sequence[str]) -> Any:
        """The inputs' columns: by name, or by position when X or the layout has no names."""
        table = as_table(X)
        present = list(table.columns)
        if table.attrs["named"]:
            if present == inputs:
                return table
            found = [find_column(name, present) for name in inputs]
            if None not in found:
                return table[found].set_axis(inputs, axis=1)
            if self.named:
                raise unknown_column(inputs[found.index(None)], present, "feature")
        if len(present) == len(inputs):
            return table.set_axis(inputs, axis=1)
        if len(present) == len(self.columns):
            return table.set_axis(list(self.columns), axis=1)[list(inputs)]
        raise InputError(
            f"X has {len(present)} features, but fagtb is expecting {len(self.columns)} features "
            "as input"
        )


def as_table(X: Any) -> Any:
    """X as a DataFrame with unique string names, sharing X's memory where it can.

    Unnamed columns are called x0, x1, ..., and `attrs["named"]` says whether any had a name.
    """
    import pandas as pd

    if hasattr(X, "toarray"):
        raise InputError("sparse input is not supported; pass X.toarray()")
    if hasattr(X, "num_columns"):
        # Without the nullable type, a missing cell would round long codes to floats.
        X = X.to_pandas(types_mapper=lambda kind: pd.Int64Dtype() if kind == "int64" else None)
    elif hasattr(X, "to_pandas"):
        X = X.to_pandas()
    elif isinstance(X, Mapping) or (isinstance(X, list) and X and isinstance(X[0], Mapping)):
        X = pd.DataFrame(X)
    elif not isinstance(X, pd.DataFrame):
        # A list goes through `object`, since NumPy would turn numbers beside strings into text.
        array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        if array.ndim != 2:
            raise InputError(
                f"X must be a table of rows and columns, got {array.ndim} dimension(s). Reshape "
                "your data with X.reshape(-1, 1) for one column or X.reshape(1, -1) for one row"
            )
        X = pd.DataFrame(array, copy=False)
    names = [name if isinstance(name, str) else f"x{i}" for i, name in enumerate(X.columns)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"more than one column is called {show_all(repeated)}")
    table = X.set_axis(names, axis=1)
    table.attrs = {"named": any(isinstance(name, str) for name in X.columns)}
    return table


def factorize(column: Any, name: str) -> tuple[NDArray[np.intp], list[Any]]:
    try:
        codes, values = column.factorize()
    except TypeError as error:
        raise NestedValueError(
            f"column {show(name)}: each argument must be a string or a number ({error})"
        ) from error
    return codes, list(values)


class NestedValueError(InputError, TypeError):
    """A cell holds a list or a mapping; scikit-learn expects a TypeError for it."""


def index_of(X: Any) -> Any:
    """X's index, for a result that lines up with it; None unless X is a DataFrame."""
    return X.index if hasattr(X, "iloc") else None
