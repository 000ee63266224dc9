"""Scoring a user's file, a batch at a time."""

import os
from collections.abc import Collection, Iterator
from typing import Any, Literal

import pyarrow as pa
from numpy.typing import NDArray

from fagtb.errors import InputError, show_all
from fagtb.figures import Report
from fagtb.model.archive import SavedModel
from fagtb.model.encoder import Encoder, UnseenValues
from fagtb.scoring.scored_rows import ScoredRows, reported_columns
from fagtb.scoring.scorer import Scorer
from fagtb.tables.options import ReadOptions, TableLimits
from fagtb.tables.reader import Table, open_table

# Explanations are slow enough that progress should be reported often.
_EXPLAINED_ROWS = 1024


def open_inputs(
    path: str | os.PathLike[str],
    encoder: Encoder,
    options: ReadOptions,
    limits: TableLimits,
    *,
    others: Collection[str] = (),
    ids: Collection[str] = (),
) -> Table:
    """Read a file as the model's training file was read. Types are inferred for `others` too."""
    types: dict[str, Literal["text", "number"]] = {
        feature.name: "number" if feature.type == "number" else "text"
        for feature in encoder.features
    }
    types |= dict.fromkeys(ids, "text")
    return open_table(path, options, limits, types=types, trained_with=encoder.read_as, only=others)


class BatchScorer:
    """Scores the consecutive batches of one table. `fields` are the columns that it adds."""

    def __init__(self, scorer: Scorer, *, explain: bool = False) -> None:
        self._scorer, self._explain = scorer, explain
        self.unseen, self.rows_done = UnseenValues(), 0
        no_rows = {name: [] for name in scorer.encoder.names}  # type: ignore[var-annotated]
        self.fields = [
            pa.field(name, pa.string() if column.dtype == object else pa.array(column).type)
            for name, column in scorer.score_table(no_rows, self.unseen, explain=explain).items()
        ]

    def score(self, inputs: pa.RecordBatch) -> dict[str, NDArray[Any]]:
        first_row, self.rows_done = self.rows_done + 1, self.rows_done + len(inputs)
        return self._scorer.score_table(
            inputs, self.unseen, explain=self._explain, first_row=first_row
        )


class ScoredFile:
    """A file's rows, followed by each one's decision and score, and its reasons if asked."""

    def __init__(
        self, model: SavedModel, path: str | os.PathLike[str], options: ReadOptions, explain: bool
    ) -> None:
        scorer, card = Scorer.of(model), model.card
        self._inputs = scorer.encoder.names
        self._batches, self._explain = BatchScorer(scorer, explain=explain), explain

        known = reported_columns(card) if card else []
        self._table = open_inputs(path, scorer.encoder, options, TableLimits(), others=known)
        self.rows, names = self._table.rows, self._table.schema.names
        if absent := [name for name in self._inputs if name not in names]:
            lacking = InputError(f"the file lacks the model's input {show_all(absent, 30)}")
            raise self._table.explained(lacking)
        self._tally = ScoredRows(card, names) if card else None

        added = [field.name for field in self._batches.fields]
        own = (each.with_name(_free_name(each.name, added, names)) for each in self._table.schema)
        self.schema = pa.schema([*own, *self._batches.fields])

    @property
    def has_groups(self) -> bool:
        return bool(self._tally and self._tally.entries)

    @property
    def warnings(self) -> list[str]:
        noted = self._tally.warnings.values() if self._tally else ()
        return [*self._table.warnings, *self._batches.unseen.warnings(), *noted]

    def batches(self) -> Iterator[pa.RecordBatch]:
        for read in self._table.batches():
            step = _EXPLAINED_ROWS if self._explain else max(len(read), 1)
            for start in range(0, len(read), step):
                batch = read.slice(start, step)
                added = self._batches.score(batch.select(self._inputs))
                if self._tally:
                    self._tally.add(batch, added["score"])
                yield pa.record_batch([*batch.columns, *added.values()], schema=self.schema)

    def fairness(self) -> Report | None:
        """The report on the rows scored so far, by the model's groups that the file has."""
        return self._tally.report() if self._tally else None


def _free_name(name: str, added: Collection[str], names: list[str]) -> str:
    """The file's own column gives way to one that scoring adds."""
    renamed = name
    while renamed in added or (renamed != name and renamed in names):
        renamed = f"input_{renamed}"
    return renamed
