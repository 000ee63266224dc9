"""Fitting each algorithm, and exporting what it fitted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fagtb.boosting.ensemble import Ensemble
from fagtb.explain.additive import AdditiveTerms
from fagtb.export.parity import split_edges
from fagtb.tables.encoding import Feature, encode, infer_features
from fagtb.training.checks import Checked
from fagtb.training.rows import Rows
from fagtb.training.spec import TrainingSpec, validated_params

Floats = NDArray[np.float64]
Progress = Callable[[float], None]

_LINEAR_THRESHOLD = 0.5


@dataclass(frozen=True)
class Fitted:
    features: tuple[Feature, ...]
    threshold: float
    graph: bytes
    native_scores: Callable[[Floats], Floats]  # of encoded rows, without the graph
    terms: Ensemble | AdditiveTerms
    edges: Mapping[int, Floats] = field(default_factory=dict)
    history: dict[str, list[Any]] = field(default_factory=dict)


def fit(spec: TrainingSpec, checked: Checked, rows: Rows, progress: Progress) -> Fitted:
    """Fit `spec`, which is the checked job's own or its unconstrained twin."""
    fitter = _fit_trees if spec.algorithm == "fagtb" else _fit_linear
    return fitter(spec, checked, rows, progress)


def _fit_trees(spec: TrainingSpec, checked: Checked, rows: Rows, progress: Progress) -> Fitted:
    from fagtb.boosting.classifier import FAGTBClassifier
    from fagtb.export.graph import ensemble_to_onnx

    params = dict(spec.params)
    if isinstance(weights := params.get("class_weight"), dict):
        params["class_weight"] = {
            checked.labels.encode(label, "class_weight"): weight
            for label, weight in weights.items()
        }
    model = FAGTBClassifier(**params, pos_label=1, categorical_features=checked.codes).fit(
        rows.inputs,
        rows.targets.outcomes,
        sensitive_features=rows.targets.group_table(),
        sample_weight=rows.targets.weights,
        progress=progress,
    )
    ensemble, features, threshold = model.ensemble_, tuple(model.features_), float(model.threshold_)
    assert isinstance(ensemble, Ensemble), "a job's weak learners are trees"
    labels = checked.negative_label, checked.positive_label
    graph = ensemble_to_onnx(ensemble, features, threshold=threshold, labels=labels)
    return Fitted(
        features,
        threshold,
        graph.SerializeToString(),
        lambda matrix: expit(ensemble.raw_scores(matrix)),
        ensemble,
        split_edges(ensemble),
        model.history_,
    )


def _fit_linear(spec: TrainingSpec, checked: Checked, rows: Rows, progress: Progress) -> Fitted:
    from sklearn.pipeline import make_pipeline

    from fagtb.export.linear_graph import pipeline_to_onnx
    from fagtb.linear.classifiers import DemographicParityClassifier, EqualOpportunityClassifier
    from fagtb.linear.design import DesignMatrix

    params = validated_params(spec.algorithm, spec.params).model_dump(exclude={"random_state"})
    model = (
        DemographicParityClassifier(**params)
        if spec.algorithm == "demographic_parity_linear"
        else EqualOpportunityClassifier(**params, positive_target=1)
    )
    features = infer_features(rows.inputs, checked.codes)
    transformer = DesignMatrix(features)
    design = transformer.fit_transform(encode(rows.inputs, features))
    model.fit(
        design,
        rows.targets.outcomes,
        rows.targets.weights,
        sensitive_features=rows.targets.group_table(),
        progress=progress,
    )
    pipeline, labels = (
        make_pipeline(transformer, model),
        (checked.negative_label, checked.positive_label),
    )
    graph = pipeline_to_onnx(pipeline, features, threshold=_LINEAR_THRESHOLD, labels=labels)
    return Fitted(
        features,
        _LINEAR_THRESHOLD,
        graph.SerializeToString(),
        lambda matrix: pipeline.predict_proba(matrix)[:, 1],
        transformer.by_raw_column(model.coef_[0], model.intercept_[0], design),
    )
