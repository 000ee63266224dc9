"""A service with no worker, whose monitoring the test runs by hand."""

from contextlib import ExitStack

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
