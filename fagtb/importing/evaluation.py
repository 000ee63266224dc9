"""A card for a model that a job does not train: an import, or a version with a new cut-off."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import onnx

from fagtb.errors import InputError, show, show_all
from fagtb.explain.explainer import NO_REASONS
from fagtb.importing.interface import as_served
from fagtb.importing.options import Foreign
from fagtb.model.archive import EvaluatedModel
from fagtb.model.card import Card, Goal
from fagtb.model.encoder import Encoder, UnseenValues
from fagtb.model.features import Feature
from fagtb.model.task import Classification, Regression, Scores, Task
from fagtb.model.terms import Terms
from fagtb.training.checks import Checked, check_labeled
from fagtb.training.comparison import Scored
from fagtb.training.describing import Baseline, add_comparison, describe
from fagtb.training.roles import resolve
from fagtb.training.rows import LabeledRows, load_all_rows, load_rows
from fagtb.training.spec import TrainingSpec
from fagtb.training.stored_table import Path, StoredTable


@dataclass(frozen=True)
class Judging:
    """How to judge a model. With `held_out_only`, the table is the one that it was trained on.

    `is_unsure` says that nobody stated which of the model's classes is the positive label.
    """

    spec: TrainingSpec
    goal: Goal | None
    threshold: float | None = None
    selection_rate: float | None = None
    baseline: Baseline | None = None
    held_out_only: bool = False
    is_unsure: bool = False


@dataclass(frozen=True)
class _Runnable:
    features: tuple[Feature, ...]
    task: Task
    terms: Terms
    graph: bytes


def evaluate_foreign(
    foreign: Foreign, path: Path, judging: Judging, progress: Callable[[float], None]
) -> EvaluatedModel:
    model, baseline = foreign.model, judging.baseline
    assert model.graph is not None
    encoder, unseen = Encoder(model.features, model.read_as), UnseenValues()
    checked, warnings = _check(path, judging.spec, encoder.names)
    others = [feature.name for feature in baseline.model.features] if baseline else []
    inputs = list(dict.fromkeys([*encoder.names, *others]))
    if judging.held_out_only:
        rows = load_rows(path, checked, None, inputs)[1]
    else:
        rows = load_all_rows(path, checked.spec, checked.labels, inputs)
    columns = encoder.columns(rows.inputs[encoder.names], unseen)
    fitted = _Runnable(model.features, model.task, model.terms, model.graph)
    scored = Scored.of(fitted, columns)
    progress(0.5)

    task = _settled(foreign, judging, checked.spec, scored.scores, rows)
    graph = as_served(onnx.load_model_from_string(model.graph), model.features, task)
    fitted = replace(fitted, task=task, graph=graph)
    scored = replace(scored, model=fitted)
    card = describe(scored, checked, judging.goal, foreign.parity, rows, rows)
    if judging.is_unsure and isinstance(task, Classification):
        _refuse_reversed(card)
    progress(0.8)

    before, noted = baseline.score(checked, rows) if baseline else (None, [])
    add_comparison(card, baseline.name if baseline else "", before, scored, rows, rows)
    said = [*warnings, *foreign.warnings, *checked.warnings, *unseen.warnings(), *noted]
    card["warnings"] = list(dict.fromkeys([*card["warnings"], *said]))
    card["warnings"] += [NO_REASONS] * (not card["has_reasons"])
    card["algorithm"], card["training_rows"] = "imported", 0
    # A job that is `like` this version trains on its inputs, but is blind to the groups.
    blind = [name for name in checked.features if name not in checked.spec.never_inputs]
    excluded = [name for name in checked.spec.exclude if name not in blind]
    card["settings"] |= {"features": blind, "exclude": excluded}
    if model.read_as is not None:
        card["read_as"] = model.read_as
    return EvaluatedModel.of(card, model.terms, fitted.graph)


def with_history(fresh: EvaluatedModel, earlier: Card) -> EvaluatedModel:
    """A new cut-off changes nothing of how a version was trained."""
    card: Any = fresh.card
    kept = ("algorithm", "training_rows", "history", "input_reference")
    card |= {name: value for name, value in earlier.items() if name in kept}
    return fresh


def _check(path: Path, spec: TrainingSpec, inputs: list[str]) -> tuple[Checked, list[str]]:
    with StoredTable(path) as table:
        checked = check_labeled(table, spec.model_copy(update={"features": None}), sys.maxsize)
        own = [resolve(name, table.names, "the model's input") for name in inputs]
        dates = [name for name in own if table.kinds[name] == "date"]
    if checked.spec.label in own:
        raise InputError(f"the model reads the label column {show(checked.spec.label)}")
    if unknown := [name for name in checked.spec.reason_codes if name not in own]:
        raise InputError(f"reason_codes: {show_all(unknown)} is not an input of the model")
    warnings = []
    if groups := [name for name in checked.spec.group_columns if name in own]:
        warnings.append(
            f"the model reads the sensitive column {show_all(groups)}, so people who differ only "
            "in their group can get different scores"
        )
    if checked.spec.exposure in own:
        warnings.append(
            f"the model reads {show(checked.spec.exposure)}, but its scores are taken to be for "
            "one unit of it; leave exposure out if they are totals"
        )
    if dates:
        warnings.append(f"the model is given {show_all(dates)} as seconds since 1970")
    return replace(checked, features=inputs), warnings


def _settled(
    foreign: Foreign, judging: Judging, spec: TrainingSpec, scores: Scores, rows: LabeledRows
) -> Task:
    """The model's task, with all that only the job or the rows can say."""
    task = foreign.model.task
    if not isinstance(task, Classification):
        is_ours = foreign.format in ("fagtb", "version")
        typical = task.typical if is_ours else float(scores.mean())
        return Regression(task.link, typical, spec.lower_is_better, spec.exposure)
    if judging.selection_rate is None:
        return replace(task, threshold=judging.threshold or task.threshold)
    from fagtb.boosting.selection import threshold_selecting

    cut_off = threshold_selecting(judging.selection_rate, scores, rows.targets.weights)
    return replace(task, threshold=cut_off)


def _refuse_reversed(card: Card) -> None:
    auc = card["evaluation"]["performance"]["auc"]
    if (high := auc.get("high")) is not None and high < 0.5:
        raise InputError(
            f"the scores are lower for rows with {show(card['positive_label'])} (AUC "
            f"{auc['value']:.2f}), so they seem to be the other label's; set positive_class in "
            "spec to the model's class that stands for it, such as 0"
        )
