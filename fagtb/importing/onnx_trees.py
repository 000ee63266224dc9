"""A graph's boosted trees, restated on the raw columns, so that it has exact reasons.

Scalers, imputers and encoders stand between a column and the trees. Rather than know each, this
runs them, to see which way every value of a column goes at every split. The trees are kept only
if they then give the graph's own scores.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import GraphError
from fagtb.importing.onnx_inputs import AdaptedGraph
from fagtb.importing.onnx_splits import TREE_OPERATORS, Forest, Test, read_forest
from fagtb.importing.trial import agree
from fagtb.model.encoder import Columns, Encoder, Matrix
from fagtb.model.ensemble import LEAF, Ensemble
from fagtb.model.features import Feature
from fagtb.model.task import Classification, Scores, Task

# Past this, explaining a row would take seconds.
_MOST_NODES = 300_000
_FAR = 1e18
_UNSEEN = "\x00unseen"
_SIGN = np.int64(-(2**63))

Probe = Callable[[Columns], NDArray[Any]]


class _NotTrees(Exception):
    """The graph is no sum of trees on single columns."""


class _Split(NamedTuple):
    """A test in our own terms. Rows that pass it go left, unless it is `reversed`."""

    feature: int
    threshold: float
    missing_left: bool
    codes: Sequence[int] | None = None
    reversed: bool = False


def recover_trees(
    graph: AdaptedGraph, columns: Columns, score: Callable[[Columns], Scores], tasks: Sequence[Task]
) -> tuple[tuple[Feature, ...], Task, Ensemble] | None:
    """The features, the first of `tasks` whose raw score is the trees' sum, and the trees."""
    operators = [node for node in graph.source.graph.node if node.op_type in TREE_OPERATORS]
    if len(operators) != 1:
        return None
    random = np.random.default_rng(0)
    mixed = [np.append(column, random.permutation(column)) for column in columns]
    try:
        forest, probe = read_forest(operators[0]), graph.probe(operators[0].input[0])
        tests = list(dict.fromkeys(test for test, _, _ in forest.splits.values()))
        features, splits = _restate(tests, graph.features, columns, probe)
        trees, scores = _ensemble(forest, splits), score(mixed)
    except (_NotTrees, GraphError):
        return None
    matrix = Encoder(features).matrix_of_columns(mixed)
    sums = trees.raw_scores(matrix)
    for task in tasks:
        # The base score, the scale and the sign come from the nodes that follow the trees.
        precision = (
            scores * (1 - scores) if isinstance(task, Classification) else np.ones(len(sums))
        )
        design = np.column_stack([sums, np.ones(len(sums))]) * precision[:, None]
        scale, base = np.linalg.lstsq(design, task.raw_scores(scores) * precision)[0]
        if agree(scores, task.scores(scale * sums + base)):
            fitted = replace(trees, base_score=float(base), gammas=trees.gammas * scale)
            return features, task, _counted(fitted, matrix[: len(columns[0])])
    return None


def _restate(
    tests: list[Test], features: Sequence[Feature], columns: Columns, probe: Probe
) -> tuple[tuple[Feature, ...], dict[Test, _Split]]:
    def varied(position: int, values: Sequence[Any]) -> Matrix:
        """The trees' input for the first row, with each of these values in one column."""
        row = [column[:1].repeat(len(values)) for column in columns]
        row[position] = np.array(values, columns[position].dtype)
        return np.asarray(probe(row), np.float64).reshape(len(values), -1)

    def if_taken(position: int, text: str) -> Matrix:
        try:
            return varied(position, [text])
        except GraphError:
            return usual

    usual, restated = varied(0, columns[0][:1].tolist()), list(features)
    # What each feature's values become; the last is what stands for NaN in an encoded row.
    results, sources = [], dict[int, int]()
    for position, feature in enumerate(features):
        if feature.type == "number":
            result = varied(position, [*np.unique(columns[position])[::20], -_FAR, 0, _FAR, np.nan])
        else:
            missing, unseen = if_taken(position, ""), if_taken(position, _UNSEEN)
            if "" not in feature.categories and not np.array_equal(missing, unseen, equal_nan=True):
                restated[position] = replace(feature, categories=(*feature.categories, ""))
            result = np.vstack(
                [*(if_taken(position, c) for c in restated[position].categories), unseen]
            )
        results.append(result)
        moves = ((result != usual) & ~(np.isnan(result) & np.isnan(usual))).any(axis=0)
        for column in np.flatnonzero(moves).tolist():
            if sources.setdefault(column, position) != position:
                raise _NotTrees

    splits, on_numbers = {}, dict[int, list[Test]]()
    for test in tests:
        position = sources.get(test.column, 0)
        passed = test.passes(results[position][:, test.column])
        if features[position].type == "category":
            codes = np.flatnonzero(passed[:-1]).tolist()
            splits[test] = _Split(position, 0.0, bool(passed[-1]), codes)
        elif test.is_threshold:
            low, high = passed[-4], passed[-2]
            threshold = np.inf if low == high else np.nan
            splits[test] = _Split(position, threshold, bool(passed[-1] == low), None, not low)
            if low != high:
                on_numbers.setdefault(position, []).append(test)
        else:
            raise _NotTrees
    for test, threshold in _thresholds(on_numbers, splits, columns, probe).items():
        splits[test] = splits[test]._replace(threshold=threshold)
    return tuple(restated), splits


