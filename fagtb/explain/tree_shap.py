"""Exact TreeSHAP (Lundberg et al. 2020, path-dependent), in whole-array operations.

A leaf of value v has d distinct features on its path. For feature j, z_j is the share of training
rows that pass its tests on that path, and o_j is 1 if the explained row passes them. A Shapley
weight is a Beta integral, so the leaf gives feature i

    v · (o_i - z_i) · ∫₀¹ Π_{j≠i} (z_j·(1 - t) + o_j·t) dt.

The integrand is a polynomial of degree d - 1, which ⌈d/2⌉ Gauss-Legendre points integrate exactly.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fagtb.model.ensemble import LEAF, Ensemble

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

# Rows are explained in blocks of about this many (step of a path, row) pairs.
_BLOCK_CELLS = 2_000_000
# Stands for a share of zero, whose logarithm is needed.
_SMALLEST_SHARE = 1e-30


class TreeShap:
    """Each feature's contribution to an ensemble's log-odds."""

    def __init__(self, ensemble: Ensemble, n_features: int) -> None:
        self._ensemble = ensemble
        self._n_features = n_features
        self._splits = np.flatnonzero(ensemble.feature != LEAF)
        self._stride = int(ensemble.category_codes.max(initial=0)) + 2
        owners = np.repeat(np.arange(len(ensemble.feature)), ensemble.category_counts)
        self._members = np.sort(owners * self._stride + ensemble.category_codes)

        scores = ensemble.leaf_scores()
        stumps = ensemble.roots[ensemble.feature[ensemble.roots] == LEAF]
        self._groups = list(_leaf_groups(ensemble, self._splits, scores))
        expected = sum(group.expected for group in self._groups)
        self.base_value = float(ensemble.base_score + scores[stumps].sum() + expected)
        self._block_rows = 1 + _BLOCK_CELLS // (1 + sum(g.features.size for g in self._groups))

    def contributions(self, matrix: Floats) -> Floats:
        """(rows, features); a row sums to its log-odds less `base_value`."""
        totals = np.zeros((self._n_features, len(matrix)))
        for start in range(0, len(matrix), self._block_rows):
            rows = slice(start, start + self._block_rows)
            goes_left = self._goes_left(matrix[rows])
            followed = np.concatenate([goes_left, ~goes_left])
            for group in self._groups:
                totals[group.distinct_features, rows] += group.contributions(followed)
        return totals.T

    def _goes_left(self, matrix: Floats) -> NDArray[np.bool_]:
        """(splits, rows): the way that each row would go at every split."""
        ensemble, splits = self._ensemble, self._splits
        if ensemble.float32_inputs:
            with np.errstate(over="ignore"):
                matrix = matrix.astype(np.float32).astype(np.float64)
        inputs = matrix.T[ensemble.feature[splits]]
        goes_left = inputs <= ensemble.threshold[splits, None]
        by_set = ensemble.is_categorical[splits]
        # fmin sends NaN, and codes past the largest member, to a code that is in no set.
        codes = np.fmin(inputs[by_set], self._stride - 1).astype(np.int64)
        keys = splits[by_set, None] * self._stride + codes
        found = np.append(self._members, -1)[np.searchsorted(self._members, keys)]
        goes_left[by_set] = found == keys
        return goes_left | (np.isnan(inputs) & ensemble.missing_left[splits, None])


@dataclass(frozen=True)
class _Slots:
    """One slot for each leaf and distinct feature on its path, ordered by leaf."""

    leaf: Indices
    feature: Indices
    share: Floats
    first_step: Indices  # where the slot's branches start in `branches`
    steps: Indices
    branches: Indices  # a split's position, plus the number of splits for its right branch


class _LeafGroup:
    """The leaves that have the same number of distinct features on their paths."""

    def __init__(self, slots: _Slots, chosen: Indices, scores: Floats) -> None:
        shares, values = slots.share[chosen], scores[slots.leaf[chosen[:, 0]]]
        self.features = slots.feature[chosen]
        self.expected = float(values @ shares.prod(axis=1))

        first, steps = slots.first_step[chosen].ravel(), slots.steps[chosen].ravel()
        self._first_branches = slots.branches[first]
        repeats = ((np.flatnonzero(steps > k), k) for k in range(1, steps.max()))
        self._later_branches = [(at, slots.branches[first[at] + k]) for at, k in repeats]
        self._by_feature = np.argsort(self.features, axis=None, kind="stable")
        self.distinct_features, self._feature_starts = np.unique(
            self.features.ravel()[self._by_feature], return_index=True
        )

        points, weights = np.polynomial.legendre.leggauss((chosen.shape[1] + 1) // 2)
        points, weights = (points + 1) / 2, weights / 2
        if_failed = shares[:, :, None] * (1 - points)
        if_passed = if_failed + points
        self._log_all_failed = np.log(if_failed).sum(axis=1)[:, :, None]
        self._log_gain = np.ascontiguousarray(np.log(if_passed / if_failed).transpose(0, 2, 1))
        # Multiplied by the whole product at each point, these give a passed slot's contribution
        # and, in the last row, that of any failed slot, in which the share cancels.
        passed = (1 - shares[:, :, None]) / if_passed
        failed = np.broadcast_to(-1 / (1 - points), (len(values), 1, len(points)))
        self._quadrature = np.hstack([passed, failed]) * weights * values[:, None, None]

    def contributions(self, followed: NDArray[np.bool_]) -> Floats:
        """(distinct features, rows), given whether each row follows each branch."""
        passes = followed.take(self._first_branches, axis=0)
        for slots, branches in self._later_branches:
            passes[slots] &= followed.take(branches, axis=0)
        passes = passes.reshape(*self.features.shape, -1)
        products = np.exp(self._log_gain @ passes.astype(np.float64) + self._log_all_failed)
        integrals = self._quadrature @ products
        by_slot = np.where(passes, integrals[:, :-1], integrals[:, -1:])
        ordered = by_slot.reshape(self.features.size, -1).take(self._by_feature, axis=0)
        return np.add.reduceat(ordered, self._feature_starts, axis=0)


def _leaf_groups(ensemble: Ensemble, splits: Indices, scores: Floats) -> Iterator[_LeafGroup]:
    if not len(splits):
        return
    slots = _slots(ensemble, splits)
    _, starts, widths = np.unique(slots.leaf, return_index=True, return_counts=True)
    for width in np.unique(widths):
        yield _LeafGroup(slots, starts[widths == width, None] + np.arange(width), scores)


def _slots(ensemble: Ensemble, splits: Indices) -> _Slots:
    children = np.concatenate([ensemble.left[splits], ensemble.right[splits]])
    parents = np.tile(splits, 2)
    branch_into = np.full(len(ensemble.feature), -1)
    branch_into[children] = np.arange(len(children))
    shares = ensemble.count[children] / np.maximum(ensemble.count[parents], _SMALLEST_SHARE)

    # Climb from every leaf at once, noting each branch on the way to its root.
    leaves = nodes = np.flatnonzero(ensemble.feature == LEAF)
    climbed_leaves, climbed_branches = [], []
    while (below_root := branch_into[nodes] >= 0).any():
        leaves, taken = leaves[below_root], branch_into[nodes[below_root]]
        climbed_leaves.append(leaves)
        climbed_branches.append(taken)
        nodes = parents[taken]
    leaf, branches = np.concatenate(climbed_leaves), np.concatenate(climbed_branches)

    feature = ensemble.feature[parents[branches]]
    keys = leaf * (feature.max() + 1) + feature
    order = np.argsort(keys, kind="stable")
    _, first, steps = np.unique(keys[order], return_index=True, return_counts=True)
    share = np.maximum(np.multiply.reduceat(shares[branches[order]], first), _SMALLEST_SHARE)
    return _Slots(leaf[order][first], feature[order][first], share, first, steps, branches[order])
