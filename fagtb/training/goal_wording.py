"""How a model stands against its goal, in words."""

from collections.abc import Mapping

from fagtb.errors import show_all
from fagtb.figures import Estimate, Fields, GroupLabel, Report
from fagtb.metrics.counts import group_name
from fagtb.metrics.goal_status import GOAL_DISPARITIES, Standing
from fagtb.model.card import Card, Evaluation, Goal
from fagtb.training.algorithms import ALGORITHMS

TITLES = {
    "p_rule": "p-rule",
    "fpr_difference": "FPR gap",
    "fnr_difference": "FNR gap",
    "mean_gap": "mean gap",
    "mean_score_ratio": "ratio of means",
    "ks_distance": "KS distance",
}
MEASURES = {
    "accuracy": "Accuracy",
    "auc": "AUC",
    "ks": "KS",
    "log_loss": "Log-loss",
    "brier": "Brier score",
    "calibration_error": "Calibration error",
    "selection_rate": "Selection rate",
    "precision": "Precision",
    "payoff": "Payoff a row",
    "r2": "R²",
    "rmse": "Root mean squared error",
    "mae": "Mean absolute error",
    "deviance": "Deviance",
    "deviance_explained": "Deviance explained",
    "mean_score": "Mean score",
    "mean_error": "Mean error",
}
_USELESS = "The model gives every held-out row the same decision."
_OUTCOMES = {
    "confirmed": "is met",
    "met": "is met, though these rows are too few to be sure of it",
    "near": "is missed, though narrowly and by no more than chance could explain",
    "missed": "is missed, though these rows are too few to be sure of it",
    "trivial": "counts as missed",
    None: "cannot be checked",
}
# What stands in a report for a regressor's goal.
_REPORTED_AS = {"mean_gap": "mean_score_difference", "mean_score_ratio": "mean_score_ratio"}


def goal_text(goal: Goal) -> str:
    names = GOAL_DISPARITIES.get(goal["metric"], (goal["metric"],))
    limit = f"at least {goal['min_ratio']}" if "min_ratio" in goal else f"at most {goal['max_gap']}"
    unit = " standard deviations of the label" if goal["metric"] == "mean_gap" else ""
    return f"{' and '.join(TITLES[name] for name in names)} {limit}{unit}"


def summarise(
    standing: Standing,
    goal: Goal | None,
    confidence: float | None,
    single_decision: bool,
    unchecked: list[GroupLabel],
    report: Report,
) -> str:
    trivial = standing.why_trivial and f"The model is trivial: {standing.why_trivial}."
    sentences = [_USELESS if single_decision else trivial]
    if goal is None:
        return sentences[0] or "No fairness goal was set."

    status, figures = standing.status, standing.figures
    outcome = _OUTCOMES[status]
    if status == "missed" and any(figure["verdict"] == "breach" for figure in figures.values()):
        outcome = "is missed by more than chance could explain"
    elif status == "confirmed" and confidence is not None:
        outcome += f" with {confidence * 100:g}% confidence"
    sentences.append(f"The goal ({goal_text(goal)}) {outcome}: on held-out rows {found(figures)}.")
    is_estimated = "probabilities" in report
    if unchecked:
        names = show_all(map(group_name, unchecked))
        lack = "too few held-out rows" + ", or probabilities that say too little" * is_estimated
        sentences.append(f"It is not checked for groups with {lack}: {names}.")
    if is_estimated:
        within = " within areas" * bool(report["probabilities"]["areas"])
        sentences.append(
            f"This is a linear estimate from probabilities of the groups{within}. It assumes that "
            "they are calibrated, and that what they were made from has no other bearing on the "
            "scores."
        )
    return " ".join(filter(None, sentences))


def found(figures: Mapping[str, Estimate]) -> str:
    return " and ".join(f"the {TITLES[name]} is {_figure(f)}" for name, f in figures.items())


def _figure(metric: Estimate) -> str:
    if metric["value"] is None:
        return f"undefined ({metric['reason']})"
    return f"{metric['value']:.3f} (95% interval {metric['low']:.3f} to {metric['high']:.3f})"


def breach_summary(report: Report | Evaluation, card: Card) -> str | None:
    """Why a model's results are clearly unfair, or None if they are not.

    A model without a goal is held to the report's own thresholds, on its constraint's metrics.
    """
    settings, goal = card["settings"], card["goal"]
    metrics: Fields = report["metrics"]
    names: tuple[str, ...]
    if card.get("task") != "regression":
        names = GOAL_DISPARITIES[ALGORITHMS[settings["algorithm"]].judged_by(settings["params"])]
    elif goal is None:
        names = ("standardized_mean_difference",)
    elif "goal_verdict" in (evaluation := dict(report)):
        return str(evaluation["goal_summary"]) if evaluation["goal_verdict"] == "breach" else None
    else:
        names = (_REPORTED_AS.get(goal["metric"], goal["metric"]),)
    judged = (metrics[name] for name in names)
    return " ".join(m.get("summary") or "" for m in judged if m["verdict"] == "breach") or None
