"""The stored results, arranged as the page and the figures need them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks import protocol
from benchmarks.paper import experiments, studies
from benchmarks.paper.cache import Record, Task
from benchmarks.paper.catalog import METHODS
from benchmarks.paper.experiments import Figure
from benchmarks.paper.published import published
from benchmarks.paper.rows import Integers
from benchmarks.paper.trial import Method
from benchmarks.paper.tuning import ODDS, PARITY, Goal

# The paper's own p-rules run from 0.897 to 0.904, and it prints gaps to two decimals.
LOWEST_P_RULE = 0.89
LARGEST_GAP = 0.03


def meets(goal: Goal, values: dict[str, float]) -> bool:
    """Judged on the figures as they are printed."""
    if goal == PARITY:
        return round(values["p_rule"], 3) >= LOWEST_P_RULE
    return all(round(values[f"{rate}_difference"], 3) <= LARGEST_GAP for rate in ("fpr", "fnr"))


@dataclass(frozen=True)
class Cell:
    method: Method
    goal: Goal
    dataset: str
    figures: dict[str, Figure]
    strengths: list[float]
    cut_offs: Sequence[float] = ()

    @property
    def ours(self) -> dict[str, float]:
        return {name: figure.pooled for name, figure in self.figures.items()}

    @property
    def paper(self) -> dict[str, float] | None:
        return published(self.method.name, self.goal.constraint, self.dataset)

    @property
    def meets_goal(self) -> bool:
        return meets(self.goal, self.ours)


@dataclass(frozen=True)
class Results:
    cells: list[Cell]
    car: Record
    sweep: dict[float, list[Record]]

    def histograms(self, weight: float) -> Integers:
        """Adult's test scores by [sex, bin], over all the splits."""
        return np.asarray(np.sum([record["histograms"] for record in self.sweep[weight]], axis=0))


class IncompleteError(Exception):
    """Some part of the page has no result at all."""


def collect() -> Results:
    cells = []
    for goal in (PARITY, ODDS):
        for method in METHODS.values():
            if goal in method.goals or not method.goals:
                cells += [_cell(method, goal, dataset) for dataset in protocol.SOURCES]
    sweep = {
        weight: _stored(experiments.sweep_task(weight, seed) for seed in protocol.SEEDS)
        for weight in studies.SWEEP_WEIGHTS
    }
    return Results(cells, _stored([experiments.car_task()])[0], sweep)


def _cell(method: Method, goal: Goal, dataset: str) -> Cell:
    records = _stored(
        experiments.trial_task(method, goal if method.goals else None, dataset, seed)
        for seed in protocol.SEEDS
    )
    strengths = [record["strength"] for record in records]
    cut_offs = [record.get("cut_off", 0.5) for record in records]
    return Cell(method, goal, dataset, experiments.summarise(records), strengths, cut_offs)


def _stored(tasks: Iterable[Task]) -> list[Record]:
    wanted = list(tasks)
    records = [record for task in wanted if (record := task.stored())]
    if not records:
        raise IncompleteError(wanted[0].folder)
    return records
