"""Logged predictions a second, beside peers, on both databases and beside harmful callers."""

import argparse
import json
import math
import statistics
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil

from benchmarks.fairness_speed import fill_log
from benchmarks.serving import harm
from benchmarks.serving.contestants import JOB, Contestants
from benchmarks.serving.load import Target, compare, run_together
from tests.support import jobs
from tests.support.postgres import Postgres, find_programs

RESULTS = Path(__file__).parent.parent / "results"
SECONDS = 2
BATCH_CONNECTIONS = 4
PEERS = {
    "FastAPI, pandas and LightGBM, no log": "/pandas",
    "FastAPI and LightGBM tuned by hand, no log": "/look-ups",
}


class Scenes:
    """Each public method prints one table, and returns its figures."""

    def __init__(self, contestants, stack, quick):
        self._contestants, self._stack, self._quick = contestants, stack, quick
        self._rounds = 1 if quick else 5

    def singles(self):
        contestants, peer = self._contestants, self._contestants.fastapi()
        server, bodies = contestants.fagtb(contestants.site("singles")[1]), contestants.singles
        scenes = {
            "fagtb": [contestants.predictions(server, bodies, 32)],
            "MLServer, no log": [contestants.mlserver()],
            **{name: [Target(peer + path, bodies)] for name, path in PEERS.items()},
            "an empty FastAPI route": [Target(f"{peer}/empty", bodies)],
        }
        if not self._quick:
            platform, settings = contestants.site("long-log")
            features = json.dumps(list(bodies[0]["records"][0].values()))
            fill_log(platform, "income", 10_000_000, features)
            long_log = contestants.predictions(contestants.fagtb(settings), bodies, 32)
            scenes["fagtb, on a log of 10M rows"] = [long_log]
        return self._compare("one record a request, 32 connections", scenes)

    def batches(self):
        contestants, peer = self._contestants, self._contestants.fastapi()
        server, bodies = contestants.fagtb(contestants.site("batches")[1]), contestants.batches
        scenes = {"fagtb": [contestants.predictions(server, bodies, BATCH_CONNECTIONS)]}
        for name, path in PEERS.items():
            scenes[name] = [Target(peer + path, bodies, BATCH_CONNECTIONS)]
        results = self._compare(f"batches of 1,000, {BATCH_CONNECTIONS} connections", scenes)
        megabytes = psutil.Process(server.process.pid).memory_info().rss / 1e6
        print(f"The API process holds {megabytes:.0f} MB after them.\n")
        return results | {"api_mb": megabytes}

    def imported(self):
        contestants = self._contestants
        settings = contestants.site("imported")[1]
        importing = contestants.fagtb(settings, workers=1)
        names = {"imported LightGBM": contestants.import_lightgbm(importing), "our own": "income"}
        importing.kill()
        server, results = contestants.fagtb(settings), {}
        for title, bodies, connections in (
            ("one record a request, 32 connections", contestants.singles, 32),
            (
                f"batches of 1,000, {BATCH_CONNECTIONS} connections",
                contestants.batches,
                BATCH_CONNECTIONS,
            ),
        ):
            scenes = {
                name: [contestants.predictions(server, bodies, connections, model)]
                for name, model in names.items()
            }
            results[title] = self._compare(title, scenes)
        return results

    def databases(self):
        contestants = self._contestants
        settings = contestants.site("replicas", self._new_postgres())[1]
        one, two = contestants.fagtb(settings), contestants.fagtb(settings)
        sqlite = contestants.fagtb(contestants.site("sqlite")[1])
        target = partial(contestants.predictions, bodies=contestants.singles)
        scenes = {
            "PostgreSQL, one replica": [target(one, connections=32)],
            "SQLite": [target(sqlite, connections=32)],
            "PostgreSQL, two replicas": [target(each, connections=16) for each in (one, two)],
        }
        return self._compare("one record a request, 32 connections", scenes)

    def harm_sqlite(self):
        return self._beside_others("SQLite", None)

    def harm_postgresql(self):
        return self._beside_others("PostgreSQL", self._new_postgres())

    def _compare(self, title, scenes):
        results = compare(scenes, SECONDS, self._rounds)
        first, ours = next(iter(results.items()))
        print(f"| {title} | requests/s | p99, ms | rate of {first} over it |\n{'| --- ' * 4}|")
        for name, own in results.items():
            ratio = ours["rate"] / own["rate"] if own["rate"] else math.inf
            print(f"| {name} | {own['rate']:,.0f} | {own['p99_ms']:.1f} | {ratio:.2f} |")
        print(flush=True)
        return results

    def _beside_others(self, database, url):
        contestants, results = self._contestants, {}
        platform, settings = contestants.site(f"harm-{database}", url)
        server = contestants.fagtb(settings, workers=1)
        singles = [contestants.predictions(server, contestants.singles, 4)]
        records, scale = contestants.batches[0]["records"], 0.01 if self._quick else 1
        stage = harm.Stage(
            server, platform, partial(contestants.add_model, platform), records, scale
        )
        run_together(singles, 1)

        def measure(name, disturbance):
            """Rounds alone and disturbed take turns, so that a slow spell falls on both."""
            alone, beside = [], []
            for _ in range(1 if self._quick else 3):
                alone.append(run_together(singles, SECONDS)["p99_ms"])
                with disturbance():
                    beside.append(run_together(singles, SECONDS)["p99_ms"])
            before, after = statistics.median(alone), statistics.median(beside)
            results[name] = {"alone_p99_ms": before, "p99_ms": after}
            print(f"| {name} | {before:.1f} | {after:.1f} | {after / before:.1f} |", flush=True)

        print(f"| single predictions on {database}, beside | p99 alone, ms | p99, ms | ratio |")
        print(f"{'| --- ' * 4}|")
        for name, (set_up, at_once) in harm.CALLERS.items():
            measure(name, partial(harm.repeating, set_up(stage), at_once))
        dataset = jobs.upload(server.client, contestants.training_file.read_bytes())
        job = JOB | {"dataset": dataset, "model": "busy", "params": jobs.ENDLESS}
        measure("a training job", partial(harm.training, server.client, job))
        print()
        return results

    def _new_postgres(self):
        postgres = Postgres()
        self._stack.callback(postgres.remove)
        return postgres.new_database()


def main():
    on_postgres = ["databases", "harm_postgresql"]
    every = ["singles", "batches", "imported", "harm_sqlite", *on_postgres]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scenes", nargs="*", help=f"any of {', '.join(every)}; only singles installs MLServer"
    )
    parser.add_argument("--quick", action="store_true", help="one short round, and short logs")
    arguments = parser.parse_args()
    chosen = arguments.scenes or [
        name for name in every if find_programs() or name not in on_postgres
    ]
    if not set(chosen) <= set(every):
        parser.error(f"the scenes are {', '.join(every)}")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        scenes = Scenes(Contestants(Path(folder), stack), stack, arguments.quick)
        for name in chosen:
            results = getattr(scenes, name)()
            # Ends this scene's servers, whose workers would otherwise run beside the next.
            stack.close()
            if not arguments.quick:
                RESULTS.mkdir(exist_ok=True)
                (RESULTS / f"serving-{name}.json").write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
