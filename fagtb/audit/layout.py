"""A report as tables of text, for a page or a terminal to draw."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fagtb.errors import show_all
from fagtb.figures import Conditional, Fields, Report
from fagtb.metrics.conditional import CONDITIONAL
from fagtb.metrics.counts import group_name
from fagtb.metrics.disparities import AUDITED
from fagtb.metrics.wording import TITLES, describe_set_aside, formatter, stratum_name

NO_VALUE = "–"
# A figure within strata is named by this and the overall figure's name.
GIVEN = "conditional."

_MOST_NAMED = 30
_MOST_STRATA = 50
_WORST_FIRST = ("breach", "inconclusive", "within", "undefined")
_HEADERS = TITLES | {
    "rows": "rows",
    "decided": "decided",
    "selected": "selected",
    "information": "information",
    "labeled": "outcomes",
    "scored": "scored",
    "shortfall": "shortfall",
    "p_value": "p-value",
}


class Entry(NamedTuple):
    text: str
    interval: str = ""
    note: str = ""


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
    """The disparities, less those that need decisions, outcomes or scores where there are none.

    A figure within strata follows the overall one.
    """
    needs = dict.fromkeys(("mean_score", "standardized_mean", "scoring_rate"), report["scored"])
    needs |= {"selection_rate": report["decided"], "mean_error": report["labeled"]}
    checked = 0 if "task" in report else report["labeled"]
    metrics: Fields = report["metrics"]
    within: Fields = report.get("conditional", {})
    listed = []
    for name, disparity in AUDITED.items():
        if name in metrics and (
            metrics[name]["value"] is not None
            or needs.get(disparity.rate, checked)
            or (name == "p_rule" and not report["scored"])
        ):
            title = _capital(TITLES[name])
            listed.append(_finding(name, title, metrics[name]))
            if name in within:
                given = f"{title} given {' × '.join(within['given'])}"
                listed.append(_finding(name, given, within[name])._replace(metric=GIVEN + name))
    return listed


def worst_first(listed: Sequence[Finding]) -> list[Finding]:
    return sorted(listed, key=lambda finding: _WORST_FIRST.index(finding.verdict))


def group_tables(report: Report) -> dict[str, GroupTable]:
    """Each table of the groups' figures that the report has data for."""
    groups = report["groups"]
    # The rate's denominator needs a column only where it is not the rows.
    counted = ("rows", "decided") if report["decided"] != report["rows"] else ("rows",)
    tested = () if "probabilities" in report else ("p_value",)
    is_regression = "task" in report
    outcomes = "labeled", "mean_outcome", "mean_error"
    mean_score = () if is_regression else ("mean_score",)
    contents = {
        "selection": (
            "Selection",
            report["decided"],
            (*counted, "selected", "selection_rate", "impact_ratio", "shortfall", *tested),
        ),
        "errors": (
            "Errors",
            report["decided"] and report["labeled"],
            ("labeled", "fpr", "fnr", "precision", "accuracy"),
        ),
        "means": (
            "Means",
            is_regression,
            ("rows", "mean_score", "impact_ratio", *(outcomes if report["labeled"] else ())),
        ),
        "scores": (
            "Scores",
            report["scored"] and (not is_regression or "median_score" in report),
            ("scored", *mean_score, "scoring_rate", "scoring_impact_ratio"),
        ),
        "estimation": (
            "Probabilities",
            "probabilities" in report,
            ("information", *(("weighted_selection_rate",) if report["decided"] else ())),
        ),
    }
    return {
        name: _table(title, groups, [figure for figure in figures if figure in groups[0]])
        for name, (title, has_data, figures) in contents.items()
        if has_data and groups
    }


def strata_table(report: Report) -> GroupTable | None:
    """The largest strata, and any other that is in breach."""
    if "conditional" not in report:
        return None
    figures = report["conditional"]
    names = CONDITIONAL[:2] if report["decided"] else CONDITIONAL[2:]
    strata: Sequence[Fields] = figures["strata"]
    ranked = sorted(range(len(strata)), key=lambda at: -strata[at]["rows"])[:_MOST_STRATA]
    rows = [
        (stratum_name(stratum["stratum"]), _stratum_entries(stratum, names))
        for at, stratum in enumerate(strata)
        if at in ranked or any(stratum[name]["verdict"] == "breach" for name in names)
    ]
    notes = [describe_single_group(figures)] if figures["single_group"]["count"] else []
    if unshown := figures["strata_count"] - len(rows):
        notes.append(f"{unshown:,} smaller strata are pooled, but not shown.")
    headers = ["Rows", "Lowest", "Highest", *(_capital(TITLES[name]) for name in names)]
    return GroupTable(f"Given {' × '.join(figures['given'])}", headers, rows, notes)


def describe_single_group(figures: Conditional) -> str:
    alone = figures["single_group"]
    more = alone["count"] - len(named := alone["strata"][:_MOST_NAMED])
    return (
        f"Only one group is in {alone['count']:,} of the {figures['strata_count']:,} strata, so "
        f"their {count(alone['rows'])} rows are compared with none: "
        + show_all(map(stratum_name, named), _MOST_NAMED)
        + (f" and {more:,} more." if more else ".")
    )


def assumptions(report: Report) -> list[str]:
    """What a reader must know of figures that are estimated from probabilities."""
    if "probabilities" not in report:
        return []
    areas = report["probabilities"]["areas"]
    within = f" within {areas:,} areas" if areas else ""
    lead = f"Groups are known only as probabilities. Their figures are linear estimates{within}"
    return [f"{lead}, which assume:", *report["probabilities"]["assumes"]]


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
    if report.get("lower_is_better"):
        parts.append("lower scores are better")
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
    if figure == "information":
        return Entry(f"{value:.0%}")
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


def _finding(name: str, title: str, metric: Fields) -> Finding:
    return Finding(name, title, entry(name, metric), metric["verdict"], metric["summary"] or "")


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


def _stratum_entries(stratum: Fields, names: Sequence[str]) -> list[Entry]:
    rate = AUDITED[names[0]].rate
    known = [group for group in stratum["groups"] if group[rate]["value"] is not None]
    known.sort(key=lambda group: group[rate]["value"])
    ends = [
        Entry(
            entry(rate, group[rate]).text, group_name(group["group"]), f"of {count(group['rows'])}"
        )
        for group in ((known[0], known[-1]) if len(known) > 1 else ())
    ]
    judged = (entry(name, stratum[name])._replace(note=stratum[name]["verdict"]) for name in names)
    return [Entry(count(stratum["rows"])), *(ends or [Entry(NO_VALUE)] * 2), *judged]


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _group_entry(figure: str, group: Fields) -> Entry:
    shown, among = entry(figure, group[figure]), group.get("denominators", {}).get(figure)
    if not among or figure == "selection_rate" or shown.text == NO_VALUE:
        return shown
    return shown._replace(note=f"of {count(among)}")


def _capital(text: str) -> str:
    return text if text.startswith("p-") else text[:1].upper() + text[1:]
