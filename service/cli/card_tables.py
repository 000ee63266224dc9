"""A model's card for the terminal."""

from collections.abc import Iterator
from typing import cast

from rich.console import RenderableType
from rich.table import Table

from fagtb.figures import Fields, Report
from fagtb.metrics.counts import group_name
from fagtb.metrics.wording import amounts
from fagtb.model.card import Card, Changes, Evaluation, FairnessCost
from fagtb.training.concerns import baseline_name
from fagtb.training.goal_wording import MEASURES, TITLES
from service.cli.report_tables import figure_table, plain_text, report_tables

_INPUTS_SHOWN, _DRIVERS_SHOWN = 10, 5
_AMOUNTS = ("rmse", "mae", "deviance", "mean_score", "mean_error")


def card_tables(card: Card) -> Iterator[RenderableType]:
    """The card of a model that has just been trained."""
    evaluation, cost, changes = card["evaluation"], card["fairness_cost"], card["changes"]
    yield report_tables(
        cast("Report", evaluation), f"Held-out rows by {' × '.join(evaluation['by'])}"
    )
    yield from (_inputs(card), "")
    if (threshold := card["threshold"]) is not None:
        yield from (_cut_offs(evaluation, threshold), "")
    if cost and changes:
        yield from (_cost(cost, changes), "", *_changes(changes), "")
    else:
        yield from (_performance(evaluation), "")
    if status := evaluation["goal_status"]:
        yield plain_text(f"Goal status: {status}", "bold")
    yield plain_text(evaluation["goal_summary"])


def _inputs(card: Card) -> Table:
    proxies = {proxy["column"]: proxy for proxy in card["proxies"]}
    fit = "Deviance explained" if card.get("task") == "regression" else "Accuracy"
    table = figure_table("Input", f"{fit} lost if shuffled", "Link to the groups")
    strong = [name for name, proxy in proxies.items() if proxy["level"] in ("strong", "moderate")]
    for rank, entry in enumerate(card["importance"]):
        if rank < _INPUTS_SHOWN or entry["column"] in strong[:_INPUTS_SHOWN]:
            proxy = proxies[entry["column"]]
            link = f"{proxy['level']} {proxy['strength']:.2f}"
            table.add_row(plain_text(entry["column"]), f"{entry['importance']:.1%}", link)
    return table


def _cut_offs(evaluation: Evaluation, threshold: float) -> Table:
    table = figure_table("Cut-off", "Selected", "p-rule", "Precision", "Goal")
    for entry in evaluation["by_cut_off"]:
        table.add_row(
            f"{entry['threshold']:.3f}" + " (own)" * (entry["threshold"] == threshold),
            f"{entry['selection_rate']:.0%}",
            _interval(entry["p_rule"]),
            _interval(entry["precision"]),
            entry["goal_status"],
        )
    return table


def _performance(evaluation: Evaluation) -> Table:
    table = figure_table("Performance", "This model")
    for name, figure in (evaluation.get("goal_figures", {}) | evaluation["performance"]).items():
        if figure["value"] is not None:
            table.add_row((TITLES | MEASURES)[name], _interval(figure, "", name))
    return table


def _cost(cost: FairnessCost, changes: Changes) -> Table:
    is_plain = changes["baseline"] == "plain"
    headers = ("What fairness cost", "Plain model") if is_plain else ("Measure", "Baseline")
    table = figure_table(*headers, "This model", "Difference")
    for name, title in ({"accuracy": ""} | TITLES | MEASURES).items():
        values = cost["plain"].get(name), cost["fair"].get(name)
        if values != (None, None):
            change = cost["paired"].get(name, {"value": cost["difference"][name]})
            table.add_row(
                title,
                *(_interval({"value": v}, "", name) for v in values),
                _interval(change, "+", name),
            )
    return table


def _changes(changes: Changes) -> Iterator[RenderableType]:
    yield plain_text(f"Who gains and loses, against {baseline_name(changes)}", "bold underline")
    least = changes.get("least_change")
    first, moves = "Selected among", ("Gained", "Lost")
    if least is not None:
        first, moves = "Mean score among", ("Lower", "Higher")
        moves = moves if changes["lower_is_better"] else moves[::-1]
    table = figure_table(first, "Rows", "Before", "After", *moves)

    def add(name: str, entry: Fields, *counts: int) -> None:
        pair = entry["before"], entry["after"]
        rates = [f"{rate:.0%}" for rate in pair] if least is None else amounts(*pair)
        table.add_row(plain_text(name), f"{entry['rows']:,}", *rates, *(f"{n:,}" for n in counts))

    for group in changes["groups"]:
        add(group_name(group["group"]), group, group["gained"], group["lost"])
    table.add_section()
    for segment in changes["segments"]:
        add(segment["where"], segment)
    yield table
    if drivers := changes["drivers"][:_DRIVERS_SHOWN]:
        shares = ", ".join(f"{driver['input']} {driver['share']:.0%}" for driver in drivers)
        yield plain_text(f"The change in scores comes from: {shares}.")
    differ = "decisions differ" if least is None else f"scores move by over {amounts(least)[0]}"
    yield plain_text(
        f"{changes['changed_decisions']:.1%} of {differ}. How closely the change follows "
        f"what the inputs reveal of the groups, from 0 to 1: {changes['group_reliance']:.2f}."
    )


def _interval(figure: Fields, sign: str = "", name: str = "") -> str:
    """A regression's amounts may be of any size."""
    small = 0.1 if name in _AMOUNTS else 0.0
    if figure["value"] is None:
        return "undefined"
    numbers = [figure[key] for key in ("value", "low", "high") if key in figure]
    form = ",.3f" if max(map(abs, numbers)) >= small else ".3g"
    value, *ends = (f"{number:{sign}{form}}" for number in numbers)
    return f"{value} ({' to '.join(ends)})" if ends else value
