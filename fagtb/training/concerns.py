"""What a model's figures should make its reader ask about, in words.

Each concern needs a large effect that chance does not explain, so a cheap mend raises none.
"""

from collections.abc import Iterator

from scipy.special import logit

from fagtb.errors import show_all
from fagtb.figures import Estimate, Fields
from fagtb.metrics.counts import group_name
from fagtb.model.card import Changes, Evaluation, FairnessCost, Goal
from fagtb.training import regression_concerns
from fagtb.training.goal_wording import TITLES

FAR_FEWER = "selects far fewer"

# Falls in a rate: in points, or to this share of what it was.
_GROUP_FALL, _SEGMENT_FALL, _FEWER = 0.1, 0.25, 0.75
_AUC_FALL, _PRECISION_FALL, _MORE_ERRORS, _LEAST_FALL = 0.03, 0.05, 1.5, 0.01
_RELIANCE, _MANY_CHANGED, _MAIN_DRIVER = 0.6, 0.15, 0.1
# Cut-offs that a user might move to, in log-odds of the selection rate; and a wide miss there.
_NEARBY, _WIDE_MISS = 2.5, 0.15
_SHOWN, _MOST_DRIVERS = 3, 5


def baseline_name(changes: Changes) -> str:
    baseline = changes["baseline"]
    if isinstance(baseline, int):
        return f"version {baseline}"
    return "the plain model" if baseline == "plain" else baseline


def shortfall(evaluation: Evaluation, goal: Goal | None) -> list[str]:
    status = evaluation["goal_status"]
    has_met = status in ("confirmed", "met") and not evaluation["unchecked_groups"]
    return [evaluation["goal_summary"]] if status == "trivial" or (goal and not has_met) else []


def comparison_concerns(cost: FairnessCost, changes: Changes) -> list[str]:
    against = f"against {baseline_name(changes)}"
    if "least_change" in changes:
        harms = regression_concerns.harms(cost, changes, against)
        is_large = regression_concerns.moves_a_group(changes)
    else:
        harms = [
            *_levelling_down(cost, changes),
            *_performance(cost, against),
            *_losers(changes, against),
        ]
        is_large = changes["changed_decisions"] >= _MANY_CHANGED
    # Any mend that is blind to the groups works through what inputs reveal; size makes it matter.
    if not (harms or is_large) or changes["group_reliance"] < _RELIANCE:
        return harms
    drivers = changes["drivers"]
    main = drivers[:1] + [
        each for each in drivers[1:_MOST_DRIVERS] if each["share"] >= _MAIN_DRIVER
    ]
    names, share = show_all(each["input"] for each in main), sum(each["share"] for each in main)
    proxy = (
        f"the change {against} rests on proxies: it follows what the inputs reveal of the groups "
        f"(group_reliance {changes['group_reliance']:.2f}), and {share:.0%} of it is from {names}"
    )
    return [*harms, proxy]


def goal_concerns(evaluation: Evaluation, goal: Goal | None) -> list[str]:
    """What a goal that holds leaves unequal."""
    if goal is None or evaluation["goal_status"] not in ("confirmed", "met", "near"):
        return []
    if "label_deviation" in evaluation:
        return list(regression_concerns.left_unequal(evaluation, goal))
    own = evaluation["performance"]["selection_rate"]["value"]

    def surely_misses_by(figure: Fields) -> float:
        if "min_ratio" in goal:
            return float(goal["min_ratio"] - figure["high"])
        return float(figure["low"] - goal["max_gap"])

    misses = [
        (distance, entry["selection_rate"], TITLES[name], figure["value"])
        for entry in evaluation["by_cut_off"]
        if (distance := abs(logit(entry["selection_rate"]) - logit(own))) <= _NEARBY
        for name, figure in entry["goal_figures"].items()
        if figure["value"] is not None and surely_misses_by(figure) >= _WIDE_MISS
    ]
    if not misses:
        return []
    _, share, title, value = min(misses)
    return [
        f"the goal holds only near this cut-off, which selects {own:.0%}: selecting {share:.0%} "
        f"gives a {title} of {value:.2f}; train again before moving the cut-off"
    ]


def _surely_fell(change: Estimate, by: float = 0.0) -> bool:
    figure: Fields = change
    return figure["value"] is not None and figure["value"] <= -by and figure["high"] < 0


def _levelling_down(cost: FairnessCost, changes: Changes) -> Iterator[str]:
    before, after = cost["plain"]["selection_rate"] or 0, cost["fair"]["selection_rate"] or 0
    if _surely_fell(cost["paired"]["selection_rate"], (1 - _FEWER) * before):
        is_plain = changes["baseline"] == "plain"
        yield (
            "levelling down: "
            * is_plain
            + f"the model {FAR_FEWER} people than {baseline_name(changes)}, {after:.1%} against "
            f"{before:.1%}" + '; the parameter selection_rate="plain" holds that share' * is_plain
        )


def _performance(cost: FairnessCost, against: str) -> Iterator[str]:
    figures: Fields = cost
    before, after = figures["plain"], figures["fair"]
    if _surely_fell(cost["paired"]["auc"], _AUC_FALL):
        yield f"AUC falls from {before['auc']:.2f} to {after['auc']:.2f} {against}"
    if _surely_fell(cost["paired"]["precision"], _LEAST_FALL):
        old, new = 1 - before["precision"], 1 - after["precision"]
        if new - old >= _PRECISION_FALL or new >= _MORE_ERRORS * old:
            yield (
                f"precision falls {against}: the share of those selected whose outcome is "
                f"negative rises from {old:.1%} to {new:.1%}"
            )


def _losers(changes: Changes, against: str) -> Iterator[str]:
    groups = [
        (group_name(entry["group"]), entry["before"], entry["after"])
        for entry in changes["groups"]
        if _surely_fell(entry["difference"], _LEAST_FALL)
        and entry["after"] <= max(entry["before"] - _GROUP_FALL, _FEWER * entry["before"])
    ]
    segments = [
        (entry["where"], entry["before"], entry["after"])
        for entry in changes["segments"]
        if entry["after"] <= entry["before"] - _SEGMENT_FALL
    ]
    for what, word, falls in (("group", "for", groups), ("segment", "where", segments)):
        falls.sort(key=lambda fall: fall[2] - fall[1])
        listed = [f"from {old:.0%} to {new:.0%} {word} {who}" for who, old, new in falls[:_SHOWN]]
        if listed:
            yield f"a {what} loses much {against}: selection falls {'; '.join(listed)}"
