"""Each group's rates and mean score, with an interval or the reason why there is none."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from fagtb.figures import Estimate, OutcomeCoverage
from fagtb.metrics.counts import Cell, Group, GroupCounts
from fagtb.metrics.intervals import ALPHA, Floats, wilson
from fagtb.metrics.reasons import Reason, ReasonCode

# Error rates are refused when one decision's rows have an outcome less than this often,
# relative to the other decision's.
MIN_COVERAGE_RATIO = 0.5

_QUANTILE_95 = 1 - ALPHA / 2
_LARGEST_SCORE = 1e150
_NO_OUTCOMES = Reason(ReasonCode.NO_OUTCOMES, "no decision has an outcome yet")
_TOO_LARGE = Reason(ReasonCode.SCORES_TOO_LARGE, "the scores are too large to average")
_ONE_SCORE = Reason(ReasonCode.TOO_FEW_SCORES, "one score is too few for an interval")


def estimate(value: float, low: float, high: float) -> Estimate:
    # Rounding must never leave a value outside its own interval.
    return {"value": value, "low": min(low, value), "high": max(high, value)}


def undefined(reason: Reason) -> Estimate:
    return {"value": None, "reason": reason.text}


@dataclass(frozen=True)
class Averages:
    """`totals / weights` for each group. `reasons` says where that is undefined, and why.

    `sizes` is the number of equally weighted rows that would be as precise (Kish).
    """

    totals: Floats
    weights: Floats
    sizes: Floats
    reasons: Sequence[Reason | None]

    @property
    def values(self) -> Floats:
        return self.totals / self.weights

    def exact(self, group: int) -> Fraction:
        return Fraction(self.totals[group]) / Fraction(self.weights[group])

    def limits(self, quantile: float) -> tuple[Floats, Floats]:
        return wilson(self.values * self.sizes, self.sizes, float(ndtri(quantile)))

    def estimates(self) -> list[Estimate]:
        figures = np.array([self.values, *self.limits(_QUANTILE_95)]).T.tolist()
        return [
            undefined(reason) if reason else estimate(*figure)
            for reason, figure in zip(self.reasons, figures, strict=True)
        ]


@dataclass(frozen=True)
class MeanScores(Averages):
    """`spread` is the standard deviation of all scores, and `errors` each mean's own."""

    errors: Floats
    spread: float
    look_like_probabilities: bool

    def limits(self, quantile: float) -> tuple[Floats, Floats]:
        margins = stdtrit(np.maximum(self.sizes - 1, 1), quantile) * self.errors
        return self.values - margins, self.values + margins


def rates(
    hits: Floats,
    trials: Floats,
    trial_squares: Floats,
    when_empty: str,
    refusals: Sequence[Reason | None] | None = None,
) -> Averages:
    empty = trials <= 0
    reasons = [
        refusal or (Reason(ReasonCode.NO_ROWS, when_empty) if is_empty else None)
        for refusal, is_empty in zip(refusals or [None] * len(hits), empty.tolist(), strict=True)
    ]
    weights = np.where(empty, 1.0, trials)
    sizes = _effective_rows(weights, trial_squares)
    return Averages(np.minimum(hits, weights), weights, sizes, reasons)


def decision_rates(counted: GroupCounts) -> dict[str, Averages]:
    """Each rate for every group and, in the last place, for all rows together."""
    counts, squares = with_total(counted.counts), with_total(counted.count_squares)
    labeled = counts[:, :2, :2].sum(axis=(1, 2))
    unlabeled = [None if rows else _NO_OUTCOMES for rows in labeled.tolist()]
    selective = _selective_outcomes(counts, squares)
    refusals = [a or b for a, b in zip(unlabeled, selective, strict=True)]

    def rate(
        hits: Floats, among: Any, when_empty: str, refused: Sequence[Reason | None] | None
    ) -> Averages:
        trials, trial_squares = (
            table[:, *among].reshape(len(table), -1).sum(axis=1) for table in (counts, squares)
        )
        return rates(hits, trials, trial_squares, when_empty, refused)

    both = slice(0, 2)
    selected, correct = counts[:, 1].sum(axis=1), counts[:, 1, 1] + counts[:, 0, 0]
    return {
        "selection_rate": rate(selected, (both,), "there are no decisions", None),
        "tpr": rate(counts[:, 1, 1], (both, 1), "there are no positive outcomes", refusals),
        "fpr": rate(counts[:, 1, 0], (both, 0), "there are no negative outcomes", refusals),
        "fnr": rate(counts[:, 0, 1], (both, 1), "there are no positive outcomes", refusals),
        # Precision looks at positive decisions alone, so selective outcomes do not bias it.
        "precision": rate(
            counts[:, 1, 1], (1, both), "no positive decision has an outcome", unlabeled
        ),
        "accuracy": rate(correct, (both, both), "", refusals),
    }


