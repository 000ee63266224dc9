"""Logistic regression with a penalty on its logits: the solver that the linear methods share."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.paper.rows import Floats, Integers

# logits -> (the penalty, its derivative by each logit)
Penalty = Callable[[Floats], tuple[float, Floats]]


def with_intercept(matrix: Floats) -> Floats:
    return np.column_stack([matrix, np.ones(len(matrix))])


def solve(
    design: Floats, labels: Integers, penalty: Penalty | None = None, strength: float = 0.0
) -> Floats:
    """The weights that minimise mean log-loss + |w|² / 2n + strength · penalty."""
    rows, columns = design.shape
    # In coordinates where the log-loss is nearly round, L-BFGS needs tens of steps, not hundreds.
    curvature = (0.15 * design.T @ design + np.eye(columns)) / rows
    to_weights = solve_triangular(cholesky(curvature), np.eye(columns))

    def objective(point: Floats) -> tuple[float, Floats]:
        weights = to_weights @ point
        logits = design @ weights
        loss = (np.sum(np.logaddexp(0, logits) - labels * logits) + weights @ weights / 2) / rows
        slopes = (expit(logits) - labels) / rows
        if penalty:
            value, derivatives = penalty(logits)
            loss, slopes = loss + strength * value, slopes + strength * derivatives
        return loss, to_weights.T @ (slopes @ design + weights / rows)

    found = minimize(
        objective, np.zeros(columns), jac=True, method="L-BFGS-B", options={"ftol": 1e-7}
    )
    return np.asarray(to_weights @ found.x)
