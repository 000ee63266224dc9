"""One real server and one Chromium for the dashboard's tests, which keep apart by model name."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from service.platform.context import open_platform
from service.platform.settings import Settings
from tests.support.processes import Server
from tests.support.receiver import receiving
from tests.support.screen import AXE, KEY, PATIENCE, Screen


@pytest.fixture(scope="session")
def receiver():
    with receiving() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def dashboard(tmp_path_factory, receiver):
    """A server with a worker. Its `client` has an admin key."""
    folder = tmp_path_factory.mktemp("dashboard")
    settings = {
        "data_dir": folder / "data",
        "admin_key": KEY,
        "workers": 1,
        "training_threads": 1,
        "monitor_interval_seconds": 0.3,
        "channels": f"risk-team=json://127.0.0.1:{receiver.port}/risk",
        "webhook_allowlist": receiver.url,
    }
    server = Server(folder / "server.log", settings)
    server.client.headers["Authorization"] = f"Bearer {KEY}"
    try:
        yield server.start()
    finally:
        server.kill()


@pytest.fixture(scope="session")
def platform(dashboard):
    """The server's database and files, where `register` puts cached models without a job."""
    with open_platform(Settings(data_dir=dashboard.settings["data_dir"])) as platform:
        yield platform


# Playwright keeps an event loop running, which other modules' tests could not share.
@pytest.fixture(scope="module")
def browser():
    program = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if program is None:
        pytest.skip("Chromium is absent: install it, or put it on PATH")
    if not AXE.exists():
        pytest.skip("axe-core is absent: run `npm ci`")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def screen(browser, dashboard):
    with browser.new_context(viewport={"width": 1280, "height": 860}) as context:
        screen = Screen(context.new_page(), dashboard)
        yield screen
        screen.finish()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "dashboard" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
