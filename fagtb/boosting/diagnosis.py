"""How a finished fit stands against its goal, and what its user should be told."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fagtb.boosting.band import RISK_SPENT
from fagtb.boosting.inputs import TrainingData
from fagtb.boosting.params import REGRESSION_GOALS
from fagtb.boosting.plan import FitPlan
from fagtb.boosting.rounds import BoostingResult
from fagtb.boosting.selection import rough_plain_share, selected_share, threshold_selecting
from fagtb.boosting.steering import LABELS_COMPARED
from fagtb.boosting.target import NumericTarget
from fagtb.figures import GoalStatus
from fagtb.metrics.goal_status import MIN_ROWS, Standing, goal_status, miss_chance
from fagtb.metrics.regression_status import regression_status
from fagtb.model.card import Goal

_FAR_FEWER, _NOTABLE_ROWS = 2 / 3, 20
_ROW_FACTORS = np.geomspace(1.25, 10_000, 80)
_IDLE_ADVERSARY = (
    "the adversary cannot tell the groups apart although the {} do, so adversary_weight has had "
    "little effect; leave adversary_learning_rate, adversary_steps, learning_rate and "
    "n_estimators unset, or state a goal"
)


def diagnose(
    data: TrainingData, plan: FitPlan, fitted: BoostingResult, threshold: float, weak_learner: Any
) -> tuple[GoalStatus | None, list[str]]:
    """The goal's status, and the warnings to give."""
    rows, scores = fitted.judged_rows, expit(fitted.judged_scores, dtype=np.float64)
    weights = None if data.weights is None else data.weights[rows]
    cut_off = threshold
    if plan.selection_rate is not None:
        # The fold models' scores have their own spread.
        cut_off = threshold_selecting(plan.selection_rate, scores, weights)
    decisions = scores >= cut_off
    standing = goal_status(
        decisions,
        scores,
        data.labels[rows],
        data.cells.grouping(rows),
        goal=plan.goal,
        weights=weights,
        confidence=plan.confidence,
        group_count=data.cells.n_groups,
    )
    status, problems = _status(standing, plan), []
    lowest, highest = expit(
        [fitted.training_scores.min(), fitted.training_scores.max()], dtype=float
    )
    if not lowest < threshold <= highest:
        status = "trivial"
        problems.append(
            f"the model gives every training row the same decision at the cut-off {threshold:.3g}, "
            "which is fair only trivially; set selection_rate, threshold or class_weight"
        )
    elif status == "trivial" and (plan.goal or plan.adversary):
        problems.append(
            f"the model is fair only trivially, if at all: {standing.why_trivial}; set "
            "selection_rate, loosen the goal, or add inputs that predict the label"
        )
    elif plan.goal and status == "missed":
        problems.append(_describe_miss(standing, plan.goal))
    if plan.goal and plan.confidence and status not in ("confirmed", "trivial"):
        problems.append(_describe_doubt(data, rows, decisions, plan.goal, plan.confidence))
    if fitted.adversary_failed:
        problems.append(_IDLE_ADVERSARY.format("decisions"))
    if (plan.goal or plan.adversary) and plan.selection_rate is None:
        share = selected_share(fitted.training_scores[rows], threshold, weights)
        plain = rough_plain_share(data, plan, fitted, weak_learner)
        if plain and 0 < share < min(_FAR_FEWER * plain, plain - _NOTABLE_ROWS / len(rows)):
            problems.append(
                f"the model selects far fewer rows than a plain one would ({share:.1%} against "
                f'about {plain:.1%}); selection_rate="plain" closes the gap without that'
            )
    return status, problems


