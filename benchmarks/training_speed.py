"""Training time and peak memory beside LightGBM, FairGBM and Fairlearn's ExponentiatedGradient.

Every contestant runs in a fresh process, on one thread, with the same number and size of trees.
Its libraries are imported before the clock starts; that time is shown apart. Peak memory is the
whole process's: interpreter, libraries, data and fit.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import expit

from benchmarks import protocol
from benchmarks.peers import peer_python
from fagtb.model.encoder import Encoder
from fagtb.model.features import infer_features

RESULTS = Path(__file__).parent / "results"
RUNNER = Path(__file__).with_name("training_contestant.py")
# FairGBM calls a scikit-learn argument that 1.6 renamed.
FAIRGBM = ("fairgbm==0.9.14", "scikit-learn<1.6")
COLUMNS = 20
BLOCK_ROWS = 100_000


def write_generated(folder, rows):
    """Numbers with a few interactions, in which three columns lean on the group."""
    rng = np.random.default_rng(0)
    s = rng.random(rows) < 0.4
    y = np.empty(rows, dtype=np.int8)
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.float64, (rows, COLUMNS))
    for start in range(0, rows, BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        x = X[block]
        rng.standard_normal(out=x)
        x[:, :3] += np.outer(s[block], [0.7, 0.4, 1.5])
        log_odds = x[:, 0] + np.tanh(x[:, 1]) + x[:, 3] * x[:, 4] + 0.3 * x[:, 5:12].sum(axis=1)
        y[block] = rng.random(len(x)) < expit(log_odds - 1)
    X.flush()
    np.savez(folder / "columns.npz", y=y, s=s.astype(np.int8))


def write_adult(folder):
    """The training part of split 0, with categories as integer codes for everyone."""
    X, y, s = protocol.load("adult")
    train, _ = protocol.split(len(y), 0)
    np.save(folder / "X.npy", Encoder(infer_features(X)).matrix(X)[train])
    np.savez(folder / "columns.npz", y=y[train], s=s.factorize()[0][train])


def race(folder, contestants, trees, repeats):
    """Each contestant's fastest run. They take turns, so that a slow spell hits them all."""
    runs = {name: [] for name in contestants}
    for repeat in range(repeats):
        for name in contestants:
            if repeat and name == "exponentiated_gradient":
                continue
            python = peer_python("fairgbm", FAIRGBM) if name == "fairgbm" else sys.executable
            output = subprocess.check_output(
                [python, "-P", RUNNER, name, folder, str(trees)],
                env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            )
            runs[name].append(json.loads(output.splitlines()[-1]))
    return {name: min(runs[name], key=lambda run: run["fit_seconds"]) for name in contestants}


def print_race(title, results):
    first = next(iter(results.values()))
    for name, run in results.items():
        seconds, peak = run["fit_seconds"], run["peak_mb"]
        print(
            f"| {title} | {name} | {seconds:.2f} | {seconds / first['fit_seconds']:.2f} "
            f"| {run['import_seconds']:.2f} | {peak:,.0f} | {peak / first['peak_mb']:.2f} "
            f"| {run['imported_mb']:,.0f} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it works")
    quick = parser.parse_args().quick
    million, trees, few_trees, repeats = (20_000, 10, 3, 1) if quick else (1_000_000, 100, 20, 2)
    ours = ("fagtb_parity", "fagtb_odds")
    races = [
        (million, ("lightgbm", *ours), trees, repeats),
        (million, ("lightgbm", ours[0]), few_trees, 1),
        (10 * million, ("lightgbm", ours[0]), few_trees, 1),
        (None, ("fairgbm", ours[1], "lightgbm", "exponentiated_gradient"), 2 * trees, repeats),
    ]
    print("| data | contestant | fit, s | ratio | imports, s | peak MB | ratio | of it imports |")
    print("| --- | --- | --- | --- | --- | --- | --- | --- |")
    results = {}
    for rows, contestants, size, times in races:
        title = f"{f'{rows:,} x {COLUMNS}' if rows else 'Adult'}, {size} trees"
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_generated(folder, rows) if rows else write_adult(folder)
            results[title] = race(folder, contestants, size, times)
        print_race(title, results[title])

    _, small, large, adult = results.values()
    time_growth, memory_growth = (
        large[ours[0]][figure] / small[ours[0]][figure] for figure in ("fit_seconds", "peak_mb")
    )
    speed_up = adult["exponentiated_gradient"]["fit_seconds"] / adult[ours[1]]["fit_seconds"]
    print(
        f"\nRatios are to the first row of each race. Targets: at most 1.5 times LightGBM's time "
        f"and memory, and at most FairGBM's time. Ten times the rows take {time_growth:.1f} times "
        f"the time and {memory_growth:.1f} times the memory (target: about 10 at most). "
        f"ExponentiatedGradient takes {speed_up:.0f} times as long as fagtb (target: at least 5)."
    )
    if not quick:
        RESULTS.mkdir(exist_ok=True)
        (RESULTS / "training_speed.json").write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
