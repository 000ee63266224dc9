"""Like with like: groups compared within strata, beside a report's overall figures."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from fagtb.errors import LimitError, show_all
from fagtb.figures import (
    Conditional,
    Disparity,
    DisparityName,
    Estimate,
    Fields,
    Report,
    Stratum,
    StratumLabel,
    Verdict,
)
from fagtb.groups import StratumKey
from fagtb.metrics.counts import Cell, GroupCounts, group_key, plain_count, reading_order
from fagtb.metrics.disparities import DISPARITIES, judge_each, with_verdict
from fagtb.metrics.engine import DEFAULTS, group_averages
from fagtb.metrics.intervals import Floats, confidence_for
from fagtb.metrics.mantel_haenszel import Pooled
from fagtb.metrics.means import MeanScores
from fagtb.metrics.options import ReportOptions
from fagtb.metrics.rates import QUANTILE_95, Averages, estimate
from fagtb.metrics.reasons import ReasonCode
from fagtb.metrics.small_groups import FEW_ROWS, Comparison, without_tiny
from fagtb.metrics.wording import (
    describe_few_shared,
    describe_stratum_breaches,
    summarise,
    summarise_undefined,
)

CONDITIONAL: tuple[DisparityName, ...] = (
    "p_rule",
    "demographic_parity_difference",
    "mean_score_difference",
)
MAX_STRATA = 50_000
MOST_LISTED = 500
# For `within`, this share of each group's rows must be in strata with each other group, and the
# pair must keep this share of the weight that it would have were both spread alike.
MIN_SHARED, MIN_OVERLAP = 0.8, 0.5

_MOST_PAIRS = 20_000_000
_NOTHING_SHARED = "no stratum holds two groups; put numbers in bands, or give fewer columns"
_NO_REFERENCE = "the reference group has no rate above 0 in the strata that hold this group"


def conditional_from_cells(
    report: Report,
    strata: Mapping[StratumKey, Iterable[Cell]],
    given: Sequence[str],
    options: ReportOptions = DEFAULTS,
) -> Conditional:
    """`report` is the overall one on the same rows, and `options` are those that it was made with.

    A stratum's key has a value for each column of `given`, or None where that is missing.
    """
    check_strata(len(strata), report, given)
    parts = list(strata.values()) or [[]]
    counted = GroupCounts.from_parts(parts, report["by"], options.regression)
    return conditional(report, counted, list(strata), given, options)


def check_strata(count: int, report: Report, given: Sequence[str]) -> None:
    groups = sum(not group["excluded"] for group in report["groups"])
    if count > MAX_STRATA or count * groups**2 > _MOST_PAIRS:
        raise LimitError(
            f"{show_all(given)} form {count:,} strata, too many for {groups:,} groups; "
            "put numbers in bands, or give fewer columns"
        )


def conditional(
    report: Report,
    counted: GroupCounts,
    keys: Sequence[StratumKey],
    given: Sequence[str],
    options: ReportOptions,
) -> Conditional:
    """`counted` has a part for each key."""
    if options.blank_as_negative:
        counted = counted.with_blanks_negative()
    strata = _Strata(report, counted, keys, given, options)
    rows, held = strata.rows.sum(axis=1), np.count_nonzero(strata.rows, axis=1)
    largest = np.argsort(-rows, kind="stable")
    alone, shown = largest[held[largest] == 1], largest[held[largest] > 0][:MOST_LISTED].tolist()
    shown.sort(key=lambda at: [(key is None, reading_order(key or "")) for key in keys[at]])
    listed = strata.describe(shown)
    result: dict[str, object] = {
        "given": list(given),
        **{str(name): strata.judge(name, listed) for name in CONDITIONAL},
        "groups": [
            {"group": label, "impact_ratio": ratio}
            for label, ratio in zip(strata.groups, strata.impact_ratios(), strict=True)
        ],
        "strata": listed,
        "strata_count": int(np.count_nonzero(held)),
        "single_group": {
            "count": len(alone),
            "rows": plain_count(rows[alone].sum()),
            "strata": [strata.label(at) for at in alone[:MOST_LISTED].tolist()],
        },
        "compared_share": float(rows[held > 1].sum() / (rows.sum() or 1)),
    }
    return cast("Conditional", result)


class _Strata:
    """The groups that the report compares, by stratum."""

    def __init__(
        self,
        report: Report,
        counted: GroupCounts,
        keys: Sequence[StratumKey],
        given: Sequence[str],
        options: ReportOptions,
    ) -> None:
        self._report, self._counted, self._keys, self._given = report, counted, keys, given
        self.groups = [group["group"] for group in report["groups"] if not group["excluded"]]
        places = {group_key(label.values()): at for at, label in enumerate(self.groups)}
        columns = np.array([*(places.get(group_key(group), -1) for group in counted.groups), -1])
        self._columns = columns[counted.members]
        # A gap between mean scores has the overall limit, and not one from a stratum's spread.
        limit = report["metrics"]["mean_score_difference"]["threshold"]
        self._options = replace(options, max_score_gap=limit)
        self._averages = group_averages(counted, self._options, None, ())
        self.rows = self._table(counted.counts.sum(axis=(1, 2)))

    def label(self, stratum: int) -> StratumLabel:
        return dict(zip(self._given, self._keys[stratum], strict=True))

    def describe(self, strata: Sequence[int]) -> list[Stratum]:
        counted, labels = self._counted, self._counted.labels()
        comparisons = []
        for part in map(counted.parts.__getitem__, strata):
            compared = [at for at in part if self._columns[at] >= 0]
            comparisons.append(Comparison(range(part.stop - len(compared), part.stop), compared))
        together = max(sum(len(each.compared) > 1 for each in comparisons), 1)
        judged = {
            name: judge_each(
                metric,
                self._averages[metric.rate],
                comparisons,
                labels,
                self._options,
                sets=together,
            )
            for name, metric in DISPARITIES.items()
            if name in CONDITIONAL
        }
        rates, means = (
            self._averages[name].estimates() for name in ("selection_rate", "mean_score")
        )
        return [
            cast(
                "Stratum",
                {
                    "stratum": self.label(stratum),
                    "rows": plain_count(self.rows[stratum].sum()),
                    "groups": [
                        {
                            "group": labels[at],
                            "rows": plain_count(counted.counts[at].sum()),
                            "selected": plain_count(counted.counts[at, 1].sum()),
                            "selection_rate": rates[at],
                            "mean_score": means[at],
                        }
                        for at in comparisons[number].compared
                    ],
                    **{name: each[number] for name, each in judged.items()},
                },
            )
            for number, stratum in enumerate(strata)
        ]

    def judge(self, name: DisparityName, listed: Sequence[Fields]) -> Disparity:
        (rate, is_ratio), overall = DISPARITIES[name], self._report["metrics"][name]
        threshold, averages = overall["threshold"], self._averages[rate]
        floors: Callable[[float], Floats]
        if isinstance(averages, MeanScores):
            pooled = self._pool(averages)
            floors = partial(pooled.mean_floors, self._table(averages.errors))
        else:
            pooled = self._selection
            floors = pooled.ratio_floors if is_ratio else pooled.difference_floors
        values, others = pooled.values, ~np.eye(len(self.groups), dtype=bool)
        shared = others & (pooled.weights > 0)
        pairs = shared & (values + values.T > 0) if is_ratio else shared
        if not pairs.any():
            why = "nobody is selected in the strata that hold two groups"
            reason = overall.get("reason") or (why if shared.any() else _NOTHING_SHARED)
            metric = with_verdict({"value": None, "reason": reason}, "undefined", threshold)
            metric["summary"] = summarise_undefined(rate, is_ratio, reason)
            return metric

        with np.errstate(all="ignore"):
            figures = values / values.T if is_ratio else values - values.T
        first, last = divmod(int(np.where(pairs, figures, np.inf).argmin()), len(values))
        bounds = floors(confidence_for(len(values)))
        least, clear = float(bounds[pairs].min()), np.where(pairs, bounds, -np.inf)
        # As overall, small groups must not hide a breach between the larger ones.
        larger = without_tiny(range(len(values)), pooled.sizes.sum(axis=0).tolist(), FEW_ROWS)
        if 2 <= len(larger) < len(values):
            among = np.zeros_like(pairs)
            among[np.ix_(larger, larger)] = True
            clear = np.where(pairs & among, floors(confidence_for(len(larger))), clear)
        most, value = float(clear.max()), abs(float(figures[first, last]))
        if is_ratio:
            low, high = least, 1 / max(most, 1.0)
            met, breach, within = value >= threshold - 1e-12, high < threshold, low >= threshold
        else:
            low, high = max(most, 0.0), 0.0 - least
            met, breach, within = (
                value <= threshold * (1 + 1e-12),
                low > threshold,
                high <= threshold,
            )
            high = high if isinstance(averages, MeanScores) else min(high, 1.0)

        doubt = self._why_few(pooled, others)
        if breaches := [each["stratum"] for each in listed if each[name]["verdict"] == "breach"]:
            doubt = doubt or describe_stratum_breaches(breaches)
        aside = self._report["set_aside"]["count"] if "set_aside" in self._report else 0
        within = within and not doubt and not aside and bool(pairs[others].all())
        verdict: Verdict = "breach" if breach else "within" if within else "inconclusive"
        metric = with_verdict(estimate(value, low, high), verdict, threshold)
        metric["met"], metric["lowest"], metric["highest"] = (
            met,
            self.groups[first],
            self.groups[last],
        )
        metric["left_out"] = [self.groups[at] for at in np.flatnonzero(~pairs.any(axis=1))]
        if breach:
            higher, lower = divmod(int(clear.argmax()), len(values))
            metric["clearest_pair"] = [self.groups[lower], self.groups[higher]]
        ends = float(values[first, last]), float(values[last, first])
        summary = summarise(rate, is_ratio, metric, ends, aside, self._given, doubt)
        if alone := self.rows[np.count_nonzero(self.rows, axis=1) == 1].sum():
            summary += f" {alone:,.0f} rows are in strata of one group, and are not compared."
        metric["summary"] = summary
        return metric

    def impact_ratios(self) -> list[Estimate]:
        pooled, reference = self._selection, self._report["reference"]
        if reference not in self.groups or not pooled.rows.any():
            why = self._report["metrics"]["p_rule"].get("reason") or _NO_REFERENCE
            return [{"value": None, "reason": why} for _ in self.groups]
        base, floors = self.groups.index(reference), pooled.ratio_floors(QUANTILE_95)
        ratios: list[Estimate] = []
        for at in range(len(self.groups)):
            if at == base:
                ratios.append(estimate(1.0, 1.0, 1.0))
            elif pooled.values[base, at] > 0 and floors[base, at] > 0:
                value = pooled.values.item(at, base) / pooled.values.item(base, at)
                ratios.append(estimate(value, floors.item(at, base), 1 / floors.item(base, at)))
            else:
                ratios.append({"value": None, "reason": _NO_REFERENCE})
        return ratios

    @cached_property
    def _selection(self) -> Pooled:
        return self._pool(self._averages["selection_rate"])

    def _pool(self, averages: Averages) -> Pooled:
        # A score that is alone in its stratum has no interval, but is still one of its group's.
        present = self._counted.scores.weights > 0
        if not isinstance(averages, MeanScores):
            present = np.array([not reason for reason in averages.reasons])
        elif any(why and why.code is ReasonCode.SCORES_TOO_LARGE for why in averages.reasons):
            present = np.zeros_like(present)
        amounts = averages.totals, averages.weights, averages.sizes
        return Pooled(*(self._table(each * present) for each in amounts))

    def _table(self, entries: Floats) -> Floats:
        table, kept = np.zeros((len(self._keys), len(self.groups))), self._columns >= 0
        is_last = self._counted.members < 0
        table[(is_last.cumsum() - is_last)[kept], self._columns[kept]] = entries[kept]
        return table

    def _why_few(self, pooled: Pooled, others: Floats) -> str | None:
        for shares, least in ((pooled.shares, MIN_SHARED), (pooled.overlaps, MIN_OVERLAP)):
            one, other = divmod(int(np.where(others, shares, np.inf).argmin()), len(shares))
            if shares[one, other] < least - 1e-9:
                share = shares.item(one, other) if shares is pooled.shares else None
                return describe_few_shared(self.groups[one], self.groups[other], share)
        return None
