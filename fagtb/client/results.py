"""The service's answers. Each is its JSON, and can also be read and shown as tables."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from fagtb.client import tabulation
from fagtb.client.frames import FilePath
from fagtb.errors import InputError, show, show_all

# Bulk and bookkeeping, which a display leaves out. None of it is a finding.
_HIDDEN = (
    *("history", "explanation_reference", "input_schema", "settings", "read_as", "by_cut_off"),
    *("request", "preview", "denominators", "reference_chosen", "webhook_secret"),
    *("sha256", "data_hash", "onnx_sha256", "score_histogram", "input_reference"),
)


class Result(dict[str, Any]):
    """A JSON answer. Its top-level fields are attributes too: `report.rows` is `report["rows"]`."""

    def __init__(self, document: Mapping[str, Any], table: str | None = None) -> None:
        super().__init__(document)
        self._table = table

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no {show(name)}; the fields are {show_all(self, 50)}")
        return self[name]

    def to_frame(self, part: str | None = None) -> pd.DataFrame:
        """Its main table, or the `part` that a key or a dotted path names, such as "metrics".

        A figure takes the columns `name`, `name_low` and `name_high`, with `name_verdict` if it
        has one, and `name_reason` where it is undefined.
        """
        found: Any = self
        path = part or self._table
        for key in path.split(".") if path else ():
            if not isinstance(found, Mapping) or key not in found:
                known = show_all(found, 50) if isinstance(found, Mapping) else "none"
                raise InputError(f"there is no part {show(key)}; the fields there are {known}")
            found = found[key]
        return tabulation.to_frame(found)

    def _sections(self) -> list[tabulation.Section]:
        return list(tabulation.sections(self, _HIDDEN))

    def _repr_html_(self) -> str:
        return tabulation.as_html(self._sections())

    def __repr__(self) -> str:
        return tabulation.as_text(self._sections())


class Results(list[Result]):
    """Every page of a list. A display has the `columns`, and `to_frame` all the fields."""

    def __init__(self, items: Iterable[Result], columns: Iterable[str] = ()) -> None:
        super().__init__(items)
        self._columns = tuple(columns)

    def to_frame(self) -> pd.DataFrame:
        """A row an item."""
        return tabulation.to_frame(self)

    def _sections(self) -> list[tabulation.Section]:
        table = tabulation.list_table(self, _HIDDEN)
        return [tabulation.Section("", table.filter(self._columns or table.columns))]

    def _repr_html_(self) -> str | None:
        return tabulation.as_html(self._sections()) if self else None

    def __repr__(self) -> str:
        return tabulation.as_text(self._sections()) if self else "[]"


class Dataset(Result):
    """A table on the service. It remembers its source, on whose rows `push` checks a model."""

    def __init__(
        self,
        document: Mapping[str, Any],
        source: pd.DataFrame | FilePath | None = None,
        options: Mapping[str, Any] = {},
    ) -> None:
        super().__init__(document, "columns")
        self._source, self._options = source, options

    @property
    def id(self) -> str:
        return str(self["id"])
