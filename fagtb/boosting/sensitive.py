"""Checks the groups that `fit` is given, known or probable, and turns them into cells."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.boosting.cells import Cells, ProbableCells
from fagtb.errors import FagtbWarning, InputError, LimitError, show, show_all
from fagtb.groups import UNKNOWN, encode_groups
from fagtb.metrics.goal_status import MIN_ROWS
from fagtb.metrics.linear_weights import linear_weights
from fagtb.probabilities import GroupProbabilities

MAX_GROUPS = 500

_LABELS_NEEDED = {
    "demographic_parity": {"rows": [0, 1]},
    "equalized_odds": {"positive labels": [1], "negative labels": [0]},
    "equal_opportunity": {"positive labels": [1]},
}


def read_cells(
    sensitive_features: Any,
    positive: NDArray[np.bool_],
    weights: NDArray[np.float64] | None,
    constraint: str | None,
) -> tuple[Cells, list[str | None]]:
    """The cells, and each group's name; None for one that its probabilities leave unknown."""
    if sensitive_features is None:
        if constraint is not None:
            raise InputError(
                f"constraint={show(constraint)} needs groups: pass sensitive_features to "
                "fit or set sensitive_cols (or set constraint=None for plain boosting)"
            )
        return Cells(positive.astype(np.int16), 0), []
    if isinstance(sensitive_features, GroupProbabilities):
        _check_length(len(sensitive_features), len(positive))
        return _probable_cells(sensitive_features, positive, weights, constraint)
    groups = encode_groups(sensitive_features)
    _check_length(len(groups.codes), len(positive))
    count = len(groups.values)
    if count > MAX_GROUPS:
        raise LimitError(
            f"{show_all(groups.columns)} gives {count} groups and the limit is {MAX_GROUPS}; "
            "put a column of numbers into bins first, or pass probabilities as GroupProbabilities"
        )
    codes = 2 * np.where(groups.codes == UNKNOWN, count, groups.codes) + positive
    return Cells(codes.astype(np.int16), count), [groups.name(code) for code in range(count)]


def check_cells(cells: Cells, names: list[str | None], constraint: str) -> None:
    """Refuse fewer than two groups, and warn of those with too few rows."""
    rows, squares = cells.sums(None)[:-1], cells.square_sums(None)[:-1]
    present = [name for name, count in zip(names, rows.sum(axis=1), strict=True) if count]
    if len(present) < 2:
        found = f"only {show(present[0])}" if present else "none"
        raise InputError(f"fairness needs at least two groups, and the rows have {found}")
    worth = "probabilities worth " * isinstance(cells, ProbableCells)
    for what, labels in _LABELS_NEEDED[constraint].items():
        counts = rows[:, labels].sum(axis=1).clip(0) ** 2 / squares[:, labels].sum(axis=1).clip(
            1e-9
        )
        for affected, problem in (
            (counts == 0, f"no {what}, so that rate is undefined and is not constrained"),
            (
                (counts > 0) & (counts < MIN_ROWS),
                f"{worth}fewer than {MIN_ROWS} {what}, too few for fairness to hold on new rows",
            ),
        ):
            if listed := [names[code] for code in np.flatnonzero(affected) if names[code]]:
                warnings.warn(f"group {show_all(listed)} has {problem}", FagtbWarning, stacklevel=5)


def _probable_cells(
    groups: GroupProbabilities,
    positive: NDArray[np.bool_],
    weights: NDArray[np.float64] | None,
    constraint: str | None,
) -> tuple[Cells, list[str | None]]:
    estimate = linear_weights(groups, weights)
    names = np.array([f"{groups.name}={name}" for name in groups.names], dtype=object)
    if constraint is not None and not estimate.usable.all():
        within = " within areas" * (len(groups.area_names) > 1)
        weak = show_all(names[~estimate.usable])
        problem = f"the probabilities say too little{within} about who is in group {weak}"
        if estimate.usable.sum() < 2:
            raise InputError(f"fairness needs at least two groups, and {problem}")
        warnings.warn(f"{problem}, so it is not constrained", FagtbWarning, stacklevel=6)
    shares = np.ascontiguousarray((estimate.weights * estimate.usable).T, dtype=np.float32)
    cells = ProbableCells(positive.astype(np.int16), len(names), shares, groups)
    return cells, [name if ok else None for name, ok in zip(names, estimate.usable, strict=True)]


def _check_length(found: int, rows: int) -> None:
    if found != rows:
        raise InputError(f"X has {rows} rows, but sensitive_features has shape {(found,)}")
