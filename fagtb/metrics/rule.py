"""A fairness rule over single rows, as monitors and the search for segments test it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fagtb.errors import InputError, show, show_all
from fagtb.metrics.disparities import DISPARITIES, REGRESSION_DISPARITIES, Metric
from fagtb.metrics.intervals import Floats
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.wording import describe_limit

# Values are capped here, so that their squares can be summed.
LARGEST_VALUE = 1e50

# The outcome that a row needs to count towards a rate (None: any), and the decision counted.
_COUNTED = {"selection_rate": (None, 1), "tpr": (1, 1), "fpr": (0, 1), "fnr": (1, 0)}
_METRICS: dict[str, Metric] = dict([*DISPARITIES.items(), *REGRESSION_DISPARITIES.items()])


@dataclass(frozen=True)
class Rule:
    """For every two groups, one's rate is at least `slope` times the other's, less `slack`.

    `threshold` is the least ratio or the largest gap; by default, that of a report.
    `score_range` holds every score, and matters only for `mean_score_difference`; None is no range.
    `lower_is_better` changes only which group a summary names first.
    """

    metric: str = "p_rule"
    threshold: float | None = None
    score_range: tuple[float, float] | None = (0.0, 1.0)
    lower_is_better: bool = False

    def __post_init__(self) -> None:
        if self.metric not in _METRICS:
            raise InputError(f"metric {show(self.metric)} is not one of {show_all(_METRICS, 16)}")
        if self.score_range and not 0 < self.score_range[1] - self.score_range[0] < math.inf:
            raise InputError(f"score_range must be finite and rising, got {self.score_range}")
        if self.is_ratio and not 0 < self.limit <= 1:
            raise InputError(f"a ratio's threshold must be above 0 and at most 1, got {self.limit}")
        most = self._span if self.is_bounded else LARGEST_VALUE
        if not self.is_ratio and not 0 <= self.limit < most:
            raise InputError(
                f"a gap's threshold must be at least 0 and under {most:g}, got {self.limit}"
            )

    @property
    def rate(self) -> str:
        return "mean_score" if self.is_standardized else _METRICS[self.metric].rate

    @property
    def is_ratio(self) -> bool:
        return _METRICS[self.metric].is_ratio

    @property
    def is_standardized(self) -> bool:
        """Whether `slack` is in standard deviations of the rows."""
        return self.metric == "standardized_mean_difference"

    @property
    def is_bounded(self) -> bool:
        """Whether `row_values` lie from 0 to 1."""
        return self.rate in _COUNTED or self.bounds is not None

    @property
    def is_error_rate(self) -> bool:
        return self.rate in _COUNTED and _COUNTED[self.rate][0] is not None

    @property
    def needs_outcomes(self) -> bool:
        return self.is_error_rate or self.rate == "mean_error"

    @property
    def limit(self) -> float:
        if self.threshold is not None:
            return self.threshold
        if self.is_ratio:
            return ReportOptions.min_ratio
        if self.is_standardized:
            return 2 * ReportOptions.max_gap
        if not self.is_bounded:
            raise InputError(
                f"threshold: give the largest gap for {show(self.metric)}, in the score's own units"
            )
        return ReportOptions.max_gap * self._span

    @property
    def described_limit(self) -> str:
        return describe_limit(_METRICS[self.metric].rate, self.is_ratio, self.limit)

    @property
    def report_options(self) -> ReportOptions:
        """With which a report judges this rule's metric as the rule does."""
        limit = self.limit
        return ReportOptions(min(limit, 1), limit, max_score_gap=limit, max_standardized_gap=limit)

    @property
    def slope(self) -> float:
        return self.limit if self.is_ratio else 1.0

    @property
    def slack(self) -> float:
        return 0.0 if self.is_ratio else self.limit / self._span

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The scores' range, where the rule relies on one."""
        return self.score_range if self.metric == "mean_score_difference" else None

    @property
    def _span(self) -> float:
        return self.bounds[1] - self.bounds[0] if self.bounds else 1.0

    def row_values(self, size: int, decisions: Any, outcomes: Any, scores: Any) -> Floats:
        """What each row adds to its group's rate; NaN where it does not count."""
        if self.rate in _COUNTED:
            needed, counted = _COUNTED[self.rate]
            decided = per_row(decisions, "decisions", size)
            counts = decided >= 0
            if needed is not None:
                counts &= per_row(outcomes, "outcomes", size) == needed
            return np.where(counts, decided == counted, np.nan)
        numbers = per_row(scores, "scores", size)
        if self.bounds is None:
            numbers = numbers.clip(-LARGEST_VALUE, LARGEST_VALUE)
            if self.needs_outcomes:
                numbers -= per_row(outcomes, "outcomes", size).clip(-LARGEST_VALUE, LARGEST_VALUE)
            return numbers
        lowest, highest = self.bounds
        outside = numbers[(numbers < lowest) | (numbers > highest)]
        if len(outside):
            raise InputError(
                f"the score {show(outside[0])} is outside score_range {lowest:g} to {highest:g}"
            )
        return (numbers - lowest) / self._span

    def in_own_units(self, mean: float) -> float:
        """A mean of `row_values` as a rate or a score."""
        return self.bounds[0] + self._span * mean if self.bounds else mean


def per_row(values: Any, name: str, size: int) -> Floats:
    numbers = np.asarray(values, dtype=np.float64)
    if numbers.shape != (size,):
        raise InputError(f"{name} must hold one number for each of the {size:,} rows")
    return numbers
