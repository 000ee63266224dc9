"""The scikit-learn estimator."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, is_regressor
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from fagtb.boosting.ensemble import Ensemble
from fagtb.boosting.history import shortfalls
from fagtb.boosting.inputs import TrainingData, read_training_data
from fagtb.boosting.params import BoostingParams, Constraint
from fagtb.boosting.plan import make_plan
from fagtb.boosting.rounds import boost
from fagtb.boosting.storage import damaged, read_model, write_model
from fagtb.errors import FagtbWarning, InputError, show
from fagtb.export.registration import convertible
from fagtb.tables.encoding import Feature, as_table, encode
from fagtb.values import Label

if TYPE_CHECKING:
    import onnx

_NOTABLE_SHORTFALL = 0.03


@convertible("trees")
class FAGTBClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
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
    """

    __metadata_request__fit: ClassVar = {"sensitive_features": True, "progress": UNUSED}

    def __init__(
        self,
        constraint: Constraint | None = "demographic_parity",
        *,
        min_ratio: float | None = None,
        max_gap: float | None = None,
        adversary_weight: float | None = None,
        adversary: Literal["mlp", "logistic"] = "mlp",
        adversary_steps: int | None = None,
        adversary_learning_rate: float | None = None,
        adversary_warm_start: int | None = None,
        weak_learner: Any = None,
        line_search: bool = False,
        threshold: float | None = None,
        selection_rate: float | None = None,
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
        table = as_table(X)
        data, classes, positive = read_training_data(
            table, y, sensitive_features, sample_weight, params
        )
        plan = make_plan(params, data)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        fitted = boost(data, plan, self.weak_learner, seed, progress)

        self.classes_, self.pos_label_ = classes, positive
        self.features_, self.ensemble_, self.history_ = data.features, fitted.model, fitted.history
        self._columns = list(table.columns)
        self._columns_are_named = table.attrs["named"]
        scores = expit(fitted.training_scores, dtype=np.float64)
        self.threshold_ = plan.threshold
        if plan.selection_rate is not None:
            self.threshold_ = _threshold_selecting(plan.selection_rate, scores, data)
        self._warn_of_poor_fit(scores, plan.goal)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The probability of each of `classes_`."""
        scores = self._scores(X)
        columns = [1 - scores, scores]
        return np.column_stack(columns if self._positive_index else columns[::-1])

    def predict(self, X: Any) -> NDArray[Any]:
        """`pos_label_` where its probability is at least `threshold_`, else the other label."""
        is_positive = self._scores(X) >= self.threshold_
        return np.asarray(self.classes_[(is_positive == self._positive_index).astype(int)])

    def to_onnx(self) -> "onnx.ModelProto":
        """One graph from the raw columns to the probability of `pos_label_`."""
        from fagtb.export.graph import ensemble_to_onnx

        trees = self._trees("exported")
        labels = (self.classes_.tolist()[1 - self._positive_index], self.pos_label_)
        return ensemble_to_onnx(trees, self.features_, threshold=self.threshold_, labels=labels)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file that holds no code."""
        trees = self._trees("saved")
        document = {
            "params": self._checked_params().model_dump(),
            "features": [feature.to_json() for feature in self.features_],
            "columns": self._columns,
            "columns_are_named": self._columns_are_named,
            "classes": self.classes_.tolist(),
            "classes_dtype": self.classes_.dtype.str,
            "positive_index": self._positive_index,
            "threshold": self.threshold_,
            "history": self.history_,
        }
        write_model(path, document, trees)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote."""
        document, trees = read_model(path)
        try:
            model = cls(**BoostingParams.parse(document["params"]).model_dump())
            model.features_ = tuple(Feature.from_json(entry) for entry in document["features"])
            model._columns = list(document["columns"])
            model._columns_are_named = bool(document["columns_are_named"])
            model.classes_ = np.array(document["classes"], dtype=document["classes_dtype"])
            model.pos_label_ = document["classes"][document["positive_index"]]
            model.threshold_ = float(document["threshold"])
            model.ensemble_, model.history_ = trees, dict(document["history"])
        except (LookupError, TypeError, ValueError) as error:
            raise damaged(path, repr(error)) from error
        splits_fit = trees.feature.max(initial=0) < len(model.features_)
        if not (splits_fit and model.classes_.shape == (2,) and 0 <= model.threshold_ <= 1):
            raise damaged(path, "its trees, features, classes and threshold do not agree")
        return model

    @property
    def n_estimators_(self) -> int:
        return len(self.ensemble_.gammas)

    @property
    def n_features_in_(self) -> int:
        return len(self._columns)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if not self._columns_are_named:
            raise AttributeError("the model was fitted on columns without names")
        return np.array(self._columns, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _positive_index(self) -> int:
        return int(self.classes_.tolist().index(self.pos_label_))

    def _checked_params(self) -> BoostingParams:
        values = self.get_params(deep=False)
        # These two may be Python objects, which have no JSON form.
        if hasattr(self.weak_learner, "get_params") and not is_regressor(
            values.pop("weak_learner")
        ):
            raise InputError(f"weak_learner must be a regressor, got {show(self.weak_learner)}")
        if isinstance(self.random_state, np.random.RandomState):
            del values["random_state"]
        return BoostingParams.parse(values)

    def _warn_of_poor_fit(self, scores: NDArray[np.float64], goal: dict[str, Any] | None) -> None:
        if not scores.min() < self.threshold_ <= scores.max():
            problem = (
                "the model gives every training row the same decision at the cut-off "
                f"{self.threshold_:.3g}, which is fair only trivially; set selection_rate, "
                "threshold or class_weight"
            )
        elif goal and _NOTABLE_SHORTFALL < (short := shortfalls(self.history_, goal)[-1]) < 1:
            name = "min_ratio" if "min_ratio" in goal else "max_gap"
            reached = goal[name] + (-short if name == "min_ratio" else short)
            problem = (
                f"training reached {reached:.3f} against {name}={goal[name]}; it needs more "
                "trees, more rows in the smallest groups, or a looser goal"
            )
        else:
            return
        warnings.warn(problem, FagtbWarning, stacklevel=3)

    def _trees(self, action: str) -> Ensemble:
        check_is_fitted(self)
        if not isinstance(self.ensemble_, Ensemble):
            name = type(self.weak_learner).__name__
            raise InputError(f"only trees can be {action}, and weak_learner is {name}")
        return self.ensemble_

    def _scores(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        table = as_table(X)
        inputs = [feature.name for feature in self.features_]
        by_name = table.attrs["named"] and (self._columns_are_named or set(inputs) <= set(table))
        if not by_name:
            # By position: every column that fit saw, or those without the sensitive ones.
            layouts = (self._columns, inputs)
            names = next((names for names in layouts if len(names) == table.shape[1]), None)
            if names is None:
                raise InputError(
                    f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input"
                )
            table.columns = names
        return np.asarray(expit(self.ensemble_.raw_scores(encode(table, self.features_))))


def _threshold_selecting(share: float, scores: NDArray[np.float64], data: TrainingData) -> float:
    """The cut-off between two scores that comes nearest to selecting `share` of the rows."""
    distinct, inverse = np.unique(scores, return_inverse=True)
    if len(distinct) == 1:
        # Just below, so that rounding in another runtime cannot flip every decision.
        return float(distinct[0]) * (1 - 1e-6)
    below = np.bincount(inverse, data.weights).cumsum()
    last_refused = np.abs(below[:-1] / below[-1] - (1 - share)).argmin()
    return float(distinct[last_refused : last_refused + 2].mean())
