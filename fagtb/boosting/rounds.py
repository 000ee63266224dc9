"""The round loop: the paper's Algorithm 2, with steering and early stopping around it."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fagtb.boosting.cells import Penalty
from fagtb.boosting.grid import Table
from fagtb.boosting.growth import GrowingModel, Learner, Workspace
from fagtb.boosting.history import shortfalls
from fagtb.boosting.inputs import TrainingData
from fagtb.boosting.plan import FitPlan
from fagtb.boosting.sklearn_learners import RegressorLearner, RegressorSum, make_regressor
from fagtb.boosting.steering import make_steering
from fagtb.boosting.validation import DecisionValidation, NumberValidation, Validation
from fagtb.errors import FagtbError, InputError
from fagtb.model.card import History
from fagtb.model.ensemble import Ensemble

if TYPE_CHECKING:
    from fagtb.boosting.adversary import Adversary

WARM_START_STEPS = 200
_DIVERGED = 1e9
_TYPICAL_ROUNDS = 80
_MOST_ROUNDS_TO_SETTLE = 150
_MOST_ROWS_JUDGED = 200_000
_NO_ROWS = np.empty(0, dtype=np.intp)


@dataclass(frozen=True)
class BoostingResult:
    """`judged_rows` are the held-out rows or, where there are none, some of the training rows."""

    model: Ensemble | RegressorSum
    training_scores: NDArray[Any]
    history: History
    judged_rows: NDArray[np.intp]
    judged_scores: NDArray[Any]
    adversary_failed: bool


def boost(
    data: TrainingData,
    plan: FitPlan,
    weak_learner: Any,
    seed: int,
    progress: Callable[[float], object] | None,
) -> BoostingResult:
    held_out = _choose_held_out(data, plan, seed)
    row_sets = [*held_out, _NO_ROWS] if plan.refit else held_out
    learners = _make_learners(data, plan, weak_learner, len(row_sets), seed)
    space = Workspace(data, plan)
    models = [GrowingModel(space, *pair) for pair in zip(learners, row_sets, strict=True)]
    validation: Validation
    if data.target is None:
        validation = DecisionValidation(space, models)
    else:
        validation = NumberValidation(space, models, data.target)

    with ExitStack() as stack:
        adversary = None
        if plan.adversary is not None:
            from fagtb.boosting.adversary import Adversary, torch_settings

            stack.enter_context(torch_settings())
            adversary = Adversary(plan.adversary, data.cells.n_groups, plan.grid, seed)
        fairness = _Fairness(validation, adversary)
        decides = _grow(plan, models, validation, fairness, progress or (lambda _: None))
        # Beside a goal the multipliers keep the promise, and its status reports on them.
        failed = False
        if adversary is not None and plan.goal is None:
            above, seen = (
                plan.grid.share_above(validation.cut_off),
                validation.adversary_histogram(),
            )
            failed = adversary.misses_the_gap(seen, above, len(validation.rows))

    history, kept, rounds_kept = validation.history(), models[-1], len(decides)
    rows, judged = validation.rows, validation.scores
    if plan.goal is None or data.target is not None or decides[-1] or not any(decides):
        model, scores = kept.finish(rounds_kept), kept.scores
    else:
        # One decision for everyone is perfectly "fair" and useless: go back to a round with both.
        rounds_kept = 1 + int(np.where(decides, shortfalls(history, plan.goal), np.inf).argmin())
        history = {name: values[:rounds_kept] for name, values in history.items()}
        model = kept.finish(rounds_kept)
        scores, judged = model.raw_scores(data.matrix), validation.scores_after(rounds_kept)
    every = 1 if plan.goal else 1 + len(rows) // _MOST_ROWS_JUDGED
    return BoostingResult(model, scores, history, rows[::every].copy(), judged[::every], failed)


def _grow(
    plan: FitPlan,
    models: list[GrowingModel],
    validation: Validation,
    fairness: "_Fairness",
    progress: Callable[[float], object],
) -> list[bool]:
    """Grow the models in lockstep. Returns whether the last one separated rows, by round."""
    *fold_models, kept = models
    gamma, stalled_rounds = plan.learning_rate, 0
    decides: list[bool] = []
    for done in range(plan.rounds):
        slopes = fairness.slopes(done, gamma, steer=any(decides))
        stalled_rounds += (stalled := validation.has_stalled(slopes.total()))
        if stalled and (fairness.settled or stalled_rounds > _MOST_ROUNDS_TO_SETTLE):
            break
        rate = plan.learning_rate * plan.boldness(done)
        gamma = kept.add_tree(slopes, None if plan.line_search else rate)
        for model in fold_models:
            model.add_tree(slopes, gamma)
        lowest, highest = kept.scores.min(), kept.scores.max()
        if not -_DIVERGED < lowest <= highest < _DIVERGED:
            raise InputError(
                f"training diverged in round {done + 1}; lower learning_rate or adversary_weight"
            )
        validation.record()
        decides.append(validation.separates(lowest, highest))
        # The last round of a fit that stops early is not known, so its progress is a guess.
        guess = 0 if plan.patience is None else done / (done + _TYPICAL_ROUNDS)
        progress(max((done + 1) / plan.rounds, guess))
    if len(decides) < plan.rounds:
        progress(1.0)
    return decides


def _choose_held_out(data: TrainingData, plan: FitPlan, seed: int) -> list[NDArray[np.intp]]:
    """Folds with equal shares of every group and label."""
    if not plan.held_out_folds:
        return []
    codes = data.cells.codes
    shuffled = np.random.default_rng(seed).permutation(np.arange(len(codes), dtype=np.int32))
    dealt = shuffled[np.argsort(codes[shuffled], kind="stable")]
    return [
        np.sort(dealt[fold :: plan.folds]).astype(np.intp) for fold in range(plan.held_out_folds)
    ]


def _make_learners(
    data: TrainingData, plan: FitPlan, weak_learner: Any, count: int, seed: int
) -> list[Learner]:
    if weak_learner is None:
        try:
            from fagtb.boosting.lightgbm_trees import lightgbm_learners
        except OSError as error:
            if not re.search(r"lib[gi]?omp", str(error)):
                raise
            raise FagtbError(
                "LightGBM needs the OpenMP library: run `apt-get install libgomp1` (Debian, "
                "Ubuntu), `dnf install libgomp` (Fedora, RHEL) or `brew install libomp` (macOS)"
            ) from error
        return list(lightgbm_learners(data, plan.trees, count, seed))
    regressor = make_regressor(weak_learner, data, plan.trees)
    # Log-loss curves by 1/4 at most, which makes that a safe Newton step.
    curvature = 0.25 if plan.newton and data.target is None else None
    return [RegressorLearner(regressor, data.matrix, curvature, seed) for _ in range(count)]


class _Fairness:
    """What fairness adds to each row's loss: the multipliers' term less λ times the adversary's."""

    def __init__(self, validation: Validation, adversary: "Adversary | None") -> None:
        self._validation, self._plan = validation, validation.plan
        self._adversary = adversary
        self._adversarial_slopes: Table | None = None
        goal = self._plan.goal
        self._steering = None if goal is None else make_steering(goal, validation)

    @property
    def settled(self) -> bool:
        return self._steering is None or self._steering.settled

    def slopes(self, rounds_done: int, step: float, steer: bool) -> Penalty:
        """`steer` waits for a model that separates rows: until then there is no gap."""
        slopes = None
        if self._steering is not None and steer:
            slopes = self._steering.penalty_slopes(max(step, 0.01))
        plan = self._plan.adversary
        if self._adversary is None or plan is None or rounds_done < plan.warm_start:
            return Penalty(slopes, None)
        if (rounds_done - plan.warm_start) % plan.rounds_between_steps == 0:
            if rounds_done:
                steps = WARM_START_STEPS if rounds_done == plan.warm_start else plan.steps
                self._adversary.train(self._validation.adversary_histogram(), steps)
            weight = plan.weight / self._plan.boldness(rounds_done)
            self._adversarial_slopes = -weight * self._adversary.loss_slopes()
        return Penalty(slopes, self._adversarial_slopes)
