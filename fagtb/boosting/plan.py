"""Fills in whatever the caller left unset, from the size of the data."""

import os
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import cpu_count, effective_n_jobs
from scipy.special import logit

from fagtb.boosting.grid import ScoreGrid
from fagtb.boosting.inputs import TrainingData
from fagtb.boosting.loss import LogLoss, Loss
from fagtb.boosting.params import BoostingParams, TreeParams
from fagtb.model.card import Goal

# The fold models stand in for the kept one. With many rows, two thirds of them do that well.
_FOLDS, _FEWER_FOLDS, _FEWEST_ROWS_FOR_FEWER_FOLDS = 5, 3, 10_000
_SMALLEST_CELL_FOR_FEWER_FOLDS = 1000  # Rows of one group and one label.
# A number tells more than a class: this many rows do for fewer folds, and in each group for two.
_ENOUGH_NUMBERS, _FEWEST_FOLDS = 2000, 2
_PATIENCE = 30
_FEW_ROWS, _FEW_NUMERIC_ROWS = 30_000, 10_000
_FEWEST_ROWS_FOR_THREADS = 200_000
_MOST_ROWS_TO_CROSS_FIT = 100_000
_MOST_ROWS_TO_CROSS_FIT_FIXED_SIZE = 20_000
_MOST_HELD_OUT_ROWS = 500_000
_FEWEST_ROWS_TO_HOLD_OUT = 100
# Plain residuals are a quarter of a Newton step, or less.
_PLAIN_RATE = 0.5
# Past this product of λ and the learning rate, the trees overshoot the adversary's answer.
_STABLE_STEP = 1.5
_RAMP_SHARE = 0.4
_USUAL_ROUNDS, _MOST_RAMPED_ROUNDS = 200, 400
_DAMPING = 0.02
_LOG_LOSS_CURVATURE = 0.25


@dataclass(frozen=True)
class AdversaryPlan:
    """`sees_tails` shows it the extreme scores, which probabilities squeeze together.

    `damping` is added to each row's hessian, which out there is too small for a Newton step.
    """

    constraint: str
    kind: str
    weight: float
    steps: int
    rounds_between_steps: int
    learning_rate: float
    warm_start: int
    bins_merged: int
    sees_tails: bool
    damping: float


@dataclass(frozen=True)
class TreePlan:
    num_leaves: int
    max_depth: int | None
    min_samples_leaf: int
    threads: int
    regularisation: dict[str, Any]


@dataclass(frozen=True)
class FitPlan:
    """Every choice that one fit needs.

    `held_out_folds` models each leave out one of `folds` parts of the rows, and are watched on it.
    With `refit`, one more model grows beside them on all rows, and is the one that is kept.
    The learning rate starts `ramp` times higher, and λ as many times lower: see `boldness`.
    """

    loss: Loss
    grid: ScoreGrid
    goal: Goal | None
    confidence: float | None
    adversary: AdversaryPlan | None
    trees: TreePlan
    newton: bool
    rounds: int
    patience: int | None
    learning_rate: float
    ramp: float
    line_search: bool
    threshold: float
    selection_rate: float | None
    folds: int
    held_out_folds: int
    refit: bool

    @property
    def repeats_lightgbm(self) -> bool:
        """A plain fit of a fixed size takes LightGBM's steps, and keeps its result as it is."""
        return not (self.goal or self.adversary or self.patience)

    def boldness(self, rounds_done: int) -> float:
        """From `ramp` down to 1. Long steps learn the labels before a large λ needs short ones."""
        return float(self.ramp ** max(1 - rounds_done / (_RAMP_SHARE * self.rounds), 0))


