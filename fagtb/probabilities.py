"""Groups that are known only as probabilities, such as those from a surname and an address."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.containers import as_column, as_numbers, as_pandas, index_of, warn_of_indexes
from fagtb.errors import InputError, LimitError, show, show_all
from fagtb.groups import SensitiveColumn, encode_groups
from fagtb.values import column_key, label_key

# The sums that are kept grow with the square of this.
MAX_GROUPS = 16
# The area of a row that has none.
NO_AREA = ""

# Each probability may have been rounded to two decimals, or computed in single precision.
_ROUNDING, _MOST_ROUNDING, _NOISE = 0.005, 0.05, 1e-6


def _row_number(position: int) -> str:
    return f"row {position + 1:,}"


class GroupProbabilities:
    """Each row's probability of belonging to each group, to pass as `sensitive_features`.

    Parameters
    ----------
    probabilities : a table with a column for each group, named after it. A row sums to 1, but
        for rounding. A row without probabilities is of unknown group.
    areas : each row's area, if the probabilities were made from where people live. Groups are
        then compared within areas, since an area can bear on a decision by itself.
    name : what reports call the attribute.

    Attributes
    ----------
    names : the groups, in the order of the columns.
    matrix : the probabilities, scaled to sum to 1. A row of unknown group holds zeros.
    known : which rows have probabilities.
    areas, area_names : each row's place in `area_names`, and those names.
    """

    def __init__(self, probabilities: Any, areas: Any = None, *, name: str = "group") -> None:
        warn_of_indexes(probabilities=probabilities, areas=areas)
        table = as_pandas(probabilities, "probabilities")
        labels = list(table.columns) if table.ndim == 2 else [table.name]
        self.name = name
        self.names = tuple(str(at if label is None else label) for at, label in enumerate(labels))
        _check_names(self.names, "probabilities")
        columns = [
            as_numbers(table.iloc[:, at], f"the probabilities of {show(group)}")
            for at, group in enumerate(self.names)
        ]
        self.matrix = check_probabilities(np.column_stack(columns), self.names)
        self.index = index_of(probabilities)
        self.areas = np.zeros(len(table), dtype=np.intp)
        self.area_names: tuple[str, ...] = (NO_AREA,)
        if areas is not None:
            found = encode_groups(as_column(areas, "areas"))
            if len(found.codes) != len(table):
                raise InputError(
                    f"areas has {len(found.codes):,} rows, but probabilities has {len(table):,}"
                )
            self.areas = found.codes.astype(np.intp) + 1
            self.area_names = (NO_AREA, *(area for (area,) in found.values))

    @property
    def known(self) -> NDArray[np.bool_]:
        return np.asarray(self.matrix.any(axis=1))

    def take(self, rows: Any) -> "GroupProbabilities":
        """Some of the rows: by position, mask or slice."""
        taken = copy(self)
        taken.matrix, taken.areas = self.matrix[rows], self.areas[rows]
        taken.index = None if self.index is None else self.index[rows]
        if taken.matrix.ndim != 2:
            raise TypeError("rows must be positions, a mask or a slice")
        return taken

    # With these three, scikit-learn's cross-validation splits the rows as it does an array's.
    @property
    def shape(self) -> tuple[int, ...]:
        return self.matrix.shape

    def __len__(self) -> int:
        return len(self.matrix)

    def __getitem__(self, rows: Any) -> "GroupProbabilities":
        return self.take(rows[0] if isinstance(rows, tuple) else rows)

    def __repr__(self) -> str:
        return f"GroupProbabilities({len(self):,} rows of {show_all(self.names)})"


@dataclass(frozen=True)
class ProbabilityColumns:
    """The columns of a table that hold an attribute's probabilities: `columns` follows `groups`."""

    name: str
    groups: tuple[str, ...]
    columns: tuple[str, ...]
    area: str | None = None

    def __post_init__(self) -> None:
        _check_names(self.groups, f"the probabilities of {show(self.name)}")
        keys = [column_key(column) for column in self.read_columns]
        for column, key in zip(self.read_columns, keys, strict=True):
            if not key or keys.count(key) > 1:
                raise InputError(
                    f"the probabilities of {show(self.name)} need a column for each group, and "
                    f"another for the area; {show(column)} is blank or is named twice"
                )

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> "ProbabilityColumns":
        columns = entry["probabilities"]
        return cls(entry["name"], tuple(columns), tuple(columns.values()), entry.get("area"))

    def to_json(self) -> dict[str, Any]:
        columns = dict(zip(self.groups, self.columns, strict=True))
        area = {} if self.area is None else {"area": self.area}
        return {"name": self.name, "probabilities": columns, **area}

    @property
    def read_columns(self) -> tuple[str, ...]:
        return self.columns if self.area is None else (*self.columns, self.area)

    def read(self, frame: Any, where: Callable[[int], str] = _row_number) -> GroupProbabilities:
        """From a DataFrame that has these columns. An error names them, and not the groups."""
        numbers = [as_numbers(frame[column], show(column)) for column in self.columns]
        matrix = np.column_stack(numbers)
        check_probabilities(matrix, self.columns, where)
        areas = None if self.area is None else frame[self.area]
        return GroupProbabilities(
            dict(zip(self.groups, matrix.T, strict=True)), areas, name=self.name
        )


