"""Each group's rates, with an interval or the reason why there is none."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from fagtb.figures import Estimate, OutcomeCoverage
from fagtb.metrics.counts import Cell, Group, GroupCounts, sum_cells
from fagtb.metrics.intervals import (
    ALPHA,
    Floats,
    difference_floor,
    quotient_floor,
    ratio_floor,
    wilson,
)
from fagtb.metrics.reasons import Reason, ReasonCode

Places = NDArray[np.intp]

# Error rates are refused when one decision's rows have an outcome less than this often,
# relative to the other decision's.
MIN_COVERAGE_RATIO = 0.5
QUANTILE_95 = 1 - ALPHA / 2
# For each rate, the decisions and outcomes that it counts, and those that it is a share of.
RATE_CELLS = {
    "selection_rate": (np.s_[1], np.s_[:2]),
    "tpr": (np.s_[1, 1], np.s_[:2, 1]),
    "fpr": (np.s_[1, 0], np.s_[:2, 0]),
    "fnr": (np.s_[0, 1], np.s_[:2, 1]),
    "precision": (np.s_[1, 1], np.s_[1, :2]),
    "accuracy": (np.s_[[0, 1], [0, 1]], np.s_[:2, :2]),
}

# Chance alone moves the linearised variance this far from Kish's.
_KISH_TOLERANCE = 1.1
_NO_OUTCOMES = Reason(ReasonCode.NO_OUTCOMES, "no decision has an outcome yet")


def estimate(value: float, low: float, high: float) -> Estimate:
    # Rounding must never leave a value outside its own interval.
    low, high = value if value < low else low, value if value > high else high
    return {"value": value, "low": low, "high": high}


def undefined(reason: Reason) -> Estimate:
    return {"value": None, "reason": reason.text}


@dataclass(frozen=True)
class Averages:
    """`totals / weights` for each group. `reasons` says where that is undefined, and why.

    `sizes` is the number of equally weighted rows that would be as precise. `correlations` are
    between the groups' errors, where they are estimated from the same rows.
    """

    totals: Floats
    weights: Floats
    sizes: Floats
    reasons: Sequence[Reason | None]
    correlations: Floats | None = field(default=None, kw_only=True)

    @cached_property
    def values(self) -> Floats:
        return self.totals / self.weights

    def exact(self, group: int) -> tuple[int, int]:
        """The value as a numerator and a denominator, free of rounding."""
        total, total_unit = self.totals.item(group).as_integer_ratio()
        weight, weight_unit = self.weights.item(group).as_integer_ratio()
        return total * weight_unit, weight * total_unit

    def limits(self, quantile: float, places: Any = slice(None)) -> tuple[Floats, Floats]:
        sizes = self.sizes[places]
        return wilson(self.values[places] * sizes, sizes, float(ndtri(quantile)))

    def bounds(self) -> tuple[Any, Any] | None:
        """Where the values can lie. None for counted rates, whose limits keep to that anyway."""
        return None

    def pair_floor(
        self, is_ratio: bool, quantile: float, members: Places
    ) -> Callable[[Places, Places], Floats]:
        """The lower limit of one member's value over, or less, another's."""
        values, sizes, linked = self.values[members], self.sizes[members], self.correlations
        if is_ratio and self.bounds() is None:
            hits, z = values * sizes, float(ndtri(quantile))
            return lambda a, b: ratio_floor(hits[a], sizes[a], hits[b], sizes[b], z)
        low, high = self.limits(quantile, members)
        floor = quotient_floor if is_ratio else difference_floor

        def between(a: Places, b: Places) -> Floats:
            correlation = None if linked is None else linked[members[a], members[b]]
            return floor(values[a], low[a], values[b], high[b], correlation)

        return between

    def estimates(self) -> list[Estimate]:
        lows, highs = self.limits(QUANTILE_95)
        if bounds := self.bounds():
            lows, highs = np.maximum(lows, bounds[0]), np.minimum(highs, bounds[1])
        figures = self.values, np.minimum(lows, self.values), np.maximum(highs, self.values)
        return [
            undefined(reason) if reason else {"value": value, "low": low, "high": high}
            for reason, value, low, high in zip(
                self.reasons, *(figure.tolist() for figure in figures), strict=True
            )
        ]


def rates(
    hits: Floats,
    trials: Floats,
    trial_squares: Floats,
    when_empty: str,
    refusals: Sequence[Reason | None] | None = None,
    hit_squares: Floats | None = None,
) -> Averages:
    """The `*_squares` sum squared weights. `hit_squares` shows if hits are the heavier rows."""
    empty, no_rows = trials <= 0, Reason(ReasonCode.NO_ROWS, when_empty)
    reasons = [
        refusal or (no_rows if is_empty else None)
        for refusal, is_empty in zip(refusals or [None] * len(hits), empty.tolist(), strict=True)
    ]
    weights = np.where(empty, 1.0, trials)
    hits = np.minimum(hits, weights)
    if hit_squares is not None:
        both = (hits > 0) & (hits < weights)
        odds = np.where(both, hits, 1.0) / np.where(both, weights - hits, 1.0)
        linearised = hit_squares / odds + (trial_squares - hit_squares) * odds
        trial_squares = design_squares(trial_squares, linearised)
    return Averages(hits, weights, effective_rows(weights, trial_squares), reasons)


def effective_rows(weights: Floats, squares: Floats) -> Floats:
    """Kish's, from the sums of the weights and of their squares."""
    return np.maximum(weights * (weights / np.where(squares > 0, squares, 1.0)), 1.0)


