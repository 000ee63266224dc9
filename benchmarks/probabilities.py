"""Bias and coverage of reports on groups that are known only as probabilities.

People live in areas of differing make-up, and have a surname that hints at their group. The
probabilities follow from both by Bayes' rule, so they are calibrated. The truth is the rate that
each run's areas would give with unlimited people.
"""

import argparse
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from fagtb import GroupProbabilities, fairness_report

# With two groups, surnames alone then have an AUC of 0.87.
SEPARATION = 1.6
# An interval's width hardly varies between runs.
WIDTH_RUNS = 20


class Scenario(NamedTuple):
    """`area_effect` is how far an area's make-up moves decisions, as when the area is an input.

    With `uneven`, groups' own effects also grow with the share of the last group in the area.
    """

    areas: int = 1
    shares: tuple[float, ...] = (0.3, 0.7)
    area_effect: float = 0.0
    uneven: bool = False
    effect: float = 0.8
    give_areas: bool = True
    separation: float = SEPARATION


SCENARIOS = {
    "surnames alone": Scenario(),
    "20 areas that are an input": Scenario(20, area_effect=2),
    "3,000 areas that are an input": Scenario(3000, area_effect=2),
    "3,000 areas, gaps that differ by area": Scenario(3000, area_effect=2, uneven=True),
    "3,000 areas, four groups": Scenario(3000, (0.15, 0.15, 0.1, 0.6), area_effect=2),
    "20 areas that are an input, not given": Scenario(20, area_effect=2, give_areas=False),
}


class Sample(NamedTuple):
    groups: GroupProbabilities
    members: np.ndarray
    decisions: np.ndarray
    outcomes: np.ndarray
    scores: np.ndarray
    rates: np.ndarray
    miss_rates: np.ndarray
    mean_scores: np.ndarray


def draw(scenario: Scenario, rows: int, seed: int) -> Sample:
    random, count = np.random.default_rng(seed), len(scenario.shares)
    mixes = np.array([scenario.shares])
    if scenario.areas > 1:
        mixes = random.dirichlet(3 * mixes[0], scenario.areas).clip(1e-9)
        mixes /= mixes.sum(axis=1, keepdims=True)
    sizes = random.dirichlet(np.full(scenario.areas, 3.0))
    areas = random.choice(scenario.areas, rows, p=sizes)
    members = (random.random((rows, 1)) > mixes[areas].cumsum(axis=1)[:, :-1]).sum(axis=1)
    step = scenario.separation / np.sqrt(2)
    surnames = random.normal(size=(rows, count)) + step * np.eye(count)[members]
    probabilities = softmax(np.log(mixes[areas]) + step * surnames, axis=1)

    last = mixes[:, -1:]
    levels = scenario.area_effect * (last - scenario.shares[-1] + random.normal(0, 0.2, last.shape))
    effects = scenario.effect * np.linspace(-1, 0, count) * (2 * last if scenario.uneven else 1)
    logits = levels + effects - 0.3
    chances, people = expit(logits), sizes[:, None] * mixes
    decisions = random.random(rows) < chances[areas, members]
    outcomes = random.random(rows) < np.where(decisions, 0.8, 0.3)
    scores = 5 + logits[areas, members] + random.normal(size=rows) * (1 + (members == 0))
    rates, means = ((people * each).sum(axis=0) / people.sum(axis=0) for each in (chances, logits))
    missed = 0.3 * (1 - rates) / (0.3 * (1 - rates) + 0.8 * rates)
    groups = GroupProbabilities(probabilities, areas if scenario.give_areas else None)
    return Sample(groups, members, decisions, outcomes, scores, rates, missed, 5 + means)


def measure(scenario: Scenario, rows: int, runs: int) -> dict[str, float]:
    """Means over the runs. A figure that is withheld counts as not covering."""
    found = []
    for seed in range(runs):
        sample = draw(scenario, rows, seed)
        report = fairness_report(
            sample.decisions,
            y_true=sample.outcomes,
            scores=sample.scores,
            sensitive_features=sample.groups,
        )
        known_width = np.nan
        if seed < WIDTH_RUNS:
            known = fairness_report(sample.decisions, sensitive_features=sample.members)
            known_width = _width(known["metrics"]["p_rule"])
        truth, metrics = sample.rates.min() / sample.rates.max(), report["metrics"]
        weighted = [group["weighted_selection_rate"]["value"] for group in report["groups"]]
        found.append(
            {
                "true p-rule": truth,
                "bias": _value(metrics["p_rule"]) - truth,
                "bias if weighted": min(weighted) / max(weighted) - truth,
                "p-rule covered": _covers(metrics["p_rule"], truth),
                "rate covered": _covers(report["groups"][0]["selection_rate"], sample.rates[0]),
                "FNR gap covered": _covers(metrics["fnr_difference"], np.ptp(sample.miss_rates)),
                "score gap covered": _covers(
                    metrics["mean_score_difference"], np.ptp(sample.mean_scores)
                ),
                "width over known": _width(metrics["p_rule"]) / known_width,
            }
        )
    return {name: float(np.nanmean([run[name] for run in found])) for name in found[0]}


def _value(figure) -> float:
    return np.nan if figure["value"] is None else figure["value"]


def _width(figure) -> float:
    return figure.get("high", np.nan) - figure.get("low", np.nan)


def _covers(figure, truth: float) -> bool:
    return figure["value"] is not None and figure["low"] <= truth <= figure["high"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=250)
    arguments = parser.parse_args()
    runs = 2 if arguments.quick else arguments.runs
    for number, (name, scenario) in enumerate(SCENARIOS.items()):
        figures = measure(scenario, arguments.rows, runs)
        if not number:
            print(f"| {runs:,} runs of {arguments.rows:,} rows | {' | '.join(figures)} |")
            print("| --- " * (len(figures) + 1) + "|")
        cells = (f"{x:.1%}" if "covered" in key else f"{x:.3f}" for key, x in figures.items())
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
