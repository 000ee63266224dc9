"""Zafar et al. (2017), disparate impact: a bound on the covariance of the group and the logit."""

from benchmarks.paper.rows import Rows, Scorer
from fagtb import DemographicParityClassifier


def fit(rows: Rows, constraint: str | None, strength: float, seed: int) -> Scorer:
    # Lightly regularised, the model meets the bound with huge weights on rare columns,
    # and its decisions hardly change.
    model = DemographicParityClassifier(strength, penalty="l2", C=70 / len(rows))
    model.fit(rows.matrix, rows.labels, sensitive_features=rows.groups)
    return lambda new: model.predict_proba(new.matrix)[:, 1]
