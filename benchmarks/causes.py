"""How often causes and drift name the input that shifted, and how often they flag one by chance.

A model is fitted to each table. Two windows of 2,500 rows are drawn from its other rows, and in
the second, one input is shifted for the smaller group: a number by half a standard deviation, a
category by giving 30% of the rows the second commonest one. Every figure is a count over seeded
runs, so it is the same on any machine.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from benchmarks import protocol
from fagtb import FAGTBClassifier, GroupProbabilities
from fagtb.datasets import make_lending
from fagtb.metrics.causes import estimated_gap, gap_between, share_gap
from fagtb.metrics.drift import WINDOWS
from fagtb.metrics.input_bins import InputBins
from fagtb.metrics.input_drift import InputCounts, input_drift
from fagtb.model.archive import read_model
from fagtb.scoring.scorer import Scorer

RESULTS = Path(__file__).parent / "results"
ROWS_PER_WINDOW, POPULATION = 2500, 6000
RUNS_PER_INPUT, RUNS_WITHOUT_SHIFT = 20, 100
# An input that the model hardly uses can shift without being the cause of anything.
LEAST_EFFECT = 0.1


def lending(rows=2 * POPULATION):
    table = make_lending(rows, random_state=0)
    return table.drop(columns=["sex", "approved"]), table.approved == "yes", table.sex


class Population:
    """Rows that a model has not seen, with their contributions."""

    def __init__(self, X, y, groups, trees=60):
        training, rest = protocol.split(len(X), 0, len(X) // 2)
        rest = rest[:POPULATION]
        model = FAGTBClassifier(
            constraint=None, n_estimators=trees, early_stopping=False, random_state=0, n_jobs=1
        )
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "model.fagtb"
            model.fit(X.iloc[training], np.asarray(y)[training]).save(path)
            self.scorer = Scorer.of(read_model(path))
        self.features = self.scorer.encoder.features
        self.columns = list(self.scorer.encoder.columns(X.iloc[rest]))
        self.smaller = (groups == groups.value_counts().idxmin()).to_numpy()[rest]
        self.contributions = self.explain(self.columns)

    def explain(self, columns):
        return self.scorer.explainer.contributions(self.scorer.encoder.matrix_of_columns(columns))

    def shifted(self, place):
        """The columns and their contributions, once one input has shifted."""
        values = self.columns[place].copy()
        if values.dtype == object:
            kinds, rows = np.unique(values, return_counts=True)
            chosen = self.smaller & (np.random.default_rng(0).random(len(values)) < 0.3)
            values[chosen] = kinds[np.argsort(rows)[-2]]
        else:
            values[self.smaller] -= np.nanstd(values) / 2
        columns = [*self.columns[:place], values, *self.columns[place + 1 :]]
        contributions = self.contributions.copy()
        contributions[self.smaller] = self.explain([column[self.smaller] for column in columns])
        return columns, contributions

    def run(self, seed, later=None, share=None):
        """The causes and the drift of one pair of windows. `share` thins the smaller group."""
        random = np.random.default_rng(seed)
        share = share or self.smaller.mean()
        sides = []
        for columns, contributions in (now := (self.columns, self.contributions), later or now):
            few = random.binomial(ROWS_PER_WINDOW, share)
            pair = [
                random.choice(np.flatnonzero(self.smaller == own), rows)
                for own, rows in ((True, few), (False, ROWS_PER_WINDOW - few))
            ]
            sides.append((gap_between(*(contributions[rows] for rows in pair)), columns, pair))
        inputs = []
        for place, feature in enumerate(self.features):
            values = [[columns[place][rows] for rows in pair] for _, columns, pair in sides]
            bins = InputBins.fit(feature, np.concatenate([*values[0], *values[1]]))
            counts = [[np.bincount(bins.places(v), None, bins.size) for v in two] for two in values]
            inputs.append(InputCounts(bins, np.array([[sum(two), *two] for two in counts], float)))
        causes = share_gap(self.scorer.encoder.names, sides[1][0], sides[0][0])["inputs"]
        return causes, input_drift(inputs, [{"group": "a"}, {"group": "b"}], WINDOWS)[0]


def false_flags(population, runs, share=None):
    """The share of runs in which causes or drift flag any input."""
    flags = [
        (any(each["clear"] for each in causes), any(each["verdict"] == "shifted" for each in drift))
        for causes, drift in (population.run(seed, share=share) for seed in range(runs))
    ]
    return float(np.any(flags, axis=1).mean())


def false_flags_from_probabilities(population, runs):
    """For causes, with calibrated probabilities of AUC 0.87 and 50 areas."""
    random, share, flagged = np.random.default_rng(0), population.smaller.mean(), 0
    for _ in range(runs):
        gaps = []
        for rows in random.integers(len(population.smaller), size=(2, ROWS_PER_WINDOW)):
            signal = random.normal(np.where(population.smaller[rows], 0.8, -0.8))
            p = expit(logit(share) + 1.6 * signal)
            groups = GroupProbabilities(np.transpose([p, 1 - p]), random.integers(50, size=len(p)))
            gaps.append(estimated_gap(population.contributions[rows], groups, [0, 1]))
        causes = share_gap(population.scorer.encoder.names, *gaps)["inputs"]
        flagged += any(each["clear"] for each in causes)
    return flagged / runs


def ranked_first(population, place, runs):
    """The shift's true effect on the gap, and the shares of runs in which its input leads."""
    later, name = population.shifted(place), population.features[place].name
    effect = (later[1] - population.contributions)[population.smaller].sum(axis=1).mean()
    firsts = [[some[0] for some in population.run(seed, later)] for seed in range(runs)]
    return {
        "effect": abs(float(effect)),
        "causes": float(np.mean([cause["input"] == name for cause, _ in firsts])),
        "drift": float(np.mean([shift["input"] == name for _, shift in firsts])),
    }


def measure(population, runs, unshifted):
    return {
        "shifts": [
            {"input": feature.name, **ranked_first(population, place, runs)}
            for place, feature in enumerate(population.features)
        ],
        "false_flags": [
            false_flags(population, unshifted),
            false_flags(population, unshifted, share=0.02),
            false_flags_from_probabilities(population, unshifted),
        ],
    }


def print_line(name, results):
    shifts = [shift for each in results for shift in each["shifts"]]
    strong, weak = (
        [each["causes"] for each in shifts if (each["effect"] >= LEAST_EFFECT) == side]
        for side in (True, False)
    )
    drift = np.mean([each["drift"] for each in shifts])
    flags = " | ".join(f"{x:.1%}" for x in np.mean([r["false_flags"] for r in results], axis=0))
    print(
        f"| {name} | {len(shifts)} | {drift:.1%} | {len(strong)} | {np.mean(strong):.1%} | "
        f"{np.mean(weak):.1%} | {flags} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few runs, to see that it works")
    quick = parser.parse_args().quick
    runs, results = (1, 2) if quick else (RUNS_PER_INPUT, RUNS_WITHOUT_SHIFT), {}
    print(
        f"| table | inputs | first in drift | inputs that move the gap by {LEAST_EFFECT} | "
        "first in causes | the others | no shift: any flag | with a group of 2% | "
        "from probabilities |"
    )
    print("| --- " * 9 + "|")
    for name in ["lending"] if quick else ["lending", "adult", "compas", "default", "bank"]:
        population = Population(*(lending() if name == "lending" else protocol.load(name)))
        results[name] = measure(population, *runs)
        print_line(name, [results[name]])
    print_line("all", results.values())
    if not quick:
        RESULTS.mkdir(exist_ok=True)
        (RESULTS / "causes.json").write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
