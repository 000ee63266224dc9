"""Everything that can be found wrong with a job before it trains."""

import filecmp
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fagtb.errors import InputError, LimitError, show, show_all
from fagtb.groups import UNKNOWN
from fagtb.training.proxies import SAMPLE_ROWS
from fagtb.training.roles import candidate_features, resolve, resolve_roles
from fagtb.training.spec import DEFAULT_SEED, TrainingSpec
from fagtb.training.stored_table import Path, StoredTable
from fagtb.training.suspects import inspect_column
from fagtb.training.targets import find_labels, read_targets, target_columns
from fagtb.values import Label, Labels, exact_text, label_key

MAX_GROUPS = 100
MIN_ROWS = 10
_SMALL_GROUP = 50
_FEWER_GROUPS = 'use fewer columns, or bins for numbers, as in {"column": "age", "bins": [25, 60]}'


@dataclass(frozen=True)
class Checked:
    """A job that can train. Its names and labels have the table's own spelling and type."""

    spec: TrainingSpec
    features: list[str]
    positive_label: Label
    negative_label: Label
    warnings: list[str]
    unlabeled_rows: int

    @property
    def codes(self) -> list[str]:
        """The features that the job declares categorical."""
        return [name for name in self.spec.categorical if name in self.features]

    @property
    def labels(self) -> Labels:
        return Labels(self.positive_label, [self.negative_label])


def check_training(
    parquet_path: Path,
    spec: TrainingSpec,
    *,
    test_path: Path | None = None,
    max_groups: int = MAX_GROUPS,
) -> Checked:
    """Check a job against its table, raising an InputError that names the first fault."""
    spec.checked_params()
    with StoredTable(parquet_path) as table:
        checked = check_labeled(table, spec, max_groups)
        spec, labels, warnings = checked.spec, checked.labels, checked.warnings
        if table.rows < MIN_ROWS:
            raise InputError(f"the table has {table.rows} rows; training needs {MIN_ROWS} or more")
        features, suspicions = _choose_features(table, spec, labels)
        warnings += suspicions
        spec = spec.with_params(_resolve_params(table, spec, features, labels))
        if test_path is not None:
            skipped = _check_test_table(table, test_path, spec, features, labels)
            warnings += [f"test dataset: {warning}" for warning in unlabeled_warnings(skipped)]
            if filecmp.cmp(parquet_path, test_path, shallow=False):
                warnings.append(
                    "the test dataset is the training table, so its figures are optimistic"
                )
    return replace(checked, spec=spec, features=features, warnings=warnings)


def check_labeled(table: StoredTable, spec: TrainingSpec, max_groups: int) -> Checked:
    """Check all but the inputs, which is all that judging a model needs. It chooses no features."""
    spec = resolve_roles(spec, table.names)
    _check_kinds(table, spec)
    labels = find_labels(table, spec)
    unlabeled = table.drop_blank(spec.label) if spec.skip_unlabeled else 0
    warnings = unlabeled_warnings(unlabeled) + _check_targets(table, spec, labels, max_groups)
    warnings += _unused_merges(table, spec)
    if absent := [name for name in spec.segments if name not in table.names]:
        warnings.append(f"the table lacks segment {show_all(absent)}; records may still have it")
    spec = spec.model_copy(update={"positive_label": labels.positive})
    return Checked(spec, [], labels.positive, labels.negatives[0], warnings, unlabeled)


def unlabeled_warnings(unlabeled: int) -> list[str]:
    return [f"{unlabeled:,} rows have no label and were left out"] if unlabeled else []


def _unused_merges(table: StoredTable, spec: TrainingSpec) -> list[str]:
    """A misspelt value would leave its group unmerged."""
    warnings = []
    for rule in (rule for rule in spec.sensitive_columns if rule.merge):
        blocks = table.blocks([rule.column])
        seen = {label_key(value) for block in blocks for value in block[rule.column].unique()}
        if absent := [v for _, values in rule.merge for v in values if label_key(v) not in seen]:
            warnings.append(f"merge: no row of {show(rule.column)} has {show_all(absent)}")
    return warnings


def _check_kinds(table: StoredTable, spec: TrainingSpec) -> None:
    if table.kinds[spec.label] == "date":
        raise InputError(f"label column {show(spec.label)} holds dates; it must have two labels")
    if spec.sample_weight and table.kinds[spec.sample_weight] != "number":
        raise InputError(f"sample_weight column {show(spec.sample_weight)} must hold numbers")
    for rule in spec.sensitive_columns:
        kind = table.kinds[rule.column]
        # Text is left to the bins themselves, as it may be numbers beside `unknown_values`.
        if kind == "date" or (rule.bins and kind == "boolean"):
            needs = "numbers, to be grouped by bins" if rule.bins else "text, numbers or flags"
            raise InputError(
                f"sensitive column {show(rule.column)} must hold {needs}, but its type is {kind}"
            )


