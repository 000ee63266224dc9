"""LightGBM's text model, as our own trees."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fagtb.errors import InputError, show, show_all
from fagtb.importing.columns import (
    as_categories,
    column_named,
    is_text,
    listed_columns,
    numeric_feature,
    stated_categories,
)
from fagtb.importing.interface import export
from fagtb.importing.options import DEFAULT_THRESHOLD, Foreign, ImportOptions
from fagtb.model.archive import SavedModel
from fagtb.model.encoder import Encoder, Matrix
from fagtb.model.ensemble import Ensemble
from fagtb.model.features import Feature
from fagtb.model.lightgbm_text import read_tree, takes_zero_as_missing, tree_dumps
from fagtb.model.task import Classification, Link, Regression, Scores, Task
from fagtb.training.parity import check_parity
from fagtb.values import Labels

_CLASSIFYING = ("binary", "cross_entropy", "multiclass")
_LINKS: dict[str, Link] = {
    **dict.fromkeys(
        ("regression", "regression_l1", "huber", "fair", "quantile", "mape"), "identity"
    ),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "log"),
}


def read_lightgbm(text: str, options: ImportOptions, table: Any, labels: Labels | None) -> Foreign:
    import lightgbm

    if "\nend of trees" not in text:
        raise InputError("the LightGBM model is cut short: it lacks the line 'end of trees'")
    header = _header(text)
    objective, *details = header.get("objective", "custom").split()
    task = _task(objective, details, options, labels)
    trees = read_trees(text)
    features, codes = _features(text, header, trees, options, table)

    positive = 1 if labels is None else options.positive_place([0, 1], labels)
    scale = (1 if positive else -1) * next(
        (float(each[8:]) for each in details if each.startswith("sigmoid:")), 1.0
    )
    # Two classes have a tree each a round, and the log-odds are the difference.
    signs = np.resize([-1, 1] if objective == "multiclass" else [1], len(trees.gammas))
    trees = _recoded(replace(trees, gammas=trees.gammas * signs * scale), codes)
    graph = export(trees, features, task)

    try:
        booster = lightgbm.Booster(model_str=text)
    except lightgbm.basic.LightGBMError as error:
        raise ValueError(str(error)[:200]) from None

    def own_scores(matrix: Matrix) -> Scores:
        matrix = matrix.copy()
        for position, own in codes.items():
            known = ~np.isnan(matrix[:, position])
            matrix[known, position] = np.take(own, matrix[known, position].astype(int))
        scores = booster.predict(matrix, num_threads=1).reshape(len(matrix), -1)[:, -1]
        scores = task.scores(scores) if objective == "custom" else scores
        return np.asarray(scores if positive else 1 - scores)

    rows = Encoder(features).matrix(table)
    parity = check_parity(graph, features, own_scores, rows, threshold=np.inf)
    model = SavedModel(features, task, trees, np.zeros(len(features)), graph, None)
    return Foreign("lightgbm", model, parity)


def read_trees(text: str) -> Ensemble:
    """The trees whose sum is LightGBM's raw score, on its own columns and category codes."""
    dumps = list(tree_dumps(text))
    if not dumps:
        raise InputError("the LightGBM model has no trees")
    for dump in dumps:
        if dump.get("is_linear") == "1" or takes_zero_as_missing(dump):
            raise InputError("LightGBM's linear_tree and zero_as_missing are not supported")
        # A tree that is only a leaf has no count.
        dump["leaf_count"] = dump.get("leaf_count") or "1"
    header = _header(text)
    rounds = len(dumps) / int(header["num_tree_per_iteration"])
    gammas = [1 / rounds if "average_output" in header else 1.0] * len(dumps)
    return Ensemble.from_arrays(Ensemble.join(0, gammas, list(map(read_tree, dumps))).to_arrays())


def _header(text: str) -> dict[str, str]:
    lines = text.partition("\nTree=")[0].split("\n")
    return {name: value for name, _, value in (line.partition("=") for line in lines)}


