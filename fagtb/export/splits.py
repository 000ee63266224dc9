"""An ensemble's splits, restated on the columns that a tree operator reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fagtb.export.nodes import Nodes
from fagtb.model.ensemble import Ensemble
from fagtb.model.features import Feature

Members = frozenset[int]


@dataclass(frozen=True)
class Splits:
    """Every split as `column <= threshold`, categorical ones included.

    A categorical feature becomes several columns, each of which ranks its categories so that some
    of its splits are thresholds on that rank. With one kind of comparison, onnxruntime takes its
    fastest loop, and the older tree operator, which has no sets, can run the model too.
    """

    tables: dict[int, NDArray[np.float64]]  # by feature: (categories + missing, columns)
    column: NDArray[np.int64]  # by node
    threshold: NDArray[np.float64]  # by node
    left: NDArray[np.int64]  # by node: its child where the comparison holds
    right: NDArray[np.int64]

    def matrix(self, nodes: Nodes, inputs: Sequence[str], features: Sequence[Feature]) -> str:
        """Add the nodes that turn one [N, 1] input a feature into the matrix of columns."""
        parts = [
            nodes.look_up(name, feature.categories, self.tables[position])
            if position in self.tables
            else name
            for position, (name, feature) in enumerate(zip(inputs, features, strict=True))
        ]
        return nodes.add("Concat", *parts, axis=1)


def coded_splits(ensemble: Ensemble, features: Sequence[Feature]) -> Splits:
    """One column a feature, holding a category's index: categorical splits remain sets."""
    tables = {
        position: _codes(feature)
        for position, feature in enumerate(features)
        if feature.type == "category"
    }
    return Splits(tables, ensemble.feature, ensemble.threshold, ensemble.left, ensemble.right)


def ranked_splits(
    ensemble: Ensemble, features: Sequence[Feature], max_columns: float = np.inf
) -> Splits | None:
    """The splits as thresholds, or None if that takes more than `max_columns` rank columns."""
    tables = {}
    column, threshold = ensemble.feature.copy(), ensemble.threshold.copy()
    left, right = ensemble.left.copy(), ensemble.right.copy()
    width = 0
    for position, feature in enumerate(features):
        on_feature = ensemble.feature == position
        column[on_feature] = width
        width += 1
        if feature.type == "number":
            continue
        missing = len(feature.categories)
        sets = {
            node: frozenset(ensemble.left_categories(node).tolist())
            | ({missing} if ensemble.missing_left[node] else set())
            for node in np.flatnonzero(on_feature & ensemble.is_categorical).tolist()
        }
        everything = frozenset(range(missing + 1))
        chains = _nested_chains(set(sets.values()), everything, max_columns)
        if chains is None:
            return None
        ranks = np.full((missing + 1, len(chains)), float(len(sets)))
        places = {}
        for offset, chain in enumerate(chains):
            for rank, members in reversed(list(enumerate(chain))):
                ranks[list(members), offset] = rank
                places[members] = width + offset, rank
        for node, members in sets.items():
            if members not in places:
                members, left[node], right[node] = everything - members, right[node], left[node]
            column[node], threshold[node] = places[members]
        # The code itself comes first, for the splits that treat it as a number.
        tables[position] = np.hstack([_codes(feature), ranks])
        width += len(chains)
        max_columns -= len(chains)
    return Splits(tables, column, threshold, left, right)


def _codes(feature: Feature) -> NDArray[np.float64]:
    return np.append(np.arange(len(feature.categories)), np.nan)[:, None]


def _nested_chains(
    sets: set[Members], everything: Members, most: float
) -> list[list[Members]] | None:
    """Chains in which each set holds the one before, and which have each set or its complement.

    Either makes the same split. So a chain grows from both ends, which saves columns, and a
    narrower matrix is scored faster.
    """

    def order(members: Members) -> tuple[int, list[int]]:
        return len(members), sorted(members)

    nothing: Members = frozenset()
    ends: list[tuple[list[Members], list[Members]]] = []
    for members in sorted({min(own, everything - own, key=order) for own in sets}, key=order):
        fits = (
            near
            for pair in ends
            for near, far in (pair, pair[::-1])
            if near[-1] <= members and members.isdisjoint(far[-1])
        )
        if end := max(fits, key=lambda near: len(near[-1]), default=None):
            end.append(members)
        elif len(ends) < most:
            ends.append(([nothing, members], [nothing]))
        else:
            return None
    return [[*low[1:], *(everything - own for own in high[:0:-1])] for low, high in ends]
