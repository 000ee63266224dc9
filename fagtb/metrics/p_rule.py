"""The p-rule as a bare number, where no interval or verdict is wanted."""

import numpy as np

from fagtb.metrics.intervals import Floats


def group_rates(hits: Floats, trials: Floats) -> Floats:
    """Along the last axis, the rates of the groups that have trials; NaN unless two have."""
    if np.count_nonzero(trials) < 2:
        return np.full((*hits.shape[:-1], 1), np.nan)
    return hits[..., trials > 0] / trials[trials > 0]


def p_rule(rates: Floats) -> Floats:
    """The lowest rate over the highest, along the last axis; NaN where all are 0."""
    highest = rates.max(axis=-1)
    return np.asarray(rates.min(axis=-1) / np.where(highest > 0, highest, np.nan))
