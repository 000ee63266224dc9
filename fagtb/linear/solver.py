"""Logistic regression under a norm penalty and bounds on linear forms of its coefficients.

    minimise  mean log-loss(Xθ) + strength · ‖w‖   subject to  |Aθ| ≤ limit

θ is the intercept and w; the norm is ‖w‖₁ or ‖w‖₂, not squared. A barrier method solves it: both
the norm and the bounds are smoothed by an amount μ, Newton's method finds the smooth minimum, and
μ shrinks. That minimum is within 2μ a smoothed term of the true one, and is always feasible.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from fagtb.errors import FagtbWarning

Floats = NDArray[np.float64]

_FIRST_GAP, _STAGES, _SHRINK = 0.1, 8, 20.0
_RIDGE = 1e-12
# The loss's curvature is kept until some row's log-odds has moved this far.
_STALE_MARGIN = 0.3
_BLOCK_ROWS = 4096
_MANY_CELLS = 10_000_000


class UnfinishedWarning(FagtbWarning, ConvergenceWarning):  # type: ignore[misc]
    """The solver ran out of steps."""


@dataclass(frozen=True)
class Problem:
    design: Any  # dense or CSR; its first column is the intercept's, if there is one
    outcomes: NDArray[np.bool_]
    weights: Floats  # sum to 1
    first_penalised: int
    penalty: str | None
    strength: float
    forms: Floats  # A
    limit: float


def solve(
    problem: Problem, max_iter: int, progress: Callable[[float], object] | None = None
) -> tuple[Floats, int]:
    """θ, and the most Newton steps that one value of μ took."""
    most_steps, converged = 1, False
    # NumPy and SciPy each spin a pool of threads, which on a busy machine slows a small fit
    # many times over.
    with _thread_pools().limit(limits=1 if problem.design.size < _MANY_CELLS else None):
        path = _CentralPath(problem)
        for stage in range(_STAGES):
            steps, converged = path.centre(_FIRST_GAP / _SHRINK**stage / path.terms, max_iter)
            most_steps = max(most_steps, steps)
            if progress is not None:
                progress((stage + 1) / _STAGES)
    if not converged:
        warnings.warn(
            f"the solver stopped at max_iter={max_iter}: the constraint holds, but the fit may "
            "not be the best one",
            UnfinishedWarning,
            stacklevel=2,
        )
    return path.theta, most_steps


@cache
def _thread_pools() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _CentralPath:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._signs = np.where(problem.outcomes, -1.0, 1.0)
        self.theta = np.zeros(problem.design.shape[1])
        self._margins = np.zeros(len(problem.outcomes))
        self._curvature_margins = self._margins
        self._curvature = self._loss_curvature()
        self._mu = np.inf
        self.terms = 1 + len(problem.forms) + (len(self.theta) if problem.penalty == "l1" else 1)

    def centre(self, mu: float, max_iter: int) -> tuple[int, bool]:
        """Move to the minimum for `mu`; the steps taken, and whether they reached it."""
        # The first step keeps the last μ's curvature, which makes it follow the path's tangent;
        # Newton's own step would overshoot every coefficient that is on its way to zero.
        curvature_mu, self._mu = self._mu if np.isfinite(self._mu) else mu, mu
        for steps in range(1, max_iter + 1):
            step, decrease = self._newton_step(curvature_mu)
            moved = self._line_search(step, decrease)
            if curvature_mu == mu and (decrease < mu or not moved):
                return steps, True
            curvature_mu = mu
        return max_iter, False

    def _newton_step(self, curvature_mu: float) -> tuple[Floats, float]:
        problem, penalised = self._problem, slice(self._problem.first_penalised, None)
        if np.abs(self._margins - self._curvature_margins).max() > _STALE_MARGIN:
            self._curvature_margins, self._curvature = self._margins, self._loss_curvature()
        gradient = problem.design.T @ (problem.weights * (expit(self._margins) - problem.outcomes))
        hessian = self._curvature.copy()
        if problem.penalty:
            w = self.theta[penalised] * problem.strength
            gradient[penalised] += problem.strength * w / (self._mu + self._root(w, self._mu))
            hessian[penalised, penalised] += self._norm_curvature(w, curvature_mu)

        scale = 1 / np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1.0))
        # The ridge settles directions that nothing else does, such as among one-hot columns.
        scaled = hessian * scale * scale[:, None] + _RIDGE * np.eye(len(scale))
        sides = np.column_stack([gradient, problem.forms.T]) * scale[:, None]
        solved = linalg.lu_solve(linalg.lu_factor(scaled), sides) * scale[:, None]
        step, responses = -solved[:, 0], solved[:, 1:]
        if not len(problem.forms):
            return step, -float(gradient @ step)

        # The bounds enter through their multipliers, which stays accurate as their curvature
        # grows without limit, and turns them into equalities when the limit is zero.
        values = problem.forms @ self.theta
        slope, give, target = np.zeros_like(values), np.zeros_like(values), values
        if problem.limit:
            room = (problem.limit - values) * (problem.limit + values)
            slope = 2 * self._mu * values / room
            give = room**2 / (2 * curvature_mu * (problem.limit**2 + values**2))
            target = give * slope
        system = problem.forms @ responses + np.diag(give)
        units = 1 / np.sqrt(np.where(system.diagonal() > 0, system.diagonal(), 1.0))
        wanted = (problem.forms @ step + target) * units
        step -= responses @ (linalg.lstsq(system * units * units[:, None], wanted)[0] * units)
        return step, -float((gradient + slope @ problem.forms) @ step)

    def _line_search(self, step: Floats, decrease: float) -> bool:
        start, shift = self._objective(self.theta, self._margins), self._problem.design @ step
        for size in 0.5 ** np.arange(40):
            theta, margins = self.theta + size * step, self._margins + size * shift
            if self._objective(theta, margins) < start - 0.1 * size * max(decrease, 0):
                self.theta, self._margins = theta, margins
                return True
        return False

    def _objective(self, theta: Floats, margins: Floats) -> float:
        problem, mu, total = self._problem, self._mu, 0.0
        if problem.limit:
            used = problem.forms @ theta / problem.limit
            if (np.abs(used) >= 1).any():
                return np.inf
            total -= mu * np.log((1 - used) * (1 + used)).sum()
        if problem.penalty:
            root = self._root(theta[problem.first_penalised :] * problem.strength, mu)
            total += (root - mu * np.log(mu + root)).sum()
        losses = np.maximum(self._signs * margins, 0) + np.log1p(np.exp(-np.abs(margins)))
        return float(total + problem.weights @ losses)

    def _root(self, w: Floats, mu: float) -> Floats:
        """√(μ² + ‖·‖²) of each coefficient for ‖w‖₁, or of them all for ‖w‖₂."""
        sizes = w if self._problem.penalty == "l1" else np.sqrt([w @ w])
        return np.asarray(np.hypot(mu, sizes))

    def _norm_curvature(self, w: Floats, mu: float) -> Floats:
        root = self._root(w, mu)
        if self._problem.penalty == "l1":
            curvature = np.diag(mu / (root * (mu + root)))
        else:
            curvature = (np.eye(len(w)) - np.outer(w, w) / (root * (mu + root))) / (mu + root)
        return np.asarray(self._problem.strength**2 * curvature)

    def _loss_curvature(self) -> Floats:
        design, margins = self._problem.design, self._margins
        roots = np.sqrt(self._problem.weights * expit(margins) * expit(-margins))[:, None]
        if sparse.issparse(design):
            weighted = design.multiply(roots).tocsr()
            return np.asarray((weighted.T @ weighted).toarray())
        total = np.zeros((design.shape[1], design.shape[1]))
        for start in range(0, len(design), _BLOCK_ROWS):
            block = design[start : start + _BLOCK_ROWS] * roots[start : start + _BLOCK_ROWS]
            total += block.T @ block
        return total
