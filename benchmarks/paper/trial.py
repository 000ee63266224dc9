"""One trial: tune a method on a split's training rows, fit it to them, and score the test rows."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.paper.cache import Record
from benchmarks.paper.rows import Rows, Scorer, count, load_split
from benchmarks.paper.tuning import ODDS, PARITY, Dial, Goal, Setting, tune


@dataclass(frozen=True)
class Method:
    name: str
    fit: Callable[[Rows, str | None, float, int], Scorer]
    sources: tuple[str, ...]
    dial: Dial | None = None
    goals: tuple[Goal, ...] = (PARITY, ODDS)
    needs_group: bool = False


def run_trial(method: Method, goal: Goal | None, dataset: str, seed: int) -> Record:
    training, test = load_split(dataset, seed)

    def fit(rows: Rows, strength: float) -> Scorer:
        return method.fit(rows, goal.constraint if goal else None, strength, seed)

    setting = tune(fit, method.dial, goal, training) if method.dial and goal else Setting(0.0)
    counts = count(test, fit(training, setting.strength)(test), setting.cut_off)
    return setting._asdict() | {"counts": counts.tolist()}
