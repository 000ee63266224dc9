"""What a person needs to see of a column to choose labels and groups."""

import math
import unicodedata
from collections import Counter
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fagtb.errors import show
from fagtb.values import value_key

_MOST_DISTINCT = 1_000
_COMMONEST = 20
_LONGEST_TEXT = 256
_PREVIEW_ROWS = 10


class Profile:
    """A dataset's description, gathered as its batches pass."""

    def __init__(self, names: list[str]) -> None:
        self._counters = list(map(ValueCounts, names))
        self._preview: list[dict[str, Any]] = []

    def add(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        self._preview += batch.slice(0, _PREVIEW_ROWS - len(self._preview)).to_pylist()
        for counter, values in zip(self._counters, batch.columns, strict=True):
            counter.add(values)
        return batch

    def contents(
        self, rows: int, columns: list[dict[str, Any]], read_as: dict[str, Any], warnings: list[str]
    ) -> dict[str, Any]:
        pairs = zip(columns, self._counters, strict=True)
        return {
            "rows": rows,
            "columns": [column | counter.to_json() for column, counter in pairs],
            "warnings": [*warnings, *filter(None, (each.warning() for each in self._counters))],
            "read_as": read_as,
            "preview": [{name: shown(v) for name, v in row.items()} for row in self._preview],
        }


class ValueCounts:
    """Exact counts of a column's values, given up when they would no longer take little memory."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._counts: Counter[Any] | None = Counter()

    def add(self, column: pa.Array) -> None:
        if self._counts is None:
            return
        values, counts = pc.value_counts(column.drop_null()).flatten()
        longest = pc.max(pc.utf8_length(values)).as_py() if pa.types.is_string(values.type) else 0
        countable = len(values) <= _MOST_DISTINCT and (longest or 0) <= _LONGEST_TEXT
        if countable:
            for value, count in zip(values.to_pylist(), counts.to_pylist(), strict=True):
                self._counts[value] += count
        if not countable or len(self._counts) > _MOST_DISTINCT:
            self._counts = None

    def to_json(self) -> dict[str, Any]:
        if self._counts is None:
            return {"distinct": None, "commonest": []}
        merged = self._merged()
        commonest = merged.most_common(_COMMONEST)
        return {
            "distinct": len(merged),
            "commonest": [{"value": shown(value), "rows": rows} for value, rows in commonest],
        }

    def warning(self) -> str | None:
        """Two of the commonest values that were probably meant as one."""
        first_by_look: dict[str, str] = {}
        for value, _ in self._merged().most_common(_COMMONEST):
            if isinstance(value, str):
                look = unicodedata.normalize("NFKC", value).casefold().rstrip(".")
                if (first := first_by_look.setdefault(look, value)) != value:
                    return (
                        f"column {show(self._name)} has both {show(first)} and {show(value)}, "
                        "which count as different values"
                    )
        return None

    def _merged(self) -> Counter[Any]:
        """Spellings of one label or group are counted under the commonest of them."""
        spellings: dict[object, Any] = {}
        merged: Counter[Any] = Counter()
        for value, rows in (self._counts or Counter()).most_common():
            key = value_key(value) if isinstance(value, str) else value
            merged[spellings.setdefault(key, value)] += rows
        return merged


def shown(value: object) -> object:
    """A cell as JSON, cut short if it is a long text."""
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return value[: _LONGEST_TEXT - 1] + "…"
    return value
