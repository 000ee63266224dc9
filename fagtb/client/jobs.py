"""A job on the service, and waiting for it."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from fagtb.client.connection import Connection, Json, path_of
from fagtb.client.errors import JobError, ServiceError, warn
from fagtb.client.frames import FilePath
from fagtb.client.progress import progress_line
from fagtb.client.results import Result
from fagtb.files import replacing

_SHORTEST_POLL, _LONGEST_POLL = 0.1, 2.0
# A worker that is only starting or restarting is back within this.
_WORKER_SECONDS = 30


class Job(Result):
    """A job as it last was. Its table is a comparison's versions or a frontier's candidates."""

    def __init__(self, document: Json, connection: Connection, progress: bool | None) -> None:
        super().__init__({})
        self._connection, self._progress = connection, progress
        self._warned = set[str]()
        self._take(document)

    @property
    def id(self) -> str:
        return str(self["id"])

    @property
    def version(self) -> int:
        """The version that the job made. This waits for it."""
        number: int = self.wait()["version"]
        return number

    @property
    def card(self) -> Result:
        """That version's card."""
        return read_card(self._connection, self["model"], self.version)

    def wait(self, timeout: float | None = None) -> Self:
        """Return once the job has succeeded. Raises `JobError` if it failed or was canceled, and
        `TimeoutError` after `timeout` seconds, which leaves it running."""
        if self["finished_at"] is None:
            try:
                self._follow(timeout)
            except (ServiceError, TimeoutError, KeyboardInterrupt) as error:
                error.add_note(f"The job was not canceled; client.job({self.id!r}) finds it again.")
                raise
        self._warn(self["warnings"])
        if self["status"] != "succeeded":
            failure = JobError(self["error"] or f"the job was {self['status']}")
            failure.job = self
            raise failure
        return self

    def download(self, path: FilePath) -> None:
        """Save a comparison's or a frontier's record, as one HTML page. This waits for it."""
        reply = self._connection.fetch("GET", path_of("jobs", self.wait().id, "result"))
        with replacing(Path(path).expanduser()) as file:
            file.write(reply.content)

    def cancel(self) -> None:
        """Stop the job. From then on it adds no version."""
        path = path_of("jobs", self.id, "cancel")
        self._take(self._connection.read("POST", path, idempotent=True))

    def _follow(self, timeout: float | None) -> None:
        with progress_line(f"{self['kind']} {self['model']}", self._progress) as report:
            for waited in polls(timeout):
                self._take(self._connection.read("GET", path_of("jobs", self.id)))
                report(self["progress"], self["status"])
                if self["finished_at"] is not None:
                    return
                if self["waiting_for_worker"] and waited > _WORKER_SECONDS:
                    self._warn(["the job is waiting, as no worker is alive; start `fagtb worker`"])
        raise TimeoutError(f"the job is still {self['status']} after {timeout} seconds")

    def _take(self, document: Json) -> None:
        self.update(document)
        self._table = next((key for key in ("comparison", "candidates") if self.get(key)), None)

    def _warn(self, messages: list[str]) -> None:
        fresh = [message for message in messages if message not in self._warned]
        self._warned.update(fresh)
        warn(fresh)


def read_card(connection: Connection, name: str, version: int) -> Result:
    """Its warnings are part of it, and were raised by its job."""
    path = path_of("models", name, "versions", version)
    return Result(connection.read("GET", path), "evaluation.groups")


def polls(timeout: float | None) -> Iterator[float]:
    """The seconds waited so far: at once, then ever less often, and last at the timeout."""
    start = time.monotonic()
    while True:
        yield (waited := time.monotonic() - start)
        if timeout is not None and waited >= timeout:
            return
        pause = min(max(waited / 10, _SHORTEST_POLL), _LONGEST_POLL)
        time.sleep(pause if timeout is None else min(pause, timeout - waited))
