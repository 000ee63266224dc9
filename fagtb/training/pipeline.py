"""From a stored table and a job to a checked, evaluated and documented model."""

import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import FagtbWarning, InputError, show
from fagtb.explain.explainer import Explainer, candidate_rows, reference_rows
from fagtb.model.archive import EvaluatedModel
from fagtb.model.card import Card, ExplanationReference
from fagtb.model.encoder import Columns, Encoder, UnseenValues
from fagtb.model.ensemble import Ensemble
from fagtb.scoring.session import OnnxSession
from fagtb.training.algorithms import FittedModel, Progress
from fagtb.training.checks import Checked, check_training
from fagtb.training.comparison import Scored, changes, fairness_cost
from fagtb.training.concerns import FAR_FEWER, comparison_concerns, cut_off_concerns, shortfall
from fagtb.training.evaluation import evaluate, score_reference
from fagtb.training.importance import permutation_importance
from fagtb.training.parity import check_parity, split_edges
from fagtb.training.proxies import SAMPLE_ROWS, find_proxies
from fagtb.training.rows import LabeledRows, load_rows
from fagtb.training.spec import REPEATED_PARAMS, TrainingSpec
from fagtb.training.stored_table import Path


class Baseline(NamedTuple):
    """A stored model to compare with, under its version's number, its file's name or `plain`."""

    name: int | str
    model: EvaluatedModel


def train_model(
    parquet_path: Path,
    spec: TrainingSpec,
    *,
    test_path: Path | None = None,
    read_as: dict[str, Any] | None = None,
    progress: Progress | None = None,
    plain_baseline: bool = True,
    baseline: Baseline | None = None,
) -> EvaluatedModel:
    """Train a job's model, and judge it on rows that training never saw.

    Those rows are `test_path`'s, or else a share that depends only on the table and the seed.
    `read_as` says how the table was read from the user's file.
    `progress` is called with the fraction done; an exception from it ends the work.

    The model is compared with `baseline`, or else with the same job's unconstrained model.
    Without `plain_baseline`, that one is not fitted.
    """
    report = progress or (lambda _: None)
    report(0.0)
    # The limit on groups is the caller's to set, when it first checks the job.
    checked = check_training(parquet_path, spec, test_path=test_path, max_groups=sys.maxsize)
    spec = checked.spec
    before, noted = None, list[str]()
    if baseline is not None:
        before, noted = _score_baseline(baseline, parquet_path, checked, test_path)
    training, held_out = load_rows(parquet_path, checked, test_path)
    fits_plain = plain_baseline and spec.constrained and baseline is None
    fitting = _between(report, 0.02, 0.65 if fits_plain else 0.9)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FagtbWarning)
        fitted = spec.trainer.fit(spec.params, training.examples(checked), fitting)
    raised = [str(each.message) for each in caught if issubclass(each.category, FagtbWarning)]
    if test_path is not None:
        held_out.columns(Encoder(fitted.features), unseen := UnseenValues())
        raised += [f"test dataset: {warning}" for warning in unseen.warnings()]
    scored = Scored.of(fitted, held_out.columns(Encoder(fitted.features)))
    card = _describe(fitted, scored, checked, training, held_out)

    if fits_plain:
        plain = _plain_model(checked, training, _between(report, 0.7, 0.95))
        before = Scored.of(plain, held_out.columns(Encoder(plain.features)))
    evaluation, targets = card["evaluation"], held_out.targets
    concerns = cut_off_concerns(evaluation, card["goal"])
    if before is not None:
        cost = fairness_cost(before, scored, targets, spec.payoffs)
        moved = changes(before, scored, targets, baseline.name if baseline else "plain", training)
        card["fairness_cost"], card["changes"] = cost, moved
        concerns = comparison_concerns(cost, moved) + concerns
    elif not spec.constrained:
        card["fairness_cost"] = fairness_cost(scored, scored, targets, spec.payoffs)
    if any(FAR_FEWER in concern for concern in concerns):
        # The estimator says the same from its own rows.
        raised = [text for text in raised if FAR_FEWER not in text]
    said = [*shortfall(evaluation, card["goal"]), *concerns, *checked.warnings, *raised, *noted]
    card["warnings"] = list(dict.fromkeys(said))
    if spec.skip_unlabeled:
        card["unlabeled_rows"] = checked.unlabeled_rows
    if read_as is not None:
        card["read_as"] = read_as
    report(1.0)
    return EvaluatedModel.of(card, fitted.terms, fitted.graph)


