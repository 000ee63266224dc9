"""When a breach between two groups began: a change point in their rows."""

import numpy as np
from numpy.typing import NDArray

from fagtb.metrics.intervals import Floats
from fagtb.metrics.rule import Rule

_LEAST_VARIANCE = 1e-6


def find_onset(
    rule: Rule, is_lower: NDArray[np.bool_], values: Floats, times: NDArray[np.integer]
) -> int:
    """The place of the first row of the breach, among rows of both groups in order of time.

    Each time is weighed by the normal likelihood that the rule held before it and was broken from
    it on. The answer is the median, with even prior odds that the breach is as old as the rows.
    """
    starts = np.flatnonzero(np.diff(times, prepend=times[0] - 1))
    members = np.array([is_lower, ~is_lower])
    # As `[(rows, sum), group, start]`.
    moments = np.add.reduceat(np.array([members, members * values]), starts, axis=2)
    before = np.cumsum(moments, axis=2) - moments
    after = moments.sum(axis=2, keepdims=True) - before
    weights = np.array([[-1], [rule.slope]])
    variances = np.array([[max(values[own].var(), _LEAST_VARIANCE)] for own in members])

    def excess(counts: Floats) -> Floats:
        """How far the rule is broken, in standard errors; 0 without rows of both groups."""
        rows = np.maximum(counts[0], 1)
        amount = (weights * counts[1] / rows).sum(axis=0) - rule.slack
        error = np.sqrt((weights**2 * variances / rows).sum(axis=0))
        return np.where(counts[0].min(axis=0) > 0, amount / error, 0)

    fit = (np.maximum(excess(after), 0) ** 2 + np.minimum(excess(before), 0) ** 2) / 2
    prior = np.diff(starts, prepend=-len(values))
    belief = np.cumsum(prior * np.exp(fit - fit.max()) * (after[0].min(axis=0) > 0))
    return int(starts[belief.searchsorted(belief[-1] / 2)])
