"""A report as tables of text, for a page or a terminal to draw."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fagtb.figures import DisparityName, Fields, Report
from fagtb.metrics.counts import group_name
from fagtb.metrics.disparities import DISPARITIES
from fagtb.metrics.wording import TITLES, formatter

NO_VALUE = "–"

_HEADERS = TITLES | {
    "rows": "rows",
    "selected": "selected",
    "labeled": "outcomes",
    "scored": "scored",
    "shortfall": "shortfall",
    "p_value": "p-value",
}


class Entry(NamedTuple):
    text: str
    interval: str = ""


class GroupTable(NamedTuple):
    """`notes` explain the entries that have no value."""

    title: str
    headers: list[str]
    rows: list[tuple[str, list[Entry]]]
    notes: list[str]


class Finding(NamedTuple):
    metric: DisparityName
    title: str
    entry: Entry
    verdict: str
    summary: str


def findings(report: Report) -> list[Finding]:
    """The disparities, less those that need decisions, outcomes or scores where there are none."""
    needs = {"selection_rate": report["decided"], "mean_score": report["scored"]}
    return [
        Finding(name, _capital(TITLES[name]), entry(name, m), m["verdict"], m["summary"] or "")
        for name, disparity in DISPARITIES.items()
        if (m := report["metrics"][name])["value"] is not None
        or needs.get(disparity.rate, report["labeled"])
        or (name == "p_rule" and not report["scored"])
    ]


def group_tables(report: Report) -> dict[str, GroupTable]:
    """The tables "selection", "errors" and "scores", where the report has data for them."""
    contents = {
        "selection": (
            "Selection",
            report["decided"],
            ("rows", "selected", "selection_rate", "impact_ratio", "shortfall", "p_value"),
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
    groups = report["groups"]
    return {
        name: _table(title, groups, [figure for figure in figures if figure in groups[0]])
        for name, (title, has_data, figures) in contents.items()
        if has_data and groups
    }


def overview(report: Report) -> str:
    """What the report counted, in a line."""
    parts = [f"{count(report['rows'])} rows", f"{count(report['unknown_group'])} of unknown group"]
    if report["labeled"]:
        parts.append(f"{count(report['labeled'])} with an outcome")
    if (accuracy := report["metrics"]["accuracy"]["value"]) is not None:
        parts.append(f"accuracy {accuracy:.2%}")
    if (median := report.get("median_score")) is not None:
        parts.append(f"median score {formatter('mean_score')(median)}")
    if report["reference"]:
        parts.append(f"impact ratios against {group_name(report['reference'])}")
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
        rows.append((name, [entry(figure, group[figure]) for figure in figures]))
        estimates = (group[figure] for figure in figures if isinstance(group[figure], dict))
        for reason in dict.fromkeys(each["reason"] for each in estimates if "reason" in each):
            lacking.setdefault(reason, []).append(name)
    notes = [
        f"{_capital(reason)}{'' if len(names) == len(groups) else ': ' + ', '.join(names)}."
        for reason, names in lacking.items()
    ]
    return GroupTable(title, [_capital(_HEADERS[figure]) for figure in figures], rows, notes)


def _capital(text: str) -> str:
    return text if text.startswith("p-") else text[:1].upper() + text[1:]
