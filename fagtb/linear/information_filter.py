"""Removing from a table what its sensitive columns explain linearly."""

from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from fagtb.errors import InputError, show
from fagtb.export.registration import convertible
from fagtb.linear.columns import ColumnChoice, other_positions, read_table, sensitive_positions


@convertible("filter")
class InformationFilter(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Make the other columns orthogonal to the sensitive ones, and drop those.

    `transform` needs each row's sensitive values, so a model behind this filter uses the group
    when it predicts.

    Parameters
    ----------
    columns : the sensitive columns, by name or position.
    alpha : how much of the projection to remove, from 0 (none) to 1 (all).
    center : project on the sensitive columns less their means. Orthogonal columns may still be
        correlated; with `center=True` they are not, and they keep their means.

    Attributes
    ----------
    col_ids_, kept_ids_ : the positions of the sensitive columns, and of the others.
    coef_, mean_ : the projection is `(X[:, col_ids_] - mean_) @ coef_`.
    """

    col_ids_: list[int]
    kept_ids_: list[int]
    coef_: NDArray[np.float64]
    mean_: NDArray[np.float64]

    def __init__(self, columns: ColumnChoice, alpha: float = 1, center: bool = False) -> None:
        self.columns = columns
        self.alpha = alpha
        self.center = center

    def fit(self, X: Any, y: Any = None) -> Self:
        if not (isinstance(self.alpha, Real) and 0 <= self.alpha <= 1):
            raise InputError(f"alpha must be a number from 0 to 1, got {show(self.alpha)}")
        X = read_table(self, X, reset=True)
        matrix = check_array(X, dtype=np.float64, estimator=self)
        self.col_ids_ = sensitive_positions(self.columns, X)
        self.kept_ids_ = other_positions(self.col_ids_, self)
        if not (self.col_ids_ and self.kept_ids_):
            raise InputError(
                f"columns must name some but not all of X's {self.n_features_in_} feature(s)"
            )
        sensitive = matrix[:, self.col_ids_]
        self.mean_ = sensitive.mean(axis=0) if self.center else np.zeros(len(self.col_ids_))
        # Least squares gives what Gram-Schmidt would, and copes with dependent columns. Scaling
        # keeps a column with small units from being taken for a dependent one.
        sizes = np.abs(sensitive).max(axis=0)
        sizes[sizes == 0] = 1
        scaled = (sensitive - self.mean_) / sizes
        kept = matrix[:, self.kept_ids_]
        explained = kept - kept.mean(axis=0) if self.center else kept
        self.coef_ = np.linalg.lstsq(scaled, explained)[0] / sizes[:, None]
        return self

    def transform(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        matrix = check_array(read_table(self, X, reset=False), dtype=np.float64, estimator=self)
        projection = (matrix[:, self.col_ids_] - self.mean_) @ self.coef_
        return np.asarray(matrix[:, self.kept_ids_] - self.alpha * projection)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.asarray(names[self.kept_ids_])
