"""What a report is judged against."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

from fagtb.errors import InputError, show
from fagtb.metrics.counts import Group, group_key, group_name
from fagtb.values import Label, column_key, label_key

Reference = Label | Sequence[Label] | Mapping[str, Label]


@dataclass(frozen=True)
class ReportOptions:
    """Thresholds and the choice of groups to compare.

    `reference` is a group's value; with several columns, its values in order (a sequence, or
    text such as "Male,White" or "sex:Male,race:White") or a mapping from column to value.
    `max_score_gap` is the limit for the mean score difference, in the score's own units.
    `blank_as_negative` counts rows without a decision as not selected.
    With `regression`, scores are predictions and outcomes are numbers, and `max_standardized_gap`
    is the limit in standard deviations of the scores: by default twice `max_gap`.
    `lower_is_better` says that a low score is the favourable one, as a price is.
    """

    min_ratio: float = 0.8
    max_gap: float = 0.1
    reference: Reference | None = None
    min_share: float = 0.0
    max_score_gap: float | None = None
    blank_as_negative: bool = False
    regression: bool = False
    lower_is_better: bool = False
    max_standardized_gap: float | None = None

    def __post_init__(self) -> None:
        _check_range("min_ratio", self.min_ratio, 1)
        _check_range("max_gap", self.max_gap, math.inf)
        _check_range("min_share", self.min_share, 1)
        if self.max_score_gap is not None:
            _check_range("max_score_gap", self.max_score_gap, math.inf)
        if self.max_standardized_gap is not None:
            _check_range("max_standardized_gap", self.max_standardized_gap, math.inf)


def find_reference(
    reference: Reference, columns: Sequence[str], groups: Sequence[Group]
) -> int | None:
    """The place of the group that `reference` names."""
    if isinstance(reference, Mapping):
        parts: list[object] = [f"{column}:{value}" for column, value in reference.items()]
    elif isinstance(reference, Sequence) and not isinstance(reference, str):
        parts = list(reference)
    else:
        parts = [reference]
    readings = [parts]
    if len(parts) == 1:
        readings += [[*str(parts[0]).split(mark)] for mark in (",", " / ", "/", "|")]

    places = {group_key(group): place for place, group in enumerate(groups)}
    for reading in readings:
        for key in (group_key(reading), _named_values(reading, columns)):
            if key in places:
                return places[key]
    names = [label_key(group_name(dict(zip(columns, group, strict=True)))) for group in groups]
    return names.index(label_key(reference)) if label_key(reference) in names else None


def _named_values(parts: Sequence[object], columns: Sequence[str]) -> tuple[str | None, ...]:
    """The values in parts such as "sex:Male" or "sex=Male", in the order of the columns."""
    named = {}
    for part in parts:
        for mark in ":=":
            column, _, value = str(part).partition(mark)
            named[column_key(column)] = label_key(value)
    return tuple(named.get(column_key(column)) for column in columns)


def _check_range(name: str, value: object, most: float) -> None:
    if not isinstance(value, Real) or not math.isfinite(value) or not 0 <= float(value) <= most:
        expected = "from 0 to 1" if most == 1 else "that is finite and not negative"
        raise InputError(f"{name} must be a number {expected}, got {show(value)}")
