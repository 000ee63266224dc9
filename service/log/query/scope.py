"""Which rows of a model's log are meant, and the group of each."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Table

from fagtb.errors import InputError, show, show_all
from fagtb.metrics.counts import Cell, Group
from fagtb.metrics.distributions import ScoreCell
from fagtb.metrics.options import ReportOptions
from fagtb.values import find_column, label_key
from service.log.codes import SERVED, SHADOW
from service.log.cohorts import Cohort, read_cohorts
from service.log.schemas import Role
from service.log.tables import predictions
from service.platform.exceptions import NotFound
from service.registry.model import Model
from service.registry.versions import version_numbers

AnyCell = TypeVar("AnyCell", Cell, ScoreCell)
Conditions = list[ColumnElement[bool]]
# A prime, and that prime over the golden ratio.
SCRAMBLE_RANGE, _GOLDEN_STEP = 2**31 - 1, 1_327_217_885
ROLE_CODES: dict[Role, int] = {"served": SERVED, "shadow": SHADOW}


@dataclass(frozen=True)
class Scope:
    """`cohorts` are those that `where` lets in, and `groups` has each one's group, if known."""

    model: Model
    columns: tuple[str, ...]
    cohorts: Mapping[int, Cohort]
    groups: Mapping[int, Group | None]
    where: Sequence[str] = ()
    version: int | None = None
    role: Role = "served"
    since: int | None = None
    until: int | None = None
    warnings: Sequence[str] = ()

    @property
    def by_probabilities(self) -> bool:
        """If so, no cohort has a group, and the groups are read from the rows' probabilities."""
        entry = self.model.probabilities
        return entry is not None and self.columns == (entry.name,)

    def grouped_by(self, columns: Sequence[str]) -> "Scope":
        return replace(self, columns=tuple(columns), groups=_groups(self.cohorts, columns))

    def by_cohort(self) -> "Scope":
        """Each cohort as a group of its own, so that one reading serves several groupings."""
        return replace(self, groups={number: (str(number),) for number in self.cohorts})

    def regroup(self, cells: Iterable[AnyCell], columns: Sequence[str]) -> list[AnyCell]:
        """Cells that were read `by_cohort`, in the groups of these columns."""
        groups = _groups(self.cohorts, columns)
        return [cell._replace(group=groups[int(cell.group[0])]) for cell in cells if cell.group]

    def logged(self, field: str) -> ColumnElement[Any]:
        """The log's `version`, `score` or `decision` column for this role."""
        return predictions.c[f"shadow_{field}" if self.role == "shadow" else field]

    def report_options(self, options: ReportOptions) -> ReportOptions:
        """A classifier trained here gives probabilities, so `max_gap` is in their own units."""
        if self.model.is_regression:
            lower_is_better = options.lower_is_better or self.model.definition.lower_is_better
            return replace(options, regression=True, lower_is_better=lower_is_better)
        if self.model.kind == "trained" and options.max_score_gap is None:
            return replace(options, max_score_gap=options.max_gap)
        return options

    def row_conditions(self, *, by_index: bool = True) -> Conditions:
        columns = predictions.c
        # "+ 0" keeps the database from the model's indexes.
        conditions = [(columns.model_id if by_index else columns.model_id + 0) == self.model.id]
        if self.since is not None:
            conditions.append(columns.decided_at >= self.since)
        if self.until is not None:
            conditions.append(columns.decided_at < self.until)
        if self.where:
            conditions.append(columns.cohort_id.in_(list(self.groups)))
        return conditions + self.version_conditions()

    def version_conditions(self) -> Conditions:
        if self.version is not None:
            return [self.logged("version") == self.version]
        return [self.logged("version").is_not(None)] if self.role == "shadow" else []

    def daily_conditions(
        self, table: Table, first: int | None, end: int | None, role: int | None = None
    ) -> Conditions:
        """For days `first` to `end`, exclusive. Cohorts outside `groups` are still among them."""
        role = ROLE_CODES[self.role] if role is None else role
        conditions = [table.c.model_id == self.model.id, table.c.role == role]
        if self.version is not None:
            conditions.append(table.c.version == self.version)
        if first is not None:
            conditions.append(table.c.day >= first)
        if end is not None:
            conditions.append(table.c.day < end)
        return conditions


