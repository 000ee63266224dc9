"""Finding a model's columns in a caller's table."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.containers import as_table
from fagtb.errors import FagtbWarning, InputError, show, show_all, unknown_column
from fagtb.values import find_column


@dataclass(frozen=True)
class Layout:
    """The columns that a model was fitted on, sensitive ones included."""

    columns: tuple[str, ...]
    named: bool = True
    # pandas' labels as text, where not all were names.
    labels: tuple[str, ...] = ()

    @classmethod
    def of(cls, table: Any) -> "Layout":
        """The layout of what `as_table` gave."""
        labels = tuple(map(str, table.attrs["labels"]))
        return cls(tuple(table.columns), table.attrs["named"], labels)

    def select(self, X: Any, inputs: Sequence[str]) -> Any:
        """The inputs' columns: by name, or by position when X or the layout has no names."""
        table = self._in_fitted_order(as_table(X), inputs)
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

    def _in_fitted_order(self, table: Any, inputs: Sequence[str]) -> Any:
        label_of = dict(zip(self.columns, self.labels, strict=False))
        wanted = [label_of[name] for name in inputs if name in label_of]
        order = fitted_order(table.attrs["labels"], self.labels, wanted)
        return as_table(table.iloc[:, order].set_axis(inputs, axis=1)) if order else table


def fitted_order(
    given: Sequence[object], fitted: Sequence[str], wanted: Sequence[str]
) -> list[int] | None:
    """Where the wanted columns are, if labels that are no names (1, 2, 3) moved since the fit."""
    if not (given and fitted):
        return None
    places = {str(label): at for at, label in enumerate(given)}
    if list(places) in (list(wanted), list(fitted)) or not places.keys() >= set(wanted):
        return None
    # pandas numbers an array's columns so by itself, which says nothing of what they hold.
    is_default = list(given) == list(range(len(given))) and len(given) in (len(wanted), len(fitted))
    warnings.warn(
        f"X's columns are labelled {show_all(map(str, given))}, but were {show_all(fitted)} in "
        f"fit; they are taken by {'position' if is_default else 'label'}",
        FagtbWarning,
        stacklevel=4,
    )
    return None if is_default else [places[label] for label in wanted]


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
