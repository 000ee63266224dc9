"""One object for each algorithm that a job can name: its parameters, its goals and its fit.

The API process reads the parameters, so each fit imports its libraries only when it runs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fagtb.boosting.params import (
    GOAL_METRICS,
    REGRESSION_GOALS,
    BoostingParams,
    RegressorParams,
    TreeParams,
)
from fagtb.boosting.target import check_labels
from fagtb.errors import InputError, show_all
from fagtb.linear.params import EqualOpportunityParams, LinearParams
from fagtb.model.archive import Terms
from fagtb.model.card import Goal, GoalMetric, History, goal_limits
from fagtb.model.encoder import Encoder, Matrix
from fagtb.model.ensemble import Ensemble
from fagtb.model.features import Feature, infer_features
from fagtb.model.task import Classification, Scores, Task
from fagtb.params import Params
from fagtb.values import Labels

Progress = Callable[[float], None]
# Parameters as a job gives them, without their defaults.
Given = dict[str, Any]
P = TypeVar("P", bound=Params)
T = TypeVar("T", bound=TreeParams)

_LINEAR_THRESHOLD = 0.5
_GOALS = ("max_gap", *REGRESSION_GOALS)
_USUAL_GOALS = {
    "min_ratio": (0.95, 0.9, 0.8, 0.7),
    "max_gap": (0.02, 0.05, 0.1),
    "max_mean_gap": (0.02, 0.05, 0.1, 0.2),
    "max_ks": (0.05, 0.1, 0.15),
}


class Examples(NamedTuple):
    """What an algorithm learns from. `inputs` is a DataFrame; so are `groups`, or probabilities.

    A regression has no `labels`. Its outcomes are per unit of exposure, which is among the weights.
    """

    inputs: Any
    categorical: Sequence[str]
    labels: Labels | None
    outcomes: NDArray[Any]
    groups: Any
    weights: NDArray[np.float64] | None
    exposure: str | None = None
    lower_is_better: bool = False


class Frontier(NamedTuple):
    """The parameter that a frontier varies, and its usual values, strictest first."""

    parameter: str
    goals: Sequence[float]


@dataclass(frozen=True)
class FittedModel:
    features: tuple[Feature, ...]
    task: Task
    graph: bytes
    native_scores: Callable[[Matrix], Scores]  # without the graph
    terms: Terms
    history: History = field(default_factory=dict)


@dataclass(frozen=True)
class Algorithm(ABC, Generic[P]):
    name: str
    params: type[P]
    is_regression: ClassVar[bool] = False
    takes_probabilities: ClassVar[bool] = True

    def parse(self, given: Mapping[str, Any]) -> P:
        """The parameters with their defaults, or an error that names each bad one."""
        if unknown := [name for name in given if name not in self.params.model_fields]:
            raise InputError(
                f"params: {self.name} has no parameter {show_all(unknown)}; "
                f"it takes {show_all(self.params.model_fields, 40)}"
            )
        try:
            return self.params.parse(given)
        except InputError as error:
            raise InputError(f"params: {error}") from None

    def goal(self, given: Given) -> Goal | None:
        """What the fit promises of held-out rows."""
        return None

    def deviance_power(self, given: Given) -> float:
        """The place of a regression's loss in Tweedie's family."""
        return 0.0

    def check_labels(
        self, given: Given, labels: Scores, name: str, where: Callable[[int], str]
    ) -> None:
        """Refuse numbers that a regression's loss or goal cannot take."""
        return

    def carried_over(self, earlier: Given, stated: Given) -> Given:
        """Those of an earlier fit's parameters that can stand beside the `stated` ones."""
        return self.parse(earlier).model_dump(mode="json", exclude_defaults=True)

    def within_threads(self, given: Given, most: int) -> Given:
        return given

    def within_leaves(self, given: Given, most: int) -> Given:
        return given

    @abstractmethod
    def judged_by(self, given: Given) -> GoalMetric:
        """What its constraint is about, whether or not it has a goal."""

    @abstractmethod
    def is_constrained(self, given: Given) -> bool: ...

    @abstractmethod
    def unconstrained(self, given: Given) -> Given: ...

    @abstractmethod
    def frontier(self, given: Given) -> Frontier: ...

    @abstractmethod
    def frontier_point(self, given: Given) -> dict[str, float] | None:
        """The value that the fit gives to the frontier's parameter, defaults included."""

    @abstractmethod
    def fit(self, given: Given, examples: Examples, progress: Progress) -> FittedModel: ...


