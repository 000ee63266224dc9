"""Ensembles built without the trainer: by hand, at random, and from LightGBM's own dump."""

import numpy as np

from fagtb.model.ensemble import LEAF, Ensemble
from fagtb.model.features import Feature


def leaf(value, count=1):
    return {"value": value, "count": count}


def split(feature, test, left, right, missing_left=False):
    """`test` is a threshold, or the list of the codes that go left."""
    count = left["count"] + right["count"]
    sides = {"left": left, "right": right, "missing_left": missing_left}
    return {"feature": feature, "test": test, "count": count, **sides}


def ensemble_of(trees, base_score=0.0, gammas=None, **options):
    gammas = [1.0] * len(trees) if gammas is None else gammas
    return Ensemble.join(base_score, gammas, [_arrays(tree) for tree in trees], **options)


def _arrays(tree):
    nodes = [tree]
    for node in nodes:
        nodes.extend(node[side] for side in ("left", "right") if side in node)
    place = {id(node): position for position, node in enumerate(nodes)}
    tests = [node.get("test", 0.0) for node in nodes]
    sets = [test if isinstance(test, list) else [] for test in tests]
    return {
        "feature": [node.get("feature", LEAF) for node in nodes],
        "threshold": [0.0 if isinstance(test, list) else test for test in tests],
        "left": [place.get(id(node.get("left")), LEAF) for node in nodes],
        "right": [place.get(id(node.get("right")), LEAF) for node in nodes],
        "missing_left": [node.get("missing_left", False) for node in nodes],
        "value": [node.get("value", 0.0) for node in nodes],
        "count": [node["count"] for node in nodes],
        "is_categorical": [isinstance(test, list) for test in tests],
        "category_counts": [len(codes) for codes in sets],
        "category_codes": [code for codes in sets for code in codes],
    }


def random_model(seed, categories=6, trees=8, depth=4, **options):
    """An ensemble, its features and encoded rows. It has every kind of node, leaves alone too."""
    random = np.random.default_rng(seed)
    names = tuple(f"c{code}" for code in range(categories))
    features = (
        Feature("a", "number"),
        Feature("b", "category", names),
        Feature("c", "number"),
        Feature("d", "category", names),
    )

    def grow(levels):
        if levels == 0 or random.random() < 0.15:
            return leaf(random.normal(0, 0.3), int(random.integers(1, 50)))
        feature = int(random.integers(4))
        if feature % 2 == 0:
            test = random.choice([*random.normal(size=10).round(1), np.inf, -np.inf])
        elif random.random() < 0.2:
            test = random.integers(categories) + 0.5
        else:
            test = np.flatnonzero(random.random(categories) < 0.4).tolist()
        return split(feature, test, grow(levels - 1), grow(levels - 1), random.random() < 0.5)

    grown = [grow(depth) for _ in range(trees)]
    ensemble = ensemble_of(grown, random.normal(), random.uniform(0.1, 1, trees), **options)
    rows = random.normal(size=(200, 4)).round(1)
    rows[:, 1::2] = random.integers(categories, size=(200, 2))
    rows[random.random(rows.shape) < 0.15] = np.nan
    return ensemble, features, rows


def from_lightgbm(booster):
    def convert(node):
        if "leaf_value" in node:
            return leaf(node["leaf_value"], node["leaf_count"])
        children = convert(node["left_child"]), convert(node["right_child"])
        test = node["threshold"]
        if node["decision_type"] == "==":
            return split(node["split_feature"], [*map(int, str(test).split("||"))], *children)
        missing_left = test >= 0 if node["missing_type"] == "None" else node["default_left"]
        return split(node["split_feature"], test, *children, missing_left)

    return ensemble_of([convert(t["tree_structure"]) for t in booster.dump_model()["tree_info"]])
