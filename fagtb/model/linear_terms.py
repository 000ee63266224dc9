"""A linear model as a sum of one term for each raw column."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class LinearTerms:
    """Each column's term, less its mean over the training rows: its exact Shapley value.

    All arrays but `category_terms` have one entry a feature.
    """

    base_value: float
    slope: Floats  # 0 for a category
    center: Floats
    reach: Floats  # a number counts as at most this far from `center`
    missing_term: Floats  # also for an unseen category
    mean_term: Floats
    category_counts: NDArray[np.int64]
    category_terms: Floats

    def contributions(self, matrix: Floats) -> Floats:
        """(rows, features); a row sums to its log-odds less `base_value`."""
        terms = np.clip(matrix - self.center, -self.reach, self.reach) * self.slope
        coded = self.category_counts > 0
        starts = np.cumsum(self.category_counts) - self.category_counts
        codes = np.nan_to_num(matrix[:, coded]).astype(np.intp)
        terms[:, coded] = self.category_terms[starts[coded] + codes]
        return np.where(np.isnan(matrix), self.missing_term, terms) - self.mean_term

    def fits(self, n_features: int) -> bool:
        vectors = (getattr(self, field.name) for field in fields(self)[1:-1])
        has_terms = self.category_terms.shape == (self.category_counts.sum(),)
        return has_terms and all(vector.shape == (n_features,) for vector in vectors)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "LinearTerms":
        vectors = (arrays[field.name] for field in fields(cls)[1:])
        return cls(float(arrays["base_value"]), *vectors)
