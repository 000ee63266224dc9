"""Reading the fields that every kind of record shares: its id, its groups and its segments."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache, partial

from fagtb.errors import InputError, show
from fagtb.groups import SensitiveColumn
from fagtb.parsing.columns import Place, read_column
from fagtb.values import column_key, value_text
from service.log.cohorts import Cohort, intern_cohorts
from service.platform.context import Platform
from service.platform.settings import Settings
from service.registry.model import Model
from service.web.bodies import Record

# A record's value, or None, for each sensitive column and then each segment of its model.
CohortValues = tuple[str | None, ...]


_REMEMBERED = 4_096


def match_columns(records: list[Record], known: Collection[str]) -> tuple[list[Record], list[str]]:
    """Records with known columns spelt as in `known`, and the names of the other columns."""
    others = set().union(*records).difference(known)
    if not others:
        return records, []
    by_key = {column_key(name): name for name in known}
    renames = {name: by_key[column_key(name)] for name in others if column_key(name) in by_key}
    if renames:
        # A column under its exact name wins over one that is only alike.
        records = [
            {renames[name]: record[name] for name in record.keys() & renames} | record
            for record in records
        ]
    return records, sorted(others.difference(renames))


def read_id(value: object, settings: Settings) -> str | None:
    """A prediction id, or None where there is none. A whole number stands for its digits."""
    if value is None:
        return None
    text = str(value) if type(value) is int else value
    if type(text) is not str or not text.strip() or "\0" in text:
        raise InputError(f"expected a string that is not blank, got {show(value)}")
    if len(text) > settings.max_value_length:
        raise settings.exceeded("max_value_length", f"{show(text)} is too long")
    return text


class CohortReader:
    """From one model's records to cohort ids. Safe to share between threads."""

    def __init__(self, platform: Platform, model: Model) -> None:
        self._platform = platform
        self._model = model
        rules = [*model.sensitive, *map(SensitiveColumn, model.definition.segments)]
        self.columns = [rule.column for rule in rules]
        self.readers = [self._remembering(partial(self._read_value, rule)) for rule in rules]
        self._ids: dict[CohortValues, int] = {}

    def read(self, records: Sequence[Record], place: Place) -> list[CohortValues]:
        columns = [
            read_column([record.get(name) for record in records], read, name, place)
            for name, read in zip(self.columns, self.readers, strict=True)
        ]
        return list(zip(*columns, strict=True))

    def cached_ids(self, values: Sequence[CohortValues]) -> list[int] | None:
        """The ids, if none of them needs the database."""
        try:
            return list(map(self._ids.__getitem__, values))
        except KeyError:
            return None

    def ids(self, values: Sequence[CohortValues]) -> list[int]:
        """The ids; new cohorts are stored first, in a transaction of their own."""
        settings, known = self._platform.settings, self._ids
        new = [entry for entry in dict.fromkeys(values) if entry not in known]
        if new:
            wanted = [self.cohort(entry) for entry in new]
            found = self._platform.database.transact(
                lambda connection: intern_cohorts(connection, self._model.id, wanted, settings)
            )
            known = known | dict(zip(new, found, strict=True))
            # Changes of letter case could otherwise grow the cache without end.
            self._ids = known if len(known) <= 2 * settings.max_cohorts else {}
        return list(map(known.__getitem__, values))

    def cohort(self, values: CohortValues) -> Cohort:
        pairs, split = list(zip(self.columns, values, strict=True)), len(self._model.sensitive)
        groups, segments = (
            {name: value for name, value in part if value is not None}
            for part in (pairs[:split], pairs[split:])
        )
        return Cohort(groups, segments)

    def _read_value(self, rule: SensitiveColumn, value: object) -> str | None:
        settings = self._platform.settings
        text = value_text(value) or ""
        if "\0" in text:
            raise InputError(f"expected text without a NUL character, got {show(value)}")
        if len(text) > settings.max_value_length:
            raise settings.exceeded("max_value_length", f"{show(text)} is too long")
        return rule.group_of(value, self._model.unknown_keys)

    @staticmethod
    def _remembering(read: Callable[[object], str | None]) -> Callable[[object], str | None]:
        remembered = lru_cache(_REMEMBERED, typed=True)(read)

        def read_flat(value: object) -> str | None:
            if isinstance(value, list | dict):
                raise InputError(f"expected a string, a number or null, got {show(value)}")
            return remembered(value)

        return read_flat
