"""Which groups a report compares. Misspelt values and stray ids must not hide a real breach."""

from collections.abc import Container, Sequence
from fractions import Fraction
from typing import NamedTuple

# Every pair of groups is compared, so the work grows with the square of this.
MAX_COMPARED = 2000
# Groups with fewer rows do not widen the intervals between the others.
FEW_ROWS = 30
# When more groups than this have fewer rows than this, they are set aside.
_MOST_TINY, _TINY_ROWS = 10, 10


class Comparison(NamedTuple):
    """The places of one report's groups. The place after them holds all its rows together."""

    places: range
    compared: Sequence[int]
    set_aside: Sequence[int] = ()

    @property
    def whole(self) -> int:
        return self.places.stop


def without_tiny(places: Sequence[int], sizes: Sequence[float], under: float) -> Sequence[int]:
    """A group is tiny if its size is under `under`, and under a fifth of the second largest."""
    ranked = sorted(map(sizes.__getitem__, places))
    if len(ranked) < 3 or ranked[0] >= (least := min(under, ranked[-2] / 5)):
        return places
    return [at for at in places if sizes[at] >= least]


def largest(
    places: Sequence[int], rows: Sequence[float], first: Container[int | None] = ()
) -> list[int]:
    """As many of `places` as a report lists, in their order. Those in `first` are preferred."""
    if len(places) <= MAX_COMPARED:
        return list(places)
    return sorted(sorted(places, key=lambda at: (at not in first, -rows[at]))[:MAX_COMPARED])


def choose_groups(
    places: range,
    rows: Sequence[float],
    sizes: Sequence[float],
    min_share: float,
    reference: int | None,
) -> Comparison:
    """`rows` may be weighted, and `sizes` are the effective rows."""
    wanted: Sequence[int] = places
    if min_share:
        least = Fraction(str(min_share)) * Fraction(sum(rows[at] for at in places))
        wanted = [at for at in places if rows[at] >= least]
    kept = without_tiny(wanted, sizes, _TINY_ROWS)
    if len(wanted) - len(kept) <= _MOST_TINY:
        kept = wanted
    elif reference is not None and reference in wanted:
        kept = sorted({*kept, reference})
    compared = largest(kept, rows, [reference])
    return Comparison(places, compared, sorted(set(wanted).difference(compared)))
