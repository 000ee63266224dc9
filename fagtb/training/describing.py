"""A model's card, whether a job trained the model or imported it."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

from fagtb.errors import InputError, show
from fagtb.explain.explainer import Explainer, candidate_rows, reference_rows
from fagtb.metrics.input_bins import input_reference
from fagtb.model.archive import EvaluatedModel
from fagtb.model.card import Card, ExplanationReference, Goal, Parity, task_fields
from fagtb.model.encoder import Columns, Encoder, UnseenValues
from fagtb.model.task import Regression, Scores, Task
from fagtb.model.terms import Opaque
from fagtb.scoring.session import OnnxSession
from fagtb.training.checks import Checked
from fagtb.training.comparison import Model, Scored, changes, fairness_cost
from fagtb.training.concerns import comparison_concerns, goal_concerns, shortfall
from fagtb.training.evaluation import Judged, evaluate, score_reference
from fagtb.training.importance import permutation_importance
from fagtb.training.proxies import SAMPLE_ROWS, find_proxies
from fagtb.training.rows import LabeledRows
from fagtb.training.spec import REPEATED_PARAMS, TrainingSpec
from fagtb.values import column_key


class Baseline(NamedTuple):
    """A stored model to compare with, under its version's number, its file's name or `plain`."""

    name: int | str
    model: EvaluatedModel

    def score(self, checked: Checked, held_out: LabeledRows) -> tuple[Scored, list[str]]:
        """Its scores on rows that have its inputs, and warnings."""
        model, unseen = self.model, UnseenValues()
        encoder = Encoder(model.features, model.read_as)
        try:
            _check_comparable(model.task, checked)
            is_own = self.name == "plain"
            columns = (
                held_out.columns(encoder) if is_own else encoder.columns(held_out.inputs, unseen)
            )
            return Scored.of(model, columns), [f"baseline: {text}" for text in unseen.warnings()]
        except InputError as error:
            raise InputError(f"baseline: {error}") from None


def _check_comparable(task: Task, checked: Checked) -> None:
    labels, exposure = checked.labels, checked.spec.exposure
    if isinstance(task, Regression):
        if labels is not None:
            raise InputError("it predicts a number, and this model decides between two labels")
        if column_key(task.exposure or "") != column_key(exposure or ""):
            raise InputError(f"its exposure is {show(task.exposure)}, not {show(exposure)}")
    elif labels is None:
        raise InputError("it decides between two labels, and this model predicts a number")
    elif [labels.encode(each, "its labels") for each in task.labels] != [0, 1]:
        raise InputError(f"its positive label is {show(task.positive)}")


def describe(
    scored: Scored,
    checked: Checked,
    goal: Goal | None,
    parity: Parity,
    training: LabeledRows,
    held_out: LabeledRows,
) -> Card:
    """For an imported model, the held-out rows stand in for `training` too."""
    spec, model, scores = checked.spec, scored.model, scored.scores
    features, judged = model.features, Judged(scores, model.task, held_out.targets, spec.valuation)
    encoder, score = Encoder(features), OnnxSession(model.graph, features).scores

    filled = {name: v for name, v in spec.checked_params().items() if name not in REPEATED_PARAMS}
    settings = spec.with_params(filled).model_dump(mode="json")
    sample = training.sample(SAMPLE_ROWS)
    # The copy joins the columns' blocks, or pandas warns about wide tables.
    inputs = sample.inputs.astype(dict.fromkeys(checked.codes, "category")).copy()
    groups, estimated = sample.targets.group_table(), sample.targets.probabilities
    card: Card = {
        "algorithm": spec.algorithm,
        "label": spec.label,
        "positive_label": checked.positive_label,
        "sensitive": settings["sensitive"],
        "segments": spec.segments,
        "unknown_values": spec.unknown_values,
        "negative_label": checked.negative_label,
        "settings": settings,
        "input_schema": [feature.to_json() for feature in features],
        "threshold": None,
        "goal": goal,
        "training_rows": len(training.inputs),
        "parity": parity,
        "evaluation": evaluate(
            scores, model.task, held_out.targets, goal, filled.get("confidence"), spec.valuation
        ),
        "proxies": find_proxies(inputs.assign(**groups), [*groups], checked.features, estimated),
        "importance": permutation_importance(score, model.terms, encoder, scored.columns, judged),
        "history": {},
        "reference": score_reference(scores, held_out.targets),
        "input_reference": input_reference(
            features,
            sample.columns(encoder),
            sample.targets.groups if spec.sensitive_columns else None,
            trained_on=training is not held_out,
        ),
        "explanation_reference": _explanation_reference(model, encoder, score, training),
        "has_reasons": not isinstance(model.terms, Opaque),
        "fairness_cost": None,
        "changes": None,
        "warnings": [],
    }
    cast("dict[str, Any]", card).update(task_fields(model.task))
    if spec.skip_unlabeled:
        card["unlabeled_rows"] = checked.unlabeled_rows
    card["warnings"] = shortfall(card["evaluation"], goal)
    return card


def add_comparison(
    card: Card,
    name: int | str,
    before: Scored | None,
    after: Scored,
    training: LabeledRows,
    held_out: LabeledRows,
) -> None:
    """Add how it differs from a baseline, if there is one, and what a reader should ask about."""
    if before is not None:
        valuation = TrainingSpec(**card["settings"]).valuation
        cost = fairness_cost(before, after, held_out.targets, valuation)
        moved = changes(before, after, held_out.targets, name, training)
        card["fairness_cost"], card["changes"] = cost, moved
        card["warnings"] += comparison_concerns(cost, moved)
    card["warnings"] += goal_concerns(card["evaluation"], card["goal"])


def _explanation_reference(
    model: Model, encoder: Encoder, score: Callable[[Columns], Scores], training: LabeledRows
) -> ExplanationReference:
    if isinstance(model.terms, Opaque):
        return {"population": "none", "rows": 0, "score_range": [], "mean_contributions": {}}
    columns = training.take(candidate_rows(len(training.inputs))).columns(encoder)
    scores = score(columns)
    task = model.task
    boundary = task.typical if isinstance(task, Regression) else task.threshold
    rows = reference_rows(scores, boundary, task.lower_is_better)
    population = "sampled training rows whose scores are just at or above the threshold"
    if isinstance(task, Regression):
        population = "sampled training rows whose scores are just better than the typical one"
    elif scores.max() < boundary:
        population = "the highest-scoring sampled training rows, as none reaches the threshold"
    matrix = encoder.matrix_of_columns([column[rows] for column in columns])
    means = Explainer(model.terms, encoder.names, matrix).reference
    return {
        "population": population,
        "rows": len(rows),
        "score_range": [float(scores[rows[0]]), float(scores[rows[-1]])],
        "mean_contributions": dict(zip(encoder.names, means.tolist(), strict=True)),
    }
