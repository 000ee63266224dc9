"""Reading the fields that every kind of record shares: its id, its groups and its segments."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache, partial
from itertools import repeat
from typing import Any

from sqlalchemy import Connection

from fagtb.errors import InputError, show
from fagtb.groups import SensitiveColumn
from fagtb.parsing.columns import Place
from fagtb.values import column_key, value_text
from service.log.cohorts import Cohort, Placed, lost_records, place_cohorts
from service.log.room import count_overflow
from service.platform.context import Platform
from service.platform.settings import Settings
from service.registry.model import Model
from service.web.bodies import Record

# A record's value, or None, for each sensitive column and then each segment of its model.
CohortValues = tuple[str | None, ...]

_REMEMBERED = 4_096
# From here on, a float no longer tells one whole number from the next.
_INEXACT = 2.0**53


def match_columns(records: list[Record], known: Collection[str]) -> tuple[list[Record], list[str]]:
    """Records with known columns spelt as in `known`, and the names of those that go unread."""
    others = set().union(*records).difference(known)
    if not others:
        return records, []
    by_key = {column_key(name): name for name in known}
    renames = {name: by_key[column_key(name)] for name in others if column_key(name) in by_key}
    ignored = others.difference(renames)
    if renames:
        # A column under its exact name wins over one that is only alike.
        records = [
            {renames[name]: record[name] for name in sorted(record.keys() & renames)} | record
            for record in records
        ]
        ignored.update(
            name
            for name, own in renames.items()
            if any(name in record and record[name] != record[own] for record in records)
        )
    return records, sorted(ignored)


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


class Losses:
    """A request's values that are logged as unknown, since no decision is refused over them."""

    def __init__(self) -> None:
        self.overflow: Counter[str] = Counter()
        self._unreadable: Counter[str] = Counter()
        self._first_fault: dict[str, str] = {}

    def note_unreadable(self, column: str, records: int, place: str, fault: InputError) -> None:
        self._unreadable[column] += records
        self._first_fault.setdefault(column, f"{place}: {fault}")

    def warnings(self) -> list[str]:
        return [
            f"{show(column)} could not be read in {count:,} of the records, and is unknown there; "
            + self._first_fault[column]
            for column, count in self._unreadable.items()
        ] + [
            f"{show(column)} was logged as unknown in {count:,} of the records, since the log has "
            "no room for more values (FAGTB_MAX_GROUPS) or their combinations (FAGTB_MAX_COHORTS); "
            "an admin can merge or drop some under /models/{name}/values"
            for column, count in sorted(self.overflow.items())
        ]


class CohortReader:
    """From one model's records to cohorts. Safe to share between threads."""

    def __init__(self, platform: Platform, model: Model) -> None:
        self._settings, self._model = platform.settings, model
        self._rules = [*model.sensitive, *map(SensitiveColumn, model.definition.segments)]
        self.columns = [rule.column for rule in self._rules]
        self.readers: list[Callable[[object], str | None]] = [
            partial(self._read_value, rule) for rule in self._rules
        ]
        self._remembering = [lru_cache(_REMEMBERED, typed=True)(read) for read in self.readers]
        self.known_ids: dict[CohortValues, int] = {}

    def read_column(
        self, position: int, values: Sequence[Any]
    ) -> tuple[list[str | None], dict[int, InputError]]:
        """The values of `columns[position]`, and why those that cannot be read are None."""
        read = self._remembering[position]
        try:
            return list(map(read, values)), {}
        except (InputError, TypeError):
            texts: list[str | None] = [None] * len(values)
        faults = {}
        for at, value in enumerate(values):
            try:
                texts[at] = (self.readers[position] if isinstance(value, list | dict) else read)(
                    value
                )
            except InputError as fault:
                faults[at] = fault
        return texts, faults

    def cohort(self, values: CohortValues) -> Cohort:
        pairs, split = list(zip(self.columns, values, strict=True)), len(self._model.sensitive)
        groups, segments = (
            {name: value for name, value in part if value is not None}
            for part in (pairs[:split], pairs[split:])
        )
        return Cohort(groups, segments)

    def store(
        self, connection: Connection, cohorts: Sequence[Cohort], sizes: Sequence[int]
    ) -> tuple[list[Placed], Counter[str]]:
        """Where these cohorts' records go, and by column how many of them lose their value."""
        placed = place_cohorts(connection, self._model.id, cohorts, sizes, self._settings)
        lost = lost_records(placed, sizes)
        count_overflow(connection, self._model.id, lost)
        return placed, lost

    def remember(self, ids: Mapping[CohortValues, int]) -> None:
        # Changes of letter case could otherwise grow the cache without end.
        if len(self.known_ids) > 2 * self._settings.max_cohorts:
            self.known_ids = {}
        self.known_ids.update(ids)

    def _read_value(self, rule: SensitiveColumn, value: object) -> str | None:
        if isinstance(value, list | dict):
            raise InputError(f"expected a string, a number or null, got {show(value)}")
        if isinstance(value, float) and abs(value) >= _INEXACT and not rule.bins:
            raise InputError(f"{value!r} may have lost digits; send a long number as a string")
        text = value_text(value) or ""
        if "\0" in text:
            raise InputError(f"expected text without a NUL character, got {show(value)}")
        if len(text) > self._settings.max_value_length:
            raise self._settings.exceeded("max_value_length", f"{show(text)} is too long")
        return rule.group_of(value, self._model.unknown_keys)


class Placement:
    """The cohorts of one request's predictions. A new one is stored only together with its rows.

    Until `confirm`, `ids` are what this process remembers, with 0 where it remembers none.
    """

    def __init__(self, reader: CohortReader, records: Sequence[Record], place: Place) -> None:
        self._reader, self._losses = reader, Losses()
        columns = []
        for position, name in enumerate(reader.columns):
            texts, faults = reader.read_column(position, [record.get(name) for record in records])
            columns.append(texts)
            if faults:
                first = min(faults)
                self._losses.note_unreadable(name, len(faults), place(first), faults[first])
        self._values: list[CohortValues] = list(zip(*columns, strict=True))
        self.ids = list(map(reader.known_ids.get, self._values, repeat(0)))
        self._is_trusted = all(self.ids)
        self._found: dict[CohortValues, int] = {}

    def confirm(self, connection: Connection) -> bool:
        """Make `ids` right for this transaction, and say whether they had to be looked up."""
        if self._is_trusted:
            # If the transaction is tried again, a cohort may have been removed.
            self._is_trusted = False
            return False
        sizes = Counter(self._values)
        cohorts = list(map(self._reader.cohort, sizes))
        placed, self._losses.overflow = self._reader.store(connection, cohorts, [*sizes.values()])
        places = dict(zip(sizes, placed, strict=True))
        self.ids = [places[values].id for values in self._values]
        self._found = {values: place.id for values, place in places.items() if not place.lost}
        return True

    def finish(self) -> list[str]:
        """The request's warnings. Call after the commit, before which the ids could be undone."""
        if self._found:
            self._reader.remember(self._found)
        return self._losses.warnings()
