"""Figures 2 to 5."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.paper.experiments import summarise
from benchmarks.paper.results import Results
from benchmarks.paper.studies import SCORE_EDGES
from fagtb.plots import ScoreDisplay, TrainingCurveDisplay

# In about the proportions of the paper's 0, 0.06 and 0.15.
SCORE_WEIGHTS = (0, 3, 14)
SEXES = ("Female", "Male")


def draw_all(results: Results, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, draw in {
        "training": _training_curves,
        "importance": _importance,
        "sweep": _sweep,
        "scores": _scores,
    }.items():
        figure = draw(results)
        figure.set_layout_engine("constrained")
        for ax in figure.axes:
            ax.spines[["top", "right"]].set_visible(False)
        figure.savefig(folder / f"paper-{name}.png", dpi=80, metadata={"Software": None})


def _training_curves(results: Results) -> Figure:
    figure = Figure((10, 5))
    axes = figure.subplots(2, 3, sharex=True, sharey=True)
    for ax, model in zip(axes.flat, results.car["models"], strict=True):
        TrainingCurveDisplay(model["history"], ["accuracy", "p_rule"]).plot(ax)
        ax.set(title=f"λ = {model['weight']:g}", ylim=(0, 1.02))
        ax.label_outer()
    return figure


def _importance(results: Results) -> Figure:
    figure = Figure((8, 2))
    axes = figure.subplots(1, 2, sharex=True, sharey=True)
    for ax, model in zip(axes, (results.car["models"][0], results.car["tuned"]), strict=True):
        drops = model["importance"]
        ax.bar_label(ax.barh(list(drops), list(drops.values())), fmt="%.3f", padding=3)
        ax.set(title=f"λ = {model['weight']:.2g}", xlabel="accuracy lost when shuffled")
        ax.margins(x=0.2)
    return figure


def _sweep(results: Results) -> Figure:
    figure = Figure((10, 3.4))
    weights = list(results.sweep)
    summaries = [summarise(records) for records in results.sweep.values()]
    smooth = np.linspace(0, max(weights))
    titles = {"accuracy": "accuracy", "p_rule": "p-rule"}
    for ax, (metric, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        values = [summary[metric].pooled for summary in summaries]
        deviations = [summary[metric].deviation for summary in summaries]
        ax.errorbar(weights, values, deviations, fmt="o", label="pooled ± deviation over splits")
        trend = np.polyval(np.polyfit(weights, values, 2), smooth)
        ax.plot(smooth, trend, "--", label="second-order fit")
        ax.set(xlabel="λ", ylabel=title)
    figure.axes[0].legend(frameon=False)
    return figure


def _scores(results: Results) -> Figure:
    figure = Figure((10, 3))
    for ax, weight in zip(figure.subplots(1, 3, sharey=True), SCORE_WEIGHTS, strict=True):
        groups = [
            {"group": {"sex": sex}, "rows": histogram.sum(), "score_histogram": histogram}
            for sex, histogram in zip(SEXES, results.histograms(weight), strict=True)
        ]
        ScoreDisplay({"edges": SCORE_EDGES, "groups": groups}, threshold=0.5).plot(ax)
        ax.set_title(f"λ = {weight:g}")
        ax.label_outer()
    return figure
