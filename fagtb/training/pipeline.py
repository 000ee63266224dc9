"""From a stored table and a job to a checked, evaluated and documented model."""

import sys
import warnings
from typing import Any

import numpy as np

from fagtb.errors import FagtbWarning, InputError
from fagtb.model.archive import EvaluatedModel
from fagtb.model.card import Parity
from fagtb.model.encoder import Encoder, UnseenValues
from fagtb.model.ensemble import Ensemble
from fagtb.model.task import Classification
from fagtb.training.algorithms import FittedModel, Progress
from fagtb.training.checks import Checked, check_training
from fagtb.training.comparison import Scored, fairness_cost
from fagtb.training.concerns import FAR_FEWER
from fagtb.training.describing import Baseline as Baseline
from fagtb.training.describing import add_comparison, describe
from fagtb.training.parity import check_parity, split_edges
from fagtb.training.proxies import SAMPLE_ROWS
from fagtb.training.rows import LabeledRows, load_rows
from fagtb.training.spec import TrainingSpec
from fagtb.training.stored_table import Path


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
        inputs = [feature.name for feature in baseline.model.features]
        try:
            rows = load_rows(parquet_path, checked, test_path, inputs)[1]
        except InputError as error:
            raise InputError(f"baseline: {error}") from None
        before, noted = baseline.score(checked, rows)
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
    goal = spec.trainer.goal(spec.params)
    card = describe(scored, checked, goal, _parity(fitted, held_out), training, held_out)
    card["history"] = fitted.history

    if fits_plain:
        plain = _plain_model(checked, training, _between(report, 0.7, 0.95))
        before = Scored.of(plain, held_out.columns(Encoder(plain.features)))
    add_comparison(card, baseline.name if baseline else "plain", before, scored, training, held_out)
    if before is None and not spec.constrained:
        card["fairness_cost"] = fairness_cost(scored, scored, held_out.targets, spec.valuation)
    if any(FAR_FEWER in concern for concern in card["warnings"]):
        # The estimator says the same from its own rows.
        raised = [text for text in raised if FAR_FEWER not in text]
    card["warnings"] = list(dict.fromkeys([*card["warnings"], *checked.warnings, *raised, *noted]))
    if read_as is not None:
        card["read_as"] = read_as
    report(1.0)
    return EvaluatedModel.of(card, fitted.terms, fitted.graph)


def _between(report: Progress, start: float, end: float) -> Progress:
    return lambda fraction: report(start + (end - start) * fraction)


def _parity(fitted: FittedModel, held_out: LabeledRows) -> Parity:
    encoder = Encoder(fitted.features)
    return check_parity(
        fitted.graph,
        fitted.features,
        fitted.native_scores,
        encoder.matrix_of_columns(held_out.sample(SAMPLE_ROWS).columns(encoder)),
        threshold=fitted.task.threshold if isinstance(fitted.task, Classification) else np.inf,
        edges=split_edges(fitted.terms) if isinstance(fitted.terms, Ensemble) else None,
    )


def _plain_model(checked: Checked, training: LabeledRows, progress: Progress) -> FittedModel:
    spec = checked.spec.unconstrained()
    with warnings.catch_warnings():
        # They would repeat the fair model's, or speak of a model that nobody keeps.
        warnings.simplefilter("ignore", FagtbWarning)
        return spec.trainer.fit(spec.params, training.examples(checked), progress)
