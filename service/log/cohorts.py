"""Combinations of group and segment values, each stored once and spelt one way."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, insert, select

from fagtb.errors import show
from service.log.tables import cohorts
from service.platform.database import in_chunks
from service.platform.settings import Settings
from service.registry.store import lock_model


class Cohort(NamedTuple):
    """Known values by column; an unknown one is left out."""

    groups: Mapping[str, str]
    segments: Mapping[str, str]

    @property
    def key(self) -> str:
        folded = [{column: value.casefold() for column, value in part.items()} for part in self]
        return hashlib.sha256(orjson.dumps(folded, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]


class CohortSet(dict[str, Cohort]):
    """The different cohorts of a request, by key, held to their limit as they are gathered."""

    def __init__(self, limits: Settings) -> None:
        super().__init__()
        self._limits = limits

    def add(self, more: Iterable[Cohort]) -> None:
        for cohort in more:
            self.setdefault(cohort.key, cohort)
        if len(self) > self._limits.max_cohorts:
            _check_limits(_spellings(self.values()), len(self), self._limits)


def cohorts_by_id(connection: Connection, ids: Collection[int]) -> dict[int, Cohort]:
    return {
        row.id: Cohort(row.groups, row.segments)
        for chunk in in_chunks(list(ids))
        for row in connection.execute(select(cohorts).where(cohorts.c.id.in_(chunk)))
    }


def read_cohorts(connection: Connection, model_id: int) -> dict[int, Cohort]:
    query = select(cohorts).where(cohorts.c.model_id == model_id).order_by(cohorts.c.id)
    return {row.id: Cohort(row.groups, row.segments) for row in connection.execute(query)}


def intern_cohorts(
    connection: Connection, model_id: int, wanted: Sequence[Cohort], limits: Settings | None
) -> list[int]:
    """Each cohort's id. A new one takes the spelling that the model already has for its values."""
    keys = [cohort.key for cohort in wanted]
    ids = _ids(connection, model_id, keys)
    if ids.keys() >= set(keys):
        return [ids[key] for key in keys]
    # One process at a time adds cohorts, so that spellings and limits hold across processes.
    lock_model(connection, model_id)
    stored = read_cohorts(connection, model_id).values()
    spellings = _spellings(stored)
    ids = _ids(connection, model_id, keys)
    new = {k: _respell(c, spellings) for k, c in zip(keys, wanted, strict=True) if k not in ids}
    if limits is not None:
        _check_limits(spellings, len(stored) + len(new), limits)
    if new:
        rows = [{"model_id": model_id, "key": key, **c._asdict()} for key, c in new.items()]
        connection.execute(insert(cohorts), rows)
        ids = _ids(connection, model_id, keys)
    return [ids[key] for key in keys]


def _ids(connection: Connection, model_id: int, keys: Sequence[str]) -> dict[str, int]:
    query = select(cohorts.c.key, cohorts.c.id).where(cohorts.c.model_id == model_id)
    return {
        key: cohort_id
        for chunk in in_chunks(list(set(keys)))
        for key, cohort_id in connection.execute(query.where(cohorts.c.key.in_(chunk)))
    }


def _spellings(known: Iterable[Cohort]) -> defaultdict[str, dict[str, str]]:
    spellings: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for cohort in known:
        _respell(cohort, spellings)
    return spellings


def _respell(cohort: Cohort, spellings: defaultdict[str, dict[str, str]]) -> Cohort:
    groups, segments = (
        {name: spellings[name].setdefault(value.casefold(), value) for name, value in part.items()}
        for part in cohort
    )
    return Cohort(groups, segments)


def _check_limits(spellings: Mapping[str, Mapping[str, str]], total: int, limits: Settings) -> None:
    for column, values in spellings.items():
        if len(values) > limits.max_groups:
            cause = f"{show(column)} would have {len(values):,} different values in the log"
            raise limits.exceeded("max_groups", cause)
    if total > limits.max_cohorts:
        cause = f"the log would have {total:,} combinations of groups and segments"
        raise limits.exceeded("max_cohorts", cause)
