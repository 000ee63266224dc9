"""Where the queue keeps its own tables. They hold nothing that cannot be made again."""

import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path

from fagtb.errors import FagtbError
from service.platform.database import Database
from service.platform.locks import try_lock

logger = logging.getLogger(__name__)

_LOCK_SECONDS = 30
# The statement that would let this role create what the queue needs, or null if it can already.
_GRANT_NEEDED = """
    SELECT CASE
        WHEN to_regnamespace('dbos') IS NULL THEN
            CASE WHEN NOT has_database_privilege(current_database(), 'CREATE') THEN
                'GRANT CREATE ON DATABASE ' || quote_ident(current_database()) END
        WHEN NOT has_schema_privilege('dbos', 'USAGE')
            OR NOT has_schema_privilege('dbos', 'CREATE') AND NOT EXISTS (
                SELECT FROM pg_class WHERE relnamespace = to_regnamespace('dbos'))
            THEN 'GRANT USAGE, CREATE ON SCHEMA dbos'
    END || ' TO ' || quote_ident(current_user)
"""


def check_queue_rights(database: Database) -> None:
    if not database.is_sqlite and (grant := database.scalar(_GRANT_NEEDED)):
        raise FagtbError(
            "the job queue keeps its tables in the schema dbos, which this database role lacks "
            f"the CREATE right to set up; have the database's owner run: {grant}"
        )


def prepare_queue(database: Database) -> str:
    """The URL of the queue's database, once it can be used."""
    if not database.is_sqlite:
        check_queue_rights(database)
        return database.url.render_as_string(hide_password=False)
    # SQLite has one writer a file, and predictions must not wait for the queue.
    own = Path(str(database.url.database))
    path = own.with_name(f"{own.stem}-queue.sqlite")
    # Without the lock, one starting worker could remove the file that another has just rebuilt.
    with try_lock(f"{path}-lock", _LOCK_SECONDS, os.O_CREAT):
        if _is_damaged(path):
            logger.warning("the queue's file %s is damaged, and is being rebuilt", path.name)
            for ending in ("-journal", "-wal", "-shm", ""):
                Path(f"{path}{ending}").unlink(missing_ok=True)
    return f"sqlite:///{path}"


def is_damage(error: BaseException | None) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _is_damaged(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path, _LOCK_SECONDS)) as connection:
            return bool(connection.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok")
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            return True
        raise
