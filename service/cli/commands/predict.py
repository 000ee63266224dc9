"""`fagtb predict`: decisions for a file's rows from a trained model, with no server."""

import sys
from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from service.cli.common import BREACH, check_output, file_argument, progress_bar, tell
from service.cli.reading_flags import reading_flags

if TYPE_CHECKING:
    from fagtb.figures import Fields, Report
    from fagtb.scoring.files import ScoredFile
    from fagtb.tables.options import ReadOptions

_ROWS_SHOWN = 10
_FILE_FORMATS: dict[str, Literal["csv", "parquet", "jsonl"]] = {
    ".csv": "csv",
    ".parquet": "parquet",
    ".jsonl": "jsonl",
}


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


@reading_flags
def predict(
    model: Annotated[Path, file_argument("MODEL", "A .fagtb model file.")],
    file: Annotated[Path, file_argument("FILE", "A table that has the model's inputs.")],
    *,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the rows to a .csv, .parquet or .jsonl file.",
        ),
    ] = None,
    format: Annotated[
        Format, typer.Option(help="What to print. A table shows only the first rows.")
    ] = Format.table,
    explain: Annotated[
        bool,
        typer.Option("--explain", help="Add contributions, and reasons for adverse decisions."),
    ] = False,
    fail_on_breach: Annotated[
        bool,
        typer.Option(
            "--fail-on-breach", help="Exit with status 1 if these decisions clearly miss the goal."
        ),
    ] = False,
    read_options: "ReadOptions",
) -> None:
    """Add a decision and a score to each row of a file, and report fairness if it has the groups.

    Example: fagtb predict model.fagtb applicants.csv --output decisions.csv
    """
    from fagtb.model.archive import read_model
    from fagtb.scoring.files import ScoredFile
    from fagtb.tables.writer import table_chunks, write_table
    from fagtb.training.goal_wording import breach_summary

    if output:
        check_output(output, "--output", model, file)
        if output.suffix.lower() not in _FILE_FORMATS:
            raise typer.BadParameter(
                "it must end in .csv, .parquet or .jsonl", param_hint="--output"
            )
        if format is Format.csv:
            raise typer.BadParameter(
                "csv prints the rows, which --output takes", param_hint="--format"
            )
    saved = read_model(model)
    scored = ScoredFile(saved, file, read_options, explain)
    if fail_on_breach and not scored.has_groups:
        cause = "the file has none of the model's sensitive columns"
        if saved.card is None:
            cause = "the model has no card to name its groups; run `fagtb audit` on its decisions"
        raise typer.BadParameter(cause, param_hint="--fail-on-breach")

    first_rows: list[dict[str, Any]] = []
    with progress_bar("Scoring") as progress:
        batches = _watched(scored, first_rows, progress)
        if output:
            write_table(batches, scored.schema, output, _FILE_FORMATS[output.suffix.lower()])
        if format is Format.table:
            for _ in batches:
                pass
        else:
            chunks = (
                table_chunks(batches, scored.schema, "csv")
                if format is Format.csv
                else _json(batches, scored, not output)
            )
            sys.stdout.buffer.writelines(chunks)
            sys.stdout.flush()

    report = scored.fairness()
    if format is Format.table:
        _print_tables(first_rows, scored.rows, report, explain)
    for warning in scored.warnings:
        tell(f"Warning: {warning}")
    if output:
        tell(f"Wrote {scored.rows:,} rows to {output}")
    elif format is Format.table and scored.rows > _ROWS_SHOWN:
        tell("To get every row, add --output FILE or --format csv.")
    if fail_on_breach and report and saved.card and (breach := breach_summary(report, saved.card)):
        tell(f"Breach: {breach}")
        raise typer.Exit(BREACH)


def _watched(
    scored: "ScoredFile", first_rows: list[dict[str, Any]], progress: Callable[[float], None]
) -> Iterator[Any]:
    done = 0
    for batch in scored.batches():
        first_rows += batch.slice(0, _ROWS_SHOWN - len(first_rows)).to_pylist()
        done += len(batch)
        progress(done / scored.rows)
        yield batch


def _json(batches: Iterator[Any], scored: "ScoredFile", with_rows: bool) -> Iterator[bytes]:
    """One JSON object, written as its rows arrive."""
    import orjson

    yield b"{"
    if with_rows:
        yield b'"predictions":['
        for position, batch in enumerate(batches):
            yield b"," * (position > 0) + orjson.dumps(batch.to_pylist())[1:-1]
        yield b"],"
    summary = {"rows": scored.rows, "fairness": scored.fairness(), "warnings": scored.warnings}
    yield orjson.dumps(summary, option=orjson.OPT_APPEND_NEWLINE)[1:]


def _print_tables(
    first_rows: list[dict[str, Any]], rows: int, report: "Report | None", explained: bool
) -> None:
    from rich.console import Console

    from fagtb.explain.reasons import REASON_COLUMNS
    from service.cli.report_tables import figure_table, plain_text, report_tables

    decides = any(row["decision"] is not None for row in first_rows)
    table = figure_table("Row", *["Decision"] * decides, "Score")
    if explained:
        table.add_column("Reasons")
    for number, row in enumerate(first_rows, 1):
        reasons = ", ".join(row[name] for name in REASON_COLUMNS if explained and row[name])
        score = f"{row['score']:.3f}" if decides else f"{row['score']:,.6g}"
        cells = [str(number), *[str(row["decision"])] * decides, score, *[reasons] * explained]
        table.add_row(*map(plain_text, cells))
    console = Console()
    console.print(table, f"{len(first_rows)} of {rows:,} rows\n")
    if report:
        console.print(report_tables(report))
        metrics: Fields = report["metrics"]
        if distance := metrics.get("ks_distance", {}).get("summary"):
            console.print(plain_text(distance))
