"""When a breach between two groups began: a change point in their rows."""

import numpy as np
from numpy.typing import NDArray

from fagtb.metrics.intervals import Floats
from fagtb.metrics.rule import Rule

# As a share of the variance of all the rows.
_LEAST_VARIANCE = 1e-5


def find_onset(rule: Rule, members: Floats, values: Floats, times: NDArray[np.integer]) -> int:
    """The place of the first row of the breach, among rows in order of time.

    `members[(lower, higher), row]` is the row's weight in that group's mean: 1 or 0 if it is known.
    Each time is weighed by the normal likelihood that the rule held before it and was broken from
    it on. The answer is the median, with even prior odds that the breach is as old as the rows.
    """
    starts = np.flatnonzero(np.diff(times, prepend=times[0] - 1))
    # As `[(rows, sum, squared weights), group, start]`.
    moments = np.add.reduceat(np.array([members, members * values, members**2]), starts, axis=2)
    before = np.cumsum(moments, axis=2) - moments
    after = moments.sum(axis=2, keepdims=True) - before
    weights = np.array([[-1], [rule.slope]])
    least = _LEAST_VARIANCE * (values.var() or 1)
    variances = np.array([[max(np.cov(values, aweights=own**2, ddof=0), least)] for own in members])
    slack = rule.slack * (values.std() if rule.is_standardized else 1)

    def has_both(counts: Floats) -> NDArray[np.bool_]:
        return np.asarray(counts[0].min(axis=0) > 0.5)

    def excess(counts: Floats) -> Floats:
        """How far the rule is broken, in standard errors; 0 without rows of both groups."""
        rows = np.maximum(counts[0], 0.5)
        amount = (weights * counts[1] / rows).sum(axis=0) - slack
        error = np.sqrt((weights**2 * variances * counts[2].clip(0.25) / rows**2).sum(axis=0))
        return np.where(has_both(counts), amount / error, 0)

    fit = (np.maximum(excess(after), 0) ** 2 + np.minimum(excess(before), 0) ** 2) / 2
    prior = np.diff(starts, prepend=-len(values))
    belief = np.cumsum(prior * np.exp(fit - fit.max()) * has_both(after))
    return int(starts[belief.searchsorted(belief[-1] / 2)])
