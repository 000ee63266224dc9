"""Permutation importance: what is lost when one input is shuffled."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fagtb.metrics.performance import interval
from fagtb.metrics.regression_performance import deviances, deviation, explained
from fagtb.model.card import Importance
from fagtb.model.encoder import Columns, Encoder, Matrix
from fagtb.model.ensemble import LEAF, Ensemble
from fagtb.model.linear_terms import LinearTerms
from fagtb.model.terms import Opaque, Terms
from fagtb.training.comparison import LEAST_CHANGE, results_of
from fagtb.training.evaluation import Judged

# About this many rows are scored in all, whatever the table's shape.
_BUDGET = 50_000
_FEWEST_ROWS = 200
_MOST_SHUFFLES = 5
# Each run of a graph reads every input, so a run for each input takes time quadratic in them.
_MOST_INPUTS_BY_GRAPH = 300


def permutation_importance(
    score: Callable[[Columns], NDArray[np.float64]],
    terms: Terms,
    encoder: Encoder,
    columns: Columns,
    judged: Judged,
) -> list[Importance]:
    """For each input, the fall in accuracy or deviance explained, and the share of rows changed."""
    task, outcomes = judged.task, judged.targets.outcomes
    random, names = np.random.default_rng(0), encoder.names
    size = max(_BUDGET // len(names), _FEWEST_ROWS)
    rows = np.tile(np.arange(len(outcomes)), int(np.clip(size // len(outcomes), 1, _MOST_SHUFFLES)))
    rows = random.permutation(rows)[:size]
    sample, truth = [column[rows] for column in columns], outcomes[rows]
    shuffled = [random.permutation(column) for column in sample]
    scores = score(sample)
    if len(names) <= _MOST_INPUTS_BY_GRAPH or isinstance(terms, Opaque):
        rescored = (score([*sample[:at], c, *sample[at + 1 :]]) for at, c in enumerate(shuffled))
    else:
        matrices = encoder.matrix_of_columns(sample), encoder.matrix_of_columns(shuffled)
        rescored = (task.scores(task.raw_scores(scores) + by) for by in _shifts(terms, *matrices))

    weights, power = judged.targets.row_weights[rows], judged.valuation.power
    power = 0.0 if deviances(scores, truth, power) is None else power
    least = 0.0 if task.labels else LEAST_CHANGE * deviation(scores, weights)

    def fit(results: NDArray[np.float64]) -> float:
        if task.labels:
            return float(np.mean(results == truth))
        return interval(explained(results, truth, weights, power))["value"] or 0.0

    whole = fit(before := results_of(task, scores))
    entries: list[Importance] = [
        {
            "column": name,
            "importance": whole - fit(after),
            "changed_decisions": float(np.mean(np.abs(after - before) > least)),
        }
        for name, after in zip(names, (results_of(task, each) for each in rescored), strict=True)
    ]
    return sorted(entries, key=lambda entry: (-entry["importance"], -entry["changed_decisions"]))


def _shifts(
    terms: Ensemble | LinearTerms, matrix: Matrix, shuffled: Matrix
) -> Iterator[NDArray[np.float64]]:
    """For each input, what shuffling it adds to the raw score, from the terms that read it."""
    if not isinstance(terms, Ensemble):
        yield from (terms.contributions(shuffled) - terms.contributions(matrix)).T
        return
    splits = terms.feature != LEAF
    inputs, trees = np.unique([terms.feature[splits], terms.tree_of_nodes()[splits]], axis=1)
    # Each row twice, of which the second has one input shuffled.
    pairs, rows = np.asfortranarray(np.vstack([matrix, matrix])), len(matrix)
    for position in range(matrix.shape[1]):
        own = trees[inputs == position]
        pairs[rows:, position] = shuffled[:, position]
        scores = replace(terms, roots=terms.roots[own], gammas=terms.gammas[own]).raw_scores(pairs)
        pairs[rows:, position] = matrix[:, position]
        yield scores[rows:] - scores[:rows]
