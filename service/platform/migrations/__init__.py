"""Alembic migrations, run by every process as it starts."""

import sqlite3
import time
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, exc, func, select

from fagtb.errors import FagtbError
from service.platform.database import OUTAGES, Database, outage_reason
from service.platform.settings import MEGABYTE

_ADVISORY_LOCK = 0x66616774
_WAL_ATTEMPTS = 100
# The first release with RETURNING.
_OLDEST_SQLITE = (3, 35)
_MOST_CHECKED_BYTES = 64 * MEGABYTE
_ROWID_TABLES = "SELECT name FROM sqlite_master WHERE type='table' AND sql NOT LIKE '%WITHOUT%'"


def migrate(database: Database, target: str = "head") -> None:
    """Upgrade in one transaction, one process at a time. A newer schema is refused."""
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    scripts = ScriptDirectory.from_config(config)
    try:
        if database.is_sqlite:
            _check_sqlite_version()
            _use_write_ahead_log(database)
            _check_sqlite_file(database)
        with database.read() as connection:
            if _checked_revision(connection, scripts) == scripts.get_current_head():
                return
        with database.write(bounded=False) as connection:
            if not database.is_sqlite:
                connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            _checked_revision(connection, scripts)
            config.attributes["connection"] = connection
            command.upgrade(config, target)
    except (*OUTAGES, exc.DatabaseError, sqlite3.DatabaseError) as error:
        if getattr(getattr(error, "orig", error), "sqlite_errorname", None) == "SQLITE_CORRUPT":
            raise _damaged(database) from error
        raise FagtbError(
            f"cannot open the database {database.url}: {outage_reason(error)}"
        ) from error


def schema_revision(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def _checked_revision(connection: Connection, scripts: ScriptDirectory) -> str | None:
    revision = schema_revision(connection)
    if revision is not None and revision not in {s.revision for s in scripts.walk_revisions()}:
        raise FagtbError(
            f"the database has schema {revision}, which is newer than this release's "
            f"{scripts.get_current_head()}; upgrade fagtb, or restore a backup"
        )
    return revision


def _check_sqlite_version() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise FagtbError(
            f"this Python has SQLite {sqlite3.sqlite_version}, which lacks RETURNING; use a Python "
            f"with SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or newer, or PostgreSQL"
        )


def _check_sqlite_file(database: Database) -> None:
    """A small file is read whole. A large one's newest rows show a copy that stopped short."""
    with database.read() as connection:
        run = connection.exec_driver_sql
        if Path(str(database.url.database)).stat().st_size > _MOST_CHECKED_BYTES:
            for name in run(_ROWID_TABLES).scalars().all():
                run(f'SELECT * FROM "{name}" ORDER BY rowid DESC LIMIT 1').all()
        elif run("PRAGMA quick_check(1)").scalar() != "ok":
            raise _damaged(database)


def _damaged(database: Database) -> FagtbError:
    return FagtbError(
        f"the database {database.url.database} is damaged, or was not copied whole; restore a "
        "backup, or copy it again with the service stopped"
    )


def _use_write_ahead_log(database: Database) -> None:
    # This switch ignores the busy timeout, so processes that start together must retry it.
    for attempts_left in reversed(range(_WAL_ATTEMPTS)):
        try:
            with database.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL").all()
            return
        except exc.OperationalError as error:
            if not attempts_left or "locked" not in outage_reason(error):
                raise
            time.sleep(0.05)