def _cut_offs(given: Given) -> set[str]:
    """The parameters that set the cut-off, of which a fit takes one."""
    return {name for name in ("threshold", "selection_rate") if isinstance(given.get(name), float)}


class _Trees(Algorithm[T]):
    def goal(self, given: Given) -> Goal | None:
        return self.parse(given).goal

    def carried_over(self, earlier: Given, stated: Given) -> Given:
        kept, constraint = super().carried_over(earlier, stated), self.parse(earlier).constraint
        asked = stated.get("constraint", constraint)
        if asked is None:
            kept = self.unconstrained(kept)
        has_new_goal = asked != constraint or any(stated.get(name) is not None for name in _GOALS)
        dropped = set(_GOALS) if has_new_goal else set()
        if _cut_offs(stated):
            dropped |= _cut_offs(kept)
        return {name: value for name, value in kept.items() if name not in dropped}

    def within_threads(self, given: Given, most: int) -> Given:
        asked = int(given.get("n_jobs") or 0)
        return given | {"n_jobs": asked if 0 < asked < most else most}

    def within_leaves(self, given: Given, most: int) -> Given:
        """A depth alone lets a tree have as many leaves as fit in it."""
        params = self.parse(given)
        fits = params.num_leaves or 2 ** (params.max_depth or 0) <= most
        return given if fits else given | {"num_leaves": most}

    def is_constrained(self, given: Given) -> bool:
        return given.get("constraint", "default") is not None

    def unconstrained(self, given: Given) -> Given:
        fairness = (*_GOALS, "adversary", "confidence")
        kept = {name: value for name, value in given.items() if not name.startswith(fairness)}
        return kept | {"constraint": None}

    def frontier(self, given: Given) -> Frontier:
        if not self.is_constrained(given):
            raise InputError("a frontier needs a constraint to vary, but params.constraint is null")
        parameter = goal_parameter(self.judged_by(given))
        return Frontier(parameter, _USUAL_GOALS[parameter])

    def frontier_point(self, given: Given) -> dict[str, float] | None:
        goal = self.goal(given)
        return goal and {goal_parameter(goal["metric"]): goal_limits(goal).popitem()[1]}


def goal_parameter(metric: GoalMetric) -> str:
    """The parameter that states a goal for this metric."""
    names = {metric: name for name, metric in REGRESSION_GOALS.items()}
    return names.get(metric, "min_ratio" if metric == "p_rule" else "max_gap")


class _Boosting(_Trees[BoostingParams]):
    def judged_by(self, given: Given) -> GoalMetric:
        return GOAL_METRICS.get(given.get("constraint", ""), "p_rule")

    def fit(self, given: Given, examples: Examples, progress: Progress) -> FittedModel:
        from fagtb.boosting.classifier import FAGTBClassifier

        labels = examples.labels
        assert labels is not None
        if isinstance(weights := given.get("class_weight"), dict):
            coded = {labels.encode(label, "class_weight"): w for label, w in weights.items()}
            given = given | {"class_weight": coded}
        model = FAGTBClassifier(**given, pos_label=1, categorical_features=examples.categorical)
        trees = _grow(model, examples, progress)
        task = Classification(labels.negatives[0], labels.positive, float(model.threshold_))
        cut_off = {"threshold": task.threshold, "labels": task.labels}
        return _exported(model, trees, task, cut_off)


