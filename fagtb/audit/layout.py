"""A report as tables of text, for a page or a terminal to draw."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fagtb.figures import Fields, Report
from fagtb.metrics.counts import group_name
from fagtb.metrics.disparities import AUDITED
from fagtb.metrics.wording import TITLES, describe_set_aside, formatter

NO_VALUE = "–"

_MOST_NAMED = 30
_WORST_FIRST = ("breach", "inconclusive", "within", "undefined")
_HEADERS = TITLES | {
    "rows": "rows",
    "decided": "decided",
    "selected": "selected",
    "labeled": "outcomes",
    "scored": "scored",
    "shortfall": "shortfall",
    "p_value": "p-value",
}


class Entry(NamedTuple):
    text: str
    interval: str = ""
    denominator: str = ""


class GroupTable(NamedTuple):
    """`notes` explain the entries that have no value."""

    title: str
    headers: list[str]
    rows: list[tuple[str, list[Entry]]]
    notes: list[str]


class Finding(NamedTuple):
    metric: str
    title: str
    entry: Entry
    verdict: str
    summary: str


def findings(report: Report) -> list[Finding]:
    """The disparities, less those that need decisions, outcomes or scores where there are none."""
    needs = dict.fromkeys(("mean_score", "scoring_rate"), report["scored"])
    needs["selection_rate"] = report["decided"]
    metrics: Fields = report["metrics"]
    return [
        Finding(name, _capital(TITLES[name]), entry(name, m), m["verdict"], m["summary"] or "")
        for name, disparity in AUDITED.items()
        if (m := metrics.get(name))
        if m["value"] is not None
        or needs.get(disparity.rate, report["labeled"])
        or (name == "p_rule" and not report["scored"])
    ]


def worst_first(listed: Sequence[Finding]) -> list[Finding]:
    return sorted(listed, key=lambda finding: _WORST_FIRST.index(finding.verdict))


def group_tables(report: Report) -> dict[str, GroupTable]:
    """The tables "selection", "errors" and "scores", where the report has data for them."""
    groups = report["groups"]
    # The rate's denominator needs a column only where it is not the rows.
    counted = ("rows", "decided") if report["decided"] != report["rows"] else ("rows",)
    contents = {
        "selection": (
            "Selection",
            report["decided"],
            (*counted, "selected", "selection_rate", "impact_ratio", "shortfall", "p_value"),
        ),
        "errors": (
            "Errors",
            report["decided"] and report["labeled"],
            ("labeled", "fpr", "fnr", "precision", "accuracy"),
        ),
        "scores": (
            "Scores",
            report["scored"],
            ("scored", "mean_score", "scoring_rate", "scoring_impact_ratio"),
        ),
    }
    return {
        name: _table(title, groups, [figure for figure in figures if figure in groups[0]])
        for name, (title, has_data, figures) in contents.items()
        if has_data and groups
    }


def overview(report: Report) -> str:
    """What the report counted, in a line."""
    parts = [f"{count(report['rows'])} rows", f"{count(report['unknown_group'])} of unknown group"]
    if 0 < report["decided"] < report["rows"]:
        parts.append(f"{count(report['rows'] - report['decided'])} without a decision")
    if report["labeled"]:
        parts.append(f"{count(report['labeled'])} with an outcome")
    if (accuracy := report["metrics"]["accuracy"]["value"]) is not None:
        parts.append(f"accuracy {accuracy:.2%}")
    if (median := report.get("median_score")) is not None:
        parts.append(f"median score {formatter('mean_score')(median)}")
    if report["reference"]:
        parts.append(f"impact ratios against {group_name(report['reference'])}")
    if "set_aside" in report:
        parts.append(describe_set_aside(report["set_aside"]))
    return "; ".join(parts) + "."


def entry(figure: str, value: Any) -> Entry:
    if value is None or (isinstance(value, dict) and value["value"] is None):
        return Entry(NO_VALUE)
    if figure == "p_value":
        return Entry("<0.001" if value < 0.001 else f"{value:.3f}")
    if not isinstance(value, dict):
        return Entry(f"{value:,.1f}" if figure == "shortfall" else count(value))
    write = formatter(figure)
    text, low, high = (write(value[part]) for part in ("value", "low", "high"))
    if text.endswith("%"):
        text, low = f"{value['value']:.2%}", low.removesuffix("%")
    if value["low"] == value["high"]:
        return Entry(text)
    return Entry(text, f"{low} to {high}" if value["low"] < 0 else f"{low}–{high}")


def count(rows: float) -> str:
    return f"{rows:,}" if isinstance(rows, int) else f"{rows:,.2f}"


def _table(title: str, groups: Sequence[Fields], figures: Sequence[str]) -> GroupTable:
    rows = []
    lacking: dict[str, list[str]] = {}
    for group in groups:
        name = group_name(group["group"])
        rows.append((name, [_group_entry(figure, group) for figure in figures]))
        estimates = (group[figure] for figure in figures if isinstance(group[figure], dict))
        for reason in dict.fromkeys(each["reason"] for each in estimates if "reason" in each):
            lacking.setdefault(reason, []).append(name)
    notes = [
        f"{_capital(reason)}{'' if len(names) == len(groups) else ': ' + _some(names)}."
        for reason, names in lacking.items()
    ]
    return GroupTable(title, [_capital(_HEADERS[figure]) for figure in figures], rows, notes)


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _group_entry(figure: str, group: Fields) -> Entry:
    shown, among = entry(figure, group[figure]), group.get("denominators", {}).get(figure)
    if not among or figure == "selection_rate" or shown.text == NO_VALUE:
        return shown
    return shown._replace(denominator=f"of {count(among)}")


def _capital(text: str) -> str:
    return text if text.startswith("p-") else text[:1].upper() + text[1:]
