"""Writes docs/paper.md."""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from benchmarks import protocol
from benchmarks.paper import findings, studies, tuning
from benchmarks.paper.catalog import METHODS
from benchmarks.paper.experiments import measure, summarise
from benchmarks.paper.figures import SCORE_WEIGHTS
from benchmarks.paper.methods import boosting, networks
from benchmarks.paper.published import CORRELATIONS, DATA_SIZES, DATASETS
from benchmarks.paper.results import LARGEST_GAP, LOWEST_P_RULE, Cell, Results, meets
from benchmarks.paper.tuning import ODDS, PARITY, Goal

SHOWN = {PARITY: ("accuracy", "p_rule"), ODDS: ("accuracy", "fpr_difference", "fnr_difference")}


def render(results: Results) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    car = results.car
    page = environment.get_template("page.md.jinja").render(
        parity=_section(results, PARITY),
        odds=_section(results, ODDS),
        short_runs=_short_runs(results),
        correlations=_correlation_table(car["correlations"]),
        color_gender=car["correlations"]["color"]["gender"],
        plain=car["models"][0] | measure(np.array(car["models"][0]["counts"])),
        tuned=car["tuned"] | measure(np.array(car["tuned"]["counts"])),
        sweep=_sweep_table(results),
        overlaps={weight: _overlap(results, weight) for weight in SCORE_WEIGHTS},
        data=_data_table(),
        methods=METHODS,
        lowest_p_rule=LOWEST_P_RULE,
        largest_gap=LARGEST_GAP,
        boosting=boosting,
        networks=networks,
        studies=studies,
        tuning=tuning,
    )
    return "".join(f"{_wrapped(line)}\n" for line in page.splitlines())


def _wrapped(line: str) -> str:
    """Prose to the manual's width. The template cannot do it, since figures fill its sentences."""
    if line.startswith(("|", "!", "<")):
        return line
    bullet = re.match(r"- |\d\. |", line)[0]
    return textwrap.fill(line, 100, subsequent_indent=" " * len(bullet), break_on_hyphens=False)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _number(metric: str, value: float, decimals: int = 3) -> str:
    if np.isnan(value):
        return "undefined"
    return f"{100 * value:.1f}" if metric == "accuracy" else f"{value:.{decimals}f}"


def _section(results: Results, goal: Goal) -> dict[str, object]:
    cells = [cell for cell in results.cells if cell.goal == goal]

    def rows(describe: Callable[[Cell], list[str]]) -> list[list[str]]:
        return [
            [method.name + " ‡" * method.needs_group, *(t for cell in own for t in describe(cell))]
            for method, own in groupby(cells, lambda cell: cell.method)
        ]

    header = [column for title in DATASETS.values() for column in (title, "paper")]
    return {
        "table": _table(["method", *header], rows(_beside_the_paper)),
        "spread": _table(["method", *DATASETS.values()], rows(_spread)),
        "findings": findings.compare(cells),
    }


def _beside_the_paper(cell: Cell) -> list[str]:
    def entry(values: dict[str, float], decimals: int) -> str:
        text = " / ".join(_number(name, values[name], decimals) for name in SHOWN[cell.goal])
        return text + " ✗" * bool(cell.method.goals and not meets(cell.goal, values))

    paper = entry(cell.paper, 3 if cell.goal == PARITY else 2) if cell.paper else "–"
    lowered = sum(cut_off < 0.5 for cut_off in cell.cut_offs)
    return [entry(cell.ours, 3) + f" ↓{lowered}" * bool(lowered), paper]


def _spread(cell: Cell) -> list[str]:
    text = " / ".join(
        f"{_number(name, cell.figures[name].mean, 2)} ± "
        f"{_number(name, cell.figures[name].deviation, 2)}"
        for name in SHOWN[cell.goal]
    )
    strength = np.format_float_positional(np.median(cell.strengths), 2, fractional=False, trim="-")
    return [f"{text} ({strength})" if cell.method.dial else text]


def _short_runs(results: Results) -> list[str]:
    splits = [(cell.method.name, len(cell.strengths)) for cell in results.cells]
    splits += [("Figures 4 and 5", len(records)) for records in results.sweep.values()]
    fewest = {name: min(n for other, n in splits if other == name) for name, _ in splits}
    return [f"{name} ({n})" for name, n in fewest.items() if n < len(protocol.SEEDS)]


def _correlation_table(ours: dict[str, dict[str, float]]) -> str:
    names = list(CORRELATIONS)
    rows = [
        [name]
        + [f"{ours[name][names[i]]:z.2f} ({paper:.2f})" for i, paper in enumerate(published)]
        + [""] * (len(names) - 1 - len(published))
        for name, published in CORRELATIONS.items()
        if published
    ]
    return _table(["", *names[:-1]], rows)


def _sweep_table(results: Results) -> str:
    summaries = [summarise(records) for records in results.sweep.values()]
    swings = [np.median([run["swing"] for run in runs]) for runs in results.sweep.values()]
    rows = [
        [title, *(_number(name, summary[name].pooled, 2) for summary in summaries)]
        for name, title in (("accuracy", "accuracy %"), ("p_rule", "p-rule"))
    ]
    lowest = [
        min(measure(np.array(run["counts"]))["p_rule"] for run in runs)
        for runs in results.sweep.values()
    ]
    rows.append(["worst split's p-rule", *(_number("p_rule", value, 2) for value in lowest)])
    rows.append(["swing", *(f"{swing:.2f}" for swing in swings)])
    return _table(["λ", *(f"{weight:g}" for weight in results.sweep)], rows)


def _overlap(results: Results, weight: float) -> float:
    histograms = results.histograms(weight)
    return float((histograms / histograms.sum(axis=1, keepdims=True)).min(axis=0).sum())


def _data_table() -> str:
    rows = []
    for dataset, (size, width, positive, share) in DATA_SIZES.items():
        features, labels, groups = protocol.load(dataset)
        source = protocol.SOURCES[dataset]
        rows.append(
            [
                f"`{dataset}.csv`",
                f"`{source.label}`",
                f"`{source.sensitive}`",
                f"{len(labels):,} ({size:,})",
                f"{features.shape[1]} ({width})",
                f"{labels.mean():.1%} ({positive:.1%})",
                f"{groups.value_counts(normalize=True).min():.1%} ({min(share, 1 - share):.1%})",
            ]
        )
    return _table(["file", "label", "group", "rows", "features", "positive", "smaller group"], rows)
