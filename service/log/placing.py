"""Which stored cohort a request's records go to, within the room that the log has."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection

from service.log import room
from service.log.cohorts import Cohort, ValueKey, add_cohorts, find_ids, find_spellings, fold
from service.platform.settings import Settings
from service.registry.store import lock_model


class Placed(NamedTuple):
    """A cohort, its id or else 0, and the columns whose values it has lost for want of room."""

    key: str
    cohort: Cohort
    id: int = 0
    lost: frozenset[str] = frozenset()

    @classmethod
    def of(cls, cohort: Cohort) -> "Placed":
        return cls(cohort.key, cohort)


_NOWHERE = Placed.of(Cohort({}, {}))


@dataclass
class Placer:
    """A new cohort takes the spellings that the model already has.

    What `limits` leave no room for becomes unknown, and is noted in `overflow`. The `sizes` of
    cohorts are their numbers of records, which decide what comes first.
    """

    connection: Connection
    model_id: int
    limits: Settings | None = None
    overflow: room.Overflow = field(default_factory=room.Overflow)

    def foresee(self, wanted: Sequence[Placed], sizes: Sequence[int]) -> list[Placed]:
        """Only reads. `place` is then spared all that finds no room, which may be a great deal."""
        return self._resolve(wanted, sizes, store=False)

    def place(self, wanted: Sequence[Placed], sizes: Sequence[int]) -> list[Placed]:
        """Stores the new cohorts, so call it in the transaction that writes their rows."""
        return self._resolve(wanted, sizes, store=True)

    def _resolve(self, wanted: Sequence[Placed], sizes: Sequence[int], store: bool) -> list[Placed]:
        distinct: dict[str, Placed] = {}
        for each in wanted:
            # The first spelling is the one that is kept.
            distinct.setdefault(each.key, each)
        kept, ids = distinct, find_ids(self.connection, self.model_id, distinct)
        if len(ids) < len(distinct):
            if store:
                # One process at a time adds or removes cohorts, so spellings and limits hold.
                lock_model(self.connection, self.model_id)
            totals: Counter[str] = Counter()
            for each, size in zip(wanted, sizes, strict=True):
                totals[each.key] += size
            kept = self._with_room_for_values(distinct, totals)
            ids = find_ids(self.connection, self.model_id, {each.key for each in kept.values()})
            if self.limits is not None:
                kept |= self._past_the_limit(kept, totals, ids, self.limits.max_cohorts)
            if store:
                new = {each.key: each.cohort for each in kept.values() if each.key not in ids}
                ids |= add_cohorts(self.connection, self.model_id, new)
        lost = {
            key: distinct[key].cohort.values.keys() - to.cohort.values.keys()
            for key, to in kept.items()
            if to.key != key
        }
        return [
            Placed(to.key, to.cohort, ids.get(to.key, 0), each.lost.union(lost.get(each.key, ())))
            for each in wanted
            for to in [kept[each.key]]
        ]

    def _with_room_for_values(
        self, wanted: Mapping[str, Placed], totals: Counter[str]
    ) -> dict[str, Placed]:
        sent: Counter[ValueKey] = Counter()
        for key, each in wanted.items():
            for pair in each.cohort.values.items():
                sent[pair] += totals[key]
        keys = {pair: (pair[0], fold(pair[1])) for pair in sent}
        spellings = find_spellings(self.connection, self.model_id, {k for _, k in keys.values()})
        new: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for pair, (name, key) in keys.items():
            if (name, key) not in spellings:
                new[name][key] += sent[pair]
        for (_, value), value_key in keys.items():
            spellings.setdefault(value_key, value)
        if self.limits is not None and new:
            used = room.count_values(self.connection, self.model_id)
            for name, own in new.items():
                admitted = self._admit(name, own, used.get(name, 0), self.limits.max_groups)
                for key in own.keys() - admitted:
                    del spellings[name, key]
        kept: dict[str, Placed] = {}
        # Junk leaves many cohorts alike, whose key is then worked out once.
        alike: dict[tuple[ValueKey, ...], Placed] = {}
        for key, each in wanted.items():
            cohort = each.cohort.mapped(lambda name, value: spellings.get(keys[name, value]))
            pairs = tuple(cohort.values.items())
            kept[key] = alike.get(pairs) or alike.setdefault(pairs, Placed.of(cohort))
        return kept

    def _past_the_limit(
        self, wanted: Mapping[str, Placed], totals: Counter[str], ids: dict[str, int], limit: int
    ) -> dict[str, Placed]:
        """A cohort that finds no room loses its segments and, if even that needs room, its groups.

        `ids` gains the stored cohorts among those that this gives.
        """
        new: Counter[str] = Counter()
        for key, each in wanted.items():
            if each.key not in ids:
                new[each.key] += totals[key]
        if not new:
            return {}
        used = room.count_cohorts(self.connection, self.model_id)
        admitted = self._admit(room.COMBINATIONS, new, used, limit)
        bare = {
            key: Placed.of(Cohort(each.cohort.groups, {}))
            for key, each in wanted.items()
            if each.key in new and each.key not in admitted
        }
        if bare:
            keys = {each.key for each in (*bare.values(), _NOWHERE)}
            ids |= find_ids(self.connection, self.model_id, keys)
        for key, each in bare.items():
            # Reports need the groups, so these may use the room that is kept for what recurs.
            if each.key not in ids and used + len(admitted) < 2 * limit:
                admitted.add(each.key)
            elif each.key not in ids and each.key not in admitted:
                bare[key] = _NOWHERE
        return bare

    def _admit(self, name: str, new: Counter[str], used: int, limit: int) -> set[str]:
        return self.overflow.admit(self.connection, self.model_id, name, new, used, limit)


def lost_records(placed: Sequence[Placed], sizes: Sequence[int]) -> Counter[str]:
    """By column, the records whose value found no room."""
    lost: Counter[str] = Counter()
    for each, size in zip(placed, sizes, strict=True):
        for name in each.lost:
            lost[name] += size
    return lost
