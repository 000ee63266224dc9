"""A real PgBouncer in transaction mode, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from sqlalchemy import make_url

from tests.support.processes import free_port, wait_for


@contextmanager
def pgbouncer(database_url):
    """The URL of the same database through the pooler."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if program is None:
        pytest.skip("PgBouncer is absent: put pgbouncer on PATH")
    url, port = make_url(database_url), free_port()
    with tempfile.TemporaryDirectory() as folder:
        # It refuses to run as root, and its user must be able to read this folder.
        Path(folder).chmod(0o755)
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(
            f"[databases]\n{url.database} = host={url.host} port={url.port} user={url.username}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
            "default_pool_size = 6\nmin_pool_size = 4\n"
        )
        user = "nobody" if os.geteuid() == 0 else None
        process = subprocess.Popen([program, "--quiet", settings], user=user, cwd=folder)
        try:
            wait_for(lambda: _listens(port), what="PgBouncer to start")
            yield url.set(port=port).render_as_string()
        finally:
            process.terminate()
            process.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
