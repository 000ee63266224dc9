"""A job's time on a generated table, and on ten times its columns or rows, on one thread.

Each is a whole job: checks, the fair model, the plain model and the card.
"""

import argparse
import json
import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from fagtb.training import describing, pipeline
from fagtb.training.spec import TrainingSpec

RESULTS = Path(__file__).parent / "results"


def make_table(rows, columns):
    """Twenty inputs predict the label, and five of those reveal the group."""
    random = np.random.default_rng(0)
    group, inputs = random.integers(2, size=rows), random.normal(size=(rows, columns))
    inputs[:, :5] += 0.5 * group[:, None]
    label = inputs[:, :20].sum(axis=1) + 2 * random.logistic(size=rows) > 1
    return pd.DataFrame(inputs).add_prefix("x").assign(group=group, label=label)


def timed_job(table, params, **roles):
    """The job's seconds, and those of them that measure its models and compare the two."""
    spec, comparing = TrainingSpec(**roles, params=params), []

    def timed(function):
        def call(*arguments, **keywords):
            start = time.perf_counter()
            result = function(*arguments, **keywords)
            comparing.append(time.perf_counter() - start)
            return result

        return call

    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        table.to_parquet(path := Path(folder) / "table")
        for name in ("evaluate", "fairness_cost", "changes"):
            stack.enter_context(patch.object(describing, name, timed(getattr(describing, name))))
        start = time.perf_counter()
        pipeline.train_model(path, spec)
        seconds = time.perf_counter() - start
    rows, columns = table.shape
    return {"rows": rows, "columns": columns - 2, "seconds": seconds, "comparing": sum(comparing)}


def generated_job(rows, columns, trees):
    params = {"n_estimators": trees, "n_jobs": 1}
    roles = {"label": "label", "positive_label": True, "sensitive": ["group"]}
    return timed_job(make_table(rows, columns), params, **roles)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small tables and few trees")
    quick = parser.parse_args().quick
    rows, columns, trees = (300, 20, 5) if quick else (3000, 200, 50)
    generated_job(300, 20, 5)  # imports
    shapes = [(rows, columns), (rows, 10 * columns), (10 * rows, columns)]
    runs = [generated_job(*shape, trees) for shape in shapes]
    if not quick:
        adult = pd.read_csv(Path(os.environ["FAGTB_DATA"], "adult.csv"))
        roles = {"label": "income", "positive_label": ">50K", "sensitive": ["sex"]}
        runs.append(timed_job(adult, {"n_jobs": 1}, **roles))

    print(f"Jobs of {trees} trees on generated tables, then the default job on Adult.\n")
    print(f"| rows | columns | seconds | times the first | comparing adds |\n{'| --- ' * 5}|")
    for run in runs:
        ratio = run["seconds"] / runs[0]["seconds"]
        added = run["comparing"] / (run["seconds"] - run["comparing"])
        print(
            f"| {run['rows']:,} | {run['columns']:,} | {run['seconds']:.1f} | {ratio:.1f} "
            f"| {added:.0%} |"
        )
    if not quick:
        RESULTS.mkdir(exist_ok=True)
        results = {"trees": trees, "runs": runs}
        (RESULTS / "job_scaling.json").write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
