from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from service.cli.storage_flags import DatabaseUrl, DataDir, StorageUrl


def backup(
    path: Annotated[Path, typer.Argument(help="The archive to write, such as fagtb.zip.")],
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    storage_url: StorageUrl = None,
) -> None:
    """Copy the database and the stored files into one archive, while the service runs."""
    from service.backup.saving import save_backup
    from service.platform.settings import load_settings

    settings = load_settings(data_dir=data_dir, database_url=database_url, storage_url=storage_url)
    with _explained("backup"):
        typer.echo(f"Saved {save_backup(settings, path).summary}.")


def restore(
    path: Annotated[Path, typer.Argument(help="An archive that `fagtb backup` wrote.")],
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    storage_url: StorageUrl = None,
) -> None:
    """Restore a backup into an empty database, SQLite or PostgreSQL."""
    from service.backup.restoring import restore_backup
    from service.platform.settings import load_settings

    settings = load_settings(data_dir=data_dir, database_url=database_url, storage_url=storage_url)
    with _explained("restore"):
        typer.echo(f"Restored {restore_backup(settings, path).summary}.")


@contextmanager
def _explained(what: str) -> Iterator[None]:
    from sqlalchemy.exc import DBAPIError

    from fagtb.errors import FagtbError
    from service.platform.database import OUTAGES, outage_reason

    try:
        yield
    except (DBAPIError, *OUTAGES) as error:
        raise FagtbError(f"the {what} failed in the database: {outage_reason(error)}") from error
