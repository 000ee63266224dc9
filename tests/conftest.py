"""Real servers and databases. Tests that share a server keep apart by using their own models."""

from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

from service.platform.context import open_platform
from service.platform.settings import Settings
from tests.support import postgres as postgres_support
from tests.support.processes import Process, Server


@pytest.fixture(autouse=True)
def _seeded():
    """An estimator without a `random_state` draws on NumPy's global generator."""
    np.random.seed(0)


@pytest.fixture(scope="session")
def postgres():
    if postgres_support.find_programs() is None:
        pytest.skip("PostgreSQL is absent: install it, or put pg_ctl on PATH")
    server = postgres_support.Postgres()
    yield server
    server.remove()


class Site:
    """One database and one file store, and the processes that run on them."""

    def __init__(self, folder, database_url, stack):
        self.folder, self._stack, self._started = folder, stack, 0
        self.settings = {"data_dir": folder / "data", "database_url": database_url}

    def serve(self, **settings):
        """Start `fagtb serve` (no worker unless `workers=` is given) and wait until it is ready."""
        return self._start(Server(self._log_path(), self.settings | settings))

    def worker(self, **settings):
        return self._start(Process(["worker"], self._log_path(), self.settings | settings))

    def platform(self, **settings):
        """The site's database and files, opened in the test's own process."""
        return self._stack.enter_context(open_platform(Settings(**self.settings | settings)))

    def _log_path(self):
        self._started += 1
        return self.folder / f"process-{self._started}.log"

    def _start(self, process):
        self._stack.callback(process.kill)
        return process.start()


@contextmanager
def _site(request, backend, folder):
    url = request.getfixturevalue("postgres").new_database() if backend == "postgresql" else None
    with ExitStack() as stack:
        yield Site(folder, url, stack)


@pytest.fixture(params=["sqlite", "postgresql"])
def backend(request):
    return request.param


@pytest.fixture
def site(request, backend, tmp_path):
    """An empty site, once on each database."""
    with _site(request, backend, tmp_path) as site:
        yield site


@pytest.fixture
def sqlite_site(request, tmp_path):
    with _site(request, "sqlite", tmp_path) as site:
        yield site


@pytest.fixture
def postgres_site(request, tmp_path):
    with _site(request, "postgresql", tmp_path) as site:
        yield site


@pytest.fixture(scope="session")
def shared_services(request, tmp_path_factory):
    """Starts each database's shared server on first use, and keeps it whatever the test order."""
    started = {}

    def get(backend):
        if backend not in started:
            site = stack.enter_context(_site(request, backend, tmp_path_factory.mktemp(backend)))
            server = site.serve(workers=1, training_threads=1, monitor_interval_seconds=0.3)
            started[backend] = (server, site.platform())
        return started[backend]

    with ExitStack() as stack:
        yield get


@pytest.fixture
def server(shared_services, backend):
    """The shared `fagtb serve`, with one worker, once on each database."""
    return shared_services(backend)[0]


@pytest.fixture
def api(server):
    return server.client


@pytest.fixture
def platform(shared_services, backend):
    """The shared server's database and files."""
    return shared_services(backend)[1]


_PROCESS_FIXTURES = {"postgres", "site", "sqlite_site", "postgres_site", "shared_services"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _PROCESS_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
