"""Rows as the methods see them: raw for the trees, encoded for everything else."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import protocol

Floats = NDArray[np.float64]
Integers = NDArray[np.int_]


@dataclass(frozen=True)
class Rows:
    table: pd.DataFrame
    matrix: Floats
    labels: Integers
    groups: Integers

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, positions: Integers) -> "Rows":
        return Rows(
            self.table.iloc[positions],
            self.matrix[positions],
            self.labels[positions],
            self.groups[positions],
        )


# A fitted model: the probability of the positive label, for each row.
Scorer = Callable[[Rows], Floats]


def split_rows(
    table: pd.DataFrame,
    labels: Integers,
    sensitive: pd.Series,
    seed: int,
    training_rows: int | None = None,
) -> tuple[Rows, Rows]:
    """Training and test rows, scaled and one-hot encoded as the training rows dictate."""
    training, test = protocol.split(len(table), seed, training_rows)
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    matrix = encoder.fit(table.iloc[training]).transform(table)
    rows = Rows(table, matrix, labels, pd.factorize(sensitive, sort=True)[0])
    return rows.take(training), rows.take(test)


@lru_cache(maxsize=1)
def load_split(dataset: str, seed: int) -> tuple[Rows, Rows]:
    return split_rows(*_load(dataset), seed)


@cache
def _load(dataset: str) -> tuple[pd.DataFrame, Integers, pd.Series]:
    return protocol.load(dataset)


def count(rows: Rows, scores: Floats, cut_off: float = 0.5) -> Integers:
    """How many rows there are of each [group, label, decision]."""
    cells = 4 * rows.groups + 2 * rows.labels + (scores >= cut_off)
    return np.bincount(cells, minlength=8).reshape(2, 2, 2)
