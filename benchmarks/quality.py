"""Accuracy and fairness of the default settings on four public data sets, over ten splits.

The fits are the steered row of `benchmarks.paper`, whose cache they share: a split is refitted
when the trainer's code or the data has changed.
"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from joblib import Parallel, delayed

from benchmarks.paper.experiments import pooled

RESULTS = Path(__file__).parent / "results"
LEAST_P_RULE = 0.9
# The least accuracy, and for equalized odds the largest gap.
TARGETS = {
    ("demographic_parity", "adult"): (0.850, None),
    ("demographic_parity", "compas"): (0.640, None),
    ("demographic_parity", "default"): (0.821, None),
    ("demographic_parity", "bank"): (0.905, None),
    ("equalized_odds", "adult"): (0.864, 0.03),
    ("equalized_odds", "compas"): (0.620, 0.05),
    ("equalized_odds", "default"): (0.821, 0.03),
    ("equalized_odds", "bank"): (0.908, 0.03),
}


def describe(figure, scale=1, digits=3):
    whole, mean, deviation = (f"{scale * value:.{digits}f}" for value in asdict(figure).values())
    return f"{whole} ({mean} ± {deviation})"


def table_row(constraint, dataset, figures):
    least_accuracy, largest_gap = TARGETS[constraint, dataset]
    if largest_gap is None:
        fairness = f"p-rule {describe(figures['p_rule'])}"
        target, fair = f"p-rule {LEAST_P_RULE}", figures["p_rule"].pooled >= LEAST_P_RULE
    else:
        gaps = figures["fpr_difference"], figures["fnr_difference"]
        fairness = "FPR gap {}, FNR gap {}".format(*map(describe, gaps))
        target, fair = f"gaps {largest_gap}", all(gap.pooled <= largest_gap for gap in gaps)
    met = {"accuracy": figures["accuracy"].pooled >= least_accuracy, "fairness": fair}
    missed = " and ".join(name for name in met if not met[name])
    return (
        f"| {constraint} | {dataset} | {describe(figures['accuracy'], 100, 2)} | {fairness} "
        f"| {100 * least_accuracy:.1f} at {target} | {f'misses {missed}' if missed else 'met'} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one cell, to see that it works")
    quick = parser.parse_args().quick
    cells = [("demographic_parity", "compas")] if quick else list(TARGETS)
    results = Parallel(1 if quick else -1)(
        delayed(pooled)("Steered default", *cell) for cell in cells
    )
    print("| constraint | data | accuracy, % | fairness | target | verdict |")
    print("| --- | --- | --- | --- | --- | --- |")
    for cell, figures in zip(cells, results, strict=True):
        print(table_row(*cell, figures))
    print("\nFigures are pooled over the test sets, with the splits' mean ± deviation beside them.")
    if not quick:
        RESULTS.mkdir(exist_ok=True)
        named = dict(zip(map(" ".join, cells), results, strict=True))
        (RESULTS / "quality.json").write_text(json.dumps(named, indent=2, default=asdict) + "\n")


if __name__ == "__main__":
    main()
