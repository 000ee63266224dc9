"""A test of a fairness rule that may be looked at after every row, for ever."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import LimitError, show_all
from fagtb.figures import Breach
from fagtb.metrics import betting, weighted_betting
from fagtb.metrics.counts import Group, group_key, group_name
from fagtb.metrics.intervals import ALPHA, Floats
from fagtb.metrics.rule import Rule, per_row
from fagtb.metrics.wording import TITLES

BLOCK_ROWS = 100
# The state holds five numbers for each ordered pair of groups.
MAX_MONITORED_GROUPS = 200

_LONGEST_WAIT = 5_000
# What is left of one row in the fading counts, some 6,000 rows later.
_FADED_ROWS = 0.05
_LOG_GOAL = math.log(1 / ALPHA)
_MOST_BLOCKS_AT_ONCE = 256
_BETS_AT_ONCE = 50_000


class Transition(NamedTuple):
    """The test began to fire, or resolved, when it had used this many rows.

    `summary` and `breaches` are the test's own at that moment. Where rows have times, `time` is
    the last one used, and `since` that of the transition before.
    """

    firing: bool
    rows: int
    summary: str
    breaches: list[Breach]
    time: float | None = None
    since: float | None = None


class SequentialTest:
    """Fires when some pair of groups breaks the rule, and resolves when none does any longer.

    While the rule holds, the chance that it ever fires is at most 5%. While a pair that made it
    fire still breaks the rule, the chance that it ever resolves is at most 5%. `weighted_betting`
    says what that rests on where values have no range.
    """

    _ARRAYS: tuple[str, ...] = (
        *("waiting_codes", "waiting_values", "recent", "history", "in_breach", "age", "wealth"),
    )

    def __init__(
        self, rule: Rule, columns: Sequence[str], state: Mapping[str, Any] | None = None
    ) -> None:
        """`state` is an earlier `to_json()` of a test with the same rule and columns."""
        saved = state or {}
        self.rule, self.columns = rule, tuple(columns)
        self.rows: int = saved.get("rows", 0)
        self._groups: list[Group] = [tuple(group) for group in saved.get("groups", ())]
        size = len(self._groups)

        def restore(name: str, dtype: type, *shape: int) -> NDArray[Any]:
            return np.array(saved.get(name, ()), dtype=dtype).reshape(shape or -1)

        self._waiting_codes = restore("waiting_codes", np.intp)
        self._waiting_values = restore("waiting_values", float, -1, 1 + (rule.rate == "mean_error"))
        self._recent = restore("recent", float, 2, size)
        self._history = restore("history", float, -1, 6)
        # For each ordered pair: whether it is in breach, for how many blocks that has stood, and
        # the wealth of the bets that would overturn it.
        self._in_breach = restore("in_breach", bool, size, size)
        self._age = restore("age", np.int64, size, size)
        self._wealth = restore("wealth", float, size, size, len(betting.EFFECTS))
        # The test's age when it last let go of a group, in case that was its only one.
        self._least_age: int = saved.get("least_age", 0)
        self._changed_at: float | None = saved.get("changed_at")

    def to_json(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "least_age": self._least_age,
            "changed_at": self._changed_at,
            "groups": [list(group) for group in self._groups],
            **{name: getattr(self, f"_{name}").ravel().tolist() for name in self._ARRAYS},
        }

    @property
    def status(self) -> Literal["no_data", "ok", "firing"]:
        if self._in_breach.any():
            return "firing"
        return "no_data" if self._why_no_data() else "ok"

    def _why_no_data(self) -> str | None:
        if np.count_nonzero(self._recent[0]) < 2:
            title = TITLES[self.rule.rate]
            return f"The test starts once {BLOCK_ROWS} rows from two or more groups have a {title}."
        if np.count_nonzero(self._recent[0] > _FADED_ROWS) < 2:
            return "The test cannot judge, since its latest rows are all of one group."
        reason = weighted_betting.why_no_bets(self.rule, self._history)
        return reason and f"The test cannot judge, since {reason}."

    @property
    def breaches(self) -> list[Breach]:
        """The pairs in breach, each as the lower rate's group and the higher's; largest first."""
        labels = [dict(zip(self.columns, group, strict=True)) for group in self._groups]
        pairs = np.argwhere(self._in_breach)
        pairs = pairs[np.argsort((1 / (1 + self._recent[0][pairs])).sum(axis=1), kind="stable")]
        return [{"lower": labels[a], "higher": labels[b]} for a, b in pairs]

    @property
    def groups(self) -> list[Group]:
        return list(self._groups)

    @property
    def groups_in_breach(self) -> list[Group]:
        return [self._groups[place] for place in np.unique(np.argwhere(self._in_breach))]

    def recent_rows(self, pair: Breach) -> float:
        """The rows of the pair's rarer group, among about the last 2,000."""
        rows = dict(zip(map(group_key, self._groups), self._recent[0].tolist(), strict=True))
        labels = pair["lower"], pair["higher"]
        return float(min(rows.get(group_key(label.values()), 0) for label in labels))

    def keep(self, groups: Collection[Group]) -> None:
        """Forget every other group. Its bets are lost, which can never cause a false alarm."""
        keys = set(map(group_key, groups))
        is_kept = np.array([group_key(group) in keys for group in self._groups], dtype=bool)
        if is_kept.all():
            return
        places, stays = np.flatnonzero(is_kept), is_kept[self._waiting_codes]
        pairs = np.ix_(places, places)
        self._least_age = int(self._age.max(initial=self._least_age))
        self._groups = [self._groups[place] for place in places]
        self._waiting_codes = places.searchsorted(self._waiting_codes[stays])
        self._waiting_values = self._waiting_values[stays]
        self._recent = self._recent[:, places]
        self._in_breach = self._in_breach[pairs]
        self._age = self._age[pairs]
        self._wealth = self._wealth[pairs]

    @property
    def summary(self) -> str:
        title = TITLES[self.rule.rate]
        limit = self.rule.described_limit
        measure = "ratio below" if self.rule.is_ratio else "gap beyond"
        if self.status != "firing":
            return self._why_no_data() or (
                f"After {self.rows:,} rows, no two groups' {title}s show a {measure} {limit}."
            )
        first, *others = self.breaches
        way, one, other = "lower", group_name(first["lower"]), group_name(first["higher"])
        if self.rule.lower_is_better:
            way, one, other = "higher", other, one
        return f"The {title} is {way} for {one} than for {other}, with a {measure} {limit}." + (
            f" In all, {len(others) + 1} pairs of groups are in breach." if others else ""
        )

    def observe(
        self,
        groups: Sequence[Group | None],
        decisions: Any = None,
        *,
        outcomes: Any = None,
        scores: Any = None,
        times: Any = None,
    ) -> list[Transition]:
        """Take the next rows, oldest first, each row once. Decisions and outcomes are 1, 0 or -1.

        For `mean_error_difference`, outcomes are numbers or NaN.
        Rows that the metric does not count, and rows of unknown group, are passed over.
        Neighbours with equal `times` are taken in no order, so a file sorted by group or by
        decision does no harm.
        """
        values = self._measure(len(groups), decisions, outcomes, scores)
        moments = np.arange(len(groups)) if times is None else per_row(times, "times", len(groups))
        codes = self._number(groups)
        kept = (codes >= 0) & ~np.isnan(values[:, 0])
        moment_ends = np.flatnonzero(np.diff(moments[kept], append=np.nan) != 0) + 1
        moment_times = moments[kept][moment_ends - 1]
        moment_ends += len(self._waiting_codes)
        codes = np.concatenate([self._waiting_codes, codes[kept]])
        values = np.concatenate([self._waiting_values, values[kept]])

        edges = [0]
        for start, end in _stretches(codes, moment_ends):
            blocks = (end - start) // BLOCK_ROWS
            if blocks > 1:
                order = np.random.default_rng(self.rows + start).permutation(end - start) + start
                codes[start:end], values[start:end] = codes[order], values[order]
                edges += range(start + BLOCK_ROWS, start + blocks * BLOCK_ROWS, BLOCK_ROWS)
            edges.append(end)
        self._waiting_codes, self._waiting_values = codes[edges[-1] :], values[edges[-1] :]

        changes = []
        bets = max(self._wealth.size, 1)
        step = min(max(_BETS_AT_ONCE // bets, 1), _MOST_BLOCKS_AT_ONCE)
        done = 0
        while done < len(edges) - 1:
            was_firing = self._in_breach.any()
            if self.rule.is_bounded:
                done += self._play(self._count(codes, values, edges[done : done + step + 1]))
            else:
                block = slice(edges[done], edges[done + 1])
                members = 1.0 * (codes[block, None] == np.arange(len(self._groups)))
                self._play_weighted(members, members / members.sum(axis=0).clip(1), values[block])
                done += 1
            if self._in_breach.any() != was_firing:
                time = moment_times[moment_ends.searchsorted(edges[done])]
                changes.append(self._transition(None if times is None else float(time)))
        return changes

    def _measure(self, size: int, decisions: Any, outcomes: Any, scores: Any) -> Floats:
        """A column of the rows' values and, for errors, one that marks outcomes other than 0."""
        values = self.rule.row_values(size, decisions, outcomes, scores)
        if self.rule.rate != "mean_error":
            return values[:, None]
        return np.column_stack([values, per_row(outcomes, "outcomes", size) != 0])

    def _transition(self, time: float | None) -> Transition:
        since, self._changed_at = self._changed_at, time
        found = self.rows, self.summary, self.breaches
        return Transition(self.status == "firing", *found, time, since)

    def _number(self, groups: Sequence[Group | None]) -> NDArray[np.intp]:
        """Each row's place among the groups (-1: unknown), making room for new ones."""
        known = list(self._groups)
        places = {group_key(group): place for place, group in enumerate(known)}
        codes: dict[Group | None, int] = dict.fromkeys(groups, -1)
        for group in codes:
            if group is not None and None not in (key := group_key(group)):
                codes[group] = places.setdefault(key, len(known))
                if codes[group] == len(known):
                    known.append(group)
        if len(known) > MAX_MONITORED_GROUPS:
            raise LimitError(
                f"{show_all(self.columns)} form {len(known):,} groups, and a monitor follows at "
                f"most {MAX_MONITORED_GROUPS}; group by fewer columns"
            )
        if new := len(known) - len(self._groups):
            self._groups, pairs = known, ((0, new), (0, new))
            self._recent = np.pad(self._recent, ((0, 0), (0, new)))
            self._in_breach = np.pad(self._in_breach, pairs)
            # A late group shares what is left of the allowance; a fresh one would break the bound.
            age = self._age.max(initial=self._least_age)
            self._age = np.pad(self._age, pairs, constant_values=age)
            self._wealth = np.pad(self._wealth, (*pairs, (0, 0)), constant_values=betting.NO_WEALTH)
        return np.fromiter(map(codes.__getitem__, groups), np.intp, len(groups))

    def _count(self, codes: NDArray[np.intp], values: Floats, edges: Sequence[int]) -> Floats:
        """Rows and hits as `[block, (rows, hits), group]`."""
        rows, blocks, size = slice(edges[0], edges[-1]), len(edges) - 1, len(self._groups)
        places = np.repeat(np.arange(blocks) * size, np.diff(edges)) + codes[rows]
        sums = [np.bincount(places, weights, blocks * size) for weights in (None, values[rows, 0])]
        return np.array(sums, dtype=np.float64).reshape(2, blocks, size).swapaxes(0, 1)

    def _play(self, counts: Floats) -> int:
        """Bet on blocks until some pair's standing is overturned; returns how many were used."""
        recent = betting.recent_counts(self._recent, counts)
        returns = betting.log_returns(self.rule, counts, recent[:-1], 1.0 - 2 * self._in_breach)
        used = self._settle(recent, returns)
        self.rows += int(counts[:used, 0].sum())
        return used

    def _play_weighted(self, members: Floats, weights: Floats, measured: Floats) -> None:
        """Bet on one block. `members` and `weights` are `[row, group]`, and 0 for absent groups."""
        returns, present = np.zeros_like(self._wealth), weights.any(axis=0)
        values, events = measured[:, 0], measured[:, 1:].all(axis=1).sum()
        if not weighted_betting.why_no_bets(self.rule, self._history):
            scale = weighted_betting.recent_scale(self.rule, self._history)
            pairs = np.ix_(present, present)
            returns[pairs] = weighted_betting.log_returns(
                self.rule, weights[:, present], values, scale, 1.0 - 2 * self._in_breach[pairs]
            )
        self._history = weighted_betting.remember(self._history, values, events)
        counts = np.array([[members.sum(axis=0), values @ members]]) * present
        self._settle(betting.recent_counts(self._recent, counts), returns[None])
        self.rows += len(values)

    def _settle(self, recent: Floats, returns: Floats) -> int:
        seen = recent[1:, 0] > 0
        paired = seen[:, :, None] & seen[:, None, :] & ~np.eye(seen.shape[1], dtype=bool)
        # The clock runs for every pair, seen or not, once there are two groups to compare.
        ticks = paired.any(axis=(1, 2))
        ages = self._age + np.cumsum(ticks)[:, None, None]
        pairs = np.maximum(paired.sum(axis=(1, 2), keepdims=True), 1)
        # Any pair can raise a false alarm, so they share one allowance; each resolves on its own.
        shares = np.where(self._in_breach, 1, pairs) * len(betting.EFFECTS)
        allowances = betting.log_allowance(np.maximum(ages - 1, 0)) - np.log(shares)
        allowances = np.where(paired, allowances, betting.NO_WEALTH)[..., None]
        wealth = betting.log_wealth(self._wealth, allowances, returns)

        won = np.exp(np.minimum(wealth, _LOG_GOAL + 1)).sum(axis=3) >= 1 / ALPHA
        wins = np.flatnonzero(won.any(axis=(1, 2)))
        last = int(wins[0]) if len(wins) else len(returns) - 1
        self._recent = recent[last + 1]
        self._in_breach = self._in_breach ^ won[last]
        self._age = np.where(won[last], 0, ages[last])
        self._wealth = np.where(won[last, :, :, None], betting.NO_WEALTH, wealth[last])
        return last + 1


def _stretches(codes: NDArray[np.intp], moment_ends: NDArray[np.intp]) -> Iterator[tuple[int, int]]:
    """Cut rows into the shortest runs of whole moments that fill a block and hold two groups."""
    if not len(moment_ends):
        return
    positions = np.arange(len(codes))
    run_ends = np.append(np.flatnonzero(np.diff(codes)) + 1, len(codes))
    second_group = np.repeat(run_ends, np.diff(run_ends, prepend=0))
    earliest = np.clip(second_group + 1, positions + BLOCK_ROWS, positions + _LONGEST_WAIT)
    start = 0
    while start < len(codes) and earliest[start] <= len(codes):
        end = int(moment_ends[moment_ends.searchsorted(earliest[start])])
        yield start, end
        start = end
