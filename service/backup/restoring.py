"""Restoring a backup into an empty database of either kind, whole or not at all."""

import io
import zipfile
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import Connection, Table, delete, exists, select, update

from fagtb.errors import InputError, show
from service.backup.archive import Manifest, file_member, open_backup, table_member
from service.backup.schema import tables_at, upgrade
from service.backup.tables import load_rows, set_last_id
from service.platform.blobs import Blobs
from service.platform.database import Database
from service.platform.exceptions import Unavailable
from service.platform.migrations import schema_revision
from service.platform.revision import revision
from service.platform.settings import Settings

# Starting the service puts rows in these, and they are nobody's data.
_HOUSEKEEPING = ("revision", "workers")


def restore_backup(settings: Settings, path: Path) -> Manifest:
    with open_backup(path) as (archive, manifest):
        tables = tables_at(manifest.revision, str(path))
        saved_columns = {name: saved.columns for name, saved in manifest.tables.items()}
        if saved_columns != {table.name: table.c.keys() for table in tables}:
            raise InputError(f"{path} does not have the tables of schema {manifest.revision}")
        blobs = Blobs(settings)
        with closing(Database(settings)) as database, database.write(bounded=False) as connection:
            changes = _drop_empty_schema(connection, database)
            present = set(blobs.keys())
            # The backup's own files may be there: after a kill, or when only the database moves.
            for key in sorted(present.difference(manifest.files))[:1]:
                raise InputError(f"the file storage is not empty: it holds {show(key, 200)}")
            _load_tables(connection, archive, manifest, tables)
            # A process that was left running must see that everything has changed.
            connection.execute(update(revision).values(value=revision.c.value + changes + 1))
            _load_files(blobs, archive, manifest, present)
    return manifest


def _drop_empty_schema(connection: Connection, database: Database) -> int:
    """Gives the count of changes that the database's processes have seen."""
    current = schema_revision(connection)
    if current is None:
        return 0
    tables = tables_at(current, "the database")
    for table in tables:
        if table.name not in _HOUSEKEEPING and connection.scalar(
            select(exists().select_from(table))
        ):
            raise InputError(
                f"the database {database.url} is not empty: it has rows in {table.name}; restore "
                "into a new --data-dir or database"
            )
    changes: int = connection.execute(select(revision.c.value)).scalar_one()
    for name in (*(table.name for table in reversed(tables)), "alembic_version"):
        connection.exec_driver_sql(f'DROP TABLE "{name}"')
    return changes


def _load_tables(
    connection: Connection, archive: zipfile.ZipFile, manifest: Manifest, tables: list[Table]
) -> None:
    """Into the schema that the backup was made with, which is then migrated like any other."""
    upgrade(connection, manifest.revision)
    if connection.dialect.name == "postgresql":
        # A table with checks still pending cannot be altered.
        connection.exec_driver_sql("SET CONSTRAINTS ALL IMMEDIATE")
    for table in tables:
        connection.execute(delete(table))
        with io.BufferedReader(archive.open(table_member(table.name))) as lines:  # type: ignore[type-var]
            load_rows(connection, table, lines)
        set_last_id(connection, table, manifest.tables[table.name].last_id)
    upgrade(connection, "head")


def _load_files(
    blobs: Blobs, archive: zipfile.ZipFile, manifest: Manifest, present: set[str]
) -> None:
    try:
        for key in manifest.files:
            with archive.open(file_member(key)) as member:
                blobs.put_stream(key, member)
    except BaseException:
        with suppress(Unavailable):
            for key in manifest.files.keys() - present:
                blobs.delete(key)
        raise
