"""Every task of the reproduction, and the metrics of their results."""

import hashlib
import re
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd

from benchmarks import protocol
from benchmarks.paper import studies
from benchmarks.paper.cache import RESULTS, Record, Task, fingerprint
from benchmarks.paper.catalog import FAGTB_NN, LAMBDA, METHODS
from benchmarks.paper.rows import Integers
from benchmarks.paper.trial import Method, run_trial
from benchmarks.paper.tuning import Goal
from fagtb import fairness_report

SHARED_SOURCES = (
    "benchmarks/protocol.py",
    "benchmarks/paper/rows.py",
    "benchmarks/paper/trial.py",
    "benchmarks/paper/tuning.py",
)
STUDY_SOURCES = (*SHARED_SOURCES, *FAGTB_NN.sources, "benchmarks/paper/studies.py")
METRICS = ("accuracy", "p_rule", "fpr_difference", "fnr_difference")

# Hundreds of tasks share a few keys.
_key = cache(fingerprint)


@dataclass(frozen=True)
class Figure:
    """A metric over all the test sets together, and its mean and deviation over the splits."""

    pooled: float
    mean: float
    deviation: float


def slug(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower())


@cache
def data_digest(dataset: str) -> str:
    rows = pd.util.hash_pandas_object(protocol.read(dataset))
    return hashlib.sha256(rows.to_numpy().tobytes()).hexdigest()


def trial_task(method: Method, goal: Goal | None, dataset: str, seed: int) -> Task:
    return Task(
        RESULTS
        / slug(method.name)
        / f"{goal.constraint if goal else 'plain'}-{dataset}-{seed}.json",
        _key(
            SHARED_SOURCES + method.sources, method.fit.__name__, method.dial, data_digest(dataset)
        ),
        partial(run_trial, method, goal, dataset, seed),
    )


def car_task() -> Task:
    key = _key((*STUDY_SOURCES, "fagtb/datasets.py"), LAMBDA)
    return Task(RESULTS / "figures" / "car.json", key, partial(studies.car_insurance, LAMBDA))


def sweep_task(weight: float, seed: int) -> Task:
    return Task(
        RESULTS / "figures" / f"sweep-{weight}-{seed}.json",
        _key(STUDY_SOURCES, data_digest("adult")),
        partial(studies.adult_sweep, weight, seed),
    )


def all_tasks(seeds: range) -> list[Task]:
    """A split at a time, so that its rows are encoded once and a stop leaves whole splits."""
    tasks = [car_task()]
    for seed in seeds:
        tasks += [sweep_task(weight, seed) for weight in studies.SWEEP_WEIGHTS]
        tasks += [
            trial_task(method, goal, dataset, seed)
            for dataset in protocol.SOURCES
            for method in METHODS.values()
            for goal in method.goals or [None]
        ]
    return tasks


def measure(counts: Integers) -> dict[str, float]:
    """The metrics of counts by [group, label, decision]; NaN where one is undefined."""
    groups, labels, decisions = np.indices(counts.shape).reshape(3, -1)
    report = fairness_report(
        decisions, sensitive_features=groups, y_true=labels, sample_weight=counts.ravel()
    )
    values = {name: report["metrics"][name]["value"] for name in METRICS}
    return {name: np.nan if value is None else value for name, value in values.items()}


def summarise(records: list[Record]) -> dict[str, Figure]:
    counts_by_split = np.array([record["counts"] for record in records])
    splits = pd.DataFrame([measure(counts) for counts in counts_by_split])
    return {
        name: Figure(value, splits[name].mean(), splits[name].std())
        for name, value in measure(counts_by_split.sum(axis=0)).items()
    }


def pooled(name: str, constraint: str, dataset: str) -> dict[str, Figure]:
    """One cell of Table III or IV, for other benchmarks; only what is not cached is fitted."""
    method = METHODS[name]
    goal = next(goal for goal in method.goals if goal.constraint == constraint)
    tasks = [trial_task(method, goal, dataset, seed) for seed in protocol.SEEDS]
    for task in tasks:
        if not task.is_current():
            task.run()
    return summarise([record for task in tasks if (record := task.stored())])
