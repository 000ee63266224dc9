"""The fairness report on a file's rows, gathered while they are scored."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fagtb.containers import as_column
from fagtb.errors import InputError, show, show_all
from fagtb.figures import Report
from fagtb.groups import SensitiveColumn
from fagtb.metrics.counts import Cell
from fagtb.metrics.membership import Entry, Membership
from fagtb.metrics.report import report_from_cells
from fagtb.metrics.rows import Rows
from fagtb.model.card import Card, task_of
from fagtb.model.task import Classification, Regression, Scores
from fagtb.probabilities import ProbabilityColumns, sensitive_entry
from fagtb.scoring.goals import ks_distance, report_options
from fagtb.values import find_column

_LARGEST = 1e30


def reported_columns(card: Card) -> list[str]:
    """Those that a report uses, if a file has them."""
    grouping = (name for entry in card["sensitive"] for name in _columns_of(sensitive_entry(entry)))
    return [card["label"], *grouping, *filter(None, [card.get("exposure")])]


class ScoredRows:
    """`entries` are those of the card's `sensitive` whose columns are among the file's `names`."""

    def __init__(self, card: Card, names: list[str]) -> None:
        self._card, self._task = card, task_of(card)
        self._cells: list[Cell] = []
        self._kept: list[pa.Table] = []
        self._results: list[tuple[NDArray[Any], ...]] = []
        self.warnings: dict[str, str] = {}

        entries, exposure = list(map(sensitive_entry, card["sensitive"])), card.get("exposure")
        grouping = [name for entry in entries for name in _columns_of(entry)]
        self._label = find_column(card["label"], names)
        self._exposure = find_column(exposure, names) if exposure else None
        if exposure and self._label and not self._exposure:
            self.warnings[exposure] = (
                f"the file lacks the exposure {show(exposure)}, so each row counts as one unit"
            )
        self._groups = {name: own for name in grouping if (own := find_column(name, names))}
        self.entries = [e for e in entries if self._groups.keys() >= set(_columns_of(e))]
        for entry in entries:
            absent = [name for name in _columns_of(entry) if name not in self._groups]
            if absent and isinstance(entry, ProbabilityColumns) and {*entry.columns} - {*absent}:
                self.warnings[entry.name] = (
                    f"the file lacks {show_all(absent)}, so its other probabilities are not used"
                )
        # Known groups need only counts. Distributions, exposure and probabilities need the rows.
        self._keeps_rows = isinstance(self._task, Regression) or any(
            isinstance(entry, ProbabilityColumns) for entry in self.entries
        )

    def report(self) -> Report | None:
        if not self.entries:
            return None
        goal, unit = self._card["goal"], self._card["evaluation"].get("label_deviation", 0.0)
        options, label = report_options(goal, self._task, unit), self._card["positive_label"]
        if not self._kept:
            columns = [entry.column for entry in self.entries if isinstance(entry, SensitiveColumn)]
            return report_from_cells(self._cells, columns, options, positive_label=label)
        frame = pa.concat_tables(self._kept).to_pandas()
        membership = Membership.read(frame, self.entries, self._card["unknown_values"])
        rows = self._rows(*map(np.concatenate, zip(*self._results, strict=True)))
        report = membership.report(replace(rows, positive_label=label), options)
        if goal and goal["metric"] == "ks_distance":
            cast("dict[str, Any]", report["metrics"])["ks_distance"] = ks_distance(
                rows, membership, goal
            )
        return report

    def add(self, batch: pa.RecordBatch, scores: NDArray[np.float64]) -> None:
        if not self.entries:
            return
        groups = pa.table({name: batch[own] for name, own in self._groups.items()})
        results = scores, *self._observed(batch)
        if self._keeps_rows:
            self._kept.append(groups)
            self._results.append(results)
        else:
            known = Membership.read(groups.to_pandas(), self.entries, self._card["unknown_values"])
            self._cells += self._rows(*results).count(known.known).cells()

    def _rows(self, scores: Scores, outcomes: NDArray[Any], exposure: Scores) -> Rows:
        if isinstance(self._task, Regression):
            return Rows.of_numbers(scores, outcomes, exposure if self._exposure else None)
        return Rows(self._task.decide(scores), outcomes, scores, np.ones(len(scores)), None)

    def _observed(self, batch: pa.RecordBatch) -> tuple[NDArray[Any], Scores]:
        """Each row's outcome, and its exposure if the file has that."""
        if not isinstance(self._task, Regression):
            return self._outcomes(batch, self._task), np.empty(0)
        totals = self._numbers(batch, self._label)
        if self._exposure is None:
            return totals, np.empty(0)
        exposure = self._numbers(batch, self._exposure)
        if (unusable := ~(exposure > 1 / _LARGEST)).any():
            self.warnings[self._exposure] = (
                f"{show(self._exposure)} is not a number above 0 in every row; such rows count as "
                "one unit, with no outcome"
            )
        return np.where(unusable, np.nan, totals), np.where(unusable, 1.0, exposure)

    def _numbers(self, batch: pa.RecordBatch, name: str | None) -> Scores:
        import pandas as pd

        if name is None:
            return np.full(len(batch), np.nan)
        column = as_column(batch[name], name)
        cells = column if column.dtype.kind in "fiub" else column.astype(str)
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        usable = np.abs(numbers) <= _LARGEST
        if len(wrong := column[~usable & column.notna().to_numpy()]):
            self.warnings[name] = (
                f"{show(name)} needs numbers, got {show(wrong.iloc[0])}; such rows count as having "
                "no outcome"
            )
        return np.where(usable, numbers, np.nan)

    def _outcomes(self, batch: pa.RecordBatch, task: Classification) -> NDArray[np.int8]:
        """A label that the model does not know need not stop the scoring."""
        if self._label is None:
            return np.full(len(batch), -1, np.int8)
        codes, values = as_column(batch[self._label], self._label).factorize()
        outcomes = np.full(len(values) + 1, -1, np.int8)
        for code, value in enumerate(values):
            try:
                outcomes[code] = task.read_outcome(value, self._label)
            except InputError as error:
                self.warnings[self._label] = f"{error}; such rows count as having no outcome"
        return np.asarray(outcomes[codes])


def _columns_of(entry: Entry) -> tuple[str, ...]:
    return (entry.column,) if isinstance(entry, SensitiveColumn) else entry.read_columns
