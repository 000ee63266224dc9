"""How closely a change in scores follows what the inputs reveal of the groups."""

from collections.abc import Sequence

import numpy as np

from fagtb.metrics.counts import group_key
from fagtb.metrics.intervals import Floats
from fagtb.model.encoder import Columns, Encoder
from fagtb.model.features import Feature
from fagtb.probabilities import GroupProbabilities
from fagtb.training.rows import LabeledRows
from fagtb.training.targets import Targets

_LEARNING_ROWS = 10_000
_MOST_INPUTS = 30
_PRIOR_ROWS = 10
_BELOW_ALL = -1e300


def group_reliance(
    change: Floats,
    features: Sequence[Feature],
    columns: Columns,
    targets: Targets,
    other_rows: LabeledRows,
    drivers: Sequence[str],
) -> float:
    """The rank correlation, 0 at least, of each row's change with that of its likely group.

    A small model learns, from `other_rows`, the mean change of a row's group given its inputs.
    Of many inputs it takes the first `drivers`, as the change can follow only those.
    """
    from scipy.stats import spearmanr
    from sklearn.ensemble import HistGradientBoostingRegressor
    from threadpoolctl import threadpool_limits

    sample = other_rows.sample(_LEARNING_ROWS)
    expected = _change_of_group(change, targets, sample.targets)
    known = np.flatnonzero(~np.isnan(expected))
    wanted = expected[known]
    if not (drivers and len(known) and np.ptp(wanted) and np.ptp(change)):
        return 0.0
    wanted = (wanted - wanted.mean()) / wanted.std()

    rank = {name: place for place, name in enumerate(drivers)}
    places = sorted(range(len(features)), key=lambda at: rank.get(features[at].name, len(rank)))
    encoder = Encoder([features[at] for at in places[:_MOST_INPUTS]])
    learning = LabeledRows(sample.inputs[encoder.names], sample.targets).take(known)
    matrices = [
        encoder.matrix_of_columns(learning.columns(encoder)),
        encoder.matrix_of_columns([columns[at] for at in places[:_MOST_INPUTS]]),
    ]
    for place, feature in enumerate(encoder.features):
        if feature.type == "category":
            size = len(feature.categories) + 1
            codes = [np.nan_to_num(m[:, place], nan=size - 1).astype(np.intp) for m in matrices]
            counts = np.bincount(codes[0], minlength=size) + _PRIOR_ROWS
            effects = np.bincount(codes[0], wanted, size) / counts
            for matrix, own in zip(matrices, codes, strict=True):
                matrix[:, place] = effects[own]
    seen, scored = (
        np.clip(np.nan_to_num(m, nan=_BELOW_ALL), _BELOW_ALL, -_BELOW_ALL) for m in matrices
    )

    learner = HistGradientBoostingRegressor(
        learning_rate=0.2, max_iter=30, max_leaf_nodes=8, max_bins=64, early_stopping=False
    )
    with threadpool_limits(1, "openmp"):
        likely = learner.fit(seen, wanted).predict(scored)
    return max(float(spearmanr(likely, change).statistic), 0.0) if np.ptp(likely) else 0.0


def _change_of_group(change: Floats, targets: Targets, others: Targets) -> Floats:
    """For each of the `others`, the mean change that its group has, or is expected to have."""
    means = {
        group_key(targets.group_label(code).values()): mean["value"]
        for code, mean in targets.group_means(change).items()
    }
    listed = [means.get(group_key(label.values())) for label in others.membership.labels]
    by_code, grouping = np.array(listed, dtype=np.float64), others.membership.grouping
    if isinstance(grouping, GroupProbabilities):
        filled = np.nan_to_num(by_code, nan=change.mean())
        return np.where(grouping.known, grouping.matrix @ filled, np.nan)
    # The spare last entry serves the unknown group.
    return np.append(by_code, np.nan)[grouping]