def design_squares(squares: Floats, linearised: Floats) -> Floats:
    """Kish assumes that weights are unrelated to what is averaged. Where the heavy rows are the
    unusual ones, the linearised variance is larger, and counts instead (Korn and Graubard)."""
    return np.where(linearised > _KISH_TOLERANCE * squares, linearised, squares)


def decision_rates(
    counted: GroupCounts, withheld: Sequence[Reason | None] | None = None
) -> dict[str, Averages]:
    """Each rate for every group and, in each part's last place, for all its rows together.

    `withheld` says for each of those places why its outcomes cannot be used at all.
    """
    counts, squares = map(counted.with_totals, (counted.counts, counted.count_squares))
    labeled = counts[:, :2, :2].sum(axis=(1, 2)).tolist()
    unusable = [
        why if rows else _NO_OUTCOMES
        for rows, why in zip(labeled, withheld or [None] * len(labeled), strict=True)
    ]
    selective = _selective_outcomes(counted, counts, squares)
    refusals = [a or b for a, b in zip(unusable, selective, strict=True)]

    def rate(name: str, when_empty: str, refused: Sequence[Reason | None] | None) -> Averages:
        hit, hit_squares, trials, trial_squares = (
            sum_cells(table, cells) for cells in RATE_CELLS[name] for table in (counts, squares)
        )
        return rates(hit, trials, trial_squares, when_empty, refused, hit_squares)

    why_not: dict[str, tuple[str, Sequence[Reason | None] | None]] = {
        "selection_rate": ("there are no decisions", None),
        "tpr": ("there are no positive outcomes", refusals),
        "fpr": ("there are no negative outcomes", refusals),
        "fnr": ("there are no positive outcomes", refusals),
        # Precision looks at positive decisions alone, so selective outcomes do not bias it.
        "precision": ("no positive decision has an outcome", unusable),
        "accuracy": ("there are no decisions", refusals),
    }
    return {name: rate(name, *why) for name, why in why_not.items()}


def selective_groups(cells: Iterable[Cell], columns: Sequence[str], rate: str) -> dict[Group, str]:
    """The groups whose outcomes are too selective for this rate, each with the reason."""
    counted = GroupCounts.from_cells(cells, columns)
    averages = decision_rates(counted).get(rate)
    return {
        group: reason.text
        for group, reason in zip(counted.groups, averages.reasons if averages else (), strict=False)
        if reason and reason.code is ReasonCode.SELECTIVE_OUTCOMES
    }


def outcome_coverage(counted: GroupCounts) -> list[OutcomeCoverage]:
    """The share of rows that have an outcome, by decision, for every group and then for all."""
    counts = counted.with_totals(counted.counts)
    labeled, rows = counts[:, :, :2].sum(axis=2), counts.sum(axis=2)
    known, total = (np.array([by.sum(axis=1), by[:, 1], by[:, 0]]) for by in (labeled, rows))
    shares = np.divide(known, total, out=np.zeros_like(known), where=total > 0).astype(object)
    shares[total <= 0] = None
    return [
        {"all": share, "positive_decisions": positive, "negative_decisions": negative}
        for share, positive, negative in zip(*shares.tolist(), strict=True)
    ]


def _selective_outcomes(
    counted: GroupCounts, counts: Floats, squares: Floats
) -> list[Reason | None]:
    """Why error rates are refused, for each group and for all rows."""
    labeled, decided = counts[:, :2, :2].sum(axis=2), counts[:, :2].sum(axis=2)
    has_both, is_whole = decided.min(axis=1) > 0, counted.members < 0
    trials = np.where(decided > 0, decided, 1.0)
    coverage = labeled / trials
    uneven = has_both & (coverage.min(axis=1) < MIN_COVERAGE_RATIO * coverage.max(axis=1))
    # When the whole is even, a small group can look uneven by chance.
    sizes = effective_rows(trials, squares[:, :2].sum(axis=2))
    low, high = wilson(coverage * sizes, sizes)
    refused = np.where(
        counted.over_part(uneven & is_whole, np.maximum),
        uneven | ~has_both,
        uneven & (high.min(axis=1) < low.max(axis=1)),
    )
    refused |= is_whole & counted.over_part(refused, np.maximum)
    examples = counted.over_part(np.arange(len(counts)) * (uneven & refused), np.maximum)

    reasons: list[Reason | None] = [None] * len(counts)
    for place in np.flatnonzero(refused).tolist():
        shown = place if uneven[place] else examples[place]
        negative, positive = coverage[shown].tolist()
        if negative and positive:
            exist = f"for {positive:.1%} of positive decisions and {negative:.1%} of negative ones"
        else:
            exist = f"only for {'positive' if positive else 'negative'} decisions"
        where = "" if shown == place or is_whole[shown] else " in one group"
        text = f"outcomes are selective: they exist {exist}{where}"
        reasons[place] = Reason(ReasonCode.SELECTIVE_OUTCOMES, text)
    return reasons
