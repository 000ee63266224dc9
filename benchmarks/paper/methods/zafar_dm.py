"""Zafar et al. (2017), disparate mistreatment: errors must not covary with the group.

The authors bound the two covariances and solve by convex-concave programming. Here their squares
are a penalty, which needs no such solver; either way the problem is not convex.
"""

from functools import partial

import numpy as np
from scipy.special import expit

from benchmarks.paper.methods.logistic import solve, with_intercept
from benchmarks.paper.rows import Floats, Rows, Scorer


def squared_covariances(rows: Rows, logits: Floats) -> tuple[float, Floats]:
    """Σ over the labels of cov(group, min(0, ±logit))², with its gradient."""
    total, gradient = 0.0, np.zeros(len(rows))
    for label, sign in ((0, -1), (1, 1)):
        members = rows.labels == label
        centred = (rows.groups - rows.groups[members].mean()) / members.sum()
        slopes = sign * centred * (members & (sign * logits < 0))
        covariance = slopes @ logits
        total += covariance**2
        gradient += 2 * covariance * slopes
    return total, gradient


def fit(rows: Rows, constraint: str | None, strength: float, seed: int) -> Scorer:
    penalty = partial(squared_covariances, rows)
    weights = solve(with_intercept(rows.matrix), rows.labels, penalty, strength)
    return lambda new: expit(with_intercept(new.matrix) @ weights)
