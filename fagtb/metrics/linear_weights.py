"""The linear estimate of groups' means from their probabilities, as a weight for each row.

If a row's probabilities are p and the groups' means in its area are θ, its expected value is p·θ.
Weighting rows by p alone misses the groups' totals by Cθ, where C = diag(Σp) - Σppᵀ. The linear
estimate adds that back, with θ from a regression on p within the area. Where every probability is
0 or 1, C is zero and the weights are the groups themselves.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fagtb.metrics.intervals import Floats
from fagtb.probabilities import GroupProbabilities

# A group's estimate is withheld when its rows are worth less than this share of as many rows of
# known group. Any error in the assumptions grows as this share falls.
MIN_INFORMATION = 0.05

# How many rows' worth of all areas together is lent to each, in the order tried.
_POOLING = (0.0, 0.25, 1.0, 4.0, 16.0, 64.0, 256.0)
# The least pooling is taken that keeps each variance within this multiple of the fully pooled one.
_MOST_VARIANCE = 1.5
# Less variance than this in a row's probabilities is rounding error.
_NO_VARIANCE = 1e-10
# The largest share of a group that the probabilities may leave confounded with the others.
_MOST_CONFOUNDED = 0.02


class Corrections(NamedTuple):
    """A row of area `a` with probabilities `p` has the weights `p + maps[a] @ p`.

    `information` is what a row is worth to each group's estimate, from 0 to 1 (a known group).
    """

    maps: Floats
    information: Floats


class LinearWeights(NamedTuple):
    """Group k's mean of v is `(w * weights[:, k]) @ v / (w @ weights[:, k])`, for row weights w.

    Weights can be negative, a row's sum to 1, and a column's sum is the group's expected rows. A
    row of unknown group has zeros. `usable` is false for a group whose estimate is withheld.
    """

    weights: Floats
    information: Floats

    @property
    def usable(self) -> NDArray[np.bool_]:
        return self.information >= MIN_INFORMATION


def linear_weights(groups: GroupProbabilities, weights: Floats | None = None) -> LinearWeights:
    """They depend on the probabilities and areas alone, never on what is averaged.

    For a rate among some rows, such as those with a positive outcome, keep these weights and sum
    over those rows: the probabilities are calibrated for all rows, and not for a part.
    """
    matrix, width = groups.matrix, len(groups.names)
    present, areas = np.unique(groups.areas, return_inverse=True)
    weighted = matrix
    if weights is not None:
        shares = weights * groups.known / (weights.max(initial=0) or 1)
        weighted = matrix * (shares * shares.sum() / (shares @ shares or 1))[:, None]
    products = np.empty((len(present), width, width))
    for one, other in zip(*np.triu_indices(width), strict=True):
        sums = np.bincount(areas, weighted[:, one] * matrix[:, other], len(present))
        products[:, one, other] = products[:, other, one] = sums
    maps, information = corrections(products)
    added = [np.einsum("ij,ij->i", maps[areas, group], matrix) for group in range(width)]
    return LinearWeights(matrix + np.transpose(added), information)


def corrections(products: Floats) -> Corrections:
    """From each area's Σppᵀ, in effective rows.

    Every area keeps its own level. Its differences between groups are its own too where its rows
    can tell them, and otherwise lean on those of all areas together.
    """
    width = products.shape[1]
    members = products.sum(axis=2)
    rows, sizes = members.sum(axis=1), members.sum(axis=0)
    total = rows.sum() or 1.0
    means = members / np.where(rows > 0, rows, 1.0)[:, None]
    within = products - members[:, :, None] * means[:, None, :]
    missed = members[:, :, None] * np.eye(width) - products

    # In these coordinates the probabilities' pooled covariance within areas is the identity.
    variances, axes = np.linalg.eigh(within.sum(axis=0) / total)
    varies = variances > _NO_VARIANCE
    whiten = axes[:, varies] / np.sqrt(variances[varies])
    spreads, turns = np.linalg.eigh(whiten.T @ within @ whiten)
    spreads = np.where(spreads > 1e-6, spreads, 0.0)[:, None, :]
    own, pooled = missed @ whiten @ turns, missed.sum(axis=0) @ whiten / total

    # A group's squared weights sum to Σp² + 2 diag(C) + Σ slopes² spreads, or nearly so.
    plain = np.einsum("akk->k", products)
    fixed = plain + 2 * np.einsum("akk->k", missed)
    allowed = _MOST_VARIANCE * (fixed + total * (pooled**2).sum(axis=1))
    for lent in _POOLING:
        slopes = (own + lent * pooled @ turns) / np.where(spreads > 0, spreads + lent, np.inf)
        # What the areas' own slopes leave of C is made up by one slope for all of them.
        covered = np.einsum("akj,alj->kl", slopes * spreads, turns) / total
        slopes += (pooled - covered) @ turns
        added = (slopes**2 * spreads).sum(axis=(0, 2))
        if np.all(fixed + added <= allowed):
            break
    slopes = slopes @ turns.transpose(0, 2, 1) @ whiten.T
    squares = plain + 2 * np.einsum("akj,ajk->k", slopes, within) + added

    flat = axes[:, ~varies]
    confounded = np.abs(missed.sum(axis=0) @ flat @ flat.T).sum(axis=1) / 2
    told_apart = (confounded <= _MOST_CONFOUNDED * sizes) & (sizes > 0)
    information = np.divide(sizes, squares, out=np.zeros(width), where=told_apart & (squares > 0))
    # A row's probabilities sum to 1, so taking off the area's mean is linear in them too.
    return Corrections(slopes - slopes @ means[:, :, None], np.minimum(information, 1.0))
