"""Kamishima et al. (2012): a logistic regression for each group, less the prejudice index."""

from functools import partial

import numpy as np
from scipy.special import expit, logit, rel_entr

from benchmarks.paper.methods.logistic import solve, with_intercept
from benchmarks.paper.rows import Floats, Integers, Rows, Scorer


def prejudice_index(groups: Integers, logits: Floats) -> tuple[float, Floats]:
    """The mutual information of the group and a label drawn from the model, with its gradient."""
    scores = expit(logits)
    sizes = np.bincount(groups)
    means = np.clip(np.bincount(groups, scores) / sizes, 1e-12, 1 - 1e-12)
    overall = sizes @ means / len(groups)
    index = sizes @ (rel_entr(means, overall) + rel_entr(1 - means, 1 - overall)) / len(groups)
    by_score = (logit(means) - logit(overall))[groups] / len(groups)
    return float(index), by_score * scores * (1 - scores)


def fit(rows: Rows, constraint: str | None, strength: float, seed: int) -> Scorer:
    weights = solve(_by_group(rows), rows.labels, partial(prejudice_index, rows.groups), strength)
    return lambda new: expit(_by_group(new) @ weights)


def _by_group(rows: Rows) -> Floats:
    design = with_intercept(rows.matrix)
    return np.hstack([design * (rows.groups == group)[:, None] for group in (0, 1)])
