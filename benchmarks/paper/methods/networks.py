"""Standard NN, and the adversarial networks of Wadsworth et al. and Zhang et al. (both 2018)."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss
from torch.nn.utils import parameters_to_vector

from benchmarks.paper.rows import Floats, Rows, Scorer

STEPS = 240
BATCH_ROWS = 1536  # Small batches make the adversary too noisy to oppose with a large α.
LEARNING_RATE = 0.006
ADVERSARY_LEARNING_RATE = 0.02
WEIGHT_DECAY = 0.1

# (the label loss's gradient, the adversary loss's gradient, α) -> the predictor's gradient
Combine = Callable[[Tensor, Tensor, float], Tensor]


class WadsworthAdversary(nn.Module):
    """A network that guesses the group from the logit, and for equalized odds the label."""

    def __init__(self, sees_label: bool) -> None:
        super().__init__()
        self.sees_label = sees_label
        self.layers = nn.Sequential(nn.Linear(1 + sees_label, 16), nn.ReLU(), nn.Linear(16, 1))

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        guess: Tensor = self.layers(torch.hstack([logits, labels]) if self.sees_label else logits)
        return guess


class ZhangAdversary(nn.Module):
    """A logistic unit on s = σ((1 + |c|)·logit), and for equalized odds s·y, s·(1 - y) and y."""

    def __init__(self, sees_label: bool) -> None:
        super().__init__()
        self.sees_label = sees_label
        self.sharpness = nn.Parameter(torch.ones(1))
        self.unit = nn.Linear(4 if sees_label else 1, 1)

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        inputs = torch.sigmoid((1 + self.sharpness.abs()) * logits)
        if self.sees_label:
            # Without y itself, s·y would stand in for it, and the predictor would be pushed to
            # hide the groups' different base rates.
            inputs = torch.hstack([inputs, inputs * labels, inputs * (1 - labels), labels])
        guess: Tensor = self.unit(inputs)
        return guess


def oppose(label_gradient: Tensor, adversary_gradient: Tensor, weight: float) -> Tensor:
    return label_gradient - weight * adversary_gradient


def project_and_oppose(label_gradient: Tensor, adversary_gradient: Tensor, weight: float) -> Tensor:
    """Also remove the part of the label's gradient that lies along the adversary's."""
    direction = nn.functional.normalize(adversary_gradient, dim=0)
    projection = (label_gradient @ direction) * direction
    return oppose(label_gradient - projection, adversary_gradient, weight)


def fit_standard(rows: Rows, constraint: str | None, strength: float, seed: int) -> Scorer:
    return _train(rows, seed)


def fit_wadsworth(rows: Rows, constraint: str | None, strength: float, seed: int) -> Scorer:
    return _train(rows, seed, WadsworthAdversary, constraint, strength)


def fit_zhang(rows: Rows, constraint: str | None, strength: float, seed: int) -> Scorer:
    return _train(rows, seed, ZhangAdversary, constraint, strength, project_and_oppose)


def _train(
    rows: Rows,
    seed: int,
    make_adversary: Callable[[bool], nn.Module] | None = None,
    constraint: str | None = None,
    weight: float = 0.0,
    combine: Combine = oppose,
) -> Scorer:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    inputs = _tensor(rows.matrix)
    labels, groups = _tensor(rows.labels[:, None]), _tensor(rows.groups[:, None])
    predictor = nn.Sequential(
        nn.Linear(inputs.shape[1], 16), nn.ReLU(), nn.Linear(16, 8), nn.ReLU(), nn.Linear(8, 1)
    )
    adversary = make_adversary(constraint == "equalized_odds") if make_adversary else None
    own = list(predictor.parameters())
    sizes = [parameter.numel() for parameter in own]
    optimizer = torch.optim.AdamW(
        own,
        weight_decay=WEIGHT_DECAY,
        betas=(0.0, 0.99),  # With momentum the two players circle each other.
        fused=True,
    )
    if adversary:
        optimizer.add_param_group(
            {"params": adversary.parameters(), "lr": ADVERSARY_LEARNING_RATE, "weight_decay": 0}
        )
    for step, batch in enumerate(torch.randint(len(rows), (STEPS, BATCH_ROWS))):
        # Only the predictor slows down, so the game ends with an adversary that has caught up.
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / STEPS)
        logits, batch_labels = predictor(inputs.index_select(0, batch)), labels[batch]
        optimizer.zero_grad()
        label_loss = log_loss(logits, batch_labels)
        if adversary:
            adversary_loss = log_loss(adversary(logits, batch_labels), groups[batch])
            torch.autograd.backward(adversary_loss, retain_graph=True)
            gradient = combine(
                parameters_to_vector(torch.autograd.grad(label_loss, own)),
                parameters_to_vector(p.grad for p in own if p.grad is not None),
                weight,
            )
            for parameter, part in zip(own, torch.split(gradient, sizes), strict=True):
                parameter.grad = part.view_as(parameter)
        else:
            torch.autograd.backward(label_loss)
        optimizer.step()

    def score(new: Rows) -> Floats:
        with torch.no_grad():
            return np.ravel(predictor(_tensor(new.matrix)).sigmoid().double().numpy())

    return score


def _tensor(values: np.ndarray) -> Tensor:
    return torch.from_numpy(values.astype(np.float32))
