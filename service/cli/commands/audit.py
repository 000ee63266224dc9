"""`fagtb audit`: the fairness of a file of decisions, with no server."""

import io
import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from service.cli.common import BREACH, check_output, file_argument, grouping, option, tell
from service.cli.probability_flags import area_option, probability_entry, probability_option
from service.cli.reading_flags import reading_flags

if TYPE_CHECKING:
    from fagtb.audit.sections import Audit
    from fagtb.figures import Fields, Report
    from fagtb.tables.options import ReadOptions


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    html = "html"


_DATA, _RULES, _RESULT = "What the file holds", "What to compare", "The result"


@reading_flags
def audit(
    file: Annotated[Path, file_argument("FILE", "A table with a row a decision.")],
    *,
    by: Annotated[
        list[str] | None, option(_DATA, "COLUMN", "A column of groups. Repeatable.")
    ] = None,
    probability: Annotated[list[str] | None, probability_option(_DATA)] = None,
    area: Annotated[str | None, area_option(_DATA)] = None,
    decision: Annotated[str | None, option(_DATA, "COLUMN", "The decisions.")] = None,
    positive_label: Annotated[
        str | None, option(_DATA, "VALUE", "The decision whose rate is compared.")
    ] = None,
    negative_label: Annotated[
        list[str] | None,
        option(_DATA, "VALUE", "A negative decision; by default, all others. Repeatable."),
    ] = None,
    score: Annotated[str | None, option(_DATA, "COLUMN", "The scores: any numbers.")] = None,
    outcome: Annotated[str | None, option(_DATA, "COLUMN", "The true outcomes.")] = None,
    positive_outcome: Annotated[
        str | None, option(_DATA, "VALUE", "The positive outcome, if it is not the label.")
    ] = None,
    regression: Annotated[
        bool,
        option(
            _DATA,
            "",
            "Scores predict an amount. Outcomes that are amounts imply it.",
            "--regression",
        ),
    ] = False,
    exposure: Annotated[
        str | None, option(_DATA, "COLUMN", "Scores are per unit of this, and outcomes are totals.")
    ] = None,
    lower_is_better: Annotated[
        bool, option(_DATA, "", "A low score is favourable, as a price is.", "--lower-is-better")
    ] = False,
    bins: Annotated[
        list[str] | None,
        option(_DATA, "COLUMN:EDGES", "Group a column of numbers, as in age:25,60. Repeatable."),
    ] = None,
    unknown_value: Annotated[
        list[str] | None, option(_DATA, "VALUE", "A group that means unknown. Repeatable.")
    ] = None,
    weight: Annotated[
        str | None, option(_DATA, "COLUMN", "Amounts or survey weights, on any scale.")
    ] = None,
    count: Annotated[
        str | None, option(_DATA, "COLUMN", "How many rows each line stands for.")
    ] = None,
    blank_as_negative: Annotated[
        bool, option(_DATA, "", "Count a blank decision as not selected.", "--blank-as-negative")
    ] = False,
    given: Annotated[
        list[str] | None,
        option(
            _RULES,
            "COLUMN",
            "Also compare within its values, or bands as in ltv:0.8,0.95. Repeatable.",
        ),
    ] = None,
    min_ratio: Annotated[float, option(_RULES, "RATIO", "The least ratio of two rates.")] = 0.8,
    max_gap: Annotated[float, option(_RULES, "GAP", "The largest gap between two rates.")] = 0.1,
    max_score_gap: Annotated[
        float | None, option(_RULES, "GAP", "The largest gap between mean scores, in their units.")
    ] = None,
    min_share: Annotated[
        float, option(_RULES, "SHARE", "Leave out groups with a smaller share, such as 0.02.")
    ] = 0.0,
    reference: Annotated[
        list[str] | None,
        option(_RULES, "VALUE", "The group that impact ratios divide by: a value for each --by."),
    ] = None,
    format: Annotated[
        Format | None,
        typer.Option(help="By default --output's ending, or table.", rich_help_panel=_RESULT),
    ] = None,
    output: Annotated[
        Path | None, option(_RESULT, "FILE", "Write here instead of printing.", "--output", "-o")
    ] = None,
    fail_on_breach: Annotated[
        bool, option(_RESULT, "", "Exit with status 1 on any breach.", "--fail-on-breach")
    ] = False,
    fail_on: Annotated[
        list[str] | None,
        option(_RESULT, "METRIC", "The same, for one metric such as p_rule. Repeatable."),
    ] = None,
    fail_unless_within: Annotated[
        bool,
        option(_RESULT, "", "Also fail on a verdict that is not settled.", "--fail-unless-within"),
    ] = False,
    read_options: "ReadOptions",
) -> None:
    """Audit a file of decisions or scores for bias, by each column and by their intersections.

    Example: fagtb audit hires.csv --decision hired --positive-label yes --by sex --by race
    """
    from fagtb.audit.decisions import DecisionFile, Roles
    from fagtb.audit.layout import GIVEN
    from fagtb.audit.sections import Audit
    from fagtb.errors import InputError, show, show_all
    from fagtb.groups import SensitiveColumn
    from fagtb.metrics.conditional import CONDITIONAL
    from fagtb.metrics.disparities import AUDITED
    from fagtb.metrics.options import ReportOptions

    known = [*AUDITED, *(GIVEN + name for name in CONDITIONAL)]
    for name in fail_on or ():
        if name not in known:
            raise InputError(f"metric {show(name)} is not one of {show_all(known, len(known))}")
    ending = output.suffix[1:].lower() if output else ""
    format = format or Format.__members__.get(ending, Format.table)
    if format is Format.json and by and probability:
        raise InputError("JSON holds one report, so give either --by or --probability")
    if output:
        check_output(output, "--output", file)
    options = ReportOptions(
        min_ratio,
        max_gap,
        reference or None,
        min_share,
        max_score_gap,
        blank_as_negative,
        lower_is_better=lower_is_better,
    )
    roles = Roles(
        grouping(by or (), bins or ()),
        decision,
        positive_label,
        negative_label or (),
        score,
        outcome,
        positive_outcome,
        unknown_value or (),
        weight,
        count,
        [SensitiveColumn.from_given(entry) for entry in given or ()],
        probability_entry(probability or (), area),
        exposure,
        regression,
        lower_is_better,
    )
    decisions = DecisionFile(file, roles, read_options)
    named = {
        "Decision": decision,
        "Score": score,
        "Outcome": outcome,
        "Weight": weight,
        "Count": count,
        "Exposure": exposure,
        "Area": area,
    }
    facts = {f"{role} column": column for role, column in named.items() if column}
    if unknown_value:
        facts["Counted as unknown"] = ", ".join(unknown_value)
    subject = typer.format_filename(file, shorten=True)
    result = Audit(subject, options, decisions.sections(options), facts, decisions.warnings)

    for name in fail_on or ():
        if name not in _metrics(result.sections[0].report):
            needs = "--given" if name.startswith(GIVEN) else "--regression"
            raise InputError(f"this audit has no {name} to fail on; that needs {needs}")
    for warning in result.warnings:
        tell(f"Warning: {warning}")
    _write(result, format, output)
    watch_all = fail_on_breach or (fail_unless_within and not fail_on)
    failing = {"breach", "inconclusive", "undefined"} if fail_unless_within else {"breach"}
    if failing & _verdicts(result, fail_on or [], watch_all):
        raise typer.Exit(BREACH)


