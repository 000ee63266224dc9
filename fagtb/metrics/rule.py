"""A fairness rule over single rows, as monitors and the search for segments test it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fagtb.errors import InputError, show
from fagtb.figures import DisparityName
from fagtb.metrics.disparities import DISPARITIES, disparity_name
from fagtb.metrics.intervals import Floats
from fagtb.metrics.options import ReportOptions

# The outcome that a row needs to count towards a rate (None: any), and the decision counted.
_COUNTED = {"selection_rate": (None, 1), "tpr": (1, 1), "fpr": (0, 1), "fnr": (1, 0)}


@dataclass(frozen=True)
class Rule:
    """For every two groups, one's rate is at least `slope` times the other's, less `slack`.

    `threshold` is the least ratio or the largest gap; by default, that of a report.
    `score_range` holds every score, and matters only for `mean_score_difference`.
    """

    metric: DisparityName = "p_rule"
    threshold: float | None = None
    score_range: tuple[float, float] = (0.0, 1.0)

    def __post_init__(self) -> None:
        disparity_name(self.metric)
        if not 0 < self.score_range[1] - self.score_range[0] < math.inf:
            raise InputError(f"score_range must be finite and rising, got {self.score_range}")
        if self.is_ratio and not 0 < self.limit <= 1:
            raise InputError(f"a ratio's threshold must be above 0 and at most 1, got {self.limit}")
        if not self.is_ratio and not 0 <= self.limit < self._span:
            raise InputError(
                f"a gap's threshold must be at least 0 and under {self._span:g}, got {self.limit}"
            )

    @property
    def rate(self) -> str:
        return DISPARITIES[self.metric].rate

    @property
    def is_ratio(self) -> bool:
        return DISPARITIES[self.metric].is_ratio

    @property
    def needs_outcomes(self) -> bool:
        return self.rate in _COUNTED and _COUNTED[self.rate][0] is not None

    @property
    def limit(self) -> float:
        if self.threshold is not None:
            return self.threshold
        return ReportOptions.min_ratio if self.is_ratio else ReportOptions.max_gap * self._span

    @property
    def slope(self) -> float:
        return self.limit if self.is_ratio else 1.0

    @property
    def slack(self) -> float:
        return 0.0 if self.is_ratio else self.limit / self._span

    @property
    def _span(self) -> float:
        return self.score_range[1] - self.score_range[0] if self.rate == "mean_score" else 1.0

    def row_values(self, size: int, decisions: Any, outcomes: Any, scores: Any) -> Floats:
        """What each row adds to its group's rate, from 0 to 1; NaN where it does not count."""
        if self.rate == "mean_score":
            lowest, highest = self.score_range
            numbers = per_row(scores, "scores", size)
            outside = numbers[(numbers < lowest) | (numbers > highest)]
            if len(outside):
                raise InputError(
                    f"the score {show(outside[0])} is outside score_range {lowest:g} to {highest:g}"
                )
            return (numbers - lowest) / self._span
        needed, counted = _COUNTED[self.rate]
        decided = per_row(decisions, "decisions", size)
        counts = decided >= 0
        if needed is not None:
            counts &= per_row(outcomes, "outcomes", size) == needed
        return np.where(counts, decided == counted, np.nan)


def per_row(values: Any, name: str, size: int) -> Floats:
    numbers = np.asarray(values, dtype=np.float64)
    if numbers.shape != (size,):
        raise InputError(f"{name} must hold one number for each of the {size:,} rows")
    return numbers
