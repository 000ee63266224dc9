"""This library's classifier as the paper's Algorithm 2, which is Algorithm 1 when λ is 0."""

import warnings

from benchmarks.paper.rows import Floats, Rows, Scorer
from fagtb import FAGTBClassifier, FagtbWarning

ROUNDS = 120
SETTINGS = {
    # With the paper's one step a round, the unit lags behind the trees and the p-rule swings.
    "logistic": {"learning_rate": 0.5, "adversary_steps": 8, "adversary_learning_rate": 0.06},
    "mlp": {"learning_rate": 1.0, "adversary_steps": 5, "adversary_learning_rate": 0.01},
}


def algorithm_2(
    rows: Rows, constraint: str | None, weight: float, seed: int, adversary: str = "mlp"
) -> FAGTBClassifier:
    model = FAGTBClassifier(
        adversary_weight=weight,
        n_estimators=ROUNDS,
        # A tuning probe should overfit about as much as the full fit that it stands for.
        num_leaves=min(16, 3 + len(rows) // 2500),
        min_samples_leaf=20,
        n_jobs=1,
        random_state=seed,
    ).set_params(
        constraint=constraint or "demographic_parity", adversary=adversary, **SETTINGS[adversary]
    )
    return fitted(model, rows)


def fitted(model: FAGTBClassifier, rows: Rows) -> FAGTBClassifier:
    return model.fit(rows.table, rows.labels, sensitive_features=rows.groups)


def scorer(model: FAGTBClassifier) -> Scorer:
    def score(new: Rows) -> Floats:
        with warnings.catch_warnings():
            # COMPAS has charges so rare that every split meets new ones.
            warnings.filterwarnings("ignore", ".*not among the model's categories", FagtbWarning)
            return model.predict_proba(new.table)[:, 1]

    return score


def fit_network(rows: Rows, constraint: str | None, strength: float, seed: int) -> Scorer:
    return scorer(algorithm_2(rows, constraint, strength, seed))


def fit_one_unit(rows: Rows, constraint: str | None, strength: float, seed: int) -> Scorer:
    return scorer(algorithm_2(rows, constraint, strength, seed, "logistic"))


def fit_steered(rows: Rows, constraint: str | None, strength: float, seed: int) -> Scorer:
    """Every setting at its default: the classifier steers itself to the goal."""
    model = FAGTBClassifier(n_jobs=1, random_state=seed).set_params(constraint=constraint)
    return scorer(fitted(model, rows))
