"""A default frontier's time on PostgreSQL, with one single-thread worker and with two.

The time runs from the job's acceptance to its versions. Workers have already imported torch.
"""

import argparse
import json
import statistics
import tempfile
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from tests.support.jobs import lending_job, train, upload_lending
from tests.support.postgres import Postgres, find_programs
from tests.support.processes import Process, Server, wait_for

RESULTS = Path(__file__).parent / "results"
TARGET = 1.6


def frontier_seconds(api, dataset, params):
    job = train(api, lending_job(dataset, params=params, frontier=True))
    accepted, finished = (datetime.fromisoformat(job[at]) for at in ("created_at", "finished_at"))
    return (finished - accepted).total_seconds()


def measure(rows, params, repeats):
    """The seconds of each run, by the number of workers."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = Postgres()
        stack.callback(postgres.remove)
        settings = {
            "data_dir": folder,
            "database_url": postgres.new_database(),
            "training_threads": 1,
        }
        server = Server(folder / "server.log", settings).start()
        stack.callback(server.kill)
        api = server.client
        dataset, small = upload_lending(api, rows), upload_lending(api, 500)
        seconds = {}
        for count in (1, 2):
            worker = Process(["worker"], folder / f"worker-{count}.log", settings).start()
            stack.callback(worker.kill)
            wait_for(lambda worker=worker: "is ready" in worker.log)
            while "finished unit" not in worker.log:
                frontier_seconds(api, small, {"n_estimators": 5})
            seconds[count] = [frontier_seconds(api, dataset, params) for _ in range(repeats)]
        return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small table, once")
    quick = parser.parse_args().quick
    if find_programs() is None:
        raise SystemExit("PostgreSQL is absent: install it, or put pg_ctl on PATH")
    rows, params, repeats = (1000, {"n_estimators": 5}, 1) if quick else (50_000, {}, 3)
    seconds = measure(rows, params, repeats)
    medians = {count: statistics.median(runs) for count, runs in seconds.items()}

    print(f"Four goals and the plain model on {rows:,} generated rows; median of {repeats}.\n")
    print("| workers | seconds | times faster |\n| --- | --- | --- |")
    for count, median in medians.items():
        print(f"| {count} | {median:.1f} | {medians[1] / median:.2f} |")
    print(f"\nThe target for two workers is {TARGET}.")
    if not quick:
        RESULTS.mkdir(exist_ok=True)
        results = {"rows": rows, "seconds": seconds, "speed_up": medians[1] / medians[2]}
        (RESULTS / "frontier_workers.json").write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
