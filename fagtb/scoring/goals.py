"""How a report is held to a model's goal."""

from fagtb.figures import Disparity
from fagtb.metrics.membership import Membership
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.regression_status import regression_status
from fagtb.metrics.rows import Rows
from fagtb.model.card import Goal, goal_limits
from fagtb.model.task import Classification, Task


def report_options(goal: Goal | None, task: Task, label_deviation: float = 0.0) -> ReportOptions:
    limits = goal_limits(goal)
    if isinstance(task, Classification):
        # Its scores are probabilities, so a limit on rates serves for their means too.
        return ReportOptions(**limits, max_score_gap=limits.get("max_gap", ReportOptions.max_gap))
    # A regressor's gaps are in other units than a report's `max_gap`.
    gap = limits.pop("max_gap", None)
    if goal and goal["metric"] == "mean_gap":
        limits["max_score_gap"] = gap * label_deviation
    return ReportOptions(**limits, regression=True, lower_is_better=task.lower_is_better)


def ks_distance(rows: Rows, membership: Membership, goal: Goal) -> Disparity:
    """The figure of a `max_ks` goal, which counts cannot give and so no report has."""
    standing = regression_status(
        rows.scores, rows.scores, membership.grouping, goal=goal, weights=rows.exposure
    )
    figure = standing.figures["ks_distance"]
    if (value := figure["value"]) is not None:
        figure["summary"] = (
            f"The largest KS distance between two groups' scores is {value:.3f} (95% interval "
            f"{figure['low']:.3f} to {figure['high']:.3f}), and the goal is {goal['max_gap']}."
        )
    return figure