def sensitive_entry(entry: str | Mapping[str, Any]) -> SensitiveColumn | ProbabilityColumns:
    """Either kind of entry in a job's or a model's `sensitive`."""
    if isinstance(entry, str) or not entry.get("probabilities"):
        return SensitiveColumn.from_json(entry)
    return ProbabilityColumns.from_json(entry)


def check_probabilities(
    matrix: NDArray[np.float64],
    columns: Sequence[str],
    where: Callable[[int], str] = "position {}".format,
) -> NDArray[np.float64]:
    """Rows scaled to sum to 1, and zeros for a row of unknown group. NaN is a blank.

    Blanks are zeros where the rest sum to 1; otherwise a row with a blank is unknown.
    """
    outside = (matrix < -_NOISE) | (matrix > 1 + _NOISE)
    if outside.any():
        row, column = np.argwhere(outside)[0].tolist()
        value = matrix[row, column]
        hint = "; divide percentages by 100" if 2 <= value <= 100 else ""
        raise InputError(
            f"{where(row)}: the probability {show(columns[column])} must be from 0 to 1, "
            f"got {show(value)}{hint}"
        )
    blank = np.isnan(matrix)
    filled = np.where(blank, 0.0, matrix.clip(0, 1))
    sums = filled.sum(axis=1)
    whole = np.abs(sums - 1) <= min(_ROUNDING * len(columns), _MOST_ROUNDING) + _NOISE
    wrong = ~whole & ((sums > 1) | ~blank.any(axis=1))
    if wrong.any():
        row = int(wrong.argmax())
        hint = "; give a column for every group" if sums[row] < 1 else ""
        hint = hint if sums[row] else "; leave them blank where they are not known"
        raise InputError(
            f"{where(row)}: the probabilities {show_all(columns)} must sum to 1, "
            f"but sum to {sums[row]:.4g}{hint}"
        )
    return np.asarray(filled / np.where(whole, sums, np.inf)[:, None])


def _check_names(groups: Sequence[str], role: str) -> None:
    if len(groups) < 2:
        raise InputError(
            f"{role} need a column for each of two groups or more; with one probability p, "
            "add a column of 1 - p for everyone else"
        )
    if len(groups) > MAX_GROUPS:
        raise LimitError(f"{role} name {len(groups):,} groups, and at most {MAX_GROUPS} are taken")
    keys = [label_key(group) for group in groups]
    for group, key in zip(groups, keys, strict=True):
        if key is None or keys.count(key) > 1:
            raise InputError(f"{role}: the group {show(group)} is blank or is named twice")
