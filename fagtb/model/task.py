"""What a model's scores mean."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from fagtb.values import Label, Labels

Scores = NDArray[np.float64]
Link = Literal["identity", "log"]

_SURE, _TINY = 1e-15, 1e-300


@dataclass(frozen=True)
class Classification:
    """Two labels. A score is the positive one's probability, and decides for it at `threshold`."""

    negative: Label
    positive: Label
    threshold: float
    lower_is_better: ClassVar[bool] = False

    @property
    def labels(self) -> tuple[Label, Label]:
        """The decision that each code of `decide` stands for."""
        return self.negative, self.positive

    def decide(self, scores: Scores) -> NDArray[np.int8]:
        """Each score's decision, as the log and the reports code it."""
        return (scores >= self.threshold).view(np.int8)

    def is_adverse(self, scores: Scores) -> NDArray[np.bool_]:
        """Which rows are owed reasons."""
        return scores < self.threshold

    def raw_scores(self, scores: Scores) -> Scores:
        """On the scale of contributions: log-odds."""
        return np.asarray(logit(np.clip(scores, _SURE, 1 - _SURE)))

    def scores(self, raw_scores: Scores) -> Scores:
        return np.asarray(expit(raw_scores))

    def read_outcome(self, value: object, where: str) -> int:
        """An outcome as the log and the reports code it."""
        return self._outcomes.encode(value, where)

    @cached_property
    def _outcomes(self) -> Labels:
        return Labels(self.positive, [self.negative])


@dataclass(frozen=True)
class Regression:
    """A score is the label's expected value, per unit of the column `exposure`, and no decision.

    Rows that fare worse than `typical`, the mean score in training, are owed reasons.
    """

    link: Link
    typical: float
    lower_is_better: bool = False
    exposure: str | None = None
    labels: ClassVar[tuple[Label, ...]] = ()

    def decide(self, scores: Scores) -> NDArray[np.int8]:
        return np.full(len(scores), -1, np.int8)

    def is_adverse(self, scores: Scores) -> NDArray[np.bool_]:
        return scores > self.typical if self.lower_is_better else scores < self.typical

    def raw_scores(self, scores: Scores) -> Scores:
        return np.log(np.maximum(scores, _TINY)) if self.link == "log" else scores

    def scores(self, raw_scores: Scores) -> Scores:
        return np.exp(raw_scores) if self.link == "log" else raw_scores


Task = Classification | Regression


def result_columns(task: Task, scores: Scores) -> dict[str, NDArray[Any]]:
    """The columns that scoring adds to a table."""
    if isinstance(task, Regression):
        return {"decision": np.full(len(scores), None), "score": scores}
    labels = np.array(task.labels, dtype=object if isinstance(task.labels[0], str) else None)
    return {"decision": labels[task.decide(scores)], "score": scores}
