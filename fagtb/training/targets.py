"""A table's labels, groups and weights, checked and encoded."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import InputError, show, show_all
from fagtb.figures import GroupLabel
from fagtb.groups import Groups, encode_groups
from fagtb.metrics.counts import group_key, number_groups
from fagtb.training.spec import TrainingSpec
from fagtb.training.stored_table import StoredTable
from fagtb.values import Label, Labels, Matcher, value_key


@dataclass(frozen=True)
class Targets:
    outcomes: NDArray[np.int8]  # 1 for the positive label
    groups: Groups
    weights: NDArray[np.float64] | None

    @cached_property
    def row_weights(self) -> NDArray[np.float64]:
        """At most 1, and all 1 where the table has none."""
        weights = np.ones(len(self.outcomes)) if self.weights is None else self.weights
        return weights / (weights.max(initial=0) or 1.0)

    def rows_by_group(self) -> Iterator[tuple[int, NDArray[np.intp]]]:
        """The code and the rows of each group that has weight, in a report's order."""
        places = number_groups(self.groups.values, self.groups.columns)[1]
        for code in np.argsort(places, kind="stable").tolist():
            rows = np.flatnonzero(self.groups.codes == code)
            if self.row_weights[rows].any():
                yield code, rows

    def take(self, rows: NDArray[np.intp]) -> "Targets":
        groups = Groups(self.groups.columns, self.groups.values, self.groups.codes[rows])
        weights = None if self.weights is None else self.weights[rows]
        return Targets(self.outcomes[rows], groups, weights)

    def knowing(self, other: Groups) -> "Targets":
        """With those of the `other` groups that have no row here, so that they can be named."""
        own = set(map(group_key, self.groups.values))
        absent = (group for group in other.values if group_key(group) not in own)
        return replace(self, groups=replace(self.groups, values=(*self.groups.values, *absent)))

    def group_label(self, code: int) -> GroupLabel:
        return dict(zip(self.groups.columns, self.groups.values[code], strict=True))

    def group_table(self) -> Any:
        """The groups as a DataFrame of their names, with missing values for unknown ones."""
        import pandas as pd

        unknown = (None,) * len(self.groups.columns)
        names = pd.DataFrame([*self.groups.values, unknown], columns=self.groups.columns)
        return names.astype("category").iloc[self.groups.codes].reset_index(drop=True)


def find_labels(table: StoredTable, spec: TrainingSpec) -> Labels:
    """The label column's two labels, each in its commonest spelling."""
    name = f"label column {show(spec.label)}"
    spellings: dict[str | None, Counter[Label]] = defaultdict(Counter)
    for block in table.blocks([spec.label]):
        counts = block[spec.label].value_counts()
        for value, count in zip(counts.index.tolist(), counts.tolist(), strict=True):
            if count and (key := value_key(value)) is not None:
                spellings[key][value] += count
        if len(spellings) > 2:
            break
    labels = {key: counts.most_common(1)[0][0] for key, counts in spellings.items()}
    if len(labels) != 2:
        found = show_all(labels.values()) or "none"
        raise InputError(f"{name} must have exactly two values, but has {found}")
    positive = Matcher((label, key) for key, label in labels.items()).find(spec.positive_label)
    if positive is None:
        raise InputError(
            f"positive_label {show(spec.positive_label)} is not in {name}, whose values are "
            f"{show_all(labels.values())}"
        )
    for key, label in labels.items():
        if spellings[key].total() < 2:
            raise InputError(f"{name} has only one row with {show(label)}, too few to learn from")
    return Labels(labels.pop(positive), list(labels.values()))


def read_targets(frame: Any, spec: TrainingSpec, labels: Labels) -> Targets:
    """The targets of a DataFrame that has `target_columns`, indexed by its rows' positions."""
    rules = spec.sensitive_columns
    groups = encode_groups(
        frame[[rule.column for rule in rules]], binned=rules, unknown_values=spec.unknown_values
    )
    weights = _weights(frame[spec.sample_weight]) if spec.sample_weight else None
    return Targets(_outcomes(frame[spec.label], labels), groups, weights)


def target_columns(spec: TrainingSpec) -> list[str]:
    weights = [spec.sample_weight] if spec.sample_weight else []
    return [spec.label, *(rule.column for rule in spec.sensitive_columns), *weights]


def _outcomes(column: Any, labels: Labels) -> NDArray[np.int8]:
    where = f"label column {show(column.name)}"
    outcomes = labels.encode_column(column, where)
    if (outcomes < 0).any():
        raise InputError(
            f"{where} is missing in data row {column.index[outcomes.argmin()] + 1}; fill in or "
            "remove the rows that have no label, or leave them out with skip_unlabeled"
        )
    return outcomes


def _weights(column: Any) -> NDArray[np.float64]:
    weights: NDArray[np.float64] = column.to_numpy(np.float64, na_value=np.nan)
    wrong = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(wrong):
        found = "none" if np.isnan(weights[wrong[0]]) else show(weights[wrong[0]])
        raise InputError(
            f"sample_weight column {show(column.name)} needs a number of 0 or more in every row, "
            f"but data row {column.index[wrong[0]] + 1} has {found}"
        )
    return weights
