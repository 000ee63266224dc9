"""`fagtb serve`: the API's processes and the workers beside them."""

import os
import signal
import socket
import sys
from functools import partial
from typing import Any

import uvicorn

from fagtb.errors import FagtbError
from service.access.guard import Guard
from service.jobs.queue_storage import check_queue_rights
from service.monitors.channels import check_channels
from service.platform.context import open_platform
from service.platform.json_logging import configure_logging
from service.platform.processes import PARENT_VARIABLE, supervised
from service.platform.scratch import scratch_folder
from service.platform.settings import Settings
from service.web.connections import DeadlineProtocol

_DRAIN_SECONDS = 30
# Longer than the 60 seconds for which common load balancers keep an idle connection.
_KEEP_ALIVE_SECONDS = 75


def check_startable(settings: Settings) -> None:
    """Migrate, and fail with a plain message before any child process has started."""
    check_channels(settings)
    with open_platform(settings) as platform:
        Guard(platform).check_address()
        if settings.workers:
            check_queue_rights(platform.database)
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        code = error.errno or 0
        reason = os.strerror(code) if code > 0 else "no such address"
        raise FagtbError(
            f"cannot listen on {settings.host}:{settings.port} ({reason}); see --host and --port"
        ) from None


def run_server(settings: Settings) -> None:
    check_startable(settings)
    configure_logging(settings.log_level)
    os.environ.update(settings.as_environment() | {PARENT_VARIABLE: str(os.getpid())})
    # Arrow's own allocator holds on to tens of megabytes after a large import.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Uvicorn drains, then raises the signal again; by default that would skip the clean-up below.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    protocol: Any = partial(DeadlineProtocol, seconds=settings.read_timeout_seconds)
    worker = [sys.executable, "-P", "-m", "service", "worker"]
    with (
        supervised(worker, settings.workers, dict(os.environ)),
        scratch_folder() as metrics_folder,
    ):
        if settings.processes > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(metrics_folder)
        uvicorn.run(
            "service.app:create_served_app",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.processes,
            lifespan="on",
            http=protocol,
            ws="none",
            root_path=settings.root_path,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
            timeout_worker_healthcheck=60,
        )
