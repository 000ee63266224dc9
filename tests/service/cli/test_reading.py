import typer
from typer.testing import CliRunner

from fagtb.tables.options import ReadOptions
from service.cli.reading_flags import reading_flags


def run(*arguments):
    received = []

    @reading_flags
    def command(file: str, *, read_options: "ReadOptions", format: str = "table"):
        received.extend((file, format, read_options))

    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, ["data.csv", *arguments]), received


def test_every_option_has_a_flag_beside_the_commands_own():
    _, (file, format, options) = run(
        *("--format", "json", "--file-format", "tsv", "--sheet", "2", "--delimiter", "tab"),
        *("--encoding", "cp1250", "--decimal", "comma", "--date-order", "dmy"),
        *("--header-row", "0", "--missing", "x", "--missing", "y", "--text-columns", "zip"),
        *("--skip-rows", "1", "--skip-footer", "2", "--latest-year", "2010"),
    )
    assert (file, format) == ("data.csv", "json")
    assert options.model_fields_set == set(ReadOptions.model_fields)
    assert (options.format, options.delimiter, options.decimal) == ("csv", "\t", ",")
    assert (options.header_row, options.missing) == (0, ["x", "y"])
    assert (options.skip_rows, options.skip_footer, options.latest_year) == (1, 2, 2010)


def test_no_flags_leave_everything_to_the_reader():
    assert run()[1][2] == ReadOptions()


def test_a_bad_value_is_a_usage_error():
    result, received = run("--encoding", "klingon")
    assert (result.exit_code, received) == (2, [])
    assert "klingon" in result.output
