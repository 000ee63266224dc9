"""From a raw table's encoded rows to the matrix that a linear model fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from fagtb.export.registration import convertible
from fagtb.model.features import Feature
from fagtb.model.linear_terms import LinearTerms

Floats = NDArray[np.float64]

# The solver's cost is cubic in the columns, so the rarest categories get none.
_MOST_INDICATORS = 1000
# In standard deviations. Keeps an absurd number from overflowing the sum into NaN.
_REACH = 1e6


@dataclass(frozen=True)
class NumberTerm:
    """A standardised column, 0 where missing, then a flag if training had missing values."""

    center: float
    scale: float
    flags_missing: bool

    @classmethod
    def fit(cls, values: Floats) -> Self:
        finite = values[np.isfinite(values)]
        if len(finite) == 0 or finite.min() == finite.max():
            center, scale = (finite[0] if len(finite) else 0.0), 1.0
        else:
            # Dividing first keeps the squares of very large numbers finite.
            size = np.abs(finite).max()
            center, scale = (finite / size).mean() * size, (finite / size).std() * size
        return cls(float(center), float(scale), bool(np.isnan(values).any()))

    @property
    def width(self) -> int:
        return 1 + self.flags_missing

    @property
    def reach(self) -> float:
        return _REACH * self.scale

    def columns(self, values: Floats) -> Any:
        standard = np.clip(values - self.center, -self.reach, self.reach) / self.scale
        both = np.column_stack([np.nan_to_num(standard), np.isnan(values)])
        return sparse.csr_array(both[:, : self.width])


@dataclass(frozen=True, eq=False)
class CategoryTerm:
    """A 0/1 column for each common category, and for missing values if they are common."""

    slots: NDArray[np.int64]  # by code, then for missing: its column, or `width` for none
    width: int

    @classmethod
    def fit(cls, values: Floats, categories: int, most: int) -> Self:
        counts = np.bincount(_codes(values, categories), minlength=categories + 1)
        kept = np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]
        slots = np.full(categories + 1, len(kept), dtype=np.int64)
        slots[kept] = np.arange(len(kept))
        return cls(slots, len(kept))

    def columns(self, values: Floats) -> Any:
        indicators = sparse.eye_array(self.width + 1, self.width, format="csr")
        return indicators[self.slots[_codes(values, len(self.slots) - 1)]]


def _codes(values: Floats, missing: int) -> NDArray[np.intp]:
    return np.nan_to_num(values, nan=missing).astype(np.intp)


@convertible("design")
class DesignMatrix(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Standardises numbers and one-hot encodes categories, from the matrix that an `Encoder` gives.

    Its ONNX form takes the raw columns instead, as the served graph does.
    """

    def __init__(self, features: Sequence[Feature]) -> None:
        self.features = features

    def fit(self, X: Floats, y: Any = None) -> Self:
        coded = sum(feature.type == "category" for feature in self.features)
        most = max(_MOST_INDICATORS // max(coded, 1), 2)
        self.n_features_in_ = len(self.features)
        self.terms_ = [
            NumberTerm.fit(values)
            if feature.type == "number"
            else CategoryTerm.fit(values, len(feature.categories), most)
            for values, feature in zip(X.T, self.features, strict=True)
        ]
        return self

    def transform(self, X: Floats) -> Any:
        parts = [term.columns(values) for term, values in zip(self.terms_, X.T, strict=True)]
        matrix = sparse.hstack(parts, format="csr")
        # Dense arithmetic is far quicker, where it costs little more memory.
        return matrix.toarray() if matrix.shape[1] <= 4 * len(self.terms_) else matrix

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        terms = zip(self.features, self.terms_, strict=True)
        return np.array([f"{f.name}[{i}]" for f, term in terms for i in range(term.width)], object)

    def by_raw_column(self, coef: Floats, intercept: float, design: Any) -> LinearTerms:
        """A linear model that was fitted on `design`, as one term a raw column."""
        ends = np.cumsum([term.width for term in self.terms_])[:-1]
        mean_terms = np.array([part.sum() for part in np.split(coef * design.mean(axis=0), ends)])
        numbers, tables = [], []
        for term, own in zip(self.terms_, np.split(coef, ends), strict=True):
            padded = np.append(own, 0.0)
            if isinstance(term, NumberTerm):
                numbers.append((own[0] / term.scale, term.center, term.reach, padded[1]))
                tables.append(np.empty(0))
            else:
                numbers.append((0.0, 0.0, 0.0, padded[term.slots[-1]]))
                tables.append(padded[term.slots[:-1]])
        slope, center, reach, missing = np.array(numbers).T
        counts = np.array([len(table) for table in tables], dtype=np.int64)
        base = float(intercept + mean_terms.sum())
        return LinearTerms(
            base, slope, center, reach, missing, mean_terms, counts, np.concatenate(tables)
        )
