"""The groups of a model's rows, from its sensitive columns, its probabilities, or both."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import LimitError, show_all
from fagtb.figures import GroupLabel, Report
from fagtb.groups import UNKNOWN, Groups, SensitiveColumn, encode_groups
from fagtb.metrics.counts import group_name
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.report import report_from_rows
from fagtb.metrics.rows import Rows
from fagtb.probabilities import MAX_GROUPS, GroupProbabilities, ProbabilityColumns

Entry = SensitiveColumn | ProbabilityColumns


@dataclass(frozen=True)
class Membership:
    """The groups are the intersections of the `probabilities`' groups with the `known` ones.

    Without a sensitive column, all rows are in one known group that has no columns.
    """

    known: Groups
    probabilities: GroupProbabilities | None = None

    @classmethod
    def read(
        cls, frame: Any, entries: Sequence[Entry], unknown_values: Collection[object]
    ) -> "Membership":
        """From a DataFrame that is indexed by its rows' positions in their file."""
        known = Groups((), ((),), np.zeros(len(frame), np.int32))
        if rules := [entry for entry in entries if isinstance(entry, SensitiveColumn)]:
            columns = frame[[rule.column for rule in rules]]
            known = encode_groups(columns, binned=rules, unknown_values=unknown_values)
        for entry in entries:
            if isinstance(entry, ProbabilityColumns):
                return cls(known, entry.read(frame, lambda at: f"data row {frame.index[at] + 1}"))
        return cls(known)

    @cached_property
    def labels(self) -> list[GroupLabel]:
        """Each group, by its code."""
        known = [dict(zip(self.known.columns, each, strict=True)) for each in self.known.values]
        if (estimated := self.probabilities) is None:
            return known
        return [{estimated.name: name, **rest} for name, rest in product(estimated.names, known)]

    @cached_property
    def grouping(self) -> NDArray[np.int32] | GroupProbabilities:
        """Each row's code, or its probability of having each code."""
        estimated, known = self.probabilities, self.known
        if estimated is None or not known.values:
            return known.codes
        if not known.columns:
            return estimated
        columns = (estimated.name, *known.columns)
        check_intersections(columns, len(self.labels))
        is_own = known.codes[:, None] == np.arange(len(known.values))
        matrix = (estimated.matrix[:, :, None] * is_own[:, None, :]).reshape(len(is_own), -1)
        matrix[~estimated.known | (known.codes == UNKNOWN)] = np.nan
        areas = estimated.areas if len(estimated.area_names) > 1 else None
        by_name = dict(zip(map(group_name, self.labels), matrix.T, strict=True))
        return GroupProbabilities(by_name, areas, name=" × ".join(columns))

    def report(self, rows: Rows, options: ReportOptions) -> Report:
        if not isinstance(grouping := self.grouping, GroupProbabilities):
            return report_from_rows(rows, self.known, options)
        report = report_from_rows(rows, grouping, options)
        if not self.known.columns:
            return report
        # A report knows one attribute with probabilities, so it gets its columns back here.
        by_name = dict(zip(grouping.names, self.labels, strict=True))

        def relabelled(part: Any) -> Any:
            if not isinstance(part, dict):
                return list(map(relabelled, part)) if isinstance(part, list) else part
            if part.keys() == {grouping.name}:
                return by_name[part[grouping.name]]
            return {name: relabelled(each) for name, each in part.items()}

        return cast("Report", relabelled(report) | {"by": list(self.labels[0])})


def check_intersections(columns: Sequence[str], count: int) -> None:
    if count > MAX_GROUPS:
        raise LimitError(
            f"sensitive {show_all(columns)} gives {count:,} groups, and with probabilities the "
            f"limit is {MAX_GROUPS}; use fewer columns, or merge groups"
        )
