"""A table's labels, groups and weights, checked and encoded."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import InputError, show, show_all
from fagtb.figures import Estimate, GroupLabel, Report
from fagtb.groups import Groups
from fagtb.metrics.counts import group_key, number_groups
from fagtb.metrics.intervals import Floats
from fagtb.metrics.membership import Membership
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.performance import average, interval
from fagtb.metrics.rows import Rows
from fagtb.probabilities import GroupProbabilities
from fagtb.training.spec import TrainingSpec
from fagtb.training.stored_table import StoredTable
from fagtb.values import Label, Labels, Matcher, value_key

# Intervals take the fourth power of a label per unit of exposure.
_LARGEST = 1e30
_SKIP = "fill in or remove the rows that have no label, or leave them out with skip_unlabeled"


@dataclass(frozen=True)
class Targets:
    """`outcomes` are 1 for the positive label, or a regression's labels per unit of exposure.

    `groups` are those of the sensitive columns alone; `membership` adds the probabilities.
    """

    outcomes: NDArray[Any]
    groups: Groups
    weights: Floats | None
    probabilities: GroupProbabilities | None = None
    exposure: Floats | None = None

    @property
    def are_numbers(self) -> bool:
        return self.outcomes.dtype.kind == "f"

    @cached_property
    def membership(self) -> Membership:
        return Membership(self.groups, self.probabilities)

    @property
    def fit_weights(self) -> Floats | None:
        """Each unit of exposure counts once."""
        if self.exposure is None or self.weights is None:
            return self.weights if self.exposure is None else self.exposure
        return self.weights / (self.weights.max(initial=0) or 1.0) * self.exposure

    @cached_property
    def row_weights(self) -> Floats:
        """At most 1, and all 1 where the table has none."""
        weights = np.ones(len(self.outcomes)) if self.fit_weights is None else self.fit_weights
        return weights / (weights.max(initial=0) or 1.0)

    def rows_by_group(self) -> Iterator[tuple[int, NDArray[np.intp]]]:
        """The code and the rows of each known group that has weight, in a report's order."""
        places = number_groups(self.groups.values, self.groups.columns)[1]
        for code in np.argsort(places, kind="stable").tolist():
            rows = np.flatnonzero(self.groups.codes == code)
            if self.row_weights[rows].any():
                yield code, rows

    def report(self, decisions: NDArray[Any], scores: Floats, options: ReportOptions) -> Report:
        if self.are_numbers:
            rows = replace(Rows.of_numbers(scores, None, self.exposure), numbers=self.outcomes)
            rows = replace(rows, outcomes=np.ones(len(scores), np.int8))
        else:
            rows = Rows(decisions.astype(np.int8), self.outcomes, scores, np.ones(len(scores)), 1)
        if self.weights is not None:
            rows = rows.weighted(self.weights, False, "sample_weight")
        return self.membership.report(rows, options)

    def group_means(self, values: NDArray[Any]) -> dict[int, Estimate]:
        """By code, in a report's order; with probabilities, by the linear estimate."""
        if self.probabilities is None:
            return {
                code: interval(average(values[rows], self.row_weights[rows]))
                for code, rows in self.rows_by_group()
            }
        rows = Rows.of_numbers(values.astype(np.float64))
        rows = replace(rows, weights=self.row_weights, weights_are_counts=False)
        found = self.membership.report(rows, ReportOptions())["groups"]
        return {self.code_of(group["group"]): group["mean_score"] for group in found}

    def group_sizes(self) -> Floats:
        """Each code's rows, or the number expected."""
        if isinstance(grouping := self.membership.grouping, GroupProbabilities):
            return np.asarray(grouping.matrix.sum(axis=0))
        return np.bincount(grouping + 1, minlength=len(self.groups.values) + 1)[1:].astype(float)

    def take(self, rows: NDArray[np.intp]) -> "Targets":
        groups = replace(self.groups, codes=self.groups.codes[rows])
        weights, exposure = (x if x is None else x[rows] for x in (self.weights, self.exposure))
        probabilities = None if self.probabilities is None else self.probabilities.take(rows)
        return Targets(self.outcomes[rows], groups, weights, probabilities, exposure)

    def knowing(self, other: Groups) -> "Targets":
        """With those of the `other` groups that have no row here, so that they can be named."""
        own = set(map(group_key, self.groups.values))
        absent = (group for group in other.values if group_key(group) not in own)
        return replace(self, groups=replace(self.groups, values=(*self.groups.values, *absent)))

    def group_label(self, code: int) -> GroupLabel:
        return self.membership.labels[code]

    def code_of(self, label: GroupLabel) -> int:
        return self._codes[group_key(label.values())]

    @cached_property
    def _codes(self) -> dict[object, int]:
        return {group_key(each.values()): code for code, each in enumerate(self.membership.labels)}

    def group_table(self) -> Any:
        """The known groups as a DataFrame of their names, with missing values for unknown ones."""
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
        if len(labels) > 2 and table.kinds[spec.label] == "number":
            found += '; to predict a number, use algorithm "fagtb_regressor" and no positive_label'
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


def read_targets(frame: Any, spec: TrainingSpec, labels: Labels | None) -> Targets:
    """The targets of a DataFrame that has `target_columns`, indexed by its rows' positions.

    A regression has no `labels`.
    """
    found = Membership.read(frame, spec.sensitive_entries, spec.unknown_values)
    weights = exposure = None
    if spec.sample_weight:
        weights = _numbers(frame[spec.sample_weight], "sample_weight", "of 0 or more", 0, np.inf)
    if spec.exposure:
        exposure = _numbers(frame[spec.exposure], "exposure", "above 0", 1 / _LARGEST, _LARGEST)
    if labels is not None:
        outcomes = _outcomes(frame[spec.label], labels)
        return Targets(outcomes, found.known, weights, found.probabilities)
    totals = read_label_numbers(frame[spec.label])
    per_unit = totals if exposure is None else totals / exposure
    return Targets(per_unit, found.known, weights, found.probabilities, exposure)


def target_columns(spec: TrainingSpec) -> list[str]:
    area = spec.probabilities.area if spec.probabilities else None
    return list(dict.fromkeys(filter(None, [*spec.never_inputs, area])))


def read_label_numbers(column: Any) -> Floats:
    if (blank := column.isna()).any():
        raise _unlabeled(column, int(blank.argmax()))
    return _numbers(column, "label", f"within ±{_LARGEST:g}", -_LARGEST, _LARGEST)


def _outcomes(column: Any, labels: Labels) -> NDArray[np.int8]:
    outcomes = labels.encode_column(column, f"label column {show(column.name)}")
    if (outcomes < 0).any():
        raise _unlabeled(column, int(outcomes.argmin()))
    return outcomes


def _unlabeled(column: Any, position: int) -> InputError:
    row = column.index[position] + 1
    return InputError(f"label column {show(column.name)} is missing in data row {row}; {_SKIP}")


def _numbers(column: Any, role: str, rule: str, least: float, most: float) -> Floats:
    numbers: Floats = column.to_numpy(np.float64, na_value=np.nan)
    wrong = np.flatnonzero(~(np.isfinite(numbers) & (numbers >= least) & (numbers <= most)))
    if len(wrong):
        found = "none" if np.isnan(numbers[wrong[0]]) else show(numbers[wrong[0]])
        raise InputError(
            f"{role} column {show(column.name)} needs a number {rule} in every row, "
            f"but data row {column.index[wrong[0]] + 1} has {found}"
        )
    return numbers