def _thresholds(
    tests: dict[int, list[Test]], splits: dict[Test, _Split], columns: Columns, probe: Probe
) -> dict[Test, float]:
    """For each test, the largest number that goes as the lowest do, by bisecting all at once."""
    if not tests:
        return {}
    listed = [test for own in tests.values() for test in own]
    places = np.concatenate([np.arange(len(own)) for own in tests.values()])
    ends = np.cumsum([len(own) for own in tests.values()])
    rows = [column[:1].repeat(places.max() + 1) for column in columns]
    read, modes, against, missing = (np.array(part) for part in zip(*listed, strict=True))
    goes_right = np.array([splits[test].reversed for test in listed])
    low, high = (_ordered(np.full(len(listed), end).view(np.int64)) for end in (-_FAR, _FAR))
    for _ in range(64):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        for position, part in zip(
            tests, np.split(_ordered(middle).view(np.float64), ends), strict=False
        ):
            rows[position][: len(part)] = part
        values = np.asarray(probe(rows), np.float64)[places, read]
        passed = np.choose(
            modes, [Test(0, mode, against, missing).passes(values) for mode in range(4)]
        )
        low, high = np.where(passed != goes_right, (middle, high), (low, middle))
    return dict(zip(listed, _ordered(low).view(np.float64).tolist(), strict=True))


def _ordered(bits: NDArray[np.int64]) -> NDArray[np.int64]:
    """A float's bits as a whole number that rises with it, and back."""
    return np.where(bits < 0, _SIGN - bits, bits)


def _ensemble(forest: Forest, splits: dict[Test, _Split]) -> Ensemble:
    trees, size = [], 0
    for root in forest.roots:
        pending: list[Hashable] = [root]
        nodes = []
        for key in pending:
            if (size := size + 1) > _MOST_NODES:
                raise _NotTrees
            if key in forest.splits:
                test, *children = forest.splits[key]
                nodes.append((splits[test], len(pending), 0.0))
                pending += children[::-1] if splits[test].reversed else children
            else:
                nodes.append((_Split(LEAF, 0.0, False), LEAF, forest.leaves.get(key, 0.0)))
        own, lefts, values = zip(*nodes, strict=True)
        trees.append(
            {
                "feature": [split.feature for split in own],
                "threshold": [split.threshold for split in own],
                "left": lefts,
                "right": np.add(lefts, 1),
                "missing_left": [split.missing_left for split in own],
                "value": values,
                "count": np.zeros(len(own)),
                "is_categorical": [split.codes is not None for split in own],
                "category_counts": [len(split.codes or ()) for split in own],
                "category_codes": [code for split in own for code in split.codes or ()],
            }
        )
    return Ensemble.join(0.0, [1.0] * len(trees), trees)


def _counted(trees: Ensemble, matrix: Matrix) -> Ensemble:
    """A graph keeps no counts of training rows, so these rows stand in, and no leaf is empty."""
    counts = np.zeros(len(trees.feature))
    columns = np.ascontiguousarray(matrix.T)
    for root in trees.roots:
        for leaf, rows in trees.leaves_reached(root, columns):
            counts[leaf] = len(rows)
    counts += 0.5
    for node in np.flatnonzero(trees.feature != LEAF)[::-1]:
        counts[node] = counts[trees.left[node]] + counts[trees.right[node]]
    return replace(trees, count=counts)
