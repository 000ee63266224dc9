"""The rows that a job fits, and the rows on which it is judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fagtb.model.encoder import Columns, Encoder, UnseenValues
from fagtb.training.algorithms import Examples
from fagtb.training.checks import Checked
from fagtb.training.spec import TrainingSpec
from fagtb.training.stored_table import Path, StoredTable
from fagtb.training.targets import Targets, read_targets, target_columns
from fagtb.values import Labels

EVALUATION_SHARE = 0.2
# More would hardly narrow an interval, and is better spent on fitting.
MAX_EVALUATION_ROWS = 200_000
# A label of numbers is stratified by its quantiles.
_MOST_LEVELS, _ROWS_A_LEVEL = 20, 200


@dataclass(frozen=True)
class LabeledRows:
    inputs: Any  # a DataFrame of the raw features
    targets: Targets

    def columns(self, encoder: Encoder, unseen: UnseenValues | None = None) -> Columns:
        """The graph's inputs, read as they will be when the model is served."""
        # Text whose few values all fell outside the training rows was taken for a number.
        numbers = (feature.name for feature in encoder.features if feature.type == "number")
        texts = [name for name in numbers if self.inputs[name].dtype.kind == "O"]
        return encoder.columns(self.inputs.assign(**dict.fromkeys(texts, np.nan)), unseen)

    def examples(self, checked: Checked) -> Examples:
        targets = self.targets
        return Examples(
            self.inputs,
            checked.codes,
            checked.labels,
            targets.outcomes,
            targets.group_table() if targets.probabilities is None else targets.membership.grouping,
            targets.fit_weights,
            checked.spec.exposure,
            checked.spec.lower_is_better,
        )

    def sample(self, size: int) -> "LabeledRows":
        """At most `size` of the rows, the same ones every time."""
        return self.take(np.sort(np.random.default_rng(0).permutation(len(self.inputs))[:size]))

    def take(self, chosen: NDArray[np.intp]) -> "LabeledRows":
        return LabeledRows(
            self.inputs.iloc[chosen].reset_index(drop=True), self.targets.take(chosen)
        )


def load_rows(
    path: Path, checked: Checked, test_path: Path | None, features: Sequence[str] = ()
) -> tuple[LabeledRows, LabeledRows]:
    """The training rows and the evaluation rows, with the job's inputs or another model's."""
    spec, features = checked.spec, features or checked.features
    if test_path is not None:
        own, test = (load_all_rows(p, spec, checked.labels, features) for p in (path, test_path))
        return own, LabeledRows(test.inputs, test.targets.knowing(own.targets.groups))

    with StoredTable(path, [*target_columns(spec), *features]) as table:
        targets = _read_targets(table, spec, checked.labels)
        # Split a column at a time, so that the table is never in memory twice.
        parts = split_rows(targets, spec.params["random_state"])
        inputs: list[dict[str, Any]] = [{}, {}]
        for name in features:
            column = table.column(name)
            for columns, rows in zip(inputs, parts, strict=True):
                columns[name] = column.iloc[rows].reset_index(drop=True)
    training, evaluation = (
        LabeledRows(pd.DataFrame(columns, copy=False), targets.take(rows))
        for columns, rows in zip(inputs, parts, strict=True)
    )
    return training, evaluation


def load_all_rows(
    path: Path, spec: TrainingSpec, labels: Labels | None, features: Sequence[str]
) -> LabeledRows:
    with StoredTable(path, [*target_columns(spec), *features]) as table:
        targets = _read_targets(table, spec, labels)
        return LabeledRows(table.frame(features), targets)


def _read_targets(table: StoredTable, spec: TrainingSpec, labels: Labels | None) -> Targets:
    if spec.skip_unlabeled:
        table.drop_blank(spec.label)
    return read_targets(table.frame(target_columns(spec)), spec, labels)


def split_rows(targets: Targets, seed: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Positions of the training and evaluation rows, alike in their mix of labels and groups."""
    levels, count = targets.outcomes, 2
    if targets.are_numbers:
        count = int(np.clip(len(levels) // _ROWS_A_LEVEL, 1, _MOST_LEVELS))
        levels = np.searchsorted(np.quantile(levels, np.arange(1, count) / count), levels)
    strata = targets.groups.codes.astype(np.int64) * count + levels
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    ordered = shuffled[np.argsort(strata[shuffled], kind="stable")]
    # Each stratum's first row always trains, so that training loses no label and no group.
    eligible = ordered[1:][np.diff(strata[ordered]) == 0]
    size = min(round(EVALUATION_SHARE * len(strata)), MAX_EVALUATION_ROWS, len(eligible))
    held_out = np.zeros(len(strata), dtype=bool)
    held_out[eligible[((np.arange(size) + 0.5) * len(eligible) / size).astype(np.intp)]] = True
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)
