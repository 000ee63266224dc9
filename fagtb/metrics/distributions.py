"""Score distributions and calibration by group, from histograms."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import InputError
from fagtb.figures import Distribution, Distributions
from fagtb.groups import Groups
from fagtb.metrics.bins import PROBABILITY_EDGES, SCORE_BINS, bin_scores, score_edges
from fagtb.metrics.counts import Group, number_groups, plain_count, sum_by_group
from fagtb.metrics.intervals import Floats
from fagtb.metrics.rates import rates
from fagtb.metrics.rows import Rows
from fagtb.metrics.small_groups import largest


class ScoreCell(NamedTuple):
    """Scored rows that share a group (None: unknown), a bin and an outcome (1, 0, or -1: none).

    Bins 0 to 19 lie between the edges. Bin -1 holds scores below them, and bin 20 those above.
    """

    group: Group | None
    bin: int
    outcome: int
    rows: float
    score_sum: float


def distributions_from_cells(
    cells: Iterable[ScoreCell], columns: Sequence[str], edges: Sequence[float] = PROBABILITY_EDGES
) -> Distributions:
    """Each group's histogram of scores, and how often the outcome was positive in each bin."""
    filled = [cell for cell in cells if cell[3] > 0]
    groups, codes = number_groups([cell[0] for cell in filled], columns)
    numbers = np.array([cell[1:] for cell in filled], dtype=float).reshape(-1, 4)
    bins, outcomes = numbers[:, :2].astype(np.intp).T
    if not np.all((bins >= -1) & (bins <= SCORE_BINS)):
        raise InputError(f"a score's bin must be from -1 to {SCORE_BINS}")
    places = codes, bins, outcomes
    return _distributions(places, numbers[:, [2, 2, 3]], groups, columns, edges)


def distributions_from_rows(rows: Rows, groups: Groups) -> Distributions:
    """As `distributions_from_cells`, with the edges of `score_edges`."""
    ordered, codes = rows.numbered(groups)
    kept = ~np.isnan(rows.scores)
    scores, weights = rows.scores[kept], rows.weights[kept]
    lowest, highest = map(float, (scores.min(), scores.max()) if kept.any() else (0, 1))
    edges = score_edges(lowest, highest, are_amounts=rows.numbers is not None)
    # A regression's outcomes are numbers, so no bin has a rate of positive ones.
    outcomes = rows.outcomes if rows.numbers is None else np.full_like(rows.outcomes, -1)
    places = codes[kept], bin_scores(scores, edges), outcomes[kept]
    with np.errstate(over="ignore"):
        amounts = np.transpose([weights, rows.squared_weights[kept], scores * weights])
    return _distributions(places, amounts, ordered, groups.columns, edges)


def _distributions(
    places: tuple[NDArray[np.integer], ...],
    amounts: Floats,
    groups: Sequence[Group],
    columns: Sequence[str],
    edges: Sequence[float],
) -> Distributions:
    """`amounts` has each place's rows, squared weights and summed scores."""
    codes, within = places[0].astype(np.intp), places[1:]
    listed = largest(range(len(groups)), sum_by_group(len(groups), codes, amounts[:, 0]).tolist())
    # The last place gathers the rows of every group that is unknown or not listed.
    positions = np.full(len(groups) + 1, -1)
    positions[listed] = range(len(listed))
    sums = np.zeros((len(listed) + 1, SCORE_BINS + 2, 3, 3))
    with np.errstate(over="ignore", invalid="ignore"):
        np.add.at(sums, (positions[codes], *within), amounts)
        whole, *by_group = (_distribution(each, edges) for each in (sums.sum(axis=0), *sums[:-1]))
    return {
        "edges": list(edges),
        **whole,
        "groups": [
            {"group": dict(zip(columns, groups[place], strict=True)), **figures}
            for place, figures in zip(listed, by_group, strict=True)
        ],
    }


def _distribution(sums: Floats, edges: Sequence[float]) -> Distribution:
    counts, squares, score_sums = np.moveaxis(sums, -1, 0)
    inside = counts[:SCORE_BINS]
    labeled = inside[:, :2].sum(axis=1)
    negative_squares, positive_squares = squares[:SCORE_BINS, :2].T
    outcome_rates = rates(
        inside[:, 1], labeled, negative_squares + positive_squares, "", None, positive_squares
    ).estimates()
    means = np.nan_to_num(score_sums[:SCORE_BINS, :2].sum(axis=1) / labeled)
    means = np.clip(means, edges[:-1], edges[1:]).tolist()
    return {
        "rows": plain_count(counts.sum()),
        "score_histogram": [plain_count(rows) for rows in inside.sum(axis=1).tolist()],
        "outside_edges": plain_count(counts[SCORE_BINS:].sum()),
        "calibration": [
            {"bin": place, "labeled": plain_count(rows), "mean_score": mean, "outcome_rate": rate}
            for place, (rows, mean, rate) in enumerate(
                zip(labeled.tolist(), means, outcome_rates, strict=True)
            )
            if rows
        ],
    }
