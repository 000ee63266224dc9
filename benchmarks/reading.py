"""Time and peak memory to turn a large file into Parquet, beside pandas.

Each conversion runs in a fresh process. Memory is its peak less what the imports took.
"""

import argparse
import json
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

RESULTS = Path(__file__).parent / "results"
BLOCK_ROWS = 100_000
SMALL_ROWS = 10


def make_frame(rows):
    """Lending data with an id and a time, so that not every column repeats itself."""
    import numpy as np
    import pandas as pd

    from fagtb.datasets import make_lending

    frame = make_lending(rows, random_state=0)
    random = np.random.default_rng(0)
    seconds = random.integers(1_600_000_000, 1_700_000_000, rows)
    frame.insert(0, "application", [f"app-{number:08d}" for number in random.permutation(rows)])
    frame.insert(1, "received", pd.to_datetime(seconds, unit="s").astype(str))
    return frame


def make_files(folder, megabytes):
    frame = make_frame(BLOCK_ROWS)
    frame[:SMALL_ROWS].to_csv(folder / "small.csv", index=False)
    header, body = frame.to_csv(index=False).encode().split(b"\n", 1)
    lines = frame.to_json(orient="records", lines=True).encode()
    for name, start, block in (("large.csv", header + b"\n", body), ("large.jsonl", b"", lines)):
        with (folder / name).open("wb") as file:
            file.write(start)
            while file.tell() < megabytes * 10**6:
                file.write(block)


def peak_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 10**6


def convert(reader, path, target):
    import pandas as pd

    from fagtb.tables.reader import open_table

    imports, start = peak_megabytes(), time.perf_counter()
    if reader == "fagtb":
        table = open_table(path)
        table.write_parquet(target)
        rows = table.rows
    else:
        frame = pd.read_csv(path, parse_dates=["received"])
        frame.to_parquet(target)
        rows = len(frame)
    return {
        "reader": reader,
        "format": path.suffix[1:],
        "file_mb": path.stat().st_size / 10**6,
        "rows": rows,
        "seconds": time.perf_counter() - start,
        "peak_mb": peak_megabytes() - imports,
    }


def small_file_milliseconds(path):
    import pandas as pd

    from fagtb.tables.reader import open_table

    def median(read):
        times = []
        for _ in range(200):
            start = time.perf_counter()
            read()
            times.append(time.perf_counter() - start)
        return 1000 * statistics.median(times)

    return {
        "fagtb": median(lambda: open_table(path).to_arrow()),
        "pandas": median(lambda: pd.read_csv(path, parse_dates=["received"])),
    }


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="40 MB files instead of 1 GB")
    quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_fresh_process(make_files, folder, 40 if quick else 1000)
        runs = [
            in_fresh_process(convert, reader, folder / path, folder / target)
            for reader, path, target in (
                ("pandas", "large.csv", "out.parquet"),
                ("fagtb", "large.csv", "large.parquet"),
                ("fagtb", "large.parquet", "out.parquet"),
                ("fagtb", "large.jsonl", "out.parquet"),
            )
        ]
        small = in_fresh_process(small_file_milliseconds, folder / "small.csv")

    print("| to Parquet from | reader | file MB | rows | seconds | peak MB over imports |")
    print("| --- | --- | --- | --- | --- | --- |")
    for run in runs:
        print(
            "| {format} | {reader} | {file_mb:,.0f} | {rows:,} | {seconds:.1f} "
            "| {peak_mb:,.0f} |".format(**run)
        )
    peer, ours = runs[:2]
    print(
        f"\nOn CSV, fagtb takes {ours['seconds'] / peer['seconds']:.2f} of pandas' time and "
        f"{ours['peak_mb'] / peer['peak_mb']:.3f} of its memory. A file of {SMALL_ROWS} rows "
        f"takes {small['fagtb']:.1f} ms, against {small['pandas']:.1f} ms."
    )
    if not quick:
        RESULTS.mkdir(exist_ok=True)
        results = {"large": runs, "small_milliseconds": small}
        (RESULTS / "reading.json").write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
