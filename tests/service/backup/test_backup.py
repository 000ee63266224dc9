import json
import stat
import zipfile
from contextlib import closing

import pytest
from sqlalchemy import delete, insert, inspect, select

import service.app  # noqa: F401  (defines every table)
from fagtb.errors import FagtbError, InputError
from service.backup import saving
from service.backup.restoring import restore_backup
from service.backup.saving import save_backup
from service.backup.schema import tables_at
from service.deletion.routes import delete_model
from service.log.tables import predictions
from service.monitors.tables import monitors, waiting_rows
from service.platform.blobs import Blobs
from service.platform.context import Platform, open_platform
from service.platform.database import Database, metadata
from service.platform.exceptions import Unavailable
from service.platform.migrations import migrate, schema_revision
from service.platform.settings import Settings
from service.predictions.retraining import LogWindow, dataset_from_log
from service.registry.schemas import Definition
from service.registry.store import declare_model
from tests.support.log import assert_counts_match_rows, log_here, stored
from tests.support.models import register
from tests.support.processes import run_fagtb
from tests.support.variants import RACE

DEFINITION = Definition(positive_label="yes", negative_labels=["no"], sensitive=["sex"])
RECORDS = [
    {"prediction_id": 'tab\t"quote"\\N\nZürich', "decision": "yes", "score": 1e300, "sex": "F"},
    {"decision": "no", "score": 0.1 + 0.2, "timestamp": "0001-01-01"},
    {"decision": "no", "sex": "M"},
]


def fill(platform):
    """Every type of column, and ids whose highest have been deleted."""
    register(platform, name="trained")
    for name in ("external", "deleted"):
        declare_model(platform.database, name, DEFINITION, "test")
        log_here(platform, name, RECORDS, "key")
    delete_model("deleted", platform, "test")
    monitor = {"rule": {"a": [None]}, "test": None, "standing": {}, "position": None}
    monitor |= dict.fromkeys(("model_id", "created_at", "revision", "started_at"), 1)
    with platform.database.write() as connection:
        connection.execute(insert(monitors).values(id="m", **monitor))
        connection.execute(insert(waiting_rows).values(monitor_id="m", block=0, bits=b"\0\xff\\"))


def contents(platform):
    with platform.database.read() as connection:
        tables = {
            name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for name, table in metadata.tables.items()
            if name != "revision"
        }
    return tables, {key: b"".join(platform.blobs.chunks(key)) for key in platform.blobs.keys()}  # noqa: SIM118


def assert_untouched(settings):
    with closing(Database(settings)) as database, database.read() as connection:
        assert inspect(connection).get_table_names() == []
    assert Blobs(settings).keys() == []


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backup")
    with open_platform(Settings(data_dir=folder)) as platform:
        fill(platform)
        save_backup(platform.settings, folder / "backup.zip")
        return folder / "backup.zip", contents(platform)


def test_a_backup_restores_on_either_database_and_back(site, backup, tmp_path):
    path, expected = backup
    restore_backup(Settings(**site.settings), path)
    platform = site.platform()
    assert contents(platform) == expected

    save_backup(platform.settings, tmp_path / "again.zip")
    restore_backup(Settings(data_dir=tmp_path / "back"), tmp_path / "again.zip")
    with open_platform(Settings(data_dir=tmp_path / "back")) as back:
        assert contents(back) == expected
        for each in (platform, back):
            declare_model(each.database, "new", DEFINITION, "test")
            log_here(each, "new", RECORDS[:1])
            assert [(row.model_id, row.seq) for row in stored(each, "new")] == [(4, 7)]


def test_a_backup_carries_numeric_outcomes_probabilities_and_datasets_from_the_log(
    sqlite_site, postgres_site, tmp_path
):
    source = sqlite_site.platform(data_dir=tmp_path / "source")
    definition = Definition(exposure="years", sensitive=[RACE], features=["age"])
    declare_model(source.database, "prices", definition, "test")
    record = {"score": 2, "outcome": 3, "years": 0.7, "age": 30, "county": "Cook"}
    log_here(source, "prices", [record | {"p_a": 0.3, "p_b": 0.7}])
    dataset_from_log(LogWindow(model="prices"), source, "test")

    save_backup(source.settings, tmp_path / "backup.zip")
    restore_backup(Settings(**postgres_site.settings), tmp_path / "backup.zip")

    tables, _ = restored = contents(postgres_site.platform())
    assert restored == contents(source)
    assert all(tables[name] for name in ("probability_counts", "dataset_ids"))


def test_a_backup_is_of_one_moment_whatever_happens_during_it(site, tmp_path, monkeypatch):
    platform = site.platform()
    fill(platform)
    copy_files, copy_table, moment = saving._copy_files, saving._copy_table, []

    def copy_files_then_change_them(*arguments):
        copied = copy_files(*arguments)
        if not moment:
            delete_model("trained", platform, "test")
            register(platform, name="later")
            moment.append(contents(platform))
        return copied

    def change_then_copy_table(*arguments):
        log_here(platform, "external", RECORDS[1:])
        if platform.blobs.keys():
            delete_model("later", platform, "test")
        return copy_table(*arguments)

    monkeypatch.setattr(saving, "_copy_files", copy_files_then_change_them)
    monkeypatch.setattr(saving, "_copy_table", change_then_copy_table)
    save_backup(platform.settings, tmp_path / "backup.zip")
    restore_backup(Settings(data_dir=tmp_path / "copy"), tmp_path / "backup.zip")
    with open_platform(Settings(data_dir=tmp_path / "copy")) as copy:
        assert [contents(copy)] == moment


