"""A deletion counts only once the data is gone."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from service.platform.cleanup import clean_up_files, count_pending_deletions, delete_files_later
from tests.support.s3 import point_at


class StubbornS3(BaseHTTPRequestHandler):
    """Refuses to delete its `locked` keys as Amazon's does: inside a 200."""

    def do_HEAD(self):
        self._answer("", 200 if self.path.removeprefix("/bucket/") in self.server.keys else 404)

    def do_GET(self):
        prefix = parse_qs(urlsplit(self.path).query).get("prefix", [""])[0]
        found = (key for key in self.server.keys if key.startswith(prefix))
        listed = "".join(f"<Contents><Key>{key}</Key><Size>1</Size></Contents>" for key in found)
        self._answer(f"<ListBucketResult>{listed}</ListBucketResult>")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        asked = {key for key in self.server.keys if f"<Key>{key}</Key>" in body}
        self.server.keys -= asked - self.server.locked
        errors = "".join(
            f"<Error><Key>{key}</Key><Code>AccessDenied</Code></Error>"
            for key in asked & self.server.locked
        )
        self._answer(f"<DeleteResult>{errors}</DeleteResult>")

    def _answer(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture
def s3(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), StubbornS3) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, value in point_at(server.server_port).items():
            monkeypatch.setenv(name, value)
        yield server
        server.shutdown()


def test_a_deletion_that_s3_refuses_is_reported_and_retried(sqlite_site, s3, caplog):
    s3.locked = {"root/a/graph", "root/b"}
    s3.keys = s3.locked | {"root/a/terms", "root/c"}
    platform = sqlite_site.platform(storage_url="s3://bucket/root")

    def pending_after_clean_up():
        clean_up_files(platform)
        with platform.database.read() as connection:
            return count_pending_deletions(connection)

    with platform.database.write() as connection:
        for key in "abc":
            delete_files_later(connection, key)
    assert pending_after_clean_up() == 2
    assert s3.keys == s3.locked
    assert "did not delete a/graph" in caplog.text
    s3.locked = set()
    assert pending_after_clean_up() == 0
    assert s3.keys == set()
