"""A fitted ensemble as plain arrays: what predict, save, explain and export all read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import InputError

LEAF = -1
_BLOCK_ROWS = 65_536
_NODE_TYPES: dict[str, type] = {
    "feature": np.int64,
    "threshold": np.float64,
    "left": np.int64,
    "right": np.int64,
    "missing_left": np.bool_,
    "value": np.float64,
    "count": np.float64,
    "is_categorical": np.bool_,
    "category_counts": np.int64,
}
_ARRAY_TYPES = _NODE_TYPES | {"gammas": np.float64, "roots": np.int64, "category_codes": np.int64}


@dataclass(frozen=True, eq=False)
class Ensemble:
    """F(x) = base_score + Σ gamma · tree(x), with the nodes of all trees in shared arrays.

    A tree's nodes are contiguous, its root comes first, and a child comes after its parent.
    """

    base_score: float
    gammas: NDArray[np.float64]
    roots: NDArray[np.int64]
    feature: NDArray[np.int64]  # LEAF at a leaf
    threshold: NDArray[np.float64]  # left when x <= threshold
    left: NDArray[np.int64]
    right: NDArray[np.int64]
    missing_left: NDArray[np.bool_]
    value: NDArray[np.float64]  # a leaf's value, before gamma
    count: NDArray[np.float64]  # training rows that reached the node
    is_categorical: NDArray[np.bool_]
    category_counts: NDArray[np.int64]  # how many of `category_codes` belong to each node
    category_codes: NDArray[np.int64]
    float32_inputs: bool = False  # scikit-learn's trees round inputs before they compare

    @cached_property
    def _category_ends(self) -> NDArray[np.int64]:
        return np.cumsum(self.category_counts)

    def tree_of_nodes(self) -> NDArray[np.intp]:
        return np.searchsorted(self.roots, np.arange(len(self.feature)), side="right") - 1

    def leaf_scores(self) -> NDArray[np.float64]:
        """Each node's value times its tree's γ."""
        return self.value * self.gammas[self.tree_of_nodes()]

    def fits(self, n_features: int) -> bool:
        return bool(self.feature.max(initial=0) < n_features)

    def left_categories(self, node: int) -> NDArray[np.int64]:
        """The codes that go left at a categorical node; other codes go right."""
        end = self._category_ends[node]
        return self.category_codes[end - self.category_counts[node] : end]

    def raw_scores(self, matrix: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
        """Log-odds for encoded rows. A row's score does not depend on its batch."""
        scores = np.full(len(matrix), self.base_score)
        for start in range(0, len(matrix), _BLOCK_ROWS):
            block = matrix[start : start + _BLOCK_ROWS]
            if self.float32_inputs:
                with np.errstate(over="ignore"):
                    block = block.astype(np.float32)
            columns = np.ascontiguousarray(block.T, dtype=np.float64)
            for root, gamma in zip(self.roots, self.gammas, strict=True):
                scores[start : start + _BLOCK_ROWS] += gamma * self._tree_values(root, columns)
        return scores

    def _tree_values(self, root: int, columns: NDArray[np.float64]) -> NDArray[np.float64]:
        values = np.empty(columns.shape[1])
        for leaf, rows in self.leaves_reached(root, columns):
            values[rows] = self.value[leaf]
        return values

    def leaves_reached(
        self, root: int, columns: NDArray[np.float64]
    ) -> Iterator[tuple[int, NDArray[np.intp]]]:
        """A tree's leaves, each with its rows. `columns` is (features, rows)."""
        pending = [(root, np.arange(columns.shape[1]))]
        while pending:
            node, rows = pending.pop()
            if self.feature[node] == LEAF:
                yield node, rows
            elif len(rows):
                goes_left = self._goes_left(node, columns[self.feature[node]].take(rows))
                pending.append((self.left[node], rows.compress(goes_left)))
                pending.append((self.right[node], rows.compress(~goes_left)))

    def _goes_left(self, node: int, inputs: NDArray[np.float64]) -> NDArray[np.bool_]:
        if self.is_categorical[node]:
            members = np.isin(inputs, self.left_categories(node))
            return members | np.isnan(inputs) if self.missing_left[node] else members
        # Every comparison with NaN is false, which routes it without a second test.
        threshold: float = self.threshold[node]
        return ~(inputs > threshold) if self.missing_left[node] else inputs <= threshold

    @classmethod
    def join(
        cls,
        base_score: float,
        gammas: Sequence[float],
        trees: Sequence[Mapping[str, Any]],
        *,
        float32_inputs: bool = False,
    ) -> "Ensemble":
        """Concatenate trees, each given as node arrays whose children count from its own root."""
        arrays: dict[str, Any] = {
            name: np.concatenate([np.empty(0, kind), *(tree[name] for tree in trees)]).astype(kind)
            for name, kind in (_NODE_TYPES | {"category_codes": np.int64}).items()
        }
        sizes = np.array([len(tree["feature"]) for tree in trees], dtype=np.int64)
        roots = np.cumsum(sizes) - sizes
        for side in ("left", "right"):
            absolute = arrays[side] + np.repeat(roots, sizes)
            arrays[side] = np.where(arrays["feature"] == LEAF, LEAF, absolute)
        weights = np.array(gammas, dtype=np.float64)
        return cls(float(base_score), weights, roots, **arrays, float32_inputs=float32_inputs)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Ensemble":
        """Rebuild an ensemble from `to_arrays`, refusing anything that is not a set of trees."""
        try:
            typed: dict[str, Any] = {
                name: np.asarray(arrays[name]).astype(kind, casting="same_kind")
                for name, kind in _ARRAY_TYPES.items()
            }
            base_score, rounded = float(arrays["base_score"]), bool(arrays["float32_inputs"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the trees are damaged: bad or absent array ({error})") from error
        ensemble = cls(base_score, **typed, float32_inputs=rounded)
        if problem := ensemble._find_damage():
            raise InputError(f"the trees are damaged: {problem}")
        return ensemble

    def _find_damage(self) -> str | None:
        nodes = self.feature.size
        shapes = dict.fromkeys(_NODE_TYPES, nodes) | {
            "gammas": self.roots.size,
            "roots": self.roots.size,
            "category_codes": self.category_counts.sum(),
        }
        if any(getattr(self, name).shape != (size,) for name, size in shapes.items()):
            return "their arrays differ in length"
        numbers = np.concatenate([[self.base_score], self.gammas, self.value, self.count])
        if not np.isfinite(numbers).all() or np.isnan(self.threshold).any():
            return "a number is not finite"
        if (self.feature < LEAF).any() or (self.category_counts < 0).any():
            return "a feature or a count is negative"
        splits = np.flatnonzero(self.feature != LEAF)
        children = np.concatenate([self.left[splits], self.right[splits]])
        reached = np.sort(np.concatenate([self.roots, children]))
        if not np.array_equal(reached, np.arange(nodes)) or (children <= np.tile(splits, 2)).any():
            return "their nodes do not form trees"
        return None
