"""Whether the default goals hold on fresh rows of generated tables, from 1,000 to 1M rows.

Each case trains on several samples of one population, and is scored on many more rows of it.
"""

import argparse
import json
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from fagtb import FAGTBClassifier, FagtbWarning, fairness_report
from fagtb.boosting.params import DEFAULT_MAX_GAP, DEFAULT_MIN_RATIO
from fagtb.datasets import make_grouped

RESULTS = Path(__file__).parent / "results"
FIRST_SEED = 100
PARITY, ODDS = "demographic_parity", "equalized_odds"


@dataclass(frozen=True)
class Case:
    constraint: str
    rows: int
    samples: int
    n_groups: int = 2
    positive_rate: float = 0.3
    n_categories: int = 8
    selection_rate: float | None = None
    fresh_rows: int = 100_000

    def table(self, rows, seed):
        shape = ("n_groups", "positive_rate", "n_categories")
        return make_grouped(rows, seed, **{name: getattr(self, name) for name in shape})


CASES = (
    Case(PARITY, 1_000, 8),
    Case(PARITY, 10_000, 6),
    Case(PARITY, 10_000, 4, n_categories=500),
    Case(PARITY, 50_000, 3, positive_rate=0.02, selection_rate=0.05, fresh_rows=300_000),
    Case(PARITY, 50_000, 2, n_groups=5, fresh_rows=300_000),
    Case(PARITY, 10_000, 2, n_groups=14, fresh_rows=300_000),
    Case(PARITY, 1_000_000, 1, n_groups=14, fresh_rows=1_000_000),
    Case(ODDS, 1_000, 6),
    Case(ODDS, 10_000, 4),
    Case(ODDS, 300_000, 1, fresh_rows=300_000),
    Case(ODDS, 50_000, 2, n_groups=5, fresh_rows=300_000),
)


def score(case, sample):
    """Accuracy, and the p-rule or the larger error gap, of one fit."""
    train = case.table(case.rows, FIRST_SEED + sample)
    fresh = case.table(case.fresh_rows, FIRST_SEED - 1)
    model = FAGTBClassifier(
        case.constraint,
        sensitive_cols="group",
        selection_rate=case.selection_rate,
        n_jobs=1,
        random_state=sample,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FagtbWarning)
        decisions = model.fit(train.drop(columns="label"), train.label).predict(fresh)
    report = fairness_report(decisions, sensitive_features=fresh.group, y_true=fresh.label)
    names = ["p_rule"] if case.constraint == PARITY else ["fpr_difference", "fnr_difference"]
    metrics = report["metrics"]
    return metrics["accuracy"]["value"], max(metrics[name]["value"] for name in names)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one case, to see that it works")
    quick = parser.parse_args().quick
    cases = [Case(PARITY, 1_000, 2, fresh_rows=5_000)] if quick else CASES
    scores = Parallel(1 if quick else -1, return_as="generator")(
        delayed(score)(case, sample) for case in cases for sample in range(case.samples)
    )
    print("| goal | rows | groups | positives | categories | accuracy, % | mean | worst | met |")
    print("| --- " * 9 + "|")
    results = []
    for case in cases:
        accuracy, fairness = np.transpose([next(scores) for _ in range(case.samples)])
        goal, worst, met = (
            (f"p-rule {DEFAULT_MIN_RATIO}", fairness.min(), fairness >= DEFAULT_MIN_RATIO)
            if case.constraint == PARITY
            else (f"gaps {DEFAULT_MAX_GAP}", fairness.max(), fairness <= DEFAULT_MAX_GAP)
        )
        if case.selection_rate:
            goal += f", selecting {case.selection_rate:.0%}"
        print(
            f"| {goal} | {case.rows:,} | {case.n_groups} | {case.positive_rate:.0%} "
            f"| {case.n_categories} | {100 * accuracy.mean():.1f} | {fairness.mean():.3f} "
            f"| {worst:.3f} | {met.sum()} of {case.samples} |",
            flush=True,
        )
        results.append(asdict(case) | {"accuracy": list(accuracy), "fairness": list(fairness)})
    if not quick:
        RESULTS.mkdir(exist_ok=True)
        (RESULTS / "generated_goals.json").write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
