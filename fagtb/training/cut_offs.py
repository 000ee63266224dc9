"""Fairness and precision at other cut-offs than a model's own."""

import numpy as np

from fagtb.figures import Estimate
from fagtb.metrics.goal_status import goal_status
from fagtb.metrics.intervals import Floats
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.performance import interval, rate
from fagtb.model.card import CutOff, Goal, goal_limits
from fagtb.training.targets import Targets

_SELECTION_RATES = np.array([0.05, *np.arange(1, 10) / 10, 0.95])


def by_cut_off(
    scores: Floats, threshold: float, targets: Targets, goal: Goal | None
) -> list[CutOff]:
    """At the model's own threshold and at those that select set shares of rows, lowest first."""
    weights, positive, groups = (
        targets.row_weights,
        targets.outcomes == 1,
        targets.membership.grouping,
    )
    if not weights.any():
        return []
    falling = np.argsort(-scores, kind="stable")
    selected_shares = np.cumsum(weights[falling]) / weights.sum()
    cuts = scores[falling][np.searchsorted(selected_shares, _SELECTION_RATES - 1e-9)]

    def figures(cut: float) -> CutOff:
        selected = scores >= cut
        report = targets.report(selected, scores, ReportOptions(**goal_limits(goal)))
        standing = goal_status(selected, scores, positive, groups, goal=goal, weights=weights)
        return {
            "threshold": cut,
            "selection_rate": float(weights @ selected / weights.sum()),
            "p_rule": bare(report["metrics"]["p_rule"]),
            "precision": interval(rate(positive, weights * selected, "no row is selected")),
            "goal_status": standing.status,
            "goal_figures": {name: bare(f) for name, f in standing.figures.items()},
        }

    return [figures(cut) for cut in sorted({threshold, *cuts.tolist()})]


def bare(figure: Estimate) -> Estimate:
    """Without a verdict."""
    if figure["value"] is None:
        return {"value": None, "reason": figure["reason"]}
    return {"value": figure["value"], "low": figure["low"], "high": figure["high"]}