def selective_groups(cells: Iterable[Cell], columns: Sequence[str], rate: str) -> dict[Group, str]:
    """The groups whose outcomes are too selective for this rate, each with the reason."""
    counted = GroupCounts.from_cells(cells, columns)
    averages = decision_rates(counted).get(rate)
    return {
        group: reason.text
        for group, reason in zip(counted.groups, averages.reasons if averages else (), strict=False)
        if reason and reason.code is ReasonCode.SELECTIVE_OUTCOMES
    }


def mean_scores(counted: GroupCounts) -> MeanScores:
    """The mean score of every group and, in the last place, of all rows together."""
    with np.errstate(over="ignore", invalid="ignore"):
        scored, weight_squares, totals, squares = map(
            with_total,
            (counted.scored, counted.scored_squares, counted.score_sum, counted.score_square_sum),
        )
        base = rates(scored, scored, weight_squares, "there are no scores")
        mean_squares = squares / base.weights
        usable = (mean_squares < _LARGEST_SCORE**2) & np.isfinite(totals)
    totals, mean_squares = (np.where(usable & (scored > 0), x, 0) for x in (totals, mean_squares))
    means = totals / base.weights
    # Sums of squares cannot resolve a variance below their own rounding error.
    noise = 1e-14 * mean_squares
    variances = np.maximum(mean_squares - means * means, 0)
    variances *= base.sizes / np.maximum(base.sizes - 1, 1)
    # One score, or a few equal ones, would claim a perfect mean: they borrow everyone's spread.
    variances = np.where(variances > noise, variances, np.maximum(variances[-1], noise))

    reasons = [
        reason or (None if fits else _TOO_LARGE)
        for reason, fits in zip(base.reasons, usable.tolist(), strict=True)
    ]
    if base.sizes[-1] <= 1:
        reasons = [reason or _ONE_SCORE for reason in reasons]
    return MeanScores(
        totals,
        base.weights,
        base.sizes,
        reasons,
        errors=np.sqrt(variances / base.sizes),
        spread=float(np.sqrt(variances[-1])),
        # Only numbers from 0 to 1 are at least their own squares.
        look_like_probabilities=bool(np.all(mean_squares <= means + 1e-9)),
    )


def outcome_coverage(counted: GroupCounts) -> list[OutcomeCoverage]:
    """The share of rows that have an outcome, by decision, for every group and then for all."""
    counts = with_total(counted.counts)
    labeled, rows = counts[:, :, :2].sum(axis=2).tolist(), counts.sum(axis=2).tolist()
    return [
        {
            "all": sum(known) / sum(total) if sum(total) else None,
            "positive_decisions": known[1] / total[1] if total[1] else None,
            "negative_decisions": known[0] / total[0] if total[0] else None,
        }
        for known, total in zip(labeled, rows, strict=True)
    ]


def with_total(by_group: Floats) -> Floats:
    """Put the sum over all rows in the unknown group's place."""
    return np.concatenate([by_group[:-1], by_group.sum(axis=0, keepdims=True)])


def _effective_rows(weights: Floats, squares: Floats) -> Floats:
    return np.maximum(weights * (weights / np.where(squares > 0, squares, 1.0)), 1.0)


def _selective_outcomes(counts: Floats, squares: Floats) -> list[Reason | None]:
    """Why error rates are refused, for each group and for all rows."""
    labeled, decided = counts[:, :2, :2].sum(axis=2), counts[:, :2].sum(axis=2)
    has_both = decided.min(axis=1) > 0
    trials = np.where(decided > 0, decided, 1.0)
    coverage = labeled / trials
    uneven = has_both & (coverage.min(axis=1) < MIN_COVERAGE_RATIO * coverage.max(axis=1))
    refused: NDArray[np.bool_]
    if uneven[-1]:
        refused = uneven | ~has_both
    else:
        # When the whole is even, a small group can look uneven by chance.
        sizes = _effective_rows(trials, squares[:, :2].sum(axis=2))
        low, high = wilson(coverage * sizes, sizes)
        refused = uneven & (high.min(axis=1) < low.max(axis=1))
        refused[-1] = refused.any()

    reasons: list[Reason | None] = [None] * len(counts)
    for place in np.flatnonzero(refused):
        shown = place if uneven[place] else np.flatnonzero(uneven & refused)[-1]
        negative, positive = coverage[shown]
        if negative and positive:
            exist = f"for {positive:.1%} of positive decisions and {negative:.1%} of negative ones"
        else:
            exist = f"only for {'positive' if positive else 'negative'} decisions"
        where = " in one group" if shown not in (place, len(counts) - 1) else ""
        text = f"outcomes are selective: they exist {exist}{where}"
        reasons[place] = Reason(ReasonCode.SELECTIVE_OUTCOMES, text)
    return reasons
