"""No wait is unbounded, and a database that cannot serve says so."""

import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, suppress

import psycopg
import pytest
from sqlalchemy import exc

from fagtb.errors import FagtbError
from service.platform import migrations
from service.platform.context import open_platform
from service.platform.exceptions import Unavailable
from service.platform.revision import bump_revision
from service.platform.settings import Settings
from tests.support.log import declare, send
from tests.support.processes import environment

# Takes the lock that every change needs, and is paused: between statements, or inside one.
PAUSED_REPLICA = """
import os, signal, sys
from service.platform.database import Database
from service.platform.revision import bump_revision
from service.platform.settings import load_settings

def pause():
    print(flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)

with Database(load_settings()).write() as connection:
    bump_revision(connection)
    if sys.argv[1] == "copying":
        with connection.connection.cursor().copy("COPY pending_deletions FROM STDIN"):
            pause()
    pause()
"""


@pytest.fixture
def paused_replica():
    def start(site, how):
        command = [sys.executable, "-c", PAUSED_REPLICA, how]
        settings = environment(site.settings | {"database_timeout_seconds": 2})
        process = stack.enter_context(
            subprocess.Popen(command, env=settings, stdout=subprocess.PIPE)
        )
        stack.callback(process.kill)
        assert process.stdout.readline() == b"\n"
        return process

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize("how", ["idle", "copying"])
def test_a_paused_replica_costs_the_others_one_refusal_at_most(postgres_site, paused_replica, how):
    database = postgres_site.platform(database_timeout_seconds=2).database
    paused_replica(postgres_site, how)
    with suppress(exc.OperationalError):
        database.transact(bump_revision)
    before = database.scalar("SELECT value FROM revision")
    database.transact(bump_revision)
    assert database.scalar("SELECT value FROM revision") == before + 1


def test_no_checkpoint_starts_while_another_process_writes(sqlite_site, paused_replica):
    database = sqlite_site.platform(database_timeout_seconds=0.2).database
    writer = paused_replica(sqlite_site, "idle")
    with pytest.raises(Unavailable, match="busy"):
        database.checkpoint()
    writer.kill()
    writer.wait()
    assert database.checkpoint()


def test_predictions_keep_their_connections_when_all_others_are_taken(postgres_site):
    platform = postgres_site.platform(database_timeout_seconds=1)
    with ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(platform.database.read())
        with pytest.raises(exc.TimeoutError):
            platform.database.transact(bump_revision)
        platform.reserved.database.transact(bump_revision)


def test_a_transaction_is_whole_and_a_reader_sees_one_moment(site):
    database, query = site.platform().database, "SELECT value FROM revision"
    with database.read() as reader:
        before = reader.exec_driver_sql(query).scalar()
        with suppress(ZeroDivisionError):
            database.transact(lambda connection: (bump_revision(connection), 1 / 0))
        assert database.scalar(query) == before
        database.transact(bump_revision)
        assert reader.exec_driver_sql(query).scalar() == before
    assert database.scalar(query) == before + 1


def test_a_read_only_postgresql_is_unready_and_gives_503(postgres_site):
    api, url = postgres_site.serve().client, postgres_site.settings["database_url"]
    name = declare(api)

    def set_read_only(value):
        with psycopg.connect(url, autocommit=True) as admin:
            admin.execute("SET default_transaction_read_only = off")
            admin.execute(
                f"ALTER DATABASE {admin.info.dbname} SET default_transaction_read_only = {value}"
            )
            admin.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )

    set_read_only("on")
    assert api.get("/readyz").status_code == api.head("/readyz").status_code == 503
    assert api.get("/healthz").status_code == api.head("/healthz").status_code == 200
    send(api, name, "log", [{"decision": 1}], status=503)
    assert api.get("/fairness", params={"model": name}).status_code == 200
    set_read_only("off")
    assert api.get("/readyz").status_code == 200
    send(api, name, "log", [{"decision": 1}])


def test_an_old_sqlite_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(FagtbError, match=r"lacks RETURNING.*3\.35"), open_platform(_in(tmp_path)):
        pass


@pytest.mark.parametrize("checked_bytes", [0, 2**30], ids=["large", "small"])
@pytest.mark.parametrize("padding", [b"", b"\0"], ids=["cut short", "preallocated"])
def test_a_half_copied_database_is_refused(tmp_path, monkeypatch, padding, checked_bytes):
    monkeypatch.setattr(migrations, "_MOST_CHECKED_BYTES", checked_bytes)
    path = tmp_path / "fagtb.sqlite"
    with open_platform(_in(tmp_path)), closing(sqlite3.connect(path)) as connection, connection:
        rows = [("files", f"{number:0200}") for number in range(5000)]
        connection.executemany("INSERT INTO pending_deletions VALUES (?, ?)", rows)
    with open_platform(_in(tmp_path)):
        pass
    whole = path.read_bytes()
    half = len(whole) // 2
    path.write_bytes(whole[:half] + padding * half)
    with pytest.raises(FagtbError, match=r"fagtb\.sqlite is damaged"), open_platform(_in(tmp_path)):
        pass


def _in(folder):
    return Settings(data_dir=folder)
