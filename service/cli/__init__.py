"""The `fagtb` command. Each command imports what it needs when it runs, so --help is instant."""

import signal
import sys
from typing import Annotated

import typer
from pydantic_core import ValidationError

from fagtb import FagtbError, __version__
from service.cli.commands.audit import audit
from service.cli.commands.backup import backup, restore
from service.cli.commands.demo import demo
from service.cli.commands.keys import keys
from service.cli.commands.predict import predict
from service.cli.commands.serve import serve
from service.cli.commands.train import train
from service.cli.commands.worker import worker

REFUSED = 2

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (demo, serve, worker, train, predict, audit, backup, restore):
    app.command()(command)
app.add_typer(keys, name="keys")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"fagtb {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train fair classifiers, serve them, and see whether they stay fair.

    Exit status: 0 on success, 1 on a fairness breach where asked, 2 on bad input.
    """


def main() -> None:
    # As an exception, so that temporary files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="fagtb")
    except (FagtbError, OSError) as error:
        _refuse(str(error))
    except ValidationError as error:
        from service.web.problems import describe_faults

        _refuse(describe_faults(error.errors()))


def _refuse(message: str) -> None:
    typer.echo(f"Error: {message}", err=True)
    sys.exit(REFUSED)
