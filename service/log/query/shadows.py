"""The rows that a shadow could not score, and whether its outcomes can be used."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple, get_args

from sqlalchemy import Connection, func, select

from fagtb.metrics.counts import Cell, Group
from fagtb.metrics.rates import selective_groups
from service.log.codes import FAILED, SHADOW
from service.log.query.cells import read_daily_cells, read_timed_cells, split_window
from service.log.query.scope import Scope
from service.log.tables import counts, predictions
from service.platform.clock import DAY
from service.registry.model import Model
from service.registry.schemas import ShadowCause

_CAUSES: tuple[ShadowCause, ...] = get_args(ShadowCause)
_LATEST_ROWS = 1_000


class Failures(NamedTuple):
    version: int
    group: Group | None
    cause: ShadowCause
    rows: int


class ShadowRecord(NamedTuple):
    """The rows that a version has scored as a shadow, and by cause those that it could not."""

    scored: int
    failed: Counter[ShadowCause]


def shadow_record(connection: Connection, model: Model, version: int) -> ShadowRecord:
    """Over the whole log, from its counts."""
    keys = counts.c.role, counts.c.decision
    query = select(*keys, func.sum(counts.c.rows)).filter_by(model_id=model.id, version=version)
    found = connection.execute(query.where(keys[0].in_([SHADOW, FAILED])).group_by(*keys)).all()
    return ShadowRecord(
        sum(int(rows) for role, _, rows in found if role == SHADOW),
        Counter({_CAUSES[cause]: int(rows) for role, cause, rows in found if role == FAILED}),
    )


def latest_shadow_records(connection: Connection, model: Model) -> dict[int, ShadowRecord]:
    """By version, over the log's last rows."""
    columns = predictions.c
    query = select(*columns["shadow_version", "failed_version", "failed_cause"])
    query = query.filter_by(model_id=model.id).order_by(
        columns.decided_at.desc(), columns.seq.desc()
    )
    rows = connection.execute(query.limit(_LATEST_ROWS)).all()
    return {
        version: ShadowRecord(
            sum(scored_by == version for scored_by, _, _ in rows),
            Counter(_CAUSES[cause] for _, failed, cause in rows if failed == version),
        )
        for version in {row.shadow_version or row.failed_version for row in rows} - {None}
    }


def shadow_failures(connection: Connection, scope: Scope) -> list[Failures]:
    """The scope's rows that a shadow, or the shadow `scope.version`, could not score."""
    days, edges = split_window(scope)
    queries = []
    if days:
        keys = counts.c.version, counts.c.cohort_id, counts.c.decision
        conditions = scope.daily_conditions(counts, *days, role=FAILED)
        queries.append(select(*keys, func.sum(counts.c.rows)).where(*conditions).group_by(*keys))
    version = predictions.c.failed_version
    failed = version.is_not(None) if scope.version is None else version == scope.version
    for edge in edges:
        keys = version, predictions.c.cohort_id, predictions.c.failed_cause
        conditions = replace(edge, role="served", version=None).row_conditions()
        queries.append(select(*keys, func.count()).where(failed, *conditions).group_by(*keys))
    found: Counter[tuple[int, Group | None, ShadowCause]] = Counter()
    for query in queries:
        for number, cohort_id, cause, rows in connection.execute(query):
            if cohort_id in scope.groups:
                found[number, scope.groups[cohort_id], _CAUSES[cause]] += int(rows)
    return [Failures(*key, rows) for key, rows in found.items()]


def withheld_outcomes(connection: Connection, scope: Scope) -> dict[Group, str]:
    """The groups in which no figure of the shadow's may rest on outcomes, each with the reason."""
    return selected_by_live_model((cell for _, cell in served_cells(connection, scope)), scope)


def selected_by_live_model(served: Iterable[Cell], scope: Scope) -> dict[Group, str]:
    """As `withheld_outcomes`, for some of the `served_cells`."""
    return {
        group: f"the live model chose who has an outcome, so the shadow cannot be judged ({why})"
        for group, why in selective_groups(served, scope.columns, "accuracy").items()
    }


def served_cells(connection: Connection, scope: Scope) -> list[tuple[int, Cell]]:
    """A shadow's rows by the decision that was served, each with the time its day starts.

    Empty for any other role. Only days that the shadow scored in part need a pass over the rows.
    """
    if scope.role != "shadow":
        return []
    days, windows = split_window(scope)
    cells = []
    if days:
        served = replace(scope, role="served", version=None)

        def totals(of: Scope) -> dict[int, int]:
            query = select(counts.c.day, func.sum(counts.c.rows)).group_by(counts.c.day)
            found = connection.execute(query.where(*of.daily_conditions(counts, *days)))
            return {day * DAY: rows for day, rows in found}

        shadowed = totals(scope)
        whole = {start for start, _ in shadowed.items() & totals(served).items()}
        if whole:
            span = replace(served, since=min(whole), until=max(whole) + DAY)
            cells += [dated for dated in read_daily_cells(connection, span) if dated[0] in whole]
        windows += [
            replace(scope, since=start, until=start + DAY)
            for start in shadowed
            if start not in whole
        ]
    for window in windows:
        cells += read_timed_cells(connection, window, DAY, predictions.c.decision)
    return cells
