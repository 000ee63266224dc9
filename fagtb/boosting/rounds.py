"""The round loop: the paper's Algorithm 2, with steering and early stopping around it."""

import re
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from fagtb.boosting.grid import BINS_PER_UNIT, ScoreGrid, Table
from fagtb.boosting.growth import GrowingModel, Learner, Workspace
from fagtb.boosting.history import shortfalls, summarise
from fagtb.boosting.inputs import TrainingData
from fagtb.boosting.loss import LogLoss
from fagtb.boosting.plan import FitPlan
from fagtb.boosting.sklearn_learners import RegressorLearner, RegressorSum, make_regressor
from fagtb.boosting.steering import Steering
from fagtb.errors import FagtbError, InputError
from fagtb.model.card import History
from fagtb.model.ensemble import Ensemble

if TYPE_CHECKING:
    from fagtb.boosting.adversary import Adversary

WARM_START_STEPS = 200
_SMALLEST_GAIN = 1e-4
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
    grid = ScoreGrid(logit(plan.threshold))
    held_out = _choose_held_out(data, plan, seed)
    row_sets = [*held_out, _NO_ROWS] if plan.refit else held_out
    learners = _make_learners(data, plan, weak_learner, len(row_sets), seed)
    space = Workspace(data, plan, grid)
    models = [GrowingModel(space, *pair) for pair in zip(learners, row_sets, strict=True)]
    validation = _Validation(space, models)

    with ExitStack() as stack:
        adversary = None
        if plan.adversary is not None:
            from fagtb.boosting.adversary import Adversary, torch_settings

            stack.enter_context(torch_settings())
            adversary = Adversary(plan.adversary, data.n_groups, grid, seed)
        penalty = _Penalty(space, validation.rows, adversary)
        decides = _grow(plan, models, validation, penalty, progress or (lambda _: None))
        # Beside a goal the multipliers keep the promise, and its status reports on them.
        failed = False
        if adversary is not None and plan.goal is None:
            above = grid.share_above(validation.cut_off)
            failed = adversary.misses_the_gap(validation.histogram, above, len(validation.rows))

    history, kept, rounds_kept = validation.history(), models[-1], len(decides)
    rows, judged = validation.rows, validation.scores
    if plan.goal is None or decides[-1] or not any(decides):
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
    validation: "_Validation",
    penalty: "_Penalty",
    progress: Callable[[float], object],
) -> list[bool]:
    """Grow the models in lockstep. Returns whether the last one made both decisions, by round."""
    *fold_models, kept = models
    gamma, stalled_rounds = plan.learning_rate, 0
    decides: list[bool] = []
    for done in range(plan.rounds):
        slopes = penalty.slopes(done, validation, gamma, steer=any(decides))
        stalled_rounds += (stalled := validation.has_stalled(slopes))
        if stalled and (penalty.settled or stalled_rounds > _MOST_ROUNDS_TO_SETTLE):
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
        decides.append(bool(lowest < validation.cut_off <= highest))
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
    shuffled = np.random.default_rng(seed).permutation(np.arange(len(data.cells), dtype=np.int32))
    dealt = shuffled[np.argsort(data.cells[shuffled], kind="stable")]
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
    return [RegressorLearner(regressor, data.matrix, plan.newton, seed) for _ in range(count)]


class _Validation:
    """Follows the scores of held-out rows, or of the training rows when none are held out."""

    def __init__(self, space: Workspace, models: list[GrowingModel]) -> None:
        self._space = space
        self._parts: list[tuple[GrowingModel, Any]] = [
            (model, model.held_out) for model in models if len(model.held_out)
        ] or [(models[0], np.arange(len(space.outputs)))]
        self.rows = np.concatenate([rows for _, rows in self._parts])
        self._cells = space.data.cells[self.rows]
        self._weights = None if space.weights is None else space.weights[self.rows]
        self._recent: deque[Table] = deque(maxlen=(space.plan.patience or 0) + 1)
        self._selected: list[NDArray[np.float64]] = []
        self._losses: list[float] = []
        self._objective = space.grid.losses(space.plan.loss)
        # The history's loss leaves out the class weights.
        self._log_losses = space.grid.losses(LogLoss(np.ones(2)))
        self._look()

    def _look(self) -> None:
        plan, grid = self._space.plan, self._space.grid
        self.scores = np.concatenate([model.scores.take(rows) for model, rows in self._parts])
        self.histogram = self._space.histogram(self.scores, self._cells, self._weights)
        self.cut_off = float(logit(plan.threshold))
        if plan.selection_rate is not None:
            self.cut_off = grid.cut_off_selecting(self.histogram, plan.selection_rate)
        self._recent.append(self.histogram)

    def record(self) -> None:
        self._look()
        grid, by_label = self._space.grid, self.histogram.sum(axis=0)
        self._selected.append(self.histogram @ grid.share_above(self.cut_off))
        self._losses.append(np.vdot(by_label, self._log_losses) / by_label.sum())

    def has_stalled(self, penalty_slopes: Table | None) -> bool:
        """Whether the last `patience` rounds did nothing for the loss plus today's penalty.

        Log-loss alone would favour the unfair rounds.
        """
        patience = self._space.plan.patience
        if patience is None or len(self._recent) <= patience:
            return False
        change = self._recent[0] - self.histogram
        gain = (change * self._objective).sum()
        if penalty_slopes is not None:
            penalties = (penalty_slopes.cumsum(axis=2) - penalty_slopes / 2) / BINS_PER_UNIT
            gain += np.vdot(change, penalties)
        return bool(gain < _SMALLEST_GAIN * (self.histogram * self._objective).sum())

    def scores_after(self, rounds: int) -> NDArray[np.float64]:
        matrix = self._space.data.matrix
        return np.concatenate(
            [model.finish(rounds).raw_scores(matrix[rows]) for model, rows in self._parts]
        )

    def history(self) -> History:
        return summarise(self._selected, self.histogram.sum(axis=2), self._losses)


class _Penalty:
    """What fairness adds to each row's loss: the multipliers' term less λ times the adversary's."""

    def __init__(
        self, space: Workspace, watched: NDArray[np.intp], adversary: "Adversary | None"
    ) -> None:
        self._plan = space.plan
        self._adversary = adversary
        self._adversarial_slopes = np.zeros(1)
        self._steering = None
        if space.plan.goal is not None:
            squares = None if space.weights is None else space.weights**2
            self._steering = Steering(
                space.plan.goal,
                space.plan.confidence,
                space.grid,
                space.data.cell_sums(space.weights, watched),
                space.data.cell_sums(squares, watched),
                space.data.class_weights,
            )

    @property
    def settled(self) -> bool:
        return self._steering is None or self._steering.settled

    def slopes(
        self, rounds_done: int, validation: _Validation, step: float, steer: bool
    ) -> Table | None:
        """`steer` waits for a model that makes both decisions: until then there is no gap."""
        slopes = None
        if self._steering is not None and steer:
            slopes = self._steering.penalty_slopes(
                validation.histogram, validation.cut_off, max(step, 0.01)
            )
        plan = self._plan.adversary
        if self._adversary is None or plan is None or rounds_done < plan.warm_start:
            return slopes
        if (rounds_done - plan.warm_start) % plan.rounds_between_steps == 0:
            if rounds_done:
                first = rounds_done == plan.warm_start
                self._adversary.train(
                    validation.histogram, WARM_START_STEPS if first else plan.steps
                )
            weight = plan.weight / self._plan.boldness(rounds_done)
            self._adversarial_slopes = -weight * self._adversary.loss_slopes()
        return self._adversarial_slopes if slopes is None else slopes + self._adversarial_slopes
