"""How a model does on rows that training never saw."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import show_all
from fagtb.figures import Estimate, GroupLabel, Metrics, Report, Verdict
from fagtb.groups import UNKNOWN
from fagtb.metrics.bins import SCORE_BINS, bin_scores
from fagtb.metrics.counts import group_key, group_name
from fagtb.metrics.goal_status import GOAL_DISPARITIES, Standing, goal_status
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.performance import interval, measures
from fagtb.metrics.report import fairness_report
from fagtb.model.card import (
    Card,
    Evaluation,
    Goal,
    ScoreReference,
    goal_limits,
)
from fagtb.model.task import Classification
from fagtb.training.algorithms import ALGORITHMS
from fagtb.training.cut_offs import by_cut_off
from fagtb.training.targets import Targets

TITLES = {"p_rule": "p-rule", "fpr_difference": "FPR gap", "fnr_difference": "FNR gap"}
_USELESS = "The model gives every held-out row the same decision"
_WORST_FIRST = ("breach", "undefined", "inconclusive", "within")
_OUTCOMES = {
    "confirmed": "is met",
    "met": "is met, though these rows are too few to be sure of it",
    "near": "is missed, though narrowly and by no more than chance could explain",
    "missed": "is missed, though these rows are too few to be sure of it",
    "trivial": "counts as missed",
    None: "cannot be checked",
}


def evaluate(
    scores: NDArray[np.float64],
    task: Classification,
    targets: Targets,
    goal: Goal | None,
    confidence: float | None = None,
    payoffs: Mapping[Any, float] | None = None,
) -> Evaluation:
    """The fairness report of these rows, what it says of the goal, and the model's performance."""
    decisions = task.decide(scores)
    report = held_out_report(decisions, scores, targets, goal)
    standing = goal_status(
        decisions,
        scores,
        targets.outcomes,
        targets.groups.codes,
        goal=goal,
        weights=targets.weights,
        confidence=confidence,
        group_count=len(targets.groups.values),
    )
    single_decision = bool(decisions.all() or not decisions.any())
    met, verdict = _judge_all_groups(report["metrics"], goal, single_decision)
    unchecked = [targets.group_label(code) for code in standing.unchecked]

    def performance(rows: NDArray[np.intp] | slice) -> dict[str, Estimate]:
        selected, positive = decisions[rows] == 1, targets.outcomes[rows] == 1
        found = measures(scores[rows], selected, positive, targets.row_weights[rows], payoffs)
        return {name: interval(measured) for name, measured in found.items()}

    rows_of = {group_key(targets.groups.values[c]): rows for c, rows in targets.rows_by_group()}
    return {
        **report,
        "groups": [
            {**group, "performance": performance(rows_of[group_key(group["group"].values())])}
            for group in report["groups"]
        ],
        "positive_label": task.positive,
        "goal_met": met,
        "goal_verdict": verdict,
        "goal_summary": _summarise(standing, goal, confidence, single_decision, unchecked),
        "single_decision": single_decision,
        "goal_status": standing.status,
        "unchecked_groups": unchecked,
        "performance": performance(slice(None)),
        "by_cut_off": by_cut_off(scores, task.threshold, targets, goal),
    }


def held_out_report(
    decisions: NDArray[Any], scores: NDArray[np.float64], targets: Targets, goal: Goal | None
) -> Report:
    limits = goal_limits(goal)
    return fairness_report(
        decisions,
        sensitive_features=targets.group_table(),
        y_true=targets.outcomes,
        scores=scores,
        sample_weight=targets.weights,
        weights_are_counts=False,
        pos_label=1,
        max_score_gap=limits.get("max_gap", ReportOptions.max_gap),
        **limits,
    )


def breach_summary(report: Report | Evaluation, card: Card) -> str | None:
    """Why a model's decisions are clearly unfair, or None if they are not.

    A model without a goal is held to the report's own thresholds, on its constraint's metrics.
    """
    settings = card["settings"]
    names = GOAL_DISPARITIES[ALGORITHMS[settings["algorithm"]].judged_by(settings["params"])]
    metrics = (report["metrics"][name] for name in names)
    return " ".join(m["summary"] or "" for m in metrics if m["verdict"] == "breach") or None


def _judge_all_groups(
    metrics: Metrics, goal: Goal | None, single_decision: bool
) -> tuple[bool | None, Verdict | None]:
    """Whether the point estimates meet the goal, and the intervals' verdict."""
    if goal is None:
        return None, None
    if single_decision:
        return False, "breach"
    judged = [metrics[name] for name in GOAL_DISPARITIES[goal["metric"]]]
    each_met = [metric.get("met") for metric in judged]
    met = False if False in each_met else None if None in each_met else True
    return met, min((metric["verdict"] for metric in judged), key=_WORST_FIRST.index)


def _summarise(
    standing: Standing,
    goal: Goal | None,
    confidence: float | None,
    single_decision: bool,
    unchecked: list[GroupLabel],
) -> str:
    trivial = standing.why_trivial and f"The model is trivial: {standing.why_trivial}."
    sentences = [f"{_USELESS}." if single_decision else trivial]
    if goal is None:
        return sentences[0] or "No fairness goal was set."

    status, figures = standing.status, standing.figures
    outcome = _OUTCOMES[status]
    if status == "missed" and any(figure["verdict"] == "breach" for figure in figures.values()):
        outcome = "is missed by more than chance could explain"
    elif status == "confirmed" and confidence is not None:
        outcome += f" with {confidence * 100:g}% confidence"
    titles = " and ".join(TITLES[name] for name in figures)
    limit = f"at least {goal['min_ratio']}" if "min_ratio" in goal else f"at most {goal['max_gap']}"
    found = " and ".join(f"the {TITLES[name]} is {_figure(f)}" for name, f in figures.items())
    sentences.append(f"The goal ({titles} {limit}) {outcome}: on held-out rows {found}.")
    if unchecked:
        names = show_all(map(group_name, unchecked))
        sentences.append(f"It is not checked for groups with too few held-out rows: {names}.")
    return " ".join(filter(None, sentences))


def _figure(metric: Estimate) -> str:
    if metric["value"] is None:
        return f"undefined ({metric['reason']})"
    return f"{metric['value']:.3f} (95% interval {metric['low']:.3f} to {metric['high']:.3f})"


def score_reference(scores: NDArray[np.float64], targets: Targets) -> ScoreReference:
    """Each group's share of rows and its scores, against which drift is measured."""
    groups = targets.groups
    return {
        "rows": len(scores),
        "groups": [
            {
                "group": targets.group_label(code),
                "rows": len(own := scores[groups.codes == code]),
                "score_histogram": np.bincount(bin_scores(own), minlength=SCORE_BINS).tolist(),
            }
            for code in np.unique(groups.codes[groups.codes != UNKNOWN])
        ],
    }
