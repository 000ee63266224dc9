"""Combinations of group and segment values, each stored once and spelt one way."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, bindparam, delete, exists, insert, select, update

from fagtb.values import label_key
from service.log import room
from service.log.rows import among, look_up
from service.log.tables import cohort_values, cohorts, counts
from service.platform.database import in_chunks, upsert
from service.platform.settings import Settings
from service.registry.store import lock_model

# A column's name, and what one of its values is compared by.
ValueKey = tuple[str, str]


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


class Placed(NamedTuple):
    """A stored cohort's id, and the columns whose values it lacks for want of room."""

    id: int
    lost: Collection[str] = ()


def cohorts_by_id(connection: Connection, ids: Collection[int]) -> dict[int, Cohort]:
    query = select(cohorts).where(among(connection, cohorts.c.id, ids))
    return {row.id: Cohort(row.groups, row.segments) for row in connection.execute(query)}


def read_cohorts(connection: Connection, model_id: int) -> dict[int, Cohort]:
    query = select(cohorts).where(cohorts.c.model_id == model_id).order_by(cohorts.c.id)
    return {row.id: Cohort(row.groups, row.segments) for row in connection.execute(query)}


def intern_cohorts(
    connection: Connection, model_id: int, wanted: Sequence[Cohort], limits: Settings | None = None
) -> list[int]:
    """Each cohort's id, where one record has each."""
    return [p.id for p in place_cohorts(connection, model_id, wanted, [1] * len(wanted), limits)]


def place_cohorts(
    connection: Connection,
    model_id: int,
    wanted: Sequence[Cohort],
    sizes: Sequence[int],
    limits: Settings | None,
) -> list[Placed]:
    """Where the records of each cohort go. Call in the transaction that writes them.

    A new cohort takes the spellings that the model already has. What `limits` leave no room for
    becomes unknown; `sizes`, the numbers of records, decide what comes first.
    """
    keys = [cohort.key for cohort in wanted]
    ids = _ids(connection, model_id, keys)
    if ids.keys() >= set(keys):
        return [Placed(ids[key]) for key in keys]
    # One process at a time adds or removes cohorts, so spellings and limits hold across processes.
    lock_model(connection, model_id)
    spellings = _spellings(connection, model_id, wanted, sizes, limits)
    kept = [c.mapped(lambda name, value: spellings.get((name, fold(value)))) for c in wanted]
    if limits is not None:
        kept = _within_limit(connection, model_id, kept, sizes, limits.max_cohorts)
    keys = [cohort.key for cohort in kept]
    ids = _store(connection, model_id, dict(zip(keys, kept, strict=True)))
    return [
        Placed(ids[key], sent.values.keys() - cohort.values.keys())
        for key, sent, cohort in zip(keys, wanted, kept, strict=True)
    ]


def lost_records(placed: Sequence[Placed], sizes: Sequence[int]) -> Counter[str]:
    """By column, the records whose value found no room."""
    lost: Counter[str] = Counter()
    for (_, names), size in zip(placed, sizes, strict=True):
        for name in names:
            lost[name] += size
    return lost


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


_IS_USED = exists().where(counts.c.cohort_id == cohorts.c.id)


def _ids(connection: Connection, model_id: int, keys: Iterable[str]) -> dict[str, int]:
    found = look_up(connection, cohorts.c.key, model_id, list(set(keys)), "key, id")
    return dict(map(tuple, found))


def _spellings(
    connection: Connection,
    model_id: int,
    wanted: Sequence[Cohort],
    sizes: Sequence[int],
    limits: Settings | None,
) -> dict[ValueKey, str]:
    """How to store each of the wanted values that there is room for."""
    spellings: dict[ValueKey, str] = {}
    new: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for cohort, size in zip(wanted, sizes, strict=True):
        for name, value in cohort.values.items():
            key = fold(value)
            spellings.setdefault((name, key), value)
            new[name][key] += size
    columns = cohort_values.c
    stored = select(columns.name, columns.key, columns.value).filter_by(model_id=model_id)
    for some in in_chunks(list({key for _, key in spellings})):
        for name, key, value in connection.execute(stored.where(columns.key.in_(some))):
            spellings[name, key] = value
            del new[name][key]
    if limits is not None and any(new.values()):
        used = room.count_values(connection, model_id)
        for name, keys in new.items():
            admitted = room.admit(
                connection, model_id, name, keys, used.get(name, 0), limits.max_groups
            )
            for key in keys.keys() - admitted:
                del spellings[name, key]
    return spellings


def _within_limit(
    connection: Connection, model_id: int, wanted: list[Cohort], sizes: Sequence[int], limit: int
) -> list[Cohort]:
    """A cohort that finds no room loses its segments and, if even that needs room, its groups."""
    keys = [cohort.key for cohort in wanted]
    stored, new = _ids(connection, model_id, keys), Counter[str]()
    for key, size in zip(keys, sizes, strict=True):
        if key not in stored:
            new[key] += size
    if not new:
        return wanted
    used = room.count_cohorts(connection, model_id)
    admitted = room.admit(connection, model_id, room.COMBINATIONS, new, used, limit)
    bare = {
        key: Cohort(cohort.groups, {})
        for key, cohort in zip(keys, wanted, strict=True)
        if key in new and key not in admitted
    }
    bare_keys = {key: cohort.key for key, cohort in bare.items()}
    # Reports need the groups, so these may use the room that is kept for what recurs.
    spare = 2 * limit - used - len(admitted)
    admitted |= _ids(connection, model_id, bare_keys.values()).keys()
    for key, bare_key in bare_keys.items():
        if bare_key not in admitted and spare > 0:
            admitted.add(bare_key)
            spare -= 1
        if bare_key not in admitted:
            bare[key] = Cohort({}, {})
    return [bare.get(key, cohort) for key, cohort in zip(keys, wanted, strict=True)]


def _store(connection: Connection, model_id: int, wanted: Mapping[str, Cohort]) -> dict[str, int]:
    ids = _ids(connection, model_id, wanted)
    if new := {key: cohort for key, cohort in wanted.items() if key not in ids}:
        rows = [{"model_id": model_id, "key": key, **c._asdict()} for key, c in new.items()]
        added = connection.execute(insert(cohorts).returning(cohorts.c.key, cohorts.c.id), rows)
        ids.update(added.all())
        uses = [((name, fold(v)), v) for c in new.values() for name, v in c.values.items()]
        _add_values(connection, model_id, dict(uses), Counter(key for key, _ in uses))
    return ids


def _add_values(
    connection: Connection,
    model_id: int,
    values: Mapping[ValueKey, str],
    uses: Counter[ValueKey],
    *,
    pinned: bool = False,
) -> None:
    if not values:
        return
    add, columns = upsert(connection, cohort_values), cohort_values.c
    more: dict[str, Any] = (
        {"pinned": True} if pinned else {"cohorts": columns.cohorts + add.excluded.cohorts}
    )
    connection.execute(
        add.values(model_id=model_id, pinned=pinned).on_conflict_do_update(
            index_elements=["model_id", "key", "name"], set_=more
        ),
        [
            {"name": name, "key": key, "value": value, "cohorts": uses[name, key]}
            for (name, key), value in values.items()
        ],
    )
