"""Logged predictions a second, beside MLServer and hand-written FastAPI, all loaded by wrk."""

import argparse
import json
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil

from benchmarks.fairness_speed import fill_log
from benchmarks.serving.contestants import JOB, Contestants
from benchmarks.serving.load import Target, compare
from tests.support import jobs
from tests.support.postgres import Postgres, find_programs

RESULTS = Path(__file__).parent.parent / "results"
BATCH_CONNECTIONS = 4
PEERS = {
    "FastAPI, pandas and LightGBM, no log": "/pandas",
    "FastAPI and LightGBM tuned by hand, no log": "/look-ups",
}


def beside_peers(contestants, measure, long_log_rows):
    server = contestants.fagtb(contestants.site("sqlite")[1], workers=1)
    peer = contestants.fastapi()
    singles = contestants.predictions(server, contestants.singles, 32)
    scenes = {
        "an empty FastAPI route": [Target(f"{peer}/empty", contestants.singles)],
        "fagtb": [singles],
        "MLServer, no log": [contestants.mlserver()],
        **{name: [Target(peer + path, contestants.singles)] for name, path in PEERS.items()},
    }
    if long_log_rows:
        platform, settings = contestants.site("long-log")
        record = contestants.singles[0]["records"][0]
        fill_log(platform, "income", long_log_rows, json.dumps(list(record.values())))
        long_log = contestants.predictions(contestants.fagtb(settings), contestants.singles, 32)
        scenes[f"fagtb, on a log of {long_log_rows:,} rows"] = [long_log]
    results = measure(scenes)

    few = contestants.predictions(server, contestants.singles, 4)
    results |= measure(
        {
            "batches: fagtb": [
                contestants.predictions(server, contestants.batches, BATCH_CONNECTIONS)
            ],
            **{
                f"batches: {name}": [Target(peer + path, contestants.batches, BATCH_CONNECTIONS)]
                for name, path in PEERS.items()
            },
            "4 connections, alone": [few],
            "4 connections, beside a stream of batches": [
                few,
                contestants.predictions(server, contestants.batches, 1),
            ],
        }
    )
    dataset = jobs.upload(server.client, contestants.training_file.read_bytes())
    job = jobs.submit(
        server.client, JOB | {"dataset": dataset, "model": "busy", "params": jobs.ENDLESS}
    )
    jobs.mid_fit(server.client, job)
    results |= measure({"4 connections, beside a training job": [few]})
    assert server.client.post(f"/jobs/{job}/cancel").json()["status"] == "canceled"
    return results, psutil.Process(server.process.pid).memory_info().rss / 1e6


def on_postgres(contestants, measure, stack):
    postgres = Postgres()
    stack.callback(postgres.remove)
    _, settings = contestants.site("postgresql", postgres.new_database())
    one, two = contestants.fagtb(settings), contestants.fagtb(settings)
    halves = [contestants.predictions(server, contestants.singles, 16) for server in (one, two)]
    results = measure(
        {
            "PostgreSQL, one replica": [contestants.predictions(one, contestants.singles, 32)],
            "PostgreSQL, two replicas": halves,
        }
    )
    return {
        name: [{"rate": sum(r["rate"] for r in runs), "p99_ms": max(r["p99_ms"] for r in runs)}]
        for name, runs in results.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one short round, and no long log")
    quick = parser.parse_args().quick

    def measure(scenes):
        return compare(scenes, seconds=2, rounds=1 if quick else 5)

    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        contestants = Contestants(Path(folder), stack)
        results, megabytes = beside_peers(contestants, measure, 0 if quick else 10_000_000)
        if find_programs():
            results |= on_postgres(contestants, measure, stack)

    print("| | requests a second | p99 ms |\n| --- | --- | --- |")
    for name, (first, *_) in results.items():
        print(f"| {name} | {first['rate']:,.0f} | {first['p99_ms']:.1f} |")
    print()
    for ours, theirs in (
        ("fagtb", "MLServer, no log"),
        ("fagtb", "an empty FastAPI route"),
        *(("batches: fagtb", f"batches: {name}") for name in PEERS),
    ):
        print(f"{ours} over {theirs}: {results[ours][0]['rate'] / results[theirs][0]['rate']:.2f}")
    print(f"The API process holds {megabytes:.0f} MB after all of this.")
    if not quick:
        RESULTS.mkdir(exist_ok=True)
        (RESULTS / "serving.json").write_text(json.dumps(results | {"api_mb": megabytes}, indent=2))


if __name__ == "__main__":
    main()
