import numpy as np
import pytest
from scipy.optimize import brentq, minimize_scalar
from scipy.special import xlogy
from scipy.stats import binom, binomtest

from fagtb.metrics.intervals import Z_95, difference_floor, ratio_floor, wilson


def ratio_interval(*counts):
    hits, trials, other_hits, other_trials = (np.asarray(count, float) for count in counts)
    with np.errstate(divide="ignore"):
        high = 1 / ratio_floor(other_hits, other_trials, hits, trials)
    return ratio_floor(hits, trials, other_hits, other_trials), high


def difference_interval(hits, trials, other_hits, other_trials):
    (low, high), (other_low, other_high) = wilson(hits, trials), wilson(other_hits, other_trials)
    rate, other = hits / trials, other_hits / other_trials
    return (
        difference_floor(rate, low, other, other_high),
        -difference_floor(other, other_low, rate, high),
    )


@pytest.mark.parametrize(("hits", "trials"), [(0, 3), (3, 3), (1, 1), (30, 100), (7, 10**7)])
def test_wilson_equals_scipy(hits, trials):
    expected = binomtest(hits, trials).proportion_ci(method="wilson")
    assert wilson(hits, trials) == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ((30, 100, 50, 100), (0.4165, 0.8523)),
        ((1, 1, 50, 100), (0.4066, 2.4791)),
        ((10, 10, 20, 20), (0.7156, 1.1987)),
        ((0, 10, 5, 10), (0, 0.6412)),
    ],
)
def test_known_ratio_intervals(counts, expected):
    assert ratio_interval(*counts) == pytest.approx(expected, abs=5e-5)


def test_known_difference_interval():
    assert difference_interval(30, 100, 50, 100) == pytest.approx((-0.3258, -0.0642), abs=5e-5)


def ratio_floor_by_definition(x1, n1, x2, n2, z):
    """Invert the score test, finding the constrained maximum likelihood by search."""

    def statistic(ratio):
        def loss(p2):
            p1 = ratio * p2
            return -xlogy([x1, n1 - x1, x2, n2 - x2], [p1, 1 - p1, p2, 1 - p2]).sum()

        p2 = minimize_scalar(loss, bounds=(0, min(1, 1 / ratio)), options={"xatol": 1e-13}).x
        p1 = ratio * p2
        variance = p1 * (1 - p1) / n1 + ratio**2 * p2 * (1 - p2) / n2
        return (x1 / n1 - ratio * x2 / n2) / np.sqrt(variance * (n1 + n2) / (n1 + n2 - 1))

    most = x1 / n1 / (max(x2, 1e-3) / n2) * (1 - 1e-6)
    return brentq(lambda ratio: statistic(ratio) - z, 1e-9, most)


@pytest.mark.parametrize("z", [Z_95, 5.5])
@pytest.mark.slow
def test_ratio_floor_inverts_the_score_test(z):
    rng = np.random.default_rng(0)
    for _ in range(60):
        n1, n2 = rng.choice([1, 2, 5, 40, 3000], 2)
        x1 = rng.choice([1, n1, max(n1 - 1, 1), rng.integers(1, n1 + 1)])
        x2 = rng.choice([0, 1, n2, rng.integers(n2 + 1)])
        expected = ratio_floor_by_definition(x1, n1, x2, n2, z)
        assert ratio_floor(*np.array([x1, n1, x2, n2], float), z) == pytest.approx(expected, 1e-4)


@pytest.mark.parametrize(
    ("n1", "p1", "n2", "p2"),
    [(50, 0.3, 50, 0.3), (20, 0.1, 400, 0.4), (300, 0.9, 30, 0.95), (500, 0.02, 500, 0.05)],
)
def test_exact_coverage_is_near_95_percent(n1, p1, n2, p2):
    x1, x2 = np.arange(n1 + 1.0)[:, None], np.arange(n2 + 1.0)
    chance = binom.pmf(x1, n1, p1) * binom.pmf(x2, n2, p2)
    for interval, truth in ((ratio_interval, p1 / p2), (difference_interval, p1 - p2)):
        low, high = interval(x1, n1, x2, n2)
        assert 0.935 < chance[(low <= truth) & (truth <= high)].sum() < 0.98