def _between(report: Progress, start: float, end: float) -> Progress:
    return lambda fraction: report(start + (end - start) * fraction)


def _describe(
    fitted: FittedModel,
    scored: Scored,
    checked: Checked,
    training: LabeledRows,
    held_out: LabeledRows,
) -> Card:
    spec, features, threshold = checked.spec, fitted.features, fitted.task.threshold
    encoder, columns = Encoder(features), scored.columns
    parity = check_parity(
        fitted.graph,
        features,
        fitted.native_scores,
        encoder.matrix_of_columns(held_out.sample(SAMPLE_ROWS).columns(encoder)),
        threshold=threshold,
        edges=split_edges(fitted.terms) if isinstance(fitted.terms, Ensemble) else None,
    )
    score = OnnxSession(fitted.graph, features).scores
    scores, goal = scored.scores, spec.trainer.goal(spec.params)

    filled = {name: v for name, v in spec.checked_params().items() if name not in REPEATED_PARAMS}
    settings = spec.with_params(filled).model_dump(mode="json")
    sample = training.sample(SAMPLE_ROWS)
    inputs = sample.inputs.astype(dict.fromkeys(checked.codes, "category"))
    groups = sample.targets.group_table()
    return {
        "algorithm": spec.algorithm,
        "label": spec.label,
        "positive_label": checked.positive_label,
        "sensitive": settings["sensitive"],
        "segments": spec.segments,
        "unknown_values": spec.unknown_values,
        "negative_label": checked.negative_label,
        "settings": settings,
        "input_schema": [feature.to_json() for feature in features],
        "threshold": threshold,
        "goal": goal,
        "training_rows": len(training.inputs),
        "parity": parity,
        "evaluation": evaluate(
            scores, fitted.task, held_out.targets, goal, filled.get("confidence"), spec.payoffs
        ),
        "proxies": find_proxies(inputs.join(groups), [*groups], checked.features),
        "importance": permutation_importance(
            score, fitted.terms, encoder, columns, held_out.targets.outcomes, threshold
        ),
        "history": fitted.history,
        "reference": score_reference(scores, held_out.targets),
        "explanation_reference": _explanation_reference(fitted, encoder, score, training),
        "fairness_cost": None,
        "changes": None,
        "warnings": [],
    }


def _explanation_reference(
    fitted: FittedModel,
    encoder: Encoder,
    score: Callable[[Columns], NDArray[np.float64]],
    training: LabeledRows,
) -> ExplanationReference:
    columns = training.take(candidate_rows(len(training.inputs))).columns(encoder)
    scores = score(columns)
    rows = reference_rows(scores, fitted.task.threshold)
    population = "sampled training rows whose scores are just at or above the threshold"
    if scores.max() < fitted.task.threshold:
        population = "the highest-scoring sampled training rows, as none reaches the threshold"
    matrix = encoder.matrix_of_columns([column[rows] for column in columns])
    means = Explainer(fitted.terms, encoder.names, matrix).reference
    return {
        "population": population,
        "rows": len(rows),
        "score_range": [float(scores[rows[0]]), float(scores[rows[-1]])],
        "mean_contributions": dict(zip(encoder.names, means.tolist(), strict=True)),
    }


def _plain_model(checked: Checked, training: LabeledRows, progress: Progress) -> FittedModel:
    spec = checked.spec.unconstrained()
    with warnings.catch_warnings():
        # They would repeat the fair model's, or speak of a model that nobody keeps.
        warnings.simplefilter("ignore", FagtbWarning)
        return spec.trainer.fit(spec.params, training.examples(checked), progress)


def _score_baseline(
    baseline: Baseline, path: Path, checked: Checked, test_path: Path | None
) -> tuple[Scored, list[str]]:
    """Another model on the job's held-out rows, and warnings."""
    model, unseen = baseline.model, UnseenValues()
    encoder = Encoder(model.features, model.read_as)
    try:
        if [checked.labels.encode(label, "its labels") for label in model.task.labels] != [0, 1]:
            raise InputError(f"its positive label is {show(model.task.positive)}")
        rows = load_rows(path, checked, test_path, encoder.names)[1]
        is_own = baseline.name == "plain"
        columns = rows.columns(encoder) if is_own else encoder.columns(rows.inputs, unseen)
    except InputError as error:
        raise InputError(f"baseline: {error}") from None
    return Scored.of(model, columns), [f"baseline: {warning}" for warning in unseen.warnings()]
