"""Requests that arrive slowly or never whole, and answers that nobody reads."""

import http.client
import json
import socket
import time
from contextlib import ExitStack

import psutil
import pytest

from tests.support.models import lending_records, register
from tests.support.processes import wait_for
from tests.support.stored_log import logged_rows


@pytest.fixture
def begin():
    """Sends the start of a request to a server, and returns the connection."""
    with ExitStack() as stack:

        def begin(server, data):
            address = ("127.0.0.1", server.settings["port"])
            connection = stack.enter_context(socket.create_connection(address, 60))
            connection.sendall(data)
            return connection

        yield begin


def head(path, length, *more):
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", f"Content-Length: {length}", *more]
    return "\r\n".join([*lines, "", ""]).encode()


def answer(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, response.read().decode()


def test_a_request_that_stops_arriving_is_ended_and_a_steady_one_is_not(sqlite_site, begin):
    server = sqlite_site.serve(read_timeout_seconds=1)
    idle = begin(server, b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert answer(idle)[0] == 200
    stalled = [begin(server, data) for data in (b"GET /heal", head("/datasets", 9) + b"a,b")]
    silent = [begin(server, data) for data in (b"", b"\r\n")]
    answered_early = begin(server, head("/nowhere", 9))
    assert answer(answered_early)[0] == 404
    dripping = [begin(server, data) for data in (b"GET /", head("/keys", 10**6))]

    piece = b"1,2\n" * 500
    steady = begin(server, head("/datasets", 4 + 30 * len(piece)) + b"a,b\n")
    for turn in range(30):
        steady.sendall(piece)
        for connection in dripping * (turn < 4):
            connection.sendall(b"x")
        time.sleep(0.1)

    assert answer(steady)[0] == 201
    for connection in stalled + dripping:
        status, text = answer(connection)
        assert (status, "FAGTB_READ_TIMEOUT_SECONDS" in text) == (408, True)
    for connection in [*stalled, *silent, answered_early]:
        assert connection.recv(1) == b""
    idle.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert answer(idle)[0] == 200
    assert len(server.client.get("/datasets").json()["items"]) == 1
    assert "Traceback" not in server.log

    endless = begin(server, b"GET / HTTP/1.1\r\nA: ".ljust(2**20 + 1, b"a"))
    assert answer(endless)[0] == 431


def test_a_caller_that_reads_no_answer_is_cut_off(sqlite_site, begin):
    server = sqlite_site.serve(read_timeout_seconds=0.5)
    beyond_buffers = 20_000_000 // len(server.client.get("/openapi.json").content)
    deaf = begin(server, b"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n" * beyond_buffers)
    assert deaf.recv(12) == b"HTTP/1.1 200"
    sockets = psutil.Process(server.process.pid).net_connections

    def is_held():
        return deaf.getsockname() in [tuple(each.raddr) for each in sockets()]

    assert is_held()
    wait_for(lambda: not is_held())
    assert server.client.get("/healthz").status_code == 200


def test_a_request_that_outlives_its_key_changes_nothing(site, begin):
    server, platform = site.serve(), site.platform()
    api, name = server.client, register(platform)
    new_key = {"name": "late", "scopes": ["admin"]}

    def half_sent(path, body, *headers):
        """The server asks for the body only once it has accepted the key."""
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        connection = begin(server, head(path, len(body), "Expect: 100-continue", *headers))
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        return connection, body

    waiting = [half_sent("/keys", new_key)]
    key = api.post("/keys", json=new_key).json()
    api.headers["Authorization"] = f"Bearer {key['key']}"
    other = api.post("/keys", json=new_key).json()["key"]
    waiting += [
        half_sent(path, body, f"Authorization: Bearer {key['key']}")
        for path, body in [
            ("/keys", new_key),
            ("/datasets", b"a,b\n1,2\n"),
            ("/monitors", {"model": name}),
            (f"/models/{name}/predict", {"records": lending_records(1)}),
        ]
    ]
    assert api.delete(f"/keys/{key['id']}").status_code == 204

    for connection, body in waiting:
        connection.sendall(body)
        assert answer(connection)[0] == 401, body
    api.headers["Authorization"] = f"Bearer {other}"
    lists = [api.get(path).json()["items"] for path in ("/keys", "/datasets", "/monitors")]
    assert list(map(len, lists)) == [2, 0, 0]
    assert logged_rows(platform, name) == []
    assert list((site.folder / "data").rglob("*.parquet")) == []
