"""Our estimators inside scikit-learn's own, some of which skl2onnx converts to other scores."""

from collections.abc import Iterable, Sequence
from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, StackingClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier
from sklearn.pipeline import Pipeline

from fagtb.errors import InputError


def wrappers_of(model: Any, candidates: Iterable[Any]) -> list[Any]:
    """The fitted estimators around `model`, from the inside out."""
    chains: list[list[Any]] = [[]]
    for each in candidates:
        parts = _parts(each)
        if any(part is model for part in parts):
            chains.append([each])
        elif inner := wrappers_of(model, parts):
            chains.append([*inner, each])
    return max(chains, key=len)


def is_calibrated(model: Any, wrappers: Sequence[Any]) -> bool:
    """Whether a calibrator reads the model's own scores."""
    calibrators = (each for each in wrappers if isinstance(each, CalibratedClassifierCV))
    return any(_decider(part) is model for each in calibrators for part in _parts(each))


def check_wrappers(model: Any, wrappers: Sequence[Any], *, is_float32: bool) -> None:
    """Refuse a graph that would not give the scores and decisions that scikit-learn gives."""
    for part, wrapper in zip([model, *wrappers], wrappers, strict=False):
        if fault := _fault(wrapper, part, is_float32):
            raise InputError(
                f"skl2onnx cannot convert {type(model).__name__} inside "
                f"{type(wrapper).__name__} to the same results: {fault}"
            )


def _fault(wrapper: Any, part: Any, is_float32: bool) -> str | None:
    has_own_threshold = getattr(_decider(part), "threshold_", 0.5) != 0.5
    if isinstance(wrapper, CalibratedClassifierCV):
        if wrapper.method != "sigmoid":
            return f'it is not exact for method="{wrapper.method}"; use "sigmoid"'
        if hasattr(part, "decision_function") and not _hands_on_log_odds(part):
            return "it would calibrate probabilities in place of log-odds; calibrate the last step"
    elif isinstance(wrapper, StackingClassifier):
        stacked = zip(wrapper.estimators_, wrapper.stack_method_, strict=True)
        is_binary = len(wrapper.classes_) == 2
        if any(how != "predict_proba" and (is_binary or each is part) for each, how in stacked):
            return 'it needs stack_method="predict_proba"'
        if part is wrapper.final_estimator_ and has_own_threshold:
            return "it would ignore the final estimator's threshold"
    elif isinstance(wrapper, VotingClassifier):
        if wrapper.voting == "hard" and has_own_threshold:
            return "its hard vote would ignore the estimator's threshold"
    elif isinstance(wrapper, TunedThresholdClassifierCV):
        return "it would ignore best_threshold_; convert estimator_ and apply the threshold"
    elif isinstance(wrapper, AdaBoostClassifier):
        if len(wrapper.classes_) == 2 or not is_float32:
            return "it is right only for float32 inputs and more than two classes"
    elif isinstance(wrapper, OneVsOneClassifier):
        return "it gives other scores; use OneVsRestClassifier"
    return None


def _hands_on_log_odds(part: Any) -> bool:
    """skl2onnx's request for log-odds stops at a pipeline or a search; our converters look up."""
    decider = _decider(part)
    if type(decider).__module__.startswith("fagtb."):
        return True
    return decider is part and not any(map(_parts, _parts(part)))


def _decider(estimator: Any) -> Any:
    """The estimator that answers for a pipeline or a search."""
    while isinstance(estimator, Pipeline | GridSearchCV):
        estimator = _parts(estimator)[-1]
    return estimator


def _parts(estimator: Any) -> list[Any]:
    state = getattr(estimator, "__dict__", {})
    named = (state.get(name, ()) for name in ("steps", "transformers_", "transformer_list"))
    single = ("best_estimator_", "estimator_", "final_estimator_")
    return [
        *(entry[1] for entries in named for entry in entries),
        *(each.estimator for each in state.get("calibrated_classifiers_", ())),
        *state.get("estimators_", ()),
        *(state[name] for name in single if name in state),
    ]
