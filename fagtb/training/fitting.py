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
from fagtb.tables.encoding import Feature
from fagtb.training.checks import Checked
from fagtb.training.rows import Rows
from fagtb.training.spec import TrainingSpec

Floats = NDArray[np.float64]
Progress = Callable[[float], None]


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
    return _fit_trees(spec, checked, rows, progress)


def _fit_trees(spec: TrainingSpec, checked: Checked, rows: Rows, progress: Progress) -> Fitted:
    from fagtb.boosting.classifier import FAGTBClassifier
    from fagtb.export.graph import ensemble_to_onnx

    params = dict(spec.params)
    if isinstance(weights := params.get("class_weight"), dict):
        params["class_weight"] = {
            checked.labels.encode(label, "class_weight"): weight
            for label, weight in weights.items()
        }
    codes = [name for name in spec.categorical if name in checked.features]
    model = FAGTBClassifier(**params, pos_label=1, categorical_features=codes or None).fit(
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
