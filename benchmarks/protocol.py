"""The four public data sets and the ten splits that every quality figure uses."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

SEEDS = range(10)


@dataclass(frozen=True)
class Source:
    label: str
    positive: str | int
    sensitive: str
    not_features: tuple[str, ...] = ()


SOURCES = {
    "adult": Source("income", ">50K", "sex"),
    "compas": Source("two_year_recid", 1, "caucasian", ("race",)),
    "default": Source("default", 1, "SEX"),
    "bank": Source("y", "yes", "age_34_to_59", ("age",)),
}


def read(name: str) -> pd.DataFrame:
    path = Path(os.environ.get("FAGTB_DATA", "")) / f"{name}.csv"
    if not path.is_file():
        raise SystemExit(f"{path.name} is absent: set FAGTB_DATA to the folder that holds it")
    return pd.read_csv(path)


def load(name: str) -> tuple[pd.DataFrame, NDArray[np.int_], pd.Series]:
    """Raw features, 0/1 labels and the sensitive column."""
    table, source = read(name), SOURCES[name]
    features = table.drop(columns=[source.label, source.sensitive, *source.not_features])
    return features, (table[source.label] == source.positive).to_numpy(int), table[source.sensitive]


def split(rows: int, seed: int) -> tuple[NDArray[np.int_], NDArray[np.int_]]:
    """Positions of the training rows and of the test rows."""
    order = np.random.default_rng(seed).permutation(rows)
    return order[: int(0.8 * rows)], order[int(0.8 * rows) :]
