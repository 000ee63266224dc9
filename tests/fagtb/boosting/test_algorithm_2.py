"""The fast path against the paper's Algorithm 2, written out row by row with autograd."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit
from sklearn.linear_model import LinearRegression
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from fagtb import FAGTBClassifier, FagtbWarning
from fagtb.boosting.rounds import WARM_START_STEPS
from fagtb.datasets import make_grouped

TABLE = make_grouped(1500, 0)
X = TABLE.select_dtypes(float).to_numpy()
Y = TABLE.label.to_numpy()
S = TABLE.group.factorize()[0]
ROUNDS, RATE, ALPHA, SEED = 15, 0.8, 0.05, 3


def literal_algorithm_2(constraint, hidden, weight, steps, warm_start, line_search):
    y, s = torch.tensor(Y, dtype=torch.float32), torch.tensor(S, dtype=torch.float32)
    generator = torch.Generator().manual_seed(np.random.RandomState(SEED).randint(2**31 - 1))
    layers = []
    for inputs, outputs in pairwise([2 if constraint == "equalized_odds" else 1, *hidden, 1]):
        layer = torch.nn.Linear(inputs, outputs)
        torch.nn.init.xavier_uniform_(layer.weight, generator=generator)
        torch.nn.init.zeros_(layer.bias)
        layers += [layer, torch.nn.LeakyReLU(0.1)]
    network = torch.nn.Sequential(*layers[:-1])
    optimiser = torch.optim.Adam(network.parameters(), lr=ALPHA)
    seen = y == 1 if constraint == "equal_opportunity" else y >= 0

    def adversary_loss(F):
        v = [4 * F.sigmoid() - 2, *([2 * y - 1] if constraint == "equalized_odds" else [])]
        return cross_entropy(network(torch.stack(v, 1))[seen, 0], s[seen], reduction="sum")

    def objective(F, weight):
        return cross_entropy(F, y, reduction="sum") - weight * adversary_loss(F)

    F = torch.full((len(y),), logit(Y.mean()), dtype=torch.float32)
    for m in range(1, ROUNDS + 1):
        active = weight * (m > warm_start)
        u = -torch.autograd.grad(objective(F.requires_grad_(), active), F)[0]
        F = F.detach()
        h = torch.tensor(LinearRegression().fit(X, u).predict(X), dtype=torch.float32)
        gamma = RATE
        if line_search:
            gamma = minimize_scalar(
                lambda g, F=F, h=h, active=active: objective(F + g * h, active).item(),
                bounds=(0, 4 / h.abs().max().item()),
            ).x
        F = F + gamma * h
        for _ in range(0 if m < warm_start else WARM_START_STEPS if m == warm_start else steps):
            optimiser.zero_grad()
            (adversary_loss(F) / seen.sum()).backward()
            optimiser.step()
    return expit(F.numpy())


@pytest.mark.parametrize(
    ("constraint", "adversary", "steps", "warm_start", "line_search"),
    [
        ("demographic_parity", "logistic", 1, 0, False),
        ("demographic_parity", "logistic", 3, 4, False),
        ("demographic_parity", "logistic", 3, 4, True),
        ("demographic_parity", "mlp", 2, 0, False),
        ("equalized_odds", "logistic", 2, 0, False),
        ("equalized_odds", "mlp", 2, 0, False),
        ("equal_opportunity", "logistic", 2, 0, False),
    ],
)
@pytest.mark.slow
def test_the_histogram_adversary_matches_the_per_row_algorithm(
    constraint, adversary, steps, warm_start, line_search
):
    # A linear weak learner has no splits, so rounding cannot send the two down different paths.
    model = FAGTBClassifier(
        constraint,
        adversary_weight=1.0,
        adversary=adversary,
        adversary_steps=steps,
        adversary_learning_rate=ALPHA,
        adversary_warm_start=warm_start,
        weak_learner=LinearRegression(),
        line_search=line_search,
        n_estimators=ROUNDS,
        learning_rate=RATE,
        random_state=SEED,
    ).fit(X, Y, sensitive_features=S)
    hidden = (16, 8) if adversary == "mlp" else ()
    expected, unfair = (
        literal_algorithm_2(constraint, hidden, weight, steps, warm_start, line_search)
        for weight in (1.0, 0.0)
    )
    error = np.abs(model.predict_proba(X)[:, 1] - expected).mean()
    assert error < 0.002
    assert error < 0.05 * np.abs(unfair - expected).mean()


@pytest.mark.slow
def test_lightgbm_and_exact_trees_take_the_same_plain_steps():
    coarse = X.round()  # Few distinct values, so that LightGBM's bins lose nothing.
    settings = {"adversary_weight": 2, "n_estimators": 10, "num_leaves": 4, "random_state": 0}
    fast, exact = (
        FAGTBClassifier(weak_learner=learner, **settings)
        .fit(coarse, Y, sensitive_features=S)
        .predict_proba(coarse)
        for learner in (None, "cart")
    )
    assert np.abs(fast - exact).mean() < 1e-4


@pytest.mark.parametrize("adversary", ["mlp", "logistic"])
@pytest.mark.slow
def test_a_larger_weight_buys_fairness_with_log_loss(adversary):
    histories = [
        FAGTBClassifier(
            adversary_weight=weight,
            adversary=adversary,
            n_estimators=60,
            max_depth=2,
            random_state=0,
        )
        .fit(X, Y, sensitive_features=S)
        .history_
        for weight in (0, 0.3, 1)
    ]
    p_rules = [np.mean(history["p_rule"][-20:]) for history in histories]
    assert p_rules[0] + 0.05 < p_rules[1] < p_rules[2] - 0.03
    assert histories[0]["log_loss"][-1] < histories[2]["log_loss"][-1]


@pytest.mark.filterwarnings("error:the adversary")
@pytest.mark.slow
def test_a_large_weight_settles_with_nothing_else_set():
    model = FAGTBClassifier(adversary_weight=30, random_state=0).fit(X, Y, sensitive_features=S)
    last = model.history_["p_rule"][-30:]
    assert min(last) > 0.85
    assert np.ptp(last) < 0.05
    assert model.history_["accuracy"][-1] > 0.74


def test_a_given_learning_rate_weights_every_tree():
    model = FAGTBClassifier(adversary_weight=30, learning_rate=0.04, n_estimators=5)
    with pytest.warns(FagtbWarning, match="fair only trivially"):
        model.fit(X, Y, sensitive_features=S)
    assert list(model.ensemble_.gammas) == [0.04] * 5


def test_an_adversary_that_learns_nothing_is_reported():
    model = FAGTBClassifier(
        adversary_weight=0.1, adversary_learning_rate=1e-9, n_estimators=30, random_state=0
    )
    with pytest.warns(FagtbWarning, match="the adversary cannot tell"):
        model.fit(X, Y, sensitive_features=np.where(X[:, 0] > 0.5, 2, S))
