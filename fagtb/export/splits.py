"""An ensemble's splits, restated on the columns that a tree operator reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fagtb.export.nodes import Nodes
from fagtb.model.ensemble import Ensemble
from fagtb.model.features import Feature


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
    return Splits(tables, ensemble.feature, ensemble.threshold)


def ranked_splits(
    ensemble: Ensemble, features: Sequence[Feature], max_columns: float = np.inf
) -> Splits | None:
    """The splits as thresholds, or None if that takes more than `max_columns` rank columns."""
    tables = {}
    column, threshold = ensemble.feature.copy(), ensemble.threshold.copy()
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
        chains = _nested_chains(set(sets.values()), max_columns)
        if chains is None:
            return None
        ranks = np.full((missing + 1, len(chains)), float(len(sets)))
        places = {}
        for offset, chain in enumerate(chains):
            for rank, members in reversed(list(enumerate(chain))):
                ranks[list(members), offset] = rank
                places[members] = width + offset, rank
        for node, members in sets.items():
            column[node], threshold[node] = places[members]
        # The code itself comes first, for the splits that treat it as a number.
        tables[position] = np.hstack([_codes(feature), ranks])
        width += len(chains)
        max_columns -= len(chains)
    return Splits(tables, column, threshold)


def _codes(feature: Feature) -> NDArray[np.float64]:
    return np.append(np.arange(len(feature.categories)), np.nan)[:, None]


def _nested_chains(sets: set[frozenset[int]], most: float) -> list[list[frozenset[int]]] | None:
    """Group the sets into chains in which each holds the one before."""
    chains: list[list[frozenset[int]]] = []
    for members in sorted(sets, key=lambda codes: (len(codes), sorted(codes))):
        chain = next((chain for chain in reversed(chains) if chain[-1] < members), None)
        if chain is not None:
            chain.append(members)
        elif len(chains) < most:
            chains.append([members])
        else:
            return None
    return chains
