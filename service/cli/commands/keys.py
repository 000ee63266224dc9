import getpass
import json
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from service.cli.storage_flags import DatabaseUrl, DataDir

if TYPE_CHECKING:
    from service.platform.database import Database

keys = typer.Typer(
    help="Create, list and revoke API keys. No restart is needed.", no_args_is_help=True
)


class Format(StrEnum):
    table = "table"
    json = "json"


@keys.command()
def create(
    name: Annotated[
        str, typer.Option(help="Whom the key is for; changes are recorded under it.")
    ] = "key",
    scope: Annotated[
        list[str] | None,
        typer.Option(
            help="predict, train, audit, read or admin; repeat for several.", show_default="admin"
        ),
    ] = None,
    format: Annotated[Format, typer.Option(help="How to print the key.")] = Format.table,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Print a new key. From the first key on, every request needs one."""
    from service.access.schemas import KeyRequest
    from service.access.store import create_key

    scopes = [part.strip() for given in scope or ["admin"] for part in given.split(",")]
    request = KeyRequest.model_validate({"name": name, "scopes": scopes})
    with _database(data_dir, database_url) as database:
        key = create_key(database, request, _actor())
    if format is Format.json:
        typer.echo(key.model_dump_json())
        return
    typer.echo(f"Key {key.id} ({', '.join(key.scopes)}). It is shown only once:", err=True)
    typer.echo(key.key)


@keys.command("list")
def list_keys(
    format: Annotated[Format, typer.Option(help="How to print the keys.")] = Format.table,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Show every key's id, name and scopes."""
    from rich.console import Console
    from rich.table import Table

    from service.access.store import keys_by_digest

    with _database(data_dir, database_url) as database:
        found = sorted(keys_by_digest(database).values(), key=lambda key: key.created_at)
    if format is Format.json:
        typer.echo(json.dumps([key.model_dump() for key in found]))
        return
    table = Table("id", "name", "scopes", "created", "revoked")
    for key in found:
        revoked = (key.revoked_at or "")[:10]
        table.add_row(key.id, key.name, ", ".join(key.scopes), key.created_at[:10], revoked)
    Console(markup=False).print(table)


@keys.command()
def revoke(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="As `fagtb keys list` shows it.")],
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Stop a key from working, on every replica at once."""
    from service.access.store import revoke_key

    with _database(data_dir, database_url) as database:
        revoke_key(database, key_id, _actor())
    typer.echo(f"Key {key_id} is revoked.")


@contextmanager
def _database(data_dir: Path | None, database_url: str | None) -> Iterator["Database"]:
    from service.platform.context import open_platform
    from service.platform.settings import load_settings

    with open_platform(load_settings(data_dir=data_dir, database_url=database_url)) as platform:
        yield platform.database


def _actor() -> str:
    try:
        return f"command line ({getpass.getuser()})"
    except (KeyError, OSError):
        return "command line"
