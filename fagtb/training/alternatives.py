"""Stored models, judged on the same rows of a table."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fagtb.errors import InputError
from fagtb.model.archive import EvaluatedModel
from fagtb.model.encoder import Encoder, UnseenValues
from fagtb.training.checks import unlabeled_warnings
from fagtb.training.comparison import Scored, changes, fairness_cost
from fagtb.training.concerns import comparison_concerns, goal_concerns, shortfall
from fagtb.training.evaluation import evaluate
from fagtb.training.rows import LabeledRows
from fagtb.training.spec import TrainingSpec
from fagtb.training.stored_table import Path, StoredTable
from fagtb.training.target_checks import check_kinds
from fagtb.training.targets import read_targets, target_columns
from fagtb.values import Labels


def compare_models(
    path: Path,
    spec: TrainingSpec,
    models: Mapping[int, EvaluatedModel],
    versions: Sequence[int],
    baseline: int,
    progress: Callable[[float], None],
) -> tuple[list[dict[str, Any]], list[str]]:
    """Each of `versions` against its own goal and against `baseline`; and warnings of the table.

    `spec` gives the label, the groups, the weights and the payoffs for all.
    """
    task, named = models[baseline].task, target_columns(spec)
    inputs = [feature.name for model in models.values() for feature in model.features]
    with StoredTable(path, [*named, *dict.fromkeys(inputs)]) as table:
        skipped = table.drop_blank(spec.label) if spec.skip_unlabeled else 0
        check_kinds(table, spec)
        labels = Labels(task.labels[1], task.labels[:1]) if task.labels else None
        targets = read_targets(table.frame(named), spec, labels)
        if np.count_nonzero(targets.group_sizes()) < 2:
            raise InputError("the dataset's labelled rows must have at least two groups")
        rows = LabeledRows(table.frame(dict.fromkeys(inputs)), targets)
    unseen = UnseenValues()

    def score(number: int) -> Scored:
        model = models[number]
        encoder = Encoder(model.features, model.read_as)
        try:
            return Scored.of(model, encoder.columns(rows.inputs[encoder.names], unseen))
        except InputError as error:
            raise InputError(f"version {number} cannot score this dataset: {error}") from None

    before, entries = score(baseline), list[dict[str, Any]]()
    for number in versions:
        progress(len(entries) / len(versions))
        model, cost, moved = models[number], None, None
        after = before if number == baseline else score(number)
        goal, confidence = model.card["goal"], model.card["settings"]["params"].get("confidence")
        evaluation = evaluate(after.scores, model.task, targets, goal, confidence, spec.valuation)
        warnings = shortfall(evaluation, goal)
        if number != baseline:
            cost = fairness_cost(before, after, targets, spec.valuation)
            moved = changes(before, after, targets, baseline, rows)
            warnings += comparison_concerns(cost, moved)
        entries.append(
            {
                "version": number,
                "evaluation": evaluation,
                "changes": moved,
                "fairness_cost": cost,
                "warnings": warnings + goal_concerns(evaluation, goal),
            }
        )
    return entries, unlabeled_warnings(skipped) + unseen.warnings()
