"""Everything that can be found wrong with a job before it trains."""

import filecmp
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import InputError, show, show_all
from fagtb.training.proxies import SAMPLE_ROWS
from fagtb.training.roles import candidate_features, resolve, resolve_roles
from fagtb.training.spec import DEFAULT_SEED, TrainingSpec
from fagtb.training.stored_table import Path, StoredTable
from fagtb.training.suspects import inspect_column
from fagtb.training.target_checks import check_information, check_kinds, check_targets
from fagtb.training.targets import find_labels, read_label_numbers, read_targets, target_columns
from fagtb.values import Label, Labels, column_key, exact_text, label_key

MAX_GROUPS = 100
MIN_ROWS = 10


@dataclass(frozen=True)
class Checked:
    """A job that can train. Its names and labels have the table's own spelling and type.

    A regression has no labels.
    """

    spec: TrainingSpec
    features: list[str]
    positive_label: Label | None
    negative_label: Label | None
    warnings: list[str]
    unlabeled_rows: int

    @property
    def codes(self) -> list[str]:
        """The features that the job declares categorical."""
        return [name for name in self.spec.categorical if name in self.features]

    @property
    def labels(self) -> Labels | None:
        if self.positive_label is None or self.negative_label is None:
            return None
        return Labels(self.positive_label, [self.negative_label])


def check_training(
    parquet_path: Path,
    spec: TrainingSpec,
    *,
    test_path: Path | None = None,
    max_groups: int = MAX_GROUPS,
) -> Checked:
    """Check a job against its table, raising an InputError that names the first fault."""
    spec.check_task()
    spec.checked_params()
    if spec.probabilities and not spec.trainer.takes_probabilities:
        raise InputError(f'{spec.algorithm} needs known groups; "fagtb" takes probabilities')
    with StoredTable(parquet_path) as table:
        checked = check_labeled(table, spec, max_groups)
        spec, labels, warnings = checked.spec, checked.labels, checked.warnings
        if table.rows < MIN_ROWS:
            raise InputError(f"the table has {table.rows} rows; training needs {MIN_ROWS} or more")
        _check_learnable(table, spec)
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
    check_kinds(table, spec)
    labels = None if spec.is_regression else find_labels(table, spec)
    unlabeled = table.drop_blank(spec.label) if spec.skip_unlabeled else 0
    if not table.rows:
        raise InputError(f"label column {show(spec.label)} has no value in any row")
    warnings = unlabeled_warnings(unlabeled) + check_targets(table, spec, labels, max_groups)
    check_information(table, spec, labels)
    warnings += _unused_merges(table, spec)
    if absent := [name for name in spec.segments if name not in table.names]:
        warnings.append(f"the table lacks segment {show_all(absent)}; records may still have it")
    if labels is None:
        return Checked(spec, [], None, None, warnings, unlabeled)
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


def _check_learnable(table: StoredTable, spec: TrainingSpec) -> None:
    """A regression's labels must vary, and suit its loss."""
    if spec.is_regression:
        _check_loss(table, spec)
        if not table.varies(spec.label):
            raise InputError(
                f"label column {show(spec.label)} has one value, so there is nothing to learn"
            )


def _check_loss(table: StoredTable, spec: TrainingSpec) -> None:
    import pandas as pd

    column = pd.concat([block[spec.label] for block in table.blocks([spec.label])])
    spec.trainer.check_labels(
        spec.estimator_params,
        read_label_numbers(column),
        f"label column {show(spec.label)}",
        lambda position: f"data row {column.index[position] + 1}",
    )


def _choose_features(
    table: StoredTable, spec: TrainingSpec, labels: Labels | None
) -> tuple[list[str], list[str]]:
    label = table.sample(spec.label, SAMPLE_ROWS)
    outcomes: NDArray[Any]
    if labels is None:
        outcomes = read_label_numbers(label)
    else:
        outcomes = labels.encode_column(label, "label").astype(np.intp)
    attribute = spec.probabilities and column_key(spec.probabilities.name)
    chosen = {*(spec.features or ()), *spec.categorical}
    features, warnings = [], []
    for name in candidate_features(spec, table.names):
        sample = table.sample(name, SAMPLE_ROWS)
        if name not in chosen and sample.isna().all() and not table.varies(name):
            warnings.append(f"column {show(name)} is empty and was left out")
            continue
        if name not in chosen and column_key(name) == attribute:
            warnings.append(
                f"column {show(name)} has the name of the probabilities, so it may hold the groups "
                "and was left out; name it in features or categorical to keep it"
            )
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
    table: StoredTable, spec: TrainingSpec, features: Sequence[str], labels: Labels | None
) -> dict[str, Any]:
    params, filled = dict(spec.params), spec.checked_params()
    seed = filled["random_state"]
    params["random_state"] = DEFAULT_SEED if seed is None else seed
    if filled.get("train_sensitive_cols"):
        raise InputError("params.train_sensitive_cols: sensitive columns are never inputs")
    if labels and isinstance(weights := filled.get("class_weight"), dict):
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
    training: StoredTable,
    path: Path,
    spec: TrainingSpec,
    features: Sequence[str],
    labels: Labels | None,
) -> int:
    """Returns how many rows are left out for having no label."""
    try:
        with StoredTable(path, [*target_columns(spec), *features]) as table:
            skipped = table.drop_blank(spec.label) if spec.skip_unlabeled else 0
            if table.rows == 0:
                raise InputError("it has no rows" + " with a label" * bool(skipped))
            check_kinds(table, spec)
            for block in table.blocks(target_columns(spec)):
                read_targets(block, spec, labels)
            if spec.is_regression:
                _check_loss(table, spec)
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
