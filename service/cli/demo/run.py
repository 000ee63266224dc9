"""Plays the scenario beside a running service, and shows what happened."""

import signal
import threading
from contextlib import suppress

import httpx
from rich.console import Console

from fagtb.client.client import Client
from fagtb.client.errors import ServiceError
from fagtb.client.jobs import polls
from fagtb.errors import FagtbError
from service.cli.demo.scenario import (
    DAYS,
    DRIFTING_DAYS,
    FAIR,
    MONTH,
    TRAFFIC_ROWS,
    Scenario,
)
from service.cli.report_tables import comparison_table, plain_text
from service.platform.settings import Settings
from service.server import check_startable, run_server

_HAS_KEYS = "this data folder has API keys; give the demo its own with --data-dir"


def run_demo(settings: Settings) -> None:
    """Serve until stopped. A fault in the scenario stops the service and is raised."""
    faults: list[Exception] = []

    def play() -> None:
        try:
            _play(settings)
        except Exception as fault:
            if isinstance(fault, ServiceError) and fault.status is None:
                return  # The service has been stopped.
            if isinstance(fault, ServiceError) and fault.status == httpx.codes.UNAUTHORIZED:
                fault = FagtbError(_HAS_KEYS)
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
    key = settings.admin_key.get_secret_value() if settings.admin_key else ""
    table = settings.data_dir / "lending.csv"
    console.print("The demo's lending data is [bold]synthetic[/]: it describes no real people.")
    _wait_until_ready(url)
    console.print(f"Follow it on the dashboard: {url}", markup=False, soft_wrap=True)
    # With a transport of its own, the client ignores proxy variables.
    with Client(url, key, transport=httpx.HTTPTransport()) as client:
        scenario = Scenario(client)
        scenario.clear()
        console.print("Training a plain and a fair model...")
        reports = scenario.serve_two_models(table)
        console.print(f"\n[bold]Fairness by sex, over {TRAFFIC_ROWS:,} logged predictions each[/]")
        console.print(comparison_table(reports))
        scenario.simulate_month()
        console.print(f"\n[bold]From an alert to a fix, on {FAIR}[/]")
        for number, line in enumerate(scenario.fix_a_breach(), 1):
            console.print(plain_text(f"{number}. {line}"))

    console.print(
        f"\n[bold]{MONTH}[/] has the same shift in the last {DRIFTING_DAYS} of {DAYS} simulated "
        "days. Nobody has fixed that one, so its alert still fires."
    )
    for line in (
        f"\nThe training table  {table}",
        f"The API             {url}/docs",
        f"The dashboard       {url}/#/models/{MONTH}",
        "The service is up. Press Ctrl+C to stop it.",
    ):
        console.print(line, markup=False, soft_wrap=True)


def _wait_until_ready(url: str) -> None:
    with httpx.Client(base_url=url, trust_env=False) as client:
        for _ in polls(None):
            with suppress(httpx.TransportError):
                if client.get("/readyz").is_success:
                    return
