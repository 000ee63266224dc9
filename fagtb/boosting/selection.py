"""How many rows a model selects: its cut-off, and the plain model that it is compared with."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fagtb.boosting.inputs import TrainingData
from fagtb.boosting.params import BoostingParams
from fagtb.boosting.plan import FitPlan, make_plan
from fagtb.boosting.rounds import BoostingResult, boost

_PLAIN_SHARE_OF_WORK = 0.25
_PROBE_ROWS, _PROBE_ROUNDS, _PROBE_RATE = 8000, 20, 0.4


def fit_trees(
    data: TrainingData,
    params: BoostingParams,
    weak_learner: Any,
    seed: int,
    progress: Callable[[float], object] | None,
) -> tuple[FitPlan, BoostingResult, float]:
    """The plan, the trees and their cut-off."""
    plan, report, start = make_plan(params, data), progress or (lambda _: None), 0.0
    if params.selection_rate == "plain" and params.constraint is not None:
        start = _PLAIN_SHARE_OF_WORK
        unconstrained = dict.fromkeys(("constraint", "min_ratio", "max_gap", "confidence"))
        plain_plan = make_plan(params.model_copy(update=unconstrained), data)
        plain = boost(data, plain_plan, weak_learner, seed, lambda done: report(start * done))
        share = selected_share(plain.training_scores, plan.threshold, data.weights)
        # A plain model with one decision has no rate to hold, and the fit then says so.
        plan = replace(plan, selection_rate=share if 0 < share < 1 else None)
    fitted = boost(data, plan, weak_learner, seed, lambda done: report(start + (1 - start) * done))
    if plan.selection_rate is None:
        return plan, fitted, plan.threshold
    scores = expit(fitted.training_scores, dtype=np.float64)
    return plan, fitted, threshold_selecting(plan.selection_rate, scores, data.weights)


def selected_share(raw_scores: NDArray[Any], threshold: float, weights: Any) -> float:
    return float(np.average(expit(raw_scores, dtype=np.float64) >= threshold, weights=weights))


def threshold_selecting(share: float, scores: NDArray[np.float64], weights: Any) -> float:
    """The cut-off between two scores that comes nearest to selecting `share` of the rows."""
    distinct, inverse = np.unique(scores, return_inverse=True)
    if len(distinct) == 1:
        # Just below, so that rounding in another runtime cannot flip every decision.
        return float(distinct[0]) * (1 - 1e-6)
    below = np.bincount(inverse, weights).cumsum()
    last_refused = np.abs(below[:-1] / below[-1] - (1 - share)).argmin()
    return float(distinct[last_refused : last_refused + 2].mean())


def rough_plain_share(
    data: TrainingData, plan: FitPlan, fitted: BoostingResult, learner: Any
) -> float | None:
    """What a plain model would select, from a few bold trees on a sample of the rows.

    They learn no further than `fitted` could, since a short fit selects few whatever its goal.
    """
    rows = np.random.default_rng(0).permutation(fitted.judged_rows)[:_PROBE_ROWS]
    if data.labels[rows].all() or not data.labels[rows].any():
        return None
    sample = data.take(rows)
    rounds = min(len(fitted.model.gammas), _PROBE_ROUNDS)
    # A plain residual is a quarter of a Newton step, or less.
    newton_steps = sum(fitted.model.gammas) / (1 if plan.newton else 4)
    params = BoostingParams(
        constraint=None,
        n_estimators=rounds,
        learning_rate=min(max(newton_steps / rounds, 1e-6), _PROBE_RATE),
        n_jobs=1,
    )
    # Whoever chose another learner may have no working LightGBM.
    probe = boost(sample, make_plan(params, sample), None if learner is None else "cart", 0, None)
    return selected_share(probe.training_scores, plan.threshold, sample.weights)
