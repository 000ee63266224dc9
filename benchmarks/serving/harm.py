"""Callers that could slow everyone else. Each sets itself up, and returns the request to repeat."""

import io
import itertools
import json
import random
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.fairness_speed import fill_log
from service.platform.context import Platform
from tests.support import jobs
from tests.support.models import unique_name
from tests.support.processes import Server

_JSON = {"Content-Type": "application/json"}


@dataclass
class Stage:
    """`add_model` serves the measured model under a new name. `scale` below 1 shrinks the logs."""

    server: Server
    platform: Platform
    add_model: Callable[[], str]
    records: list[dict]
    scale: float

    def post(self, path: str, status: int = 200, **request) -> httpx.Response:
        reply = self.server.client.post(path, **request)
        assert reply.status_code == status, reply.text[:500]
        return reply

    def declare(self, **definition) -> str:
        name, labels = unique_name(), {"positive_label": 1, "negative_labels": [0]}
        self.server.client.put(f"/models/{name}", json=labels | definition).raise_for_status()
        return name

    def crowded_log(self, rows: int) -> tuple[str, int]:
        """A model whose rows spread over 1,400 days and 19,900 cohorts, and their number."""
        name, rows = self.declare(sensitive=["group"], segments=["branch"]), int(rows * self.scale)
        days = np.datetime64("2021-01-01") + np.random.default_rng(0).integers(1400, size=rows)
        lines = (
            f"{at},{day},{at % 2},g{at % 100},b{at // 100 % 199}" for at, day in enumerate(days)
        )
        table = "\n".join(["prediction_id,timestamp,decision,group,branch", *lines])
        self.post(f"/models/{name}/log", content=table)
        return name, rows


def junk_groups(stage: Stage):
    path, numbers = f"/models/{stage.add_model()}/predict", itertools.count()

    def send():
        records = [record | {"sex": f"customer {next(numbers)}"} for record in stage.records[:200]]
        stage.post(path, json={"records": records})

    return send


def overflowing_cohorts(stage: Stage):
    name, numbers = stage.crowded_log(19_900)[0], itertools.count()

    def send():
        records = [
            {"decision": 1, "group": f"g{100 + at % 100}", "branch": f"b{at // 100 % 199}"}
            for at in itertools.islice(numbers, 200)
        ]
        stage.post(f"/models/{name}/log", json={"records": records})

    return send


def audits(stage: Stage):
    name = stage.declare(sensitive=["sex", "race"])
    fill_log(stage.platform, name, int(1_000_000 * stage.scale))
    query = {"model": name, "audit": True}
    # A report may be turned away for a while; what counts is what it does to predictions.
    return lambda: stage.server.client.get("/fairness", params=query)


def parquet_bomb(stage: Stage):
    long = pa.DictionaryArray.from_arrays(pa.array([0, 1] * 10_000), ["a" * 32_000, "b" * 32_000])
    columns = {
        name: long if isinstance(value, str) else pa.repeat(value, len(long))
        for name, value in stage.records[0].items()
    }
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return lambda: stage.post("/models/income/predict", 413, content=file.getvalue())


def empty_records(stage: Stage):
    body = b'{"records":[' + b"{}," * 5_500_000 + b"{}]}"
    return lambda: stage.post("/models/income/predict", 413, content=body, headers=_JSON)


def _erasures(stage: Stage, size: int, pause: float):
    name, rows = stage.crowded_log(400_000)
    ids = list(map(str, range(rows)))
    random.Random(0).shuffle(ids)
    waiting, size = itertools.cycle(ids), max(1, int(size * stage.scale))

    def erase():
        body = {"prediction_ids": list(itertools.islice(waiting, size)), "scope": "all"}
        stage.post(f"/models/{name}/erasures", json=body)
        time.sleep(pause)

    return erase


def half_sent(stage: Stage):
    address = ("127.0.0.1", stage.server.settings["port"])

    def hold():
        with ExitStack() as stack:
            for _ in range(200):
                connection = stack.enter_context(socket.create_connection(address))
                connection.sendall(b"POST /models/income/predict HTTP/1.1\r\nHost: loc")
            time.sleep(1)

    return hold


def batches(stage: Stage):
    body = json.dumps({"records": stage.records}).encode()
    return lambda: stage.post("/models/income/predict", content=body, headers=_JSON)


# Each caller's set-up, and how many of its requests are under way at once.
CALLERS = {
    "batches of 1,000": (batches, 1),
    "batches with customer ids as groups": (junk_groups, 1),
    "new cohorts for a log that has 19,900": (overflowing_cohorts, 1),
    "22 audits of 1M rows at once": (audits, 22),
    "a small Parquet file of huge categories": (parquet_bomb, 1),
    "5.5M empty records": (empty_records, 1),
    "erasures of 20,000 scattered ids": (lambda stage: _erasures(stage, 20_000, 0), 1),
    "four erasures a second": (lambda stage: _erasures(stage, 1, 0.25), 1),
    "200 half-sent requests": (half_sent, 1),
}


@contextmanager
def repeating(request: Callable[[], object], at_once: int) -> Iterator[None]:
    """Keep the request going for the length of the block. If it fails, so does the block."""
    stop = threading.Event()

    def repeat():
        while not stop.is_set():
            request()

    with ThreadPoolExecutor(at_once) as pool:
        loops = [pool.submit(repeat) for _ in range(at_once)]
        try:
            yield
        finally:
            stop.set()
    for loop in loops:
        loop.result()


@contextmanager
def training(client: httpx.Client, request: dict) -> Iterator[None]:
    job = jobs.submit(client, request)
    jobs.mid_fit(client, job)
    yield
    assert client.post(f"/jobs/{job}/cancel").json()["status"] == "canceled"
    # The worker learns of it at its next heartbeat.
    time.sleep(5)
