"""Combinations of group and segment values, each stored once and spelt one way."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, bindparam, delete, exists, insert, select, text, update

from fagtb.values import label_key
from service.log.rows import among, look_up
from service.log.tables import cohort_values, cohorts, counts
from service.platform.database import in_chunks
from service.registry.store import lock_model

# A column's name, and what one of its values is compared by.
ValueKey = tuple[str, str]

_IS_USED = exists().where(counts.c.cohort_id == cohorts.c.id)
# Built once, since these run in the commit that other models' predictions share.
_SPELLINGS = (
    select(*cohort_values.c["name", "key", "value"])
    .filter_by(model_id=bindparam("model_id"))
    .where(cohort_values.c.key.in_(bindparam("keys", expanding=True)))
)
_ADD_COHORTS = insert(cohorts).returning(cohorts.c.key, cohorts.c.id)
_ADD_VALUES = text(
    "INSERT INTO cohort_values (model_id, key, name, value, cohorts, pinned)"
    " VALUES (:model_id, :key, :name, :value, :cohorts, :pinned)"
    " ON CONFLICT (model_id, key, name) DO UPDATE"
    " SET cohorts = cohort_values.cohorts + excluded.cohorts,"
    " pinned = cohort_values.pinned OR excluded.pinned"
)


def fold(value: str) -> str:
    return label_key(value) or ""


class Cohort(NamedTuple):
    """Known values by column; an unknown one is left out."""

    groups: Mapping[str, str]
    segments: Mapping[str, str]

    @property
    def key(self) -> str:
        return self.digest(fold)

    @property
    def values(self) -> dict[str, str]:
        return {**self.groups, **self.segments}

    def digest(self, fold: Callable[[str], str]) -> str:
        folded = [{column: fold(value) for column, value in part.items()} for part in self]
        return hashlib.sha256(orjson.dumps(folded, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]

    def mapped(self, change: Callable[[str, str], str | None]) -> "Cohort":
        """With what `change` gives for each column and value; None makes the value unknown."""
        groups, segments = (
            {name: new for name, old in part.items() if (new := change(name, old)) is not None}
            for part in self
        )
        return Cohort(groups, segments)


def cohorts_by_id(connection: Connection, ids: Collection[int]) -> dict[int, Cohort]:
    query = select(cohorts).where(among(connection, cohorts.c.id, ids))
    return {row.id: Cohort(row.groups, row.segments) for row in connection.execute(query)}


def read_cohorts(connection: Connection, model_id: int) -> dict[int, Cohort]:
    query = select(cohorts).where(cohorts.c.model_id == model_id).order_by(cohorts.c.id)
    return {row.id: Cohort(row.groups, row.segments) for row in connection.execute(query)}


def find_ids(connection: Connection, model_id: int, keys: Iterable[str]) -> dict[str, int]:
    return dict(map(tuple, look_up(connection, cohorts.c.key, model_id, list(keys), "key, id")))


def find_spellings(
    connection: Connection, model_id: int, keys: Iterable[str]
) -> dict[ValueKey, str]:
    """The stored values, of any column, that have these keys."""
    return {
        (name, key): value
        for some in in_chunks(list(keys))
        for name, key, value in connection.execute(_SPELLINGS, {"model_id": model_id, "keys": some})
    }


def add_cohorts(connection: Connection, model_id: int, new: Mapping[str, Cohort]) -> dict[str, int]:
    """Their ids by key. Call under `lock_model`, with the spellings that are stored."""
    if not new:
        return {}
    uses = [((name, fold(v)), v) for cohort in new.values() for name, v in cohort.values.items()]
    _add_values(connection, model_id, dict(uses), Counter(key for key, _ in uses), pinned=False)
    rows = [{"model_id": model_id, "key": key, **cohort._asdict()} for key, cohort in new.items()]
    return dict(connection.execute(_ADD_COHORTS, rows).all())


def intern_cohorts(connection: Connection, model_id: int, wanted: Sequence[Cohort]) -> list[int]:
    """Each cohort's id, whatever the limits. A new one takes the spellings that are stored."""
    lock_model(connection, model_id)
    keys = [cohort.key for cohort in wanted]
    ids = find_ids(connection, model_id, set(keys))
    new = {key: cohort for key, cohort in zip(keys, wanted, strict=True) if key not in ids}
    folded = {fold(value) for cohort in new.values() for value in cohort.values.values()}
    respell = find_spellings(connection, model_id, folded).setdefault
    new = {key: c.mapped(lambda name, v: respell((name, fold(v)), v)) for key, c in new.items()}
    ids |= add_cohorts(connection, model_id, new)
    return [ids[key] for key in keys]


def pin_values(connection: Connection, model_id: int, groups: Iterable[Mapping[str, str]]) -> None:
    """The groups of a training file keep their spelling and their room, with or without rows."""
    lock_model(connection, model_id)
    values = {(name, fold(value)): value for group in groups for name, value in group.items()}
    _add_values(connection, model_id, values, Counter(), pinned=True)


def drop_unused(connection: Connection, model_id: int, ids: Iterable[int]) -> list[Cohort]:
    """Remove those of these cohorts that no row has, and give them. Call under `lock_model`.

    A writer that still has such an id fails on the foreign key of its counts, and tries again.
    """
    unused = among(connection, cohorts.c.id, ids) & ~_IS_USED
    removed = delete(cohorts).where(unused).returning(cohorts.c.groups, cohorts.c.segments)
    gone = [Cohort(*row) for row in connection.execute(removed)]
    if uses := Counter((name, fold(v)) for cohort in gone for name, v in cohort.values.items()):
        columns = cohort_values.c
        connection.execute(
            update(cohort_values)
            .filter_by(model_id=model_id, name=bindparam("of"), key=bindparam("which"))
            .values(cohorts=columns.cohorts - bindparam("fewer")),
            [{"of": name, "which": key, "fewer": count} for (name, key), count in uses.items()],
        )
        orphans = delete(cohort_values).filter_by(model_id=model_id, cohorts=0, pinned=False)
        connection.execute(orphans)
    return gone


def unused_cohorts(connection: Connection, model_id: int) -> list[int]:
    return list(
        connection.scalars(select(cohorts.c.id).filter_by(model_id=model_id).where(~_IS_USED))
    )


def _add_values(
    connection: Connection,
    model_id: int,
    values: Mapping[ValueKey, str],
    uses: Counter[ValueKey],
    *,
    pinned: bool,
) -> None:
    shared = {"model_id": model_id, "pinned": pinned}
    rows = [
        shared | {"name": name, "key": key, "value": value, "cohorts": uses[name, key]}
        for (name, key), value in values.items()
    ]
    if rows:
        connection.execute(_ADD_VALUES, rows)
