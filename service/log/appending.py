"""Writing served predictions to the log, with their cohorts and their counts."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

from sqlalchemy import Connection

from service.log.counts import CountChanges
from service.log.fields import Placement
from service.log.placing import Placer
from service.log.room import Overflow
from service.log.rows import LogRow, append_rows


class Batch(NamedTuple):
    """One request's rows, made with `placement.ids`, and their counts if those are ready."""

    rows: Sequence[LogRow]
    placement: Placement
    counted: CountChanges | None = None


def append_batches(connection: Connection, batches: Sequence[Batch]) -> None:
    """Call last in a `Database.transact`, which tries again if a forecast cohort has gone."""
    unplaced: defaultdict[int, list[Placement]] = defaultdict(list)
    overflows: defaultdict[int, Overflow] = defaultdict(Overflow)
    for _, placement, _ in batches:
        if not placement.is_known:
            unplaced[placement.reader.model.id].append(placement)
    # In order, so that every process takes the models' locks alike.
    for model_id, placements in sorted(unplaced.items()):
        limits = placements[0].reader.platform.settings
        _place_together(Placer(connection, model_id, limits, overflows[model_id]), placements)
    rows: list[LogRow] = []
    for own, placement, _ in batches:
        if placement.is_known:
            rows += own
        else:
            pairs = zip(own, placement.ids, strict=True)
            rows += [
                row if row.cohort_id == to else row._replace(cohort_id=to) for row, to in pairs
            ]
        if placement.overflow:
            overflows[placement.reader.model.id].add(placement.overflow)
        # A forecast serves one attempt.
        placement.is_known = False
    counted = batches[0].counted if len(batches) == 1 and not unplaced else None
    append_rows(connection, rows, counted or CountChanges().add(rows))
    for model_id, overflow in sorted(overflows.items()):
        overflow.save(connection, model_id)


def _place_together(placer: Placer, placements: Sequence[Placement]) -> None:
    wanted, sizes = zip(*(placement.wanted() for placement in placements), strict=True)
    placed = iter(placer.place([*chain(*wanted)], [*chain(*sizes)]))
    for placement, own in zip(placements, wanted, strict=True):
        placement.settle(list(islice(placed, len(own))))