def _task(
    objective: str, details: list[str], options: ImportOptions, labels: Labels | None
) -> Task:
    what = f"the LightGBM model's objective is {show(' '.join([objective, *details]))}"
    if labels is None:
        if objective not in _LINKS or "sqrt" in details:
            raise InputError(
                f"{what}, which is not one of {show_all(_LINKS)}; a classifier needs "
                "positive_label in spec"
            )
        return Regression(_LINKS[objective], 0.0)
    if objective == "custom" and not options.logits:
        raise InputError(f"{what}; set logits in spec to true if its raw scores are log-odds")
    has_two = objective != "multiclass" or "num_class:2" in details
    if not (objective in (*_CLASSIFYING, "custom") and has_two):
        advice = "; leave positive_label out of spec to import a regression" * (objective in _LINKS)
        raise InputError(f"{what}, so it gives no probability of one of two labels{advice}")
    return Classification(labels.negatives[0], labels.positive, DEFAULT_THRESHOLD)


def _features(
    text: str, header: Mapping[str, str], trees: Ensemble, options: ImportOptions, table: Any
) -> tuple[tuple[Feature, ...], dict[int, list[int]]]:
    """The features and, where whole numbers were declared categorical, each category's number."""
    names, infos = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    columns = _columns(names, options, table)
    is_coded = [info != "none" and not info.startswith("[") for info in infos]
    categories = stated_categories(options, table)
    if lists := json.loads((re.findall(r"^pandas_categorical:(.*)$", text, re.M) or ["null"])[-1]):
        categories = _assign(lists, columns, is_coded, table, categories)

    features, codes = [], {}
    for position, (name, info) in enumerate(zip(columns, infos, strict=True)):
        feature = numeric_feature(name, table, categories.get(name))
        if feature.type == "number" and is_coded[position]:
            codes[position] = sorted(code for code in map(int, info.split(":")) if code >= 0)
            feature = Feature(name, "category", tuple(map(str, codes[position])))
        elif feature.type == "number" and info.startswith("["):
            limits = tuple(map(float, info[1:-1].split(":")))
            feature = replace(feature, range=limits if np.isfinite(limits).all() else ())
        features.append(feature)
    for node in np.flatnonzero(trees.is_categorical).tolist():
        feature = features[trees.feature[node]]
        needed = trees.left_categories(node).max(initial=0) + 1
        if trees.feature[node] not in codes and needed > len(feature.categories):
            raise InputError(
                f"the model knows at least {needed} categories of {show(feature.name)}; set "
                "categories in spec to all its values in the order of their codes"
            )
    return tuple(features), codes


def _columns(names: list[str], options: ImportOptions, table: Any) -> list[str]:
    found = [column_named(name, table) for name in names]
    named = [column for column in found if column is not None]
    listed = listed_columns(options, table)
    # The model's own order counts, if it has names.
    if len(set(named)) == len(names) and set(listed or named) == set(named):
        return named
    if listed is None or len(listed) != len(names):
        absent = [name for name, column in zip(names, found, strict=True) if column is None]
        lacks = f", and the dataset has no {show_all(absent)}" if absent else ""
        raise InputError(
            f"the model has {len(names)} inputs{lacks}; set features in spec to their columns, "
            "in the model's order"
        )
    return listed


def _assign(
    lists: list[list[Any]],
    columns: list[str],
    is_coded: list[bool],
    table: Any,
    stated: dict[str, tuple[str, ...]],
) -> dict[str, tuple[str, ...]]:
    """LightGBM keeps the values of each pandas category column, but not which column it was."""
    texts = [name for name in columns if name in stated or is_text(name, table)]
    coded = [name for name, flag in zip(columns, is_coded, strict=True) if flag or name in texts]
    for owners in (coded, texts):
        if len(owners) == len(lists):
            pairs = zip(owners, lists, strict=True)
            return {name: as_categories(values, name) for name, values in pairs} | stated
    raise InputError(
        f"the model was fitted on {len(lists)} category columns, and it is unclear which they "
        "are; set categories in spec to the values of each, in the order of their codes"
    )


def _recoded(trees: Ensemble, codes: Mapping[int, list[int]]) -> Ensemble:
    """Our code for a category is its place among the feature's categories."""
    members, owners = trees.category_codes.copy(), trees.feature.repeat(trees.category_counts)
    for position, own in codes.items():
        members[owners == position] = np.searchsorted(own, members[owners == position])
    return replace(trees, category_codes=members)
