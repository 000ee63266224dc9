"""A fairness report for the terminal."""

from collections.abc import Iterator, Mapping
from typing import cast

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from fagtb.audit import layout
from fagtb.figures import Fields, Report

_VERDICT_STYLES = {
    "breach": "bold red",
    "within": "green",
    "inconclusive": "yellow",
    "undefined": "dim",
}


def report_tables(report: Report, title: str | None = None) -> RenderableType:
    """The figures of every group, then each disparity with its verdict."""
    return Group(*_parts(report, title or f"By {' × '.join(report['by'])}"))


def comparison_table(reports: Mapping[str, Report]) -> Table:
    """Accuracy and the disparities of several reports side by side, under their names."""
    table = figure_table("", *reports)
    accuracies = (
        layout.entry("accuracy", each["metrics"]["accuracy"]) for each in reports.values()
    )
    table.add_row("Accuracy", *map(_entry, accuracies))
    titles = {f.metric: f.title for report in reports.values() for f in layout.findings(report)}
    for name, title in titles.items():
        metrics = (cast("Fields", report["metrics"])[name] for report in reports.values())
        cells = (_entry(layout.entry(name, m)) + " " + _verdict(m["verdict"]) for m in metrics)
        table.add_row(title, *cells)
    return table


def plain_text(text: str, style: str = "") -> Text:
    """Users' text, with neither markup nor a terminal's control codes."""
    shown = (char if char.isprintable() else repr(char)[1:-1] for char in text)
    return Text("".join(shown), style)


def _parts(report: Report, title: str) -> Iterator[RenderableType]:
    yield plain_text(title, "bold underline")
    yield plain_text(layout.overview(report))
    yield from (plain_text(line, "yellow") for line in layout.assumptions(report))
    for content in filter(
        None, [*layout.group_tables(report).values(), layout.strata_table(report)]
    ):
        table = figure_table(content.title, *content.headers)
        for place, column in enumerate(table.columns[1:]):
            # Headers wrap before group names do.
            cells = (part for _, entries in content.rows for part in entries[place])
            column.max_width = min(max(map(len, [*cells, *str(column.header).split()])), 30)
        for name, entries in content.rows:
            table.add_row(plain_text(name), *(_entry(entry, "\n") for entry in entries))
        yield from ("", table)
        yield from (plain_text(f"{layout.NO_VALUE} {note}", "dim") for note in content.notes)

    table = figure_table("Disparity", "Value")
    table.add_column("Verdict", no_wrap=True)
    table.add_column("Finding", overflow="fold", ratio=1)
    for finding in layout.findings(report):
        value, verdict = _entry(finding.entry, "\n"), _verdict(finding.verdict)
        table.add_row(finding.title, value, verdict, plain_text(finding.summary))
    table.expand, table.columns[0].max_width = True, 16
    yield from ("", table, "")


def figure_table(first: str, *figures: str) -> Table:
    """An empty table with a column of names and columns of figures."""
    table = Table(box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False, show_edge=False)
    table.add_column(first, overflow="fold")
    for header in figures:
        table.add_column(plain_text(header), justify="right", overflow="fold")
    return table


def _entry(entry: layout.Entry, gap: str = " ") -> Text:
    return Text(gap).join(
        [Text(entry.text), *(plain_text(part, "dim") for part in entry[1:] if part)]
    )


def _verdict(verdict: str) -> Text:
    return Text.assemble((verdict, _VERDICT_STYLES[verdict]))
