"""The server's peak memory while it imports, amends and exports a log, at two sizes.

Each step has a server of its own, so that its peak is its own. Beside the import stands pandas,
which reads the same file whole and writes it to SQLite with no index, check or count.

Then an erasure of scattered ids, and records that bring new values, on a log of 1,400 days and on
one with ten times the rows, cohorts and ids.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.csv

from tests.support.processes import Server

RESULTS = Path(__file__).parent / "results" / "log_streaming.json"
SIZES, QUICK_SIZES = (300_000, 1_200_000), (25_000, 50_000)
ERASED_IDS, QUICK_ERASED_IDS = (2_000, 20_000), (40, 400)
DEFINITION = {"positive_label": 1, "negative_labels": [0], "sensitive": ["sex", "race"]}
PANDAS = """
import sqlite3, sys, pandas
pandas.read_csv(sys.argv[1]).to_sql("log", sqlite3.connect(sys.argv[2]), index=False)
print(flush=True)
input()
"""


def write_files(folder: Path, rows: int) -> None:
    """A year of decisions in the order of their times, and outcomes for a quarter of them."""
    random = np.random.default_rng(0)
    scores = random.random(rows)
    seconds = np.sort(random.integers(1_700_000_000, 1_700_000_000 + 365 * 86_400, rows))
    ids = pa.array(f"case-{number:09}" for number in range(rows))
    log = {
        "prediction_id": ids,
        "timestamp": pa.array(seconds, pa.timestamp("s")),
        "decision": (scores > 0.7).astype(int),
        "score": scores,
        "sex": random.choice(["F", "M"], rows),
        "race": random.choice(["A", "B", "C", "D"], rows),
    }
    outcomes = {"prediction_id": ids[::4], "outcome": random.integers(0, 2, len(ids[::4]))}
    for name, columns in (("log", log), ("outcomes", outcomes)):
        pyarrow.csv.write_csv(pa.table(columns), folder / f"{name}.csv")


def peak_megabytes(pid: int) -> float:
    """Linux's own high-water mark, which no sampling can miss."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def upload(route: str, folder: Path) -> Callable[[httpx.Client], int]:
    def run(api: httpx.Client) -> int:
        api.put("/models/m", json=DEFINITION).raise_for_status()
        with (folder / f"{route}.csv").open("rb") as file:
            answer = api.post(f"/models/m/{route}", content=file, timeout=None)
        return answer.raise_for_status().json()["logged" if route == "log" else "changed"]

    return run


def download(format: str, rows: int) -> Callable[[httpx.Client], int]:
    def run(api: httpx.Client) -> int:
        with api.stream("GET", "/models/m/predictions", params={"format": format}) as response:
            lines = sum(chunk.count(b"\n") for chunk in response.raise_for_status().iter_bytes())
        assert format == "parquet" or lines == rows + (format == "csv")
        return rows

    return run


def measure(folder: Path, rows: int) -> Iterator[tuple[str, int, float, float]]:
    """Each step's name, rows, seconds and peak."""
    write_files(folder, rows)
    steps = {"import": upload("log", folder), "outcomes": upload("outcomes", folder)}
    steps |= {f"export, {format}": download(format, rows) for format in ("csv", "jsonl", "parquet")}
    for name, step in steps.items():
        server = Server(folder / "server.log", {"data_dir": folder / "data"})
        try:
            server.start()
            started = time.perf_counter()
            done = step(server.client)
            yield name, done, time.perf_counter() - started, peak_megabytes(server.process.pid)
        finally:
            server.kill()
    command = [sys.executable, "-c", PANDAS, folder / "log.csv", folder / "pandas.sqlite"]
    started = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as peer:
        assert peer.stdout and peer.stdout.readline()  # noqa: PT018
        yield "import by pandas", rows, time.perf_counter() - started, peak_megabytes(peer.pid)
        peer.communicate(b"\n")


