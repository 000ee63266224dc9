"""Real `fagtb` processes for tests."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import httpx

FAGTB = [sys.executable, "-m", "service"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(look, seconds=120, what="the condition"):
    """The first truthy result of `look`. The limit guards against a hang; it is no timing."""
    deadline = time.monotonic() + seconds
    while not (result := look()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


def environment(settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("FAGTB_")}
    chosen = {f"FAGTB_{k.upper()}": str(v) for k, v in settings.items() if v is not None}
    return inherited | chosen


def run_fagtb(*arguments, **settings):
    command = [*FAGTB, *map(str, arguments)]
    return subprocess.run(command, env=environment(settings), capture_output=True, text=True)


class Process:
    """One `fagtb` command, in a process group of its own, with its output in a file."""

    def __init__(self, command, log_path, settings):
        self._command, self.log_path, self.settings = command, log_path, settings
        self.process = None

    def start(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                [*FAGTB, *self._command],
                env=environment(self.settings),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self

    def kill(self):
        """kill -9, of the command and its children."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def terminate(self):
        self.process.terminate()
        return self.process.wait(120)

    @property
    def log(self):
        return self.log_path.read_text()


class Server(Process):
    def __init__(self, log_path, settings, command="serve"):
        settings = {"port": free_port(), "workers": 0} | settings
        super().__init__([command], log_path, settings)
        self.url = f"http://127.0.0.1:{settings['port']}"
        self.client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)

    def start(self):
        super().start()
        wait_for(self._is_ready, what="the server to start")
        return self

    def _is_ready(self):
        assert self.process.poll() is None, self.log
        try:
            return self.client.get("/readyz").status_code == 200
        except httpx.TransportError:
            return False
