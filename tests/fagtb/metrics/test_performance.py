import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import ks_2samp
from sklearn import metrics
from sklearn.calibration import calibration_curve

from fagtb.metrics.performance import difference, interval, measures

PAYOFFS = {"true_positive": 1, "false_positive": -5, "false_negative": -0.5}


def draw(random, rows):
    """Outcomes, calibrated scores with ties, and a noisier model's scores."""
    signal = random.normal(0, 1.5, rows)
    scores = expit(signal).round(3).clip(0.001, 0.999)
    return random.random(rows) < scores, scores, expit(signal + random.normal(0.5, 0.7, rows))


def measured(scores, positive, weights=None):
    weights = np.ones(len(scores)) if weights is None else weights
    return measures(scores, scores >= 0.5, positive, weights, PAYOFFS)


@pytest.mark.parametrize("most_weight", [1, 5])
def test_each_measure_is_scikit_learns_or_scipys(most_weight):
    random = np.random.default_rng(0)
    positive, scores, _ = draw(random, 500)
    weights = random.integers(1, most_weight + 1, 500)
    found = {name: m.value for name, m in measured(scores, positive, weights * 1.0).items()}

    y, p = positive.repeat(weights), scores.repeat(weights)
    observed, predicted = calibration_curve(y, p, n_bins=10)
    sizes = np.unique(np.searchsorted(np.linspace(0, 1, 11)[1:-1], p), return_counts=True)[1]
    payoff = metrics.confusion_matrix(y, p >= 0.5, normalize="all") * [[0, -5], [-0.5, 1]]
    assert found == pytest.approx(
        {
            "auc": metrics.roc_auc_score(y, p),
            "ks": ks_2samp(p[y], p[~y], method="asymp").statistic,
            "log_loss": metrics.log_loss(y, p),
            "brier": metrics.brier_score_loss(y, p),
            "calibration_error": np.average(np.abs(observed - predicted), weights=sizes),
            "selection_rate": np.mean(p >= 0.5),
            "precision": metrics.precision_score(y, p >= 0.5),
            "payoff": payoff.sum(),
        }
    )


@pytest.mark.slow
def test_intervals_cover_the_truth_and_pairing_narrows_them():
    random = np.random.default_rng(1)
    positive, *models = draw(random, 300_000)
    old, new = ({n: m.value for n, m in measured(s, positive).items()} for s in models)
    covered = {name: [] for name in old}
    for _ in range(200):
        positive, *models = draw(random, 1000)
        weights = random.lognormal(10, 0.5, 1000)
        before, after = (measured(scores, positive, weights) for scores in models)
        for name, hits in covered.items():
            figures = interval(before[name]), interval(after[name])
            figures += (difference(after[name], before[name]),)
            truths = old[name], new[name], new[name] - old[name]
            hits.append([f["low"] <= t <= f["high"] for f, t in zip(figures, truths, strict=True)])

    assert {n: c for n, hits in covered.items() if (c := np.mean(hits, axis=0).min()) < 0.88} == {}
    alone, paired = interval(after["auc"]), difference(after["auc"], before["auc"])
    assert paired["high"] - paired["low"] < 0.7 * (alone["high"] - alone["low"])


def test_a_few_rows_claim_little_or_say_why_they_claim_nothing():
    scores = np.array([0.1, 0.2, 0.3, 0.4])
    assert interval(measured(scores, scores > 0.25)["auc"])["low"] < 0.5
    found = {name: interval(m) for name, m in measured(scores, scores > 0).items()}
    assert found["auc"] == {"value": None, "reason": "the rows do not have both outcomes"}
    assert found["precision"] == {"value": None, "reason": "no row is selected"}