def measure_erasure(folder: Path, ids: int) -> dict[str, float]:
    """On a log with five rows for each id to erase, and a cohort for every two."""
    random, rows = np.random.default_rng(0), 5 * ids
    cohorts = np.arange(rows) % (ids // 2)
    log = {
        "prediction_id": np.arange(rows),
        "timestamp": pa.array(random.integers(0, 1_400 * 86_400, rows), pa.timestamp("s")),
        "score": random.random(rows),
        "sex": cohorts % 100,
        "race": cohorts // 100,
    }
    pyarrow.csv.write_csv(pa.table(log), folder / "log.csv")
    server = Server(folder / "server.log", {"data_dir": folder / "data"})

    def seconds_to_log(model: str, **values: int) -> float:
        started, records = time.perf_counter(), [{"decision": 1, **values}]
        server.client.post(f"/models/{model}/log", json={"records": records}).raise_for_status()
        return time.perf_counter() - started

    def erase() -> float:
        body = {"prediction_ids": random.choice(rows, ids, replace=False).tolist(), "scope": "all"}
        started = time.perf_counter()
        answer = server.client.post("/models/m/erasures", json=body, timeout=None)
        assert answer.raise_for_status().json()["erased"] == ids
        return time.perf_counter() - started

    try:
        upload("log", folder)(server.start().client)
        server.client.put("/models/other", json=DEFINITION).raise_for_status()
        new_cohort = np.median([seconds_to_log("m", sex=n, race=-1) for n in range(50)])
        with ThreadPoolExecutor(1) as pool:
            erasing, waits = pool.submit(erase), [seconds_to_log("other")]
            while not erasing.done():
                time.sleep(0.02)
                waits.append(seconds_to_log("other"))
        return {
            "the erasure": erasing.result(),
            "the longest write to another model beside it": max(waits),
            "a record with a new cohort": float(new_cohort),
        }
    finally:
        server.kill()


def compare_erasures(sizes: tuple[int, int]) -> dict[int, dict[str, float]]:
    results = {}
    for ids in sizes:
        with TemporaryDirectory() as folder:
            results[ids] = measure_erasure(Path(folder), ids)
    heads = " | ".join(f"ms, {ids:,} ids and {ids // 2:,} cohorts" for ids in sizes)
    print(f"| step | {heads} | growth |\n" + "| --- " * 4 + "|")
    for name in results[sizes[0]]:
        small, large = (results[ids][name] * 1000 for ids in sizes)
        print(f"| {name} | {small:,.0f} | {large:,.0f} | {large / small:.1f}× |")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it works")
    parser.add_argument("--rows", type=int, nargs=2, help="the two sizes")
    parser.add_argument("--erasure", action="store_true", help="only the erasure")
    arguments = parser.parse_args()
    erasures = compare_erasures(QUICK_ERASED_IDS if arguments.quick else ERASED_IDS)
    if arguments.erasure:
        return
    print()
    sizes = arguments.rows or (QUICK_SIZES if arguments.quick else SIZES)
    results: dict[str, list[dict[str, Any]]] = {}
    for size in sizes:
        with TemporaryDirectory() as folder:
            for name, rows, seconds, peak in measure(Path(folder), size):
                figures = {"log_rows": size, "rows_per_second": rows / seconds, "peak_mb": peak}
                results.setdefault(name, []).append(figures)
    peaks = " | ".join(f"peak MB, {size:,} rows" for size in sizes)
    print(f"| step | {peaks} | growth | rows/s, larger |\n" + "| --- " * 5 + "|")
    for name, (small, large) in results.items():
        print(
            f"| {name} | {small['peak_mb']:.0f} | {large['peak_mb']:.0f} "
            f"| {large['peak_mb'] / small['peak_mb']:.2f}× | {large['rows_per_second']:,.0f} |"
        )
    document = {"cores": os.cpu_count(), "steps": results, "erasure_seconds": erasures}
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.write_text(json.dumps(document, indent=1))


if __name__ == "__main__":
    main()
