"""The arithmetic of the sequential test: bets against a rule, block by block.

For groups a and b the rule says p_a >= slope * p_b - slack. Take any centres on its boundary,
m_a = slope * m_b - slack, and a stake k. In a block with n_a and n_b rows, multiply the wealth by
1 - k (x - m_a) / n_a for each row of a, and by 1 + k slope (x - m_b) / n_b for each row of b.
Since 1 + t <= exp(t), the expected product is at most exp(k (slope * p_b - slack - p_a)), which is
at most 1 while the rule holds, whatever the groups' sizes and rates. A negative stake bets the
other way. Centres and stakes use only earlier blocks and the block's group sizes.
"""

import numpy as np
from numpy.typing import NDArray

from fagtb.metrics.intervals import Floats
from fagtb.metrics.rule import Rule

# Each pair splits its money among bets on breaches of these sizes, in standard deviations of a row.
EFFECTS = np.array([0.008, 0.02, 0.05, 0.125, 0.32])
NO_WEALTH = -700.0
LARGEST_LOSS = 0.75
LEAST_VARIANCE = 0.004

_MEMORY = 0.95


def recent_counts(before: Floats, counts: Floats) -> Floats:
    """Fading sums of `counts[block, (rows, hits), group]`: before each block, then after all."""
    fading = _MEMORY ** np.arange(len(counts) + 1)[:, None, None]
    sums: Floats = np.cumsum(np.concatenate([before[None], counts]) / fading, axis=0) * fading
    return sums


def log_returns(rule: Rule, counts: Floats, recent: Floats, direction: Floats) -> Floats:
    """The log of what each bet returns, as `[block, a, b, effect]`.

    `direction[a, b]` is 1 to bet that the pair breaks the rule, and -1 that it keeps it.
    """
    slope = rule.slope
    rows_a, rows_b = _as_pairs(np.maximum(counts[:, 0], 1))
    hits_a, hits_b = _as_pairs(counts[:, 1])
    present_a, present_b = _as_pairs(np.sign(counts[:, 0]))
    rate_a, rate_b = _as_pairs((recent[:, 1] + 0.5) / (recent[:, 0] + 1))

    # The nearest point of the boundary to the recent rates: the smaller group gives way more.
    excess = slope * rate_b - rule.slack - rate_a
    centre_b = rate_b - excess * slope * rows_a / (rows_b + slope**2 * rows_a)
    centre_a = slope * centre_b - rule.slack
    variance_a = np.maximum(centre_a * (1 - centre_a), LEAST_VARIANCE)
    variance_b = np.maximum(centre_b * (1 - centre_b), LEAST_VARIANCE) * slope**2

    kelly = EFFECTS * np.sqrt(variance_a + variance_b) / (variance_a / rows_a + variance_b / rows_b)
    reach_a, reach_b = 0.5 + np.abs(centre_a - 0.5), 0.5 + np.abs(centre_b - 0.5)
    affordable = LARGEST_LOSS * np.minimum(rows_a / reach_a, rows_b / (slope * reach_b))
    stake = np.minimum(kelly, affordable) * (present_a * present_b * direction[:, :, None])
    return _log_return(-stake / rows_a, centre_a, rows_a, hits_a) + _log_return(
        stake * slope / rows_b, centre_b, rows_b, hits_b
    )


def log_allowance(age: NDArray[np.integer]) -> Floats:
    """The log of the fresh money that a test gets in its block number `age`.

    The allowances of all time sum to 1, so the bound on false alarms holds however long the test
    runs. They shrink barely faster than 1 / age, so a late change still finds money to grow.
    """
    now, later = (1 / (1 + np.log1p(blocks / 4) / 2) for blocks in (age, age + 1))
    logs: Floats = np.log(now - later)
    return logs


def log_wealth(start: Floats, allowances: Floats, returns: Floats) -> Floats:
    """Wealth after each block, where wealth = (wealth + allowance) * return; all in logs."""
    growth = np.cumsum(returns, axis=0)
    discounted = np.concatenate([start[None], allowances - (growth - returns)])
    wealth: Floats = growth + np.logaddexp.accumulate(discounted, axis=0)[1:]
    return np.maximum(wealth, NO_WEALTH)


def _as_pairs(by_group: Floats) -> tuple[Floats, Floats]:
    return by_group[:, :, None, None], by_group[:, None, :, None]


def _log_return(stake: Floats, centre: Floats, rows: Floats, hits: Floats) -> Floats:
    # For scores between 0 and 1 this understates the return, as the logarithm is concave.
    return hits * np.log1p(stake * (1 - centre)) + (rows - hits) * np.log1p(-stake * centre)
