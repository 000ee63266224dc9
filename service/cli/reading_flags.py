"""The flags that say how to read a file, shared by every command that takes one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

# ReadOptions' field: the flag, its value's name in the help, its type and its help.
_FLAGS: dict[str, tuple[str, str, Any, str]] = {
    "format": ("--file-format", "FORMAT", str, "csv, xlsx, xls, parquet or json."),
    "sheet": ("--sheet", "NAME", str, "A workbook's sheet, by name or number from 1."),
    "delimiter": ("--delimiter", "CHAR", str, "Between cells: a character, tab or space."),
    "encoding": ("--encoding", "NAME", str, "The text encoding, such as cp1250."),
    "decimal": ("--decimal", "MARK", str, "The decimal mark: point or comma."),
    "date_order": ("--date-order", "ORDER", str, "How to read 01/02/2024: dmy, mdy or ymd."),
    "latest_year": ("--latest-year", "YEAR", int, "The last year that two digits can mean."),
    "skip_rows": ("--skip-rows", "LINES", int, "Lines to leave out at the start."),
    "skip_footer": ("--skip-footer", "LINES", int, "Lines to leave out at the end."),
    "header_row": ("--header-row", "ROW", int, "The row of column names, from 1; 0 for none."),
    "missing": ("--missing", "TEXT", list[str], "A spelling of a missing value. Repeatable."),
    "text_columns": ("--text-columns", "COLUMN", list[str], "Keep as text. Repeatable."),
}
_PANEL = "Reading the file (worked out from its content unless given)"
_PREFIX = "reading_"


def reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags, in place of its `read_options: "ReadOptions"` parameter."""

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        given = {name: arguments.pop(_PREFIX + name, None) for name in _FLAGS}
        command(**arguments, read_options=_read_options(given))

    signature = inspect.signature(command)
    parameters = [each for each in signature.parameters.values() if each.name != "read_options"]
    for name, (flag, metavar, kind, text) in _FLAGS.items():
        option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel=_PANEL)
        parameters.append(
            inspect.Parameter(
                _PREFIX + name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[kind | None, option],
            )
        )
    # Typer finds a command's flags in its signature and annotations.
    vars(with_flags)["__signature__"] = signature.replace(parameters=parameters)
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags


def _read_options(given: dict[str, Any]) -> Any:
    from pydantic import ValidationError

    from fagtb.tables.options import ReadOptions

    try:
        return ReadOptions(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        message = fault["msg"].removeprefix("Value error, ")
        raise typer.BadParameter(message, param_hint=_FLAGS[str(fault["loc"][0])][0]) from None