def make_plan(params: TreeParams, data: TrainingData) -> FitPlan:
    plan = _plan_for_log_loss(params, data)
    if isinstance(params, BoostingParams):
        threshold = params.threshold or 0.5
        return replace(
            plan,
            grid=ScoreGrid(logit(threshold)),
            confidence=params.confidence,
            threshold=threshold,
            selection_rate=None if params.selection_rate == "plain" else params.selection_rate,
        )
    assert data.target is not None
    # In these units of score, and over this factor, the loss curves as log-loss does.
    loss, unit = data.target.loss, data.target.raw_spread / 2
    factor = unit**2 / _LOG_LOSS_CURVATURE
    adversary = plan.adversary and replace(
        plan.adversary,
        weight=plan.adversary.weight * factor,
        damping=plan.adversary.damping / _LOG_LOSS_CURVATURE,
    )
    rate = plan.learning_rate * (1 if plan.newton else _LOG_LOSS_CURVATURE)
    if not plan.repeats_lightgbm:
        rate *= loss.caution
    trees = plan.trees
    if trees.regularisation and len(data.labels) >= _FEWEST_ROWS_TO_HOLD_OUT:
        trees = _for_numbers(trees, params, len(data.labels), max(data.target.raw_deviation**2, 1))
    return replace(
        plan,
        loss=loss,
        grid=ScoreGrid(loss.base_score(data.labels, data.weights), unit),
        adversary=adversary,
        trees=trees,
        newton=True,
        learning_rate=params.learning_rate or rate,
    )