def _metrics(report: "Report") -> "Fields":
    from fagtb.audit.layout import GIVEN

    within: Fields = report.get("conditional", {})
    return {**report["metrics"], **{GIVEN + name: each for name, each in within.items()}}


def _verdicts(result: "Audit", named: list[str], watch_all: bool) -> set[str]:
    """Those of the watched metrics. Any but `within` is told, so that no pass is by accident."""
    from fagtb.audit.layout import findings

    verdicts = set()
    for section in result.sections:
        metrics = _metrics(section.report)
        shown = [finding.metric for finding in findings(section.report)] if watch_all else []
        for name in dict.fromkeys([*shown, *named]):
            verdict = metrics[name]["verdict"]
            verdicts.add(verdict)
            if verdict != "within":
                lead = "Breach of" if verdict == "breach" else f"Not settled ({verdict}):"
                tell(f"{lead} {name} by {section.title}: {metrics[name]['summary']}")
    return verdicts


def _write(result: "Audit", format: Format, output: Path | None) -> None:
    from rich.console import Console

    from fagtb.audit.render import audit_csv, audit_html
    from service.cli.report_tables import report_tables

    if format is Format.table:
        buffer = io.StringIO()
        console = Console(file=buffer, width=100) if output else Console()
        for section in result.sections:
            console.print(report_tables(section.report))
        text = buffer.getvalue()
    elif format is Format.json:
        text = json.dumps({"model": None, **result.sections[-1].report}, indent=2) + "\n"
    else:
        text = audit_csv(result) if format is Format.csv else audit_html(result)
    if output:
        output.write_bytes(text.encode())
        tell(f"Wrote {output}")
    else:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
