"""A table's labels, groups and weights, checked and encoded."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import InputError, show, show_all
from fagtb.groups import Groups, encode_groups
from fagtb.training.spec import TrainingSpec
from fagtb.training.stored import StoredTable
from fagtb.values import Label, Labels, value_key

# Past this many spellings a column is surely not a label, and is refused without reading them.
_MOST_SPELLINGS = 1000


@dataclass(frozen=True)
class Targets:
    outcomes: NDArray[np.int8]  # 1 for the positive label
    groups: Groups
    weights: NDArray[np.float64] | None

    def take(self, rows: NDArray[np.intp]) -> "Targets":
        groups = Groups(self.groups.columns, self.groups.values, self.groups.codes[rows])
        weights = None if self.weights is None else self.weights[rows]
        return Targets(self.outcomes[rows], groups, weights)

    def group_table(self) -> Any:
        """The groups as a DataFrame of their names, with missing values for unknown ones."""
        import pandas as pd

        unknown = (None,) * len(self.groups.columns)
        names = pd.DataFrame([*self.groups.values, unknown], columns=self.groups.columns)
        return names.astype("category").iloc[self.groups.codes].reset_index(drop=True)


def find_labels(column: Any, positive_label: Label) -> Labels:
    """The column's two labels, each in its commonest spelling."""
    counts = column.value_counts()
    counts = counts[counts > 0]
    spellings: dict[str | None, Label] = {}
    rows: Counter[str | None] = Counter()
    for value, count in counts.iloc[:_MOST_SPELLINGS].items():
        plain = value.item() if isinstance(value, np.generic) else value
        if (key := value_key(plain)) is not None:
            spellings.setdefault(key, plain)
            rows[key] += count
    name = f"label column {show(column.name)}"
    if len(spellings) != 2:
        found = len(spellings) if len(counts) <= _MOST_SPELLINGS else len(counts)
        examples = f": {show_all(list(spellings.values())[:10])}" if spellings else ""
        raise InputError(f"{name} must have exactly two values, but has {found}{examples}")
    if value_key(positive_label) not in spellings:
        raise InputError(
            f"positive_label {show(positive_label)} is not in {name}, whose values are "
            f"{show_all(spellings.values())}"
        )
    for key, label in spellings.items():
        if rows[key] < 2:
            raise InputError(f"{name} has only one row with {show(label)}, too few to learn from")
    positive = spellings.pop(value_key(positive_label))
    return Labels(positive, list(spellings.values()))


def read_targets(table: StoredTable, spec: TrainingSpec, labels: Labels) -> Targets:
    rules = spec.sensitive_columns
    groups = encode_groups(
        table.frame(rule.column for rule in rules), binned=rules, unknown_values=spec.unknown_values
    )
    weights = _weights(table, spec.sample_weight) if spec.sample_weight else None
    return Targets(_outcomes(table.column(spec.label), labels), groups, weights)


def _outcomes(column: Any, labels: Labels) -> NDArray[np.int8]:
    codes, values = column.factorize()
    where = f"label column {show(column.name)}"
    encoded = [labels.encode(value, where) for value in values]
    # The spare last entry serves pandas' code for a missing value, -1.
    outcomes: NDArray[np.int8] = np.array(
        [-1 if code is None else code for code in [*encoded, None]], dtype=np.int8
    )[codes]
    if missing := np.count_nonzero(outcomes < 0):
        raise InputError(
            f"{where} is missing in {missing:,} of {len(outcomes):,} rows, first in data row "
            f"{outcomes.argmin() + 1}; fill in or remove those rows"
        )
    return outcomes


def _weights(table: StoredTable, name: str) -> NDArray[np.float64]:
    where = f"sample_weight column {show(name)}"
    if table.kinds[name] != "number":
        raise InputError(f"{where} must hold numbers, but its type is {table.kinds[name]}")
    weights: NDArray[np.float64] = table.column(name).to_numpy(np.float64, na_value=np.nan)
    wrong = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(wrong):
        raise InputError(
            f"{where} needs a number of 0 or more in every row, but data row {wrong[0] + 1} has "
            f"{'none' if np.isnan(weights[wrong[0]]) else show(weights[wrong[0]])}"
        )
    return weights
