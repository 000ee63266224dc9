"""From a stored table and a job to a checked, evaluated and documented model."""

import sys
import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fagtb.boosting.params import BoostingParams
from fagtb.errors import FagtbWarning
from fagtb.explain.explainer import Explainer
from fagtb.export.parity import check_parity
from fagtb.export.runtime import Columns, OnnxScorer, UnseenCategories, columns_to_matrix
from fagtb.training.checks import Checked, check_training
from fagtb.training.evaluation import Json, evaluate, fairness_cost, score_reference
from fagtb.training.fitting import Fitted, Progress, fit
from fagtb.training.importance import permutation_importance
from fagtb.training.proxies import SAMPLE_ROWS, find_proxies
from fagtb.training.rows import Rows, load_rows
from fagtb.training.spec import REPEATED_PARAMS, TrainingSpec, unconstrained, validated_params
from fagtb.training.stored import Path
from fagtb.training.trained import TrainedModel

_REFERENCE_ROWS = 300
_CANDIDATE_ROWS = 5000


def train_model(
    parquet_path: Path,
    spec: TrainingSpec,
    *,
    test_path: Path | None = None,
    progress: Progress | None = None,
    plain_baseline: bool = True,
) -> TrainedModel:
    """Train a job's model, and judge it on rows that training never saw.

    Those rows are `test_path`'s, or else a share that depends only on the table and the seed.
    `progress` is called with the fraction done; an exception from it ends the work. Without
    `plain_baseline` no unconstrained model is fitted, and the card's `fairness_cost` is None.
    """
    report = progress or (lambda _: None)
    report(0.0)
    # The limit on groups is the caller's to set, when it first checks the job.
    checked = check_training(parquet_path, spec, test_path=test_path, max_groups=sys.maxsize)
    spec = checked.spec
    training, held_out = load_rows(parquet_path, checked, test_path)
    fits_plain = plain_baseline and spec.constrained
    fit_end = 0.65 if fits_plain else 0.9

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FagtbWarning)
        fitted = fit(spec, checked, training, _between(report, 0.02, fit_end))
    raised = [str(each.message) for each in caught if issubclass(each.category, FagtbWarning)]
    if test_path is not None:
        unseen = UnseenCategories(fitted.features)
        unseen.note(held_out.columns(fitted.features))
        raised += [f"test dataset: {warning}" for warning in unseen.warnings()]
    card, explainer = _describe(fitted, checked, training, held_out)

    evaluation = card["evaluation"]
    plain = None if spec.constrained else evaluation
    if fits_plain:
        plain = _plain_evaluation(checked, training, held_out, _between(report, 0.7, 0.98))
    falls_short = evaluation["single_decision"] or (card["goal"] and not evaluation["goal_met"])
    shortfall = [evaluation["goal_summary"]] if falls_short else []
    card["fairness_cost"] = plain and fairness_cost(evaluation, plain)
    card["warnings"] = list(dict.fromkeys([*shortfall, *checked.warnings, *raised]))
    report(1.0)
    return TrainedModel(fitted.graph, explainer.to_bytes(), card)


def _between(report: Progress, start: float, end: float) -> Progress:
    return lambda fraction: report(start + (end - start) * fraction)


def _describe(
    fitted: Fitted, checked: Checked, training: Rows, held_out: Rows
) -> tuple[Json, Explainer]:
    spec, features, threshold = checked.spec, fitted.features, fitted.threshold
    columns = held_out.columns(features)
    parity = check_parity(
        fitted.graph,
        features,
        fitted.native_scores,
        columns_to_matrix(held_out.sample(SAMPLE_ROWS).columns(features), features),
        threshold=threshold,
        edges=fitted.edges,
    )
    score = OnnxScorer(fitted.graph, features).scores
    scores = score(columns)
    explainer, explanation_reference = _explainer(fitted, score, training)

    params = validated_params(spec.algorithm, spec.params)
    goal = params.goal if isinstance(params, BoostingParams) else None
    filled = params.model_dump(mode="json", exclude=set(REPEATED_PARAMS))
    settings = spec.with_params(filled).model_dump(mode="json")
    repeated = ("algorithm", "label", "positive_label", "sensitive", "segments", "unknown_values")
    sample = training.sample(SAMPLE_ROWS)
    inputs = sample.inputs.astype(dict.fromkeys(checked.codes, "category"))
    groups = sample.targets.group_table()
    card = {
        **{name: settings[name] for name in repeated},
        "negative_label": checked.negative_label,
        "settings": settings,
        "input_schema": [feature.to_json() for feature in features],
        "threshold": threshold,
        "goal": goal,
        "training_rows": len(training.inputs),
        "parity": parity,
        "evaluation": evaluate(scores, threshold, held_out.targets, goal, checked.positive_label),
        "proxies": find_proxies(inputs.join(groups), [*groups], checked.features),
        "importance": permutation_importance(
            score, checked.features, columns, held_out.targets.outcomes, threshold
        ),
        "history": fitted.history,
        "reference": score_reference(scores, held_out.targets),
        "explanation_reference": explanation_reference,
    }
    return card, explainer


def _explainer(
    fitted: Fitted, score: Callable[[Columns], NDArray[np.float64]], training: Rows
) -> tuple[Explainer, Json]:
    """Reasons compare a row with people who only just got the positive decision.

    Against everyone who got it, a rare windfall such as a large capital gain would be the first
    reason given to nearly all.
    """
    features = fitted.features
    columns = training.sample(_CANDIDATE_ROWS).columns(features)
    scores = score(columns)
    rising = np.argsort(scores, kind="stable")
    accepted = rising[scores[rising] >= fitted.threshold]
    if len(accepted):
        rows = accepted[: min(-(-len(accepted) // 4), _REFERENCE_ROWS)]
        population = "sampled training rows whose scores are just at or above the threshold"
    else:
        rows = rising[-min(-(-len(rising) // 10), _REFERENCE_ROWS) :]
        population = "the highest-scoring sampled training rows, as none reaches the threshold"
    explainer = Explainer(fitted.terms, features)
    explainer.reference = explainer.contributions([column[rows] for column in columns]).mean(axis=0)
    names = (feature.name for feature in features)
    return explainer, {
        "population": population,
        "rows": len(rows),
        "score_range": [float(scores[rows[0]]), float(scores[rows[-1]])],
        "mean_contributions": dict(zip(names, explainer.reference.tolist(), strict=True)),
    }


def _plain_evaluation(checked: Checked, training: Rows, held_out: Rows, progress: Progress) -> Json:
    with warnings.catch_warnings():
        # They would repeat the fair model's, or speak of a model that nobody keeps.
        warnings.simplefilter("ignore", FagtbWarning)
        plain = fit(unconstrained(checked.spec), checked, training, progress)
    scores = OnnxScorer(plain.graph, plain.features).scores(held_out.columns(plain.features))
    return evaluate(scores, plain.threshold, held_out.targets, None, checked.positive_label)
