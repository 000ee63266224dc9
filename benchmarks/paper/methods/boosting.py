"""This library's classifier as the paper's Algorithm 2, which is Algorithm 1 when λ is 0."""

import warnings

from benchmarks.paper.rows import Floats, Rows, Scorer
from fagtb import FAGTBClassifier, FagtbWarning

# Under a large λ, a long fit closes the gap on its own rows by learning their groups by heart.
LARGE_WEIGHT, ROUNDS_AT_LARGE_WEIGHT = 30, 400


def algorithm_2(
    rows: Rows, constraint: str | None, weight: float, seed: int, adversary: str = "mlp"
) -> FAGTBClassifier:
    model = FAGTBClassifier(adversary_weight=weight, n_jobs=1, random_state=seed).set_params(
        constraint=constraint or "demographic_parity", adversary=adversary
    )
    if weight > LARGE_WEIGHT:
        model.set_params(n_estimators=round(ROUNDS_AT_LARGE_WEIGHT * LARGE_WEIGHT / weight))
    return fitted(model, rows)


def fitted(model: FAGTBClassifier, rows: Rows) -> FAGTBClassifier:
    with warnings.catch_warnings():
        # Tuning tries poor strengths on purpose, and the test rows judge the last one.
        warnings.simplefilter("ignore", FagtbWarning)
        return model.fit(rows.table, rows.labels, sensitive_features=rows.groups)


def scorer(model: FAGTBClassifier) -> Scorer:
    def score(new: Rows) -> Floats:
        with warnings.catch_warnings():
            # COMPAS has charges and counts so rare that every split meets new ones.
            warnings.simplefilter("ignore", FagtbWarning)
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
