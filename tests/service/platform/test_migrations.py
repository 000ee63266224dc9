import subprocess
import sys
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import inspect, select

import service.app  # noqa: F401  (defines every table)
from fagtb.errors import FagtbError
from service.platform.database import Database, metadata
from service.platform.migrations import migrate, schema_revision
from service.platform.revision import revision
from service.platform.settings import Settings
from tests.support.processes import environment

# Waits, with everything imported, until all the others are ready too.
REPLICA = """
from service.platform.context import open_platform
from service.platform.settings import load_settings
print(flush=True)
input()
with open_platform(load_settings()):
    pass
"""


def test_the_migrations_make_the_tables_that_the_code_defines(site):
    with site.platform().database.read() as connection:
        context = MigrationContext.configure(connection, opts={"compare_type": True})
        assert compare_metadata(context, metadata) == []
        # Alembic does not compare these.
        for table in metadata.sorted_tables:
            found = inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert found == [column.name for column in table.primary_key]


def test_replicas_may_start_together(site):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command, variables = [sys.executable, "-c", REPLICA], environment(site.settings)
    replicas = [subprocess.Popen(command, env=variables, **pipes) for _ in range(3)]
    for replica in replicas:
        replica.stdout.readline()
    for replica in replicas:
        replica.stdin.write(b"\n")
        replica.stdin.flush()
    assert [(replica.communicate()[1], replica.returncode) for replica in replicas] == [
        (b"", 0)
    ] * 3
    with site.platform().database.read() as connection:
        assert len(connection.execute(select(revision)).all()) == 1


def test_an_older_schema_is_upgraded_and_a_newer_one_refused(site):
    with closing(Database(Settings(**site.settings))) as database:
        migrate(database, "0001")
        migrate(database)
        with database.write() as connection:
            assert set(inspect(connection).get_table_names()) >= set(metadata.tables)
            connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
        with pytest.raises(FagtbError, match=r"schema 9999, which is newer.*upgrade fagtb"):
            migrate(database)
        with database.read() as connection:
            assert schema_revision(connection) == "9999"


def test_deletions_that_were_pending_survive_the_upgrade(site):
    with closing(Database(Settings(**site.settings))) as database:
        migrate(database, "0003")
        with database.write() as connection:
            connection.exec_driver_sql("INSERT INTO discarded_files (key) VALUES ('datasets/d')")
            connection.exec_driver_sql(
                """INSERT INTO deleted_models (model_id, sources) VALUES (7, '["a", "b"]')"""
            )
        migrate(database)
        with database.read() as connection:
            pending = connection.exec_driver_sql("SELECT kind, target FROM pending_deletions")
            assert set(map(tuple, pending)) == {
                ("files", "datasets/d"),
                ("files", "models/a"),
                ("files", "models/b"),
                ("log", "7"),
            }
