"""Plays the scenario beside a running service, and shows what happened."""

import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import httpx
from rich.console import Console
from rich.progress import Progress

from service.cli.demo.scenario import (
    DAYS,
    DRIFTING_DAYS,
    FAIR,
    MONTH,
    PLAIN,
    TRAFFIC_ROWS,
    Scenario,
)
from service.cli.report_tables import comparison_table, plain_text
from service.platform.settings import Settings
from service.server import check_startable, run_server


def run_demo(settings: Settings) -> None:
    """Serve until stopped. A fault in the scenario stops the service and is raised."""
    faults: list[Exception] = []

    def play() -> None:
        try:
            _play(settings)
        except httpx.TransportError:
            pass  # The service has been stopped.
        except Exception as fault:
            faults.append(fault)
            signal.raise_signal(signal.SIGTERM)

    # First, so that the scenario cannot reach some other service on this port.
    check_startable(settings)
    threading.Thread(target=play, name="demo", daemon=True).start()
    try:
        run_server(settings)
    finally:
        if faults:
            raise faults[0]


def _play(settings: Settings) -> None:
    console, url = Console(highlight=False), f"http://{settings.host}:{settings.port}"
    key = settings.admin_key
    headers = {"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}
    table = settings.data_dir / "lending.csv"
    console.print("The demo's lending data is [bold]synthetic[/]: it describes no real people.")
    with (
        httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client,
        Progress(console=Console(stderr=True), redirect_stdout=False) as progress,
    ):

        def step(title: str) -> Callable[[float], None]:
            task = progress.add_task(title, total=1)
            return lambda done: progress.update(task, completed=done)

        _wait_until_ready(client)
        scenario = Scenario(client)
        scenario.clear()
        dataset = scenario.upload(table)
        scenario.train(dataset, PLAIN, step("Training a plain model"))
        scenario.train(dataset, FAIR, step("Training a fair model"))
        reports = {model: scenario.send_traffic(model) for model in (PLAIN, FAIR)}
        alert = scenario.simulate_month(step("Simulating a month"))

    console.print(f"\n[bold]Fairness by sex, over {TRAFFIC_ROWS:,} logged predictions each[/]")
    console.print(comparison_table(reports))
    console.print(
        f"\n[bold]{MONTH}[/] holds the fair model's decisions over {DAYS} simulated days. "
        f"Applicants drift in the last {DRIFTING_DAYS}, and its monitor has fired:"
    )
    console.print(plain_text(alert["summary"]))
    for line in (
        f"\nThe training table  {table}",
        f"The API             {url}/docs",
        f"The dashboard       {url}/#/models/{MONTH}",
        "The service is up. Press Ctrl+C to stop it.",
    ):
        console.print(line, markup=False, soft_wrap=True)


def _wait_until_ready(client: httpx.Client) -> None:
    while True:
        with suppress(httpx.TransportError):
            if client.get("/readyz").is_success:
                return
        time.sleep(0.1)