class _Regressor(_Trees[RegressorParams]):
    is_regression = True

    def judged_by(self, given: Given) -> GoalMetric:
        stated = (
            metric for name, metric in REGRESSION_GOALS.items() if given.get(name) is not None
        )
        return next(stated, "mean_gap")

    def deviance_power(self, given: Given) -> float:
        params = self.parse(given)
        powers = {"squared_error": 0.0, "poisson": 1.0, "gamma": 2.0}
        return powers.get(params.loss, params.tweedie_variance_power)

    def check_labels(
        self, given: Given, labels: Scores, name: str, where: Callable[[int], str]
    ) -> None:
        check_labels(labels, self.parse(given), None, name, where)

    def fit(self, given: Given, examples: Examples, progress: Progress) -> FittedModel:
        from fagtb.boosting.regressor import FAGTBRegressor

        model = FAGTBRegressor(
            **given,
            lower_is_better=examples.lower_is_better,
            categorical_features=examples.categorical,
        )
        trees = _grow(model, examples, progress)
        task = replace(model.task_, exposure=examples.exposure)
        return _exported(model, trees, task, {"link": task.link})


def _grow(model: Any, examples: Examples, progress: Progress) -> Ensemble:
    model.fit(
        examples.inputs,
        examples.outcomes,
        sensitive_features=examples.groups,
        sample_weight=examples.weights,
        progress=progress,
    )
    assert isinstance(model.ensemble_, Ensemble), "a job's weak learners are trees"
    return model.ensemble_


def _exported(model: Any, trees: Ensemble, task: Task, output: dict[str, Any]) -> FittedModel:
    from fagtb.export.graph import ensemble_to_onnx

    features = tuple(model.features_)
    return FittedModel(
        features,
        task,
        ensemble_to_onnx(trees, features, **output).SerializeToString(),
        lambda matrix: task.scores(trees.raw_scores(matrix)),
        trees,
        model.history_,
    )


@dataclass(frozen=True)
class _Linear(Algorithm[LinearParams]):
    metric: GoalMetric
    takes_probabilities = False

    def judged_by(self, given: Given) -> GoalMetric:
        return self.metric

    def is_constrained(self, given: Given) -> bool:
        return given.get("covariance_threshold", "default") is not None

    def unconstrained(self, given: Given) -> Given:
        return given | {"covariance_threshold": None}

    def frontier(self, given: Given) -> Frontier:
        return Frontier("covariance_threshold", (0.01, 0.05, 0.1, 0.2))

    def frontier_point(self, given: Given) -> dict[str, float] | None:
        bound = self.parse(given).covariance_threshold
        return None if bound is None else {"covariance_threshold": bound}

    def fit(self, given: Given, examples: Examples, progress: Progress) -> FittedModel:
        from sklearn.pipeline import make_pipeline

        from fagtb.export.linear_graph import pipeline_to_onnx
        from fagtb.linear.classifiers import DemographicParityClassifier, EqualOpportunityClassifier
        from fagtb.linear.design import DesignMatrix

        params = self.parse(given).model_dump(exclude={"random_state"})
        model = (
            DemographicParityClassifier(**params)
            if self.metric == "p_rule"
            else EqualOpportunityClassifier(**params, positive_target=1)
        )
        features = infer_features(examples.inputs, examples.categorical)
        transformer = DesignMatrix(features)
        design = transformer.fit_transform(Encoder(features).matrix(examples.inputs))
        model.fit(
            design,
            examples.outcomes,
            examples.weights,
            sensitive_features=examples.groups,
            progress=progress,
        )
        pipeline, labels = make_pipeline(transformer, model), examples.labels
        assert labels is not None
        task = Classification(labels.negatives[0], labels.positive, _LINEAR_THRESHOLD)
        graph = pipeline_to_onnx(pipeline, features, threshold=task.threshold, labels=task.labels)
        return FittedModel(
            features,
            task,
            graph.SerializeToString(),
            lambda matrix: pipeline.predict_proba(matrix)[:, 1],
            transformer.by_raw_column(model.coef_[0], model.intercept_[0], design),
        )


_ALL: tuple[Algorithm[Any], ...] = (
    _Boosting("fagtb", BoostingParams),
    _Regressor("fagtb_regressor", RegressorParams),
    _Linear("demographic_parity_linear", LinearParams, "p_rule"),
    _Linear("equal_opportunity_linear", EqualOpportunityParams, "fnr"),
)
ALGORITHMS = {algorithm.name: algorithm for algorithm in _ALL}
