"""From a caller's arrays to checked rows, and from rows to counts."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.containers import as_column, as_numbers
from fagtb.errors import InputError, show, show_all
from fagtb.groups import Groups
from fagtb.metrics.counts import (
    Group,
    GroupCounts,
    ScoreRange,
    Sums,
    count_cells,
    number_groups,
    possible_range,
    sum_by_group,
)
from fagtb.metrics.intervals import Floats
from fagtb.metrics.rates import design_squares
from fagtb.values import Label, Labels, label_key

Codes = NDArray[np.int8]

_USUAL_LABELS = (("1", "0"), ("1", "-1"), ("yes", "no"), ("y", "n"))
_WEIGHT_RANGE = (1e-30, 1e30)
# A table of counts has few lines, or small counts. Many lines of large ones look like amounts.
_FEW_LINES, _SMALL_COUNT = 30, 10


@dataclass(frozen=True)
class Rows:
    """Decisions and outcomes as 1, 0 or -1 (none), and scores with NaN for none.

    A weight that is a count stands for so many rows. Any other only says how much a row matters.
    `numbers` are a regression model's outcomes, per unit of `exposure`, which weights the means.
    """

    decisions: Codes
    outcomes: Codes
    scores: Floats
    weights: Floats
    positive_label: Label | None
    weights_are_counts: bool = True
    numbers: Floats | None = None
    exposure: Floats | None = None

    @classmethod
    def of_numbers(
        cls, scores: Floats, outcomes: Floats | None = None, exposure: Floats | None = None
    ) -> "Rows":
        """A regression model's rows. Scores are per unit of exposure, and outcomes are totals."""
        size = len(scores)
        numbers = np.full(size, np.nan) if outcomes is None else outcomes
        if exposure is not None:
            with np.errstate(over="ignore"):
                numbers = numbers / exposure
            exposure = exposure / exposure.mean() if size else exposure
        known = np.where(np.isnan(numbers), -1, 1).astype(np.int8)
        undecided = np.full(size, -1, dtype=np.int8)
        return cls(undecided, known, scores, np.ones(size), None, True, numbers, exposure)

    def averaged(self) -> list[Floats]:
        """The scores and, for regression, the outcomes and the errors."""
        if self.numbers is None:
            return [self.scores]
        with np.errstate(over="ignore"):
            return [self.scores, self.numbers, self.scores - self.numbers]

    def weighted(self, values: Any, are_counts: bool | None, name: str) -> "Rows":
        """These rows with weights. `are_counts=None` takes whole numbers as counts."""
        weights = _read_weights(values, name, len(self.weights))
        fractional = weights != np.floor(weights)
        if are_counts and fractional.any():
            raise InputError(
                f"{name} must hold whole numbers to count rows; "
                f"position {fractional.argmax()} holds {show(weights[fractional.argmax()])}"
            )
        if are_counts is None:
            are_counts = not fractional.any()
        elif not are_counts and weights.any():
            # A mean of 1 takes away the unit. Dividing by the largest makes equal weights exact.
            weights = weights / weights.max()
            weights /= weights[weights > 0].mean()
        return replace(self, weights=weights, weights_are_counts=bool(are_counts))

    def doubt_about_counts(self, name: str) -> str | None:
        """A warning, if weights that are taken as counts look like amounts."""
        lines, total = np.count_nonzero(self.weights), self.weights.sum()
        if not self.weights_are_counts or lines < _FEW_LINES or total < _SMALL_COUNT * lines:
            return None
        return (
            f"{name} looks like amounts, but is taken as counts: its {lines:,} rows stand for "
            f"{total:,.0f}, which narrows every interval"
        )

    def numbered(self, groups: Groups) -> tuple[tuple[Group, ...], NDArray[np.intp]]:
        """The groups that have weight, in reading order, and each row's place among them."""
        check_length("sensitive_features", len(groups.codes), len(self.weights))
        weights = sum_by_group(len(groups.values), groups.codes.astype(np.intp), self.weights)
        listed = zip([*groups.values, None], weights, strict=True)
        ordered, places = number_groups([g if kept else None for g, kept in listed], groups.columns)
        return ordered, places[groups.codes]

    @property
    def squared_weights(self) -> Floats:
        """Summed over the rows that each line stands for."""
        return self.weights if self.weights_are_counts else self.weights * self.weights

    def score_range(self) -> ScoreRange | None:
        kept = ~np.isnan(self.scores) & (self.weights > 0)
        if not kept.any():
            return None
        scores = self.scores[kept]
        rows = self.weights[kept].sum() if self.weights_are_counts else len(scores)
        return possible_range(float(scores.min()), float(scores.max()), rows)

    def count(self, groups: Groups, strata: Groups | None = None) -> GroupCounts:
        """With `strata`, each of them is a part."""
        ordered, codes = self.numbered(groups)
        width = len(ordered) + 1
        entries = np.arange(width)
        if strata is not None and strata.values:
            check_length("given", len(strata.codes), len(codes))
            keys = strata.codes.astype(np.intp) * width + codes % width
            entries = np.union1d(
                keys[self.weights > 0], np.arange(len(strata.values)) * width + width - 1
            )
            codes = np.searchsorted(entries, keys)
        last = len(entries) - 1
        weights, squares = self.weights, self.squared_weights
        summed = partial(sum_by_group, last, codes)
        return GroupCounts(
            groups.columns,
            ordered,
            (entries + 1) % width - 1,
            count_cells(last, codes, self.decisions, self.outcomes, weights),
            count_cells(last, codes, self.decisions, self.outcomes, squares),
            summed(~np.isnan(self.scores) * weights),
            *(self.sums(values, last, codes) for values in self.averaged()),
        )

    def sums(self, values: Floats, groups: int, codes: NDArray[np.intp]) -> Sums:
        weights, squares, present = self.weights, self.squared_weights, ~np.isnan(values)
        if self.exposure is not None:
            weights, squares = weights * self.exposure, squares * self.exposure**2
        values = np.where(present & (weights > 0), values, 0.0)
        summed = partial(sum_by_group, groups, codes)
        rows, row_squares = summed(present * weights), summed(present * squares)
        with np.errstate(all="ignore"):
            totals, total_squares = summed(values * weights), summed(values**2 * weights)
            if not self.weights_are_counts or self.exposure is not None:
                deviations = present * (values - (totals / rows)[codes]) ** 2
                variances = summed(deviations * weights) / rows
                linearised = np.nan_to_num(summed(deviations * squares) / variances, posinf=0)
                row_squares = design_squares(row_squares, linearised)
        return Sums(rows, row_squares, totals, total_squares)


