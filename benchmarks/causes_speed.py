"""/fairness/causes and /fairness/drift on a real server at 1M and 10M logged rows.

Both logs span the same year. The model has 300 trees and ten inputs.
"""

import argparse
import json
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.fairness_speed import RESULTS, fill_log, request_seconds
from service.platform import clock
from service.platform.context import open_platform
from service.platform.settings import Settings
from tests.support.models import lending_model, lending_records, register
from tests.support.processes import Server

REPEATS = 5


def serve_log(stack, rows, model):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    server = Server(folder / "server.log", {"data_dir": folder}).start()
    stack.callback(server.kill)
    platform = stack.enter_context(open_platform(Settings(data_dir=folder)))
    register(platform, model, name="loans")
    (record,) = lending_records(1)
    features = [record[feature["name"]] for feature in model.card["input_schema"]]
    print(f"Filling a log of {rows:,} rows", file=sys.stderr)
    fill_log(platform, "loans", rows, json.dumps(features))
    return server


def measure(sizes, trees, repeats):
    today = clock.now() // clock.DAY
    month, earlier = (clock.rfc3339((today - days) * clock.DAY) for days in (30, 60))
    windows = {"since": month, "baseline_since": earlier}
    requests = {
        "causes, the whole log": ("/fairness/causes", {}),
        "causes, 30 days against the 30 before": ("/fairness/causes", windows),
        "drift since training": ("/fairness/drift", {}),
        "drift, 30 days against the 30 before": ("/fairness/drift", windows),
    }
    seconds = {}
    with ExitStack() as stack:
        servers = [serve_log(stack, rows, lending_model(trees)) for rows in sizes]
        for title, (path, query) in requests.items():
            found = servers[-1].client.get(path, params={"model": "loans", **query}).json()
            assert found["inputs"], f"{title}: {found}"
            # Turn about, so that a slow spell of the machine falls on both sizes.
            runs = [[request_seconds(s, path, query) for s in servers] for _ in range(repeats)]
            seconds[title] = [statistics.median(times) for times in zip(*runs, strict=True)]
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small logs, to see that it works")
    quick = parser.parse_args().quick
    small, large = (10_000, 100_000) if quick else (1_000_000, 10_000_000)
    seconds = measure((small, large), *((20, 1) if quick else (300, REPEATS)))
    print(f"| request | ms at {small:,} rows | ms at {large:,} rows | ratio |")
    print("| --- | --- | --- | --- |")
    for title, (few, many) in seconds.items():
        print(f"| {title} | {1000 * few:,.0f} | {1000 * many:,.0f} | {many / few:.2f} |")
    if not quick:
        RESULTS.mkdir(exist_ok=True)
        results = {"rows": [small, large], "seconds": seconds}
        (RESULTS / "causes_speed.json").write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
