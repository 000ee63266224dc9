"""Finding the sensitive columns among an estimator's inputs."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from fagtb.errors import InputError, show, unknown_column

ColumnChoice = str | int | Sequence[str | int]


def column_positions(chosen: ColumnChoice | None, estimator: Any, role: str) -> list[int]:
    """Where columns, given by name or position, are among those that `estimator` was fitted on."""
    width, names = estimator.n_features_in_, list(getattr(estimator, "feature_names_in_", ()))
    positions = []
    for column in [] if chosen is None else np.atleast_1d(np.array(chosen, dtype=object)):
        if isinstance(column, Integral):
            if not -width <= int(column) < width:
                raise InputError(f"{role} {column} is out of range: X has {width} feature(s)")
            positions.append(int(column) % width)
        elif not names:
            raise InputError(f"{role} {show(column)} is a name, but X's columns have no names")
        elif column in names:
            positions.append(names.index(column))
        else:
            raise unknown_column(column, names, role)
    return list(dict.fromkeys(positions))


def other_positions(positions: Sequence[int], estimator: Any) -> list[int]:
    return [position for position in range(estimator.n_features_in_) if position not in positions]