def _plan_for_log_loss(params: TreeParams, data: TrainingData) -> FitPlan:
    rows = len(data.labels)
    steered = params.goal is not None
    algorithm_2 = params.constraint is not None and not steered
    is_numeric = data.target is not None
    can_hold_out = rows >= _FEWEST_ROWS_TO_HOLD_OUT and (
        is_numeric or np.bincount(data.labels).min() >= _FOLDS
    )
    wants_to_stop = params.early_stopping
    if wants_to_stop == "auto":
        wants_to_stop = params.n_estimators is None and not algorithm_2
    stops_early = bool(can_hold_out and wants_to_stop)
    ramp = 1.0
    if algorithm_2 and params.learning_rate is None and not params.line_search:
        ramp = max((params.adversary_weight or 0) * _PLAIN_RATE / _STABLE_STEP, 1)
    usual_rounds = min(round(_USUAL_ROUNDS * ramp**0.5), _MOST_RAMPED_ROUNDS)
    rounds = params.n_estimators or (1000 if stops_early else usual_rounds if can_hold_out else 50)

    folds = max(_FOLDS, rows // _MOST_HELD_OUT_ROWS)
    if not can_hold_out or not (steered or stops_early):
        held_out_folds, refit = 0, True
    elif rows > (_MOST_ROWS_TO_CROSS_FIT if stops_early else _MOST_ROWS_TO_CROSS_FIT_FIXED_SIZE):
        held_out_folds, refit = 1, False
    elif is_numeric and steered and rows >= _ENOUGH_NUMBERS:
        can_halve = data.cells.sums(None)[:-1, 0].min() >= _ENOUGH_NUMBERS
        folds = (
            _FEWEST_FOLDS if can_halve and rows >= _FEWEST_ROWS_FOR_FEWER_FOLDS else _FEWER_FOLDS
        )
        held_out_folds, refit = folds, True
    elif rows < _FEWEST_ROWS_FOR_FEWER_FOLDS:
        held_out_folds, refit = folds, True
    elif steered:
        if data.cells.sums(None)[:-1].min() >= _SMALLEST_CELL_FOR_FEWER_FOLDS:
            folds = _FEWER_FOLDS
        held_out_folds, refit = folds, True
    else:
        # Stopping alone needs fewer held-out rows than steering does.
        held_out_folds, refit = 1, True

    # Few rows overfit soon, so they are learnt slowly, from a new sample each round.
    regularised = stops_early and rows < (_FEW_NUMERIC_ROWS if is_numeric else _FEW_ROWS)
    if algorithm_2:
        learning_rate = _PLAIN_RATE / ramp
    elif steered and rounds < 100:
        learning_rate = min(10 / rounds, 0.3)
    else:
        learning_rate = 0.06 if regularised else 0.1

    return FitPlan(
        loss=LogLoss(data.class_weights),
        grid=ScoreGrid(0.0),
        goal=params.goal,
        confidence=None,
        adversary=_plan_adversary(params, rounds, steered),
        trees=_plan_trees(params, rows, regularised, algorithm_2),
        newton=not algorithm_2,
        rounds=rounds,
        patience=_PATIENCE if stops_early else None,
        learning_rate=params.learning_rate or learning_rate,
        ramp=ramp,
        line_search=params.line_search,
        threshold=0.5,
        selection_rate=None,
        folds=folds,
        held_out_folds=held_out_folds,
        refit=refit,
    )


def _plan_adversary(params: TreeParams, rounds: int, steered: bool) -> AdversaryPlan | None:
    if params.constraint is None or params.adversary_weight == 0:
        return None
    weight, is_network = params.adversary_weight or 0.1, params.adversary == "mlp"
    light = steered and params.adversary_weight is None and params.adversary_steps is None
    # Unless it is a light term, it must keep up with the trees, which a larger λ moves faster.
    alone = min(max(round(weight / 3), 5), 10)
    steps, learning_rate = (1, 0.02) if light else (4, 0.01) if steered else (alone, 0.008)
    warm_start = params.adversary_warm_start
    if warm_start is None:
        warm_start = min(10, rounds // 10) if is_network and not steered else 0
    across_cut_offs = steered and not light
    return AdversaryPlan(
        constraint=params.constraint,
        kind=params.adversary,
        weight=weight,
        steps=params.adversary_steps or steps,
        rounds_between_steps=4 if light else 1,
        learning_rate=params.adversary_learning_rate or (learning_rate if is_network else 0.05),
        warm_start=warm_start,
        bins_merged=8 if steered else 1,
        sees_tails=across_cut_offs,
        damping=_DAMPING * weight if across_cut_offs else 0.0,
    )


def _plan_trees(params: TreeParams, rows: int, regularised: bool, algorithm_2: bool) -> TreePlan:
    max_depth = params.max_depth if (params.max_depth or 0) > 0 else None
    num_leaves = params.num_leaves or (2 ** min(max_depth, 12) if max_depth else None)
    regularisation: dict[str, Any] = {}
    if num_leaves is not None:
        # A caller who sizes the trees gets LightGBM's own defaults for the rest.
        min_samples_leaf = 20
    else:
        num_leaves = int(np.clip(np.sqrt(rows) / 12, 4, 63))
        min_samples_leaf = min(max(rows // 20, 1), 5)
        regularisation = {"min_data_per_group": min(max(rows // 50, 1), 100), "lambda_l2": 0.5}
        enough = rows >= _FEWEST_ROWS_TO_HOLD_OUT
        regularisation |= {"feature_fraction": 0.7} if enough else {"min_data_in_bin": 1}
        if algorithm_2 and enough:
            # Plain steps learn slowly, and a tree without the proxies cannot answer the adversary.
            num_leaves = max(num_leaves, min(rows // 1200, 31))
            min_samples_leaf = min(rows // 20, 20)
            del regularisation["feature_fraction"]
        if regularised:
            regularisation |= {"bagging_fraction": 0.6, "bagging_freq": 1, "lambda_l2": 2.0}
    return TreePlan(
        num_leaves=num_leaves,
        max_depth=max_depth,
        min_samples_leaf=params.min_samples_leaf or min_samples_leaf,
        threads=_count_threads(params.n_jobs, rows),
        regularisation=regularisation,
    )


def _for_numbers(trees: TreePlan, params: TreeParams, rows: int, dispersion: float) -> TreePlan:
    """A number tells more than a class, so trees are larger; it can be wild, so leaves are too.

    Where claims are rare or vary widely, it takes `dispersion` rows to tell as much as one.
    """
    leaf_rows = min(round(20 * dispersion), rows // 20)
    return replace(
        trees,
        num_leaves=int(np.clip(np.sqrt(rows / dispersion) / 8, 4, 63)),
        min_samples_leaf=params.min_samples_leaf or leaf_rows,
        regularisation=trees.regularisation | {"lambda_l2": min(leaf_rows, rows / 100)},
    )


def _count_threads(n_jobs: int | None, rows: int) -> int:
    # LightGBM's OpenMP runtime and torch's are reported to crash together on macOS.
    if sys.platform == "darwin":
        return 1
    if n_jobs is not None:
        return min(int(effective_n_jobs(n_jobs)), int(cpu_count()))
    # On small tables, threads spend longer waiting for each other than working.
    if rows < _FEWEST_ROWS_FOR_THREADS:
        return 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() else int(cpu_count(only_physical_cores=True))