def _check_targets(
    table: StoredTable, spec: TrainingSpec, labels: Labels, max_groups: int
) -> list[str]:
    """Check every row's label, group and weight, a block at a time; returns warnings."""
    names: dict[str, str] = {}
    sizes: Counter[str] = Counter()
    label_weights = np.zeros(2)
    sensitive = f"sensitive {show_all(rule.column for rule in spec.sensitive_columns)}"
    for block in table.blocks(target_columns(spec)):
        targets = read_targets(block, spec, labels)
        groups = targets.groups
        label_weights += np.bincount(targets.outcomes, targets.weights, minlength=2)
        for code, rows in enumerate(np.bincount(groups.codes[groups.codes != UNKNOWN]).tolist()):
            sizes[names.setdefault(groups.name(code).casefold(), groups.name(code))] += rows
            if len(sizes) > max_groups:
                raise LimitError(
                    f"{sensitive} gives more than the limit of {max_groups} groups; {_FEWER_GROUPS}"
                )

    if len(sizes) < 2:
        found = f"only one group, {show_all(sizes)}" if sizes else "no known group"
        raise InputError(f"{sensitive} gives {found}; fairness needs at least two groups")
    if len(sizes) > max(2, sizes.total() / 2):
        raise LimitError(
            f"{sensitive} gives more groups than its rows can support; {_FEWER_GROUPS}"
        )
    if not label_weights.all():
        raise InputError(
            f"sample_weight column {show(spec.sample_weight)} is 0 in every row of one label"
        )
    warnings = []
    if small := [name for name, rows in sizes.items() if rows < _SMALL_GROUP]:
        warnings.append(
            f"groups with fewer than {_SMALL_GROUP} rows have noisy figures: {show_all(small)}; "
            "`merge` can join them"
        )
    if unknown := table.rows - sizes.total():
        warnings.append(f"{unknown:,} rows have no known group and count towards accuracy only")
    return warnings


def _choose_features(
    table: StoredTable, spec: TrainingSpec, labels: Labels
) -> tuple[list[str], list[str]]:
    outcomes = labels.encode_column(table.sample(spec.label, SAMPLE_ROWS), "label").astype(np.intp)
    chosen = {*(spec.features or ()), *spec.categorical}
    features, warnings = [], []
    for name in candidate_features(spec, table.names):
        sample = table.sample(name, SAMPLE_ROWS)
        if name not in chosen and sample.isna().all() and not table.varies(name):
            warnings.append(f"column {show(name)} is empty and was left out")
            continue
        suspicion = inspect_column(sample, table.kinds[name], outcomes, chosen=name in chosen)
        if suspicion is not None:
            warnings.append(suspicion.warning)
        if suspicion is None or not suspicion.left_out:
            features.append(name)
    if not features:
        causes = "".join(f"; {warning}" for warning in warnings[:3])
        raise InputError(
            f"no features are left beside the label, the sensitive and excluded columns{causes}"
        )
    if not any(table.varies(name) for name in features):
        raise InputError(
            f"every feature is constant ({show_all(features)}), so there is nothing to learn from"
        )
    return features, warnings


def _resolve_params(
    table: StoredTable, spec: TrainingSpec, features: Sequence[str], labels: Labels
) -> dict[str, Any]:
    params, filled = dict(spec.params), spec.checked_params()
    seed = filled["random_state"]
    params["random_state"] = DEFAULT_SEED if seed is None else seed
    if filled.get("train_sensitive_cols"):
        raise InputError("params.train_sensitive_cols: sensitive columns are never inputs")
    if isinstance(weights := filled.get("class_weight"), dict):
        for label in weights:
            labels.encode(label, "params.class_weight")
    if (directions := filled.get("monotone_constraints")) is not None:
        params["monotone_constraints"] = _resolve_monotone(table, spec, features, directions)
    return params


def _resolve_monotone(
    table: StoredTable, spec: TrainingSpec, features: Sequence[str], given: Any
) -> dict[str, int]:
    where = "params.monotone_constraints"
    if isinstance(given, list):
        if len(given) != len(features):
            raise InputError(
                f"{where} has {len(given)} entries for {len(features)} features "
                f'({show_all(features)}); give them by name, as in {{"income": 1}}'
            )
        given = dict(zip(features, given, strict=True))
    directions = {resolve(name, table.names, f"{where} column"): way for name, way in given.items()}
    for name, way in directions.items():
        if name not in features:
            raise InputError(f"{where}: {show(name)} is not a feature of this model")
        if way and (table.kinds[name] == "text" or name in spec.categorical):
            raise InputError(
                f"{where}: {show(name)} holds text or categories, which have no order to follow"
            )
    return directions


def _check_test_table(
    training: StoredTable, path: Path, spec: TrainingSpec, features: Sequence[str], labels: Labels
) -> int:
    """Returns how many rows are left out for having no label."""
    try:
        with StoredTable(path, [*target_columns(spec), *features]) as table:
            skipped = table.drop_blank(spec.label) if spec.skip_unlabeled else 0
            if table.rows == 0:
                raise InputError("it has no rows" + " with a label" * bool(skipped))
            _check_kinds(table, spec)
            for block in table.blocks(target_columns(spec)):
                read_targets(block, spec, labels)
            for name in features:
                if not _reads_alike(training, table, name, name in spec.categorical):
                    raise InputError(
                        f"column {show(name)} has type {table.kinds[name]}, but "
                        f"{training.kinds[name]} in the training table"
                    )
    except InputError as error:
        raise InputError(f"test dataset: {error}") from None
    return skipped


def _reads_alike(training: StoredTable, test: StoredTable, name: str, is_code: bool) -> bool:
    if training.kinds[name] == test.kinds[name]:
        return True
    # A few rows of a column of codes may happen to be all numbers, or all missing.
    tested = {exact_text(value) for value in test.sample(name, SAMPLE_ROWS).dropna().unique()}
    if training.kinds[name] != "text" and not is_code:
        return not tested
    known = map(exact_text, training.sample(name, SAMPLE_ROWS).dropna().unique())
    return not tested or not tested.isdisjoint(known)
