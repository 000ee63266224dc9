"""How a model does on rows that training never saw."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from fagtb.figures import Disparity, Estimate, Fields, GroupFigures, Report, Verdict
from fagtb.groups import UNKNOWN
from fagtb.metrics.bins import SCORE_BINS, bin_scores
from fagtb.metrics.goal_status import GOAL_DISPARITIES, Standing, goal_status
from fagtb.metrics.input_bins import cut_points
from fagtb.metrics.intervals import Floats
from fagtb.metrics.performance import Measured, interval, measures, row_losses
from fagtb.metrics.regression_performance import deviation, regression_measures, row_errors
from fagtb.metrics.regression_status import regression_status
from fagtb.model.card import Evaluation, Goal, ScoreReference
from fagtb.model.task import Classification, Task
from fagtb.scoring.goals import report_options
from fagtb.training.cut_offs import bare, by_cut_off
from fagtb.training.goal_wording import summarise
from fagtb.training.spec import Valuation
from fagtb.training.targets import Targets

_WORST_FIRST = ("breach", "undefined", "inconclusive", "within")
_NEEDS_GROUPS = "only an average over rows can be estimated from probabilities of groups"
# Any limit serves, where only the figure is wanted.
_CLASSIFICATION_GOALS: tuple[Goal, ...] = (
    {"metric": "p_rule", "min_ratio": 0.8},
    {"metric": "fpr_fnr", "max_gap": 0.1},
)
_REGRESSION_GOALS: tuple[Goal, ...] = (
    {"metric": "mean_gap", "max_gap": 0.1},
    {"metric": "mean_score_ratio", "min_ratio": 0.8},
    {"metric": "ks_distance", "max_gap": 0.1},
)


class Judged(NamedTuple):
    """A model's scores on some rows, and what errors cost there."""

    scores: Floats
    task: Task
    targets: Targets
    valuation: Valuation

    def report(self, goal: Goal | None) -> Report:
        options = report_options(goal, self.task, self.label_deviation)
        return self.targets.report(self.task.decide(self.scores), self.scores, options)

    @property
    def label_deviation(self) -> float:
        return deviation(self.targets.outcomes, self.targets.row_weights)

    def standing(self, goal: Goal | None, confidence: float | None = None) -> Standing:
        scores, targets, membership = self.scores, self.targets, self.targets.membership
        rows = scores, targets.outcomes, membership.grouping
        rest: Any = {"weights": targets.fit_weights, "group_count": len(membership.labels)}
        if isinstance(self.task, Classification):
            return goal_status(
                self.task.decide(scores), *rows, goal=goal, confidence=confidence, **rest
            )
        return regression_status(*rows, goal=goal, **rest)

    def goal_figures(self) -> dict[str, Estimate]:
        """What each kind of goal measures, between the groups large enough to judge."""
        goals = _REGRESSION_GOALS if self.targets.are_numbers else _CLASSIFICATION_GOALS
        found = (self.standing(goal).figures for goal in goals)
        return {name: bare(figure) for figures in found for name, figure in figures.items()}

    def measures(self, rows: NDArray[np.intp] | slice = slice(None)) -> dict[str, Measured]:
        scores, outcomes = self.scores[rows], self.targets.outcomes[rows]
        weights, (payoffs, power) = self.targets.row_weights[rows], self.valuation
        if isinstance(self.task, Classification):
            return measures(scores, self.task.decide(scores) == 1, outcomes == 1, weights, payoffs)
        return regression_measures(scores, outcomes, weights, power)

    def row_measures(self) -> Mapping[str, Floats | None]:
        scores, outcomes, (payoffs, power) = self.scores, self.targets.outcomes, self.valuation
        if isinstance(self.task, Classification):
            return row_losses(scores, self.task.decide(scores) == 1, outcomes == 1, payoffs)
        return row_errors(scores, outcomes, power)


