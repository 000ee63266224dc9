"""What the classifier and the regressor share: everything but their labels."""

import os
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fagtb.boosting.inputs import TrainingData
from fagtb.boosting.params import TreeParams
from fagtb.boosting.rounds import BoostingResult
from fagtb.containers import index_of
from fagtb.errors import InputError, show
from fagtb.explain.explainer import Explainer, candidate_rows, reference_rows
from fagtb.explain.reasons import reason_codes_of
from fagtb.figures import GoalStatus
from fagtb.model.archive import (
    EstimatorState,
    SavedModel,
    read_model,
    reporting_damage,
    write_model,
)
from fagtb.model.card import Card, task_of
from fagtb.model.encoder import Encoder, Matrix, warning_of_unseen
from fagtb.model.ensemble import Ensemble
from fagtb.model.features import infer_read_as
from fagtb.model.frames import Layout
from fagtb.model.linear_terms import LinearTerms
from fagtb.model.task import Regression, Task, result_columns

if TYPE_CHECKING:
    import onnx
    import pandas as pd

Params = TypeVar("Params", bound=TreeParams)


class BoostedEstimator(BaseEstimator, ABC, Generic[Params]):  # type: ignore[misc]
    _params_type: type[Params]
    __metadata_request__fit: ClassVar = {"sensitive_features": True}
    # Estimators that an earlier release pickled lack these.
    _column_labels: tuple[str, ...] = ()
    _read_as: dict[str, Any] | None = None
    _card: Card | None = None
    _explainer: Explainer | None = None

    def explain(self, X: Any) -> "pd.DataFrame":
        """Each row's decision, score, reasons if it is adverse, and contributions.

        Contributions sum to the score on the scale of its link: log-odds, for a classifier.
        """
        import pandas as pd

        explainer = self._explaining(self._trees("explained"))
        encoder = Encoder(self.features_, self._read_as, self._layout)
        with warning_of_unseen() as unseen:
            columns = encoder.columns(X, unseen)
        scores = self._scores(matrix := encoder.matrix_of_columns(columns))
        explained = explainer.columns(matrix, self._task.is_adverse(scores), columns)
        return pd.DataFrame(result_columns(self._task, scores) | explained, index_of(X))

    @abstractmethod
    def to_onnx(self) -> "onnx.ModelProto": ...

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
            self._card if self._card and task_of(self._card) == self._task else None,
            self._read_as,
            self._layout,
            self._state(),
        )
        write_model(path, model)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a `.fagtb` file that holds trees, whatever wrote it."""
        saved = read_model(path)
        if not isinstance(saved.terms, Ensemble):
            held = "a linear model" if isinstance(saved.terms, LinearTerms) else "a graph"
            raise InputError(f"the file holds {held}, not trees; use fagtb.load_model")
        if (is_numeric := isinstance(saved.task, Regression)) != is_regressor(cls()):
            kind = "Regressor" if is_numeric else "Classifier"
            raise InputError(f"the file holds a {kind.lower()}; use FAGTB{kind}.load")
        with reporting_damage(path):
            state = saved.estimator or _state_of_job(saved)
            model = cls._restored(saved, state)
        model.features_, model.ensemble_ = saved.features, saved.terms
        model.history_, model._read_as, model._card = state["history"], saved.read_as, saved.card
        model.goal_status_ = state.get("goal_status")
        model._keep_layout(saved.layout or Layout(tuple(model._inputs)))
        codes, lower_is_better = reason_codes_of(saved.card), saved.task.lower_is_better
        model._explainer = Explainer(
            saved.terms, model._inputs, saved.reference, codes, lower_is_better
        )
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
        tags.input_tags.allow_nan = True
        return tags

    @property
    @abstractmethod
    def _task(self) -> Task: ...

    @classmethod
    @abstractmethod
    def _restored(cls, saved: SavedModel, state: EstimatorState) -> Self:
        """An estimator with the file's parameters and task."""

    def _state(self) -> EstimatorState:
        return {
            "params": self._checked_params().model_dump(),
            "history": self.history_,
            "goal_status": getattr(self, "goal_status_", None),
        }

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _keep_fit(
        self,
        table: "pd.DataFrame",
        data: TrainingData,
        fitted: BoostingResult,
        status: GoalStatus | None,
        favourable_from: float,
    ) -> None:
        """Reasons compare a row with those whose score is just better than `favourable_from`."""
        self.features_, self.ensemble_, self.history_ = data.features, fitted.model, fitted.history
        self.goal_status_: GoalStatus | None = status
        self._keep_layout(Layout.of(table))
        self._read_as, self._card, self._explainer = infer_read_as(table, data.features), None, None
        if isinstance(fitted.model, Ensemble):
            sample, task = candidate_rows(len(data.labels)), self._task
            scores = task.scores(fitted.training_scores[sample].astype(np.float64))
            chosen = sample[reference_rows(scores, favourable_from, task.lower_is_better)]
            rows = data.matrix[chosen].astype(np.float64)
            self._explainer = Explainer(
                fitted.model, self._inputs, rows, lower_is_better=task.lower_is_better
            )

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

    def _checked_params(self) -> Params:
        values = self.get_params(deep=False)
        # These two may be Python objects, which have no JSON form.
        if hasattr(self.weak_learner, "get_params") and not is_regressor(
            values.pop("weak_learner")
        ):
            raise InputError(f"weak_learner must be a regressor, got {show(self.weak_learner)}")
        if isinstance(self.random_state, np.random.RandomState):
            del values["random_state"]
        return self._params_type.parse(values)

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
        return self._task.scores(self.ensemble_.raw_scores(matrix))


def _state_of_job(saved: SavedModel) -> EstimatorState:
    """The state of the estimator that would have fitted a job's model from its raw labels."""
    if saved.card is None:
        raise ValueError("it has neither parameters nor a card")
    settings = saved.card["settings"]
    inputs = {feature.name for feature in saved.features}
    codes = [name for name in settings.get("categorical", ()) if name in inputs]
    params = settings.get("params", {}) | {"categorical_features": codes or None}
    return {
        "params": params,
        "history": saved.card["history"],
        "goal_status": saved.card["evaluation"].get("goal_status"),
    }
