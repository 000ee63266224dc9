"""What training promises beyond the paper's tables, one table a check.

stability   Algorithm 2 with nothing set but λ, on Adult
groups      the default on four unequal groups
confidence  how often a confirmed goal holds: generated tables, then real ones
cut-offs    the p-rule at other cut-offs, by the adversary's weight beside a goal
time        the default fit on Adult beside LightGBM's of the same size
"""

import argparse
import time
import warnings
from itertools import product

import numpy as np
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from sklearn.metrics import roc_auc_score

from benchmarks import protocol
from fagtb import FAGTBClassifier, FagtbWarning, fairness_report
from fagtb.boosting.params import BoostingParams
from fagtb.datasets import make_grouped
from fagtb.metrics.goal_status import GOAL_DISPARITIES
from fagtb.model.encoder import Encoder

LAST_ROUNDS = 30
CONFIDENCE = 0.9
SHARES_SELECTED = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7)
FIRST_SEED = 100
PARITY = {"constraint": "demographic_parity", "min_ratio": 0.9}
GOALS = (
    PARITY,
    PARITY | {"min_ratio": 0.8},
    {"constraint": "equalized_odds", "max_gap": 0.05},
    {"constraint": "equal_opportunity", "max_gap": 0.05},
)
# Rows, groups and samples.
GENERATED = ((1000, 2, 4), (10_000, 2, 10), (10_000, 14, 1), (30_000, 5, 3), (100_000, 14, 1))


def real(name, seed):
    """Training rows and test rows, each as inputs, labels and groups."""
    X, y, s = protocol.load(name)
    rows = protocol.FEW_ROWS if name in protocol.FURTHER_SOURCES else None
    return [(X.iloc[part], y[part], s.iloc[part]) for part in protocol.split(len(y), seed, rows)]


def generated(rows, groups, seed):
    tables = (
        make_grouped(rows, FIRST_SEED + seed, n_groups=groups),
        make_grouped(100_000 * min(groups, 10), FIRST_SEED - 1, n_groups=groups),
    )
    return [(table.drop(columns=["label", "group"]), table.label, table.group) for table in tables]


def figures(decisions, y, s):
    metrics = fairness_report(decisions, sensitive_features=s, y_true=y)["metrics"]
    names = ("accuracy", "p_rule", "fpr_difference", "fnr_difference")
    return {name: metrics[name]["value"] for name in names}


def trial(source, arguments, settings, by_cut_off=False):
    """One fit's figures on its test rows. The last of `arguments` is the seed."""
    (X, y, s), (X_test, y_test, s_test) = source(*arguments)
    model = FAGTBClassifier(**settings, n_jobs=1, random_state=arguments[-1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FagtbWarning)
        scores = model.fit(X, y, sensitive_features=s).predict_proba(X_test)[:, 1]
    found = figures((scores >= model.threshold_).astype(int), y_test, s_test)
    found["swing"] = np.ptp([p_rule or 0 for p_rule in model.history_["p_rule"][-LAST_ROUNDS:]])
    found["confirmed"] = model.goal_status_ == "confirmed"
    if goal := BoostingParams.parse(settings).goal:
        worst = max(found[name] or 0 for name in GOAL_DISPARITIES[goal["metric"]])
        found["holds"] = goal.get("min_ratio", 0) <= worst <= goal.get("max_gap", 1)
    if by_cut_off:
        found["auc"] = roc_auc_score(y_test, scores)
        for share in SHARES_SELECTED:
            decisions = (scores >= np.quantile(scores, 1 - share)).astype(int)
            found[share] = figures(decisions, y_test, s_test)["p_rule"]
    return found


def trials(jobs, source, arguments, seeds, settings, by_cut_off=False):
    """Each figure as an array over the seeds."""
    found = Parallel(jobs)(
        delayed(trial)(source, (*arguments, seed), settings, by_cut_off) for seed in range(seeds)
    )
    return {name: np.array([each[name] for each in found]) for name in found[0]}


def header(*titles):
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells):
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def percent(shares):
    return f"{100 * np.mean(shares):.2f}"