def test_a_backup_of_an_older_schema_is_migrated_as_it_is_restored(site, tmp_path):
    old = Settings(data_dir=tmp_path / "old")
    today = Settings(data_dir=tmp_path / "today")
    with closing(Database(today)) as source, closing(Database(old)) as target:
        migrate(source)
        declare_model(source, "external", DEFINITION, "test")
        log_here(Platform(today, source, Blobs(today)), "external", RECORDS)
        migrate(target, "0001")
        # Today's code cannot write the old schema, so what that has of the rows is copied.
        with source.read() as reader, target.write() as writer:
            for table in tables_at("0001", "the test"):
                if table.name != "revision" and table.name in metadata.tables:
                    for row in reader.execute(table.select()):
                        writer.execute(table.insert(), row._asdict())
    assert save_backup(old, tmp_path / "old.zip").revision == "0001"
    restore_backup(Settings(**site.settings), tmp_path / "old.zip")
    with closing(Database(Settings(**site.settings))) as database, database.read() as connection:
        assert schema_revision(connection) > "0001"
        assert len(connection.execute(select(predictions)).all()) == 3
    assert_counts_match_rows(site.platform(), "external")


def test_only_an_empty_target_is_restored_into(site, backup):
    (path, expected), platform = backup, site.platform()
    platform.blobs.put_bytes("stray", b"")
    with pytest.raises(InputError, match="storage is not empty"):
        restore_backup(platform.settings, path)
    platform.blobs.delete("stray")
    restore_backup(platform.settings, path)
    with platform.database.write() as connection:
        connection.execute(delete(predictions))
    with pytest.raises(InputError, match=r"database .* is not empty"):
        restore_backup(platform.settings, path)
    assert contents(platform) == (expected[0] | {"predictions": []}, expected[1])


def test_a_failed_restore_leaves_nothing_and_can_be_run_again(site, backup, monkeypatch):
    settings, put_stream = Settings(**site.settings), Blobs.put_stream

    def fail_second(blobs, key, source):
        if blobs.keys():
            raise Unavailable("the disk is full")
        put_stream(blobs, key, source)

    with monkeypatch.context() as patch:
        patch.setattr(Blobs, "put_stream", fail_second)
        with pytest.raises(Unavailable):
            restore_backup(settings, backup[0])
    assert_untouched(settings)
    restore_backup(settings, backup[0])
    assert contents(site.platform()) == backup[1]


def escaping(key):
    def change(manifest, members):
        old = next(iter(manifest["files"]))
        manifest["files"][key] = manifest["files"].pop(old)
        members[f"files/{key}"] = members.pop(f"files/{old}")

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest, _: manifest.update(format=99, tables=None), "format 99, which is newer"),
        (lambda manifest, _: manifest.update(revision="9999"), "'9999', which is newer"),
        (lambda manifest, _: manifest.pop("files"), "manifest cannot be read"),
        (lambda manifest, _: manifest["tables"].pop("counts"), "does not have the tables"),
        (lambda _, members: members.pop("tables/counts.jsonl"), "damaged"),
        (lambda _, members: members.update({"tables/counts.jsonl": b""}), "match its hash"),
        (escaping("../../escaped"), "outside the storage folder"),
        (escaping("..\\escaped"), "outside the storage folder"),
    ],
)
def test_a_bad_archive_is_refused_before_anything_is_written(backup, tmp_path, change, cause):
    with zipfile.ZipFile(backup[0]) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest, members)
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match=cause):
        restore_backup(Settings(data_dir=tmp_path / "data"), tmp_path / "bad.zip")
    assert [path.name for path in tmp_path.iterdir()] == ["bad.zip"]


def test_a_cut_or_altered_archive_is_refused(backup, tmp_path):
    whole = backup[0].read_bytes()
    for content in (b"", whole[: len(whole) // 2], whole[:999] + b"damage" + whole[1005:]):
        (tmp_path / "bad.zip").write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            restore_backup(Settings(data_dir=tmp_path / "data"), tmp_path / "bad.zip")


def test_a_backup_that_would_mislead_is_an_error(backup, tmp_path):
    source = Settings(data_dir=backup[0].parent)
    with pytest.raises(InputError, match="already exists"):
        save_backup(source, backup[0])
    with pytest.raises(InputError, match="there is no database"):
        save_backup(Settings(data_dir=tmp_path / "mistyped"), tmp_path / "a.zip")
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(FagtbError, match=r"2 files .* are absent"):
        save_backup(source.model_copy(update={"storage_url": str(tmp_path)}), tmp_path / "a.zip")


@pytest.mark.slow
def test_the_commands(backup, tmp_path):
    saved = run_fagtb("backup", tmp_path / "a.zip", "--data-dir", backup[0].parent)
    assert "and 2 files" in saved.stdout, saved.stderr
    assert stat.S_IMODE((tmp_path / "a.zip").stat().st_mode) == 0o600
    (tmp_path / "fagtb.sqlite").write_text("This is not a database, whatever its name says.")
    refused = run_fagtb("restore", tmp_path / "a.zip", "--data-dir", tmp_path)
    assert refused.returncode == 2
    assert refused.stderr.startswith("Error: the restore failed in the database")
