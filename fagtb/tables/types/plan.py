"""How one column is to be read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from fagtb.errors import show
from fagtb.parsing.dates import DateOrder
from fagtb.parsing.numerals import DecimalMark
from fagtb.tables.formats.source import place
from fagtb.tables.types.survey import Sighting, Survey

ColumnType = Literal["integer", "number", "boolean", "text", "date"]


@dataclass
class ColumnPlan:
    """Starts with what the caller asked for; the rest is filled in once the survey is complete."""

    name: str
    survey: Survey
    forced: Literal["text", "number"] | None = None
    trained: Mapping[str, Any] = field(default_factory=dict)  # as `to_json` gave it in training
    verbatim: bool = False  # text, with no regard for what the values look like
    given_decimal: DecimalMark | None = None

    type: ColumnType = "text"
    spelt_as: ColumnType = "text"  # what the cells are read as, before they are turned into `type`
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    unit: str = ""
    missing_words: frozenset[str] = frozenset()

    @property
    def present(self) -> int:
        """How many of the column's values are not missing."""
        kinds = self.survey.kinds.items()
        return sum(seen.count for kind, seen in kinds if kind.word not in self.missing_words)

    def at(self, seen: Sighting) -> str:
        """The start of a message about a value."""
        return f"{place(seen.row, self.name)} has {show(seen.value)}"

    def to_json(self) -> dict[str, Any]:
        entry = {
            "type": self.type,
            "decimal": self.decimal,
            "date_order": self.date_order,
            "unit": self.unit if self.spelt_as == "number" else None,
            "missing": sorted(self.missing_words),
        }
        return {key: value for key, value in entry.items() if value}