def scrambled(seq: ColumnElement[int]) -> ColumnElement[int]:
    """Row numbers spread evenly over 0 to `SCRAMBLE_RANGE`, whatever pattern the rows follow."""
    return seq % SCRAMBLE_RANGE * _GOLDEN_STEP % SCRAMBLE_RANGE


def resolve_scope(
    connection: Connection,
    model: Model,
    by: Sequence[str] = (),
    where: Sequence[str] = (),
    version: int | None = None,
    role: Role = "served",
    since: int | None = None,
    until: int | None = None,
) -> Scope:
    """Check every name against the model."""
    if role == "shadow" and model.kind == "external":
        raise InputError(f"role: {show(model.name)} is served elsewhere, so it has no shadow")
    if version is not None and version not in version_numbers(connection, model):
        raise NotFound(f"the model {show(model.name)} has no version {version}")
    sensitive = [rule.column for rule in model.sensitive]
    estimated = [model.probabilities.name] if model.probabilities else []
    named = (_column(name, sensitive + estimated, "by", "a sensitive column") for name in by)
    columns = tuple(dict.fromkeys(named)) or tuple(sensitive or estimated)
    if len(columns) > 1 and not set(columns).isdisjoint(estimated):
        raise InputError(
            f"by: {show(estimated[0])} is known only as probabilities, so it cannot be joined with "
            "other columns; choose their values with `where`"
        )
    filters = [_read_filter(entry, [*model.definition.segments, *sensitive]) for entry in where]
    wanted = defaultdict(set)
    for column, value in filters:
        wanted[column].add(label_key(value))

    cohorts = read_cohorts(connection, model.id)
    keys = {number: _keys(cohort, list(wanted)) for number, cohort in cohorts.items()}
    cohorts = {
        number: cohort
        for number, cohort in cohorts.items()
        if all(key in wanted[column] for column, key in keys[number].items())
    }
    seen = {pair for values in keys.values() for pair in values.items()}
    warnings = [
        f"where: no logged row has {show(value)} in {show(column)}"
        for column, value in filters
        if (column, label_key(value)) not in seen
    ]
    spelt = [f"{column}:{value}" for column, value in filters]
    groups = _groups(cohorts, columns)
    return Scope(model, columns, cohorts, groups, spelt, version, role, since, until, warnings)


def _keys(cohort: Cohort, columns: Sequence[str]) -> dict[str, str | None]:
    return {name: label_key(cohort.groups.get(name, cohort.segments.get(name))) for name in columns}


def _groups(cohorts: Mapping[int, Cohort], columns: Sequence[str]) -> dict[int, Group | None]:
    needed = set(columns)
    return {
        number: tuple(known[column] for column in columns) if known.keys() >= needed else None
        for number, (known, _) in cohorts.items()
    }


def _read_filter(entry: str, available: Sequence[str]) -> tuple[str, str]:
    # Both the column's name and the value may hold colons.
    cuts = [place for place, character in enumerate(entry) if character == ":"]
    cut = next((place for place in cuts[::-1] if find_column(entry[:place], available)), None)
    name, value = (entry[:cut], entry[cut + 1 :]) if cut else entry.partition(":")[::2]
    if label_key(value) is None:
        raise InputError(f"where: expected column:value, got {show(entry)}")
    return _column(name, available, "where", "a segment or a sensitive column"), value


def _column(name: str, available: Sequence[str], parameter: str, kind: str) -> str:
    if column := find_column(name, available):
        return column
    close = get_close_matches(name, available, n=1)
    hint = f" (did you mean {show(close[0])}?)" if close else ""
    raise InputError(
        f"{parameter}: {show(name)} is not {kind} of this model{hint}; "
        f"expected one of {show_all(available, 32)}"
    )
