"""What a model's scores mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fagtb.values import Label, Labels

Scores = NDArray[np.float64]


class Task(Protocol):
    """All that scoring, serving and the log need to know of what a model predicts."""

    @property
    def labels(self) -> Sequence[Label]:
        """The decision that each code of `decide` stands for."""

    def decide(self, scores: Scores) -> NDArray[np.int8]:
        """Each score's decision, as the log and the reports code it."""

    def is_adverse(self, scores: Scores) -> NDArray[np.bool_]:
        """Which rows are owed reasons."""

    def read_outcome(self, value: object, where: str) -> int:
        """An outcome as the log and the reports code it."""


@dataclass(frozen=True)
class Classification:
    """Two labels. A score is the positive one's probability, and decides for it at `threshold`."""

    negative: Label
    positive: Label
    threshold: float

    @property
    def labels(self) -> tuple[Label, Label]:
        return self.negative, self.positive

    def decide(self, scores: Scores) -> NDArray[np.int8]:
        return (scores >= self.threshold).view(np.int8)

    def is_adverse(self, scores: Scores) -> NDArray[np.bool_]:
        return scores < self.threshold

    def read_outcome(self, value: object, where: str) -> int:
        return self._outcomes.encode(value, where)

    @cached_property
    def _outcomes(self) -> Labels:
        return Labels(self.positive, [self.negative])


def result_columns(task: Task, scores: Scores) -> dict[str, NDArray[Any]]:
    """The columns that scoring adds to a table."""
    labels = np.array(task.labels, dtype=object if isinstance(task.labels[0], str) else None)
    return {"decision": labels[task.decide(scores)], "score": scores}
