"""Permutation importance: what is lost when one input is shuffled."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from fagtb.model.card import Importance
from fagtb.model.encoder import Columns

# About this many rows are scored in all, whatever the table's shape.
_BUDGET = 50_000
_FEWEST_ROWS = 200
_MOST_SHUFFLES = 5


def permutation_importance(
    score: Callable[[Columns], NDArray[np.float64]],
    names: Sequence[str],
    columns: Columns,
    outcomes: NDArray[np.int8],
    threshold: float,
) -> list[Importance]:
    """For each input, the fall in accuracy and the share of decisions that change."""
    random = np.random.default_rng(0)
    size = max(_BUDGET // len(names), _FEWEST_ROWS)
    rows = np.tile(np.arange(len(outcomes)), int(np.clip(size // len(outcomes), 1, _MOST_SHUFFLES)))
    rows = random.permutation(rows)[:size]
    sample, truth = [column[rows] for column in columns], outcomes[rows] == 1
    decisions = score(sample) >= threshold

    entries: list[Importance] = []
    for position, name in enumerate(names):
        shuffled = [*sample]
        shuffled[position] = random.permutation(sample[position])
        after = score(shuffled) >= threshold
        entries.append(
            {
                "column": name,
                "importance": float(np.mean(decisions == truth) - np.mean(after == truth)),
                "changed_decisions": float(np.mean(after != decisions)),
            }
        )
    return sorted(entries, key=lambda entry: (-entry["importance"], -entry["changed_decisions"]))
