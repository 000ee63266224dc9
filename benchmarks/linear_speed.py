"""The constrained logistic regressions beside scikit-lego's: fit time and objective."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import fagtb
from benchmarks import protocol
from benchmarks.peers import peer_python
from fagtb.datasets import make_grouped

PEER = "scikit-lego[cvxpy]==0.9.10"
RESULTS = Path(__file__).parent / "results" / "linear_speed.json"
LIMIT = 0.1
PEER_SECONDS = 60

# Runs in the peer's environment. The clock starts after its imports and a small first fit.
# It is held to 8 GiB: on all of Adult its solver would take the whole machine's memory.
PEER_SCRIPT = """
import json, logging, resource, sys, time, warnings
resource.setrlimit(resource.RLIMIT_AS, (8 * 2**30, 8 * 2**30))
import numpy as np, sklego.linear_model, threadpoolctl
warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
data, name, options = np.load(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3])
X, y, build = data["X"], data["y"], getattr(sklego.linear_model, name)
with threadpoolctl.threadpool_limits(1):
    build(**options).fit(X[:100, :4], y[:100])
    start = time.perf_counter()
    try:
        model = build(**options).fit(X, y).estimators_[0]
        result = {"theta": [*model.intercept_, *model.coef_[0]]}
    except Exception as error:
        result = {"failure": type(error).__name__}
print(json.dumps(result | {"seconds": time.perf_counter() - start}))
"""


def prepared(table, sensitive, y):
    """The 0/1 sensitive column, then the rest one-hot and standardised."""
    inputs = StandardScaler().fit_transform(pd.get_dummies(table))
    return np.column_stack([sensitive == sensitive.iloc[0], inputs]), np.asarray(y)


def generated(rows):
    table = make_grouped(rows, random_state=0)
    return prepared(table.drop(columns=["group", "label"]), table["group"], table["label"])


def adult(rows):
    table, y, sex = protocol.load("adult")
    return prepared(table[:rows], sex[:rows], y[:rows])


def cases(quick):
    rows = 1000 if quick else 10_000
    for name in ("DemographicParityClassifier", "EqualOpportunityClassifier"):
        for penalty in ("l1", "l2", None):
            yield "generated", generated(rows), name, penalty
    yield "Adult", adult(rows), "DemographicParityClassifier", "l1"
    if not quick:
        yield "Adult", adult(None), "DemographicParityClassifier", "l1"


def judged(result, X, y, name, penalty):
    """The objective and the constrained covariance, by one formula for both solvers."""
    if "failure" in result:
        return result
    intercept, *weights = result["theta"]
    margins = X[:, 1:] @ weights + intercept
    norm = np.linalg.norm(weights, int(penalty[1])) if penalty else 0.0
    counted = y == 1 if name == "EqualOpportunityClassifier" else y >= 0
    return {
        "seconds": result["seconds"],
        "objective": float((np.logaddexp(0, margins) - y * margins).sum() + norm),
        "covariance": float(abs((margins * (X[:, 0] - X[:, 0].mean()))[counted].mean())),
    }


def fit_ours(X, y, name, options):
    build = getattr(fagtb, name)
    with threadpool_limits(1):
        build(**options).fit(X[:100, :4], y[:100])
        start = time.perf_counter()
        model = build(**options).fit(X, y)
        seconds = time.perf_counter() - start
    return {"seconds": seconds, "theta": [*model.intercept_, *model.coef_[0]]}


def fit_peer(X, y, name, options):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(data := Path(folder, "data.npz"), X=X, y=y)
        python = peer_python("scikit-lego", [PEER])
        command = [python, "-c", PEER_SCRIPT, data, name, json.dumps(options)]
        start = time.perf_counter()
        try:
            return json.loads(subprocess.check_output(command, timeout=PEER_SECONDS))
        except subprocess.TimeoutExpired:
            return {"failure": "stopped", "seconds": PEER_SECONDS}
        except subprocess.CalledProcessError:
            return {"failure": "crashed", "seconds": time.perf_counter() - start}


def table_row(case):
    ours, peer = case["fagtb"], case["scikit-lego"]
    failed = "failure" in peer
    cells = [
        f"{case['data']}, {case['rows']:,} × {case['columns']}",
        f"{case['classifier'].removesuffix('Classifier')}, {case['penalty']}",
        f"{ours['seconds']:.3f}",
        f"{peer['seconds']:.2f}" + (f" ({peer['failure']})" if failed else ""),
        "" if failed else f"{peer['seconds'] / ours['seconds']:.0f}×",
        f"{ours['objective']:.5f}",
        "" if failed else f"{peer['objective']:.5f}",
        f"{ours['covariance']:.6f}",
    ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="1,000 rows; saves no results")
    quick = parser.parse_args().quick
    print(
        "| data | model | fagtb, s | scikit-lego, s | speed-up | objective | scikit-lego's "
        f"| covariance (limit {LIMIT}) |\n" + "| --- " * 8 + "|"
    )
    results = []
    for data, (X, y), name, penalty in cases(quick):
        options = {"covariance_threshold": LIMIT, "sensitive_cols": [0], "penalty": penalty}
        if name == "EqualOpportunityClassifier":
            options["positive_target"] = 1
        case = {"data": data, "rows": len(X), "columns": X.shape[1] - 1}
        case |= {"classifier": name, "penalty": penalty}
        for tool, fit in (("fagtb", fit_ours), ("scikit-lego", fit_peer)):
            case[tool] = judged(fit(X, y, name, options), X, y, name, penalty)
        results.append(case)
        print(table_row(case), flush=True)
    if not quick:
        RESULTS.parent.mkdir(exist_ok=True)
        RESULTS.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
