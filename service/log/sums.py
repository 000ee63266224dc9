"""Many rows' sums by cell, from columns. A cell's key is its values in the columns `keys`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.metrics.probability_cells import probability_cells
from service.log.probabilities import area_key, probability_matrix

Column = NDArray[Any]
Sums = Iterator[tuple[list[int], list[Any]]]

# The squares of scores up to this size can be summed over any number of rows.
SUMMABLE = 1e140


def summands(amounts: Column) -> Column:
    """What each adds to a sum: nothing for NaN, and infinity if it could overflow the sum."""
    return np.where(np.abs(amounts) > SUMMABLE, np.inf, np.where(np.isnan(amounts), 0, amounts))


def group_sums(keys: Sequence[Column], amounts: Sequence[Column]) -> Sums:
    order = np.lexsort(keys[::-1])
    ordered = np.stack(keys)[:, order]
    starts = np.flatnonzero(np.diff(ordered, prepend=ordered[:, :1] - 1).any(axis=0))
    sums = (np.add.reduceat(column[order], starts).tolist() for column in amounts)
    return zip(ordered[:, starts].T.tolist(), map(list, zip(*sums, strict=True)), strict=True)


def outcome_sums(keys: Sequence[Column], scores: Column, outcomes: Column) -> Sums:
    """Of the rows that have a numeric outcome: it, the score's error, and their squares."""
    known = ~np.isnan(outcomes)
    amounts = summands(outcomes[known]), summands(scores[known] - outcomes[known])
    powers = [amount**power for amount in amounts for power in (1, 2)]
    return group_sums([key[known] for key in keys], powers)


def probability_sums(
    keys: Sequence[Column], scores: Column, outcomes: Column, stored: Column, areas: Column
) -> Iterator[tuple[list[int], float, NDArray[np.float64]]]:
    """Each cell's key with its area's key last, its rows and its sums.

    Rows without probabilities are left out. Only cells with numeric outcomes have sums of them.
    """
    known, labeled = stored.astype(bool), ~np.isnan(outcomes)
    for chosen, numbers in ((known & ~labeled, None), (known & labeled, outcomes)):
        if not (size := int(chosen.sum())):
            continue
        texts = stored[chosen].tolist()
        columns = (*(key[chosen].tolist() for key in keys), map(area_key, areas[chosen].tolist()))
        # The library sums by area, so each cell passes for an area, named by its number.
        names: dict[tuple[int, ...], str] = {}
        cells = [names.setdefault(key, str(len(names))) for key in zip(*columns, strict=True)]
        named, alike = list(names), np.zeros(size)
        for cell in probability_cells(
            probability_matrix(texts, texts[0].count(",") + 1),
            cells,
            alike,
            alike,
            np.where(np.abs(scores[chosen]) > SUMMABLE, np.inf, scores[chosen]),
            None if numbers is None else numbers[chosen],
        ):
            sums = np.where(np.isfinite(cell.sums), cell.sums, np.inf)
            yield list(named[int(cell.area or 0)]), cell.rows, sums