def diagnose_numbers(
    data: TrainingData, target: NumericTarget, plan: FitPlan, fitted: BoostingResult
) -> tuple[GoalStatus | None, list[str]]:
    """The same for a numeric label."""
    rows = fitted.judged_rows
    standing = regression_status(
        target.predictions(fitted.judged_scores),
        target.unscaled(data.labels[rows]),
        data.cells.grouping(rows),
        goal=plan.goal,
        weights=None if data.weights is None else data.weights[rows],
        group_count=data.cells.n_groups,
    )
    status, problems = _status(standing, plan), []
    if status == "trivial" and (plan.goal or plan.adversary):
        problems.append(
            f"the model is fair only trivially, if at all: {standing.why_trivial}; loosen the "
            "goal, allow more trees, or add inputs that predict the label"
        )
    elif plan.goal and status == "missed":
        problems.append(_describe_miss(standing, plan.goal))
    if fitted.adversary_failed:
        problems.append(_IDLE_ADVERSARY.format("predictions"))
    return status, problems


def _status(standing: Standing, plan: FitPlan) -> GoalStatus | None:
    """Training rows confirm nothing."""
    return "met" if standing.status == "confirmed" and not plan.held_out_folds else standing.status


def _limit(goal: Goal) -> tuple[str, float]:
    """The parameter that states the goal, and its value."""
    if "min_ratio" in goal:
        return "min_ratio", goal["min_ratio"]
    names = (name for name, metric in REGRESSION_GOALS.items() if metric == goal["metric"])
    return next(names, "max_gap"), goal["max_gap"]


def _describe_miss(standing: Standing, goal: Goal) -> str:
    name, limit = _limit(goal)
    reached = max(each["value"] for each in standing.figures.values() if each["value"] is not None)
    return (
        f"training reached {reached:.3f} against {name}={limit}; it needs more trees, more rows "
        "in the smallest groups, or a looser goal"
    )


def _describe_doubt(
    data: TrainingData,
    rows: NDArray[np.intp],
    decisions: NDArray[np.bool_],
    goal: Goal,
    confidence: float,
) -> str:
    """Name the goal that this model does hold, and the rows with which a fit could confirm it."""
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    cells = data.cells.take(rows)
    sums = cells.sums(weights * decisions), cells.sums(weights), cells.square_sums(weights)
    compared = []
    for labels in LABELS_COMPARED[goal["metric"]]:
        hits, trials, squares = (each[:-1, labels].sum(axis=1) for each in sums)
        if (present := trials > 0).sum() > 1:
            hits, trials, squares = hits[present], trials[present], squares[present]
            compared.append((hits / trials, trials**2 / squares, hits.sum() / trials.sum()))
    name, limit = _limit(goal)
    opening = f"{name}={limit} cannot be confirmed at confidence={confidence}"
    if not compared:
        return f"{opening}: no two groups have rows to compare"
    # Either way out leaves the room that steering needs.
    risk = RISK_SPENT * (1 - confidence)
    smallest = min(sizes.min() for _, sizes, _ in compared)

    def holds(value: float) -> bool:
        return sum(miss_chance(rates, sizes, {name: value}) for rates, sizes, _ in compared) <= risk

    def would_do(factor: float) -> bool:
        """With this many times the rows, and equal rates."""
        chance = sum(
            miss_chance(np.full(len(sizes), pooled), factor * sizes, goal)
            for _, sizes, pooled in compared
        )
        return bool(chance <= risk and factor * smallest >= MIN_ROWS)

    ways = []
    looser = np.arange(1, 100) / 100
    looser = looser[looser > limit] if name == "max_gap" else looser[looser < limit][::-1]
    if smallest < MIN_ROWS:
        ways.append(f"merge the groups whose rate rests on fewer than {MIN_ROWS} rows")
    elif (value := _first(holds, looser)) is not None:
        ways.append(f"ask for {name}={value}, which this model does hold")
    if would_do(1):
        ways.append("allow more trees or set selection_rate, as the rows are enough")
    elif (factor := _first(would_do, _ROW_FACTORS)) is not None:
        needed = factor * len(data.labels)
        ways.append(f"train on about {round(needed, 1 - int(math.log10(needed))):,.0f} rows")
    return f"{opening} on these rows; {', or '.join(ways) or 'it needs a looser goal'}"


def _first(is_enough: Callable[[float], bool], values: NDArray[np.float64]) -> float | None:
    return next(filter(is_enough, values.tolist()), None)
