"""Fair regression on public and generated tables, and a classifier steered on group probabilities.

Figures on public data are pooled over the test rows of three splits. Time is processor time on one
thread, over LightGBM's on the same rows: with as many trees and leaves, and with its defaults.
"""

import argparse
import time
import warnings
from itertools import combinations

import numpy as np
from lightgbm import LGBMRegressor
from scipy.special import expit, logit, ndtri
from scipy.stats import ks_2samp
from sklearn.metrics import r2_score, roc_auc_score

from benchmarks import protocol
from benchmarks.training_promises import figures, header, percent, row
from fagtb import FAGTBClassifier, FAGTBRegressor, FagtbWarning, GroupProbabilities
from fagtb.datasets import make_pricing
from fagtb.model.encoder import Encoder

SEEDS = range(3)
PLAIN, MEAN_GAP, KS = {"constraint": None}, {"max_mean_gap": 0.05}, {"max_ks": 0.05}
RATIO = {"min_ratio": 0.9}
# Each table's loss and goals.
PUBLIC = {
    "gss": ("squared_error", (PLAIN, MEAN_GAP, KS)),
    "law": ("squared_error", (PLAIN, MEAN_GAP, KS)),
    "hmda": ("squared_error", (PLAIN, MEAN_GAP, KS)),
    "doctor_visits": ("poisson", (RATIO,)),
}
# The label, its loss and the rows. Gamma's label is a year's price, and the others are totals.
GENERATED = (
    ("premium", "gamma", 1000),
    ("premium", "gamma", 10_000),
    ("claims", "poisson", 10_000),
    ("claim_cost", "tweedie", 50_000),
)
FRESH_ROWS = 50_000
AUC = 0.87


def lightgbm_seconds(model, X, y, **sizes):
    started = time.process_time()
    codes = [index for index, feature in enumerate(model.features_) if not feature.is_ordered]
    objective = model.loss.replace("squared_error", "l2")
    peer = LGBMRegressor(objective=objective, **sizes, n_jobs=1, verbose=-1)
    peer.fit(Encoder(model.features_).matrix(X), y, categorical_feature=codes)
    return time.process_time() - started


def pooled(data, settings, seeds):
    """R², the mean gap, the ratio of means, the KS distance, and the two ratios of time."""
    (X, y, s), predictions, tested, seconds = data, [], [], np.zeros(3)
    for seed in seeds:
        train, test = protocol.split(len(y), seed)
        model = FAGTBRegressor(**settings, n_jobs=1, random_state=seed)
        rows, started = (X.iloc[train], y[train]), time.process_time()
        model.fit(*rows, sensitive_features=s.iloc[train])
        ours, trees = time.process_time() - started, model.ensemble_
        leaves = (np.diff([*trees.roots, len(trees.feature)]).max() + 1) // 2
        alike = lightgbm_seconds(model, *rows, n_estimators=len(trees.roots), num_leaves=leaves)
        seconds += ours, alike, lightgbm_seconds(model, *rows)
        predictions.append(model.predict(X.iloc[test]))
        tested.append(test)
    predicted, test = np.concatenate(predictions), np.concatenate(tested)
    groups = by_group(predicted, s.iloc[test])
    means = [group.mean() for group in groups]
    return {
        "R²": r2_score(y[test], predicted),
        "mean gap": np.ptp(means) / y[test].std(),
        "ratio": min(means) / max(means) if y.min() >= 0 else "",
        "KS": max(ks_2samp(*pair, method="asymp").statistic for pair in combinations(groups, 2)),
        "time, same size": f"{seconds[0] / seconds[1]:.1f}",
        "time, defaults": f"{seconds[0] / seconds[2]:.1f}",
    }


def by_group(values, groups):
    return [values[groups.to_numpy() == name] for name in groups.unique()]


def public(quick):
    # The first fit pays for imports.
    pooled([part[:500] for part in protocol.load_numeric("law")], {"n_estimators": 2}, [0])
    header("data", "goal", "R²", "mean gap", "ratio", "KS", "time, same size", "time, defaults")
    for name, (loss, goals) in {"law": PUBLIC["law"]}.items() if quick else PUBLIC.items():
        data = protocol.load_numeric(name)
        for goal in goals:
            found = pooled(data, goal | {"loss": loss}, SEEDS[:1] if quick else SEEDS)
            row(name, *(f"{key}={value}" for key, value in goal.items()), *found.values())


def generated(quick):
    """Steered to a ratio of 0.9, and judged on fresh rows."""
    header("label", "loss", "rows", "plain ratio", "mean ratio", "lowest")
    fresh = make_pricing(FRESH_ROWS, len(SEEDS))

    def ratio(label, loss, rows, seed, goal):
        table = make_pricing(rows, seed)
        model = FAGTBRegressor(**goal, loss=loss, n_jobs=1, random_state=seed).fit(
            table.drop(columns=["sex", "exposure", "claims", "claim_cost", "premium"]),
            table[label],
            sensitive_features=table.sex,
            exposure=None if loss == "gamma" else table.exposure,
        )
        means = [group.mean() for group in by_group(model.predict(fresh), fresh.sex)]
        return min(means) / max(means)

    for label, loss, rows in GENERATED[:1] if quick else GENERATED:
        ratios = [ratio(label, loss, rows, seed, RATIO) for seed in SEEDS]
        plain = ratio(label, loss, rows, 0, PLAIN)
        row(label, loss, f"{rows:,}", plain, np.mean(ratios), min(ratios))


def simulated_probabilities(members, seed):
    """Calibrated, by Bayes' rule, from a normal hint that depends on the group alone."""
    separation = np.sqrt(2) * ndtri(AUC)
    hint = np.random.default_rng(seed).normal(separation * (members - 0.5))
    return expit(logit(members.mean()) + separation * hint)


def probabilities(quick):
    """Steered to a p-rule of 0.9, and judged by the test rows' true groups."""
    header("data", "trained on", "its AUC", "accuracy, %", "true p-rule", "by split")
    name = "compas" if quick else "adult"
    X, y, s = protocol.load(name)
    members, found, aucs = (s == s.iloc[0]).to_numpy(), [], []
    for seed in SEEDS[:1] if quick else SEEDS:
        train, test = protocol.split(len(y), seed)
        chances = simulated_probabilities(members[train], seed)
        groups = GroupProbabilities({"members": chances, "others": 1 - chances})
        model = FAGTBClassifier(min_ratio=0.9, n_jobs=1, random_state=seed)
        model.fit(X.iloc[train], y[train], sensitive_features=groups)
        found.append((model.predict(X.iloc[test]), y[test], members[test]))
        aucs.append(roc_auc_score(members[train], chances))
    whole = figures(*map(np.concatenate, zip(*found, strict=True)))
    by_split = ", ".join(f"{figures(*each)['p_rule']:.3f}" for each in found)
    row(name, "probabilities", np.mean(aucs), percent(whole["accuracy"]), whole["p_rule"], by_split)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it works")
    quick = parser.parse_args().quick
    warnings.simplefilter("ignore", FagtbWarning)
    for table in (public, generated, probabilities):
        table(quick)


if __name__ == "__main__":
    main()