def holds_amounts(y_true: Any) -> bool:
    """Whether outcomes are numbers with more than two values, and so cannot be labels."""
    try:
        numbers = as_numbers(y_true, "y_true")
    except InputError:
        return False
    return len(np.unique(numbers[~np.isnan(numbers)])) > 2


def read_regression_rows(scores: Any, y_true: Any = None, exposure: Any = None) -> Rows:
    size = len(_column(scores, "scores"))
    return Rows.of_numbers(
        read_numbers(scores, "scores", size),
        None if y_true is None else read_numbers(y_true, "y_true", size),
        None if exposure is None else read_exposure(exposure, "exposure", size),
    )


def read_exposure(values: Any, name: str, size: int) -> Floats:
    exposure = read_numbers(values, name, size)
    least, most = _WEIGHT_RANGE
    wrong = ~((exposure >= least) & (exposure <= most))
    if wrong.any():
        raise InputError(
            f"{name} must be above 0 and at most {most:g}; "
            f"position {wrong.argmax()} holds {show(exposure[wrong.argmax()])}"
        )
    return exposure


def read_rows(
    y_pred: Any,
    y_true: Any = None,
    scores: Any = None,
    pos_label: Label | None = None,
    neg_labels: Collection[Label] | None = None,
) -> Rows:
    if y_pred is None and scores is None:
        raise InputError("give y_pred, scores or both")
    size = len(_column(scores, "scores") if y_pred is None else _column(y_pred, "y_pred"))
    columns = {
        name: _column(values, name, size)
        for name, values in (("y_pred", y_pred), ("y_true", y_true))
        if values is not None
    }
    seen = {name: list(column.dropna().unique()) for name, column in columns.items()}
    positive, negatives = _settle_labels(seen, pos_label, neg_labels)
    decisions, outcomes = (
        Labels(positive, list(negatives)).encode_column(columns[name], name)
        if name in columns and positive is not None
        else np.full(size, -1, dtype=np.int8)
        for name in ("y_pred", "y_true")
    )
    return Rows(
        decisions,
        outcomes,
        np.full(size, np.nan) if scores is None else read_numbers(scores, "scores", size),
        np.ones(size),
        positive,
    )


def read_numbers(values: Any, name: str, size: int) -> Floats:
    """Finite numbers, with NaN for a missing one."""
    numbers = as_numbers(values, name)
    check_length(name, len(numbers), size)
    if np.isinf(numbers).any():
        raise InputError(f"{name} must be finite; position {np.isinf(numbers).argmax()} is not")
    return numbers


def _read_weights(values: Any, name: str, size: int) -> Floats:
    weights = read_numbers(values, name, size)
    least, most = _WEIGHT_RANGE
    wrong = ~((weights >= 0) & (weights <= most))
    if wrong.any():
        raise InputError(
            f"{name} must be from 0 to {most:g}; "
            f"position {wrong.argmax()} holds {show(weights[wrong.argmax()])}"
        )
    return np.where(weights < least, 0.0, weights)


def _column(values: Any, name: str, size: int | None = None) -> Any:
    column = as_column(values, name)
    if size is not None:
        check_length(name, len(column), size)
    return column


def check_length(name: str, length: int, size: int) -> None:
    if length != size:
        raise InputError(f"{name} has {length:,} rows, but there are {size:,} predictions")


def _settle_labels(
    seen: dict[str, list[Any]], positive: Any, negatives: Collection[Label] | None
) -> tuple[Label | None, Collection[Label]]:
    """The positive label in the data's own spelling, and the labels that count as negative."""
    labels: dict[str | None, Any] = {}
    for values in seen.values():
        for value in values:
            labels.setdefault(label_key(value), value)
    labels.pop(None, None)
    if positive is None and labels:
        usual = next((pair for pair in _USUAL_LABELS if set(labels) <= set(pair)), None)
        if usual is None and len(labels) <= 2:
            raise InputError(f"pass pos_label to say which of {show_all(labels.values())} counts")
        positive = usual and (1 if usual[0] == "1" else usual[0])
    key = label_key(positive)
    others = [value for other, value in labels.items() if other != key]
    if negatives is None and len(others) > 1:
        if len(labels) == 2:
            raise InputError(f"pos_label {show(positive)} is not one of {show_all(others)}")
        raise InputError(
            f"{' and '.join(seen)} must hold two labels, got {show_all(labels.values())}; "
            "pass scores as scores=, or list several negative labels in neg_labels"
        )
    if negatives is not None and labels and (key is None or key in map(label_key, negatives)):
        raise InputError(f"pos_label must be given and not in neg_labels, got {show(positive)}")
    spelt = labels.get(key, positive)
    spelt = spelt.item() if isinstance(spelt, np.generic) else spelt
    plain = spelt if spelt is None or isinstance(spelt, Label) else str(spelt)
    return plain, others if negatives is None else negatives
