"""Accuracy and fairness by round, from the counts that training keeps anyway."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fagtb.metrics.p_rule import group_rates, p_rule
from fagtb.model.card import Goal, History


def summarise(
    selected: Sequence[NDArray[np.float64]], totals: NDArray[np.float64], losses: Sequence[float]
) -> History:
    """`selected` (one a round) and `totals` are weights by group and label. Undefined is None."""
    chosen = np.array(selected)
    correct = chosen[..., 1].sum(axis=1) + (totals[:, 0] - chosen[..., 0]).sum(axis=1)

    def rates(labels: list[int]) -> NDArray[np.float64]:
        return group_rates(chosen[:, :-1, labels].sum(axis=2), totals[:-1, labels].sum(axis=1))

    figures = {
        "log_loss": np.array(losses),
        "accuracy": correct / totals.sum(),
        "selection_rate": chosen.sum(axis=(1, 2)) / totals.sum(),
        "p_rule": p_rule(rates([0, 1])),
        "fpr_difference": np.ptp(rates([0]), axis=1),
        "fnr_difference": np.ptp(rates([1]), axis=1),
    }
    return _by_round(figures, len(chosen))


def summarise_numbers(
    losses: Sequence[float], means: NDArray[np.float64], distances: Sequence[float]
) -> History:
    """`losses` start before the first round; `means` are by round and group."""
    gaps = ratios = np.full(len(means), np.nan)
    if means.shape[1] > 1:
        lowest, highest = means.min(axis=1), means.max(axis=1)
        gaps, ratios = highest - lowest, lowest / np.where(lowest > 0, highest, np.nan)
    figures = {
        "deviance_explained": 1 - np.array(losses[1:]) / (losses[0] if losses[0] > 0 else np.nan),
        "mean_gap": gaps,
        "mean_score_ratio": ratios,
        "ks_distance": np.array(distances),
    }
    return _by_round(figures, len(means))


def _by_round(figures: dict[str, NDArray[np.float64]], rounds: int) -> History:
    return {"round": list(range(1, rounds + 1))} | {
        name: [None if np.isnan(value) else value for value in values.tolist()]
        for name, values in figures.items()
    }


def shortfalls(history: History, goal: Goal) -> NDArray[np.float64]:
    """How far each round is from the goal: 0 or less where it is met, 1 where it is undefined."""

    def column(name: str) -> NDArray[np.float64]:
        return np.array(history[name], dtype=np.float64)

    if goal["metric"] == "p_rule":
        return np.asarray(np.nan_to_num(goal["min_ratio"] - column("p_rule"), nan=1))
    gaps = column("fnr_difference")
    if goal["metric"] == "fpr_fnr":
        gaps = np.fmax(gaps, column("fpr_difference"))
    return np.asarray(np.nan_to_num(gaps - goal["max_gap"], nan=1))
