"""The scikit-learn estimator."""

import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, is_regressor
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fagtb.boosting.diagnosis import diagnose
from fagtb.boosting.inputs import read_training_data
from fagtb.boosting.params import BoostingParams, Constraint
from fagtb.boosting.selection import fit_trees
from fagtb.containers import as_table, index_of, warn_of_indexes
from fagtb.errors import FagtbWarning, InputError, show
from fagtb.explain.explainer import Explainer, candidate_rows, reference_rows
from fagtb.explain.reasons import reason_codes_of
from fagtb.export.registration import convertible
from fagtb.figures import GoalStatus
from fagtb.model.archive import (
    EstimatorState,
    SavedModel,
    read_model,
    reporting_damage,
    write_model,
)
from fagtb.model.card import Card
from fagtb.model.encoder import Encoder, Matrix, warning_of_unseen
from fagtb.model.ensemble import Ensemble
from fagtb.model.features import Feature, infer_read_as
from fagtb.model.frames import Layout
from fagtb.model.task import Classification, result_columns
from fagtb.values import Label

if TYPE_CHECKING:
    import onnx
    import pandas as pd

# Estimators that an earlier release pickled name these classes' former modules.
sys.modules["fagtb.boosting.ensemble"] = sys.modules[Ensemble.__module__]
sys.modules["fagtb.tables.encoding"] = sys.modules[Feature.__module__]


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
    goal_status_ : "confirmed", "met", "near", "missed" or "trivial", on the same rows; None
        without a goal, unless the model is trivial.
    """

    __metadata_request__fit: ClassVar = {"sensitive_features": True}
    # Such estimators also lack these.
    _column_labels: tuple[str, ...] = ()
    _read_as: dict[str, Any] | None = None
    _card: Card | None = None
    _explainer: Explainer | None = None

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
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        plan, fitted, threshold = fit_trees(data, params, self.weak_learner, seed, progress)
        status, problems = diagnose(data, plan, fitted, threshold, self.weak_learner)

        self.classes_, self.pos_label_, self.threshold_ = classes, positive, threshold
        self.features_, self.ensemble_, self.history_ = data.features, fitted.model, fitted.history
        self.goal_status_: GoalStatus | None = status
        self._keep_layout(Layout.of(table))
        self._read_as, self._card, self._explainer = infer_read_as(table, data.features), None, None
        if isinstance(fitted.model, Ensemble):
            sample = candidate_rows(len(data.labels))
            scores = expit(fitted.training_scores[sample], dtype=np.float64)
            rows = data.matrix[sample[reference_rows(scores, threshold)]]
            self._explainer = Explainer(fitted.model, self._inputs, rows.astype(np.float64))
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

    def explain(self, X: Any) -> "pd.DataFrame":
        """Each row's decision, score, reasons if it is adverse, and contributions in log-odds."""
        import pandas as pd

        explainer = self._explaining(self._trees("explained"))
        encoder = Encoder(self.features_, self._read_as, self._layout)
        with warning_of_unseen() as unseen:
            columns = encoder.columns(X, unseen)
        scores = self._scores(matrix := encoder.matrix_of_columns(columns))
        explained = explainer.columns(matrix, self._task.is_adverse(scores), columns)
        return pd.DataFrame(result_columns(self._task, scores) | explained, index_of(X))

    def to_onnx(self) -> "onnx.ModelProto":
        """One graph from the raw columns to the probability of `pos_label_`."""
        from fagtb.export.graph import ensemble_to_onnx

        trees, labels = self._trees("exported"), self._task.labels
        return ensemble_to_onnx(trees, self.features_, threshold=self.threshold_, labels=labels)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a `.fagtb` file, which holds no code."""
        trees = self._trees("saved")
        model = SavedModel(
            self.features_,
            self._task,
            trees,
            self._explaining(trees).reference,
            # ONNX cannot name an input after a column whose name is empty.
            self.to_onnx().SerializeToString() if all(self._inputs) else None,
            # A card speaks of one cut-off.
            self._card if self._card and self._card["threshold"] == self.threshold_ else None,
            self._read_as,
            self._layout,
            {
                "params": self._checked_params().model_dump(),
                "classes_dtype": self.classes_.dtype.str,
                "history": self.history_,
                "goal_status": getattr(self, "goal_status_", None),
            },
        )
        write_model(path, model)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a `.fagtb` file that holds trees, whatever wrote it."""
        saved = read_model(path)
        if not isinstance(saved.terms, Ensemble):
            raise InputError("the file holds a linear model, not trees; use fagtb.load_model")
        with reporting_damage(path):
            state = saved.estimator or _state_of_job(saved)
            model = cls(**BoostingParams.parse(state["params"]).model_dump())
            model.classes_ = np.sort(np.array(saved.task.labels, dtype=state["classes_dtype"]))
        model.pos_label_, model.threshold_ = saved.task.positive, saved.task.threshold
        model.features_, model.ensemble_ = saved.features, saved.terms
        model.history_, model._read_as, model._card = state["history"], saved.read_as, saved.card
        model.goal_status_ = state.get("goal_status")
        model._keep_layout(saved.layout or Layout(tuple(model._inputs)))
        codes = reason_codes_of(saved.card)
        model._explainer = Explainer(saved.terms, model._inputs, saved.reference, codes)
        return model

    @property
    def n_estimators_(self) -> int:
        return len(self.ensemble_.gammas)

    @property
    def n_features_in_(self) -> int:
        return len(self._columns)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if "feature_names_in_" in self.__dict__:
            return self.__dict__["feature_names_in_"]  # type: ignore[no-any-return]
        if not self._columns_are_named:
            raise AttributeError("the model was fitted on columns without names")
        return np.array(self._columns, dtype=object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: Any) -> None:
        # SHAP sets this to None while it passes arrays. Columns are found by the layout anyway.
        self.__dict__["feature_names_in_"] = names

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _positive_index(self) -> int:
        return int(self.classes_.tolist().index(self.pos_label_))

    @property
    def _task(self) -> Classification:
        check_is_fitted(self)
        negative = self.classes_.tolist()[1 - self._positive_index]
        return Classification(negative, self.pos_label_, float(self.threshold_))

    @property
    def _inputs(self) -> list[str]:
        return [feature.name for feature in self.features_]

    @property
    def _layout(self) -> Layout:
        return Layout(tuple(self._columns), self._columns_are_named, self._column_labels)

    def _keep_layout(self, layout: Layout) -> None:
        self._columns, self._columns_are_named = list(layout.columns), layout.named
        self._column_labels = layout.labels
        self.__dict__.pop("feature_names_in_", None)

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

    def _trees(self, action: str) -> Ensemble:
        check_is_fitted(self)
        if not isinstance(self.ensemble_, Ensemble):
            name = type(self.weak_learner).__name__
            raise InputError(f"only trees can be {action}, and weak_learner is {name}")
        return self.ensemble_

    def _explaining(self, trees: Ensemble) -> Explainer:
        return self._explainer or Explainer(trees, self._inputs, np.zeros(len(self.features_)))

    def _encode(self, X: Any) -> Matrix:
        check_is_fitted(self)
        with warning_of_unseen() as unseen:
            return Encoder(self.features_, self._read_as, self._layout).matrix(X, unseen)

    def _scores(self, matrix: Matrix) -> NDArray[np.float64]:
        return np.asarray(expit(self.ensemble_.raw_scores(matrix)))


def _state_of_job(saved: SavedModel) -> EstimatorState:
    """The state of the estimator that would have fitted a job's model from its raw labels."""
    if saved.card is None:
        raise ValueError("it has neither parameters nor a card")
    settings, labels = saved.card["settings"], saved.task.labels
    inputs = {feature.name for feature in saved.features}
    codes = [name for name in settings["categorical"] if name in inputs]
    own = {"pos_label": saved.task.positive, "categorical_features": codes or None}
    return {
        "params": settings["params"] | own,
        "classes_dtype": "O" if isinstance(labels[0], str) else np.array(labels).dtype.str,
        "history": saved.card["history"],
        "goal_status": saved.card["evaluation"].get("goal_status"),
    }
