"""From raw sensitive values to groups and their intersections."""

import math
from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.containers import as_pandas
from fagtb.errors import InputError, show
from fagtb.values import Matcher, label_key, value_key, value_text

UNKNOWN = -1

# A value for each column that is given, or None where it is missing.
StratumKey = tuple[str | None, ...]


@dataclass(frozen=True)
class SensitiveColumn:
    """A column that defines groups: by its values, or by bins that are closed on the left.

    `merge` lists groups that are made of several values, each as its name and those values.
    """

    column: str
    bins: tuple[float, ...] = ()
    merge: tuple[tuple[str, tuple[str, ...]], ...] = ()

    def __post_init__(self) -> None:
        finite = all(math.isfinite(edge) for edge in self.bins)
        if not finite or any(low >= high for low, high in pairwise(self.bins)):
            raise InputError(
                f"the bins of {show(self.column)} must be finite and rising, got {list(self.bins)}"
            )
        if self.bins and self.merge:
            raise InputError(f"{show(self.column)} takes bins or merge, not both")
        for name, values in self.merge:
            for value in (name, *values):
                if self._merged.find(label_key(value)) != name:
                    raise InputError(
                        f"merge of {show(self.column)}: {show(value)} is blank or is in two groups"
                    )

    @classmethod
    def from_given(cls, text: str) -> "SensitiveColumn":
        """From `product`, or `ltv:0.8,0.95` for bands. Any other colon is part of the name."""
        name, _, edges = text.rpartition(":")
        try:
            bins = tuple(float(edge) for edge in edges.split(","))
        except ValueError:
            return cls(text)
        return cls(name, bins) if name else cls(text)

    @classmethod
    def from_json(cls, entry: str | Mapping[str, Any]) -> "SensitiveColumn":
        if isinstance(entry, str):
            return cls(entry)
        merge = tuple((name, tuple(values)) for name, values in (entry.get("merge") or {}).items())
        return cls(entry["column"], tuple(entry.get("bins") or ()), merge)

    def to_json(self) -> str | dict[str, Any]:
        if self.merge:
            return {"column": self.column, "merge": {name: list(v) for name, v in self.merge}}
        return {"column": self.column, "bins": list(self.bins)} if self.bins else self.column

    @cached_property
    def _merged(self) -> Matcher[str]:
        return Matcher((value, name) for name, values in self.merge for value in (name, *values))

    @cached_property
    def bin_names(self) -> tuple[str, ...]:
        edges = [value_text(edge) for edge in self.bins]
        inner = (f"[{low}, {high})" for low, high in pairwise(edges))
        return (f"<{edges[0]}", *inner, f">={edges[-1]}") if edges else ()

    def group_of(self, value: object, unknown_keys: Collection[str | None] = ()) -> str | None:
        """The group of one value, or None. `unknown_keys` holds `value_key`s that mean unknown."""
        text = value_text(value)
        if text is None or (unknown_keys and label_key(text) in map(label_key, unknown_keys)):
            return None
        if self.merge:
            return self._merged.find(text) or text
        if not self.bins or text in self.bin_names:
            return text
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if math.isnan(number):
            raise InputError(
                f"{show(self.column)} is grouped by bins, so it needs a number, got {show(value)}"
            )
        return self.bin_names[bisect_right(self.bins, number)]


@dataclass(frozen=True)
class Groups:
    """Each row's group. A row is `UNKNOWN` when any of its sensitive values is."""

    columns: tuple[str, ...]
    values: tuple[tuple[str, ...], ...]
    codes: NDArray[np.int32]

    def name(self, code: int) -> str:
        pairs = zip(self.columns, self.values[code], strict=True)
        return ", ".join(f"{column}={value}" for column, value in pairs)


def encode_groups(
    sensitive_features: Any,
    *,
    binned: Sequence[SensitiveColumn] = (),
    unknown_values: Collection[object] = (),
) -> Groups:
    """Number the intersections of one or more columns.

    Codes follow first appearance, so they do not depend on how the groups are spelt or typed.
    Values with one `label_key`, such as true and 1, are one group, spelt as it first appears.
    """
    frame = _as_frame(sensitive_features, "sensitive_features", "group")
    return _intersect(frame, binned, unknown_values, None)


def encode_strata(given: Any, binned: Sequence[SensitiveColumn] = ()) -> Groups:
    """As `encode_groups`, but a missing value is a value too: the empty text."""
    return _intersect(_as_frame(given, "given", "stratum"), binned, (), "")


def _intersect(
    frame: Any,
    binned: Sequence[SensitiveColumn],
    unknown_values: Collection[object],
    missing: str | None,
) -> Groups:
    import pandas as pd

    rules = {rule.column: rule for rule in binned}
    unknown_keys = {value_key(value) for value in unknown_values}
    known = np.ones(len(frame), dtype=bool)
    encoded = []
    for position, name in enumerate(frame.columns):
        rule = rules.get(str(name), SensitiveColumn(str(name)))
        column_codes, spellings = _encode_column(frame.iloc[:, position], rule, unknown_keys)
        if missing is not None:
            column_codes, spellings = column_codes + 1, [missing, *spellings]
        known &= column_codes != UNKNOWN
        encoded.append((column_codes, spellings))

    combined = np.zeros(np.count_nonzero(known), dtype=np.int64)
    values: list[tuple[str, ...]] = [()]
    for column_codes, spellings in encoded:
        width = len(spellings)
        combined, pairs = pd.factorize(combined * width + column_codes[known])
        values = [(*values[pair // width], spellings[pair % width]) for pair in pairs]
    codes = np.full(len(frame), UNKNOWN, dtype=np.int32)
    codes[known] = combined
    return Groups(tuple(str(name) for name in frame.columns), tuple(values), codes)


def _as_frame(features: Any, role: str, unnamed: str) -> Any:
    if type(features).__name__ == "GroupProbabilities":
        raise InputError(f"{role} must be known values here, and not GroupProbabilities")
    held = as_pandas(features, role)
    if held.ndim == 1:
        return held.to_frame(unnamed if held.name is None else held.name)
    if held.shape[1] == 0:
        raise InputError(f"{role} has no columns")
    names = [f"{unnamed}_{at}" if name is None else name for at, name in enumerate(held.columns)]
    return held.set_axis(names, axis=1)


def _encode_column(
    column: Any, rule: SensitiveColumn, unknown_keys: Collection[str | None]
) -> tuple[NDArray[np.int32], list[str]]:
    raw_codes, raw_values = column.factorize()
    code_by_key: dict[str | None, int] = {}
    spellings: list[str] = []
    # The spare last entry serves pandas' code for a missing value, -1.
    recode = np.full(len(raw_values) + 1, UNKNOWN, dtype=np.int32)
    for raw_code, value in enumerate(raw_values):
        group = rule.group_of(value, unknown_keys)
        if group is not None:
            recode[raw_code] = code_by_key.setdefault(label_key(group), len(spellings))
            if recode[raw_code] == len(spellings):
                spellings.append(group)
    return recode[raw_codes], spellings
