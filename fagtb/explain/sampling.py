"""Shapley values of any model, by sampling. Good in sum over many rows; never given as reasons."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fagtb.model.encoder import Columns

_MOST_ORDERS, _RUNS = 32, 600


def sampled_contributions(
    raw_scores: Callable[[Columns], NDArray[np.float64]], columns: Columns
) -> NDArray[np.float64]:
    """(rows, features). Each row takes the place of another, an input at a time in random order."""
    random, rows = np.random.default_rng(0), len(columns[0])
    orders = int(np.clip(_RUNS // len(columns), 1, _MOST_ORDERS))
    totals = np.zeros((rows, len(columns)))
    for _ in range(orders):
        others = random.permutation(rows)
        mixed = [column[others] for column in columns]
        before = raw_scores(mixed)
        for position in random.permutation(len(columns)):
            mixed[position] = columns[position]
            after = raw_scores(mixed)
            totals[:, position] += after - before
            before = after
    return totals / orders
