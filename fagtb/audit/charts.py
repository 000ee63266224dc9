"""Where the marks of the audit's charts go, as percentages of a panel."""

from collections.abc import Sequence
from typing import NamedTuple

from fagtb.figures import Distributions, Fields, Report
from fagtb.metrics.counts import group_name
from fagtb.metrics.wording import TITLES

MOST_PROFILES = 12

# For each table, the figures drawn above it.
_DRAWN = {
    "selection": ("selection_rate", "impact_ratio"),
    "errors": ("fpr", "fnr"),
    "means": ("impact_ratio",),
    "scores": ("scoring_rate", "scoring_impact_ratio"),
}


class Mark(NamedTuple):
    at: float
    low: float
    high: float
    flagged: bool = False


class Panel(NamedTuple):
    """One figure for every group, on a scale from 0."""

    title: str
    marks: list[Mark | None]
    ticks: list[tuple[float, str]]
    threshold: float | None


class Profile(NamedTuple):
    """One group's histogram, as bar heights, and its calibration, as (score, outcome rate)."""

    name: str
    rows: float
    bars: list[float]
    points: list[tuple[float, Mark]]


def panels(report: Report, table: str, min_ratio: float) -> list[Panel]:
    groups: Sequence[Fields] = report["groups"]
    drawn = (
        _panel(figure, [group.get(figure) for group in groups], min_ratio)
        for figure in _DRAWN.get(table, ())
    )
    return [panel for panel in drawn if any(panel.marks)]


def profiles(distributions: Distributions) -> list[Profile]:
    """The largest groups, on one scale of heights."""
    scored = [group for group in distributions["groups"] if any(group["score_histogram"])]
    largest = sorted(scored, key=lambda group: -group["rows"])[:MOST_PROFILES]
    tallest = max((max(group["score_histogram"]) / group["rows"] for group in largest), default=1)
    # Halved, since the span of the scores can overflow.
    start, end = distributions["edges"][0] / 2, distributions["edges"][-1] / 2
    return [
        Profile(
            group_name(group["group"]),
            group["rows"],
            [_percent(rows / group["rows"], tallest) for rows in group["score_histogram"]],
            [
                (_percent(at["mean_score"] / 2 - start, end - start), _mark(at["outcome_rate"], 1))
                for at in group["calibration"]
            ],
        )
        for group in scored
        if group in largest
    ]


def _panel(figure: str, estimates: Sequence[Fields | None], min_ratio: float) -> Panel:
    defined = [each if each and each["value"] is not None else None for each in estimates]
    is_ratio = figure.endswith("impact_ratio")
    highest = max((each["value" if is_ratio else "high"] for each in defined if each), default=0)
    scales = (1.2, 1.6, 2, 4, 10) if is_ratio else (0.02, 0.04, 0.08, 0.2, 0.4, 0.6, 0.8, 1)
    end = next((scale for scale in scales if scale >= highest), highest)
    steps = 6 if end in (1.2, 0.6) else 4
    ticks = [end * step / steps for step in range(steps + 1)]
    return Panel(
        TITLES[figure],
        [_mark(each, end, min_ratio if is_ratio else 0) if each else None for each in defined],
        [(_percent(at, end), f"{at:.3g}" if is_ratio else f"{100 * at:.3g}%") for at in ticks],
        _percent(min_ratio, end) if is_ratio else None,
    )


def _mark(estimate: Fields, end: float, flagged_below: float = 0) -> Mark:
    at, low, high = (_percent(estimate[part], end) for part in ("value", "low", "high"))
    return Mark(at, low, high, estimate["value"] < flagged_below)


def _percent(value: float, end: float) -> float:
    return round(100 * min(value / end, 1), 2) if end else 0.0
