"""Checks of a table's labels, groups, weights and exposure, before anything is fitted or judged."""

from collections import Counter

import numpy as np

from fagtb.errors import InputError, LimitError, show, show_all
from fagtb.groups import UNKNOWN
from fagtb.metrics.counts import group_name
from fagtb.metrics.linear_weights import linear_weights
from fagtb.metrics.membership import check_intersections
from fagtb.probabilities import GroupProbabilities
from fagtb.training.spec import TrainingSpec
from fagtb.training.stored_table import StoredTable
from fagtb.training.targets import read_targets, target_columns
from fagtb.values import Labels

_SMALL_GROUP = 50
_FEWER_GROUPS = 'use fewer columns, or bins for numbers, as in {"column": "age", "bins": [25, 60]}'
# What probabilities are worth is measured on this many rows at most.
_WEIGHED_ROWS = 200_000


def check_kinds(table: StoredTable, spec: TrainingSpec) -> None:
    estimated = spec.probabilities
    if spec.is_regression:
        _check_numbers(table, spec.label, "label")
    elif table.kinds[spec.label] == "date":
        raise InputError(f"label column {show(spec.label)} holds dates; it must have two labels")
    for role, name in (("sample_weight", spec.sample_weight), ("exposure", spec.exposure)):
        if name and table.kinds[name] != "number":
            _check_numbers(table, name, role)
            raise InputError(f"{role} column {show(name)} must hold numbers")
    for name in estimated.columns if estimated else ():
        _check_numbers(table, name, "probability")
    if estimated and estimated.area and table.kinds[estimated.area] == "date":
        raise InputError(f"area column {show(estimated.area)} holds dates, and must name areas")
    for rule in spec.sensitive_columns:
        kind = table.kinds[rule.column]
        # Text is left to the bins themselves, as it may be numbers beside `unknown_values`.
        if kind == "date" or (rule.bins and kind == "boolean"):
            needs = "numbers, to be grouped by bins" if rule.bins else "text, numbers or flags"
            raise InputError(
                f"sensitive column {show(rule.column)} must hold {needs}, but its type is {kind}"
            )


def _check_numbers(table: StoredTable, name: str, role: str) -> None:
    """Flags count as 0 and 1, and an empty column has no type to speak of."""
    import pandas as pd

    kind, must = table.kinds[name], f"{role} column {show(name)} must hold numbers"
    if kind == "date":
        raise InputError(f"{must}, but holds dates")
    for block in table.blocks([name]) if kind == "text" else ():
        texts = block[name].dropna().astype(str)
        if len(words := texts[pd.to_numeric(texts, errors="coerce").isna()]):
            raise InputError(
                f"{must}, but data row {words.index[0] + 1} has {show(words.iloc[0])}; correct "
                "it, or list it in the reading option `missing`"
            )


def check_targets(
    table: StoredTable, spec: TrainingSpec, labels: Labels | None, max_groups: int
) -> list[str]:
    """Check every row's label, group and weight, a block at a time; returns warnings."""
    names: dict[str, str] = {}
    sizes: Counter[str] = Counter()
    label_weights, known = np.zeros(2), 0
    sensitive = f"sensitive {show_all(rule.column for rule in spec.sensitive_columns)}"
    for block in table.blocks(target_columns(spec)):
        targets = read_targets(block, spec, labels)
        groups, estimated = targets.groups, targets.probabilities
        classes = np.zeros(len(block), np.intp) if labels is None else targets.outcomes
        label_weights += np.bincount(classes, targets.weights, minlength=2)
        is_known = groups.codes != UNKNOWN
        known += int(np.sum(is_known if estimated is None else is_known & estimated.known))
        for code, rows in enumerate(np.bincount(groups.codes[is_known]).tolist()):
            sizes[names.setdefault(groups.name(code).casefold(), groups.name(code))] += rows
            if len(sizes) > max_groups:
                raise LimitError(
                    f"{sensitive} gives more than the limit of {max_groups} groups; {_FEWER_GROUPS}"
                )

    if spec.sensitive_columns and len(sizes) < 2:
        found = f"only one group, {show_all(sizes)}" if sizes else "no known group"
        raise InputError(f"{sensitive} gives {found}; fairness needs at least two groups")
    if len(sizes) > max(2, sizes.total() / 2):
        raise LimitError(
            f"{sensitive} gives more groups than its rows can support; {_FEWER_GROUPS}"
        )
    if entry := spec.probabilities:
        columns = [entry.name, *(rule.column for rule in spec.sensitive_columns)]
        check_intersections(columns, len(entry.groups) * len(sizes))
        if not known:
            raise InputError(f"no row has the probabilities {show_all(entry.columns)} and a group")
    if not label_weights[: 1 if labels is None else 2].all():
        where = "every row" if labels is None else "every row of one label"
        raise InputError(f"sample_weight column {show(spec.sample_weight)} is 0 in {where}")
    warnings = []
    if small := [name for name, rows in sizes.items() if name and rows < _SMALL_GROUP]:
        warnings.append(
            f"groups with fewer than {_SMALL_GROUP} rows have noisy figures: {show_all(small)}; "
            "`merge` can join them"
        )
    if unknown := table.rows - known:
        warnings.append(f"{unknown:,} rows have no known group and count towards accuracy only")
    return warnings


def check_information(table: StoredTable, spec: TrainingSpec, labels: Labels | None) -> None:
    """Refuse probabilities from which no two groups' figures could be estimated."""
    import pandas as pd

    if (entry := spec.probabilities) is None:
        return
    frame = pd.DataFrame({name: table.sample(name, _WEIGHED_ROWS) for name in target_columns(spec)})
    targets = read_targets(frame, spec, labels)
    grouping = targets.membership.grouping
    if not isinstance(grouping, GroupProbabilities):
        return
    usable = linear_weights(grouping, targets.row_weights).usable
    if usable.sum() < 2:
        weak = (group_name(targets.group_label(code)) for code in np.flatnonzero(~usable).tolist())
        within = f" within each {show(entry.area)}" if entry.area else ""
        raise InputError(
            f"the probabilities of {show(entry.name)} say too little{within} about who is in "
            f"{show_all(weak)}, and fairness needs at least two groups; they must differ between "
            "people" + " of one area, as those from a surname do" * bool(entry.area)
        )
