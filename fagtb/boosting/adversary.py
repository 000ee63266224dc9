"""The network that tries to tell the group from the score.

It sees only the score (and the label, for error rates), so a histogram by group, label and score
bin holds all that it can learn from, and its cost does not depend on the number of rows.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import entr, expit

from fagtb.boosting.grid import BINS, ScoreGrid, Table
from fagtb.boosting.plan import AdversaryPlan

_HIDDEN_UNITS = {"mlp": (16, 8), "logistic": ()}
_LABELS_SEEN = {"demographic_parity": (), "equalized_odds": (0, 1), "equal_opportunity": (1,)}
# Plain ReLUs can all die, which leaves the trees unopposed.
_LEAK = 0.1
_ADAM_DECAYS = (0.9, 0.999)
_ADAM_EPSILON = 1e-8
_NOTABLE_INFORMATION = 0.002  # In nats: about a p-rule of 0.7 when a sixth are selected.
_LEAST_SHARE_FOUND = 0.2


@contextmanager
def torch_settings() -> Iterator[None]:
    """One thread, since the network is tiny, and gradients whatever the caller has set."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)


def _conditional_entropy(shares: NDArray[np.float64]) -> float:
    """Of the first axis, given the others."""
    return float(entr(shares).sum() - entr(shares.sum(axis=0)).sum())


class Adversary:
    """Predicts the group from the score and the label with leaky ReLU layers and a softmax."""

    def __init__(self, plan: AdversaryPlan, n_groups: int, grid: ScoreGrid, seed: int) -> None:
        self._plan = plan
        self._labels = list(_LABELS_SEEN[plan.constraint])
        self._n_groups = n_groups
        edges = grid.edges[:: plan.bins_merged]
        self._bin_width = edges[1] - edges[0]
        self._edge_inputs = self._inputs(edges / grid.unit)
        self._bin_inputs = self._inputs((edges[:-1] + edges[1:]) / 2 / grid.unit)
        # The first group's logit is fixed at 0, so two groups need one output, as in the paper.
        widths = (self._bin_inputs.shape[0], *_HIDDEN_UNITS[plan.kind], n_groups - 1)
        generator = torch.Generator().manual_seed(seed)
        self._parameters: list[torch.Tensor] = []
        for inputs, outputs in pairwise(widths):
            weight = torch.empty(outputs, inputs, dtype=torch.float32)
            torch.nn.init.xavier_uniform_(weight, generator=generator)
            self._parameters += [weight, weight.new_zeros(outputs, 1)]
        # Views of one vector, which Adam updates in a few operations.
        self._flat = torch.nn.utils.parameters_to_vector(self._parameters)
        torch.nn.utils.vector_to_parameters(self._flat, self._parameters)
        for parameter in self._parameters:
            parameter.requires_grad_()
        self._moments = np.zeros((2, len(self._flat)))
        self._steps_taken = 0

    def _inputs(self, scores: NDArray[np.float64]) -> torch.Tensor:
        """One column a point. Inputs are centred, so that the first ReLUs bend among the scores."""
        centred = np.arcsinh(scores) if self._plan.sees_tails else 4 * expit(scores) - 2
        rows = [centred]
        if len(self._labels) == 2:
            rows = [np.tile(centred, 2), np.repeat([-1.0, 1.0], len(scores))]
        return torch.from_numpy(np.array(rows, dtype=np.float32))

    def _log_probabilities(self, inputs: torch.Tensor) -> torch.Tensor:
        weights, biases = self._parameters[::2], self._parameters[1::2]
        outputs = torch.addmm(biases[0], weights[0], inputs)
        for weight, bias in zip(weights[1:], biases[1:], strict=True):
            outputs = torch.addmm(bias, weight, torch.nn.functional.leaky_relu(outputs, _LEAK))
        return torch.constant_pad_nd(outputs, (0, 0, 1, 0)).log_softmax(dim=0)

    def _seen(self, histogram: Table) -> Table:
        known = histogram[:-1]
        return known[:, self._labels] if self._labels else known.sum(axis=1, keepdims=True)

    def _shares(self, histogram: Table) -> NDArray[np.float64]:
        """Of the rows that it sees, by group and input point."""
        counts = self._seen(histogram).reshape(self._n_groups, -1, self._plan.bins_merged)
        return np.asarray(counts.sum(axis=2) / (counts.sum() or 1))

    def misses_the_gap(self, histogram: Table, above: NDArray[np.float64], rows: int) -> bool:
        """Whether the decision alone reveals the group, and far better than the network can.

        `above` is the share of each bin that is selected.
        """
        seen = self._seen(histogram)
        by_decision = np.stack([seen @ above, seen @ (1 - above)], axis=2) / (seen.sum() or 1)
        blind = _conditional_entropy(by_decision.sum(axis=2))
        revealed = blind - _conditional_entropy(by_decision)
        by_chance = (self._n_groups - 1) * seen.shape[1] / (2 * rows)
        with torch.no_grad():
            log_probabilities = self._log_probabilities(self._bin_inputs).numpy()
        loss = -np.vdot(log_probabilities, self._shares(histogram))
        is_plain = revealed > _NOTABLE_INFORMATION + 5 * by_chance
        return bool(is_plain and not blind - loss > _LEAST_SHARE_FOUND * revealed)

    def train(self, histogram: Table, steps: int) -> None:
        """Take full-batch steps down the mean cross-entropy."""
        loss_slopes = torch.from_numpy(-self._shares(histogram).astype(np.float32))
        for _ in range(steps):
            # A scalar loss, since handing autograd a tensor of slopes makes it import SymPy.
            loss = (self._log_probabilities(self._bin_inputs) * loss_slopes).sum()
            gradients = torch.autograd.grad(loss, self._parameters)
            self._step(np.concatenate([gradient.numpy().ravel() for gradient in gradients]))

    def _step(self, gradient: NDArray[np.float32]) -> None:
        # Adam by hand: importing torch.optim loads the compiler, which costs more than a fit.
        self._steps_taken += 1
        decays = np.array(_ADAM_DECAYS)[:, None]
        self._moments = decays * self._moments + (1 - decays) * [gradient, gradient**2]
        mean, square = self._moments / (1 - decays**self._steps_taken)
        self._flat.numpy()[:] -= self._plan.learning_rate * mean / (square**0.5 + _ADAM_EPSILON)

    def loss_slopes(self) -> Table:
        """∂L_A/∂F for a row in each cell and bin; 0 for rows that the adversary does not see."""
        with torch.no_grad():
            losses = -self._log_probabilities(self._edge_inputs).numpy()
        losses = losses.reshape(self._n_groups, -1, BINS // self._plan.bins_merged + 1)
        slopes = np.diff(losses) / self._bin_width
        table = np.zeros((self._n_groups + 1, 2, BINS))
        table[:-1, self._labels or slice(None)] = slopes.repeat(self._plan.bins_merged, axis=2)
        return table
