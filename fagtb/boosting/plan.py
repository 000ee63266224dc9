"""Fills in whatever the caller left unset, from the size of the data."""

import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from fagtb.boosting.inputs import TrainingData
from fagtb.boosting.params import BoostingParams

FOLDS = 5
_MOST_HELD_OUT_ROWS = 500_000
_FEWEST_ROWS_TO_HOLD_OUT = 100


@dataclass(frozen=True)
class AdversaryPlan:
    constraint: str
    kind: str
    weight: float
    steps: int
    rounds_between_steps: int
    learning_rate: float
    warm_start: int
    bins_merged: int


@dataclass(frozen=True)
class TreePlan:
    num_leaves: int
    max_depth: int | None
    min_samples_leaf: int
    threads: int
    regularisation: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """Every choice that one fit needs.

    `held_out_folds` models each leave out one of `folds` parts of the rows, and are watched on it.
    With `refit`, one more model grows beside them on all rows, and is the one that is kept.
    """

    goal: dict[str, Any] | None
    adversary: AdversaryPlan | None
    trees: TreePlan
    newton: bool
    rounds: int
    patience: int | None
    learning_rate: float
    line_search: bool
    threshold: float
    selection_rate: float | None
    folds: int
    held_out_folds: int
    refit: bool


def make_plan(params: BoostingParams, data: TrainingData) -> Plan:
    rows = len(data.labels)
    steered = params.goal is not None
    algorithm_2 = params.constraint is not None and not steered
    can_hold_out = rows >= _FEWEST_ROWS_TO_HOLD_OUT and np.bincount(data.labels).min() >= FOLDS
    stops_early = can_hold_out and (
        params.n_estimators is None and not algorithm_2
        if params.early_stopping == "auto"
        else params.early_stopping
    )
    learning_rate = params.learning_rate or (0.5 if algorithm_2 else 0.1)
    rounds = params.n_estimators or (1000 if stops_early else 200)

    if not can_hold_out or not (steered or stops_early):
        held_out_folds, refit = 0, True
    elif rows > (200_000 if stops_early else 20_000):
        held_out_folds, refit = 1, False
    else:
        held_out_folds, refit = (FOLDS if steered or rows < 10_000 else 1), True

    return Plan(
        goal=params.goal,
        adversary=_plan_adversary(params, rounds, steered),
        trees=_plan_trees(params, data),
        newton=not algorithm_2,
        rounds=rounds,
        patience=30 if stops_early else None,
        learning_rate=learning_rate,
        line_search=params.line_search,
        threshold=params.threshold or 0.5,
        selection_rate=params.selection_rate,
        folds=max(FOLDS, rows // _MOST_HELD_OUT_ROWS),
        held_out_folds=held_out_folds,
        refit=refit,
    )


def _plan_adversary(params: BoostingParams, rounds: int, steered: bool) -> AdversaryPlan | None:
    if params.constraint is None or params.adversary_weight == 0:
        return None
    persistent = params.adversary == "mlp" and not steered
    light = steered and params.adversary_weight is None and params.adversary_steps is None
    warm_start = params.adversary_warm_start
    if warm_start is None:
        warm_start = min(10, rounds // 10) if persistent else 0
    return AdversaryPlan(
        constraint=params.constraint,
        kind=params.adversary,
        weight=params.adversary_weight or 0.1,
        steps=params.adversary_steps or (5 if persistent else 1),
        learning_rate=params.adversary_learning_rate
        or (0.01 if params.adversary == "mlp" and not light else 0.05),
        # Beside the multipliers the default adversary is a light term, which may lag a little.
        rounds_between_steps=4 if light else 1,
        warm_start=warm_start,
        bins_merged=8 if steered else 1,
    )


def _plan_trees(params: BoostingParams, data: TrainingData) -> TreePlan:
    rows = len(data.labels)
    max_depth = params.max_depth if (params.max_depth or 0) > 0 else None
    leaves = int(np.clip(np.sqrt(rows) / 12, 4, 63))
    # A caller who sizes the trees gets LightGBM's own defaults for the rest.
    sized = params.num_leaves or max_depth
    return TreePlan(
        regularisation={} if sized else {"feature_fraction_bynode": 0.7, "lambda_l2": 2.0},
        num_leaves=params.num_leaves or (2 ** min(max_depth, 12) if max_depth else leaves),
        max_depth=max_depth,
        min_samples_leaf=params.min_samples_leaf or (20 if sized else int(np.clip(rows // 20, 1, 10))),
        # LightGBM's OpenMP runtime and torch's are reported to crash together on macOS.
        threads=1 if sys.platform == "darwin" else effective_n_jobs(params.n_jobs),
    )
