"""Whether outcomes are too selective for an error rate. The metrics engine is the judge."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from fagtb.metrics.counts import Cell, Group
from fagtb.metrics.rates import selective_groups
from fagtb.metrics.rule import Rule
from service.log.codes import NONE

# Rows by group and decision.
Decisions = Mapping[tuple[Group | None, int], int]


def why_batch_is_selective(
    batch: Decisions, same_period: Sequence[Cell], columns: Sequence[str], rule: Rule
) -> str | None:
    """A log with even coverage can still get today's outcomes for one decision alone.

    The batch must look selective both beside the rows that still lack an outcome and beside all
    the other rows of its period. The first alone misleads when few rows lack one, and the second
    alone when the decisions themselves have shifted.
    """
    others = _by_decision(same_period)
    others.subtract(batch)
    lacking = _by_decision(cell for cell in same_period if cell.outcome == NONE)
    groups = {group for group, _ in batch}
    reason = None
    for rest in (lacking, others):
        cells = [Cell(*key, 1, rows) for key, rows in batch.items()]
        cells += [Cell(*key, NONE, rows) for key, rows in rest.items() if key[0] in groups]
        refused = selective_groups(cells, columns, rule.rate)
        if not refused:
            return None
        reason = next(iter(refused.values()))
    return reason


def _by_decision(cells: Iterable[Cell]) -> Counter[tuple[Group | None, int]]:
    counted: Counter[tuple[Group | None, int]] = Counter()
    for cell in cells:
        counted[cell.group, cell.decision] += int(cell.rows)
    return counted
