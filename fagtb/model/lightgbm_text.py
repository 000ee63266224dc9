"""The trees in LightGBM's text format, as `Ensemble.join` takes them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.model.ensemble import LEAF

_CATEGORICAL_BIT = 1
_DEFAULT_LEFT_BIT = 2
_MISSING_TYPE_BITS, _ZERO_IS_MISSING = 12, 4


def tree_dumps(text: str) -> Iterator[dict[str, str]]:
    """Each tree's fields."""
    for block in text.partition("\nend of trees")[0].split("\nTree=")[1:]:
        yield dict(line.split("=", 1) for line in block.splitlines()[1:] if line)


def takes_zero_as_missing(dump: dict[str, str]) -> bool:
    kinds = map(int, dump.get("decision_type", "").split())
    return any(kind & _MISSING_TYPE_BITS == _ZERO_IS_MISSING for kind in kinds)


def read_tree(dump: dict[str, str]) -> dict[str, Any]:
    """LightGBM numbers its splits and its leaves apart; here the leaves follow the splits."""

    def numbers(name: str, kind: type = np.int64) -> NDArray[Any]:
        return np.array(dump.get(name, "").split(), dtype=kind)

    kinds, thresholds = numbers("decision_type"), numbers("threshold", np.float64)
    splits = len(kinds)
    is_categorical = kinds & _CATEGORICAL_BIT != 0
    # A column that had no missing values in training treats one as 0.
    missing_left = np.where(kinds & _MISSING_TYPE_BITS, kinds & _DEFAULT_LEFT_BIT, thresholds >= 0)

    bounds = numbers("cat_boundaries")
    bits = np.unpackbits(numbers("cat_threshold").astype("<u4").view(np.uint8), bitorder="little")
    members = [
        np.flatnonzero(bits[32 * bounds[index] : 32 * bounds[index + 1]])
        for index in thresholds[is_categorical].astype(int)
    ]
    category_counts = np.zeros(splits)
    category_counts[is_categorical] = [len(codes) for codes in members]

    def with_leaves(values: NDArray[Any], fill: int = 0) -> NDArray[Any]:
        return np.concatenate([values, np.full(splits + 1, fill)])

    def children(name: str) -> NDArray[Any]:
        indices = numbers(name)
        return with_leaves(np.where(indices < 0, splits + ~indices, indices), LEAF)

    return {
        "feature": with_leaves(numbers("split_feature"), LEAF),
        "threshold": with_leaves(np.where(is_categorical, 0, thresholds)),
        "left": children("left_child"),
        "right": children("right_child"),
        "missing_left": with_leaves(np.where(is_categorical, 0, missing_left)),
        "value": np.concatenate([np.zeros(splits), numbers("leaf_value", np.float64)]),
        "count": np.concatenate([numbers("internal_count"), numbers("leaf_count")]),
        "is_categorical": with_leaves(is_categorical),
        "category_counts": with_leaves(category_counts),
        "category_codes": np.concatenate([[], *members]),
    }
