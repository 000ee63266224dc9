"""Reading the fields that every kind of record shares: its id, its groups and its segments."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache, partial
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fagtb.errors import InputError, show
from fagtb.groups import SensitiveColumn
from fagtb.parsing.columns import Place
from fagtb.values import column_key, value_text
from service.log.cohorts import Cohort
from service.log.placing import Placed, Placer, lost_records
from service.log.room import Overflow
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


def read_text(value: object, settings: Settings) -> str | None:
    """The trimmed text of a value that is to be stored; None if it is blank."""
    if isinstance(value, list | dict):
        raise InputError(f"expected a string, a number or null, got {show(value)}")
    text = value_text(value)
    if text and "\0" in text:
        raise InputError(f"expected text without a NUL character, got {show(value)}")
    if text and len(text) > settings.max_value_length:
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

    def note_faults(
        self, column: str, faults: Mapping[int, InputError], codes: NDArray[np.intp], place: Place
    ) -> None:
        """`codes` has each record's index into the column's values, by which `faults` go too."""
        if faults:
            faulty = np.flatnonzero(np.isin(codes, list(faults))).tolist()
            self.note_unreadable(column, len(faulty), place(faulty[0]), faults[codes[faulty[0]]])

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
        self.platform, self.model, self._settings = platform, model, platform.settings
        self._rules = [*model.sensitive, *map(SensitiveColumn, model.definition.segments)]
        self.columns = [rule.column for rule in self._rules]
        self.readers: list[Callable[[object], str | None]] = [
            partial(self._read_value, rule) for rule in self._rules
        ]
        self._remembering = [lru_cache(_REMEMBERED, typed=True)(read) for read in self.readers]
        self.read_area = partial(self._read_value, SensitiveColumn("area"))
        #: Where this process last found each cohort, which may since have been removed.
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
        pairs, split = list(zip(self.columns, values, strict=True)), len(self.model.sensitive)
        groups, segments = (
            {name: value for name, value in part if value is not None}
            for part in (pairs[:split], pairs[split:])
        )
        return Cohort(groups, segments)

    def _read_value(self, rule: SensitiveColumn, value: object) -> str | None:
        if isinstance(value, float) and abs(value) >= _INEXACT and not rule.bins:
            raise InputError(f"{value!r} may have lost digits; send a long number as a string")
        read_text(value, self._settings)
        return rule.group_of(value, self.model.unknown_keys)


class Placement:
    """The cohorts of one request's predictions. A new one is stored only together with its rows.

    Until the commit, `ids` are a forecast, with 0 where there is none.
    """

    def __init__(self, reader: CohortReader, records: Sequence[Record], place: Place) -> None:
        self.reader = reader
        # Made only when there is one, which is seldom.
        self._losses: Losses | None = None
        columns = []
        for position, name in enumerate(reader.columns):
            texts, faults = reader.read_column(position, [record.get(name) for record in records])
            columns.append(texts)
            if faults:
                first, self._losses = min(faults), self._losses or Losses()
                self._losses.note_unreadable(name, len(faults), place(first), faults[first])
        # A model whose groups are only probabilities may have no column here.
        self._values: list[CohortValues] = list(zip(*columns, strict=True)) or [()] * len(records)
        self.ids = list(map(reader.known_ids.get, self._values, repeat(0)))
        self.is_known = all(self.ids)
        self.overflow: Overflow | None = None
        self._sizes: Counter[CohortValues] | None = None
        self._placed: list[Placed] = []

    def look_up(self) -> None:
        """Unless `is_known`, do here what would otherwise hold up the commit that all share."""
        platform = self.reader.platform
        with platform.database.reserved.read() as connection:
            placer = Placer(connection, self.reader.model.id, platform.settings)
            self.overflow = placer.overflow
            self.settle(placer.foresee(*self.wanted()))
        self.is_known = all(self.ids)

    def wanted(self) -> tuple[list[Placed], list[int]]:
        """The different cohorts, and their numbers of records."""
        if self._sizes is None:
            self._sizes = Counter(self._values)
            self._placed = [Placed.of(self.reader.cohort(values)) for values in self._sizes]
        return self._placed, list(self._sizes.values())

    def settle(self, placed: list[Placed]) -> None:
        """Take what a `Placer` has made of `wanted`."""
        self._placed, self.overflow = placed, self.overflow or Overflow()
        ids = {values: each.id for values, each in zip(self._sizes or (), placed, strict=True)}
        self.ids = list(map(ids.__getitem__, self._values))
        self._losses = self._losses or Losses()
        self.overflow.rows = self._losses.overflow = lost_records(*self.wanted())

    def finish(self) -> list[str]:
        """The request's warnings. Call after the commit, before which the ids could be undone."""
        if self._sizes:
            known = self.reader.known_ids
            # Changes of letter case could otherwise grow the cache without end.
            if len(known) > 2 * self.reader.platform.settings.max_cohorts:
                known.clear()
            for values, each in zip(self._sizes, self._placed, strict=True):
                if each.lost:
                    known.pop(values, None)
                else:
                    known[values] = each.id
        return self._losses.warnings() if self._losses else []
