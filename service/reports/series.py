"""A report for each hour, day, week or month, in UTC."""

from calendar import monthrange
from datetime import date, datetime
from functools import cache, partial
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from sqlalchemy import Connection

from service.log.query.cells import logged_days
from service.log.query.scope import Scope
from service.platform.clock import DAY, rfc3339, to_micros
from service.platform.settings import Settings
from service.reports.counting import AnyCell, dated_cells
from service.reports.queries import Interval

_AREAS_PER_POINT = 10
_HOURS_PER_DAY = 24
_HOUR = DAY // _HOURS_PER_DAY
_FIRST_DAY = date(1970, 1, 1).toordinal()
_LAST_MOMENT = to_micros(datetime.max)
_ADVICE = "narrow since and until, or choose a longer interval"


class Period(NamedTuple):
    start: int
    end: int
    cells: list[AnyCell]

    def bounds(self) -> dict[str, str]:
        return {"start": rfc3339(self.start), "end": rfc3339(min(self.end, _LAST_MOMENT))}


def cells_by_period(
    connection: Connection, scope: Scope, interval: Interval, settings: Settings
) -> list[Period]:
    """The periods that have rows, oldest first."""
    period_of = cache(partial(_period, interval=interval))
    days = logged_days(connection, scope)
    if interval == "hour":
        periods = len(days) * _HOURS_PER_DAY
    else:
        periods = len({period_of(day * DAY) for day in days})
    if periods > settings.max_periods:
        cause = f"interval: the window's rows span {periods:,} {interval}s ({_ADVICE})"
        raise settings.exceeded("max_periods", cause)

    timed = dated_cells(connection, scope, _HOUR if interval == "hour" else DAY)
    by_period: dict[tuple[int, int], list[AnyCell]] = {}
    points: set[tuple[tuple[int, int], object]] = set()
    # An area is summed where a group is judged, which takes far less.
    kind, weight = ("areas", 1 / _AREAS_PER_POINT) if scope.by_probabilities else ("groups", 1)
    for time, run in groupby(timed, itemgetter(0)):
        period, cells = period_of(time), [cell for _, cell in run]
        by_period.setdefault(period, []).extend(cells)
        # A group counts only where it has rows, so a stray value costs one point.
        points.update((period, group) for group in {cell[0] for cell in cells} if group)
        if weight * len(points) > settings.max_series_points:
            cause = f"interval: the {kind} of {periods:,} {interval}s are too many ({_ADVICE})"
            raise settings.exceeded("max_series_points", cause)
    return [Period(*period, cells) for period, cells in sorted(by_period.items())]


def _period(time: int, interval: Interval) -> tuple[int, int]:
    """`time` starts an hour or a day. Weeks start on Monday."""
    if interval == "hour":
        return time, time + _HOUR
    day = date.fromordinal(_FIRST_DAY + time // DAY)
    days_before, length = {
        "day": (0, 1),
        "week": (day.weekday(), 7),
        "month": (day.day - 1, monthrange(day.year, day.month)[1]),
    }[interval]
    return time - days_before * DAY, time + (length - days_before) * DAY
