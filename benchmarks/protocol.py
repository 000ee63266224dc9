"""The public data sets and the splits that every quality figure uses."""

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
# Not in the paper. These train on `FEW_ROWS`, which leaves enough test rows to judge one fit.
FURTHER_SOURCES = {
    "cces": Source("high_income", 1, "race"),
    "law": Source("above_average", 1, "race", ("first_year_grade",)),
    "gss": Source("high_income", 1, "gender", ("log_income",)),
}
FEW_ROWS = 8000
# With a numeric label: the label, the sensitive column, and the columns that are not features.
NUMERIC_SOURCES = {
    "gss": ("log_income", "gender", "high_income"),
    "law": ("first_year_grade", "race", "above_average"),
    "hmda": ("Interest Rate", "Race"),
    "doctor_visits": ("mdu", "black"),
}
HMDA_RACES = ("White", "Black", "Asian")
HMDA_FEATURES = (
    "Loan Amount",
    "Loan-to-Value Ratio",
    "Intro Rate Period",
    "Property Value",
    "Income",
    "Debt-to-Income Ratio",
    "Term 360",
    "Conforming",
    "State",
    "Product Type",
)


def read(name: str) -> pd.DataFrame:
    path = Path(os.environ.get("FAGTB_DATA", "")) / f"{name}.csv{'.gz' * (name == 'hmda')}"
    if not path.is_file():
        raise SystemExit(f"{path.name} is absent: set FAGTB_DATA to the folder that holds it")
    return pd.read_csv(path)


def load(name: str) -> tuple[pd.DataFrame, NDArray[np.int_], pd.Series]:
    """Raw features, 0/1 labels and the sensitive column."""
    table, source = read(name), (SOURCES | FURTHER_SOURCES)[name]
    features = table.drop(columns=[source.label, source.sensitive, *source.not_features])
    return features, (table[source.label] == source.positive).to_numpy(int), table[source.sensitive]


def load_numeric(name: str) -> tuple[pd.DataFrame, NDArray[np.float64], pd.Series]:
    """Raw features, numeric labels and the sensitive column."""
    table, (label, sensitive, *not_features) = read(name), NUMERIC_SOURCES[name]
    if name == "hmda":
        table = table.loc[table[sensitive].isin(HMDA_RACES), [label, sensitive, *HMDA_FEATURES]]
    features = table.drop(columns=[label, sensitive, *not_features])
    return features, table[label].to_numpy(float), table[sensitive]


def split(
    rows: int, seed: int, training_rows: int | None = None
) -> tuple[NDArray[np.int_], NDArray[np.int_]]:
    """Positions of the training rows, 80% unless their number is given, and of the test rows."""
    order, cut = np.random.default_rng(seed).permutation(rows), training_rows or int(0.8 * rows)
    return order[:cut], order[cut:]
