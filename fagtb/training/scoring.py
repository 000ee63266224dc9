"""Scoring a file with a trained model, a batch at a time."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fagtb.errors import InputError, show_all
from fagtb.explain.explainer import MAX_REASONS, Explainer
from fagtb.export.runtime import Columns, OnnxScorer, UnseenCategories, table_columns
from fagtb.groups import UNKNOWN, SensitiveColumn, encode_groups
from fagtb.metrics.counts import Cell
from fagtb.metrics.report import ReportOptions, report_from_cells
from fagtb.tables.options import ReadOptions
from fagtb.tables.reader import open_table
from fagtb.training.evaluation import goal_limits
from fagtb.training.stored import Path
from fagtb.training.trained import TrainedModel
from fagtb.values import Labels, find_column

REASON_COLUMNS = tuple(f"reason_{rank + 1}" for rank in range(MAX_REASONS))
# Explanations are slow enough that progress should be reported often.
_EXPLAINED_ROWS = 1024


class ScoredFile:
    """A file's rows, followed by each one's decision and score, and its reasons if asked."""

    def __init__(
        self, model: TrainedModel, path: Path, options: ReadOptions, explain: bool
    ) -> None:
        card, self._features = model.card, model.features
        self._card = card
        self._scorer = OnnxScorer(model.graph, self._features)
        self._explainer = Explainer.from_bytes(model.explainer) if explain else None
        self._unseen = UnseenCategories(self._features)
        self._labels = pa.array([card["negative_label"], card["positive_label"]])
        self._cells: list[Cell] = []
        self._label_warnings: list[str] = []

        rules = [SensitiveColumn.from_json(entry) for entry in card["sensitive"]]
        types: dict[str, Literal["text", "number"]] = {
            feature.name: "number" if feature.type == "number" else "text"
            for feature in self._features
        }
        known = [card["label"], *(rule.column for rule in rules)]
        self._table = open_table(
            path, options, types=types, trained_with=card.get("read_as"), only=known
        )
        self.rows, names = self._table.rows, self._table.schema.names
        if absent := [name for name in types if name not in names]:
            raise InputError(f"the file lacks the model's input {show_all(absent, 30)}")
        self._label = find_column(card["label"], names)
        found = [find_column(rule.column, names) for rule in rules]
        self._rules = {name: rule for name, rule in zip(found, rules, strict=True) if name}

        added = {"decision": self._labels.type, "score": pa.float64()}
        if explain:
            added |= dict.fromkeys(REASON_COLUMNS, pa.string())
            parts = ["base_value", *(f"contribution:{name}" for name in types)]
            added |= dict.fromkeys(parts, pa.float64())
        own = [
            field.with_name(_free_name(field.name, added, names)) for field in self._table.schema
        ]
        self.schema = pa.schema([*own, *added.items()])

    @property
    def has_groups(self) -> bool:
        return bool(self._rules)

    @property
    def warnings(self) -> list[str]:
        return [*self._table.warnings, *self._unseen.warnings(), *self._label_warnings]

    def batches(self) -> Iterator[pa.RecordBatch]:
        for read in self._table.batches():
            step = _EXPLAINED_ROWS if self._explainer else max(len(read), 1)
            for start in range(0, len(read), step):
                yield self._score(read.slice(start, step))

    def fairness(self) -> dict[str, Any] | None:
        """The report on the rows scored so far, by the sensitive columns that the file has."""
        if not self.has_groups:
            return None
        return report_from_cells(
            self._cells,
            [rule.column for rule in self._rules.values()],
            ReportOptions(**goal_limits(self._card["goal"])),
            positive_label=self._card["positive_label"],
        )

    def _score(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = table_columns(batch, self._features)
        self._unseen.note(columns)
        scores = self._scorer.scores(columns)
        decisions = (scores >= self._card["threshold"]).astype(np.int64)
        if self.has_groups:
            self._count(batch, decisions, scores)
        added = [self._labels.take(decisions), scores, *self._explain(columns, decisions == 0)]
        return pa.record_batch([*batch.columns, *added], schema=self.schema)

    def _explain(self, columns: Columns, adverse: NDArray[np.bool_]) -> list[list[Any]]:
        if self._explainer is None:
            return []
        rows = []
        for explained in self._explainer.explain(columns, adverse):
            reasons = [reason["feature"] for reason in explained["reasons"]]
            padding = [None] * (MAX_REASONS - len(reasons))
            rows.append(
                [*reasons, *padding, explained["base_value"], *explained["contributions"].values()]
            )
        return [list(column) for column in zip(*rows, strict=True)]

    def _count(
        self, batch: pa.RecordBatch, decisions: NDArray[np.int64], scores: NDArray[np.float64]
    ) -> None:
        groups = encode_groups(
            {rule.column: batch.column(name).to_pandas() for name, rule in self._rules.items()},
            binned=list(self._rules.values()),
            unknown_values=self._card["unknown_values"],
        )
        keys = (groups.codes * 2 + decisions) * 3 + self._outcomes(batch) + 1
        distinct, cell = np.unique(keys, return_inverse=True)
        sums = (np.bincount(cell, values).tolist() for values in (None, scores, scores**2))
        for key, rows, total, squares in zip(distinct.tolist(), *sums, strict=True):
            group = None if key // 6 == UNKNOWN else groups.values[key // 6]
            self._cells.append(Cell(group, key // 3 % 2, key % 3 - 1, rows, rows, total, squares))

    def _outcomes(self, batch: pa.RecordBatch) -> NDArray[np.int64]:
        """1, 0, or -1 for none. A label that the model does not know need not stop the scoring."""
        if self._label is None:
            return np.full(len(batch), -1)
        labels = Labels(self._card["positive_label"], [self._card["negative_label"]])
        codes, values = batch.column(self._label).to_pandas().factorize()
        outcomes = np.full(len(values) + 1, -1)
        for code, value in enumerate(values):
            try:
                outcome = labels.encode(value, self._label)
                outcomes[code] = -1 if outcome is None else outcome
            except InputError as error:
                self._label_warnings[:] = [f"{error}; such rows count as having no outcome"]
        return np.asarray(outcomes[codes])


def _free_name(name: str, added: dict[str, Any], names: list[str]) -> str:
    """The file's own column gives way to one that scoring adds."""
    renamed = name
    while renamed in added or (renamed != name and renamed in names):
        renamed = f"input_{renamed}"
    return renamed