def stability(quick, jobs):
    header("λ", "accuracy, %", "mean p-rule", "lowest", "largest swing", "seeds that fell")
    name, weights, seeds = ("compas", (3,), 1) if quick else ("adult", (0.3, 1, 3, 7, 14, 30), 5)
    before = 0
    for weight in weights:
        found = trials(jobs, real, [name], seeds, {"adversary_weight": weight})
        p_rules, swing = found["p_rule"], found["swing"].max()
        fell, before = (p_rules < before).sum(), p_rules
        row(f"{weight:g}", percent(found["accuracy"]), p_rules.mean(), p_rules.min(), swing, fell)


def groups(quick, jobs):
    header("data", "accuracy, %", "mean p-rule", "lowest")
    found = trials(jobs, real, ["cces"], 1 if quick else 8, {})
    row("cces", percent(found["accuracy"]), found["p_rule"].mean(), found["p_rule"].min())


def confidence(quick, jobs):
    def counts(found):
        confirmed = found["confirmed"]
        return len(confirmed), confirmed.sum(), (confirmed & found["holds"]).sum()

    header("goal", "rows", "groups", "fits", "confirmed", "of those, hold")
    cases = [(GOALS[1], (1000, 2, 1))] if quick else product(GOALS, GENERATED)
    totals = np.zeros(3, dtype=int)
    for goal, (rows, n_groups, samples) in cases:
        found = trials(
            jobs, generated, [rows, n_groups], samples, goal | {"confidence": CONFIDENCE}
        )
        row(" ".join(map(str, goal.values())), f"{rows:,}", n_groups, *counts(found))
        totals += counts(found)
    row("all", "", "", *totals)

    header("data", "fits", "confirmed", "of those, hold", "accuracy, %", "without confidence")
    for name in ("law",) if quick else ("law", "gss"):
        sure, default = (
            trials(jobs, real, [name], 1 if quick else 20, settings)
            for settings in ({"confidence": CONFIDENCE}, {})
        )
        row(name, *counts(sure), percent(sure["accuracy"]), percent(default["accuracy"]))


def cut_offs(quick, jobs):
    shares = (f"top {share:.0%}" for share in SHARES_SELECTED)
    header("data", "adversary_weight", "accuracy, %", "AUC", "p-rule", *shares)
    for name, weight in [("compas", 1)] if quick else product(("adult", "gss"), (None, 1, 3)):
        settings = PARITY | {"adversary_weight": weight}
        found = trials(jobs, real, [name], 1 if quick else 3, settings, by_cut_off=True)
        means = (found[figure].mean() for figure in ("auc", "p_rule", *SHARES_SELECTED))
        row(name, weight or "unset", percent(found["accuracy"]), *means)


def timing(quick, jobs):
    """The two take turns, and the first turn, which pays for imports, is left out."""
    name = "compas" if quick else "adult"
    (X, y, s), _ = real(name, 0)
    seconds = []
    for _ in range(2 if quick else 4):
        started = time.process_time()
        model = FAGTBClassifier(n_jobs=1, random_state=0).fit(X, y, sensitive_features=s)
        halfway, trees = time.process_time(), model.ensemble_
        leaves = (np.diff([*trees.roots, len(trees.feature)]).max() + 1) // 2
        codes = [index for index, feature in enumerate(model.features_) if not feature.is_ordered]
        peer = LGBMClassifier(
            n_estimators=len(trees.roots), num_leaves=leaves, n_jobs=1, verbose=-1
        )
        peer.fit(Encoder(model.features_).matrix(X), y, categorical_feature=codes)
        seconds.append((halfway - started, time.process_time() - halfway))
    ours, theirs = np.median(seconds[1:], axis=0).tolist()
    header("data", "trees", "leaves", "fagtb, s", "LightGBM, s", "ratio")
    row(name, model.n_estimators_, leaves, ours, theirs, f"{ours / theirs:.1f}")


CHECKS = {
    "stability": stability,
    "groups": groups,
    "confidence": confidence,
    "cut-offs": cut_offs,
    "time": timing,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("checks", nargs="*", help="all by default")
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it works")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; all cores by default")
    options = parser.parse_args()
    if unknown := set(options.checks) - set(CHECKS):
        parser.error(f"no such check: {', '.join(sorted(unknown))}")
    for name in options.checks or CHECKS:
        CHECKS[name](options.quick, 1 if options.quick else options.jobs)


if __name__ == "__main__":
    main()
