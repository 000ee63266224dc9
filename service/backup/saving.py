"""Backing up a service while it runs. Nothing is migrated, so a newer release can do it too."""

import os
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import Connection, Table, select

from fagtb import __version__
from fagtb.errors import FagtbError, InputError
from service.backup.archive import (
    Manifest,
    SavedTable,
    file_member,
    is_safe_key,
    table_member,
    write_manifest,
    write_member,
)
from service.backup.schema import tables_at
from service.backup.tables import dump_rows, last_id
from service.platform import clock
from service.platform.blobs import Blobs
from service.platform.database import Database, database_url
from service.platform.exceptions import DamagedFile
from service.platform.migrations import schema_revision
from service.platform.scratch import remove_abandoned_scratch, scratch_folder
from service.platform.settings import Settings

_CATCH_UPS = 5


def save_backup(settings: Settings, path: Path) -> Manifest:
    """The archive appears at `path` whole or not at all, readable by its owner only."""
    if path.is_dir() or (path.exists() and (path.stat().st_size or not path.is_file())):
        raise InputError(f"{path} already exists; give the path of a new file")
    url = database_url(settings)
    if url.get_backend_name() == "sqlite" and not Path(str(url.database)).is_file():
        raise InputError(f"there is no database at {url.database}; see --data-dir")
    remove_abandoned_scratch(path.parent)
    with closing(Database(settings)) as database, scratch_folder(path.parent) as folder:
        partial = folder / "backup.zip"
        partial.touch(0o600)
        with partial.open("wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                manifest, lacking = _write(archive, database, Blobs(settings))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    if lacking:
        raise FagtbError(
            f"{path} was written, but {lacking:,} files that the database refers to are absent "
            "from storage or damaged; check --data-dir and --storage-url"
        )
    return manifest


def _write(archive: zipfile.ZipFile, database: Database, blobs: Blobs) -> tuple[Manifest, int]:
    """A stored file never changes, and exists for as long as a row refers to it. So the files
    are copied first, and the database's moment is fixed just after the last of them."""
    copied: dict[str, str] = {}
    for _ in range(_CATCH_UPS):
        before = _keys(blobs)
        if not _copy_files(archive, blobs, before, copied):
            break
    with database.read(bounded=False) as connection:
        revision, created_at = schema_revision(connection), clock.now()
        if revision is None:
            raise InputError(f"the database {database.url} holds no fagtb data")
        after = _keys(blobs)
        _copy_files(archive, blobs, after, copied)
        tables = tables_at(revision, "the database")
        manifest = Manifest(
            release=__version__,
            revision=revision,
            created_at=clock.rfc3339(created_at),
            tables={table.name: _copy_table(archive, connection, table) for table in tables},
            files={key: copied[key] for key in sorted((before | after) & copied.keys())},
        )
        lacking = set(_file_hashes(connection, tables)).difference(manifest.files.values())
    write_manifest(archive, manifest)
    return manifest, len(lacking)


def _keys(blobs: Blobs) -> set[str]:
    return set(filter(is_safe_key, blobs.keys()))


def _copy_files(
    archive: zipfile.ZipFile, blobs: Blobs, keys: set[str], copied: dict[str, str]
) -> bool:
    """Says whether any of them was new."""
    new = sorted(keys - copied.keys())
    for key in new:
        # One that has been deleted since the listing is no longer needed.
        with suppress(DamagedFile):
            copied[key] = write_member(archive, file_member(key), blobs.chunks(key))
    return bool(new)


def _copy_table(archive: zipfile.ZipFile, connection: Connection, table: Table) -> SavedTable:
    rows = 0

    def counted() -> Iterator[bytes]:
        nonlocal rows
        for chunk in dump_rows(connection, table):
            rows += chunk.count(b"\n")
            yield chunk

    sha256 = write_member(archive, table_member(table.name), counted())
    return SavedTable(
        columns=table.c.keys(), rows=rows, sha256=sha256, last_id=last_id(connection, table)
    )


def _file_hashes(connection: Connection, tables: Iterable[Table]) -> Iterator[str]:
    """A column named like `graph_sha256` holds the hash of a stored file."""
    for table in tables:
        for column in table.columns:
            if column.name.endswith("_sha256"):
                yield from connection.scalars(select(column).where(column.is_not(None)))
