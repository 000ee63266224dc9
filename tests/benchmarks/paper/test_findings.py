"""The page's sentences follow the results."""

import pytest

from benchmarks.paper.catalog import METHODS
from benchmarks.paper.experiments import Figure
from benchmarks.paper.findings import compare
from benchmarks.paper.published import DATASETS, published
from benchmarks.paper.results import Cell
from benchmarks.paper.tuning import ODDS, PARITY


def sentences(goal, changes):
    """What the page would say had we got the paper's own figures, but for `changes`."""
    cells = []
    for name, method in METHODS.items():
        for dataset in DATASETS:
            source = "FAGTB-NN" if name == "Steered default" else name
            if values := published(source, goal.constraint, dataset):
                values |= changes.get((name, dataset), {})
                figures = {metric: Figure(value, value, 0) for metric, value in values.items()}
                cells.append(Cell(method, goal, dataset, figures, [1.0]))
    return " ".join(compare(cells))


@pytest.mark.parametrize("goal", [PARITY, ODDS])
def test_the_papers_own_figures_match_the_paper(goal):
    text = sentences(goal, {})
    assert "we miss it in 0 of those." in text
    assert "It is lower in 0. It is higher in 0." in text
    assert "FAGTB-NN on Adult, FAGTB-NN on COMPAS, FAGTB-NN on Default" in text
    assert "Here it is on every data set." in text


def test_a_shortfall_is_named_and_an_unfair_model_cannot_be_the_best():
    text = sentences(
        PARITY,
        {
            ("FAGTB-NN", "adult"): {"p_rule": 0.7},
            ("FAGTB-NN", "compas"): {"accuracy": 0.6},
            ("Steered default", "bank"): {"p_rule": 0.85, "accuracy": 0.907},
        },
    )
    assert "we miss it in 1 of those: FAGTB-NN (Adult)." in text
    assert "It is lower in 1: FAGTB-NN (COMPAS -4.5)." in text
    assert "FAGTB-1-Unit on Adult, Zhang 2018 on COMPAS" in text
    assert "Here it is on Adult, Default and Bank." in text
    assert "default** meets the goal on Adult, COMPAS and Default." in text
    assert "+0.5 on Bank" in text
