"""The tables as each migration leaves them, so that a backup need not be of today's schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, MetaData, Table, create_engine

from fagtb.errors import InputError, show
from service.platform import migrations


def upgrade(connection: Connection, revision: str) -> None:
    """Migrate within the caller's transaction."""
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, revision)


def tables_at(revision: str, holder: str) -> list[Table]:
    """Parents before their children. Other programs' tables in the database are not among them."""
    scripts = ScriptDirectory.from_config(_config())
    if revision not in {script.revision for script in scripts.walk_revisions()}:
        raise InputError(
            f"{holder} has schema {show(revision)}, which is newer than this release's "
            f"{scripts.get_current_head()}; upgrade fagtb"
        )
    scratch, schema = create_engine("sqlite://"), MetaData()
    with scratch.begin() as connection:
        upgrade(connection, revision)
        schema.reflect(connection, only=lambda name, _: name != "alembic_version")
    scratch.dispose()
    return schema.sorted_tables


def _config() -> Config:
    config = Config()
    location = str(Path(migrations.__file__).parent)
    config.set_main_option("script_location", location.replace("%", "%%"))
    return config
