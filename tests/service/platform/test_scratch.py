"""Users' rows do not outlast the process that held them in a temporary file."""

import os
import shutil
import socket
import subprocess
import tempfile

import pytest

from service.platform.scratch import remove_abandoned_scratch, scratch_folder
from tests.support.processes import FAGTB, environment, wait_for


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file() and path.stat().st_size]


def test_a_killed_upload_is_removed_at_the_next_start(sqlite_site, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    server = sqlite_site.serve()
    with socket.create_connection(("127.0.0.1", server.settings["port"])) as caller:
        head = b"POST /datasets HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 99000000\r\n\r\n"
        caller.sendall(head + b"name,race\n" * 500_000)
        wait_for(lambda: files_in(temporary), what="the upload's file")
        server.kill()
    assert files_in(temporary)
    server.start()
    assert files_in(temporary) == []


def test_a_folder_in_use_is_kept(tmp_path):
    with scratch_folder(tmp_path) as folder:
        abandoned = shutil.copytree(folder, f"{folder}-abandoned")
        for each in (folder, abandoned):
            os.utime(each, (0, 0))
        remove_abandoned_scratch(tmp_path)
        assert list(tmp_path.iterdir()) == [folder]
    assert list(tmp_path.iterdir()) == []


def test_a_temporary_folder_that_the_system_removed_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with scratch_folder() as folder:
        assert folder.is_dir()
        assert folder.parent.name == "gone"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_terminated_backup_leaves_nothing(sqlite_site, tmp_path):
    sqlite_site.platform().blobs.put_bytes("kept", b"x")
    # Reading this stored file never ends, so the signal surely comes in mid-backup.
    os.mkfifo(sqlite_site.settings["data_dir"] / "files" / "endless")
    (backups := tmp_path / "backups").mkdir()
    command = [*FAGTB, "backup", backups / "fagtb.zip"]
    with subprocess.Popen(command, env=environment(sqlite_site.settings)) as backup:
        wait_for(lambda: list(backups.glob("*/*")), what="the backup to begin")
        backup.terminate()
    assert backup.returncode == 143
    assert list(backups.iterdir()) == []
