"""What the commands that work on files share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from fagtb.groups import SensitiveColumn

BREACH = 1


def option(panel: str, metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


def file_argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, exists=True, dir_okay=False, help=text)


def tell(message: str) -> None:
    """Print to standard error, so that standard output holds only the result."""
    from service.cli.report_tables import plain_text

    typer.echo(plain_text(message).plain, err=True)


def check_output(output: Path, flag: str, *others: Path | None) -> None:
    """Refuse, before any work, a file that cannot be written or that the command also uses."""
    if output.is_dir() or not output.parent.is_dir():
        problem = "it is a folder" if output.is_dir() else "its folder does not exist"
        raise typer.BadParameter(problem, param_hint=flag)
    if any(other and other.resolve() == output.resolve() for other in others):
        raise typer.BadParameter("it is one of the command's other files", param_hint=flag)


def grouping(columns: Sequence[str], bins: Sequence[str]) -> list["SensitiveColumn"]:
    """The columns of groups, with the bins that flags such as `--bins age:25,60` give them."""
    from fagtb.groups import SensitiveColumn
    from fagtb.values import find_column

    edges = {}
    for entry in bins:
        name, _, numbers = entry.rpartition(":")
        column = find_column(name, columns)
        if column is None:
            raise typer.BadParameter(
                f"{entry!r} must start with a --by column, as in age:25,60", param_hint="--bins"
            )
        try:
            edges[column] = tuple(float(edge) for edge in numbers.split(","))
        except ValueError:
            raise typer.BadParameter(
                f"the edges in {entry!r} must be numbers, as in age:25,60", param_hint="--bins"
            ) from None
    return [SensitiveColumn(column, edges.get(column, ())) for column in columns]


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """A function that takes the fraction done. The bar shows only on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(title, total=1)
        yield lambda fraction: bar.update(task, completed=fraction)
