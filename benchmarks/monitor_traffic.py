"""Made-up prices, claims and group probabilities whose true gaps are known exactly.

Each function gives a monitor's rows as keywords. The gap `before` lasts for `fair_rows`, and the
gap `after` for the rest.
"""

import numpy as np
from scipy.special import softmax

SHARE = 0.2
_GROUPS = np.fromiter([("g0",), ("g1",)], dtype=object)


def _draw(rng, rows, before, after, fair_rows):
    """Which rows are of the smaller group, the groups as a test takes them, and each row's gap."""
    is_small = rng.random(rows) < SHARE
    gaps = np.where(np.arange(rows) < fair_rows, before, after)
    return is_small, _GROUPS[1 - is_small].tolist(), gaps


def _lognormal(rng, rows, sigma):
    """With a mean of 1."""
    return rng.lognormal(-(sigma**2) / 2, sigma, rows)


def price_ratio(rng, rows, *change, sigma=None, pareto=None):
    is_small, groups, ratios = _draw(rng, rows, *change)
    prices = 1 + rng.pareto(pareto, rows) if pareto else _lognormal(rng, rows, sigma)
    return {"groups": groups, "scores": 500 * prices * np.where(is_small, ratios, 1)}


def price_gap(rng, rows, *change, sigma):
    is_small, groups, gaps = _draw(rng, rows, *change)
    return {"groups": groups, "scores": 500 * _lognormal(rng, rows, sigma) + gaps * is_small}


def standardized_gap(rng, rows, *change, sigma):
    """In standard deviations of all the prices, to which the gap itself adds."""
    is_small, groups, gaps = _draw(rng, rows, *change)
    gaps = gaps * np.sqrt(np.expm1(sigma**2) / (1 - gaps**2 * SHARE * (1 - SHARE)))
    return {"groups": groups, "scores": 500 * (_lognormal(rng, rows, sigma) + gaps * is_small)}


def claims(rng, rows, *change, frequency):
    """The smaller group's risk is 150 and the other's 100. Its prices are too high by the gap."""
    is_small, groups, gaps = _draw(rng, rows, *change)
    risks = np.where(is_small, 150, 100) * _lognormal(rng, rows, 0.3)
    paid = (rng.random(rows) < frequency) * risks / frequency * _lognormal(rng, rows, 1.5)
    return {"groups": groups, "scores": risks + gaps * is_small, "outcomes": paid}


def surnames(rng, rows, before, after, fair_rows, *, areas, groups=2, signal=1.6):
    """Calibrated probabilities, and decisions at a ratio of the first group's rate to the others'.

    An area's rate falls with the first group's share of it, and areas differ in their gaps. Scores
    and true positive rates have the same ratio.
    """
    shares = np.array([SHARE, *[(1 - SHARE) / (groups - 1)] * (groups - 1)])
    mixes = rng.dirichlet(3 * shares, areas) if areas > 1 else shares[None]
    rates = (0.45 - 0.25 * mixes[:, :1]) * rng.uniform(0.8, 1.2, mixes.shape)
    rates *= 0.35 / np.average(rates, axis=0, weights=mixes)
    area = rng.integers(areas, size=rows)
    group = (rng.random((rows, 1)) > mixes.cumsum(axis=1)[area, :-1]).sum(axis=1)
    # Each two groups' clues lie `signal` standard deviations apart.
    size = signal / np.sqrt(2)
    clues = rng.normal(size * np.eye(groups)[group])
    ratios = np.where(np.arange(rows) < fair_rows, before, after)
    means = rates[area, group] * np.where(group == 0, ratios, 1)
    return {
        "probabilities": softmax(np.log(mixes[area] + 1e-12) + size * clues, axis=1),
        "areas": area,
        "decisions": 1.0 * (rng.random(rows) < means),
        "outcomes": 1.0 * (rng.random(rows) < np.where(group == 0, 0.5, 0.7)),
        "scores": 1000 * means * _lognormal(rng, rows, 1),
    }
