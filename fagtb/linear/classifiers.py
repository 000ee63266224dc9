"""Logistic regression with a bound on how its log-odds covary with sensitive attributes."""

from collections.abc import Callable
from itertools import combinations
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import _check_sample_weight, check_is_fitted

from fagtb.containers import as_labels, as_numbers, warn_of_indexes
from fagtb.errors import InputError, show_all
from fagtb.export.registration import convertible
from fagtb.linear.columns import ColumnChoice, other_positions, read_table, sensitive_positions
from fagtb.linear.covariance import column_attributes, covariance_forms, group_indicators
from fagtb.linear.params import EqualOpportunityParams, LinearParams
from fagtb.linear.solver import Floats, Problem, solve
from fagtb.values import Label, label_index

Penalty = Literal["l1", "l2", "none"] | None
Progress = Callable[[float], object] | None
Flags = NDArray[np.bool_]

# A smaller bound is lost in rounding, and is solved as an equality.
_SMALLEST_LIMIT = 1e-9


class _Coefficients(NamedTuple):
    coef_: Floats
    intercept_: Floats


class _ConstrainedLogistic(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    __metadata_request__fit: ClassVar = {"sensitive_features": True}
    _params: ClassVar[type[LinearParams]] = LinearParams

    def __init__(
        self,
        covariance_threshold: float | None,
        sensitive_cols: ColumnChoice | None = None,
        C: float = 1.0,
        penalty: Penalty = "l1",
        fit_intercept: bool = True,
        max_iter: int = 100,
        train_sensitive_cols: bool = False,
        multi_class: Literal["ovr", "ovo"] = "ovr",
        n_jobs: int | None = 1,
    ) -> None:
        self.covariance_threshold = covariance_threshold
        self.sensitive_cols = sensitive_cols
        self.C = C
        self.penalty = penalty
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.train_sensitive_cols = train_sensitive_cols
        self.multi_class = multi_class
        self.n_jobs = n_jobs

    def set_params(self, **params: Any) -> Self:
        """Set parameters; `estimator__C` means `C`, as grids written for scikit-lego spell it."""
        super().set_params(**{name.removeprefix("estimator__"): v for name, v in params.items()})
        return self

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sensitive_features: Any = None,
        progress: Progress = None,
    ) -> Self:
        """Fit the model. `sensitive_features` may replace `sensitive_cols`.

        Its values are groups (their intersections, for several columns), and the bound holds for
        the membership of each. `progress` is called with the fraction of a binary fit done.
        """
        own = self.get_params().items()
        self._params.parse({k: v for k, v in own if k in self._params.model_fields})
        warn_of_indexes(
            X=X, y=y, sensitive_features=sensitive_features, sample_weight=sample_weight
        )
        X = read_table(self, X, y=y, reset=True)
        self.sensitive_col_idx_ = sensitive_positions(self.sensitive_cols, X)
        dropped = [] if self.train_sensitive_cols else self.sensitive_col_idx_
        self.input_col_idx_ = other_positions(dropped, self)
        inputs = self._inputs(X)

        y = as_labels(y)
        check_classification_targets(y)
        if not (sample_weight is None or np.isscalar(sample_weight)):
            sample_weight = as_numbers(sample_weight, "sample_weight")
        weights = _check_sample_weight(sample_weight, y, dtype=np.float64, ensure_non_negative=True)
        attributes = self._attributes(X, sensitive_features, len(y))
        check_consistent_length(inputs, y, attributes)
        classes, codes = np.unique(y, return_inverse=True)
        if np.count_nonzero(np.bincount(codes, weights)) < 2:
            raise InputError(f"y has one class with any weight among {show_all(classes)}")
        self.classes_ = classes

        design, means = _design(inputs, self.fit_intercept)
        solutions = Parallel(n_jobs=self.n_jobs, prefer="threads")(
            delayed(self._solve)(
                design, codes == own, weights * np.isin(codes, among), attributes, progress
            )
            for own, among in self._contests()
        )
        thetas = np.array([theta for theta, _ in solutions])
        self.n_iter_ = max(steps for _, steps in solutions)
        self.coef_ = thetas[:, int(self.fit_intercept) :]
        self.intercept_ = thetas[:, 0] * self.fit_intercept - self.coef_ @ means
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of `classes_[1]`; with more classes, a score for each."""
        check_is_fitted(self)
        X = read_table(self, X, reset=False)
        margins: Floats = self._inputs(X) @ self.coef_.T + self.intercept_
        if len(self.classes_) == 2:
            return margins[:, 0]
        if self.multi_class == "ovr":
            return margins
        sides = np.zeros((margins.shape[1], len(self.classes_)))
        for contest, (_, pair) in enumerate(self._contests()):
            sides[contest, pair] = -1, 1
        votes = (margins > 0) @ (sides > 0).astype(float) + (margins <= 0) @ (sides < 0).astype(
            float
        )
        # Confidence, squeezed to under half a vote, breaks ties.
        return np.asarray(votes + np.arctan(margins @ sides) / np.pi)

    def predict(self, X: Any) -> NDArray[Any]:
        scores = self.decision_function(X)
        chosen = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        return np.asarray(self.classes_[chosen])

    def _has_probabilities(self) -> bool:
        return self.multi_class == "ovr" or len(getattr(self, "classes_", ())) == 2

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return np.asarray(expit(np.column_stack([-scores, scores])))
        return np.asarray(softmax(log_expit(scores), axis=1))

    @property
    def estimators_(self) -> list[_Coefficients]:
        """Each binary model's coefficients, where code written for scikit-lego looks for them."""
        return list(map(_Coefficients, self.coef_[:, None], self.intercept_[:, None]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        # The constraint may forbid an accurate fit.
        tags.classifier_tags.poor_score = True
        return tags

    def _inputs(self, X: Any) -> Any:
        return check_array(_take(X, self.input_col_idx_), accept_sparse="csr", dtype=np.float64)

    def _attributes(self, X: Any, sensitive_features: Any, rows: int) -> Floats:
        if sensitive_features is not None and self.sensitive_col_idx_:
            raise InputError("give sensitive_cols or sensitive_features, not both")
        if self.covariance_threshold is None:
            return np.empty((rows, 0))
        if sensitive_features is not None:
            return group_indicators(sensitive_features)
        if not self.sensitive_col_idx_:
            raise InputError(
                "covariance_threshold needs sensitive_cols, or sensitive_features in fit"
            )
        return column_attributes(_take(X, self.sensitive_col_idx_))

    def _contests(self) -> list[tuple[int, list[int]]]:
        """Each binary model's own class, and the classes whose rows it fits."""
        every = list(range(len(self.classes_)))
        if len(every) > 2 and self.multi_class == "ovr":
            return [(own, every) for own in every]
        return [(own, [other, own]) for other, own in combinations(every, 2)]

    def _solve(
        self, design: Any, outcomes: Flags, weights: Floats, attributes: Floats, progress: Progress
    ) -> tuple[Floats, int]:
        limit = self.covariance_threshold or 0.0
        problem = Problem(
            design,
            outcomes,
            weights / weights.sum(),
            first_penalised=int(self.fit_intercept),
            penalty=None if self.penalty == "none" else self.penalty,
            strength=1 / (self.C * weights.sum()),
            forms=covariance_forms(design, attributes, *self._compared_rows(outcomes, weights)),
            limit=limit if limit >= _SMALLEST_LIMIT else 0.0,
        )
        return solve(problem, self.max_iter, progress)

    def _compared_rows(self, outcomes: Flags, weights: Floats) -> tuple[Floats, Floats]:
        """The weights of the rows in the covariance, and in the attributes' means."""
        return weights, weights


@convertible("linear")
class DemographicParityClassifier(_ConstrainedLogistic):
    """Logistic regression whose log-odds hardly covary with the sensitive attributes.

    It minimises the summed log-loss plus ‖w‖/C, subject to |mean((z - z̄) · log-odds)| being at
    most `covariance_threshold` for each sensitive attribute z.

    Parameters
    ----------
    covariance_threshold : the bound, or None for plain logistic regression.
    sensitive_cols : columns of X, by name or position. Numbers are used as they are, and text
        as one 0/1 attribute a value.
    C, penalty : the norm is "l1", "l2" (not squared) or None.
    fit_intercept : add an intercept, which is not penalised.
    max_iter : the most Newton steps in each of the solver's stages.
    train_sensitive_cols : use the sensitive columns as inputs too.
    multi_class, n_jobs : with more than two classes, fit "ovr" (one against the rest) or "ovo"
        (each pair), on this many threads.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_ : as in scikit-learn's `LogisticRegression`.
    input_col_idx_, sensitive_col_idx_ : where the inputs and the sensitive columns are in X.
    """


@convertible("linear")
class EqualOpportunityClassifier(_ConstrainedLogistic):
    """As `DemographicParityClassifier`, with the bound on the rows of `positive_target` alone.

    Parameters
    ----------
    positive_target : the label of those rows. With more than two classes, each binary model
        uses its own class.
    center_on : take z̄ over "all" rows, as scikit-lego does, or over the "positives". Only the
        second is a covariance: the first also reacts to the groups' different base rates.
    """

    _params = EqualOpportunityParams

    def __init__(
        self,
        covariance_threshold: float | None,
        positive_target: Label,
        sensitive_cols: ColumnChoice | None = None,
        C: float = 1.0,
        penalty: Penalty = "l1",
        fit_intercept: bool = True,
        max_iter: int = 100,
        train_sensitive_cols: bool = False,
        multi_class: Literal["ovr", "ovo"] = "ovr",
        n_jobs: int | None = 1,
        center_on: Literal["all", "positives"] = "all",
    ) -> None:
        super().__init__(
            covariance_threshold,
            sensitive_cols,
            C,
            penalty,
            fit_intercept,
            max_iter,
            train_sensitive_cols,
            multi_class,
            n_jobs,
        )
        self.positive_target = positive_target
        self.center_on = center_on

    def _compared_rows(self, outcomes: Flags, weights: Floats) -> tuple[Floats, Floats]:
        counted = weights * (outcomes == self._positive_side())
        return counted, weights if self.center_on == "all" else counted

    def _positive_side(self) -> int:
        if len(self.classes_) > 2:
            return 1
        try:
            return label_index(self.positive_target, self.classes_.tolist(), "positive_target")
        except InputError:
            # 1 and True mean the second class where they are not labels, as in scikit-lego.
            if self.positive_target in (0, 1):
                return int(self.positive_target)
            raise


def _take(X: Any, positions: list[int]) -> Any:
    if positions == list(range(X.shape[1])):
        return X
    return X.iloc[:, positions] if hasattr(X, "iloc") else X[:, positions]


def _design(inputs: Any, fit_intercept: bool) -> tuple[Any, Floats]:
    """The solver's matrix, and the means taken off its columns to keep it well conditioned."""
    rows, width = inputs.shape
    if not fit_intercept:
        return inputs, np.zeros(width)
    if sparse.issparse(inputs):
        return sparse.hstack([np.ones((rows, 1)), inputs], format="csr"), np.zeros(width)
    # In a constant column, offsets from the first row are exactly zero; from the mean, not quite.
    design = np.ones((rows, width + 1))
    offsets = np.subtract(inputs, inputs[0], out=design[:, 1:])
    shift = offsets.mean(axis=0)
    offsets -= shift
    return design, inputs[0] + shift
