"""Which inputs carry information about the groups."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.groups import SensitiveColumn, encode_groups
from fagtb.metrics.linear_weights import LinearWeights, linear_weights
from fagtb.model.card import Proxy
from fagtb.probabilities import GroupProbabilities

SAMPLE_ROWS = 20_000
_LEVELS = ((0.5, "strong"), (0.3, "moderate"), (0.1, "weak"), (0.0, "none"))
_NUMBER_BINS = 20
_MOST_CATEGORIES = 1000

Codes = NDArray[np.intp]


def find_proxies(
    frame: Any,
    sensitive: Sequence[str | SensitiveColumn],
    columns: Iterable[str],
    probabilities: GroupProbabilities | None = None,
) -> list[Proxy]:
    """Each column's association with the sensitive column that it reveals most, strongest first.

    `strength` runs from 0 (unrelated) to 1 (one determines the other). It looks at one column at
    a time, so columns that reveal a group only together go unnoticed.
    """
    if len(frame) > SAMPLE_ROWS:
        rows = np.random.RandomState(0).permutation(len(frame))[:SAMPLE_ROWS]
        frame, probabilities = frame.iloc[rows], probabilities and probabilities.take(rows)
    rules = [SensitiveColumn(rule) if isinstance(rule, str) else rule for rule in sensitive]
    groups = {rule.column: _group_codes(frame, rule) for rule in rules}
    estimated = {} if probabilities is None else {probabilities.name: linear_weights(probabilities)}
    proxies: list[Proxy] = []
    for name in columns:
        if (groups or estimated) and name not in groups:
            codes = coarse_codes(frame[name])
            strengths = {column: association(codes, group) for column, group in groups.items()}
            strengths |= {of: _estimated_association(codes, each) for of, each in estimated.items()}
            revealed = max(strengths, key=lambda column: strengths[column])
            strength = round(strengths[revealed], 4)
            level = next(word for least, word in _LEVELS if strength >= least)
            proxies.append(
                {"column": name, "strength": strength, "level": level, "sensitive": revealed}
            )
    return sorted(proxies, key=lambda proxy: -proxy["strength"])


def association(first: Codes, second: Codes) -> float:
    """Cramér's V, less what chance alone would give (Bergsma 2013). Negative codes are skipped."""
    known = (first >= 0) & (second >= 0)
    first, second = (np.unique(codes[known], return_inverse=True)[1] for codes in (first, second))
    rows, height, width = len(first), first.max(initial=0) + 1, second.max(initial=0) + 1
    if min(height, width) < 2 or max(height, width) >= rows:
        return 0.0
    counts = np.bincount(first * width + second, minlength=height * width).reshape(height, width)
    phi_squared = (counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum() - 1
    beyond_chance = phi_squared - (height - 1) * (width - 1) / (rows - 1)
    freedom = min(size - 1 - (size - 1) ** 2 / (rows - 1) for size in (height, width))
    return float(np.sqrt(np.clip(beyond_chance / freedom, 0, 1)))


def _estimated_association(codes: Codes, estimate: LinearWeights) -> float:
    """The same from the linear estimate of each count, whose noise is that of the weights."""
    known = estimate.weights.any(axis=1)
    codes, weights = np.unique(codes[known], return_inverse=True)[1], estimate.weights[known]
    weights = weights[:, estimate.usable]
    sizes, (rows, width) = np.bincount(codes), weights.shape
    if min(len(sizes), width) < 2 or len(sizes) >= rows:
        return 0.0
    counts = np.transpose([np.bincount(codes, own) for own in weights.T])
    expected = np.outer(sizes, weights.mean(axis=0))
    spread = (
        np.transpose([np.bincount(codes, own**2) for own in weights.T]) - counts**2 / sizes[:, None]
    )
    noise = (spread.sum(axis=0) / (rows - len(sizes)) / weights.mean(axis=0)).sum()
    beyond_chance = (((counts - expected) ** 2 / expected).sum() - (len(sizes) - 1) * noise) / rows
    return float(np.sqrt(np.clip(beyond_chance / (min(len(sizes), width) - 1), 0, 1)))


def coarse_codes(column: Any) -> Codes:
    """A code for each value, or for each quantile bin of numbers; missing values share one."""
    codes, values = column.factorize(use_na_sentinel=False)
    bins = int(np.clip(len(column) // 10, 2, _NUMBER_BINS))
    if column.dtype.kind in "fiuM" and len(values) > bins + 1:
        ranks = column.rank(method="min", pct=True).to_numpy(np.float64, na_value=2.0)
        return np.asarray(ranks * (bins - 1e-9), dtype=np.intp)
    # Values seen once say nothing alone, so they share a code, as do the rarest of very many.
    counts = np.bincount(codes)
    kept = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts > 1), _MOST_CATEGORIES)]
    return np.where(np.isin(codes, kept), codes, len(counts))


def _group_codes(frame: Any, rule: SensitiveColumn) -> Codes:
    column = frame[rule.column]
    if not rule.bins and column.dtype.kind in "fiuM":
        return np.where(column.isna(), -1, coarse_codes(column))
    codes = encode_groups(column, binned=[rule]).codes.astype(np.intp)
    return np.minimum(codes, _MOST_CATEGORIES)
