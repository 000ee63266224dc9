"""The scikit-learn estimator for a numeric label."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from fagtb.boosting.diagnosis import diagnose_numbers
from fagtb.boosting.estimator import BoostedEstimator
from fagtb.boosting.inputs import read_numbers, read_numeric_data
from fagtb.boosting.params import LossName, RegressorParams
from fagtb.boosting.plan import make_plan
from fagtb.boosting.rounds import BoostingResult, boost
from fagtb.boosting.target import NumericTarget
from fagtb.containers import as_table, warn_of_indexes
from fagtb.errors import FagtbWarning
from fagtb.export.registration import convertible
from fagtb.model.archive import EstimatorState, SavedModel
from fagtb.model.task import Regression

if TYPE_CHECKING:
    import onnx


@convertible("regression")
class FAGTBRegressor(RegressorMixin, BoostedEstimator[RegressorParams]):  # type: ignore[misc]
    """Fair adversarial gradient tree boosting for a number, such as a price.

    State one goal, and one fit steers to it on rows that the trees did not see::

        model = FAGTBRegressor(max_mean_gap=0.05, loss="squared_error", random_state=0)
        model.fit(X, y, sensitive_features=s).predict(X)

    X is a raw table: text and missing values need no preparation. The group is needed only to
    fit. `RegressorParams` describes each parameter; those left as None are chosen from the data.

    Attributes
    ----------
    task_ : the link, and the `typical` prediction, past which a row is owed reasons.
    features_ : the inputs, with their categories.
    ensemble_ : the trees; `n_estimators_` is their number.
    history_ : fit and fairness by round, on held-out rows where training has any.
    goal_status_ : "confirmed", "met", "near", "missed" or "trivial", on the same rows; None
        without a goal, unless the model is trivial.
    """

    _params_type = RegressorParams
    __metadata_request__fit: ClassVar = {"sensitive_features": True, "exposure": True}
    __metadata_request__score: ClassVar = {"exposure": True}

    def __init__(
        self,
        constraint: Literal["demographic_parity"] | None = "demographic_parity",
        *,
        max_mean_gap: float | None = None,
        min_ratio: float | None = None,
        max_ks: float | None = None,
        loss: LossName = "squared_error",
        tweedie_variance_power: float = 1.5,
        lower_is_better: bool = False,
        adversary_weight: float | None = None,
        adversary: Literal["mlp", "logistic"] = "mlp",
        adversary_steps: int | None = None,
        adversary_learning_rate: float | None = None,
        adversary_warm_start: int | None = None,
        weak_learner: Any = None,
        line_search: bool = False,
        sensitive_cols: Sequence[str | int] | str | int | None = None,
        categorical_features: Sequence[str | int] | None = None,
        n_estimators: int | None = None,
        learning_rate: float | None = None,
        num_leaves: int | None = None,
        max_depth: int | None = None,
        min_samples_leaf: int | None = None,
        early_stopping: bool | Literal["auto"] = "auto",
        monotone_constraints: Mapping[str, int] | Sequence[int] | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.constraint = constraint
        self.max_mean_gap = max_mean_gap
        self.min_ratio = min_ratio
        self.max_ks = max_ks
        self.loss = loss
        self.tweedie_variance_power = tweedie_variance_power
        self.lower_is_better = lower_is_better
        self.adversary_weight = adversary_weight
        self.adversary = adversary
        self.adversary_steps = adversary_steps
        self.adversary_learning_rate = adversary_learning_rate
        self.adversary_warm_start = adversary_warm_start
        self.weak_learner = weak_learner
        self.line_search = line_search
        self.sensitive_cols = sensitive_cols
        self.categorical_features = categorical_features
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.early_stopping = early_stopping
        self.monotone_constraints = monotone_constraints
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any = None,
        exposure: Any = None,
        sample_weight: Any = None,
        progress: Callable[[float], object] | None = None,
    ) -> Self:
        """Fit the model. With several sensitive columns, the groups are their intersections.

        With `exposure`, such as years insured, y is each row's total, and the model predicts y
        for one unit. `progress` is called each round with the fraction done; an exception from it
        aborts the fit and leaves the estimator as it was.
        """
        params = self._checked_params()
        weighting = {"sample_weight": sample_weight, "exposure": exposure}
        warn_of_indexes(X=X, y=y, sensitive_features=sensitive_features, **weighting)
        table = as_table(X)
        data = read_numeric_data(table, y, sensitive_features, sample_weight, exposure, params)
        plan, target = make_plan(params, data), data.target
        assert target is not None
        fitted = boost(data, plan, self.weak_learner, self._seed(), progress)
        if not plan.repeats_lightgbm:
            fitted = _balanced(fitted, target, data.weights)
        status, problems = diagnose_numbers(data, target, plan, fitted)

        typical = np.average(target.predictions(fitted.training_scores), weights=data.weights)
        fitted = _transformed(fitted, *target.restoring())
        self.task_ = Regression(params.link, float(typical), params.lower_is_better)
        self._keep_fit(table, data, fitted, status, self.task_.typical)
        for problem in problems:
            warnings.warn(problem, FagtbWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Each row's expected label, for one unit of exposure."""
        return self._scores(self._encode(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """R². With `exposure`, it is that of y per unit, with each unit counted once."""
        predicted = self.predict(X)
        labels, weights = read_numbers(y, exposure, sample_weight, len(predicted))
        return float(r2_score(labels, predicted, sample_weight=weights))

    def to_onnx(self) -> "onnx.ModelProto":
        """One graph from the raw columns to the prediction."""
        from fagtb.export.graph import ensemble_to_onnx

        return ensemble_to_onnx(self._trees("exported"), self.features_, link=self.task_.link)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss != "squared_error"
        return tags

    @property
    def _task(self) -> Regression:
        check_is_fitted(self)
        return self.task_

    @classmethod
    def _restored(cls, saved: SavedModel, state: EstimatorState) -> Self:
        assert isinstance(saved.task, Regression)
        own = {} if saved.estimator else {"lower_is_better": saved.task.lower_is_better}
        model = cls(**RegressorParams.parse(state["params"] | own).model_dump())
        model.task_ = saved.task
        return model


def _balanced(fitted: BoostingResult, target: NumericTarget, weights: Any) -> BoostingResult:
    """With predictions that sum to the labels, on the training rows and on the judged ones."""

    def shift(scores: NDArray[Any], rows: Any) -> float:
        own = None if weights is None else weights[rows]
        return float(np.log(target.imbalance(target.predictions(scores), own)))

    judged = fitted.judged_scores + shift(fitted.judged_scores, fitted.judged_rows)
    moved = _transformed(fitted, shift(fitted.training_scores, slice(None)), 1.0)
    return replace(moved, judged_scores=judged)


def _transformed(fitted: BoostingResult, offset: float, factor: float) -> BoostingResult:
    """The model whose raw scores are `offset` + `factor` times this one's."""
    model: Any = fitted.model
    gammas = factor * np.asarray(model.gammas)
    return replace(
        fitted,
        model=replace(model, base_score=offset + factor * model.base_score, gammas=gammas),
        training_scores=offset + factor * fitted.training_scores.astype(np.float64),
    )
