"""A job's time on a generated table, and on ten times its columns or rows, on one thread.

Each is a whole job: checks, the fair model, the plain model and the card.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from fagtb.training.pipeline import train_model
from fagtb.training.spec import TrainingSpec

RESULTS = Path(__file__).parent / "results"


def write_table(path, rows, columns):
    """Twenty inputs predict the label, and five of those reveal the group."""
    random = np.random.default_rng(0)
    group, inputs = random.integers(2, size=rows), random.normal(size=(rows, columns))
    inputs[:, :5] += 0.5 * group[:, None]
    label = inputs[:, :20].sum(axis=1) + 2 * random.logistic(size=rows) > 1
    pd.DataFrame(inputs).add_prefix("x").assign(group=group, label=label).to_parquet(path)


def job_seconds(rows, columns, params):
    spec = TrainingSpec(label="label", positive_label=True, sensitive=["group"], params=params)
    with tempfile.TemporaryDirectory() as folder:
        write_table(path := Path(folder) / "table", rows, columns)
        start = time.perf_counter()
        train_model(path, spec)
        return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small tables and few trees")
    quick = parser.parse_args().quick
    rows, columns, trees = (300, 20, 5) if quick else (3000, 200, 50)
    params = {"n_estimators": trees, "n_jobs": 1}
    job_seconds(300, 20, params)  # imports
    shapes = [(rows, columns), (rows, 10 * columns), (10 * rows, columns)]
    runs = [{"rows": r, "columns": c, "seconds": job_seconds(r, c, params)} for r, c in shapes]

    print(f"A job of {trees} trees.\n")
    print("| rows | columns | seconds | times the first |\n| --- | --- | --- | --- |")
    for run in runs:
        ratio = run["seconds"] / runs[0]["seconds"]
        print(f"| {run['rows']:,} | {run['columns']:,} | {run['seconds']:.1f} | {ratio:.1f} |")
    if not quick:
        RESULTS.mkdir(exist_ok=True)
        results = {"trees": trees, "runs": runs}
        (RESULTS / "job_scaling.json").write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
