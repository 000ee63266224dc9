"""The scikit-learn estimator for two classes."""

import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fagtb.boosting.diagnosis import diagnose
from fagtb.boosting.estimator import BoostedEstimator
from fagtb.boosting.inputs import read_training_data
from fagtb.boosting.params import BoostingParams, Constraint
from fagtb.boosting.selection import fit_trees
from fagtb.boosting.sklearn_learners import RegressorSum
from fagtb.containers import as_table, warn_of_indexes
from fagtb.errors import FagtbWarning
from fagtb.export.registration import convertible
from fagtb.model.archive import EstimatorState, SavedModel
from fagtb.model.ensemble import Ensemble
from fagtb.model.features import Feature
from fagtb.model.task import Classification, result_columns
from fagtb.values import Label

if TYPE_CHECKING:
    import onnx

# Estimators that an earlier release pickled name these classes' former modules.
sys.modules["fagtb.boosting.ensemble"] = sys.modules[Ensemble.__module__]
sys.modules["fagtb.boosting.regressors"] = sys.modules[RegressorSum.__module__]
sys.modules["fagtb.tables.encoding"] = sys.modules[Feature.__module__]


@convertible("trees")
class FAGTBClassifier(ClassifierMixin, BoostedEstimator[BoostingParams]):  # type: ignore[misc]
    """Fair adversarial gradient tree boosting for two classes.

    Ask for a level of fairness, and one fit steers to it on rows that the trees did not see::

        model = FAGTBClassifier(constraint="demographic_parity", min_ratio=0.9, random_state=0)
        model.fit(X, y, sensitive_features=s).predict(X)

    X is a raw table: text and missing values need no preparation. The group is needed only to
    fit. `BoostingParams` describes each parameter; those left as None are chosen from the data.

    Attributes
    ----------
    classes_, pos_label_ : the two labels in order, and the one whose rate is compared.
    threshold_ : the decision is `pos_label_` when its probability is at least this.
    features_ : the inputs, with their categories.
    ensemble_ : the trees; `n_estimators_` is their number.
    history_ : accuracy and fairness by round, on held-out rows where training has any.
    goal_status_ : "confirmed", "met", "near", "missed" or "trivial", on the same rows; None
        without a goal, unless the model is trivial.
    """

    _params_type = BoostingParams

    def __init__(
        self,
        constraint: Constraint | None = "demographic_parity",
        *,
        min_ratio: float | None = None,
        max_gap: float | None = None,
        confidence: float | None = None,
        adversary_weight: float | None = None,
        adversary: Literal["mlp", "logistic"] = "mlp",
        adversary_steps: int | None = None,
        adversary_learning_rate: float | None = None,
        adversary_warm_start: int | None = None,
        weak_learner: Any = None,
        line_search: bool = False,
        threshold: float | None = None,
        selection_rate: float | Literal["plain"] | None = None,
        sensitive_cols: Sequence[str | int] | str | int | None = None,
        categorical_features: Sequence[str | int] | None = None,
        n_estimators: int | None = None,
        learning_rate: float | None = None,
        num_leaves: int | None = None,
        max_depth: int | None = None,
        min_samples_leaf: int | None = None,
        early_stopping: bool | Literal["auto"] = "auto",
        class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
        pos_label: Label | None = None,
        monotone_constraints: Mapping[str, int] | Sequence[int] | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.constraint = constraint
        self.min_ratio = min_ratio
        self.max_gap = max_gap
        self.confidence = confidence
        self.adversary_weight = adversary_weight
        self.adversary = adversary
        self.adversary_steps = adversary_steps
        self.adversary_learning_rate = adversary_learning_rate
        self.adversary_warm_start = adversary_warm_start
        self.weak_learner = weak_learner
        self.line_search = line_search
        self.threshold = threshold
        self.selection_rate = selection_rate
        self.sensitive_cols = sensitive_cols
        self.categorical_features = categorical_features
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.early_stopping = early_stopping
        self.class_weight = class_weight
        self.pos_label = pos_label
        self.monotone_constraints = monotone_constraints
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any = None,
        sample_weight: Any = None,
        progress: Callable[[float], object] | None = None,
    ) -> Self:
        """Fit the model. With several sensitive columns, the groups are their intersections.

        `progress` is called each round with the fraction done; an exception from it aborts the
        fit and leaves the estimator as it was.
        """
        params = self._checked_params()
        warn_of_indexes(
            X=X, y=y, sensitive_features=sensitive_features, sample_weight=sample_weight
        )
        table = as_table(X)
        data, classes, positive = read_training_data(
            table, y, sensitive_features, sample_weight, params
        )
        seed = self._seed()
        plan, fitted, threshold = fit_trees(data, params, self.weak_learner, seed, progress)
        status, problems = diagnose(data, plan, fitted, threshold, self.weak_learner)

        self.classes_, self.pos_label_, self.threshold_ = classes, positive, threshold
        self._keep_fit(table, data, fitted, status, threshold)
        for problem in problems:
            warnings.warn(problem, FagtbWarning, stacklevel=2)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The probability of each of `classes_`."""
        scores = self._scores(self._encode(X))
        columns = [1 - scores, scores]
        return np.column_stack(columns if self._positive_index else columns[::-1])

    def predict(self, X: Any) -> NDArray[Any]:
        """`pos_label_` where its probability is at least `threshold_`, else the other label."""
        decisions = result_columns(self._task, self._scores(self._encode(X)))["decision"]
        return decisions.astype(self.classes_.dtype)

    def to_onnx(self) -> "onnx.ModelProto":
        """One graph from the raw columns to the probability of `pos_label_`."""
        from fagtb.export.graph import ensemble_to_onnx

        trees, labels = self._trees("exported"), self._task.labels
        return ensemble_to_onnx(trees, self.features_, threshold=self.threshold_, labels=labels)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    @property
    def _positive_index(self) -> int:
        return int(self.classes_.tolist().index(self.pos_label_))

    @property
    def _task(self) -> Classification:
        check_is_fitted(self)
        negative = self.classes_.tolist()[1 - self._positive_index]
        return Classification(negative, self.pos_label_, float(self.threshold_))

    @classmethod
    def _restored(cls, saved: SavedModel, state: EstimatorState) -> Self:
        assert isinstance(saved.task, Classification)
        task, labels = saved.task, saved.task.labels
        own = {} if saved.estimator else {"pos_label": task.positive}
        model = cls(**BoostingParams.parse(state["params"] | own).model_dump())
        dtype = state.get("classes_dtype", "O" if isinstance(labels[0], str) else None)
        model.classes_ = np.sort(np.array(labels, dtype=dtype))
        model.pos_label_, model.threshold_ = task.positive, task.threshold
        return model

    def _state(self) -> EstimatorState:
        return {**super()._state(), "classes_dtype": self.classes_.dtype.str}
