"""One timed fit for `training_speed`. It runs in peers' environments too, so it imports late."""

import json
import resource
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np


def lightgbm(size):
    from lightgbm import LGBMClassifier

    return lambda X, y, _: LGBMClassifier(**size, verbose=-1).fit(X, y)


def fagtb(constraint, size):
    # fit would import these two, and everyone's imports are timed apart.
    import lightgbm  # noqa: F401
    import torch  # noqa: F401

    from fagtb import FAGTBClassifier

    model = FAGTBClassifier(constraint, early_stopping=False, **size)
    return lambda X, y, s: model.fit(X, y, sensitive_features=s)


def fairgbm(size):
    from fairgbm import FairGBMClassifier

    model = FairGBMClassifier(constraint_type="FPR,FNR", **size)
    return lambda X, y, s: model.fit(X, y, constraint_group=s)


def exponentiated_gradient(size):
    from fairlearn.reductions import EqualizedOdds, ExponentiatedGradient
    from lightgbm import LGBMClassifier

    model = ExponentiatedGradient(LGBMClassifier(**size, verbose=-1), EqualizedOdds())
    return lambda X, y, s: model.fit(X, y, sensitive_features=s)


CONTESTANTS = {
    "lightgbm": lightgbm,
    "fagtb_parity": partial(fagtb, "demographic_parity"),
    "fagtb_odds": partial(fagtb, "equalized_odds"),
    "fairgbm": fairgbm,
    "exponentiated_gradient": exponentiated_gradient,
}


def peak_mb():
    status = Path("/proc/self/status")
    if status.exists():
        # On Linux, getrusage also counts the parent's memory from before the exec.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main(name, folder, trees):
    size = {"n_estimators": int(trees), "num_leaves": 31, "learning_rate": 0.1}
    started = time.perf_counter()
    fit = CONTESTANTS[name](size | {"n_jobs": 1, "random_state": 0})
    result = {"import_seconds": time.perf_counter() - started, "imported_mb": peak_mb()}
    X, columns = np.load(Path(folder, "X.npy")), dict(np.load(Path(folder, "columns.npz")))
    started, cpu_started = time.perf_counter(), time.process_time()
    fit(X, columns["y"], columns["s"])
    result["fit_seconds"] = time.perf_counter() - started
    result["fit_cpu_seconds"] = time.process_time() - cpu_started
    print(json.dumps(result | {"peak_mb": peak_mb()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
