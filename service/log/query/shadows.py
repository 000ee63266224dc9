"""Whether a shadow's outcomes can be used. The live model decided who would get one."""

from collections.abc import Iterable
from dataclasses import replace

from sqlalchemy import Connection, func, select

from fagtb.metrics.counts import Cell, Group
from fagtb.metrics.rates import selective_groups
from service.log.query.cells import read_daily_cells, read_timed_cells, split_window
from service.log.query.scope import Scope
from service.log.tables import counts, predictions
from service.platform.clock import DAY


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
