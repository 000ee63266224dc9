"""A report for each hour, day, week or month, in UTC."""

from calendar import monthrange
from collections import defaultdict
from datetime import date, datetime

from sqlalchemy import Connection

from fagtb.metrics.counts import Cell
from service.log.query.cells import logged_days, read_daily_cells, read_timed_cells
from service.log.query.scope import Scope
from service.platform.clock import DAY, rfc3339, to_micros
from service.platform.settings import Settings
from service.reports.queries import Interval

_HOURS_PER_DAY = 24
_HOUR = DAY // _HOURS_PER_DAY
_FIRST_DAY = date(1970, 1, 1).toordinal()
_LAST_MOMENT = to_micros(datetime.max)
_ADVICE = "narrow since and until, or choose a longer interval"


def cells_by_period(
    connection: Connection, scope: Scope, interval: Interval, groups: int, settings: Settings
) -> list[tuple[str, str, list[Cell]]]:
    """The start, the end and the cells of each period that has rows, oldest first."""
    days = logged_days(connection, scope)
    if interval == "hour":
        periods = len(days) * _HOURS_PER_DAY
    else:
        periods = len({_period(day * DAY, interval) for day in days})
    if periods > settings.max_periods:
        cause = f"interval: the window's rows span {periods:,} {interval}s ({_ADVICE})"
        raise settings.exceeded("max_periods", cause)
    if periods * groups > settings.max_series_points:
        cause = f"interval: {periods:,} {interval}s of {groups:,} groups are too many ({_ADVICE})"
        raise settings.exceeded("max_series_points", cause)

    if interval == "hour":
        timed = read_timed_cells(connection, scope, _HOUR)
    else:
        timed = read_daily_cells(connection, scope)
    by_period = defaultdict(list)
    for time, cell in timed:
        by_period[_period(time, interval)].append(cell)
    return [
        (rfc3339(start), rfc3339(min(end, _LAST_MOMENT)), cells)
        for (start, end), cells in sorted(by_period.items())
    ]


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
