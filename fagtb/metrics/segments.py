"""Segments in which groups are treated unequally, although the whole may look fair."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from fagtb.errors import InputError, show
from fagtb.figures import DisparityName, GroupLabel, Segment, SegmentSearch
from fagtb.metrics.conditions import BinnedFeature, Condition
from fagtb.metrics.counts import Group, number_groups
from fagtb.metrics.disparities import with_verdict
from fagtb.metrics.intervals import ALPHA, Floats, difference_floor, ratio_floor, wilson
from fagtb.metrics.rates import estimate, rates
from fagtb.metrics.rule import Rule
from fagtb.metrics.wording import TITLES, summarise

MAX_CONDITIONS = 3
MAX_CANDIDATES = 5
MAX_SEARCHED_GROUPS = 50

_BEAM = 16
_MOST_COMPARED = 1000
_LEAST_GROUP_ROWS = 15
# In standard errors: what a candidate must show on the search rows, and what each condition
# costs, since among hundreds of conditions some always help by chance.
_LEAST_STRENGTH = 2.0
_CONDITION_COST = 0.6
_DEFAULT_RULE = Rule()

Indices = NDArray[np.intp]


class _Candidate(NamedTuple):
    """A segment and two groups in it.

    In standard errors, `strength` is how far they break the rule, and `surprise` how far their gap
    exceeds that over all rows. The search follows surprise, since the first of two conditions
    seldom breaks the rule on its own.
    """

    conditions: tuple[Condition, ...]
    lower: int
    higher: int
    strength: float
    surprise: float

    def among(self, rows: Indices) -> Indices:
        for condition in self.conditions:
            rows = rows[condition.holds(rows)]
        return rows


def find_segments(
    features: Mapping[str, Any],
    groups: Sequence[Group | None],
    columns: Sequence[str],
    decisions: Any,
    *,
    outcomes: Any = None,
    rule: Rule = _DEFAULT_RULE,
    random_state: int = 0,
) -> SegmentSearch:
    """Search half of the rows for segments that break `rule`, and confirm them on the other half.

    Each feature is an array of numbers (NaN: missing) or of text ("" or None: missing).
    Decisions and outcomes are 1, 0 or -1. Every figure returned is from the confirming half.
    Only the largest `MAX_SEARCHED_GROUPS` groups are compared.
    Where no segment breaks the rule, the chance of reporting any is about 2.5% at most.
    """
    if rule.rate == "mean_score":
        raise InputError("segments are searched by decisions, so the metric cannot be a score's")
    values = rule.row_values(len(groups), decisions, outcomes, None)
    distinct, codes = number_groups(groups, columns)
    sizes = np.bincount(codes[codes >= 0], minlength=len(distinct))
    largest = np.sort(np.argsort(-sizes, kind="stable")[:MAX_SEARCHED_GROUPS])
    codes = np.where(np.isin(codes, largest), np.searchsorted(largest, codes), -1)
    usable = np.flatnonzero((codes >= 0) & ~np.isnan(values))
    halves = np.array_split(np.random.default_rng(random_state).permutation(usable), 2)
    search_rows, confirm_rows = map(np.sort, halves)
    binned = []
    for name, column in features.items():
        if np.shape(column) != (len(groups),):
            raise InputError(f"{show(name)} must hold a value for each of {len(groups):,} rows")
        binned.append(BinnedFeature.cut(name, np.asarray(column), search_rows))

    labels = [dict(zip(columns, distinct[place], strict=True)) for place in largest]
    search = _Search(rule, binned, codes, values, labels)
    candidates = search.candidates(search_rows) if len(labels) > 1 else []
    checked = (search.confirm(candidate, confirm_rows, len(candidates)) for candidate in candidates)
    segments = [segment for segment in checked if segment]
    whole_breaks = bool(segments) and any(
        search.confirm(candidate._replace(conditions=()), confirm_rows, len(candidates))
        for candidate in candidates
    )
    return {
        "metric": cast("DisparityName", rule.metric),
        "threshold": rule.limit,
        "search_rows": len(search_rows),
        "confirmation_rows": len(confirm_rows),
        "candidates": len(candidates),
        "segments": segments,
        "summary": _summary(rule, len(segments), len(usable), whole_breaks),
    }


@dataclass(frozen=True)
class _Search:
    rule: Rule
    features: Sequence[BinnedFeature]
    codes: Indices
    values: Floats
    labels: Sequence[GroupLabel]

    def candidates(self, rows: Indices) -> list[_Candidate]:
        """A beam search that adds one condition at a time."""
        trials, hits = self._count(rows)
        overall = (hits + 1) / (trials + 2)
        beam, found = [_Candidate((), 0, 0, 0.0, 0.0)], []
        for _ in range(MAX_CONDITIONS):
            children = [child for parent in beam for child in self._refine(parent, rows, overall)]
            found += [child for child in children if child.strength >= _LEAST_STRENGTH]
            children.sort(key=lambda child: -child.surprise)
            beam = _distinct(children, rows, _BEAM, _nearly_equal)
            # The first condition was cut without knowing the second, so it is tried afresh.
            beam += [c._replace(conditions=c.conditions[1:]) for c in beam if c.conditions[1:]]
        found.sort(key=lambda child: _CONDITION_COST * len(child.conditions) - child.strength)
        best = _distinct(found, rows, MAX_CANDIDATES, _overlapping)
        simplified = [self._simplify(candidate, rows) for candidate in best]
        return _distinct(simplified, rows, MAX_CANDIDATES, _overlapping)

    def confirm(self, candidate: _Candidate, rows: Indices, candidates: int) -> Segment | None:
        """Test the one pair that the search named, at a level shared among the candidates."""
        inside, rule = candidate.among(rows), self.rule
        pair = [candidate.lower, candidate.higher]
        trials, hits = self._count(inside)[:, pair]
        if not trials.all() or not hits[1]:
            return None
        z, shares = float(ndtri(1 - ALPHA / 2 / candidates)), hits / trials
        if rule.is_ratio:
            floors = ratio_floor(hits, trials, hits[::-1], trials[::-1], z).tolist()
            value, least, most = float(shares[0] / shares[1]), floors[0], 1 / floors[1]
        else:
            low, high = wilson(hits, trials, z)
            floors = difference_floor(shares, low, shares[::-1], high[::-1]).tolist()
            value, least, most = float(shares[1] - shares[0]), floors[1], -floors[0]
        if not (most < rule.limit if rule.is_ratio else least > rule.limit):
            return None

        lowest, highest = (self.labels[place] for place in pair)
        figure = with_verdict(estimate(value, least, most), "breach", rule.limit)
        figure["lowest"], figure["highest"] = lowest, highest
        description = " and ".join(map(str, candidate.conditions))
        finding = summarise(rule.rate, rule.is_ratio, figure, (shares[0], shares[1]))
        by_group = zip(pair, trials, rates(hits, trials, trials, "").estimates(), strict=True)
        return {
            "description": description,
            "conditions": [condition.to_json() for condition in candidate.conditions],
            "rows": len(inside),
            "share": len(inside) / len(rows),
            "groups": [
                {"group": self.labels[place], "rows": int(size), "rate": rate}
                for place, size, rate in by_group
            ],
            "disparity": figure,
            "summary": f"Where {description}, {finding[0].lower()}{finding[1:]}",
        }

    def _count(self, rows: Indices) -> Floats:
        """Each group's rows, then its hits."""
        codes, size = self.codes[rows], len(self.labels)
        return np.array([np.bincount(codes, by, size) for by in (None, self.values[rows])], float)

    def _simplify(self, candidate: _Candidate, rows: Indices) -> _Candidate:
        """Drop each condition that only leaves out rows which break the rule as well."""

        def excess(among: Indices) -> float:
            trials, hits = self._count(among)[:, [candidate.lower, candidate.higher]]
            low, high = (hits + 1) / (trials + 2)
            return float(self.rule.slope * high - self.rule.slack - low)

        for condition in candidate.conditions[::-1]:
            others = tuple(other for other in candidate.conditions if other is not condition)
            wider = candidate._replace(conditions=others)
            around = wider.among(rows)
            kept = condition.holds(around)
            if others and (kept.all() or excess(around[~kept]) > excess(around[kept]) / 4):
                candidate = wider
        return candidate

    def _refine(self, parent: _Candidate, rows: Indices, overall: Floats) -> Iterator[_Candidate]:
        """The most promising further conditions on each feature that is not yet used."""
        rows, size = parent.among(rows), len(self.labels)
        codes, values = self.codes[rows], self.values[rows]
        used = {condition.feature.name for condition in parent.conditions}
        for feature in (feature for feature in self.features if feature.name not in used):
            # Bins are shifted by one, so that the running sums start from 0.
            places = (feature.bins[rows] + 1) * size + codes
            running = [
                np.bincount(places, weights, (feature.size + 1) * size).reshape(-1, size).cumsum(0)
                for weights in (None, values)
            ]
            first, last = feature.spans.T
            trials, hits = (sums[last + 1] - sums[first] for sums in running)
            lower, higher, strength, surprise = self._worst_pairs(hits, trials, overall)
            # A band has two ends to choose, so it fits noise more easily than a single cut.
            band_cost = _CONDITION_COST * ((first > 1) & (last < len(feature.edges) + 1))
            strength, surprise = strength - band_cost, surprise - band_cost
            # A gap that the whole hides is usually cancelled by one against another group.
            opposite = np.where(lower == lower[surprise.argmax()], -np.inf, surprise)
            for best in sorted({int(scores.argmax()) for scores in (strength, surprise, opposite)}):
                if strength[best] > -np.inf and trials[best].sum() < len(rows):
                    condition = Condition(feature, int(first[best]), int(last[best]))
                    found = lower[best], higher[best], strength[best], surprise[best]
                    yield _Candidate((*parent.conditions, condition), *found)

    def _worst_pairs(
        self, hits: Floats, trials: Floats, overall: Floats
    ) -> tuple[Indices, Indices, Floats, Floats]:
        """For each condition, the two groups furthest apart, with their strength and surprise."""
        shares = (hits + 1) / (trials + 2)
        errors = np.sqrt(shares * (1 - shares) / (trials + 2))
        enough, each = trials >= _LEAST_GROUP_ROWS, np.arange(len(hits))
        lower = np.where(enough, shares + 2 * errors, np.inf).argmin(axis=1)
        enough[each, lower] = False
        higher = np.where(enough, shares - 2 * errors, -np.inf).argmax(axis=1)
        low, high, slope = shares[each, lower], shares[each, higher], self.rule.slope
        low_error, high_error = errors[each, lower], errors[each, higher]
        strength = (slope * high - self.rule.slack - low) / np.hypot(low_error, slope * high_error)
        surprise = (high - low - overall[higher] + overall[lower]) / np.hypot(low_error, high_error)
        strength, surprise = np.where(enough.any(axis=1), [strength, surprise], -np.inf)
        return lower, higher, strength, surprise


