"""A service with no worker, whose monitoring the test runs by hand, and a webhook receiver."""

import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from service.app import create_app
from service.monitors.runner import run_monitoring
from service.platform.settings import Settings


class Bench:
    def __init__(self, api):
        self.api, self.platform = api, api.app.state.platform

    def watch(self, model, status=201, **rule):
        response = self.api.post("/monitors", json={"model": model, **rule})
        assert response.status_code == status, response.text
        return response.json()

    def look(self, monitor):
        """The monitor once a worker has read all that it can."""
        run_monitoring(self.platform)
        return self.api.get(f"/monitors/{monitor['id']}").json()

    def change(self, monitor, status=200, **fields):
        response = self.api.patch(f"/monitors/{monitor['id']}", json=fields)
        assert response.status_code == status, response.text
        return response.json()

    def alerts(self, **query):
        return self.api.get("/alerts", params=query).json()["items"]


@pytest.fixture
def open_bench(monkeypatch):
    # On a loaded machine a run would otherwise stop before its backlog ends.
    monkeypatch.setattr("service.monitors.runner._LONGEST_RUN_SECONDS", 600)

    def start(site, **settings):
        app = create_app(Settings(**site.settings | settings))
        return Bench(stack.enter_context(TestClient(app, base_url="http://localhost")))

    with ExitStack() as stack:
        yield start


@pytest.fixture
def bench(site, open_bench):
    return open_bench(site, monitor_piece_rows=1_000)


@pytest.fixture
def receiver():
    """Answers with each of `statuses` in turn and then with 204; for a None, it never answers."""
    state, closing = SimpleNamespace(requests=[], statuses=[]), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            state.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
            status = state.statuses.pop(0) if state.statuses else 204
            if status is None:
                closing.wait()
                return
            self.send_response(status)
            self.send_header("Location", "/hooks/elsewhere")
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        state.url = f"http://127.0.0.1:{server.server_port}/hooks"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield state
        closing.set()
        server.shutdown()
