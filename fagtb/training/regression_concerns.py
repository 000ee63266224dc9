"""The concerns about a model that predicts a number. Sizes are in deviations of its scores."""

from collections.abc import Iterator

from fagtb.figures import Fields
from fagtb.metrics.counts import group_name
from fagtb.metrics.wording import amounts
from fagtb.model.card import Changes, Evaluation, FairnessCost, Goal
from fagtb.training.comparison import LEAST_CHANGE
from fagtb.training.goal_wording import found

_GROUP_MOVE, _SEGMENT_MOVE, _OVERALL_MOVE = 0.25, 0.5, 0.1
# A fall in the share of deviance explained: in points, or as a share of what it was.
_FIT_FALL, _FIT_FALL_SHARE = 0.05, 0.25
# A constraint cannot improve the fit by this much, unless the plain model stopped too soon.
_FIT_RISE = 0.02
_DISTANT, _SHOWN = 0.1, 3


def harms(cost: FairnessCost, changes: Changes, against: str) -> list[str]:
    return [*_performance(cost, changes, against), *_losers(changes, against)]


def moves_a_group(changes: Changes) -> bool:
    moves = (abs(_worsening(each["after"] - each["before"], changes)) for each in changes["groups"])
    return max(moves, default=0.0) >= _GROUP_MOVE


def left_unequal(evaluation: Evaluation, goal: Goal) -> Iterator[str]:
    distance: Fields = evaluation["goal_figures"]["ks_distance"]
    if goal["metric"] != "ks_distance" and distance.get("low", 0) >= _DISTANT:
        yield (
            "the goal is about the groups' means, and their distributions of scores still differ: "
            f"{found({'ks_distance': evaluation['goal_figures']['ks_distance']})}; the parameter "
            "max_ks holds those close"
        )
    gap = evaluation["metrics"]["standardized_mean_difference"]
    if gap["verdict"] == "breach":
        yield (
            f"beside the goal, the groups' means are {gap['value']:.2f} standard deviations of the "
            f"scores apart, which reports call a breach of their default limit, {gap['threshold']}"
        )
    if (errors := evaluation["metrics"]["mean_error_difference"])["verdict"] == "breach":
        yield f"beside the goal, the model's errors differ by group: {_errors(evaluation, errors)}"


def _errors(evaluation: Evaluation, gap: Fields) -> str:
    means = {group_name(group["group"]): group["mean_error"] for group in evaluation["groups"]}
    parts = []
    for name in map(group_name, gap["clearest_pair"]):
        error = means[name]["value"] or 0.0
        parts.append(f"{amounts(abs(error))[0]} too {'high' if error > 0 else 'low'} for {name}")
    return f"on average the score is {' and '.join(parts)}"


def _worsening(move: float, changes: Changes) -> float:
    return (move if changes["lower_is_better"] else -move) * LEAST_CHANGE / changes["least_change"]


def _is_sure(change: Fields) -> bool:
    return change["value"] is not None and (change["low"] > 0 or change["high"] < 0)


def _from_to(before: float, after: float) -> str:
    return "from {} to {}".format(*amounts(before, after))


def _performance(cost: FairnessCost, changes: Changes, against: str) -> Iterator[str]:
    figures: Fields = cost
    before, after, paired = figures["plain"], figures["fair"], figures["paired"]
    name = "r2" if paired["deviance_explained"]["value"] is None else "deviance_explained"
    if _is_sure(paired[name]):
        fall = before[name] - after[name]
        if fall > 0 and fall >= min(_FIT_FALL, _FIT_FALL_SHARE * abs(before[name])):
            title = "R²" if after[name] == after["r2"] else "the share of deviance explained"
            yield f"{title} falls from {before[name]:.3f} to {after[name]:.3f} {against}"
        elif -fall >= _FIT_RISE and changes["baseline"] == "plain":
            yield (
                "the plain model fits worse than this one, so the cost of fairness is understated; "
                "it may have stopped too soon, so set a larger n_estimators"
            )
    level = paired["mean_score"]
    if _is_sure(level) and _worsening(level["value"], changes) >= _OVERALL_MOVE:
        means = _from_to(before["mean_score"], after["mean_score"])
        yield f"people are worse off on average {against}: the mean score goes {means}"


def _losers(changes: Changes, against: str) -> Iterator[str]:
    groups: list[tuple[str, Fields]] = [
        (f"for {group_name(each['group'])}", each)
        for each in changes["groups"]
        if _is_sure(each["difference"])
    ]
    segments: list[tuple[str, Fields]] = [(f"where {s['where']}", s) for s in changes["segments"]]
    way = "rises" if changes["lower_is_better"] else "falls"
    for what, entries, least in (
        ("group", groups, _GROUP_MOVE),
        ("segment", segments, _SEGMENT_MOVE),
    ):
        losses = [
            (loss, f"{_from_to(each['before'], each['after'])} {who}")
            for who, each in entries
            if (loss := _worsening(each["after"] - each["before"], changes)) >= least
        ]
        if listed := [text for _, text in sorted(losses, reverse=True)[:_SHOWN]]:
            yield f"a {what} loses much {against}: the mean score {way} {'; '.join(listed)}"
