"""How a model does on rows that training never saw."""

import numpy as np
from numpy.typing import NDArray

from fagtb.figures import DisparityName, Estimate, Fields, Metrics, Report, Verdict
from fagtb.groups import UNKNOWN
from fagtb.metrics.bins import SCORE_BINS, bin_scores
from fagtb.metrics.report import fairness_report
from fagtb.model.card import (
    Card,
    Evaluation,
    FairnessCost,
    Goal,
    GoalMetric,
    ScoreReference,
    goal_limits,
)
from fagtb.model.task import Classification
from fagtb.training.algorithms import ALGORITHMS
from fagtb.training.targets import Targets

_GOAL_METRICS: dict[GoalMetric, dict[DisparityName, str]] = {
    "p_rule": {"p_rule": "p-rule"},
    "fpr_fnr": {"fpr_difference": "FPR gap", "fnr_difference": "FNR gap"},
    "fnr": {"fnr_difference": "FNR gap"},
}
_USELESS = "The model gives every held-out row the same decision"
_WORST_FIRST = ("breach", "undefined", "inconclusive", "within")
_CERTAINTY = {
    (True, "within"): "met",
    (True, "inconclusive"): "met, though these rows are too few to be sure of it",
    (False, "inconclusive"): "missed, though by no more than chance could explain",
    (False, "breach"): "missed by more than chance could explain",
}
_COMPARED = ("accuracy", "p_rule", "fpr_difference", "fnr_difference")


def evaluate(
    scores: NDArray[np.float64], task: Classification, targets: Targets, goal: Goal | None
) -> Evaluation:
    """The fairness report of these rows, and what it says of the goal."""
    decisions = task.decide(scores)
    report = fairness_report(
        decisions,
        sensitive_features=targets.group_table(),
        y_true=targets.outcomes,
        scores=scores,
        sample_weight=targets.weights,
        pos_label=1,
        **goal_limits(goal),
    )
    single_decision = bool(decisions.all() or not decisions.any())
    met, verdict, summary = judge_goal(report["metrics"], goal, single_decision)
    return {
        **report,
        "positive_label": task.positive,
        "goal_met": met,
        "goal_verdict": verdict,
        "goal_summary": summary,
        "single_decision": single_decision,
    }


def breach_summary(report: Report, card: Card, single_decision: bool = False) -> str | None:
    """Why a model's decisions are clearly unfair, or None if they are not.

    A model without a goal is held to the report's own thresholds, on its constraint's metrics.
    """
    if single_decision:
        return f"{_USELESS}."
    names = _GOAL_METRICS[ALGORITHMS[card["algorithm"]].judged_by(card["settings"]["params"])]
    metrics = (report["metrics"][name] for name in names)
    return " ".join(m["summary"] or "" for m in metrics if m["verdict"] == "breach") or None


def judge_goal(
    metrics: Metrics, goal: Goal | None, single_decision: bool
) -> tuple[bool | None, Verdict | None, str]:
    """Whether the point estimates meet the goal, the intervals' verdict, and both in words."""
    if goal is None:
        return None, None, f"{_USELESS}." if single_decision else "No fairness goal was set."

    titles = _GOAL_METRICS[goal["metric"]]
    limit = f"at least {goal['min_ratio']}" if "min_ratio" in goal else f"at most {goal['max_gap']}"
    wanted = f"The goal ({' and '.join(titles.values())} {limit})"
    figures = " and ".join(f"the {titles[name]} is {_figure(metrics[name])}" for name in titles)
    if single_decision:
        return False, "breach", f"{_USELESS}. {wanted} counts as missed, although {figures}."
    verdict = min((metrics[name]["verdict"] for name in titles), key=_WORST_FIRST.index)
    each_met = [metrics[name].get("met") for name in titles]
    met = False if False in each_met else None if None in each_met else True
    outcome = (
        "cannot be checked" if met is None else f"is {_CERTAINTY.get((met, verdict), 'missed')}"
    )
    return met, verdict, f"{wanted} {outcome}: on held-out rows {figures}."


def _figure(metric: Estimate) -> str:
    if metric["value"] is None:
        return f"undefined ({metric['reason']})"
    return f"{metric['value']:.3f} (95% interval {metric['low']:.3f} to {metric['high']:.3f})"


def fairness_cost(evaluation: Fields, plain_evaluation: Fields) -> FairnessCost:
    """A model's figures beside those of the unconstrained one, on the same held-out rows."""
    fair, plain = (
        {name: report["metrics"][name]["value"] for name in _COMPARED}
        for report in (evaluation, plain_evaluation)
    )
    difference = {
        name: None if None in (fair[name], plain[name]) else fair[name] - plain[name]
        for name in _COMPARED
    }
    return {"plain": plain, "fair": fair, "difference": difference}


def score_reference(scores: NDArray[np.float64], targets: Targets) -> ScoreReference:
    """Each group's share of rows and its scores, against which drift is measured."""
    groups = targets.groups
    return {
        "rows": len(scores),
        "groups": [
            {
                "group": dict(zip(groups.columns, groups.values[code], strict=True)),
                "rows": len(own := scores[groups.codes == code]),
                "score_histogram": np.bincount(bin_scores(own), minlength=SCORE_BINS).tolist(),
            }
            for code in np.unique(groups.codes[groups.codes != UNKNOWN])
        ],
    }
