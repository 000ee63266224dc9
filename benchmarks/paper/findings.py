"""The page's comparisons with the paper, each worked out from the results."""

from collections.abc import Callable, Iterable
from itertools import groupby

from benchmarks.paper.catalog import FAGTB_NN, ONE_UNIT, STEERED
from benchmarks.paper.published import DATASETS
from benchmarks.paper.results import Cell, meets

ACCURACY_MARGIN = 0.01


def compare(cells: list[Cell]) -> list[str]:
    """Sentences about one of the two tables."""
    shared = [cell for cell in cells if cell.paper]
    paper_meets = [c for c in shared if c.method.goals and c.paper and meets(c.goal, c.paper)]
    missed = [cell for cell in paper_meets if not cell.meets_goal]
    lower = [cell for cell in shared if _accuracy_gain(cell) < -ACCURACY_MARGIN]
    higher = [cell for cell in shared if _accuracy_gain(cell) > ACCURACY_MARGIN]

    def points(cell: Cell) -> str:
        return f" {100 * _accuracy_gain(cell):+z.1f}"

    return [
        f"**Fairness.** The paper meets the goal in {len(paper_meets)} cells, and we miss it in "
        f"{len(missed)} of those{_listed(missed)}.",
        f"**Accuracy** is within a point of the paper's in {len(shared) - len(lower + higher)} of "
        f"{len(shared)} cells. It is lower in {len(lower)}{_listed(lower, points)}. It is higher "
        f"in {len(higher)}{_listed(higher, points)}.",
        _ranking(cells),
        _adversaries(cells),
        _steered(cells),
    ]


def _accuracy_gain(cell: Cell) -> float:
    assert cell.paper
    return round(cell.ours["accuracy"] - cell.paper["accuracy"], 3)


def _listed(cells: list[Cell], detail: Callable[[Cell], str] = lambda _: "") -> str:
    methods = [
        f"{name} ({', '.join(DATASETS[cell.dataset] + detail(cell) for cell in own)})"
        for name, own in groupby(cells, lambda cell: cell.method.name)
    ]
    return f": {', '.join(methods)}" if methods else ""


def _ranking(cells: list[Cell]) -> str:
    winners = []
    for dataset, title in DATASETS.items():
        fair = [
            cell
            for cell in cells
            if cell.dataset == dataset and cell.method.dial and cell.meets_goal
        ]
        best = max(fair, key=lambda cell: cell.ours["accuracy"], default=None)
        winners.append(f"{best.method.name if best else 'none'} on {title}")
    return (
        "**The best method.** In the paper FAGTB-NN is the most accurate fair method, or level "
        "with it, on every data set. Here the most accurate of the paper's methods that meets the "
        f"goal is {_joined(winners)}."
    )


def _adversaries(cells: list[Cell]) -> str:
    network, unit = ([cell for cell in cells if cell.method == m] for m in (FAGTB_NN, ONE_UNIT))
    pairs = zip(network, unit, strict=True)
    ahead = [own for own, other in pairs if own.ours["accuracy"] > other.ours["accuracy"]]
    return (
        "**The adversary.** In the paper FAGTB-NN is more accurate than FAGTB-1-Unit on every "
        f"data set. Here it is on {_datasets(ahead)}. FAGTB-NN meets the goal on "
        f"{_datasets(cell for cell in network if cell.meets_goal)}, and FAGTB-1-Unit on "
        f"{_datasets(cell for cell in unit if cell.meets_goal)}."
    )


def _steered(cells: list[Cell]) -> str:
    own = [cell for cell in cells if cell.method == STEERED]
    papers = [cell.paper for cell in cells if cell.method == FAGTB_NN]
    gains = [
        f"{100 * (round(cell.ours['accuracy'], 3) - paper['accuracy']):+z.1f} on "
        f"{DATASETS[cell.dataset]}"
        for cell, paper in zip(own, papers, strict=True)
        if paper
    ]
    return (
        f"**The steered default** meets the goal on {_datasets(c for c in own if c.meets_goal)}. "
        f"Against the paper's FAGTB-NN its accuracy in points is {_joined(gains)}."
    )


def _datasets(cells: Iterable[Cell]) -> str:
    titles = [DATASETS[cell.dataset] for cell in cells]
    return "every data set" if len(titles) == len(DATASETS) else _joined(titles) or "no data set"


def _joined(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