def evaluate(
    scores: Floats,
    task: Task,
    targets: Targets,
    goal: Goal | None,
    confidence: float | None = None,
    valuation: Valuation = Valuation(),  # noqa: B008 - a tuple
) -> Evaluation:
    """The fairness report of these rows, what it says of the goal, and the model's performance."""
    judged = Judged(scores, task, targets, valuation)
    report, standing = judged.report(goal), judged.standing(goal, confidence)
    unchecked = [targets.group_label(code) for code in standing.unchecked]
    overall = {name: interval(measured) for name, measured in judged.measures().items()}
    own: dict[str, Any]
    if isinstance(task, Classification):
        single = len(np.unique(task.decide(scores))) < 2
        metrics: Fields = report["metrics"]
        figures = [metrics[name] for name in GOAL_DISPARITIES[goal["metric"]]] if goal else []
        met, verdict = _verdict(figures, single)
        # A small group can establish a miss of this goal's own limit, and then it counts.
        judged_by = {name: bare(figure) for name, figure in standing.figures.items()}
        own = {
            "by_cut_off": by_cut_off(scores, task.threshold, targets, goal),
            "goal_figures": judged.goal_figures() | judged_by,
        }
    else:
        single = bool(np.ptp(scores) == 0)
        met, verdict = _verdict(list(standing.figures.values()), standing.status == "trivial")
        if unchecked and verdict == "within":
            verdict = "inconclusive"
        own = {"goal_figures": judged.goal_figures(), "label_deviation": judged.label_deviation}

    performance = _group_performance(judged, overall)
    alike = single and isinstance(task, Classification)
    evaluation = {
        **report,
        "groups": [{**group, "performance": performance(group)} for group in report["groups"]],
        "positive_label": task.labels[1] if task.labels else None,
        "goal_met": met,
        "goal_verdict": verdict,
        "goal_summary": summarise(standing, goal, confidence, alike, unchecked, report),
        "single_decision": single,
        "goal_status": standing.status,
        "unchecked_groups": unchecked,
        "performance": overall,
    }
    return cast("Evaluation", evaluation | own)


def _group_performance(
    judged: Judged, overall: Mapping[str, Estimate]
) -> Callable[[GroupFigures], dict[str, Estimate]]:
    targets = judged.targets
    if targets.probabilities is None:
        rows = dict(targets.rows_by_group())
        return lambda group: {
            name: interval(measured)
            for name, measured in judged.measures(rows[targets.code_of(group["group"])]).items()
        }
    listed = judged.row_measures().items()
    means = {name: targets.group_means(values) for name, values in listed if values is not None}

    def estimated(group: Fields) -> dict[str, Estimate]:
        code = targets.code_of(group["group"])
        found = {name: each[code] for name, each in means.items()} | dict(group)
        return {
            name: found.get(name, interval(_NEEDS_GROUPS) if whole["value"] is not None else whole)
            for name, whole in overall.items()
        }

    return estimated


def _verdict(figures: list[Disparity], is_useless: bool) -> tuple[bool | None, Verdict | None]:
    """Whether the point estimates meet the goal, and the intervals' verdict."""
    if not figures:
        return None, None
    if is_useless:
        return False, "breach"
    each_met = [figure.get("met") for figure in figures]
    met = False if False in each_met else None if None in each_met else True
    return met, min((figure["verdict"] for figure in figures), key=_WORST_FIRST.index)


def score_reference(scores: Floats, targets: Targets) -> ScoreReference:
    """Each known group's share of rows and its scores, against which drift is measured."""
    groups, cuts = targets.groups, cut_points(scores) if targets.are_numbers else None
    bins = bin_scores(scores) if cuts is None else np.searchsorted(cuts, scores, "right")
    size = SCORE_BINS if cuts is None else len(cuts) + 1
    reference: ScoreReference = {
        "rows": len(scores),
        "groups": [
            {
                "group": dict(zip(groups.columns, groups.values[code], strict=True)),
                "rows": len(own := bins[groups.codes == code]),
                "score_histogram": np.bincount(own, minlength=size).tolist(),
            }
            for code in np.unique(groups.codes[groups.codes != UNKNOWN])
        ],
    }
    if cuts is not None:
        reference["cuts"] = cuts
    return reference