def _distinct(
    ranked: Sequence[_Candidate], rows: Indices, most: int, repeats: Callable[[int, int, int], bool]
) -> list[_Candidate]:
    """The first candidates, passing over any that repeats an earlier one's rows and group."""
    kept: list[tuple[_Candidate, int]] = []
    for candidate in ranked[:_MOST_COMPARED]:
        inside = candidate.among(rows)
        if not any(
            repeats(len(better.among(inside)), len(inside), size)
            for better, size in kept
            if better.lower == candidate.lower or better.higher == candidate.higher
        ):
            kept.append((candidate, len(inside)))
        if len(kept) == most:
            break
    return [candidate for candidate, _ in kept]


def _nearly_equal(shared: int, rows: int, other_rows: int) -> bool:
    return shared > 0.9 * max(rows, other_rows)


def _overlapping(shared: int, rows: int, other_rows: int) -> bool:
    return shared > 0.25 * min(rows, other_rows)


def _summary(rule: Rule, found: int, rows: int, whole_breaks: bool) -> str:
    counted = "No segment breaks" if not found else f"{found} segments break"
    if found == 1:
        counted = "One segment breaks"
    caution = "" if found else " A small segment or a slight gap can escape the search."
    if whole_breaks:
        caution = " So do the rows as a whole, and a segment may only reflect that."
    return f"{counted} the {TITLES[rule.metric]} threshold clearly, in {rows:,} rows.{caution}"
