"""Which new values and cohorts a model's log has room for, and how often it had none."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple
from zlib import crc32

from sqlalchemy import JSON, Connection, bindparam, func, select, text, update

from service.log.tables import cohort_values, cohorts, overflows
from service.registry.model import Model

# In place of a column's name: the combinations of all columns.
COMBINATIONS = ""
# Ids and typing slips seldom recur, so what does gets in even where they have filled the room.
_RECURRING_RECORDS = 10
_MOST_CANDIDATES = 100
# Built once, since these run in the commit that other models' predictions share.
_CANDIDATES = select(overflows.c.candidates).filter_by(
    model_id=bindparam("model_id"), name=bindparam("name")
)
_SAVE = text(
    'INSERT INTO overflows (model_id, name, "rows", candidates)'
    " VALUES (:model_id, :name, :rows, :seen) ON CONFLICT (model_id, name) DO UPDATE"
    ' SET "rows" = overflows."rows" + excluded."rows", candidates = excluded.candidates'
).bindparams(bindparam("seen", type_=JSON))


class Usage(NamedTuple):
    """By column: the different values, and the records whose value found no room."""

    cohorts: int
    values: dict[str, int]
    overflow: dict[str, int]


def read_usage(connection: Connection, model: Model) -> Usage:
    columns = [*(rule.column for rule in model.sensitive), *model.definition.segments]
    values, lost = count_values(connection, model.id), read_overflow(connection, model.id)
    return Usage(
        count_cohorts(connection, model.id),
        {name: values.get(name, 0) for name in columns},
        {name: lost.get(name, 0) for name in columns},
    )


def read_overflow(connection: Connection, model_id: int) -> dict[str, int]:
    """For each column that has any, the records whose value found no room."""
    query = select(overflows.c.name, overflows.c.rows).filter_by(model_id=model_id)
    return dict(connection.execute(query.where(overflows.c.rows > 0)).all())


def count_cohorts(connection: Connection, model_id: int) -> int:
    query = select(func.count()).select_from(cohorts).filter_by(model_id=model_id)
    return connection.scalar(query) or 0


def count_values(connection: Connection, model_id: int) -> dict[str, int]:
    name = cohort_values.c.name
    query = select(name, func.count()).where(cohort_values.c.model_id == model_id).group_by(name)
    return dict(connection.execute(query).all())


@dataclass
class Overflow:
    """By column: the records whose value found no room, and checksums of the commonest values."""

    rows: Counter[str] = field(default_factory=Counter)
    seen: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def admit(
        self,
        connection: Connection,
        model_id: int,
        name: str,
        new: Counter[str],
        used: int,
        limit: int,
    ) -> set[str]:
        """The keys that get in, of these with their numbers of records.

        The commonest fill the room up to `limit`, and those that recur have as much again.
        """
        free = max(limit - used, 0)
        if len(new) <= free:
            return set(new)
        ranked = [key for key, _ in new.most_common()]
        marks = {key: str(crc32(key.encode())) for key in ranked[free:]}
        before = _candidates(connection, model_id, name)
        recurring = [k for k, mark in marks.items() if before[mark] + new[k] >= _RECURRING_RECORDS]
        self.seen[name].update(_commonest(Counter({mark: new[k] for k, mark in marks.items()})))
        return set((ranked[:free] + recurring)[: max(2 * limit - used, 0)])

    def add(self, other: "Overflow") -> None:
        self.rows += other.rows
        for name, marks in other.seen.items():
            self.seen[name] += marks

    def save(self, connection: Connection, model_id: int) -> None:
        """Call after the counts are saved, so that every writer takes its locks in one order."""
        for name in sorted({*self.rows, *self.seen} if self.rows else ()):
            seen = _commonest(_candidates(connection, model_id, name) + self.seen[name])
            values = {"model_id": model_id, "name": name, "rows": self.rows[name], "seen": seen}
            connection.execute(_SAVE, values)


def reset_overflow(connection: Connection, model_id: int, name: str | None = None) -> None:
    reset = update(overflows).filter_by(model_id=model_id).values(rows=0)
    connection.execute(reset if name is None else reset.filter_by(name=name))


def forget_candidates(connection: Connection, model_id: int) -> None:
    """A checksum of an erased value would let it be found by trying each possible one."""
    connection.execute(update(overflows).filter_by(model_id=model_id).values(candidates={}))


def _commonest(seen: Counter[str]) -> dict[str, int]:
    """A Misra-Gries summary: whatever makes up a hundredth of the overflow stays in it."""
    top = seen.most_common(_MOST_CANDIDATES + 1)
    floor = top[-1][1] if len(top) > _MOST_CANDIDATES else 0
    return {mark: min(count - floor, _RECURRING_RECORDS) for mark, count in top if count > floor}


def _candidates(connection: Connection, model_id: int, name: str) -> Counter[str]:
    return Counter(connection.scalar(_CANDIDATES, {"model_id": model_id, "name": name}))
